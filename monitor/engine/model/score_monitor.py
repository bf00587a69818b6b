"""What a model's scores show before any label has come: their drift, and the AUC to expect.

Both are kept version by version, because each version may have its own scale. From the second
version on, the total has a test too, which goes on from the first one's and spans the releases.
"""

from collections.abc import Callable, Container, Iterator
from copy import deepcopy
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.detector import AlertState
from monitor.drift.score_drift import STEP, WARM_UP, ScoreDrift
from monitor.engine.admission.bursts import Bursts, BurstState
from monitor.engine.history.sample import SampleState
from monitor.engine.log import PagedLog
from monitor.engine.model.context import ModelContext
from monitor.engine.model.lead import LOOK_BACK, are_leading
from monitor.engine.model.score_causes import ScoreCauses, Turn
from monitor.engine.rows import ids_of, versions_of
from monitor.engine.snapshot import (
    SCORE_DRIFT,
    AlertChange,
    AlertView,
    NewNorm,
    ScoresView,
    StreamName,
    overall,
)
from monitor.engine.storage import Extent
from monitor.engine.windows.metrics import defined
from monitor.stats.arrays import Floats, Ints, Mask, Rows, grouped
from monitor.stats.estimate import Calibrator
from monitor.timespan import HOUR, Span

_UNNAMED = 0  # the number of the total, and of the version of predictions that name none
RECENT = 10_000  # the predictions that the estimate is made for


class VersionState(Struct):
    calibrators: list[Calibrator]
    scores: Extent = field(default_factory=Extent)
    drift: ScoreDrift = field(default_factory=ScoreDrift)
    transitions: dict[str, int] = field(default_factory=dict)
    last_time: int = 0
    unlogged: int = 0  # The total takes over only the latest of the first version's scores.


class ScoreMonitorState(Struct):
    bursts: BurstState
    versions: dict[int, VersionState] = field(default_factory=dict)  # by slice
    transitions: dict[str, int] = field(default_factory=dict)  # of all versions, past ones too
    recent: bytes = b""  # the versions of the latest predictions
    sample: SampleState = field(default_factory=SampleState)


class _Arrivals(NamedTuple):
    rows: Rows
    times: Ints  # in order, even if the rows were shuffled
    places: Ints  # among all that were passed at once

    @property
    def versions(self) -> Rows:
        return self.rows["slices"][:, 0]

    def only(self, chosen: Ints | slice) -> "_Arrivals":
        if isinstance(chosen, slice):
            return _Arrivals._make(column[chosen] for column in self)
        return (
            self if len(chosen) == len(self.rows) else _Arrivals._make(c.take(chosen) for c in self)
        )


def scores_name(model: int, number: int) -> str:
    return f"scores/{model}/{number}"


