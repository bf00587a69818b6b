"""One class's scores, for changing one at a time."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from sortedcontainers import SortedList

from monitor.stats.arrays import Floats

_FEW = 32


class SortedScores(SortedList[float]):
    """Its sublists are arrays, so that a search reads one block of memory and not many floats.

    It ends with an infinity that is no score. Every search then finds a place, and every new
    sublist is split off an array.
    """

    # Fewer sublists, so a shorter walk in Python to find a rank.
    DEFAULT_LOAD_FACTOR = 4000  # type: ignore[misc]

    _lists: "list[array[float]]"
    _maxes: list[float]
    _loc: Callable[[int, int], int]

    def __init__(self, scores: Floats) -> None:
        super().__init__()
        self.update([*scores.tolist(), math.inf])
        self._lists = [array("d", part) for part in self._lists]

    def to_array(self) -> Floats:
        return np.concatenate(self._lists)[:-1]

    def doubled_wins(self, score: float) -> int:
        """2 for every score below this one and 1 for every tie.

        The public methods would need a second search just to learn that there is no tie.
        """
        part = bisect_left(self._maxes, score)
        scores = self._lists[part]
        place = bisect_left(scores, score)
        # Among few sublists, adding up their lengths is cheaper than keeping the index current.
        below = sum(map(len, self._lists[:part])) + place if part < _FEW else self._loc(part, place)
        return below + (self.bisect_right(score) if scores[place] == score else below)
