"""The account of a model's labels: what each one meant, and the signs of trouble among them."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from monitor.engine.admission.packing import classes_of
from monitor.engine.batch import Batch, Kind
from monitor.engine.counts import Delays, ModelCounts
from monitor.engine.join.handoff import Repeats
from monitor.engine.join.holds import Hold, held
from monitor.engine.join.label_matches import LabelMatches, Opinions
from monitor.engine.labels.feed import FeedState
from monitor.engine.labels.gaps import GapsState
from monitor.engine.labels.late import ExpiredLabels, LateLabels
from monitor.engine.labels.pairing import PairingState
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import ModelRules
from monitor.engine.tally import Stall, Tally
from monitor.stats.arrays import Ints, Mask, Rows, grouped, how_many
from monitor.timespan import HOUR


class HealthState(Struct):
    feed: FeedState = field(default_factory=FeedState)
    gaps: GapsState = field(default_factory=GapsState)
    late: LateLabels = field(default_factory=LateLabels)
    expired: ExpiredLabels = field(default_factory=ExpiredLabels)
    pairing: PairingState = field(default_factory=PairingState)
    overtaken: Tally = field(default_factory=Tally)  # counted before a timely label arrived
    guessed: Tally = field(default_factory=Tally)
    stall: Stall = field(default_factory=Stall)
    last_unreadable: int | None = None  # a label for its id that only other models could read


def late_after(rules: ModelRules) -> int:
    """An earlier join does not say how long it waited."""
    return rules.longest_wait or HOUR


class LabelLedger:
    """Counts a model's predictions and labels as they leave the join. It judges nothing."""

    def __init__(self, state: HealthState, rules: ModelRules, counts: ModelCounts) -> None:
        self._state = state
        self._rules = rules
        self._wait = rules.longest_wait
        self._counts = counts

    def note_predictions(self, rows: Rows) -> None:
        state, seen = self._state, rows["seen"]
        state.pairing.note_scorings(self._wait, seen, rescored=False)
        state.guessed.note(rows["time"][rows["biased"]])
        state.stall.note(seen, rows["time"], self._wait)

    def note_repeats(self, repeats: Repeats) -> None:
        seen, has_other_score = repeats
        self._counts.conflicting_duplicates += how_many(has_other_score)
        self._counts.duplicates += how_many(~has_other_score)
        self._state.pairing.note_scorings(self._wait, seen[has_other_score], rescored=True)

    def note_labels(self, labels: LabelMatches, holds: Sequence[Hold]) -> None:
        state, wait = self._state, self._wait
        is_late = np.maximum(labels.delays, labels.waited) > wait
        if how_many(is_late):
            is_held = held(holds, labels.seen - labels.waited, labels.seen, wait)
            is_in_reach = is_held & ~(labels.inexcusable & self._rules.counts_each)
            kept = np.flatnonzero(is_in_reach | ~labels.expired)
            labels, is_late = labels.at(kept), (is_late & (labels.inexcusable | ~is_held))[kept]
        self._count_meanings(labels, is_late)
        news = np.flatnonzero(labels.news)
        if len(news):
            labels, is_late = labels.at(news), is_late[news]
            delays, predicted = labels.delays.clip(0), labels.seen - labels.waited.clip(0)
            state.late.note(labels.seen, predicted, delays, is_late & (delays > wait), wait)
            is_overtaken = is_late & (labels.delays >= 0) & (delays <= wait)
            state.overtaken.note(labels.predicted[is_overtaken])
            state.guessed.note(labels.predicted[labels.guessed])
            self._note_delays(labels.classes, delays)

    def note_opinions(self, opinions: Opinions) -> None:
        self._state.pairing.note_opinions(self._wait, opinions)

    def note_joined(self, batch: Batch, places: Ints) -> None:
        """Take rows that were joined elsewhere, and word of the labels that missed that join."""
        places = places[batch.delay[places] >= 0]
        if not len(places):
            return
        batch, wait = batch[places], late_after(self._rules)
        seen, is_late = batch.watermark, batch.kind == Kind.LATE
        self._counts.labels.late += how_many(is_late)
        self._state.late.note(seen, seen - wait - 1, batch.delay, is_late, wait)
        classes = classes_of(batch, self._rules)
        self._note_delays(classes[classes != NO_LABEL], batch.delay[classes != NO_LABEL])

    def note_sampled(self, seen: int, delay: int) -> None:
        self._state.expired.note(seen, delay)

    def note_unreadable(self, seen: int) -> None:
        self._state.last_unreadable = seen

    def watch(self, watermark: int) -> bool:
        """Let time pass, and say whether that has changed anything."""
        return self._state.late.review(watermark, late_after(self._rules))

    def forget_lateness(self) -> None:
        self._state.late = LateLabels(times_biased=self._state.late.times_biased)

    def forget_pairing(self) -> None:
        self._state.pairing = PairingState()

    def _count_meanings(self, labels: LabelMatches, is_late: Mask) -> None:
        counts, is_early = self._counts.labels, labels.delays < 0
        is_news, is_first = ~is_early & labels.news, labels.before == NO_LABEL
        counts.early += how_many(is_early)
        counts.repeated += how_many(~is_early & ~is_news)
        counts.late += how_many(is_news & is_late)
        counts.timely += how_many(is_news & ~is_late & is_first)
        counts.corrected += how_many(is_news & ~is_late & ~is_first)

    def _note_delays(self, classes: Rows, delays: Ints) -> None:
        for label, places in grouped(classes):
            name = self._rules.class_names[label]
            self._counts.delays.setdefault(name, Delays()).note(delays[places])
