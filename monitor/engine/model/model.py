"""One model: its predictions on their way from the join to its horizons."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from monitor.drift.labels.table import delay_ranges
from monitor.engine.admission.joined import JoinedQueue
from monitor.engine.admission.slice_registry import NO_ROOM, SliceRegistry
from monitor.engine.admission.waiting import WaitingQueue
from monitor.engine.batch import ASSUMED, Batch, Kind, Stamp
from monitor.engine.history.archive import Archive
from monitor.engine.join.holds import Hold, counted_at, due_before
from monitor.engine.join.join import Join
from monitor.engine.join.label_matches import LabelMatches, Opinions
from monitor.engine.labels.health import LabelHealth
from monitor.engine.model.context import ModelContext
from monitor.engine.model.horizon import Horizon
from monitor.engine.model.score_monitor import ScoreMonitor
from monitor.engine.model.state import ModelState, model_key, waiting_name
from monitor.engine.periods import within
from monitor.engine.rows import (
    NO_ID,
    NO_LABEL,
    TOTAL,
    oriented,
    row_dtype,
    versions_of,
    with_shadows,
)
from monitor.engine.settings import LONGEST_HOLD, NEGATIVE, NO_WAIT, Settings
from monitor.engine.snapshot import SCORE_DRIFT, AlertChange, PeriodView
from monitor.engine.storage import Changes, Store, encode
from monitor.engine.tally import MOST_BIASED
from monitor.stats.arrays import Floats, Ints, Mask, Rows, chosen, how_many
from monitor.timespan import DAY, NEVER


class Model:
    def __init__(
        self,
        store: Store,
        join: Join,
        name: str,
        settings: Settings,
        state: ModelState,
        announce: Callable[[AlertChange], None],
        chart_step: Callable[[], int],
    ) -> None:
        self.name = name
        self.state = state
        self.rules = rules = settings.rules(name)
        self.unsaved = True
        state.segment_columns = max(state.segment_columns, len(rules.segments))
        dtype = row_dtype(len(rules.targets), state.segment_columns)
        self.roster = SliceRegistry(
            state.roster, settings.limits, rules, state.counts, settings.live
        )
        queue = store, waiting_name(state.serial), dtype, state.waiting
        sources = state.health.feed.sources.keys()
        self.waiting = WaitingQueue(
            join, state.serial, sources, [w.micros for w in rules.waits], *queue
        )
        joined_name = f"{waiting_name(state.serial)}/joined"
        self._joined_queue = JoinedQueue(store, joined_name, dtype, state.joined, settings.live)
        self.health = LabelHealth(state.health, rules, state.counts, join, self.waiting)
        self._settings = settings
        self.archive = Archive(store, state.serial, bounded=settings.live)
        self._tell = announce
        self._context = context = ModelContext(
            store=store,
            serial=state.serial,
            name=name,
            rules=rules,
            timed=settings.timed,
            by=settings.by,
            window_pairs=settings.limits.window_pairs if settings.live else NEVER,
            dtype=dtype,
            slices=self.roster.names,
            sources=sources,
            archive=self.archive,
            chart_step=chart_step,
            announce=self._announce,
        )
        self.scores = ScoreMonitor(context, state.scores, lambda: self.main_horizon.wait)
        self.horizons = [Horizon(context, w, state.horizons[w.micros]) for w in rules.waits]
        self.joined: Horizon | None = None  # for predictions that bring their own label
        if NO_WAIT.micros in state.horizons:
            self.joined = Horizon(context, NO_WAIT, state.horizons[NO_WAIT.micros])
        self._no_rows = np.empty(0, dtype)
        waits = [NO_WAIT, *rules.waits]
        self.archive.keep_lines({(w.text, window.name) for w in waits for window in rules.windows})

    @property
    def all_horizons(self) -> list[Horizon]:
        return [self.joined, *self.horizons] if self.joined else self.horizons

    @property
    def main_horizon(self) -> Horizon:
        """That of the longest wait, unless all its events have come joined."""
        waits = self.horizons and (self.state.waiting.end or not self.joined)
        return self.horizons[-1] if waits else self._joined_horizon()

    @property
    def shown_horizons(self) -> list[Horizon]:
        """A model whose events all come joined has nothing to show under the configured waits."""
        return [self.main_horizon] if self.main_horizon is self.joined else self.all_horizons

    @property
    def holds(self) -> list[Hold]:
        return self.health.feed.holds

    @property
    def idle_from(self) -> int:
        """When it may retire: a day after its predictions are overdue and have been counted."""
        predictions, wait = self.state.predictions, self.rules.longest_wait
        hold = LONGEST_HOLD * bool(self.holds)
        return (
            max(predictions.last, self.state.last_admitted)
            + predictions.patience
            + wait
            + hold
            + DAY
        )

    def add(self, batch: Batch, places: Ints, labelling: LabelMatches | None) -> None:
        """Take its rows that stand, at these places of a batch, and its labels' news."""
        self.unsaved = True
        rows, kinds = self._no_rows, batch.kind[places]
        if how_many(joined := kinds != Kind.PREDICTION):
            self.health.note_joined(batch, places[joined])
            places, kinds = places[kinds != Kind.LATE], kinds[kinds != Kind.LATE]
        if len(places):
            rows = self._admit(batch if len(places) == len(batch) else batch[places])
        waiting = chosen(rows, waits := kinds == Kind.PREDICTION)
        before = self.state.waiting.end
        self.waiting.extend(waiting)
        self.health.note(waiting, places[waits], before, labelling)
        if len(waiting) < len(rows):
            self._add_joined(chosen(rows, ~waits), batch.delay[places[~waits]])

    def note_repeats(self, seen: Ints, conflicting: Mask) -> None:
        """Take the predictions that did not stand. `conflicting` ones had another score."""
        self.unsaved = True
        self.state.counts.conflicting_duplicates += how_many(conflicting)
        self.state.counts.duplicates += how_many(~conflicting)
        pairing = self.state.health.pairing
        pairing.note_scorings(self.rules.longest_wait, seen[conflicting], rescored=True)

    def note_opinions(self, opinions: Opinions) -> None:
        self.unsaved = True
        self.state.health.pairing.note_opinions(self.rules.longest_wait, opinions)

    def count_joined(self, watermark: int) -> None:
        self._count_joined(self._joined_queue.due(watermark))

    def settle(self, watermark: int, most: int) -> int:
        """Count up to `most` of the predictions whose wait is over, and say how many there were."""
        done = 0
        self.unsaved |= self.health.watch(watermark)
        self.count_joined(watermark)
        for column, horizon in enumerate(self.horizons):
            state, before = horizon.state, self._due_before(horizon, watermark)
            if done < most and self.waiting.seen_at(state.cursor) < before:
                due = column, state.cursor, before, most - done, self.holds
                rows, is_shadow = self.waiting.due(*due)
                left_out, state.short = self.health.left_out(rows, horizon.wait.micros)
                state.cursor += len(rows)
                self.waiting.drop_before(min(each.state.cursor for each in self.horizons))
                done += len(rows)
                is_shadow |= self.roster.are_shadows(versions_of(rows))
                state.settled.in_gap += how_many(left_out & ~is_shadow)
                state.coverage.note((rows["label"] != NO_LABEL)[~left_out & ~is_shadow])
                rows = with_shadows(chosen(rows, ~left_out), is_shadow[~left_out])
                self._count(horizon, rows, self.counted_until(horizon, watermark))
        return done

    def tidy(self, watermark: int) -> None:
        """Let go of retired slices and past trouble. Nothing may be due, and no burst over."""
        main = self.main_horizon
        counted_until = self.counted_until(main, watermark)
        self.health.tidy(min(counted_until, main.bursts.held_since))
        if self.first_waiting(main) < watermark - main.wait.micros:
            return  # the predictions that are held keep their slices
        for number in self.roster.take_retired(watermark):
            for horizon in self.all_horizons:
                horizon.drop(number)
            self.scores.drop(number)
            del self.roster.names[number]
            self.unsaved = True

    def end_bursts(self, watermark: int) -> int:
        """Count those that are over, and say how many rows they had. Nothing may be due."""
        rows = 0
        if self.scores.bursts.is_due(watermark):
            rows += self.scores.bursts.kept
            self.scores.add(self._no_rows, watermark)
            self.unsaved = True
        for horizon in self.all_horizons:
            until = NEVER if watermark == NEVER else self.counted_until(horizon, watermark)
            if horizon.bursts.is_due(until):
                rows += horizon.bursts.kept
                self._count(horizon, self._no_rows, until)
        return rows

    def end_retired(self, watermark: int) -> None:
        """At the end of a backtest, which has kept the slices that a monitor would have dropped."""
        for number, retired in self.roster.shown(watermark).items():
            if retired:
                self._end_alerts(number)

    def retire(self) -> None:
        for number in (TOTAL, *self.roster.names):
            self._end_alerts(number)

    def rewind(self, watermark: int) -> None:
        self.unsaved = True
        self.state.predictions.rewind(watermark)
        self.state.last_admitted = min(self.state.last_admitted, watermark)
        for part in (
            self.waiting,
            self._joined_queue,
            self.roster,
            self.health,
            self.scores.bursts,
        ):
            part.rewind(watermark)
        for horizon in self.all_horizons:
            horizon.bursts.rewind(watermark)
            horizon.state.last_time = min(horizon.state.last_time, watermark)

    def restart_alerts(self) -> None:
        self.scores.restart_alerts()
        for horizon in self.all_horizons:
            horizon.restart_alerts()

    def learn_from(self, time: int) -> None:
        """For a time that has passed. A pair does not say which of several versions it is of."""
        versions = [member.number for member in self.state.roster.versions.values()] or [0]
        self.health.forget_ids()
        for horizon in self.all_horizons:
            if horizon.state.last_time >= time:
                horizon.learn_from(time, versions[0] if len(versions) == 1 else None)

    def first_waiting(self, horizon: Horizon) -> int:
        """NEVER if nothing waits."""
        return NEVER if horizon is self.joined else self.waiting.seen_at(horizon.state.cursor)

    def next_deadline(self, horizon: Horizon, watermark: int) -> int:
        """Of the first prediction that waits, or if that is held, as the hold now stands."""
        return self.first_waiting(horizon) + watermark - self._due_before(horizon, watermark)

    def counted_until(self, horizon: Horizon, watermark: int) -> int:
        if horizon is self.joined:
            return min(self._joined_queue.first_seen, watermark)
        return min(self.first_waiting(horizon), watermark - horizon.wait.micros)

    def periods(self, watermark: int) -> Iterator[PeriodView]:
        for horizon in self.all_horizons:
            if calendar := horizon.slices.calendar:
                yield from calendar.views(partial(self._is_biased, horizon, watermark))

    def save(self, changes: Changes) -> None:
        for horizon in self.all_horizons:  # a snapshot may have slid their windows
            horizon.save(changes)
        self.archive.save(changes)
        if self.unsaved:
            self.waiting.save(changes)
            self._joined_queue.save(changes)
            self.scores.save(changes)
            changes[model_key(self.state.serial)] = encode(self.state)
            self.unsaved = False

    def _end_alerts(self, number: int) -> None:
        self.scores.ending(number)
        for horizon in self.all_horizons:
            if each := horizon.slices.by_number.get(number):
                self._announce(each.endings(None))

    def _announce(self, changes: Iterable[AlertChange]) -> None:
        for change in changes:
            told = change.time
            if change.kind != SCORE_DRIFT and change.stream.wait:
                [wait] = (w.micros for w in self.rules.waits if w.text == change.stream.wait)
                told = counted_at(self._holds_at(wait), change.time, wait)
            self.archive.note(change := replace(change, told=told))
            self._tell(change)

    def _due_before(self, horizon: Horizon, watermark: int) -> int:
        return due_before(self._holds_at(horizon.wait.micros), watermark, horizon.wait.micros)

    def _holds_at(self, wait: int) -> list[Hold]:
        """Early looks hold nothing."""
        return self.holds if wait == self.rules.longest_wait else []

    def _is_biased(self, horizon: Horizon, watermark: int, times: Ints) -> bool:
        is_late = within(times, self.health.late_spells(watermark)).mean() > MOST_BIASED
        return bool(is_late) or horizon.labels.biases(times, ever=True)

    def _admit(self, batch: Batch) -> Rows:
        state, labels = self.state, self.rules.labels
        slices = self.roster.admit(batch, max(state.last_admitted, state.predictions.last))
        state.last_admitted = batch.watermark.item(-1)
        state.counts.predictions += len(batch)
        # A shadow alone must not keep a total that has stopped from being told as such.
        state.predictions.tick(batch.watermark[~self.roster.are_shadows(slices[0])])
        rows = np.zeros(len(batch), self._context.dtype)
        rows["time"], rows["seen"] = batch.time, batch.watermark
        rows["key"], rows["key_2"] = np.where(batch.id[:, 0], batch.id[:, 0], NO_ID), batch.id[:, 1]
        rows["label"] = batch.label.map(lambda label: labels.get(label, NO_LABEL), np.int16)
        rows["weight"] = 1 if batch.weight is None else _tamed(batch.weight)
        rows["group"] = 0 if batch.group is None else batch.group
        rows["biased"] = batch.stamp == Stamp.GUESSED
        rows["score"] = batch.score[:, : len(self.rules.targets)]
        for column, numbers in enumerate(slices):
            rows["slices"][:, column] = np.maximum(numbers, 0)
        scored = oriented(chosen(rows, slices[0] != NO_ROOM), self.rules)
        self.scores.add(scored, batch.watermark.item(-1))
        return rows

    def _joined_horizon(self) -> Horizon:
        if self.joined is None:
            state = self.state.add_horizon(NO_WAIT.micros, self._settings)
            self.joined = Horizon(self._context, NO_WAIT, state)
        return self.joined

    def _add_joined(self, rows: Rows, delays: Ints) -> None:
        horizon = self._joined_horizon()
        assumed = (delays == ASSUMED) & (rows["label"] == NEGATIVE) & (not self.rules.classes)
        horizon.state.labels.assumes |= bool(how_many(assumed))
        rows["origin"] = delay_ranges(delays) if how_many(delays > 0) else 0
        rows["origin"][assumed | (rows["label"] == NO_LABEL)] = NO_LABEL
        self._count_joined(self._joined_queue.add(rows, self.roster.ranks_of(versions_of(rows))))

    def _count_joined(self, parts: Iterable[tuple[Rows, Mask]]) -> None:
        for rows, is_shadow in parts:
            until = rows["seen"].item(-1)
            rows = with_shadows(rows, is_shadow | self.roster.are_shadows(versions_of(rows)))
            self._count(self._joined_horizon(), rows, until)

    def _count(self, horizon: Horizon, rows: Rows, until: int) -> None:
        self.unsaved = True
        for counted, fit in horizon.count(oriented(rows, self.rules), until):
            if horizon is self.main_horizon:
                if counted.again:
                    self.scores.forget_calibration()
                self.scores.learn(counted.rows, fit)


def _tamed(weights: Floats) -> Floats:
    """So that no sum of their squares overflows."""
    return np.where(weights > 0, weights.clip(1e-100, 1e100), 0)
