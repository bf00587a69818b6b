"""What snapshots forget: the AUC over time, and the periods in which alerts fired.

Every time is a prediction time, so that a drop is drawn where it happened, whatever the wait.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.alerts.drop import AlertState
from monitor.engine.snapshot import AlertChange, ModelView, Snapshot, StreamName, WaitView
from monitor.stats.arrays import Floats

COLUMNS = ("time", "auc", "lower", "upper", "baseline")
MOST_POINTS = 600
MOST_ENDED_PERIODS = 200  # of a model's total, and as many again of its versions and segments
_STRETCHES = 200
NO_POINTS = np.empty((0, len(COLUMNS)))

Lines = Mapping[tuple[str, str], Floats]  # by wait and window; NaN stands for undefined


class Period(Struct, frozen=True):
    stream: StreamName
    kind: str
    of_class: str | None
    began: int  # as estimated, so before it fired
    fired: int | None = None  # None if that was before the history starts
    ended: int | None = None
    baseline: float | None = None
    dropped_auc: float | None = None

    def is_ended_by(self, change: AlertChange) -> bool:
        alert = change.stream, change.kind, change.of_class
        return self.ended is None and (self.stream, self.kind, self.of_class) == alert


class History(Struct, frozen=True):
    """By model. It never changes, so other threads can read it while the next one is made."""

    lines: Mapping[str, Lines] = field(default_factory=dict)
    periods: Mapping[str, list[Period]] = field(default_factory=dict)

    @classmethod
    def starting_from(cls, snapshot: Snapshot) -> "History":
        """After a restart, no change will announce the alerts that fire already."""
        periods = {model.name: list(_open_periods(model)) for model in snapshot.models}
        return cls(periods=periods).with_snapshot(snapshot)

    def with_snapshot(self, snapshot: Snapshot) -> "History":
        lines = {
            model.name: _extended(self.lines.get(model.name, {}), model, snapshot.clock or 0)
            for model in snapshot.models
        }
        return replace(self, lines=lines)

    def with_changes(self, changes: Iterable[AlertChange]) -> "History":
        """Periods come from changes, since a short one can fall between two snapshots."""
        periods = dict(self.periods)
        for change in changes:
            model = change.stream.model
            periods[model] = _changed(periods.get(model, []), change)
        return replace(self, periods=periods)


def _extended(lines: Lines, model: ModelView, clock: int) -> Lines:
    counted_until = {wait.name: _counted_until(wait, clock) for wait in model.waits}
    extended = {}
    for stream in (stream for stream in model.streams if stream.name.is_total):
        time, baseline = counted_until[stream.name.wait], stream.alerts[0].baseline
        for window in stream.windows:
            key, figures = (stream.name.wait, window.name), window.figures
            line = lines.get(key, NO_POINTS)
            if len(line) or figures.auc is not None:
                point = np.array(
                    [[time, figures.auc, figures.lower, figures.upper, baseline]], float
                )
                line = np.concatenate([line[: line[:, 0].searchsorted(time)], point])
                extended[key] = _thinned(line) if len(line) > MOST_POINTS else line
    return extended


def _counted_until(wait: WaitView, clock: int) -> int:
    return min(clock, wait.next_deadline or clock) - wait.length if wait.name else clock


def _thinned(line: Floats) -> Floats:
    """Keep the lowest and the highest point of each stretch. Older stretches are longer."""
    ages = line[-1, 0] - line[:, 0]
    stretches = (np.cbrt(ages / ages[0]) * _STRETCHES).astype(int)
    order = np.lexsort((line[:, 1], stretches))
    lowest = np.flatnonzero(np.diff(stretches[order], prepend=-1))
    kept: Floats = line[np.union1d(order[lowest], order[lowest - 1])]
    return kept


def _changed(periods: list[Period], change: AlertChange) -> list[Period]:
    if change.after is AlertState.FIRING:
        began = change.time if change.drop_began is None else change.drop_began
        alert = change.stream, change.kind, change.of_class
        return [
            *periods,
            Period(*alert, began, change.time, None, change.baseline, change.dropped_auc),
        ]
    periods = [replace(p, ended=change.time) if p.is_ended_by(change) else p for p in periods]
    rivals = [
        period
        for period in periods
        if period.ended is not None and period.stream.is_total == change.stream.is_total
    ]
    if len(rivals) > MOST_ENDED_PERIODS:
        periods.remove(rivals[0])
    return periods


def _open_periods(model: ModelView) -> Iterator[Period]:
    for stream in model.streams:
        alert = stream.alerts[0]
        for of_class, part in alert.classes.items() or [("", alert)]:
            if part.drop_began is not None:
                yield Period(
                    stream.name,
                    part.kind,
                    of_class or None,
                    part.drop_began,
                    baseline=part.baseline,
                    dropped_auc=part.dropped_auc,
                )
    drifting = [outlook for outlook in model.outlooks if outlook.alert.state is AlertState.FIRING]
    # The first is the model's, which has changes of its own only if no version is behind it.
    for outlook in drifting[1:] or drifting:
        yield Period(outlook.name, outlook.alert.kind, None, model.last_prediction)
