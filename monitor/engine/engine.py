"""The engine's front: batches and a watermark in; snapshots, alert changes and state changes out.

A batch goes through the reorder buffer, the join, and then each model's queue and horizons.
"""

from copy import deepcopy
from functools import partial

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.engine import reconcile
from monitor.engine.batch import Batch, Feed, Gap, GapKind, Kind, Reason, Stamp
from monitor.engine.counts import Counts
from monitor.engine.join.index import Index, StoredIndex
from monitor.engine.join.join import Decided, Join, JoinState, Matched
from monitor.engine.join.records import LABEL
from monitor.engine.model import Model
from monitor.engine.model_state import ModelState, model_key
from monitor.engine.model_view import history_of, view_of
from monitor.engine.reorder import ReorderBuffer, ReorderState
from monitor.engine.settings import Settings
from monitor.engine.shown import fair_share
from monitor.engine.snapshot import AlertChange, Snapshot
from monitor.engine.storage import Changes, Store, decode, encode, fetch
from monitor.stats.arrays import Ints, grouped, how_many
from monitor.timespan import NEVER, SECOND

ENGINE_KEY = b"engine"
NOT_STARTED = -NEVER // 2
_ROUND = 200_000  # predictions counted in one call, which bounds memory and pauses
_ROWS_TO_AN_ID = 8  # in memory: rows are columns, and an id is several objects
_FINEST_STEP, _POINTS = 10 * SECOND, 200
_LEFT_OUT = -1  # in the place of a model
_NOWHERE = np.empty(0, np.int64)


class EngineState(Struct):
    watermark: int = NOT_STARTED
    joined_until: int = NOT_STARTED  # it trails the watermark until `settle` is through
    models: dict[str, int] = field(default_factory=dict)  # name to serial
    last_serial: int = 0
    ahead: ReorderState = field(default_factory=ReorderState)
    shapes: dict[str, reconcile.Shape] = field(default_factory=dict)  # of the rows that are ahead
    join: JoinState = field(default_factory=JoinState)
    gaps: list[tuple[int, Gap]] = field(default_factory=list)  # in the labels, after their starts
    labels: dict[str, int] = field(default_factory=dict)  # by source
    last_label: int | None = None
    last_unknown_label: int | None = None
    counts: Counts = field(default_factory=Counts)


