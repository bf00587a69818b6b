"""Simulations of the `auc_drop` alert and the 95% interval. docs/alerts.md has the results."""
