"""Label health: wait for labels that are overdue, weigh those that never come, and keep testing.

- `source`, `pause` and `feed` watch labels arrive, and hold the predictions that a silent source
  still owes theirs.
- `drift_monitor` watches predictions fall due, and says what missing labels do to the AUC.
- `gaps` leaves out the predictions whose labels Kafka lost.
- `late` and `pairing` notice a wait that is too short and ids that are not unique.

`health` puts a model's together, and `verdict` has the reasons for which it can have no band.
"""
