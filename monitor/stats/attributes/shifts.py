"""Which attributes have changed from one sample of rows to the next. This needs no labels.

A change is the largest one in the share of rows that meet a condition, as Cohen's h. It counts if
it is well beyond what the earlier rows' own stretches showed. So a counter or an hour of the day,
which are always changing, are not named.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.attributes.bins import Bins

_STRETCHES = 6
_LEAST_CHANGE = 0.35  # such as from 0 to 3% of the rows, or from 40% to 57%
_BEYOND_USUAL, _Z = 2.5, 5.0
_RESTLESS = 1.5  # such as from 1% to 60%, within the earlier rows
_RISE_WORTH = 1.3  # What has appeared says more than what it has displaced.


class Shift(NamedTuple):
    number: int  # of the condition
    size: float
    before: float  # the share of the rows that meet it
    since: float


class Traffic:
    """The shares of one attribute's conditions. The first `earlier` rows are in time order."""

    def __init__(self, bins: Bins, weights: Floats, earlier: int) -> None:
        self._bins, self._weights = bins, weights
        self._sides = slice(earlier), slice(earlier, None)
        self._before, self._since = map(self._shares, self._sides)
        ends = np.linspace(0, earlier, _STRETCHES + 1).astype(int).tolist()
        stretches = (self._shares(slice(start, end)) for start, end in pairwise(ends))
        strays = (np.abs(_angle(shares) - _angle(self._before)).max() for shares in stretches)
        self._usual = float(max(strays))

    @property
    def is_restless(self) -> bool:
        """Its values tell the time rather than what a row is like."""
        return self._usual > _RESTLESS

    def shift(self) -> Shift | None:
        changes = _angle(self._since) - _angle(self._before)
        best = int(np.maximum(_RISE_WORTH * changes, -changes).argmax())
        size = abs(changes.item(best))
        weights = (self._weights[side] for side in self._sides)
        chance = math.sqrt(sum(each @ each / each.sum() ** 2 for each in weights))
        if size < max(_LEAST_CHANGE, _BEYOND_USUAL * self._usual, _Z * chance):
            return None
        return Shift(best, size, self._before.item(best), self._since.item(best))

    def _shares(self, rows: slice) -> Floats:
        weights = self._weights[rows]
        return self._bins.sums(weights / weights.sum(), rows)


def _angle(shares: Floats) -> Floats:
    angles: Floats = 2 * np.arcsin(np.sqrt(shares.clip(0, 1)))
    return angles
