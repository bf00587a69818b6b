"""A model's sources of labels, and the holds for those that are silent.

Whether a silence holds anything follows from what was known at the source's last label, and from
the predictions' own times. So it does not depend on how events are cut into batches.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from monitor.drift.labels.label_drift import NEW_NORMAL_AFTER
from monitor.engine.admission.waiting import WaitingQueue
from monitor.engine.join.holds import Hold, held
from monitor.engine.join.label_matches import LabelMatches
from monitor.engine.labels.pause import Pause, UsualFlow
from monitor.engine.labels.source import (
    MISSED_LABELS,
    LabelArrivals,
    LabelSource,
    Mark,
    least_silence,
)
from monitor.engine.settings import ENDLESS, ModelRules
from monitor.stats.arrays import Ints, grouped
from monitor.timespan import NEVER


class FeedState(Struct):
    began: int | None = None  # the time of the model's first prediction
    totals: list[int] = field(default_factory=lambda: [0, 0])  # as in `LabelArrivals`
    sources: dict[str, LabelSource] = field(
        default_factory=dict
    )  # in the order of their first labels
    pauses: list[Pause] = field(default_factory=list)


class LabelFeed:
    """Watches each source of a model's labels, and holds predictions while one is overdue.

    Labels come here after the join has matched them, and before it chooses among them.
    """

    def __init__(self, state: FeedState, rules: ModelRules, waiting: WaitingQueue) -> None:
        self._state = state
        self._rules = rules
        self._wait = rules.longest_wait
        self._waiting = waiting

    @property
    def sources(self) -> dict[str, LabelSource]:
        return self._state.sources

    @property
    def pauses(self) -> list[Pause]:
        return self._state.pauses

    @property
    def holds(self) -> list[Hold]:
        return [*map(self.hold_of, self.pauses)]

    def hold_of(self, pause: Pause) -> Hold:
        until = min(pause.ends, self._given_up(pause.overdue, pause.is_alone))
        return Hold(pause.overdue - self._wait, until, pause.bound)

    def note_predictions(self, first: int) -> None:
        self._state.began = self._state.began or first

    def take(self, labels: LabelMatches, new_predictions: Ints, names: Sequence[str]) -> None:
        """Take a batch's labels. `new_predictions` has the places of its waiting predictions."""
        labels = labels.at(np.flatnonzero(labels.news))
        labels = labels.once_each() if self._rules.counts_each else labels
        state, wait, seen = self._state, self._wait, labels.seen
        if wait == ENDLESS.micros or not len(seen):
            return
        earlier = self._waiting.end - len(new_predictions)
        predictions = earlier + new_predictions.searchsorted(labels.places, "right")
        # The join sees an expired label only if it holds the prediction, or happens to remember it.
        positive, waited, is_near = labels.classes > 0, labels.waited.clip(0), ~labels.expired
        totals = np.array([is_near & ~positive, is_near & positive]).cumsum(axis=1).T + state.totals
        arrivals = LabelArrivals(
            seen, waited, labels.rows, positive, predictions, totals, labels.pace
        )
        state.totals, near = totals[-1].tolist(), np.flatnonzero(is_near)
        for number, own in sorted(grouped(labels.sources[near]), key=lambda each: each[1][0]):
            self._take_from(
                names[number], arrivals.at(near[own]) if len(own) < len(seen) else arrivals
            )
        self.watch(seen.item(-1))

        for pause in self.pauses:
            given_up = self._given_up(pause.overdue, pause.is_alone)
            longest = Hold(pause.overdue - wait, given_up, pause.bound)
            counts = held([longest], seen - waited, seen, wait) | (waited <= wait)
            counts &= ~labels.inexcusable & (seen > pause.overdue)
            if pause.ends >= seen.item(0) and counts.any():
                own = np.array(names)[labels.sources[counts]] == pause.source
                pause.catch_up(
                    arrivals.at(counts), own, labels.expired[counts], wait, self._waiting
                )

    def watch(self, now: int) -> bool:
        """Begin the holds that are due by now, and say whether anything has changed."""
        changes = [self._watch(name, source, now) for name, source in self.sources.items()]
        return any(changes)

    def costly(self, now: int) -> list[Pause]:
        """The pauses for want of whose labels predictions are being held."""
        standing = (p for p in self.pauses if p.costly < now <= self.hold_of(p).until)
        return [p for p in standing if p.resumed != NEVER or not self._is_taken_over(p.usual)]

    def counted_on(self, now: int) -> dict[str, LabelSource]:
        """The sources that matter, without those that were replaced or are no longer waited for."""
        found = {}
        for name, source in self.sources.items():
            overdue = source.overdue(self._wait) if source.is_paused else NEVER
            is_awaited = source.matters and now <= self._given_up(overdue, source.is_alone)
            if not is_awaited:
                continue
            if source.missed_from >= now or not self._is_taken_over(UsualFlow.of(source)):
                found[name] = source
        return found

    def release(self, now: int) -> None:
        """No more labels will come, so end each hold but those of sources that are still silent."""
        costly = self.costly(now)
        for pause in self.pauses:
            if pause.resumed != NEVER or pause not in costly:
                pause.resumed, pause.ends = min(pause.resumed, now), min(pause.ends, now - 1)

    def tidy(self, counted_until: int) -> None:
        self.pauses[:] = [p for p in self.pauses if self.hold_of(p).until >= counted_until]

    def rewind(self, time: int) -> None:
        self.pauses.clear()
        for source in self.sources.values():
            source.rewind(time)

    def _take_from(self, name: str, labels: LabelArrivals) -> None:
        """The labels go in stretches from mark to mark, within which the source's rate stands."""
        if name not in self.sources:
            first = labels.seen.item(0)
            start = Mark(min(self._state.began or first, first))
            self.sources[name] = LabelSource(first, start, [start])
        source = self.sources[name]
        while (count := source.next_mark(labels)) < len(labels.seen):
            self._take_stretch(name, labels.at(slice(count)))
            before = source.latest  # A mark goes before a label, and so at the end of a load.
            self._take_stretch(name, labels.at(slice(count, count + 1)))
            source.mark(before)
            labels = labels.at(slice(count + 1, None))
        self._take_stretch(name, labels)

    def _take_stretch(self, name: str, labels: LabelArrivals) -> None:
        source, done = self.sources[name], 0
        for place in source.silences_in(labels, self._wait):
            source.take(labels.at(slice(done, place)), self._wait)
            done, now = place, labels.seen.item(place)
            self._watch(name, source, now)
            source.end_silence(now, self._wait)
        source.take(labels.at(slice(done, None)) if done else labels, self._wait)

    def _watch(self, name: str, source: LabelSource, now: int) -> bool:
        wait = self._wait
        if source.is_paused or now <= source.last + least_silence(wait):
            return False
        has_changed = source.missed_from == NEVER
        if has_changed:
            source.missed_from = max(self._waiting.seen_of(source.missed_row), source.last - wait)
            if source.missed_from == NEVER:
                return False
            if self._rules.counts_each:  # Outcomes then come with time, and not with predictions.
                owing = source.last + MISSED_LABELS * source.spacing
                source.missed_from = max(source.missed_from, owing)
        overdue = source.overdue(wait)
        if now <= overdue or not source.matters:
            return has_changed
        source.is_paused = True
        pause = Pause(
            name,
            began=source.last,
            overdue=overdue,
            costly=max(overdue, source.last + source.slack(wait)),
            bound=source.longest_hold,
            longest_lag=source.lag(1, wait)[1],
            rate=source.rate,
            usual=UsualFlow.of(source),
            is_alone=source.is_alone,
        )
        self.pauses[:] = sorted([*self.pauses, pause], key=lambda p: (p.overdue, p.source))
        return True

    def _is_taken_over(self, usual: UsualFlow) -> bool:
        return bool(usual.is_taken_over(self._waiting.end, self._state.totals[usual.of_class]))

    def _given_up(self, overdue: int, is_alone: bool) -> int:
        """A source that stays away while others flow is not waited for for ever."""
        accepted = (self._rules.learn_from or 0) + self._wait
        latest = NEVER if is_alone else overdue + NEW_NORMAL_AFTER
        return min(latest, accepted if accepted > overdue else NEVER)
