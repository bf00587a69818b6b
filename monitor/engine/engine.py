"""The engine's front: batches and a watermark in; snapshots, alert changes and state changes out.

CONTRIBUTING.md follows one prediction through the stages.
"""

from copy import deepcopy
from functools import partial

import numpy as np
from msgspec import field
from msgspec.structs import replace

from monitor.engine.batch import Batch, Feed, Gap, GapKind, Kind, Reason, Stamp
from monitor.engine.findings.of_traffic import Reading
from monitor.engine.findings.review import Review
from monitor.engine.history.export import CountedPairs
from monitor.engine.join.handoff import JoinPolicies
from monitor.engine.join.index import Index, StoredIndex
from monitor.engine.join.join import Join, JoinState
from monitor.engine.model import reconcile
from monitor.engine.model.registry import ModelRegistry, RegistryState
from monitor.engine.model.shown import fair_share
from monitor.engine.model.view import ModelViewer
from monitor.engine.reorder import ReorderBuffer, ReorderState
from monitor.engine.settings import Settings
from monitor.engine.snapshot import AlertChange, Snapshot
from monitor.engine.storage import Changes, Document, Storage, Store
from monitor.stats.arrays import grouped, how_many
from monitor.timespan import NEVER, SECOND

_KEY = "engine"
NOT_STARTED = -NEVER // 2
_ROUND = 200_000  # predictions counted in one call, which bounds memory and pauses
_FEW_IDS = 5000  # that are joined at once where each may have a long record
_ROWS_TO_AN_ID = 8  # in memory: rows are columns, and an id is several objects
_FINEST_STEP, _POINTS = 10 * SECOND, 200


class EngineState(RegistryState):
    watermark: int = NOT_STARTED
    joined_until: int = NOT_STARTED  # This trails the watermark until `settle` is through.
    ahead: ReorderState = field(default_factory=ReorderState)
    shapes: dict[str, reconcile.Shape] = field(default_factory=dict)  # of the rows that are ahead
    join: JoinState = field(default_factory=JoinState)
    labels: dict[str, int] = field(default_factory=dict)  # by source
    last_label: int | None = None