class Engine:
    """Call `add` with each batch, then `settle` until it returns False, saving in between at will.

    The watermark says that all earlier events are believed to have come, so a deadline is over once
    the watermark is past it. How events are cut into batches never changes a result.
    """

    def __init__(self, settings: Settings, store: Store, index: Index | None = None) -> None:
        [stored] = store.read([ENGINE_KEY])
        self._state = state = EngineState() if stored is None else decode(stored, EngineState)
        self._settings = settings
        self._store = store
        self.chart_step = 0  # the event time from one point of a line to the next; 0 draws none
        self._ahead = ReorderBuffer(store, state.ahead)
        old, state.shapes = state.shapes, reconcile.shapes_of(settings)
        if old and old != state.shapes:
            self._ahead.discard(partial(reconcile.misfits, old, state.shapes))
        index = index or StoredIndex(store, state.join.index)
        self._join = Join(store, index, state.join, settings, state.counts)
        self._models: dict[str, Model] = {}
        self._by_serial: dict[int, Model] = {}
        self._erased: Changes = {}
        self._alert_changes: list[AlertChange] = []
        self.notes: list[str] = []  # on what starts afresh because the settings changed
        for name, serial in list(state.models.items()):
            self._reopen(name, decode(fetch(store, model_key(serial)), ModelState))

    @property
    def watermark(self) -> int | None:
        return None if self._state.watermark == NOT_STARTED else self._state.watermark

    def follow(self, present: int, watermark: int) -> None:
        """Sets `chart_step` for a live monitor: the older a backlog is, the coarser.

        `watermark` is the next one, which may leap a quiet model's whole backlog at once.
        """
        behind = max(present - min(watermark, self.watermark or watermark), 0)
        self.chart_step = _FINEST_STEP << (behind // _POINTS // _FINEST_STEP).bit_length()

    @property
    def cached_ids(self) -> int:
        """A measure of the memory that the next save will free."""
        waiting = sum(model.waiting.in_memory for model in self._models.values())
        return self._ahead.in_memory // _ROWS_TO_AN_ID + max(self._join.in_memory, waiting)

    def add(self, batch: Batch, watermark: int | None = None) -> None:
        """Take rows in the order of their arrival, then move the watermark on.

        Without one, it moves to the latest of their times.
        """
        state, counts = self._state, self._state.counts
        events = batch if (is_event := batch.kind < Kind.REJECT).all() else batch[is_event]
        latest = int(events.time.max(initial=NOT_STARTED))
        if len(events):
            seen = np.maximum(np.maximum(events.time, events.watermark), state.watermark)
            self._ahead.push(replace(events, watermark=seen))
            counts.behind_watermark += how_many(seen > events.time)
            counts.restamped_past += how_many(events.stamp == Stamp.PAST)
            counts.restamped_future += how_many(events.stamp > Stamp.PAST)
        state.watermark = max(state.watermark, latest if watermark is None else watermark)
        for reason in batch.label[batch.kind == Kind.REJECT].tolist():
            counts.rejected[reason] = counts.rejected.get(reason, 0) + 1
            if reason == Reason.UNKNOWN_LABEL:
                state.last_unknown_label = max(state.watermark, latest)
        self._join_next()

    def note_gap(self, gap: Gap) -> None:
        state = self._state
        state.counts.gaps[gap.feed] = state.counts.gaps.get(gap.feed, 0) + 1
        if gap.feed is Feed.PREDICTIONS:
            state.join.strays.history_began = gap.until
            return
        began = max(state.watermark, gap.since)
        if gap.kind is not GapKind.NEW_TOPIC:  # it concerns the models that are yet to come too
            state.gaps.append((began, gap))
        for model in self._models.values():
            source = model.health.state.feed.sources.get(gap.source)
            share = (
                source.labels / max(state.labels.get(gap.source, 0), source.labels) if source else 0
            )
            model.health.note_gap(gap, began, share)
            model.unsaved = True

    def settle(self) -> bool:
        """Do one bounded round of the work that has fallen due, and say whether more is left."""
        state, budget = self._state, _ROUND
        now, first_waiting = state.joined_until, NEVER
        budget -= self._join.expire_labels(now, budget)
        for model in self._models.values():
            budget -= model.settle(now, budget)
            if not budget:
                return True
            model.tidy(now)
            first_waiting = min(first_waiting, model.first_waiting(model.main_horizon))
        if not budget:
            return True
        self._join.forget(now, first_waiting)
        state.gaps = [(start, gap) for start, gap in state.gaps if gap.until >= now]
        if is_behind := now < state.watermark or self._ahead.has_due(now):
            self._join_next()
        return is_behind

    def flush(self) -> None:
        """No more events will come, so a burst that is held has ended."""
        for model in self._models.values():
            model.end_bursts(NEVER)
            model.end_retired(self._state.joined_until)

    def rewind(self, watermark: int) -> None:
        """Take back a watermark that a wrong clock put ahead of real time."""
        state = self._state
        state.watermark = min(state.watermark, watermark)
        state.joined_until = min(state.joined_until, watermark)
        state.gaps = [(start, gap) for start, gap in state.gaps if start <= watermark]
        self._join.rewind(watermark)
        for model in self._models.values():
            model.rewind(watermark)

    def snapshot(self) -> Snapshot:
        state = self._state
        holes = (hole for model in self._models.values() for hole in model.health.state.holes)
        unmatched = state.counts.unmatched_labels + state.counts.labels_before_history
        models = [self._models[name] for name in sorted(self._models)]
        live = self._settings.live
        room = fair_share(models, self._settings.limits.shown_windows) if live else NEVER
        views = [view_of(model, state.joined_until, unmatched, live, room) for model in models]
        calendars = (h.slices.calendar for model in models for h in model.all_horizons)
        return Snapshot(
            clock=None if self.watermark is None else state.joined_until,
            models=views,
            counts=deepcopy(state.counts),
            last_label=state.last_label,
            gap_ends=max((hole.ended for hole in holes), default=None),
            history={view.name: history_of(m, view) for m, view in zip(models, views, strict=True)},
            periods=[period for calendar in calendars if calendar for period in calendar.views()],
        )

    def take_alert_changes(self) -> list[AlertChange]:
        changes = self._alert_changes.copy()
        self._alert_changes.clear()
        return changes

    def take_changes(self) -> Changes:
        """What to write to the store, all or nothing, before the engine is used again."""
        changes, self._erased = self._erased, {}
        self._ahead.save(changes)
        self._join.save(changes)
        for model in self._models.values():
            model.save(changes)
        changes[ENGINE_KEY] = encode(self._state)
        return changes

    def _join_next(self) -> None:
        """Take the events that the watermark has passed through the join, to their models."""
        state = self._state
        settled = state.joined_until
        batch, state.joined_until = self._ahead.pop(state.watermark)
        if (end := self._admit_models(batch, settled)) < len(batch):
            self._ahead.push(batch[end:])
            batch, state.joined_until = batch[:end], batch.watermark.item(end)
        if not len(batch):
            return
        serials = self._serials(batch)
        if (is_label := batch.kind == Kind.LABEL).any():
            state.last_label = batch.watermark[is_label].item(-1)
            for number, own in grouped(batch.source.codes[is_label]):
                source = batch.source.values[number]
                state.labels[source] = state.labels.get(source, 0) + len(own)
        was_joined = (batch.kind == Kind.JOINED) | (batch.kind == Kind.LATE)
        standing, labels = was_joined & (serials > 0), {}
        if len(places := np.flatnonzero(~was_joined & (serials != _LEFT_OUT))):
            ends = np.zeros(max(self._by_serial, default=0) + 1, np.int64)
            ends[[*self._by_serial]] = [
                model.state.waiting.end for model in self._by_serial.values()
            ]
            to_join = batch if len(places) == len(batch) else batch[places]
            matched = self._join.match(to_join, serials[places], ends)
            standing[places] = matched.standing
            labelling = matched.labelling._replace(places=places[matched.labelling.places])
            labels = {serial: labelling.at(own) for serial, own in grouped(labelling.models)}
        stand = np.flatnonzero(standing)
        predictions = {serial: stand[own] for serial, own in grouped(serials[stand])}
        for serial in predictions | labels:
            self._by_serial[serial].add(
                batch, predictions.get(serial, _NOWHERE), labels.get(serial)
            )
        if len(places):
            self._count_repeats(matched, serials[places], to_join.watermark)
            self._hand_out(self._join.decide(to_join, matched), to_join.watermark)

    def _count_repeats(self, matched: Matched, serials: Ints, seen: Ints) -> None:
        again = np.flatnonzero(matched.repeated | matched.recurring)
        for serial, own in grouped(serials[again]):
            model, own = self._by_serial[serial], again[own]
            conflicts = own[matched.conflicting[own]]
            model.state.counts.conflicting_duplicates += len(conflicts)
            model.state.counts.duplicates += how_many(matched.repeated[own]) - len(conflicts)
            model.health.note_rescored(seen[conflicts], seen[own[matched.recurring[own]]])
            model.unsaved = True

    def _hand_out(self, decided: Decided, seen: Ints) -> None:
        verdicts = decided.verdicts
        for serial, own in grouped(verdicts.models):
            self._by_serial[serial].waiting.decide(verdicts.rows[own], verdicts.labels[own])
        for serial, time in decided.unreadable.items():
            model = self._by_serial[serial]
            model.health.state.last_unreadable, model.unsaved = time, True
        for label in decided.recalled:
            if recalling := self._by_serial.get(label.model):
                recalling.health.state.overlong.note(seen.item(label.place), label.delay)
                recalling.unsaved = True

    def _admit_models(self, batch: Batch, settled: int) -> int:
        """Open new models in the order of their first predictions. Says how many rows can go on.

        An idle model makes room only once all is counted up to the newcomer's time.
        """
        settings, names, seen = self._settings, batch.model, batch.watermark
        is_new = names.map(
            lambda name: name not in self._models and not settings.ignores(name), bool
        )
        new = np.flatnonzero(is_new & (batch.kind != Kind.LABEL))
        has_idle = True
        for first in np.sort(new[np.unique(names.codes[new], return_index=True)[1]]).tolist():
            name = names.values[names.codes[first]]
            if has_idle and seen.item(first) <= settled and name not in settings.models:
                has_idle = len(self._models) < settings.limits.models or self._make_room(settled)
            if len(self._models) < settings.limits.models or name in settings.models:
                self._state.last_serial += 1
                facts = settings.rules(name), settings, seen.item(first)
                model = self._open(name, ModelState.new(self._state.last_serial, *facts))
                for start, gap in self._state.gaps:
                    model.health.note_gap(gap, start, 1.0)
        if len(new) and len(self._models) >= settings.limits.models:
            soonest = max(min(map(self._idle_from, self._models.values())), settled + 1)
            shut_out = new[names[new].map(lambda name: name not in self._models, bool)]
            for place in shut_out[seen[shut_out] >= soonest][:1]:
                return int(seen.searchsorted(seen[place]))
        return len(batch)

    def _idle_from(self, model: Model) -> int:
        is_kept = model.name in self._settings.models or not self._settings.live
        return NEVER if is_kept else model.idle_from

    def _make_room(self, now: int) -> bool:
        """Retire the model that has been idle longest, if any is."""
        model = min(self._models.values(), key=self._idle_from)
        if self._idle_from(model) > now:
            return False
        model.retire()
        reconcile.erase_model(model.state, self._erased)
        del self._models[model.name], self._state.models[model.name]
        del self._by_serial[model.state.serial]
        self._join.dismiss(model.state.serial)
        self._state.counts.models_retired += 1
        return True

    def _serials(self, batch: Batch) -> Ints:
        """Each row's model."""
        state, settings, names = self._state, self._settings, batch.model
        is_label = batch.kind == Kind.LABEL
        serials = names.map(lambda name: state.models.get(name, _LEFT_OUT), np.int64)
        if not (unknown := serials == _LEFT_OUT).any():
            return np.where(is_label, LABEL, serials)
        ignored = unknown & names.map(lambda name: bool(name) and settings.ignores(name), bool)
        state.counts.ignored += how_many(ignored)
        state.counts.model_overflow += how_many(unknown & ~ignored & ~is_label)
        return np.where(is_label & ~ignored, LABEL, serials)

    def _open(self, name: str, state: ModelState) -> Model:
        hooks = self._alert_changes.append, lambda: self.chart_step
        model = Model(self._store, self._join, name, self._settings, state, *hooks)
        self._models[name] = self._by_serial[state.serial] = model
        self._state.models[name] = state.serial
        self._join.serve(state.serial, name, model.rules, model.health.shortages.holds)
        return model

    def _reopen(self, name: str, state: ModelState) -> None:
        settings, unknown = self._settings, self._state.last_unknown_label
        if why := reconcile.why_it_goes(name, state, settings):
            notes = [why]
            reconcile.erase_model(state, self._erased)
            del self._state.models[name]
        else:
            notes = list(reconcile.refit_horizons(name, state, settings, unknown, self._erased))
            notes += reconcile.refit_slices(self._open(name, state))
        self.notes += [f"model {name!r}: {note}" for note in notes]
