"""What one topic or file has sent a model, and so when its silence would begin to cost labels.

A label's lag is its delay less the source's latest silence. So the lags say how old a prediction
can be when the source falls silent and still get a label from it. They are the same for a stream,
a monthly load and a backfill, whose delays are not.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.engine.cadence import patience_with
from monitor.engine.join.holds import longest_hold
from monitor.engine.periods import Period
from monitor.stats.arrays import Floats, Ints, Mask, how_many, steps
from monitor.timespan import DAY, HOUR, NEVER

MISSED_LABELS = 20  # that were to be expected, before a silence means anything
LAG_BINS = 128  # by the root of the lag, so they are finest where labels are quick
_MOST_LAGS = 0.95
_MATTERS, _NEARLY_ALL = 0.05, 0.9  # of the model's negatives or positives
_MARK_LABELS, _MARK_SPAN, _MARKS = 100, DAY, 4
_PAUSES_REMEMBERED, _RECURS_WITHIN = 90 * DAY, 35 * DAY
_JITTER = 1.1


class LabelArrivals(NamedTuple):
    """Labels that told a model something new, in the order in which they came."""

    seen: Ints
    waited: Ints  # since their predictions were seen
    rows: Ints  # of their predictions, in the model's queue
    positive: Mask  # of any class but the first
    predictions: Ints  # how many the model had made by then
    totals: Ints  # and how many negatives and positives it had had, from all sources
    pace: Floats  # of the join so far, in events a microsecond

    def at(self, places: Ints | Mask | slice) -> "LabelArrivals":
        return LabelArrivals._make(column[places] for column in self)


class Mark(NamedTuple):
    """The counts at one of a source's labels. Each pair is of negatives and positives."""

    time: int
    predictions: int = 0
    totals: tuple[int, int] = 0, 0
    labels: tuple[int, int] = 0, 0


