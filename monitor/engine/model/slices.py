"""The slices of one model at one wait: they take its pairs, and their alerts weigh them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.drift.drop import DropPolicy
from monitor.engine.attributes import Attributes
from monitor.engine.history.calendar import Calendar
from monitor.engine.history.causes import Fall
from monitor.engine.history.chart import Chart, ChartState
from monitor.engine.history.sample import Sample, SampleState
from monitor.engine.labels.drift_monitor import LabelDriftMonitor
from monitor.engine.model.context import ModelContext
from monitor.engine.rows import TOTAL, SliceKey, are_served, chances_of, pairs_of, versions_of
from monitor.engine.snapshot import (
    AUC_DROP,
    CALIBRATION_DRIFT,
    AlertChange,
    AlertView,
    Cause,
    StreamName,
)
from monitor.engine.windows.calibration_alert import CalibrationAlert, CalibrationState
from monitor.engine.windows.drop_alert import Baselines, ClosedBlock
from monitor.engine.windows.slice import Slice
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Floats, Ints, Mask, Rows, chosen, grouped
from monitor.stats.attribution import SlicedChances
from monitor.timespan import Span

_AFTER_ALL_SLICES = 1 << 62


class _Task(NamedTuple):
    """Work that must be done in the order of the rows: weighing a block, or drawing a point."""

    place: int  # of the row after which it is due
    rank: int  # among the tasks of that row
    run: Callable[[], None]


class Explanation(Struct):
    cause: Cause
    lasted: int  # for how long the change had, when this was found


class SlicesState(Struct):
    numbers: list[int] = field(default_factory=list)
    chart: ChartState = field(default_factory=ChartState)
    sample: SampleState = field(default_factory=SampleState)
    calibration: CalibrationState = field(default_factory=CalibrationState)
    explanations: dict[str, Explanation] = field(default_factory=dict)  # the latest, by kind


class _Round(Struct):
    """The rows that are being counted."""

    rows: Rows
    attributes: Attributes | None
    firing: Mask  # whether the total's alert was, at each
    among_served: Ints  # the place of each among the total's pairs
    sampled: int = 0


class Slices:
    """Deals pairs out to the total, their version and their segments, and runs those alerts.

    The total's pairs also feed its calibration alert, its chart, the sample from which causes are
    found, and in a backtest the table of periods.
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
        self._sample = Sample(
            model.document, name, model.dtype, rules.segments, bool(rules.attributes), state.sample
        )
        self._model, self._name, self._wait, self._state = model, name, wait, state
        for number in state.numbers:
            self._open(number, is_stored=True)
        self.calibration = CalibrationAlert(
            model.document,
            f"{name}/calibration",
            self._slice(TOTAL).name,
            rules,
            model.timed,
            labels,
            state.calibration,
        )

    def __iter__(self) -> Iterator[Slice]:
        """The total first."""
        return (self.by_number[number] for number in sorted(self.by_number))

    @property
    def total(self) -> Slice:
        return self.by_number[TOTAL]

    def with_cause(self, alert: AlertView) -> AlertView:
        """For an alert of the total."""
        known = self._state.explanations.get(alert.kind)
        return (
            replace(alert, cause=known.cause) if known and alert.drop_began is not None else alert
        )

    def endings(self, number: int) -> list[AlertChange]:
        """The changes that would end the alerts of a slice that is gone."""
        ended = self.by_number.get(number)
        of_total = self.calibration.endings(None) if number == TOTAL else []
        return [*ended.alert.endings(None), *of_total] if ended else []

    def add(self, rows: Rows, attributes: Attributes | None, until: int) -> Mask:
        """Gives which of the rows are fit to learn from."""
        pairs, versions = pairs_of(rows, self._model.rules.long_pairs), versions_of(rows)
        served, is_firing = are_served(rows), self.total.alert.state is AlertState.FIRING
        round = _Round(rows, attributes, np.full(len(rows), is_firing), served.cumsum() - 1)
        self._model.announce(self.calibration.add(chosen(pairs, served)))
        periods = (
            self.calendar.numbers(np.ascontiguousarray(rows["seen"])) if self.calendar else None
        )
        tasks: list[_Task] = []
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
        self.calibration.finish()
        self._sample_until(round, len(rows))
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
                self._sample.note_retired(
                    number, SliceKey(dropped.name.version, dropped.name.segment)
                )
            self._model.announce(dropped.alert.endings(None))
            self._model.document.storage.erase(f"{self._name}/{number}")

    def clear(self) -> None:
        for number in list(self.by_number):
            self.drop(number)
        self._sample.clear()
        self._model.announce(self.calibration.restart())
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
        column, targets = closed.column, self._model.rules.targets
        change = target.alert.weigh(closed, self._labels.doubts[column % len(targets)])
        if target is not self.total or column == len(targets):
            self._announce(change)
        else:
            fall = self._fall_of_auc(column)
            self._announce(change, self._explain(AUC_DROP, fall, bool(change), round, place))
            moved = self.calibration.weigh(closed, round.among_served.item(place))
            fall = self._miscalibration(column)
            self._announce(moved, self._explain(CALIBRATION_DRIFT, fall, bool(moved), round, place))
        if change:
            round.firing[place + 1 :] = self.total.alert.state is AlertState.FIRING

    def _announce(self, change: AlertChange | None, known: Explanation | None = None) -> None:
        if change:
            cause = (
                known.cause
                if known and AlertState.FIRING in (change.before, change.after)
                else None
            )
            self._model.announce([replace(change, change=self._labels.change, cause=cause)])

    def _fall_of_auc(self, column: int) -> Fall | None:
        alert, target = self.total.alert, self._model.rules.targets[column]
        began = alert.drop_began(column)
        if began is None:
            return None
        return Fall(began, column, target, alert.baseline_of(column) or 0.5)

    def _miscalibration(self, column: int) -> Fall | None:
        test, rules = self.calibration.tests[column], self._model.rules
        if test.state is not AlertState.FIRING:
            return None

        def sample(positive: Mask, scores: Floats, weights: Floats, values: Ints) -> SlicedChances:
            return SlicedChances(test.sign, positive, chances_of(scores, rules), weights, values)

        usual = -test.sign * math.log(test.usual_ratio or 1)
        return Fall(test.began or 0, column, rules.targets[column], usual, sample)

    def _explain(
        self, kind: str, fall: Fall | None, is_new: bool, round: _Round, place: int
    ) -> Explanation | None:
        """A cause grows clearer with time, so it is found again whenever the fall has doubled."""
        known = self._state.explanations.get(kind)
        if fall is None:
            return known
        model, now = self._model, round.rows["time"].item(place)
        lasted = now - fall.began
        if known and not is_new and lasted <= 2 * known.lasted:
            return known
        self._sample_until(round, place + 1)
        cause = model.causes.of_fall(self._sample, fall, now)
        if known and not is_new:  # What began with the fall is known by now.
            cause = replace(
                known.cause, segments=cause.segments, mix=cause.mix, attributes=cause.attributes
            )
        else:
            drifted = model.archive.scores_drifted(fall.began - lasted, now)
            cause = replace(cause, score_drift=drifted, labels=self._labels.change)
        known = self._state.explanations[kind] = Explanation(cause, lasted)
        return known

    def _sample_until(self, round: _Round, end: int) -> None:
        new, round.sampled = slice(round.sampled, end), end
        healthy = ~(round.firing[new] | bool(self._labels.change))
        self._sample.add(round.rows[new], healthy, round.attributes and round.attributes[new])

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
