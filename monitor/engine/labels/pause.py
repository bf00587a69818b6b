"""A silence of one source for which predictions are held, and the backfill that ends the hold."""

import numpy as np
from msgspec import Struct

from monitor.engine.join.waiting import Waiting
from monitor.engine.labels.source import MISSED_LABELS, Arrivals
from monitor.stats.arrays import how_many, steps
from monitor.timespan import NEVER, SECOND

_STRAGGLERS = 4  # labels that do not yet show the source to be back
_GRACE = 0.1  # of the pause: so long it waits for a backfill that has not begun
_LEAST_PATIENCE = 5 * SECOND
_NEXT_TO_NONE = 0.1  # of the labels that were owed


class Pause(Struct):
    source: str
    began: int  # at the source's last label
    overdue: int  # Predictions that fall due from now on are held.
    costly: int  # From now on they lack many labels.
    bound: int
    longest_lag: int
    heirs_from: int  # A source that begins after this takes the silent one's place.
    rate: float  # labels for each prediction
    is_alone: bool
    resumed: int = NEVER
    ends: int = NEVER  # unless more labels come
    owed: float = 0.0
    labels: int = 0  # since it became overdue
    last: int = 0
    longest_gap: int = 0  # between those
    # These are the labels of the predictions that had expected all theirs within the pause.
    owed_in_full: float = 0.0
    repaid_in_full: int = 0

    def catch_up(self, labels: Arrivals, wait: int, waiting: Waiting) -> None:
        """Take labels that have come since it became overdue.

        Each label prolongs the hold by half the usual time between two. So it lasts while they come
        at over twice their usual pace, as a backfill does. The time in hand is limited to a grace,
        which shrinks as the owed labels come, down to twice the longest gap among them.
        """
        if self.resumed == NEVER:
            stragglers = min(_STRAGGLERS - self.labels, len(labels.seen))
            self.labels += stragglers
            labels = labels.at(slice(stragglers, None))
            if not len(labels.seen):
                return
            self._resume(labels.seen.item(0), wait, waiting)

        seen, length = labels.seen, self._length(wait)
        numbers = np.arange(1, len(seen) + 1)
        gaps = np.maximum.accumulate(steps(seen, self.last).clip(self.longest_gap))
        unpaid = (1 - (self.labels + numbers) / self.owed).clip(0)
        grace = (_GRACE * length * unpaid**3).astype(np.int64)
        most = np.maximum(grace, 2 * gaps).clip(_LEAST_PATIENCE)
        earned = numbers * int(length / self.owed / 2)
        ends = earned + np.minimum.accumulate((seen + most - earned).clip(max=self.ends))
        is_over = seen > np.append(self.ends, ends[:-1])
        if count := int(is_over.argmax()) if is_over.any() else len(seen):
            self.ends, self.last = ends.item(count - 1), seen.item(count - 1)
            self.longest_gap = gaps.item(count - 1)
            self.labels += count
            predicted = (seen - labels.waited)[:count]
            self.repaid_in_full += how_many(predicted < self.resumed - self.longest_lag)

    def lost_until(self, wait: int) -> int:
        """The held predictions up to this time are let go without the labels of the pause."""
        if self.resumed == NEVER:
            return NEVER
        owed = self.owed_in_full
        is_lost = owed >= MISSED_LABELS and self.repaid_in_full < _NEXT_TO_NONE * owed
        return self.resumed if is_lost else self.resumed - wait - self.bound

    def _resume(self, time: int, wait: int, waiting: Waiting) -> None:
        self.resumed = self.last = time
        held_from = max(self.overdue, time - self.bound) - wait
        if not waiting.count_between(held_from, time - wait):
            self.ends = time - 1  # Nothing has had to wait, as between the runs of a batch job.
        start = max(self.began, held_from)
        self.owed = max(self.rate * waiting.count_between(start, time), MISSED_LABELS)
        self.owed_in_full = self.rate * waiting.count_between(start, time - self.longest_lag)

    def _length(self, wait: int) -> int:
        """Of the part whose labels can still count."""
        return min(self.resumed - self.began, wait + self.bound)
