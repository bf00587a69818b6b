"""The account of a model's labels: what each one meant, and whether they can be trusted now."""

import numpy as np
from msgspec import Struct, field

from monitor.drift.labels.label_drift import NEW_NORMAL_AFTER
from monitor.engine.admission.waiting import WaitingQueue
from monitor.engine.batch import Batch, Kind
from monitor.engine.blindness import Blindness, BlindReason
from monitor.engine.counts import Delays, ModelCounts
from monitor.engine.join.holds import held
from monitor.engine.join.join import Join
from monitor.engine.join.label_matches import LabelMatches
from monitor.engine.labels.feed import FeedState, LabelFeed
from monitor.engine.labels.gaps import Gaps, GapsState
from monitor.engine.labels.late import MOST_LATE, FarLabels, LateLabels
from monitor.engine.labels.pairing import PairingState
from monitor.engine.periods import Period, within
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import ENDLESS, ModelRules
from monitor.engine.tally import FEWEST, Stall, Tally
from monitor.stats.arrays import Ints, Mask, Rows, grouped, how_many
from monitor.timespan import DAY, HOUR, NEVER

_MEANINGS = "early", "repeated", "late", "timely", "corrected"  # as in `LabelCounts`


class HealthState(Struct):
    feed: FeedState = field(default_factory=FeedState)
    gaps: GapsState = field(default_factory=GapsState)
    late: LateLabels = field(default_factory=LateLabels)
    far: FarLabels = field(default_factory=FarLabels)
    pairing: PairingState = field(default_factory=PairingState)
    overtaken: Tally = field(default_factory=Tally)  # counted before a timely label arrived
    guessed: Tally = field(default_factory=Tally)
    stall: Stall = field(default_factory=Stall)
    last_unreadable: int | None = None  # a label for its id that only other models could read


