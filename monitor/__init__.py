"""Exact AUC over sliding windows."""

from monitor.stats.exact import auc
from monitor.stats.sliding import SlidingAUC

__all__ = ["SlidingAUC", "auc"]
