"""Label health: wait for labels that are overdue, weigh those that never come, and keep testing.

As labels arrive:

- `feed`, with `source` and `pause`, holds the predictions that a silent source still owes labels.
- `ledger` counts what each label meant, for the metrics and for `late` and `pairing`.

As predictions fall due:

- `gaps` leaves out those whose labels were lost.
- `drift_monitor` says what missing labels do to the AUC of the others.

For a snapshot, `diagnosis` reads all that, and says why a model should have no band.
"""