class LabelHealth:
    """It hears of a model's predictions and labels as they pass the join."""

    def __init__(
        self,
        state: HealthState,
        rules: ModelRules,
        counts: ModelCounts,
        join: Join,
        waiting: WaitingQueue,
    ) -> None:
        self.state = state
        self.feed = LabelFeed(state.feed, rules, waiting)
        self.gaps = Gaps(state.gaps, rules, self.feed, waiting)
        self._rules = rules
        self._wait = rules.longest_wait
        self._late_after = self._wait or HOUR  # An earlier join does not say how long it waited.
        self._counts = counts
        self._join = join

    def note(self, rows: Rows, places: Ints, before: int, labelling: LabelMatches | None) -> None:
        """Take a batch's waiting predictions and their places, after `before` earlier ones."""
        state, wait, seen = self.state, self._wait, rows["seen"]
        if len(rows):
            state.feed.began = state.feed.began or seen.item(0)
            state.pairing.note_scorings(wait, seen, rescored=False)
            state.guessed.note(rows["time"][rows["biased"]])
            state.stall.note(seen, rows["time"], wait)
        if labelling:
            news = labelling.at(labelling.news.nonzero()[0])
            news = news.once_each() if self._rules.counts_each else news
            if wait != ENDLESS.micros and len(news.seen):
                predictions = before + places.searchsorted(news.places, "right")
                self.feed.take(news, predictions, self._join.state.sources)
            self._book(labelling)

    def note_joined(self, batch: Batch, places: Ints) -> None:
        """Take rows that were joined elsewhere, and word of the labels that missed that join."""
        if len(places := places[batch.delay[places] >= 0]):
            batch, is_late = batch[places], batch.kind[places] == Kind.LATE
            self._counts.labels.late += how_many(is_late)
            seen, wait = batch.watermark, self._late_after
            self.state.late.note(seen, seen - wait - 1, batch.delay, is_late, wait)
            classes = batch.label.map(
                lambda label: self._rules.labels.get(label, NO_LABEL), np.int16
            )
            self._note_delays(classes[classes != NO_LABEL], batch.delay[classes != NO_LABEL])

    def watch(self, watermark: int) -> bool:
        """Let time pass, and say whether that has changed anything."""
        return self.feed.watch(watermark) | self.state.late.review(watermark, self._late_after)

    def left_out(self, rows: Rows, wait: int) -> tuple[Mask, Blindness | None]:
        """Which of some due rows are not to be counted, and why the last one is not."""
        seen, verdict = rows["seen"], None
        left_out = seen - rows["time"] > self._wait
        if how_many(left_out):  # They came so late that their labels may have gone unmatched.
            lost = self._join.state.strays.lost
            left_out &= within(rows["time"], [(start - wait, end) for start, end in lost])
            verdict = Blindness(BlindReason.LABELS_MISSING) if left_out[-1] else None
        for lacking, why in self.gaps.among(rows, wait):
            left_out |= lacking
            verdict = why if lacking[-1] else verdict
        return left_out, verdict

    def of_ids(self) -> Blindness | None:
        pairing = self.state.pairing
        if numbers := pairing.clashing_sources:
            names = sorted(self._join.state.sources[number] for number in numbers)
            return Blindness(BlindReason.CLASHING_SOURCES, sources=tuple(names))
        if self._rules.repeats is None and pairing.has_rescored_ids:
            return Blindness(BlindReason.RECURRING_IDS)
        return None

    def of_no_labels(self, watermark: int, unmatched: int) -> Blindness:
        """Why a model has never had a label in time."""
        lateness = self.state.late.at(watermark, self._late_after)
        if delay := max(lateness.longest_delay if lateness else 0, self.state.far.longest(-NEVER)):
            return Blindness(BlindReason.LATE_LABELS, delay=delay, share=1.0)
        return Blindness(
            BlindReason.UNMATCHED_IDS if unmatched >= FEWEST else BlindReason.NO_LABELS
        )

    def lateness(
        self, watermark: int, last_prediction: int
    ) -> tuple[float | None, Blindness | None]:
        """The share of labels that miss the wait, and a verdict while that is too many."""
        near = self.state.late.at(watermark, self._late_after)
        share = self._far_share(watermark, last_prediction) or (near.share if near else None)
        if share is None or share <= MOST_LATE:
            return share, None
        delays = self.state.far.longest(self._lately(watermark)), near.longest_delay if near else 0
        return share, Blindness(
            BlindReason.LATE_LABELS, delay=max(delays), share=share, sees_drops=share < 0.5
        )

    def late_spells(self, watermark: int) -> list[Period]:
        """The predictions that late labels have biased, until that became the new normal."""
        if self._rules.missing_is_negative:
            return []
        accepted, spells = self._rules.learn_from or 0, []
        for start, end in self.state.late.spells_at(watermark, self._late_after):
            end = min(end, accepted) if accepted > start else end
            spells.append((start, min(end, start + NEW_NORMAL_AFTER)))
        return spells

    def of_late_bias(self, watermark: int, last_prediction: int) -> Blindness | None:
        due = min(watermark - self._wait, last_prediction)
        lasts = any(due < end for _, end in self.late_spells(watermark))
        is_far = not self._rules.missing_is_negative and self._far_share(watermark, last_prediction)
        return self.lateness(watermark, last_prediction)[1] if lasts or is_far else None

    def of_times(self, watermark: int, since: int, labelled: int, pairs: int) -> Blindness | None:
        """About a window that holds the pairs from a time on, of which so many had a label."""
        state, strays = self.state, self._join.state.strays
        if state.guessed.spoils(since, pairs):
            return Blindness(BlindReason.GUESSED_TIMES)
        overtaken = (tally.spoils(since, labelled) for tally in (state.overtaken, strays.overtaken))
        if any(overtaken) or state.stall.lasts(watermark, strays.lost):
            return Blindness(BlindReason.OVERTAKEN)
        return None

    def forget_ids(self) -> None:
        self.state.pairing = PairingState()

    def tidy(self, counted_until: int) -> None:
        self.feed.tidy(counted_until)
        self.gaps.tidy(counted_until)

    def rewind(self, watermark: int) -> None:
        self.state.late = LateLabels(times_biased=self.state.late.times_biased)
        self.feed.rewind(watermark)
        self.gaps.rewind(watermark)

    def _lately(self, watermark: int) -> int:
        return watermark - max(2 * self._wait, DAY)

    def _far_share(self, watermark: int, last_prediction: int) -> float:
        if self._rules.counts_each:  # The wait defines the outcome, so none comes too late.
            return 0.0
        is_predicting = watermark - last_prediction < self._wait
        return self.state.far.share(self._lately(watermark), self._wait, is_predicting)

    def _book(self, labels: LabelMatches) -> None:
        state, wait = self.state, self._wait
        is_late = np.maximum(labels.delays, labels.waited) > wait
        if how_many(is_late):
            is_held = held(self.feed.holds, labels.seen - labels.waited, labels.seen, wait)
            is_its = is_held & ~(labels.past_wait & self._rules.counts_each)
            kept = np.flatnonzero(is_its | ~labels.far)
            labels, is_late = labels.at(kept), (is_late & (labels.past_wait | ~is_held))[kept]
        news = labels.news
        cases = labels.delays < 0, ~news, is_late, labels.before == NO_LABEL, news
        undecided = np.ones_like(news)
        for name, case in zip(_MEANINGS, cases, strict=True):
            count = how_many(case & undecided)
            setattr(self._counts.labels, name, getattr(self._counts.labels, name) + count)
            undecided &= ~case
        if len(places := news.nonzero()[0]):
            labels, is_late = labels.at(places), is_late[places]
            delays, predicted = np.maximum(labels.delays, 0), labels.seen - labels.waited.clip(0)
            state.late.note(labels.seen, predicted, delays, is_late & (delays > wait), wait)
            state.overtaken.note(
                labels.predicted[is_late & (labels.delays >= 0) & (delays <= wait)]
            )
            state.guessed.note(labels.predicted[labels.guessed])
            self._note_delays(labels.classes, delays)

    def _note_delays(self, classes: Rows, delays: Ints) -> None:
        for label, places in grouped(classes):
            name = self._rules.class_names[label]
            self._counts.delays.setdefault(name, Delays()).note(delays[places])
