"""The area under the ROC curve of pairs that come and go one at a time.

A pair changes the area by how much of the other class it outranks. Both classes' scores lie in
buckets that share their bounds, so one search finds a score's bucket in both, and ties never span
buckets. Each bucket's total is kept, and that of each group of buckets, so a rank is a short sum.

Calls are most of the cost here, so a whole step is one call of `change`.
"""

import math
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import MutableSequence
from itertools import pairwise
from typing import Any

import numpy as np

from monitor.stats.arrays import Floats, Mask

Column = MutableSequence[float]

_MOST_IN_LISTS = 50_000  # scores. Arrays are slower to search, until memory is the slower part.
_MOST_SWING = 8.0
_LEAST_LEFT = 1 / _MOST_SWING


class _Side:
    """One class's part of each bucket."""

    __slots__ = "groups", "scores", "totals", "unit", "weights", "whole"

    def __init__(self, scores: list[Column], weights: list[Column], totals: list[Any]) -> None:
        self.scores, self.weights, self.totals = scores, weights, totals
        self.groups: list[Any] = []
        self.unit = self.whole = 1.0


class _Buckets(ABC):
    size: int  # A bucket is split when one class has twice so many scores in it.

    def __init__(self, scores: Floats) -> None:
        """The last bound is infinite, so each score has a bucket."""
        self._is_large = len(scores) > _MOST_IN_LISTS
        in_order = np.sort(scores, kind="stable")
        self._bounds: list[float] = np.unique(in_order[self.size :: self.size]).tolist()
        self._bounds.append(math.inf)
        self._most = 2 * self.size
        self._sides: list[tuple[_Side, _Side]] = []  # by class: its own, and its rival's
        self._shift = 0  # from the number of a bucket to that of its group

    def _cut(self, scores: Floats, column: Floats) -> list[Column]:
        ends = scores.searchsorted(self._bounds, "right").tolist()
        parts = (column[start:end] for start, end in pairwise([0, *ends]))
        return [array("d", part.tobytes()) if self._is_large else part.tolist() for part in parts]

    def _group(self, negatives: _Side, positives: _Side) -> None:
        self._sides = [(negatives, positives), (positives, negatives)]
        self._shift = max(len(self._bounds).bit_length() // 2, 4)
        step = 1 << self._shift
        for side in negatives, positives:
            starts = range(0, len(side.totals), step)
            side.groups = [sum(side.totals[start : start + step]) for start in starts]

    def _split(self, part: int, scores: Column) -> None:
        """At the middle of its scores, unless they are all alike."""
        middle = scores[len(scores) // 2]
        if middle == scores[-1]:
            middle = math.nextafter(middle, -math.inf)
        if middle < scores[0]:
            return
        self._bounds.insert(part, middle)
        for side in self._sides[0]:
            end = bisect_right(side.scores[part], middle)
            for buckets in filter(None, (side.scores, side.weights)):
                buckets[part : part + 1] = buckets[part][:end], buckets[part][end:]
            side.totals[part : part + 1] = self._total(side, part), self._total(side, part + 1)
        self._group(*self._sides[0])

    @abstractmethod
    def _total(self, side: _Side, part: int) -> float: ...


class CountedBuckets(_Buckets):
    """Exact, since the doubled area is an integer."""

    size = 1500

    def __init__(self, positives: Floats, negatives: Floats, doubled_u: int) -> None:
        super().__init__(np.concatenate([positives, negatives]))
        self.doubled_u, self.positives, self.negatives = doubled_u, len(positives), len(negatives)
        sides = (self._cut(scores, scores) for scores in (negatives, positives))
        self._group(*(_Side(buckets, [], [*map(len, buckets)]) for buckets in sides))

    @property
    def is_ragged(self) -> bool:
        """Scores that drift leave empty buckets behind, and a growing window outgrows lists."""
        count = self.positives + self.negatives
        has_outgrown = count > 2 * _MOST_IN_LISTS and not self._is_large
        return has_outgrown or len(self._bounds) > 4 * count // self.size + 8

    def sorted_scores(self) -> tuple[Floats, Floats]:
        positives, negatives = (np.concatenate(side.scores) for side in self._sides[1])
        return positives, negatives

    def change(self, positive: int, score: float, sign: int) -> None:
        """Add a score, with a sign of 1, or remove one."""
        own, rival = self._sides[positive]
        part = bisect_left(self._bounds, score)
        rivals, group = rival.scores[part], part >> self._shift
        doubled = bisect_right(rivals, score)
        if doubled and rivals[doubled - 1] == score:
            doubled += bisect_left(rivals, score)
        else:
            doubled *= 2
        if group:
            doubled += 2 * sum(rival.totals[group << self._shift : part] + rival.groups[:group])
        elif part:
            doubled += 2 * sum(rival.totals[:part])
        if positive:
            self.doubled_u += sign * doubled
            self.positives += sign
        else:
            self.doubled_u += sign * (2 * self.positives - doubled)
            self.negatives += sign
        own.groups[group] += sign
        own.totals[part] += sign
        scores = own.scores[part]
        if sign < 0:
            del scores[bisect_right(scores, score) - 1]
        else:
            insort(scores, score)
            if len(scores) > self._most:
                self._split(part, scores)

    def _total(self, side: _Side, part: int) -> float:
        return len(side.scores[part])


class WeightedBuckets(_Buckets):
    """Each distinct score of a class has a weight, as a share of what the class first weighed.

    A running sum of floats would drift, and would keep the rounding error of a heavy pair long
    after that has left. So it serves only for a bounded number of changes, and while neither
    class's weight is far from what it was. Then a new one must be made.
    """

    size = 48

    def __init__(self, positive: Mask, scores: Floats, weights: Floats, auc: float) -> None:
        self.size = max(self.size, round(len(scores) ** (1 / 3)))
        super().__init__(scores)
        self._negatives = self._side(scores[~positive], weights[~positive])
        self._positives = self._side(scores[positive], weights[positive])
        self._group(self._negatives, self._positives)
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
        rivals, weights, group = rival.scores[part], rival.weights[part], part >> self._shift
        place = bisect_right(rivals, score)
        below = rival.totals[group << self._shift : part] + rival.groups[:group]
        outranked = sum(below, sum(weights[:place], 0.0))
        if place and rivals[place - 1] == score:
            outranked -= weights[place - 1] / 2
        self._area += share * (outranked if positive else rival.whole - outranked)
        own.groups[group] += share
        own.totals[part] += share
        scores, weights = own.scores[part], own.weights[part]
        place = bisect_right(scores, score) - 1
        if place < 0 or scores[place] != score:
            scores.insert(place + 1, score)
            weights.insert(place + 1, share)
            if len(scores) > self._most:
                self._split(part, scores)
        elif left := weights[place] + share:
            weights[place] = left
        else:
            del scores[place], weights[place]

    def _side(self, scores: Floats, weights: Floats) -> _Side:
        distinct, places = np.unique(scores, return_inverse=True)
        unit = float(weights.sum()) or 1.0
        shares = self._cut(distinct, np.bincount(places, weights) / unit)
        side = _Side(self._cut(distinct, distinct), shares, [*map(sum, shares)])
        side.unit = unit
        return side

    def _total(self, side: _Side, part: int) -> float:
        return sum(side.weights[part])
