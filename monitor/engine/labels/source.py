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
from monitor.stats.arrays import Floats, Ints, Mask, steps
from monitor.timespan import DAY, HOUR, NEVER

MISSED_LABELS = 20  # that were to be expected, before a silence means anything
LAG_BINS = 128  # by the root of the lag, so they are finest where labels are quick
_MOST_LAGS = 0.95
_MATTERS, _NEARLY_ALL = 0.05, 0.9  # of a class's labels
_PAUSES_REMEMBERED = 90 * DAY
_JITTER = 1.1


class Arrivals(NamedTuple):
    """Labels that told a model something new, in the order in which they came."""

    seen: Ints
    waited: Ints  # since their predictions were seen
    rows: Ints  # of their predictions, in the model's queue
    made: Ints  # how many predictions the model had made by then
    positive: Mask  # of any class but the first
    totals: Ints  # The model's timely labels so far, of the first class and of the others.
    pace: Floats  # of the join so far, in events a microsecond

    def at(self, places: Ints | Mask | slice) -> "Arrivals":
        return Arrivals._make(column[places] for column in self)


class Source(Struct):
    first: int  # the time of its first label
    last: int
    totals_before: list[int]  # the model's timely labels before that
    labels: int = 0
    rows: tuple[int, int] = NEVER, -1  # the first and the last prediction that it has labelled
    lags: Floats = field(default_factory=lambda: np.zeros((2, LAG_BINS)))  # of each kind of class
    silence: Period = 0, 0  # its latest
    usual_pause: tuple[int, int] = 0, 0  # the longest that did no harm, and when it was last seen
    # These are as they stood at its last label.
    waited: int = 0
    shares: tuple[float, float] = 1.0, 1.0  # of the model's labels, in each kind of class
    longest_hold: int = 0
    # These are about the silence since then.
    evident: int = NEVER  # from when enough predictions had been made to miss its labels
    is_paused: bool = False

    @property
    def rate(self) -> float:
        """Its labels for each prediction."""
        return min(self.labels / max(self.rows[1] - self.rows[0] + 1, 1), 1)

    @property
    def matters(self) -> bool:
        return max(self.shares) > _MATTERS

    @property
    def is_alone(self) -> bool:
        """It has nearly all of the model's positives."""
        return self.shares[1] >= _NEARLY_ALL

    @property
    def evident_row(self) -> int:
        """Up to this prediction it owes enough labels for their absence to mean something."""
        return self.rows[1] + int(MISSED_LABELS / self.rate) if self.labels else NEVER

    def lag(self, share: float, wait: int) -> tuple[int, int]:
        """The bounds of a quantile of the lags. Rare and slow positives get an equal say."""
        if not (known := self.lags[self.lags.any(axis=1)]).size:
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
        exposed = self.last + max(wait - self.lag(1, wait)[1], least_silence(wait))
        return max(exposed, max(self.last, self.evident) + allowed)

    def is_silent(self, now: int, wait: int) -> bool:
        """For far longer than usual. Its loads may be a wait apart, so its first wait is spared."""
        patience = max(patience_with(self._usual_pause), least_silence(wait))
        expected = max(self.last, self.evident + int(self.waited * _JITTER))
        return now > max(expected + patience, self.first + wait)

    def silences_in(self, labels: Arrivals, wait: int) -> list[int]:
        """The places of the labels that end a silence in which many were to be expected."""
        places = np.flatnonzero(steps(labels.seen, self.last) > least_silence(wait))
        if not len(places):
            return []
        lowest = np.minimum.accumulate(np.append(self.rows[0], labels.rows))[places]
        reached = np.maximum.accumulate(np.append(self.rows[1], labels.rows))[places]
        rates = (self.labels + places) / np.maximum(reached - lowest + 1, 1)
        owed = rates.clip(max=1) * (labels.made[places] - reached)
        found: list[int] = places[owed >= MISSED_LABELS - 1].tolist()
        return found

    def end_silence(self, time: int, wait: int) -> None:
        """A pause is usual if it fits in the slack, or follows one like it, as loads do."""
        pause, (began, ended) = time - max(self.last, self.evident), self.silence
        is_rhythm = self.last - ended < pause <= (ended - began) * _JITTER and began >= self.first
        if pause * _JITTER > self._usual_pause and (is_rhythm or pause <= self.slack(wait)):
            self.usual_pause = max(pause, self._usual_pause), time

    def take(self, labels: Arrivals, wait: int) -> None:
        if not len(labels.seen):
            return
        seen, gaps = labels.seen, steps(labels.seen, self.last)
        ends = np.flatnonzero(gaps > least_silence(wait))
        latest = ends.searchsorted(np.arange(len(seen)), "right") if len(ends) else 0
        began = np.append(self.silence[0], seen[ends] - gaps[ends])
        ended = np.append(self.silence[1], seen[ends])
        silent = (ended[latest] - np.maximum(began[latest], seen - labels.waited)).clip(0)
        bins = lag_bins(labels.waited - silent, wait) + LAG_BINS * labels.positive
        counts = np.bincount(bins, labels.waited <= wait, 2 * LAG_BINS)
        self.lags = self.lags + counts.reshape(2, LAG_BINS)

        self.silence, self.last = (began.item(-1), ended.item(-1)), seen.item(-1)
        self.labels += len(seen)
        first, last = int(labels.rows.min()), int(labels.rows.max())
        self.rows = min(self.rows[0], first), max(self.rows[1], last)
        self.waited = labels.waited.item(-1)
        shares = self.lags.sum(axis=1) / np.maximum(labels.totals[-1] - self.totals_before, 1)
        self.shares = shares.item(0), shares.item(1)
        self.longest_hold = longest_hold(labels.pace.item(-1))
        self.evident, self.is_paused = NEVER, False

    def change_wait(self, old: int, new: int) -> None:
        """The lags' bins are shares of the wait."""
        lags = old * (np.arange(LAG_BINS) + 0.5) ** 2 / LAG_BINS**2
        bins = lag_bins(lags, max(new, 1))
        self.lags = np.array([np.bincount(bins, n * (lags <= new), LAG_BINS) for n in self.lags])

    @property
    def _usual_pause(self) -> int:
        pause, when = self.usual_pause
        return pause if self.last - when < _PAUSES_REMEMBERED else 0


def lag_bins(lags: Ints | Floats, wait: int) -> Ints:
    bins: Ints = (np.sqrt(lags.clip(0, wait - 1) / wait) * LAG_BINS).astype(np.int64)
    return bins


def least_silence(wait: int) -> int:
    return min(wait // 16, HOUR)
