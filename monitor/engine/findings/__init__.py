"""What is wrong now. It is decided here alone, for the page, log, report, rules and webhooks.

`kinds` is the catalogue. `of_models` and `of_traffic` have the conditions, and `review` keeps the
list from one snapshot to the next.
"""
