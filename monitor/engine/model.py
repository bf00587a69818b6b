"""One model: its versions and segments, its tracks, and the health of its labels."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy

from monitor.engine.counts import Delays
from monitor.engine.events import Joined, Prediction
from monitor.engine.ledger import Scored
from monitor.engine.model_state import ModelState, model_key, timeline_name
from monitor.engine.outlook import Outlook
from monitor.engine.roster import Terms
from monitor.engine.settings import NEGATIVE, NO_WAIT, Settings
from monitor.engine.snapshot import AlertChange, ModelView, StreamView, WaitView
from monitor.engine.storage import Changes, Store, encode
from monitor.engine.timeline import Timeline
from monitor.engine.track import Group, Owner, Track, TrackState
from monitor.timespan import DAY, HOUR, NEVER

Period = tuple[int, int]  # [from, to)


class Model:
    def __init__(
        self,
        store: Store,
        name: str,
        settings: Settings,
        state: ModelState,
        announce: Callable[[AlertChange], None],
    ) -> None:
        self.name = name
        self.serial = state.serial
        self.state = state
        self.rules = rules = settings.rules(name)
        self.longest_wait = wait = rules.longest_wait
        self.timeline = Timeline(store, timeline_name(state.serial), state.timeline)
        self.unsaved = True
        self._version_terms = Terms(
            settings.limits.versions, HOUR if settings.timed else NEVER, wait
        )
        self._segment_terms = Terms(settings.limits.segment_values, 30 * DAY, wait)
        self._owner = Owner(
            store, state.serial, name, rules, settings.timed, state.groups, announce
        )
        self.tracks = [Track(self._owner, w, state.tracks[w.micros]) for w in rules.waits]
        self.outlook = Outlook(self._owner, state.outlook)
        self.joined: Track | None = None
        if NO_WAIT.micros in state.tracks:
            self.joined = Track(self._owner, NO_WAIT, state.tracks[NO_WAIT.micros])

    @property
    def all_tracks(self) -> list[Track]:
        return [self.joined, *self.tracks] if self.joined else self.tracks

    def admit(self, event: Prediction, time: int) -> tuple[int, ...]:
        """Note a prediction that is no duplicate, and give the groups that it will count in."""
        state = self.state
        self.unsaved = True
        state.counts.predictions += 1
        state.predictions.tick(time, DAY)
        version = state.versions.admit(event.version, time, self._version_terms, state.next_serial)
        if version is None:
            state.counts.version_overflow += 1
        elif version and version not in state.groups:
            state.groups[version] = Group(version=event.version)
        if version is not None:
            self.outlook.note(version, time, event.score)
        groups = [version or 0]
        for field, value in zip(self.rules.segments, event.segments, strict=False):
            group = state.segments[field].admit(value, time, self._segment_terms, state.next_serial)
            if group is None:
                state.counts.segment_overflow += 1
            elif group:
                if group not in state.groups:
                    state.groups[group] = Group(segment=f"{field}={value}")
                groups.append(group)
        return tuple(groups)

    def add_joined(self, event: Joined, time: int) -> None:
        if self.joined is None:
            state = self.state.tracks[NO_WAIT.micros] = TrackState(self.state.next_serial())
            self.joined = Track(self._owner, NO_WAIT, state)
        groups = self.admit(event, time)
        label = self._outcome(self.joined, self.rules.labels.get(event.label))
        if label is not None:
            self.joined.buffer.add(time, event.id, label, event.score, groups)

    def finish_batch(self, clock: int) -> None:
        self.outlook.flush()
        if self.joined:
            self._count(self.joined, clock, holds=[])

    def label_arrived(self, prediction: Scored, time: int, value: str) -> None:
        """Give a label to one of this model's predictions, and book what it meant."""
        state, classes, wait = self.state, self.rules.labels, self.longest_wait
        self.unsaved = True
        state.feed.labelled(max(time, prediction.time), state.timeline.end, wait)
        earlier = classes.get(prediction.labels[-1][1]) if prediction.labels else None
        prediction.take(time, value, self.rules.waits)
        counts, delay = state.counts.labels, time - prediction.time
        if earlier == classes[value]:
            counts.repeated += 1
            return
        if delay < 0:
            counts.early += 1
        elif delay > wait:
            counts.late += 1
        elif earlier is None:
            counts.timely += 1
        else:
            counts.corrected += 1
        delay = max(delay, 0)
        state.lateness.note(prediction.time + delay, delay, wait)
        name = self.rules.class_names[classes[value]]
        (state.counts.delays.get(name) or state.counts.delays.setdefault(name, Delays())).note(
            delay
        )

    def settle(
        self, track: Track, due: Sequence[tuple[str, Scored]], gaps: Sequence[Period], clock: int
    ) -> None:
        """Count the predictions whose wait on this track is over."""
        state, wait = self.state, track.wait.micros
        self.unsaved = True
        outages = state.feed.blind_spots(wait)
        blind = [(start - wait, end) for start, end in gaps]
        if state.blind_until is not None:
            blind.append((-NEVER, state.blind_until + 1))
        if self.rules.missing_is_negative:
            blind, holds = blind + outages, []
        else:
            holds = outages + [(start - wait, end - wait) for start, end in state.lateness.periods]
        blind = [period for period in blind if period[1] > due[0][1].time]
        labelled = []
        for id, prediction in due:
            if blind and any(start <= prediction.time < end for start, end in blind):
                track.state.settled.in_gap += 1
                continue
            label = prediction.class_after(wait, self.rules.labels)
            labelled.append(label is not None)
            label = self._outcome(track, label)
            if label is not None:
                track.buffer.add(prediction.time, id, label, prediction.score, prediction.groups)
        track.state.cursor += len(due)
        track.state.coverage.note(labelled)
        self._count(track, clock, holds)

    def tidy(self, clock: int) -> None:
        """Let go of retired streams and past trouble. Nothing may be due when this is called."""
        state = self.state
        for roster in (state.versions, *state.segments.values()):
            roster.retire(clock)
        for group in sorted(state.groups.keys() - state.live_groups()):
            for track in self.all_tracks:
                track.drop(group)
            self.outlook.drop(group)
            del state.groups[group]
            self.unsaved = True
        state.lateness.periods = [period for period in state.lateness.periods if period[1] > clock]
        state.feed.outages = [o for o in state.feed.outages if o.ended + self.longest_wait >= clock]

    def view(self, clock: int) -> ModelView:
        state = self.state
        ignoring = not self.rules.missing_is_negative
        biased = ignoring and state.lateness.biased
        live = state.live_groups()
        streams: list[StreamView] = []
        for track in self.all_tracks:
            until, waits = self._counted_until(track, clock), track is not self.joined
            blind = any(a <= until < b for a, b in state.feed.blind_spots(track.wait.micros))
            views = track.views(live, until, waits and biased, waits and (biased or blind))
            streams += sorted(views, key=lambda view: (view.name.segment, view.name.version))
        feed = state.feed
        return ModelView(
            name=self.name,
            streams=streams,
            outlooks=self.outlook.views(live),
            waits=[self._wait_view(track) for track in self.all_tracks],
            counts=deepcopy(state.counts),
            first_prediction=state.predictions.first,
            last_prediction=state.predictions.last,
            usual_prediction_gap=state.predictions.usual_gap,
            last_label=feed.cadence.last if feed.cadence and feed.labels else None,
            labels_silent=feed.is_out(clock),
            late_share=state.lateness.late_share,
            longest_delay=state.lateness.longest_delay,
            biased=biased,
            times_biased=state.lateness.times_biased if ignoring else 0,
        )

    def save(self, changes: Changes) -> None:
        self.timeline.save(changes)
        self.outlook.save(changes)
        for track in self.all_tracks:
            track.save(changes)
        if self.unsaved:
            changes[model_key(self.serial)] = encode(self.state)
            self.unsaved = False

    def _count(self, track: Track, clock: int, holds: list[Period]) -> None:
        if track.buffer:
            fit_to_learn_from = track.count(self._counted_until(track, clock), holds)
            if track.wait.micros == self.longest_wait:
                self.outlook.learn(*fit_to_learn_from)

    def _outcome(self, track: Track, label: int | None) -> int | None:
        settled = track.state.settled
        if label is not None:
            settled.labelled += 1
        elif self.rules.missing_is_negative:
            settled.assumed_negative += 1
            return NEGATIVE
        else:
            settled.unlabelled += 1
        return label

    def _first_waiting(self, track: Track) -> int | None:
        waits = track is not self.joined and track.state.cursor < self.state.timeline.end
        return self.timeline.time_of(track.state.cursor) if waits else None

    def _counted_until(self, track: Track, clock: int) -> int:
        first, until = self._first_waiting(track), clock - track.wait.micros
        return until if first is None else min(first, until)

    def _wait_view(self, track: Track) -> WaitView:
        first = self._first_waiting(track)
        return WaitView(
            name=track.wait.text,
            length=track.wait.micros,
            waiting=0 if first is None else self.state.timeline.end - track.state.cursor,
            next_deadline=None if first is None else first + track.wait.micros,
            settled=copy(track.state.settled),
            coverage=track.state.coverage.share,
        )
