"""The `label_drift` test: missing labels are weighed by what they would do to the AUC.

It looks only at predictions that have fallen due, so the rhythm in which their labels came does
not matter. `table` counts them, `shortage` weighs one table against the usual one, `label_drift`
does that along a stream, and `doubts` is the record of what it found.
"""
