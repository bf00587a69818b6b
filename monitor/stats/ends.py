"""The Mann-Whitney statistic of a window whose pairs come and go one at a time.

A pair changes the statistic by its rank in the other class. For some thousands of steps only the
window's two ends change, so only they are kept in lists. The middle rests in sorted arrays, and the
ranks in it of the pairs that will leave are all found at once. Moving the ends on takes a pass, so
a step costs about the root of the window's size, though none of that is spent in Python.
"""

from array import array
from bisect import bisect_left, bisect_right, insort
from math import isqrt

import numpy as np

from monitor.stats.arrays import Floats, Mask
from monitor.stats.ranking import doubled_wins
from monitor.stats.ranks import RankCounts

_FEWEST_STEPS = 2000


def steps_for(pairs: int) -> int:
    """Longer ends are slower to change, and shorter ones need more passes over the middle."""
    return max(_FEWEST_STEPS, 8 * isqrt(pairs))


class Ends:
    """Serves for a number of steps, in each of which one pair may come and one may go.

    Calls are much of the cost, so a doubled rank is spelled out wherever it is needed.
    """

    def __init__(self, window: RankCounts, positive: Mask, scores: Floats) -> None:
        """Takes the window over, given its oldest pairs: one for each step, or all that it has."""
        self.doubled_u = window.doubled_u
        self.positives, self.negatives = window.positives, window.negatives
        window.remove_many(positive, scores)
        self._doubled_u_of_middle = window.doubled_u
        highs, lows = window.sorted_scores()
        ranks = np.empty(len(scores), np.int64)
        ranks[positive] = doubled_wins(scores[positive], lows)
        ranks[~positive] = doubled_wins(scores[~positive], highs)
        self._ranks_of_oldest = iter(ranks.tolist())
        self._highs: list[float] = np.sort(scores[positive]).tolist()
        self._lows: list[float] = np.sort(scores[~positive]).tolist()
        self._middles = array("d", highs.tobytes()), array("d", lows.tobytes())
        # By class: its ends, those of its rival, and the rival's middle.
        self._sides = (
            (self._lows, self._highs, self._middles[0]),
            (self._highs, self._lows, self._middles[1]),
        )

    def whole(self) -> RankCounts:
        highs, lows = map(np.frombuffer, self._middles)
        window = RankCounts(highs, lows, self._doubled_u_of_middle)
        positive = np.arange(len(self._highs) + len(self._lows)) < len(self._highs)
        window.add_many(positive, np.array(self._highs + self._lows))
        return window

    def add(self, positive: int, score: float) -> None:
        own, rivals, middle = self._sides[positive]
        insort(own, score)
        place = bisect_right(rivals, score)
        is_tied = place and rivals[place - 1] == score
        doubled = place + (bisect_left(rivals, score) if is_tied else place)
        if middle:
            place = bisect_right(middle, score)
            doubled += place + (bisect_left(middle, score) if middle[place - 1] == score else place)
        if positive:
            self.doubled_u += doubled
            self.positives += 1
        else:
            self.doubled_u += 2 * self.positives - doubled
            self.negatives += 1

    def remove_oldest(self, positive: int, score: float) -> None:
        own, rivals, _ = self._sides[positive]
        del own[bisect_right(own, score) - 1]
        place = bisect_right(rivals, score)
        is_tied = place and rivals[place - 1] == score
        doubled = place + (bisect_left(rivals, score) if is_tied else place)
        doubled += next(self._ranks_of_oldest, 0)
        if positive:
            self.doubled_u -= doubled
            self.positives -= 1
        else:
            self.doubled_u -= 2 * self.positives - doubled
            self.negatives -= 1