class LabelSource(Struct):
    """The rate, the lags and the usual pauses of one topic or file, for one model."""

    first: int  # the time of its first label
    latest: Mark
    marks: list[Mark]  # about a day apart, for its recent rate and share
    last_row: int = -1  # the latest prediction that it has labelled
    last_delay: int = 0
    longest_hold: int = 0
    lags: Floats = field(default_factory=lambda: np.zeros((2, LAG_BINS)))  # by class, as in a mark
    silence: Period = 0, 0  # its latest
    usual_pause: tuple[int, int] = 0, 0  # its length, and when one like it last ended
    long_pause: tuple[int, int] = 0, 0  # the same, of the latest that was not usual
    backfilled: int = 0  # labels past the wait, for predictions from before that one ended
    missed_from: int = NEVER  # when enough predictions had been made to miss its next label
    is_paused: bool = False

    @property
    def last(self) -> int:
        return self.latest.time

    @property
    def rate(self) -> float:
        """Its recent labels for each prediction, or 0 until it has sent enough."""
        old, new = self.marks[0], self.marks[-1]
        labels = sum(new.labels) - sum(old.labels)
        return min(labels / max(new.predictions - old.predictions, 1), 1)

    @property
    def spacing(self) -> int:
        """The mean time between its recent labels."""
        old, new = self.marks[0], self.marks[-1]
        return (new.time - old.time) // max(sum(new.labels) - sum(old.labels), 1)

    @property
    def shares(self) -> list[float]:
        """Of the model's recent negatives and positives."""
        old, new = self.marks[0], self.marks[-1]
        labels, totals = np.subtract(new.labels, old.labels), np.subtract(new.totals, old.totals)
        return [*(labels / np.maximum(totals, 1)).tolist()]

    @property
    def matters(self) -> bool:
        return max(self.shares) > _MATTERS

    @property
    def is_alone(self) -> bool:
        return self.shares[1] >= _NEARLY_ALL

    @property
    def missed_row(self) -> int:
        """With this prediction it owes enough labels for their absence to mean something."""
        return self.last_row + int(MISSED_LABELS / self.rate) if self.rate else NEVER

    def lag(self, share: float, wait: int) -> tuple[int, int]:
        """The bounds of a quantile of the lags. Rare and slow positives get an equal say."""
        known = self.lags[self.lags.any(axis=1)]
        if not known.size:
            return 0, wait
        below = (known.cumsum(axis=1) / known.sum(axis=1, keepdims=True)).mean(axis=0)
        place = int(below.searchsorted(share * below[-1]))
        return wait * place**2 // LAG_BINS**2, wait * (place + 1) ** 2 // LAG_BINS**2

    def slack(self, wait: int) -> int:
        """How long it can be silent before the due predictions lack many of their labels."""
        return wait - self.lag(_MOST_LAGS, wait)[1]

    def overdue(self, wait: int) -> int:
        """From when a due prediction may lack a label, and this is no pause that it often takes."""
        usual, slack = self._usual_pause, self.slack(wait)
        allowed = min(int(usual * _JITTER), slack if usual <= slack else NEVER)
        harmless = max(wait - self.lag(1, wait)[1], least_silence(wait))
        return max(self.last + harmless, max(self.last, self.missed_from) + allowed)

    def is_silent(self, now: int, wait: int) -> bool:
        """For far longer than usual. What is usual is not known until a wait has passed."""
        patience = max(patience_with(self._usual_pause), least_silence(wait))
        expected = max(self.last, self.missed_from + int(self.last_delay * _JITTER))
        return now > max(expected + patience, self.first + wait)

    def next_mark(self, labels: LabelArrivals) -> int:
        """How many of these labels precede the next mark. A young source is marked more often."""
        mark = self.marks[-1]
        due = mark.time + min(mark.time - self.marks[0].time, _MARK_SPAN)
        lacking = _MARK_LABELS - sum(self.latest.labels) + sum(mark.labels)
        return max(int(labels.seen.searchsorted(due)), lacking)

    def mark(self, mark: Mark) -> None:
        self.marks = [*self.marks, mark][-_MARKS:]

    def silences_in(self, labels: LabelArrivals, wait: int) -> list[int]:
        """The places of the labels that end a silence in which they were missed."""
        places = np.flatnonzero(steps(labels.seen, self.last) > least_silence(wait))
        if not (len(places) and self.rate):
            return []
        last_rows = np.maximum.accumulate(np.append(self.last_row, labels.rows))[places]
        unlabelled = labels.predictions[places] - last_rows
        found: list[int] = places[unlabelled > int(MISSED_LABELS / self.rate)].tolist()
        return found

    def end_silence(self, time: int, wait: int) -> None:
        """Take the first label after one. A pause is usual if it fits in the slack, or is routine.

        A routine one is like the last long one, and either follows that at once, as loads do,
        or that was never backfilled, as where only weekdays are labelled.
        """
        pause, (before, ended) = time - max(self.last, self.missed_from), self.long_pause
        if pause > self.slack(wait):
            self.long_pause, between = (pause, time), self.last - ended
            is_alike = before / 1.5 < pause < before * 1.5 and between < _RECURS_WITHIN
            was_backfilled, self.backfilled = self.backfilled >= MISSED_LABELS, 0
            if not is_alike or (was_backfilled and between > pause):
                return
        if pause * _JITTER > self._usual_pause:
            self.usual_pause = max(pause, self._usual_pause), time

    def take(self, labels: LabelArrivals, wait: int) -> None:
        seen = labels.seen
        if not len(seen):
            return
        gaps = steps(seen, self.last)
        ends = np.flatnonzero(gaps > least_silence(wait))
        latest = ends.searchsorted(np.arange(len(seen)), "right") if len(ends) else 0
        began = np.append(self.silence[0], seen[ends] - gaps[ends])
        ended = np.append(self.silence[1], seen[ends])
        silent = (ended[latest] - np.maximum(began[latest], seen - labels.waited)).clip(0)
        bins = _lag_bins(labels.waited - silent, wait) + LAG_BINS * labels.positive
        counts = np.bincount(bins, labels.waited <= wait, 2 * LAG_BINS)
        self.lags = self.lags + counts.reshape(2, LAG_BINS)
        self.silence = began.item(-1), ended.item(-1)
        is_from_before = seen - labels.waited < self.long_pause[1]
        self.backfilled += how_many(is_from_before & (labels.waited > wait))

        (negatives, positives), more = self.latest.labels, how_many(labels.positive)
        own = negatives + len(seen) - more, positives + more
        totals = labels.totals.item(-1, 0), labels.totals.item(-1, 1)
        self.latest = Mark(seen.item(-1), labels.predictions.item(-1), totals, own)
        self.last_row = max(self.last_row, int(labels.rows.max()))
        self.last_delay = labels.waited.item(-1)
        self.longest_hold = longest_hold(labels.pace.item(-1))
        self.missed_from, self.is_paused = NEVER, False

    def change_wait(self, old: int, new: int) -> None:
        """The lags' bins are shares of the wait."""
        lags = old * (np.arange(LAG_BINS) + 0.5) ** 2 / LAG_BINS**2
        bins = _lag_bins(lags, max(new, 1))
        self.lags = np.array([np.bincount(bins, n * (lags <= new), LAG_BINS) for n in self.lags])

    def rewind(self, time: int) -> None:
        self.latest, *self.marks = (
            mark._replace(time=min(mark.time, time)) for mark in (self.latest, *self.marks)
        )
        self.first, self.silence = min(self.first, time), (0, 0)
        self.missed_from, self.is_paused = NEVER, False

    @property
    def _usual_pause(self) -> int:
        pause, ended = self.usual_pause
        return pause if self.last - ended < _PAUSES_REMEMBERED else 0


def least_silence(wait: int) -> int:
    return min(wait // 16, HOUR)


def _lag_bins(lags: Ints | Floats, wait: int) -> Ints:
    bins: Ints = (np.sqrt(lags.clip(0, wait - 1) / wait) * LAG_BINS).astype(np.int64)
    return bins
