"""An interval join of predictions and labels, by id. `join.py` says how a batch goes through it."""
