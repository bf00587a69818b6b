"""The area under the ROC curve of weighted pairs that come and go one at a time.

A pair changes the area by how much of the other class it outranks. Both classes' scores lie in
buckets that share their bounds, so one search finds a score's bucket in both, and ties never span
buckets. Each bucket's total is kept, and that of each group of buckets, so a rank is a short sum.

Calls are most of the cost here, so a whole step is one call of `change`.
"""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import MutableSequence
from itertools import pairwise

import numpy as np

from monitor.stats.arrays import Floats, Mask

Column = MutableSequence[float]

_FEWEST_IN_BUCKET = 48
_MOST_IN_LISTS = 50_000  # scores. Arrays are slower to search, until memory is the slower part.
_MOST_SWING = 8.0
_LEAST_LEFT = 1 / _MOST_SWING


class _Side:
    """A class's distinct scores by bucket, each with its share of what the class first weighed."""

    __slots__ = "groups", "scores", "shares", "totals", "unit", "whole"

    def __init__(
        self, scores: Floats, weights: Floats, bounds: list[float], in_lists: bool
    ) -> None:
        distinct, places = np.unique(scores, return_inverse=True)
        ends = [0, *distinct.searchsorted(bounds, "right").tolist()]

        def cut(column: Floats) -> list[Column]:
            parts = (column[start:end] for start, end in pairwise(ends))
            return [part.tolist() if in_lists else array("d", part.tobytes()) for part in parts]

        self.unit, self.whole = float(weights.sum()) or 1.0, 1.0
        self.scores, self.shares = cut(distinct), cut(np.bincount(places, weights) / self.unit)
        self.totals: list[float] = [*map(sum, self.shares)]
        self.groups: list[float] = []

    def split(self, part: int, middle: float) -> None:
        end = bisect_right(self.scores[part], middle)
        for buckets in self.scores, self.shares:
            buckets[part : part + 1] = buckets[part][:end], buckets[part][end:]
        self.totals[part : part + 1] = map(sum, self.shares[part : part + 2])

    def group(self, step: int) -> None:
        self.groups = [sum(self.totals[n : n + step]) for n in range(0, len(self.totals), step)]


class WeightedBuckets:
    """Serves for a bounded number of changes, and while no class's weight is far from what it was.

    A running sum of floats would drift, and would keep the rounding error of a heavy pair long
    after that has left.
    """

    def __init__(self, positive: Mask, scores: Floats, weights: Floats, auc: float) -> None:
        size = max(_FEWEST_IN_BUCKET, round(len(scores) ** (1 / 3)))
        self._most = 2 * size  # of one class, before a bucket is split
        # The last bound is infinite, so each score has a bucket.
        self._bounds: list[float] = [*np.unique(np.sort(scores)[size::size]).tolist(), math.inf]
        self._negatives, self._positives = sides = tuple(
            _Side(scores[own], weights[own], self._bounds, len(scores) <= _MOST_IN_LISTS)
            for own in (~positive, positive)
        )
        self._sides = sides, sides[::-1]  # by class: its own, and its rival's
        self._group()
        self._area = auc
        self.room = 0 if math.isnan(auc) else 4 * len(scores) + 10_000  # for further changes

    def auc(self) -> float:
        auc = self._area / (self._negatives.whole * self._positives.whole)
        return 0.0 if auc < 0.0 else 1.0 if auc > 1.0 else auc

    def change(self, positive: int, score: float, weight: float) -> None:
        """A negative weight takes a pair out. It serves no longer once `room` is 0 or less."""
        own, rival = self._sides[positive]
        share = weight / own.unit
        own.whole = whole = own.whole + share
        self.room = self.room - 1 if _LEAST_LEFT < whole < _MOST_SWING else 0
        part = bisect_left(self._bounds, score)
        rivals, shares, group = rival.scores[part], rival.shares[part], part >> self._shift
        place = bisect_right(rivals, score)
        below = rival.totals[group << self._shift : part] + rival.groups[:group]
        outranked = sum(below, sum(shares[:place], 0.0))
        if place and rivals[place - 1] == score:
            outranked -= shares[place - 1] / 2
        self._area += share * (outranked if positive else rival.whole - outranked)
        own.groups[group] += share
        own.totals[part] += share
        scores, shares = own.scores[part], own.shares[part]
        place = bisect_right(scores, score) - 1
        if place < 0 or scores[place] != score:
            scores.insert(place + 1, score)
            shares.insert(place + 1, share)
            if len(scores) > self._most:
                self._split(part, scores[len(scores) // 2 - 1])
        elif left := shares[place] + share:
            shares[place] = left
        else:
            del scores[place], shares[place]

    def _split(self, part: int, middle: float) -> None:
        self._bounds.insert(part, middle)
        for side in self._negatives, self._positives:
            side.split(part, middle)
        self._group()

    def _group(self) -> None:
        self._shift = max(len(self._bounds).bit_length() // 2, 4)  # from a bucket to its group
        for side in self._negatives, self._positives:
            side.group(1 << self._shift)
