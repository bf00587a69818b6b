"""One class's scores, for changing one at a time."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np
from sortedcontainers import SortedList

from monitor.stats.arrays import Floats

_FEW = 400  # So many sublists' lengths are quicker to add up than the index is to keep.


class SortedScores(SortedList[float]):
    """A sorted list of scores that gives a score's rank among its rivals as it changes.

    Many scores are kept in arrays, so that a search reads one block of memory. The list ends with
    an infinity that is no score. Every search then finds a place, and every new sublist is split
    off an old one.
    """

    # Fewer sublists make a shorter sum to find a rank.
    DEFAULT_LOAD_FACTOR = 2500  # type: ignore[misc]

    _lists: "list[array[float]]"
    _maxes: list[float]
    _index: list[int]
    _lengths: list[int]  # The sublists' lengths are kept while they are few.
    _len: int
    _load: int
    _loc: Callable[[int, int], int]

    def __init__(self, scores: Floats) -> None:
        super().__init__()
        self.update([*scores.tolist(), math.inf])
        self._review()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.to_array(),)

    def to_array(self) -> Floats:
        return np.concatenate(self._lists)[:-1]

    def change(self, score: float, sign: int, rivals: "SortedScores") -> int:
        """Add a score (+1) or remove one (-1). Gives 2 for each rival below it and 1 for each tie.

        Calls are most of the cost, so the public methods are used only where a sublist must be
        split or merged, or the index kept current.
        """
        part = bisect_left(self._maxes, score)
        scores, lengths = self._lists[part], self._lengths
        place = bisect_left(scores, score)
        if not lengths or lengths[part] == (2 * self._load if sign > 0 else place + 1):
            (self.add if sign > 0 else self.remove)(score)
            self._review()
        else:
            lengths[part] += sign
            self._len += sign
            if sign > 0:
                scores.insert(place, score)
            else:
                del scores[place]

        part = bisect_left(rivals._maxes, score)
        scores, lengths = rivals._lists[part], rivals._lengths
        below = place = bisect_left(scores, score)
        if part:
            below += sum(lengths[:part]) if lengths else rivals._loc(part, 0)
        if scores[place] != score:
            return 2 * below
        part = bisect_right(rivals._maxes, score)
        place = bisect_right(rivals._lists[part], score)
        return below + place + (sum(lengths[:part]) if lengths else rivals._loc(part, 0))

    def _review(self) -> None:
        """Choose the quickest forms for as many sublists as there now are."""
        if len(self._lists) > 1 and not isinstance(self._lists[0], array):
            self._lists = [array("d", part) for part in self._lists]
        self._lengths = []
        if len(self._lists) <= _FEW:
            self._lengths, self._index = [*map(len, self._lists)], []
