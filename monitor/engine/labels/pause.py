"""A silence of one source for which predictions are held, until their labels have come.

The source runs up a debt of labels, at its usual rate for each prediction. Its own backfill may pay
that, and so may other sources that have taken its place. Once either has begun, the hold lasts for
as long as the debt goes on shrinking.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.engine.admission.waiting import WaitingQueue
from monitor.engine.labels.source import MISSED_LABELS, LabelArrivals, LabelSource
from monitor.stats.arrays import Floats, Ints, Mask, how_many
from monitor.timespan import NEVER, SECOND

_STRAGGLERS = 4  # labels that do not yet show the source to be back
_STEPS = 50  # in which the debt is paid
_GRACE = 0.1  # of the pause: the time that a backfill has to begin
_LEAST_PATIENCE = 5 * SECOND
_TAKEN_OVER = 0.75  # of the source's labels
_NEXT_TO_NONE = 0.1


class UsualFlow(NamedTuple):
    """The model's labels of the class of which a source has most, when that fell silent."""

    of_class: int  # 0 for negatives, and 1 for positives
    rate: float  # for each prediction
    share: float  # the source's
    predictions: int  # so far
    labels: int

    @classmethod
    def of(cls, source: LabelSource) -> "UsualFlow":
        old, new, latest = source.marks[0], source.marks[-1], source.latest
        main = int(np.argmax(source.shares))
        rate = (new.totals[main] - old.totals[main]) / max(new.predictions - old.predictions, 1)
        return cls(main, rate, source.shares[main], latest.predictions, latest.totals[main])

    def is_taken_over(self, predictions: Ints | int, labels: Ints | int) -> Mask:
        """Whether other sources have since sent most of its labels, and not just by chance."""
        expected = self.rate * np.subtract(predictions, self.predictions)
        more = labels - self.labels - (1 - self.share) * expected
        return np.greater(more, np.maximum(_TAKEN_OVER * self.share * expected, 3 * expected**0.5))


class Pause(Struct):
    """One silence of a source, from when it became overdue until its backfill is in."""

    source: str
    began: int  # at the source's last label
    overdue: int  # Predictions that fall due from now on are held.
    costly: int  # From now on they lack many labels.
    bound: int  # on how long a prediction is held
    longest_lag: int
    rate: float  # the source's labels for each prediction
    usual: UsualFlow
    is_alone: bool  # Nearly all positives come from this source.
    labels: int = 0  # from the source, since it became overdue
    expired_labels: int = (
        0  # of the usual class from any source, which the model's totals leave out
    )
    resumed: int = NEVER
    is_taken_over: bool = False
    ends: int = NEVER  # unless the debt shrinks further
    owed: float = 0.0  # when it resumed
    written_off: float = 0.0  # for the predictions that the bound had let go by then
    step: int = _STEPS  # the least that the debt has been
    stepped: int = NEVER
    longest_step: int = 0
    # These are for the predictions that had expected all their labels within the pause.
    owed_in_full: float = 0.0
    paid_in_full: int = 0

    def catch_up(
        self, labels: LabelArrivals, own: Mask, expired: Mask, wait: int, waiting: WaitingQueue
    ) -> None:
        """Take the labels from all sources that have come since it became overdue."""
        usual, seen = self.usual, labels.seen
        from_source = self.labels + own.cumsum()
        expired_labels = (
            self.expired_labels + (expired & (labels.positive == usual.of_class)).cumsum()
        )
        from_all = labels.totals[:, usual.of_class] + expired_labels
        self.labels, self.expired_labels = from_source.item(-1), expired_labels.item(-1)
        start = 0
        if self.resumed == NEVER:
            # Another source's load may bring much at once, so a takeover is judged over some time.
            is_taken_over = usual.is_taken_over(labels.predictions, from_all) & ~own
            is_taken_over &= seen - self.began > wait // 4
            has_resumed = is_taken_over | (from_source > _STRAGGLERS)
            if not has_resumed.any():
                return
            start = int(has_resumed.argmax())
            self.is_taken_over = bool(is_taken_over[start])
            self._resume(seen.item(start), labels.predictions.item(start), wait, waiting)

        predictions = labels.predictions - usual.predictions
        if self.is_taken_over:
            debts = usual.rate * predictions - (from_all - usual.labels)
        else:
            debts = self.rate * predictions - self.written_off - from_source
        self._follow(seen[start:], debts[start:] / self.owed, wait)
        is_within_pause = own & (seen - labels.waited < self.resumed - self.longest_lag)
        self.paid_in_full += how_many((is_within_pause & (seen <= self.ends))[start:])

    def lost_until(self, wait: int) -> int:
        """The held predictions up to this time are let go without the labels of the pause."""
        if self.resumed == NEVER:
            return NEVER
        owed = self.owed_in_full
        is_lost = owed >= MISSED_LABELS and self.paid_in_full < _NEXT_TO_NONE * owed
        return self.resumed if is_lost else self.resumed - wait - self.bound

    def _resume(self, time: int, predictions: int, wait: int, waiting: WaitingQueue) -> None:
        length, missed = self._length(time, wait), predictions - self.usual.predictions
        self.resumed, self.ends = time, time + max(int(_GRACE * length), _LEAST_PATIENCE)
        held_from = max(self.overdue, time - self.bound) - wait
        has_held = waiting.count_between(held_from, time - wait) > 0
        if not has_held:
            self.ends = time - 1  # Nothing has had to wait, as between the runs of a batch job.
        if self.is_taken_over:
            self.owed = max(self.usual.share * self.usual.rate * missed, MISSED_LABELS)
            return
        self.written_off = self.rate * missed * (1 - length / (time - self.began))
        self.owed = max(self.rate * missed - self.written_off, MISSED_LABELS)
        if has_held:  # A hold that is over at once cannot see its debt paid, and so has none.
            affected = waiting.count_between(max(self.began, held_from), time - self.longest_lag)
            self.owed_in_full = self.rate * affected

    def _follow(self, seen: Ints, unpaid: Floats, wait: int) -> None:
        """Each step down prolongs the hold: by less as less is left, but enough for its pace."""
        steps = np.minimum.accumulate(np.ceil(unpaid * _STEPS).clip(-_STEPS, self.step))
        grace = _GRACE * self._length(self.resumed, wait)
        for place in np.flatnonzero(np.diff(steps, prepend=self.step)).tolist():
            time = seen.item(place)
            if time > self.ends:
                return
            self.longest_step = max(self.longest_step, time - self.stepped)
            self.step, self.stepped = int(steps[place]), time
            left = max(self.step / _STEPS, 0)
            patience = np.clip(2 * self.longest_step, grace * left**2, grace / (1 if left else 30))
            self.ends = time + max(int(patience), _LEAST_PATIENCE)

    def _length(self, until: int, wait: int) -> int:
        """Of the part whose labels can still count."""
        return min(until - self.began, wait + self.bound)
