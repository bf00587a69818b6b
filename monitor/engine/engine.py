"""The engine's front: batches and a watermark in; snapshots, alert changes and state changes out.

A batch goes through the reorder buffer, the join, and then each model's queue and horizons.
"""

from copy import deepcopy
from functools import partial

import numpy as np
from msgspec import field
from msgspec.structs import replace

from monitor.engine.batch import Batch, Feed, Gap, GapKind, Kind, Reason, Stamp
from monitor.engine.join.holds import Holds
from monitor.engine.join.index import Index, StoredIndex
from monitor.engine.join.join import Decided, Join, JoinState, Matched
from monitor.engine.model import reconcile
from monitor.engine.model.registry import LEFT_OUT, ModelRegistry, RegistryState
from monitor.engine.model.shown import fair_share
from monitor.engine.model.view import history_of, view_of
from monitor.engine.reorder import ReorderBuffer, ReorderState
from monitor.engine.settings import Settings
from monitor.engine.snapshot import AlertChange, Snapshot
from monitor.engine.storage import Changes, Store, decode, encode
from monitor.stats.arrays import Ints, grouped, how_many
from monitor.timespan import NEVER, SECOND

ENGINE_KEY = b"engine"
NOT_STARTED = -NEVER // 2
_ROUND = 200_000  # predictions counted in one call, which bounds memory and pauses
_FEW_IDS = 5000  # that are joined at once where each may have a long record
_ROWS_TO_AN_ID = 8  # in memory: rows are columns, and an id is several objects
_FINEST_STEP, _POINTS = 10 * SECOND, 200
_NOWHERE = np.empty(0, np.int64)


class EngineState(RegistryState):
    watermark: int = NOT_STARTED
    joined_until: int = NOT_STARTED  # it trails the watermark until `settle` is through
    ahead: ReorderState = field(default_factory=ReorderState)
    shapes: dict[str, reconcile.Shape] = field(default_factory=dict)  # of the rows that are ahead
    join: JoinState = field(default_factory=JoinState)
    labels: dict[str, int] = field(default_factory=dict)  # by source
    last_label: int | None = None


