"""Which predictions stand for a model across its releases: all but those of a canary.

A canary may score on a scale of its own, so the total follows the oldest version that serves. A new
version takes over as soon as the older ones stop.
"""

import numpy as np

from monitor.stats.arrays import Ints, Mask, grouped

LOOK_BACK = 500  # predictions


def are_leading(recent: Ints, versions: Ints) -> Mask:
    """A row is not if an older version has lately come between it and another row of its own.

    Older versions have lower numbers. `recent` has those of the rows before these.
    """
    every = np.concatenate([recent, versions])
    leading = np.ones(len(every), bool)
    for version, own in grouped(every):
        first = own.item(0)
        older = first + np.flatnonzero(every[first : own.item(-1)] < version)
        if len(older):
            last_older = np.append(-1, older)[older.searchsorted(own)]
            leading[own] = last_older < own[own.searchsorted(own - LOOK_BACK)]
    return leading[len(recent) :]
