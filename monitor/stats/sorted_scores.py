"""One class's scores, for changing one at a time."""

from bisect import bisect_left
from collections.abc import Callable

from sortedcontainers import SortedList


class SortedScores(SortedList[float]):
    # Fewer sublists, so a shorter walk in Python to find a rank.
    DEFAULT_LOAD_FACTOR = 4000  # type: ignore[misc]

    _lists: list[list[float]]
    _maxes: list[float]
    _loc: Callable[[int, int], int]

    def doubled_wins(self, score: float) -> int:
        """2 for every score below this one and 1 for every tie.

        The public methods would need a second search just to learn that there is no tie.
        """
        part = bisect_left(self._maxes, score)
        if part == len(self._maxes):
            return 2 * len(self)
        scores = self._lists[part]
        place = bisect_left(scores, score)
        below = self._loc(part, place)
        return below + (self.bisect_right(score) if scores[place] == score else below)