class Engine:
    """Call `add` with each batch, then `settle` until it returns False, saving in between at will.

    The watermark says that all earlier events are believed to have come, so a deadline is over once
    the watermark is past it. How events are cut into batches never changes a result.
    """

    def __init__(self, settings: Settings, store: Store, index: Index | None = None) -> None:
        [stored] = store.read([ENGINE_KEY])
        self._state = state = EngineState() if stored is None else decode(stored, EngineState)
        self._settings = settings
        self.chart_step = 0  # the event time from one point of a line to the next; 0 draws none
        self._ahead = ReorderBuffer(store, state.ahead)
        old, state.shapes = state.shapes, reconcile.shapes_of(settings)
        if old and old != state.shapes:
            self._ahead.discard(partial(reconcile.misfits, old, state.shapes))
        index = index or StoredIndex(store, state.join.index)
        self._join = Join(store, index, state.join, settings, state.counts)
        self._alert_changes: list[AlertChange] = []
        hooks = self._alert_changes.append, lambda: self.chart_step
        self._models = ModelRegistry(settings, store, self._join, state, *hooks)
        self._by_serial, self.notes = self._models.by_serial, self._models.notes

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
        waiting = sum(model.waiting.in_memory for model in self._models)
        return self._ahead.in_memory // _ROWS_TO_AN_ID + max(self._join.in_memory, waiting)

    def advance(self, batch: Batch | None, watermark: int | None, rounds: int = NEVER) -> bool:
        """Take any rows, then do the work that has fallen due, and say whether some is left.

        Each round is bounded, so a caller that must stay responsive asks for one at a time.
        """
        if batch is not None:
            self.add(batch, watermark)
        return all(self.settle() for _ in range(rounds))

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
        for model in self._models:
            model.health.gaps.note(gap, began, state.labels.get(gap.source, 0))
            model.unsaved = True

    def settle(self) -> bool:
        """Do one bounded round of the work that has fallen due, and say whether more is left."""
        state, budget = self._state, _ROUND
        now, first_waiting = state.joined_until, NEVER
        budget -= self._join.expire_labels(now, budget, self._holds)
        for model in self._models:
            budget -= model.settle(now, budget)
            if not budget:
                return True
            budget = max(budget - model.end_bursts(now), 0)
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
        """No more events will come, so a burst that is held has ended, and so has a backfill."""
        for model in self._models:
            model.health.feed.release(self._state.joined_until)
        self.advance(None, None)
        for model in self._models:
            model.count_joined(NEVER)
            model.end_bursts(NEVER)
            model.end_retired(self._state.joined_until)

    def rewind(self, watermark: int) -> None:
        """Take back a watermark that a wrong clock put ahead of real time."""
        state = self._state
        state.watermark = min(state.watermark, watermark)
        state.joined_until = min(state.joined_until, watermark)
        state.gaps = [(start, gap) for start, gap in state.gaps if start <= watermark]
        self._join.rewind(watermark)
        for model in self._models:
            model.rewind(watermark)

    def snapshot(self) -> Snapshot:
        state = self._state
        unmatched = state.counts.unmatched_labels + state.counts.labels_before_history
        models = sorted(self._models, key=lambda model: model.name)
        live = self._settings.live
        room = fair_share(models, self._settings.limits.shown_windows) if live else NEVER
        views = [view_of(model, state.joined_until, unmatched, live, room) for model in models]
        return Snapshot(
            clock=None if self.watermark is None else state.joined_until,
            models=views,
            counts=deepcopy(state.counts),
            last_label=state.last_label,
            gap_ends=max(filter(None, (model.health.gaps.end for model in models)), default=None),
            history={view.name: history_of(m, view) for m, view in zip(models, views, strict=True)},
            periods=[period for model in models for period in model.periods(state.joined_until)],
        )

    def take_alert_changes(self) -> list[AlertChange]:
        changes = self._alert_changes.copy()
        self._alert_changes.clear()
        return changes

    def take_changes(self) -> Changes:
        """What to write to the store, all or nothing, before the engine is used again."""
        changes: Changes = {}
        self._ahead.save(changes)
        self._join.save(changes)
        self._models.save(changes)
        changes[ENGINE_KEY] = encode(self._state)
        return changes

    @property
    def _holds(self) -> Holds:
        return {serial: model.holds for serial, model in self._by_serial.items()}

    def _join_next(self) -> None:
        """Take the events that the watermark has passed through the join, to their models."""
        state = self._state
        settled = state.joined_until
        batch, state.joined_until = self._ahead.pop(state.watermark)
        if (end := self._models.admit(batch, settled)) < len(batch):
            self._ahead.push(batch[end:])
            batch, state.joined_until = batch[:end], batch.watermark.item(end)
        while len(batch):
            end = _with_few_ids(batch) if self._settings.counts_each else len(batch)
            self._join_batch(batch[:end])
            batch = batch[end:]

    def _join_batch(self, batch: Batch) -> None:
        state = self._state
        serials = self._models.serials(batch)
        if (is_label := batch.kind == Kind.LABEL).any():
            state.last_label = batch.watermark[is_label].item(-1)
            for number, own in grouped(batch.source.codes[is_label]):
                source = batch.source.values[number]
                state.labels[source] = state.labels.get(source, 0) + len(own)
        was_joined = (batch.kind == Kind.JOINED) | (batch.kind == Kind.LATE)
        standing, labels = was_joined & (serials > 0), {}
        if len(places := np.flatnonzero(~was_joined & (serials != LEFT_OUT))):
            ends = np.zeros(max(self._by_serial, default=0) + 1, np.int64)
            ends[[*self._by_serial]] = [model.state.waiting.end for model in self._models]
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
            self._note_pairing(matched, serials[places], to_join.watermark)
            self._hand_out(self._join.decide(to_join, matched, self._holds), to_join.watermark)

    def _note_pairing(self, matched: Matched, serials: Ints, seen: Ints) -> None:
        again = np.flatnonzero(matched.repeated)
        for serial, own in grouped(serials[again]):
            own = again[own]
            self._by_serial[serial].note_repeats(seen[own], matched.conflicting[own])
        for serial, own in grouped(matched.opinions.models):
            self._by_serial[serial].note_opinions(matched.opinions.at(own))

    def _hand_out(self, decided: Decided, seen: Ints) -> None:
        verdicts = decided.verdicts
        for serial, own in grouped(verdicts.models):
            self._by_serial[serial].waiting.decide(verdicts.rows[own], verdicts.labels[own])
        for serial, shadowed in decided.shadowed.items():
            self._by_serial[serial].waiting.note_shadows(shadowed)
        for serial, time in decided.unreadable.items():
            model = self._by_serial[serial]
            model.health.state.last_unreadable, model.unsaved = time, True
        for label in decided.recalled:
            if recalling := self._by_serial.get(label.model):
                recalling.health.state.far.note(seen.item(label.place), label.delay)
                recalling.unsaved = True


def _with_few_ids(batch: Batch) -> int:
    """How many of the first rows can be joined at once."""
    firsts = np.sort(np.unique(batch.id[: 10 * _FEW_IDS, 0], return_index=True)[1])
    return int(firsts[_FEW_IDS]) if len(firsts) > _FEW_IDS else 10 * _FEW_IDS