class ScoreMonitor:
    """Runs `score_drift` on a model's predictions as they arrive, and estimates their AUC."""

    def __init__(
        self, model: ModelContext, state: ScoreMonitorState, wait: Callable[[], Span]
    ) -> None:
        self._wait = wait  # under which its series go
        self._model = model
        self._state = state
        weight = [("weight", "<f8")] if model.rules.weighted else []
        key = [("key", "<u8")] if model.rules.counts_each else []
        self._dtype = np.dtype([("score", "<f8", (len(model.rules.targets),)), *weight, *key])
        self._scores = {number: self._open_log(number) for number in state.versions}
        self.bursts = Bursts(model.document, f"scores/{model.serial}", model.dtype, state.bursts)
        self._causes = ScoreCauses(model, f"scores/{model.serial}", state.sample)
        self._estimates: dict[int, float | None] = {}

    def add(self, rows: Rows, until: int) -> None:
        for passed, again in self.bursts.take(rows, until):
            if again:
                self._start_again()
            arrivals = _Arrivals(
                passed, np.sort(passed["seen"], kind="stable"), np.arange(len(passed))
            )
            firing = {*self.firing()}
            turns = sorted(self._weigh_all(arrivals), key=lambda turn: turn.place)
            self._model.announce(self._causes.explained(passed, arrivals.times, turns, firing))

    def _weigh_all(self, rows: _Arrivals) -> Iterator[Turn]:
        numbers = rows.versions
        first = next(iter(self._state.versions), numbers.item(0))
        is_other = (numbers != first) | (_UNNAMED in self._state.versions)
        alone = int(is_other.argmax()) if is_other.any() else len(numbers)
        if alone:
            of_first = rows.only(slice(alone))
            yield from self._weigh_versions(of_first)
            if first == _UNNAMED:
                yield from self._weigh(_UNNAMED, of_first)
        self._note_versions(numbers[:alone])
        if alone < len(numbers):
            later = rows.only(slice(alone, None))
            self._start_total(first)
            yield from self._weigh_versions(later)
            yield from self._weigh_total(later)

    def _start_again(self) -> None:
        calibrators = {n: version.calibrators for n, version in self._state.versions.items()}
        self._state.recent = b""
        self._causes.clear()
        for number, kept in calibrators.items():
            self.drop(number)
            self._version(number).calibrators = kept

    def _start_total(self, first: int) -> None:
        if _UNNAMED in self._state.versions:
            return
        total, earlier = self._version(_UNNAMED), self._state.versions.get(first)
        if earlier and earlier.drift.state is AlertState.HEALTHY:
            log = self._scores[first]
            total.drift, total.transitions = deepcopy(earlier.drift), dict(earlier.transitions)
            total.unlogged = -(-log.start // STEP) * STEP
            self._scores[_UNNAMED].extend(log.rows(total.unlogged, log.end))

    def _weigh_versions(self, rows: _Arrivals) -> Iterator[Turn]:
        for number, places in grouped(rows.versions):
            if number in self._model.slice_names:
                yield from self._weigh(number, rows.only(places))

    def _weigh_total(self, rows: _Arrivals) -> Iterator[Turn]:
        names, numbers = self._model.slice_names, rows.versions
        is_shadow = self._model.rules.is_shadow
        shadows = [n for n in self._state.versions if n in names and is_shadow(names[n].version)]
        leads = ~np.isin(numbers, shadows)
        served = numbers[leads]
        leads[leads] = are_leading(self._recent_versions, served)
        self._note_versions(served)
        if leads.any():
            yield from self._weigh(_UNNAMED, rows.only(np.flatnonzero(leads)))

    @property
    def _recent_versions(self) -> Ints:
        return np.frombuffer(self._state.recent, "<i4").astype(np.int64)

    def _note_versions(self, numbers: Rows) -> None:
        self._state.recent = (self._state.recent + numbers[-LOOK_BACK:].tobytes())[-4 * LOOK_BACK :]

    def end_burst(self, watermark: int) -> int:
        """Weigh a burst that is over, and say how many rows it had."""
        if not self.bursts.is_due(watermark):
            return 0
        rows = self.bursts.kept
        self.add(np.empty(0, self._model.dtype), watermark)
        self._model.document.touch()
        return rows

    def rewind(self, watermark: int) -> None:
        self.bursts.rewind(watermark)

    def learn(self, rows: Rows, fit: Mask) -> None:
        """Calibrate on labelled rows."""
        for number, version in self._state.versions.items():
            if all(calibrator.has_enough for calibrator in version.calibrators):
                continue
            own = rows.compress(fit & (versions_of(rows) == number))
            if not len(own):
                continue
            for column, target in enumerate(self._model.rules.targets):
                positive, scores = own["label"] == target, own["score"][:, column]
                version.calibrators[column].learn(positive, scores, self._weights(own))
            self._estimates.pop(number, None)

    def forget_calibration(self) -> None:
        for version in self._state.versions.values():
            version.calibrators = [Calibrator() for _ in version.calibrators]
        self._estimates.clear()

    def drop(self, number: int) -> None:
        self.end_alert(number)
        if number in self._state.versions:
            self._model.document.storage.erase(scores_name(self._model.serial, number))
            del self._state.versions[number], self._scores[number]

    def firing(self) -> list[StreamName]:
        versions = self._state.versions.items()
        return [self._name(n) for n, each in versions if each.drift.state is AlertState.FIRING]

    def end_alert(self, number: int) -> None:
        """Announces the end of a version's alert, if it fires."""
        version = self._state.versions.get(number)
        if version and version.drift.state is AlertState.FIRING:
            count = self._scores[number].end
            self._model.announce(
                [self._change(number, AlertState.FIRING, None, count, version.last_time)]
            )

    def restart_alerts(self) -> None:
        for number, version in self._state.versions.items():
            before, version.drift = version.drift.state, ScoreDrift()
            if before is not version.drift.state:
                count = self._scores[number].end
                self._model.announce(self._changed(number, before, count, version.last_time))

    def views(self, live: set[int], shown: Container[int]) -> list[ScoresView]:
        """The model's, then those of the named versions that have scored in its last hour."""
        versions = self._state.versions
        latest = max((version.last_time for version in versions.values()), default=0)
        active = {
            number: self._view(number)
            for number in sorted(versions.keys() & (live | {_UNNAMED}))
            if versions[number].last_time >= latest - HOUR
        }
        is_shadow = self._model.rules.is_shadow
        views = [view for view in active.values() if not is_shadow(view.name.version)]
        state = overall(view.alert.state for view in views)
        estimated = [view for view in views if view.name.version] or views
        total = ScoresView(
            self._name(_UNNAMED),
            AlertView(SCORE_DRIFT, state, transitions=dict(self._state.transitions)),
            max((view.psi for view in views if view.psi is not None), default=None),
            next((v.estimated_auc for v in estimated if v.estimated_auc is not None), None),
            next((view.new_norm for view in views if view.new_norm), None),
        )
        return [total, *(view for n, view in active.items() if view.name.version and n in shown)]

    def _open_log(self, number: int) -> PagedLog:
        name, extent = scores_name(self._model.serial, number), self._state.versions[number].scores
        return PagedLog(self._model.document, name, self._dtype, extent)

    def _weights(self, rows: Rows) -> Floats | None:
        return np.ascontiguousarray(rows["weight"]) if self._model.rules.weighted else None

    def _weigh(self, number: int, arrivals: _Arrivals) -> Iterator[Turn]:
        rows, times, places = arrivals
        version, log = self._version(number), self._scores[number]
        first = log.end
        scores = np.empty(len(rows), self._dtype)
        for column in self._dtype.names or ():
            scores[column] = rows[column]
        log.extend(scores)
        start, end = first // STEP * STEP, log.end // STEP * STEP
        if end > start:
            step_times = times[start + STEP - first - 1 :: STEP].copy()
            recent = log.rows(max(start - WARM_UP, 0), end)
            weights, timed = self._weights(recent), self._model.timed
            ids = ids_of(recent) if self._model.rules.counts_each else None
            changes = version.drift.weigh(recent["score"], step_times, timed, weights, ids)
            for step, before in changes:
                count, episode = start + (step + 1) * STEP, version.drift.detector.episode
                for change in self._changed(number, before, count, step_times.item(step)):
                    began = episode.onset.began if episode else None
                    yield Turn(places.item(count - first - 1), number, change, began)
        log.drop_before(log.end - RECENT)
        version.last_time = times.item(-1)
        self._estimates.pop(number, None)

    def _version(self, number: int) -> VersionState:
        if number not in self._state.versions:
            self._state.versions[number] = VersionState(
                [Calibrator() for _ in self._model.rules.targets]
            )
            self._scores[number] = self._open_log(number)
        return self._state.versions[number]

    def _view(self, number: int) -> ScoresView:
        version, log = self._state.versions[number], self._scores[number]
        recent, stepped = (log.rows(log.start, end) for end in (log.end, log.end // STEP * STEP))
        if number not in self._estimates:
            columns = zip(version.calibrators, recent["score"].T, strict=True)
            areas = [
                calibrator.expected_auc(scores, self._weights(recent))
                for calibrator, scores in columns
            ]
            # Of several classes, a mean over some would not be comparable with the AUC.
            self._estimates[number] = defined(fmean(areas))
        alert = AlertView(SCORE_DRIFT, version.drift.state, transitions=dict(version.transitions))
        psi = version.drift.psi(stepped["score"], self._weights(stepped))
        accepted = version.drift.accepted
        new_norm = NewNorm(*accepted) if accepted else None
        return ScoresView(self._name(number), alert, psi, self._estimates[number], new_norm)

    def _name(self, number: int) -> StreamName:
        model = self._model
        version = model.slice_names[number].version if number else ""
        return StreamName(model.name, version, "", self._wait().text)

    def _changed(self, number: int, before: AlertState, count: int, time: int) -> list[AlertChange]:
        """Count a transition, and give it if it is worth telling."""
        version = self._state.versions[number]
        after = version.drift.state
        for counts in (version.transitions, self._state.transitions):
            counts[after] = counts.get(after, 0) + 1
        is_told = before is AlertState.FIRING or after is not AlertState.WARMING_UP
        return [self._change(number, before, after, count, time)] if is_told else []

    def _change(
        self, number: int, before: AlertState, after: AlertState | None, count: int, time: int
    ) -> AlertChange:
        drift = self._state.versions[number].drift
        new_norm = NewNorm(*drift.accepted) if drift.accepted and drift.is_accepting else None
        name, count = self._name(number), count + self._state.versions[number].unlogged
        return AlertChange(name, SCORE_DRIFT, before, after, count, time, new_norm=new_norm)
