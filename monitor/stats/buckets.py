"""The area under the ROC curve of pairs that come and go one at a time.

A pair changes the area by how much of the other class it outranks. Both classes' scores lie in
buckets that share their bounds, so one search finds a score's place in both, and ties never span
buckets. Each bucket's total is kept, and that of each group of buckets, so a rank is a short sum.

Calls are most of the cost here, so each class has its whole step in `change`.
"""

import math
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, MutableSequence
from itertools import pairwise
from typing import Any

import numpy as np

from monitor.stats.arrays import Floats, Mask

Column = MutableSequence[float]
Step = tuple[int, float, Any]  # a class, 0 or 1; a score; and a sign or a weight

_MOST_IN_LISTS = 50_000  # scores. Arrays are slower to search, until memory is the slower part.
_MOST_SWING = 8.0
_LEAST_LEFT = 1 / _MOST_SWING


# One class's buckets, the total of each, and the total of each group of them.
_Side = tuple[list[Column], list[Any], list[Any]]


class _Buckets(ABC):
    size: int  # A bucket is split when it has twice so many scores.

    def __init__(self, scores: Floats) -> None:
        """The scores must be in order. The last bound is infinite, so each score has a bucket."""
        self._is_large = len(scores) > _MOST_IN_LISTS
        self._bounds: list[float] = [*np.unique(scores[self.size :: self.size]).tolist(), math.inf]
        self._most = 2 * self.size
        self._sides: list[_Side] = []  # the negatives' first
        self._shift = 0  # from the number of a bucket to that of its group

    def _cut(self, scores: Floats, column: Floats) -> list[Column]:
        ends = scores.searchsorted(self._bounds, "right").tolist()
        parts = (column[start:end] for start, end in pairwise([0, *ends]))
        return [array("d", part.tobytes()) if self._is_large else part.tolist() for part in parts]

    def _regroup(self, sides: Iterable[tuple[list[Column], list[Any]]]) -> None:
        """From each class's buckets and their totals."""
        self._shift = max(len(self._bounds).bit_length() // 2, 4)
        step, starts = 1 << self._shift, range(0, len(self._bounds), 1 << self._shift)
        self._sides = [
            (buckets, totals, [sum(totals[start : start + step]) for start in starts])
            for buckets, totals in sides
        ]

    def _split(self, part: int, scores: Column) -> None:
        """At the middle of its scores, unless they are all alike."""
        middle = scores[len(scores) // 2]
        if middle == scores[-1]:
            middle = math.nextafter(middle, -math.inf)
        if middle >= scores[0]:
            self._bounds.insert(part, middle)
            self._halve(part, middle)
            for buckets, totals, _ in self._sides:
                totals[part : part + 1] = map(self._total, buckets[part : part + 2])
            self._regroup(side[:2] for side in self._sides)

    @abstractmethod
    def _halve(self, part: int, bound: float) -> None:
        """Cut a bucket in two after a bound."""

    @abstractmethod
    def _total(self, bucket: Column) -> float: ...


class CountedBuckets(_Buckets):
    """Exact, since the doubled area is an integer."""

    size = 1500

    def __init__(self, positives: Floats, negatives: Floats, doubled_u: int) -> None:
        super().__init__(np.sort(np.concatenate([positives, negatives]), kind="stable"))
        self.doubled_u, self.positives, self.negatives = doubled_u, len(positives), len(negatives)
        sides = (self._cut(scores, scores) for scores in (negatives, positives))
        self._regroup((buckets, [*map(len, buckets)]) for buckets in sides)

    @property
    def is_ragged(self) -> bool:
        """Scores that drift leave empty buckets behind, and a growing window outgrows lists."""
        count = self.positives + self.negatives
        has_outgrown = count > 2 * _MOST_IN_LISTS and not self._is_large
        return has_outgrown or len(self._bounds) > 4 * count // self.size + 8

    def sorted_scores(self) -> tuple[Floats, Floats]:
        negatives, positives = (np.concatenate(buckets) for buckets, _, _ in self._sides)
        return positives, negatives

    def change(self, steps: Iterable[Step]) -> None:
        """Each adds a score, with a sign of 1, or removes one."""
        for positive, score, sign in steps:
            buckets, totals, groups = self._sides[positive]
            rival_buckets, rival_totals, rival_groups = self._sides[1 - positive]
            part = bisect_left(self._bounds, score)
            own, rivals, group = buckets[part], rival_buckets[part], part >> self._shift
            below = bisect_left(rivals, score)
            if below < len(rivals) and rivals[below] == score:
                doubled = below + bisect_right(rivals, score, below)
            else:
                doubled = 2 * below
            if group:
                first = group << self._shift
                doubled += 2 * sum(rival_totals[first:part] + rival_groups[:group])
            elif part:
                doubled += 2 * sum(rival_totals[:part])
            if positive:
                self.doubled_u += sign * doubled
                self.positives += sign
            else:
                self.doubled_u += sign * (2 * self.positives - doubled)
                self.negatives += sign
            groups[group] += sign
            totals[part] += sign
            if sign < 0:
                del own[bisect_right(own, score) - 1]
            else:
                insort(own, score)
                if totals[part] > self._most:
                    self._split(part, own)

    def _halve(self, part: int, bound: float) -> None:
        for buckets, _, _ in self._sides:
            _cut_in_two(buckets, part, bisect_right(buckets[part], bound))

    def _total(self, bucket: Column) -> float:
        return len(bucket)


class WeightedBuckets(_Buckets):
    """Each distinct score has a weight in each class. A class's first total is its unit.

    A running sum of floats would drift, and would keep the rounding error of a heavy pair long
    after that has left. So it serves only for a bounded number of changes, and while neither
    class's weight is far from what it was. Then a new one must be made.
    """

    size = 16

    def __init__(self, positive: Mask, scores: Floats, weights: Floats, auc: float) -> None:
        distinct, places = np.unique(scores, return_inverse=True)
        self.size = max(self.size, round(len(distinct) ** (1 / 3) / 2))
        super().__init__(distinct)
        self._most = 3 * self.size  # The scores that have left keep their places.
        sides = [np.bincount(places, weights * own, len(distinct)) for own in (~positive, positive)]
        self._units = [float(side.sum()) for side in sides]
        self._scores = self._cut(distinct, distinct)
        shares = (self._cut(distinct, side / (side.sum() or 1)) for side in sides)
        self._regroup((buckets, [*map(sum, buckets)]) for buckets in shares)
        self.auc = self._area = auc
        self._wholes, self._room = [1.0, 1.0], 2 * len(scores) + 1000 if all(self._units) else 0

    def change(self, steps: Iterable[Step]) -> bool:
        """A negative weight takes a pair out. False means that it no longer serves."""
        if not self._room:
            return False
        self._room -= 1
        wholes, shift = self._wholes, self._shift
        for positive, score, weight in steps:
            buckets, totals, groups = self._sides[positive]
            rival_buckets, rival_totals, rival_groups = self._sides[1 - positive]
            part, share = bisect_left(self._bounds, score), weight / self._units[positive]
            scores, own, rivals = self._scores[part], buckets[part], rival_buckets[part]
            place, group = bisect_left(scores, score), part >> shift
            below = rival_totals[group << shift : part] + rival_groups[:group]
            outranked = sum(below, sum(rivals[:place], 0.0))
            groups[group] += share
            totals[part] += share
            if place < len(scores) and scores[place] == score:
                outranked += rivals[place] / 2
                own[place] += share
            else:
                scores.insert(place, score)
                rivals.insert(place, 0.0)
                own.insert(place, share)
                if len(scores) > self._most:
                    self._split(part, scores)
                    shift = self._shift
            self._area += share * (outranked if positive else wholes[1] - outranked)
            wholes[positive] = whole = wholes[positive] + share
            if not _LEAST_LEFT < whole < _MOST_SWING:
                return False
        self.auc = self._area / (wholes[0] * wholes[1])
        return True

    def _halve(self, part: int, bound: float) -> None:
        end = bisect_right(self._scores[part], bound)
        for buckets in (self._scores, *(side[0] for side in self._sides)):
            _cut_in_two(buckets, part, end)

    def _total(self, bucket: Column) -> float:
        return sum(bucket)


def _cut_in_two(buckets: list[Column], part: int, end: int) -> None:
    buckets[part : part + 1] = buckets[part][:end], buckets[part][end:]
