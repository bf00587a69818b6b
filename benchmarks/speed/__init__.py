"""How fast the monitor is, beside its peers in the same run. See docs/performance.md."""
