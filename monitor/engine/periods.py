"""Stretches of time."""

from collections.abc import Iterable

import numpy as np

from monitor.stats.arrays import Ints, Mask

Period = tuple[int, int]  # [from, to)


def within(sorted_times: Ints, periods: Iterable[Period]) -> Mask:
    inside = np.zeros(len(sorted_times), bool)
    for period in periods:
        inside[slice(*sorted_times.searchsorted(period))] = True
    return inside
