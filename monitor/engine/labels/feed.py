"""A model's sources of labels, and the holds for those that are silent.

Whether a silence holds anything follows from what was known at the source's last label, and from
the predictions' own times. So it does not depend on how events are cut into batches.
"""

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.holds import Hold, held
from monitor.engine.join.labelling import Labelling
from monitor.engine.join.waiting import Waiting
from monitor.engine.labels.pause import Pause
from monitor.engine.labels.source import Arrivals, Source, least_silence
from monitor.engine.settings import NEW_NORMAL_AFTER, ModelRules
from monitor.stats.arrays import Ints, Mask, grouped
from monitor.timespan import NEVER


class FeedState(Struct):
    began: int | None = None  # the time of the model's first prediction
    totals: list[int] = field(default_factory=lambda: [0, 0])  # as in `Arrivals`
    sources: dict[str, Source] = field(default_factory=dict)  # in the order of their first labels
    pauses: list[Pause] = field(default_factory=list)


class LabelFeed:
    """It takes labels after the join has matched them, and before it decides on them."""

    def __init__(self, state: FeedState, rules: ModelRules, waiting: Waiting) -> None:
        self._state = state
        self._rules = rules
        self._wait = rules.longest_wait
        self._waiting = waiting

    @property
    def sources(self) -> dict[str, Source]:
        return self._state.sources

    @property
    def pauses(self) -> list[Pause]:
        return self._state.pauses

    @property
    def holds(self) -> list[Hold]:
        return [*map(self._hold, self.pauses)]

    def take(self, labels: Labelling, made: Ints, names: list[str]) -> None:
        """`made` has the model's predictions so far at each label, and `names` are the join's."""
        state, wait = self._state, self._wait
        positive, waited = labels.classes > 0, labels.waited.clip(0)
        is_timely = (waited <= wait) & ~labels.far
        totals = np.array([is_timely & ~positive, is_timely & positive]).cumsum(axis=1).T
        totals += state.totals
        arrivals = Arrivals(labels.seen, waited, labels.rows, made, positive, totals, labels.pace)
        # The join sees a far label only if it happens to remember the prediction, or holds it.
        near = np.flatnonzero(~labels.far)
        by_source = [(names[number], near[own]) for number, own in grouped(labels.sources[near])]
        for name, own in sorted(by_source, key=lambda each: each[1][0]):
            if name not in state.sources:
                first = labels.seen.item(own[0])
                before = totals[own[0] - 1].tolist() if own[0] else state.totals
                state.sources[name] = Source(first, min(state.began or first, first), before)
        state.totals = totals[-1].tolist()
        for name, own in by_source:
            self._take_from(name, arrivals if len(own) == len(made) else arrivals.at(own))
        self.watch(labels.seen.item(-1))

        for pause in self.pauses:
            if (repays := self._repays(pause, labels, names)).any():
                pause.catch_up(arrivals.at(repays), wait, self._waiting)

    def watch(self, now: int) -> bool:
        """Begin the holds that are due by now, and say whether anything has changed."""
        changes = [self._watch(name, source, now) for name, source in self.sources.items()]
        return any(changes)

    def costly(self, now: int) -> list[Pause]:
        """The pauses for want of whose labels predictions are being held."""
        return [pause for pause in self.pauses if pause.costly < now <= self._hold(pause).until]

    def counted_on(self, now: int) -> dict[str, Source]:
        """The sources that matter, without those that were replaced or are no longer waited for."""
        found = {}
        for name, source in self.sources.items():
            overdue = source.overdue(self._wait) if source.is_paused else NEVER
            if self._is_counted_on(source, now) and now <= self._given_up(overdue, source.is_alone):
                found[name] = source
        return found

    def heirs_of(self, source: Source) -> dict[str, Source]:
        """Far newer sources that stand in for it, as a live topic does for a topic of history."""
        return self._heirs(self._heirs_from(source))

    def release(self, now: int) -> None:
        """No more labels will come, so only the holds stay that keep predictions from harm."""
        for pause in self.pauses:
            if pause.resumed != NEVER or now <= pause.costly:
                pause.resumed, pause.ends = min(pause.resumed, now), min(pause.ends, now - 1)

    def tidy(self, counted_until: int) -> None:
        if self.pauses:
            self._state.pauses = [
                pause for pause in self.pauses if self._hold(pause).until >= counted_until
            ]

    def rewind(self, time: int) -> None:
        self._state.pauses = []
        for source in self.sources.values():
            source.first, source.last = min(source.first, time), min(source.last, time)
            source.silence, source.evident, source.is_paused = (0, 0), NEVER, False

    def _take_from(self, name: str, labels: Arrivals) -> None:
        source = self.sources[name]
        done = 0
        for place in source.silences_in(labels, self._wait):
            source.take(labels.at(slice(done, place)), self._wait)
            done, now = place, labels.seen.item(place)
            self._watch(name, source, now)
            source.end_silence(now, self._wait)
        source.take(labels.at(slice(done, None)) if done else labels, self._wait)

    def _repays(self, pause: Pause, labels: Labelling, names: list[str]) -> Mask:
        """The labels from its source or that one's heirs that still count, however late."""
        firsts = {name: heir.first for name, heir in self._heirs(pause.heirs_from).items()}
        firsts[pause.source] = pause.began
        is_own = (
            labels.seen >= np.array([firsts.get(name, NEVER) for name in names])[labels.sources]
        )
        longest = self._hold(pause)._replace(until=self._given_up(pause.overdue, pause.is_alone))
        is_held = held([longest], labels.seen - labels.waited, labels.seen, self._wait)
        repays: Mask = is_own & is_held & ~labels.past_wait & (labels.seen > pause.overdue)
        return repays

    def _watch(self, name: str, source: Source, now: int) -> bool:
        wait = self._wait
        if source.is_paused or now <= source.last + least_silence(wait):
            return False
        if has_changed := source.evident == NEVER:
            source.evident = max(self._waiting.time_of(source.evident_row), source.last - wait)
            if source.evident == NEVER:
                return False
        overdue = source.overdue(wait)
        if now <= overdue or not self._is_counted_on(source, overdue):
            return has_changed
        source.is_paused = True
        pause = Pause(
            name,
            began=source.last,
            overdue=overdue,
            costly=max(overdue, source.last + source.slack(wait)),
            bound=source.longest_hold,
            longest_lag=source.lag(1, wait)[1],
            heirs_from=self._heirs_from(source),
            rate=source.rate,
            is_alone=source.is_alone,
        )
        self._state.pauses = sorted([*self.pauses, pause], key=lambda p: (p.overdue, p.source))
        return True

    def _is_counted_on(self, source: Source, now: int) -> bool:
        has_heir = any(heir.first <= now for heir in self.heirs_of(source).values())
        return source.matters and not has_heir

    def _heirs_from(self, source: Source) -> int:
        established = source.first + min(self._wait, (source.last - source.first) // 2)
        return max(established, source.last - self._wait)

    def _heirs(self, since: int) -> dict[str, Source]:
        return {name: source for name, source in self.sources.items() if source.first > since}

    def _hold(self, pause: Pause) -> Hold:
        until = min(pause.ends, self._given_up(pause.overdue, pause.is_alone))
        return Hold(pause.overdue - self._wait, until, pause.bound)

    def _given_up(self, overdue: int, is_alone: bool) -> int:
        """A source that stays away while others flow is not waited for for ever."""
        if is_alone:
            return NEVER
        accepted = (self._rules.learn_from or 0) + self._wait
        return min(overdue + NEW_NORMAL_AFTER, accepted if accepted > overdue else NEVER)