class Engine:
    """Joins events, counts pairs and runs the alerts. Give it each batch through `advance`.

    The watermark says that all earlier events are believed to have come, so a deadline is over once
    the watermark is past it. How events are cut into batches never changes a result.
    """

    def __init__(self, settings: Settings, store: Store, index: Index | None = None) -> None:
        self._storage = storage = Storage(store)
        self._state = state = storage.load(_KEY, EngineState) or EngineState()
        self._document = Document(storage, _KEY, state)
        self._settings = settings
        self.chart_step = 0  # the event time from one point of a line to the next; 0 draws none
        self._ahead = ReorderBuffer(store, state.ahead)
        old, state.shapes = state.shapes, reconcile.shapes_of(settings)
        if old and old != state.shapes:
            self._ahead.discard(partial(reconcile.misfits, old, state.shapes))
        index = index or StoredIndex(store, state.join.index)
        self._join = Join(self._document, index, state.join, settings, state.counts)
        self._alert_changes: list[AlertChange] = []
        self._pairs: list[CountedPairs] = []
        self._models = ModelRegistry(
            settings,
            storage,
            state,
            self._alert_changes.append,
            self._pairs.append,
            lambda: self.chart_step,
        )
        self.notes = self._models.notes
        self._review = Review(storage, settings, self._read_counters)
        self._serve_models()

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
        carried = sum(model.carried.in_memory for model in self._models)
        carried += sum(len(pairs.columns) for pairs in self._pairs)
        return self._ahead.in_memory // _ROWS_TO_AN_ID + max(self._join.in_memory, waiting, carried)

    def advance(self, batch: Batch | None, watermark: int | None, rounds: int = NEVER) -> bool:
        """Take any rows, then do the work that has fallen due, and say whether some is left.

        Each round is bounded, so a caller that must stay responsive asks for one at a time.
        """
        if batch is not None or watermark is not None:
            self.add(Batch.concat([]) if batch is None else batch, watermark)
        has_more = True
        while has_more and rounds:
            has_more, rounds = self.settle(), rounds - 1
        return has_more

    def add(self, batch: Batch, watermark: int | None = None) -> None:
        """Take rows in the order of their arrival, then move the watermark on.

        Without one, it moves to the latest of their times.
        """
        state, counts = self._state, self._state.counts
        is_event = batch.kind < Kind.REJECT
        events = batch if is_event.all() else batch[is_event]
        latest = int(events.time.max(initial=NOT_STARTED))
        self._review.note_time(max(state.watermark, batch.time.item(0) if len(batch) else 0))
        if len(events):
            seen = np.maximum(np.maximum(events.time, events.watermark), state.watermark)
            # From here on, the batch's `watermark` column is when each event is seen by the join.
            self._ahead.push(replace(events, watermark=seen))
            counts.behind_watermark += how_many(seen > events.time)
            counts.restamped_past += how_many(events.stamp == Stamp.PAST)
            counts.restamped_future += how_many(events.stamp > Stamp.PAST)
        state.watermark = max(state.watermark, latest if watermark is None else watermark)
        rejects = batch.kind == Kind.REJECT
        reasons, times = batch.label[rejects].tolist(), batch.time[rejects].tolist()
        for reason, time in zip(reasons, times, strict=True):
            counts.rejected[reason] = counts.rejected.get(reason, 0) + 1
            counts.last_rejected[reason] = max(counts.last_rejected.get(reason, time), time)
            if reason == Reason.UNKNOWN_LABEL:
                state.last_unknown_label = max(state.watermark, latest)
        self._join_next()

    def note_gap(self, gap: Gap) -> None:
        state = self._state
        state.counts.gaps[gap.feed] = state.counts.gaps.get(gap.feed, 0) + 1
        if gap.feed is Feed.PREDICTIONS:
            self._join.note_lost_predictions(gap.until)
            return
        began = max(state.watermark, gap.since)
        if gap.kind is not GapKind.NEW_TOPIC:  # Models that are yet to come need it too.
            state.gaps.append((began, gap))
        for model in self._models:
            model.note_gap(gap, began, state.labels.get(gap.source, 0))

    def settle(self) -> bool:
        """Do one bounded round of the work that has fallen due, and say whether more is left."""
        state, budget = self._state, _ROUND
        now, first_waiting = state.joined_until, NEVER
        budget -= self._join.expire_labels(now, budget, self._policies)
        join = self._join.facts
        for model in self._models:
            budget -= model.settle(now, budget, join)
            if not budget:
                return True
            budget = max(budget - model.end_bursts(now), 0)
            model.tidy(now)
            first_waiting = min(first_waiting, model.first_waiting)
        if not budget:
            return True
        self._join.forget(now, first_waiting)
        state.gaps = [(start, gap) for start, gap in state.gaps if gap.until >= now]
        is_behind = now < state.watermark or self._ahead.has_due(now)
        if is_behind:
            self._join_next()
        return is_behind

    def flush(self) -> None:
        """No more events will come, so a burst that is held has ended, and so has a backfill."""
        for model in self._models:
            model.feed.release(self._state.joined_until)
        self.advance(None, None)
        for model in self._models:
            model.flush(self._state.joined_until)

    def rewind(self, watermark: int) -> None:
        """Take back a watermark that a wrong clock put ahead of real time."""
        state = self._state
        state.watermark = min(state.watermark, watermark)
        state.joined_until = min(state.joined_until, watermark)
        state.gaps = [(start, gap) for start, gap in state.gaps if start <= watermark]
        self._join.rewind(watermark, [model.rewind(watermark) for model in self._models])

    def snapshot(self) -> Snapshot:
        """This brings the windows up to date, which may put points on their lines too."""
        state = self._state
        unmatched = state.counts.unmatched_labels + state.counts.labels_before_history
        models = sorted(self._models, key=lambda model: model.name)
        live = self._settings.live
        room = fair_share(models, self._settings.limits.shown_windows) if live else NEVER
        join, now = self._join.facts, state.joined_until
        viewers = [ModelViewer(model, join, now, unmatched, live) for model in models]
        views = [viewer.view(room) for viewer in viewers]
        snapshot = Snapshot(
            clock=None if self.watermark is None else state.joined_until,
            models=views,
            counts=deepcopy(state.counts),
            last_label=state.last_label,
            gap_ends=max(filter(None, (model.gaps.end for model in models)), default=None),
            history={view.name: v.history(view) for v, view in zip(viewers, views, strict=True)},
            periods=[period for viewer in viewers for period in viewer.periods()],
        )
        return replace(snapshot, findings=self._review.findings(snapshot))

    def note_told(self, time: int) -> None:
        """Call when the figures are current and on show, to record when alerts were really told."""
        for model in self._models:
            model.archive.note_told(time)

    def take_alert_changes(self) -> list[AlertChange]:
        changes = self._alert_changes.copy()
        self._alert_changes.clear()
        return changes

    def take_pairs(self) -> list[CountedPairs]:
        """Those counted since the last call, if the settings ask for them. They are not stored."""
        pairs = self._pairs.copy()
        self._pairs.clear()
        return pairs

    def take_changes(self) -> Changes:
        """What to write to the store, all or nothing, before the engine is used again."""
        self._document.touch()
        changes: Changes = {}
        self._ahead.save(changes)
        self._join.save(changes)
        changes.update(self._storage.take_changes())
        return changes

    @property
    def _policies(self) -> JoinPolicies:
        return {model.serial: model.policy for model in self._models}

    def _read_counters(self, time: int) -> Reading:
        models = {model.name: model.state.counts for model in self._models}
        return Reading.of(time, self._state.counts, models)

    def _serve_models(self) -> None:
        self._join.serve({model.serial: (model.name, model.rules) for model in self._models})

    def _join_next(self) -> None:
        """Take the events that the watermark has passed through the join, to their models."""
        state = self._state
        settled = state.joined_until
        batch, state.joined_until = self._ahead.pop(state.watermark)
        end = self._models.open_new(batch, settled)
        if end < len(batch):  # The rest waits until an idle model can make room for a new one.
            self._ahead.push(batch[end:])
            batch, state.joined_until = batch[:end], batch.watermark.item(end)
        self._serve_models()
        while len(batch):
            end = _with_few_ids(batch) if self._settings.counts_each else len(batch)
            self._join_batch(batch[:end])
            batch = batch[end:]

    def _join_batch(self, batch: Batch) -> None:
        self._count_labels(batch)
        models, serials = self._models.by_serial, self._models.serials(batch)
        events, matched = self._join.match(batch, serials, self._models.queue_ends())
        for serial, own in events.items():
            models[serial].admit(own)
        if matched is None:
            return
        decided = self._join.decide(matched, self._policies)
        for serial, choices in decided.choices.items():
            models[serial].note_choices(choices)
        for serial, seen in decided.last_unreadable.items():
            models[serial].note_unreadable_label(seen)
        for serial, seen, delay in decided.sampled:
            if serial in models:  # The sample outlasts retired models.
                models[serial].note_sampled_label(seen, delay)

    def _count_labels(self, batch: Batch) -> None:
        state, is_label = self._state, batch.kind == Kind.LABEL
        if is_label.any():
            state.last_label = batch.watermark[is_label].item(-1)
            for number, own in grouped(batch.source.codes[is_label]):
                source = batch.source.values[number]
                state.labels[source] = state.labels.get(source, 0) + len(own)


def _with_few_ids(batch: Batch) -> int:
    """How many of the first rows can be joined at once."""
    firsts = np.sort(np.unique(batch.id[: 10 * _FEW_IDS, 0], return_index=True)[1])
    return int(firsts[_FEW_IDS]) if len(firsts) > _FEW_IDS else 10 * _FEW_IDS
