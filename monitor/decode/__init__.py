"""From messages and rows to events. Bad input becomes a `Reject`, never an exception."""
