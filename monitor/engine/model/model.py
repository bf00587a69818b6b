"""One model: its predictions on their way from the join to its horizons."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from msgspec.structs import replace

from monitor.engine.admission.carried import Carried
from monitor.engine.admission.joined import JoinedQueue
from monitor.engine.admission.packing import packed, set_origins
from monitor.engine.admission.slice_registry import NO_ROOM, SliceRegistry
from monitor.engine.admission.waiting import WaitingQueue, keys_in
from monitor.engine.batch import Batch, Gap, Keys, Kind
from monitor.engine.history.archive import Archive
from monitor.engine.history.causes import Causes
from monitor.engine.history.export import CountedPairs
from monitor.engine.join.handoff import Choices, JoinFacts, JoinPolicy, ModelEvents
from monitor.engine.labels.feed import LabelFeed
from monitor.engine.labels.gaps import Gaps
from monitor.engine.labels.ledger import LabelLedger
from monitor.engine.model.context import ModelContext
from monitor.engine.model.horizon import Horizon
from monitor.engine.model.horizons import Horizons
from monitor.engine.model.score_monitor import ScoreMonitor
from monitor.engine.model.state import ModelState, model_name, waiting_name
from monitor.engine.rows import TOTAL, oriented, row_dtype, versions_of, with_shadows
from monitor.engine.settings import LONGEST_HOLD, Settings
from monitor.engine.snapshot import SCORE_DRIFT, AlertChange
from monitor.engine.storage import Document, Storage
from monitor.stats.arrays import Ints, Mask, Rows, chosen, how_many
from monitor.timespan import DAY, NEVER


class Model:
    """Takes one model's predictions from the join, keeps them until they are due, and counts them.

    `admit` and `note_choices` are called for each batch, and `settle` as the watermark moves.
    """

    def __init__(
        self,
        storage: Storage,
        name: str,
        settings: Settings,
        state: ModelState,
        announce: Callable[[AlertChange], None],
        export: Callable[[CountedPairs], None],
        chart_step: Callable[[], int],
    ) -> None:
        self.name, self.state, self.serial = name, state, state.serial
        self.rules = rules = settings.rules(name)
        self._tell = announce
        self._document = document = Document(storage, model_name(state.serial), state)
        document.touch()
        state.segment_columns = max(state.segment_columns, len(rules.segments))
        state.carried.adopt(rules, settings, state.last_admitted)
        layout = len(rules.targets), state.segment_columns, state.carried.has_numbered
        self._dtype = dtype = row_dtype(*layout)
        sources, queue = state.health.feed.sources.keys(), waiting_name(state.serial)
        waits = [wait.micros for wait in rules.waits]

        self.slice_registry = SliceRegistry(
            state.slices, settings.limits, rules, state.counts, settings.live
        )
        self.waiting = WaitingQueue(document, queue, dtype, state.waiting, waits, sources)
        self._joined = JoinedQueue(document, f"{queue}/joined", dtype, state.joined, settings.live)
        self.carried = Carried(document, f"{queue}/carried", state.carried, rules, settings)
        self.feed = LabelFeed(state.health.feed, rules, self.waiting)
        self.gaps = Gaps(state.health.gaps, rules, self.feed, self.waiting)
        self.ledger = LabelLedger(state.health, rules, state.counts)
        self.archive = Archive(storage, state.serial, bounded=settings.live)
        context = ModelContext(
            document=document,
            serial=state.serial,
            name=name,
            rules=rules,
            timed=settings.timed,
            live=settings.live,
            by=settings.by,
            window_pairs=settings.limits.window_pairs if settings.live else NEVER,
            dtype=dtype,
            slice_names=self.slice_registry.names,
            sources=sources,
            archive=self.archive,
            carried=self.carried,
            causes=Causes(
                rules.segments,
                self.slice_registry.names,
                state.carried.asked_at,
                settings.limits.attributes,
            ),
            export=export if settings.exports else None,
            chart_step=chart_step,
            announce=self._announce,
        )
        self.scores = ScoreMonitor(context, state.scores, lambda: self.horizons.main.wait)
        self.horizons = Horizons(
            context, state, settings, self.waiting, self._joined, lambda: self.feed.holds
        )

    @property
    def policy(self) -> JoinPolicy:
        return JoinPolicy(self.feed.holds, self.slice_registry.ranks)

    @property
    def first_waiting(self) -> int:
        return self.horizons.first_waiting(self.horizons.main)

    @property
    def idle_from(self) -> int:
        """When the model may retire: a day after its predictions are overdue and counted."""
        predictions = self.state.predictions
        overdue = max(predictions.last, self.state.last_admitted) + predictions.patience
        hold = LONGEST_HOLD if self.feed.holds else 0
        return overdue + self.rules.longest_wait + hold + DAY

    def admit(self, events: ModelEvents) -> None:
        """Queue a batch's predictions, watch its labels, and count its joined rows."""
        self._document.touch()
        batch, places = events.batch, events.places
        self.ledger.note_joined(batch, places[batch.kind[places] != Kind.PREDICTION])
        places = places[batch.kind[places] != Kind.LATE]
        rows, must_wait = self._rows_of(batch, places), batch.kind[places] == Kind.PREDICTION
        if how_many(must_wait):
            predictions = chosen(rows, must_wait)
            self.waiting.extend(predictions)
            self.feed.note_predictions(predictions["seen"].item(0))
            self.ledger.note_predictions(predictions)
        if events.labels:
            self.feed.take(events.labels, places[must_wait], events.sources)
            self.ledger.note_labels(events.labels, self.feed.holds)
        if events.opinions:
            self.ledger.note_opinions(events.opinions)
        if events.repeats:
            self.ledger.note_repeats(events.repeats)
        if how_many(~must_wait):
            self._add_joined(chosen(rows, ~must_wait), batch.delay[places[~must_wait]])

    def note_choices(self, choices: Choices) -> None:
        self.waiting.note(choices)

    def note_unreadable_label(self, seen: int) -> None:
        self._document.touch()
        self.ledger.note_unreadable(seen)

    def note_sampled_label(self, seen: int, delay: int) -> None:
        self._document.touch()
        self.ledger.note_sampled(seen, delay)

    def note_gap(self, gap: Gap, began: int, labels: int) -> None:
        self._document.touch()
        self.gaps.note(gap, began, labels)

    def settle(self, watermark: int, most: int, join: JoinFacts) -> int:
        """Count up to `most` of the predictions whose wait is over, and say how many there were."""
        if any([self.feed.watch(watermark), self.ledger.watch(watermark)]):
            self._document.touch()
        self._count_joined(self._joined.due(watermark))
        horizons, done = self.horizons, 0
        for place, horizon in enumerate(horizons.of_waits):
            before = horizons.due_before(horizon, watermark)
            if done < most and horizons.first_waiting(horizon) < before:
                start = horizon.state.cursor
                choose = partial(join.choose_again, self.serial, self.policy)
                rows, is_shadow = self.waiting.due(place, start, before, most - done, choose)
                done += len(rows)
                self._count_due(horizon, rows, is_shadow, watermark, join)
        return done

    def end_bursts(self, watermark: int) -> int:
        """Call once `settle` is through. Counts the bursts that are over, and gives their rows."""
        rows = self.scores.end_burst(watermark)
        for horizon in self.horizons:
            until = NEVER if watermark == NEVER else self.horizons.counted_until(horizon, watermark)
            if horizon.bursts.is_due(until):
                rows += horizon.bursts.kept
                self._count(horizon, np.empty(0, self._dtype), until)
        return rows

    def tidy(self, watermark: int) -> None:
        """Call once `settle` and `end_bursts` are through. Drops retired slices and old trouble."""
        main = self.horizons.main
        counted_until = min(
            self.horizons.counted_until(main, watermark), main.bursts.buffered_since
        )
        self.feed.tidy(counted_until)
        self.gaps.tidy(counted_until)
        if not self.carried.is_empty:
            heads = [self.waiting.head(), self._joined.head(), self.scores.bursts.head()]
            self.carried.keep_for([*heads, *(horizon.bursts.head() for horizon in self.horizons)])
        if self.first_waiting < watermark - main.wait.micros:
            return  # The predictions that are held keep their slices.
        for number in self.slice_registry.take_retired(watermark):
            for horizon in self.horizons:
                horizon.drop(number)
            self.scores.drop(number)
            self.slice_registry.forget(number)
            self._document.touch()

    def flush(self, watermark: int) -> None:
        """At the end of a backtest, which has kept the slices that a monitor would have dropped."""
        self._count_joined(self._joined.due(NEVER))
        self.end_bursts(NEVER)
        self._end_alerts(
            n for n, retired in self.slice_registry.shown(watermark).items() if retired
        )

    def retire(self) -> None:
        self._end_alerts([TOTAL, *self.slice_registry.names])

    def rewind(self, watermark: int) -> Keys:
        """Bring all times back to the watermark. Gives the ids whose records must follow."""
        self._document.touch()
        self.state.predictions.rewind(watermark)
        self.state.last_admitted = min(self.state.last_admitted, watermark)
        self.ledger.forget_lateness()
        for part in (self._joined, self.slice_registry, self.feed, self.gaps, self.scores):
            part.rewind(watermark)
        for horizon in self.horizons:
            horizon.rewind(watermark)
        return keys_in(self.waiting.rewind(watermark))

    def _rows_of(self, batch: Batch, places: Ints) -> Rows:
        """Give some predictions their slices, and show their scores to the score monitor."""
        if not len(places):
            return np.empty(0, self._dtype)
        state, batch = self.state, batch if len(places) == len(batch) else batch[places]
        slices = self.slice_registry.admit(batch, max(state.last_admitted, state.predictions.last))
        state.last_admitted = batch.watermark.item(-1)
        state.counts.predictions += len(batch)
        # A shadow alone must not keep a total that has stopped from being told as such.
        state.predictions.tick(batch.watermark[~self.slice_registry.are_shadows(slices[0])])
        rows = packed(batch, slices, self.rules, self._dtype)
        state.counts.attribute_overflow += len(rows) * self.carried.admit(batch, rows)
        self.scores.add(
            oriented(chosen(rows, slices[0] != NO_ROOM), self.rules), state.last_admitted
        )
        return rows

    def _add_joined(self, rows: Rows, delays: Ints) -> None:
        horizon = self.horizons.open_joined()
        if how_many(set_origins(rows, delays, self.rules)):
            horizon.labels.note_assumed_negatives()
        is_named = self.slice_registry.are_shadows(versions_of(rows))
        self._count_joined(self._joined.add(rows, is_named))

    def _count_joined(self, parts: Iterable[tuple[Rows, Mask]]) -> None:
        for rows, is_shadow in parts:
            until = rows["seen"].item(-1)
            rows = with_shadows(
                rows, is_shadow | self.slice_registry.are_shadows(versions_of(rows))
            )
            self._count(self.horizons.open_joined(), rows, until)

    def _count_due(
        self, horizon: Horizon, rows: Rows, is_shadow: Mask, watermark: int, join: JoinFacts
    ) -> None:
        left_out, why = self.gaps.left_out(rows, horizon.wait.micros, join.unmatched_times)
        is_shadow = is_shadow | self.slice_registry.are_shadows(versions_of(rows))
        horizon.note_due(rows, left_out, is_shadow, why)
        self.waiting.drop_before(min(each.state.cursor for each in self.horizons.of_waits))
        rows = with_shadows(chosen(rows, ~left_out), is_shadow[~left_out])
        self._count(horizon, rows, self.horizons.counted_until(horizon, watermark))

    def _count(self, horizon: Horizon, rows: Rows, until: int) -> None:
        for counted, fit in horizon.count(oriented(rows, self.rules), until):
            if horizon is self.horizons.main:
                if counted.again:
                    self.scores.forget_calibration()
                self.scores.learn(counted.rows, fit)

    def _end_alerts(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.scores.end_alert(number)
            for horizon in self.horizons:
                self._announce(horizon.slices.endings(number))

    def _announce(self, changes: Iterable[AlertChange]) -> None:
        for change in changes:
            told = change.time
            if change.kind != SCORE_DRIFT and change.stream.wait:
                told = self.horizons.counted_at(change.time, change.stream.wait)
            change = replace(change, told=told)
            self.archive.note(change)
            self._tell(change)
