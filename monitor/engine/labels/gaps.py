"""The predictions that are left out, because it is known that their labels were never read.

At a first start a trimmed topic is a gap too, and counting begins at the first prediction that has
a label. Under `missing_label: negative`, so is a pause for which no labels come at all.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from monitor.engine.admission.waiting import WaitingQueue
from monitor.engine.batch import Gap, GapKind
from monitor.engine.blindness import Blindness, BlindReason
from monitor.engine.labels.feed import LabelFeed
from monitor.engine.periods import Period, within
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import ModelRules
from monitor.stats.arrays import Ints, Mask, Rows, how_many
from monitor.timespan import NEVER

_MOST_LOST = 0.02  # of the labels of the predictions that a gap touches
_UNKNOWN_RATE = 0.01  # labels for each prediction, from a source that has sent none yet


class LostLabels(Struct):
    """Labels that Kafka lost."""

    source: str
    began: int
    ended: int
    spread: tuple[int, int]  # Their predictions were made at least and at most so long before.


class GapsState(Struct):
    losses: list[LostLabels] = field(default_factory=list)
    blind_until: int | None = None  # Predictions up to this time may have lost their label.
    labels_begin_by: int | None = None  # The predictions before the first labelled one have none.


class Gaps:
    """Picks the due predictions that would be counted wrongly, since their labels were lost."""

    def __init__(
        self, state: GapsState, rules: ModelRules, feed: LabelFeed, waiting: WaitingQueue
    ) -> None:
        self._state = state
        self._rules = rules
        self._feed = feed
        self._waiting = waiting

    @property
    def end(self) -> int | None:
        return max((loss.ended for loss in self._state.losses), default=None)

    def note(self, gap: Gap, began: int, labels: int) -> None:
        """`labels` is how many the gap's source has sent to all models."""
        if gap.kind is GapKind.LOST:
            self._note_loss(gap, began, labels)
        elif gap.kind is GapKind.LATE_START:
            self._state.labels_begin_by = gap.until
        elif not self._feed.sources:
            self._state.blind_until = began

    def left_out(
        self, rows: Rows, wait: int, unmatched_times: list[Period]
    ) -> tuple[Mask, Blindness | None]:
        """Which of some rows that fall due at a wait are not to count, and why the last is not."""
        left_out, why = rows["seen"] - rows["time"] > self._rules.longest_wait, None
        if how_many(left_out):  # They came so late that their labels may have gone unmatched.
            left_out &= within(
                rows["time"], [(start - wait, end) for start, end in unmatched_times]
            )
            why = Blindness(BlindReason.LABELS_MISSING) if left_out[-1] else None
        for lacking, cause in self._lacking(rows, wait):
            left_out |= lacking
            why = cause if lacking[-1] else why
        return left_out, why

    def tidy(self, counted_until: int) -> None:
        self._state.losses = [loss for loss in self._state.losses if loss.ended >= counted_until]

    def rewind(self, time: int) -> None:
        for loss in self._state.losses:
            loss.began, loss.ended = min(loss.began, time), min(loss.ended, time)

    def _lacking(self, rows: Rows, wait: int) -> Iterator[tuple[Mask, Blindness]]:
        """The rows that lack their labels, for each cause."""
        state, seen, longest = self._state, rows["seen"], self._rules.longest_wait
        if state.blind_until is not None:
            yield seen <= state.blind_until, Blindness(BlindReason.LABELS_MISSING)
        if state.labels_begin_by is not None and seen.item(0) < state.labels_begin_by:
            has_begun = np.logical_or.accumulate(rows["label"] != NO_LABEL)
            unfed = (seen < state.labels_begin_by) & ~has_begun
            if not unfed[-1] and wait == longest:
                state.labels_begin_by = None
            yield unfed, Blindness(BlindReason.LABELS_MISSING)
        for loss in state.losses:
            if loss.spread[0] < wait:
                period = loss.began - min(loss.spread[1], wait), loss.ended - loss.spread[0]
                lost = within(seen, [period]) & self._is_served(loss, seen + wait)
                yield lost, Blindness(BlindReason.LABELS_MISSING, loss.began, loss.source)
        if not (self._rules.missing_is_negative and wait == longest):
            return
        # The predictions of a pause that was never backfilled would all pass for negatives.
        for pause in self._feed.pauses:
            if pause.is_alone:
                hold = self._feed.hold_of(pause)
                lost = within(seen, [(hold.first, min(pause.lost_until(wait), hold.until))])
                yield lost, Blindness(BlindReason.LABELS_MISSING, pause.began, pause.source)

    def _note_loss(self, gap: Gap, began: int, labels: int) -> None:
        source, wait = self._feed.sources.get(gap.source), self._rules.longest_wait
        spread, rate, share = (0, wait), _UNKNOWN_RATE, 1.0
        if source:
            longest = source.lag(1 - _MOST_LOST, wait)[1]
            if source.missed_from < began:  # What was lost was owed since its last load.
                longest += max(began - source.last, 0)
            spread = source.lag(_MOST_LOST, wait)[0], min(longest, wait)
            own = sum(source.latest.labels)
            rate, share = own / max(source.latest.predictions, 1), own / max(labels, own, 1)
        touched = self._waiting.count_between(began - spread[1], gap.until - spread[0])
        if gap.lost is None or gap.lost * share > _MOST_LOST * touched * rate:
            self._state.losses.append(LostLabels(gap.source, began, max(gap.until, began), spread))

    def _is_served(self, loss: LostLabels, deadlines: Ints) -> Mask | bool:
        """False for the predictions whose labels came from other sources at the time."""
        sources = self._feed.sources
        others = [source for name, source in sources.items() if name != loss.source]
        if not loss.source or "" in sources or not others:
            return True
        own = sources[loss.source].first if loss.source in sources else NEVER
        if own >= loss.ended and any(s.is_alone and s.last >= loss.began for s in others):
            own = NEVER  # A topic of history covers what its successor has lost.
        return (deadlines >= own) | (deadlines < min(other.first for other in others))
