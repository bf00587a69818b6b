"""The slices of one model at one wait: they take its pairs, and their alerts weigh them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.drift.drop import DropPolicy
from monitor.engine.history.calendar import Calendar
from monitor.engine.history.causes import Causes, SampleState
from monitor.engine.history.chart import Chart, ChartState
from monitor.engine.labels.drift_monitor import LabelDriftMonitor
from monitor.engine.model.context import ModelContext
from monitor.engine.rows import TOTAL, SliceKey, are_served, pairs_of, versions_of
from monitor.engine.snapshot import Cause, StreamName
from monitor.engine.windows.drop_alert import Baselines, ClosedBlock
from monitor.engine.windows.slice import Slice
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Ints, Mask, Rows, grouped
from monitor.timespan import Span

_AFTER_ALL_SLICES = 1 << 62


class _Task(NamedTuple):
    """Work that must be done in the order of the rows: weighing a block, or drawing a point."""

    place: int  # of the row after which it is due
    rank: int  # among the tasks of that row
    run: Callable[[], None]


class SlicesState(Struct):
    numbers: list[int] = field(default_factory=list)
    chart: ChartState = field(default_factory=ChartState)
    sample: SampleState = field(default_factory=SampleState)
    cause: Cause | None = None  # of the total's latest drop
    explained_for: int = 0  # how long that had lasted then


class _Round(Struct):
    """The rows that are being counted."""

    rows: Rows
    firing: Mask  # whether the total's alert was, at each
    sampled: int = 0


class Slices:
    """Deals pairs out to the total, their version and their segments, and runs those alerts.

    The total's pairs also feed its chart, the sample from which causes are found, and in a
    backtest the table of periods.
    """

    def __init__(
        self,
        model: ModelContext,
        name: str,
        wait: Span,
        state: SlicesState,
        is_biased: Callable[[Window], bool],
        labels: LabelDriftMonitor,
    ) -> None:
        self._labels = labels
        rules = model.rules
        self.by_number: dict[int, Slice] = {}
        self.chart = Chart(model.archive, model.chart_step, state.chart, is_biased)
        self.calendar = Calendar(model.by, rules) if model.by else None
        self._causes = Causes(model.document, name, model.dtype, rules.segments, state.sample)
        self._model, self._name, self._wait, self._state = model, name, wait, state
        for number in state.numbers:
            self._open(number, is_stored=True)
        self._slice(TOTAL)

    def __iter__(self) -> Iterator[Slice]:
        """The total first."""
        return (self.by_number[number] for number in sorted(self.by_number))

    @property
    def total(self) -> Slice:
        return self.by_number[TOTAL]

    @property
    def cause(self) -> Cause | None:
        return self._state.cause if self.total.alert.pooled_state is AlertState.FIRING else None

    def add(self, rows: Rows, until: int) -> Mask:
        """Gives which of the rows are fit to learn from."""
        pairs, versions = pairs_of(rows, self._model.rules.long_pairs), versions_of(rows)
        round = _Round(rows, np.full(len(rows), self.total.alert.state is AlertState.FIRING))
        periods = (
            self.calendar.numbers(np.ascontiguousarray(rows["seen"])) if self.calendar else None
        )
        tasks: list[_Task] = []
        served = are_served(rows)
        for number, places in self._members(rows, served, versions):
            whole = len(places) == len(rows)
            own = (pairs, versions) if whole else (pairs.take(places), versions[places])
            tasks += self._add_to(number, *own, places, until, round)
            if self.calendar and periods is not None:
                self.calendar.add(self.by_number[number].name, own[0], periods[places])
        for number, own_shadows in grouped(versions[~served]):
            if number in self._model.slice_names:
                self.by_number[number].note_shadow_pairs(len(own_shadows))
        # In the order of the pairs, because versions are weighed against the total's baseline.
        for task in sorted(tasks, key=lambda task: (task.place, task.rank)):
            task.run()
        self._sample(round, len(rows))
        if self.calendar and len(rows):
            self.calendar.close_before(rows["time"].item(-1))
        fit: Mask = ~(round.firing | pairs["biased"] | bool(self._labels.change))
        return fit

    def slide(self, until: int, shown: dict[int, int | None]) -> None:
        """`shown` has the slices, each with when it retired."""
        if self.chart.is_due(until):
            for draw in self.chart.points(self.total):
                draw()
        for number in self.by_number.keys() & {TOTAL, *shown}:
            self.by_number[number].slide(until, has_retired=bool(shown.get(number)))

    def drop(self, number: int) -> None:
        if dropped := self.by_number.pop(number, None):
            self._state.numbers.remove(number)
            if number != TOTAL:
                self._causes.note_retired(
                    number, SliceKey(dropped.name.version, dropped.name.segment)
                )
            self._model.announce(dropped.alert.endings(None))
            self._model.document.storage.erase(f"{self._name}/{number}")

    def clear(self) -> None:
        for number in list(self.by_number):
            self.drop(number)
        self._causes.clear()
        if self.calendar:
            self.calendar.clear()
        self._slice(TOTAL)

    def _members(self, rows: Rows, served: Mask, versions: Ints) -> Iterator[tuple[int, Ints]]:
        yield TOTAL, np.flatnonzero(served)
        for column in (versions, *rows["slices"].T[1:]):
            # A slice is unknown if its field has left the config.
            yield from (each for each in grouped(column) if each[0] in self._model.slice_names)

    def _add_to(
        self, number: int, pairs: Rows, versions: Ints, places: Ints, until: int, round: _Round
    ) -> Iterator[_Task]:
        """The total takes its pairs from one point of its lines to the next."""
        target, times = self._slice(number), pairs["time"]
        cuts = self.chart.cuts(times) if number == TOTAL else []
        for part, (start, end) in enumerate(pairwise([0, *cuts, len(pairs)])):
            if part:
                before = places.item(start) - 1
                yield from (_Task(before, _AFTER_ALL_SLICES, d) for d in self.chart.points(target))
            if start < end:
                so_far = until if end == len(pairs) else times.item(end - 1)
                for closed in target.add(pairs[start:end], versions[start:end], so_far):
                    place = places.item(start + closed.place)
                    yield _Task(place, number, partial(self._weigh, target, round, place, closed))
                if number == TOTAL:
                    self.chart.note(times.item(end - 1))

    def _weigh(self, target: Slice, round: _Round, place: int, closed: ClosedBlock) -> None:
        column, columns, state = closed.column, len(self._model.rules.targets), self._state
        change = target.alert.weigh(closed, self._labels.doubts[column % columns])
        is_pooled = target is self.total and column < columns
        began = target.alert.drop_began(column) if is_pooled else None
        if began is not None:
            lasted = closed.block.chunk.ended - began
            if change or lasted > 2 * state.explained_for:  # A cause grows clearer with time.
                cause = self._explain(round, place, column)
                if state.cause and not change:  # What began with the drop is known by now.
                    cause = replace(state.cause, segments=cause.segments, mix=cause.mix)
                state.cause, state.explained_for = cause, lasted
        if change:
            is_drop = is_pooled and AlertState.FIRING in (change.before, change.after)
            why = state.cause if is_drop else None
            self._model.announce([replace(change, change=self._labels.change, cause=why)])
            round.firing[place + 1 :] = self.total.alert.state is AlertState.FIRING

    def _explain(self, round: _Round, place: int, column: int) -> Cause:
        self._sample(round, place + 1)
        model, total, now = self._model, self.total.alert, round.rows["time"].item(place)
        began, target = total.drop_began(column) or 0, model.rules.targets[column]
        baseline = total.baseline_of(column) or 0.5
        cause = self._causes.explain(began, now, column, target, baseline, model.slice_names)
        drifted = model.archive.scores_drifted(began - (now - began), now)
        return replace(cause, score_drift=drifted, labels=self._labels.change)

    def _sample(self, round: _Round, end: int) -> None:
        new, round.sampled = slice(round.sampled, end), end
        self._causes.add(round.rows[new], ~(round.firing[new] | bool(self._labels.change)))

    def _slice(self, number: int) -> Slice:
        if number not in self.by_number:
            self._open(number, is_stored=False)
            self._state.numbers.append(number)
        return self.by_number[number]

    def _open(self, number: int, is_stored: bool) -> None:
        model, rules = self._model, self._model.rules
        version, segment = SliceKey() if number == TOTAL else model.slice_names[number]
        learns = segment or 0 < self._wait.micros < rules.longest_wait or not rules.baselines
        given: Iterable[float | None] = [None] * len(rules.targets) if learns else rules.baselines
        baselines = Baselines(
            [DropPolicy(rules.tolerance, baseline, model.timed) for baseline in given],
            total=self.total.alert if version else None,
            offset=self._labels.accepted,
        )
        self.by_number[number] = Slice(
            model.document.storage,
            f"{self._name}/{number}",
            StreamName(model.name, version, segment, self._wait.text),
            rules,
            baselines,
            model.window_pairs,
            is_stored,
            keeps_last=bool(version) and not model.live,
        )
