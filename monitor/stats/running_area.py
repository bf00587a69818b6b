"""The weighted AUC of a changing set of pairs.

A running sum of floats would drift, and would keep the rounding error of a heavy pair long after
that has left. So the area is counted afresh from time to time, and only a bounded number of
changes are summed on top of one count, while neither class's weight is far from what it was then.
"""

import math

import numpy as np

from monitor.stats.ranking import Ranking, Side

_MOST_SWING = 8.0


class _Class:
    """One class's scores at the count, and the changes since. Its weight then is its unit."""

    def __init__(self, side: Side, room: int) -> None:
        self.side, self.unit, self.total = side, side.total, 1.0
        self._changed, self._changes, self._count = np.empty(room), np.empty(room), 0

    def outranked(self, score: float) -> float:
        scores, sums = self.side.scores, self.side.sums
        assert sums is not None
        then = sums[scores.searchsorted(score)] + sums[scores.searchsorted(score, "right")]
        changed, changes = self._changed[: self._count], self._changes[: self._count]
        since = changes.dot(changed < score) + changes.dot(changed <= score)
        return float(then / self.unit + since) / 2

    def change(self, score: float, share: float) -> None:
        self._changed[self._count], self._changes[self._count] = score, share
        self._count += 1
        self.total += share


class RunningArea:
    """Keeps a weighted AUC current as pairs come and go, for a while after one full count."""

    def __init__(self, ranking: Ranking) -> None:
        sides = ranking.negatives, ranking.positives
        # This many changes balance the cost of the counts against that of the walks over changes.
        self._room = 8 * math.isqrt(sum(len(side.scores) for side in sides))
        self._classes = [_Class(side, self._room) for side in sides]
        self.auc = self._area = ranking.auc

    def change(self, positive: bool, score: float, weight: float) -> bool:
        """A negative weight takes a pair out. False means that it is time to count afresh."""
        own, rivals = self._classes[positive], self._classes[not positive]
        if not (self._room and own.unit and rivals.unit):
            return False
        share, outranked = weight / own.unit, rivals.outranked(score)
        self._area += share * (outranked if positive else rivals.total - outranked)
        own.change(score, share)
        self._room -= 1
        if not 1 / _MOST_SWING < own.total < _MOST_SWING:
            return False
        self.auc = min(max(self._area / (own.total * rivals.total), 0.0), 1.0)
        return True
