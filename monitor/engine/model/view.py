"""A model's part of a snapshot, with the one judgement on whether a drop could be seen."""

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import partial

from msgspec.structs import replace

from monitor.engine.blindness import Blindness, BlindReason
from monitor.engine.history.episodes import up_to_date
from monitor.engine.history.lines import NO_POINTS, extended
from monitor.engine.join.handoff import JoinFacts
from monitor.engine.labels.diagnosis import Diagnosis
from monitor.engine.labels.pause import Pause
from monitor.engine.model.horizon import Horizon
from monitor.engine.model.model import Model
from monitor.engine.model.shown import foremost
from monitor.engine.periods import within
from monitor.engine.snapshot import (
    STALLED_AFTER,
    History,
    ModelView,
    PeriodView,
    StreamView,
    WaitView,
)
from monitor.engine.tally import MOST_BIASED
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Ints
from monitor.timespan import DAY

_FEWEST_UNLABELLED = 100
_PERIOD_PARTS = 20  # A period that lacks less than one of these is whole.


class ModelViewer:
    """Describes one model at one watermark. `view` comes first, since it slides the windows."""

    def __init__(
        self, model: Model, join: JoinFacts, watermark: int, unmatched: int, live: bool
    ) -> None:
        self._model, self._watermark, self._unmatched, self._live = (
            model,
            watermark,
            unmatched,
            live,
        )
        self._predictions = predictions = model.state.predictions
        self._overdue = watermark - predictions.last - predictions.patience
        self._diagnosis = Diagnosis(
            model.state.health, model.rules, join, watermark, predictions.last
        )

    def view(self, room: int) -> ModelView:
        """`room` is for the windows of the model's versions and segments."""
        model, predictions = self._model, self._predictions
        every = model.slice_registry.shown(self._watermark)
        slices = foremost(model, every, room)
        streams: list[StreamView] = []
        waits: list[WaitView] = []
        for horizon in model.horizons.shown:
            until = model.horizons.counted_until(horizon, self._watermark)
            horizon.slide(until, slices)
            blind = self._trouble_with_labels(horizon) or self._stall(horizon)
            of_windows = [self._blindness(horizon, w, blind) for w in horizon.slices.total.windows]
            is_held = bool(blind and blind.holds_alerts)
            streams += horizon.views(slices, until, [*map(bool, of_windows)], is_held)
            found = [each for each in of_windows if each]
            gravest = min(found, key=lambda b: b.reason is BlindReason.RECOVERING, default=None)
            waits.append(self._wait_view(horizon, until, gravest))
        silent, are_all_silent = self._silences()
        live_slices = {number for number, retired in every.items() if not retired}
        late = model.state.health.late
        return ModelView(
            name=model.name,
            streams=streams,
            hidden_slices=len(every) - len(slices),
            score_views=model.scores.views(live_slices, slices),
            waits=waits,
            counts=deepcopy(model.state.counts),
            first_prediction=predictions.first,
            last_prediction=predictions.last,
            usual_prediction_gap=predictions.usual_gap,
            predictions_overdue=self._overdue,
            last_label=max((source.last for source in model.feed.sources.values()), default=None),
            labels_silent=are_all_silent,
            silent_sources=silent,
            band_edges=model.rules.band_edges,
            late_share=self._diagnosis.late_share,
            late_labels=self._diagnosis.late_labels,
            times_biased=0 if model.rules.missing_is_negative else late.times_biased,
            has_only_positives=model.horizons.main.labels.missing_is_negative,
            is_live=self._live,
        )

    def history(self, view: ModelView) -> History:
        archive = self._model.archive
        lines = dict(archive.lines)
        for horizon in self._model.horizons:
            for name, tip in horizon.slices.chart.tips(horizon.slices.total):
                lines[name] = extended(lines.get(name, NO_POINTS), tip)
        return History(lines, up_to_date(archive.episodes, view))

    def periods(self) -> Iterator[PeriodView]:
        for horizon in self._model.horizons:
            if calendar := horizon.slices.calendar:
                for period in calendar.views(partial(self._is_period_biased, horizon)):
                    yield replace(period, partial=self._is_partial(horizon, period))

    def _is_partial(self, horizon: Horizon, period: PeriodView) -> bool:
        """A monthly job's one day is a whole month, so the usual pause is allowed at either end."""
        predictions = self._predictions
        margin = predictions.usual_gap + (period.end - period.start) // _PERIOD_PARTS
        is_cut = predictions.first - margin > period.start or predictions.last + margin < period.end
        return is_cut or self._model.horizons.first_waiting(horizon) < period.end

    def _is_period_biased(self, horizon: Horizon, times: Ints) -> bool:
        is_late = within(times, self._diagnosis.late_spells).mean() > MOST_BIASED
        return bool(is_late) or horizon.labels.biases(times, ever=True)

    def _trouble_with_labels(self, horizon: Horizon) -> Blindness | None:
        settled = horizon.state.settled
        if horizon is not self._model.horizons.of_joined:
            if wrong_pairs := self._diagnosis.wrong_pairs:
                return wrong_pairs
            pauses = self._costly_pauses()
            if pauses and not horizon.is_early_look:
                pause, reason = pauses[0], BlindReason.LABELS_OVERDUE
                return Blindness(
                    reason, pause.began, pause.source, until=pause.overdue + pause.bound
                )
        unlabelled = settled.unlabelled + settled.assumed_negative
        if not (settled.labelled or horizon.is_early_look) and unlabelled >= _FEWEST_UNLABELLED:
            return self._diagnosis.why_no_labels(self._unmatched)
        if horizon.state.short:
            return horizon.state.short
        trouble = horizon.labels.trouble
        sees_drops = not (trouble and trouble.hides_drops)
        if late := self._diagnosis.late_bias:  # Lateness goes first, since it says what to mend.
            return replace(late, sees_drops=late.sees_drops and sees_drops)
        if change := horizon.labels.change:
            reason = BlindReason.LABEL_DRIFT
            return Blindness(reason, change.since, change=change, sees_drops=sees_drops)
        return None

    def _stall(self, horizon: Horizon) -> Blindness | None:
        has_rhythm = self._predictions.last - self._predictions.first >= DAY
        if self._live and has_rhythm and self._overdue - horizon.wait.micros > STALLED_AFTER:
            return Blindness(BlindReason.STALLED, self._predictions.last)
        return None

    def _blindness(
        self, horizon: Horizon, window: Window, of_horizon: Blindness | None
    ) -> Blindness | None:
        """Wrong times come first, since they also make labels seem to be missing."""
        rules, figures, rows = self._model.rules, window.figures(), window.rows
        if horizon is not self._model.horizons.of_joined:
            since = rows["time"].item(0) if len(rows) else self._watermark - 2 * rules.longest_wait
            labelled = figures.positives if rules.missing_is_negative else figures.pairs
            if wrong_times := self._diagnosis.wrong_times(since, labelled, figures.pairs):
                return wrong_times
        if not of_horizon and horizon.is_biased(window):
            return Blindness(BlindReason.RECOVERING)
        return of_horizon

    def _costly_pauses(self) -> list[Pause]:
        """A pause costs nothing as long as no prediction is held for it."""
        deadline = self._model.first_waiting + self._model.rules.longest_wait
        return self._model.feed.costly(self._watermark) if deadline < self._watermark else []

    def _silences(self) -> tuple[dict[str, int], bool]:
        """Since when each silent source is so, and whether all are and it costs labels."""
        now, wait, silent = self._watermark, self._model.rules.longest_wait, {}
        paused = {(pause.source, pause.began) for pause in self._costly_pauses()}
        sources = self._model.feed.counted_on(now)
        for name, source in sources.items():
            if (name, source.last) in paused or source.is_silent(now, wait):
                silent[name] = source.last
        return silent, len(silent) == len(sources) and not paused.isdisjoint(silent.items())

    def _wait_view(self, horizon: Horizon, until: int, blind: Blindness | None) -> WaitView:
        return WaitView(
            name=horizon.wait.text,
            length=horizon.wait.micros,
            waiting=self._model.horizons.waiting(horizon),
            next_deadline=self._model.horizons.next_deadline(horizon, self._watermark),
            counted_until=until,
            blind=blind,
            settled=copy(horizon.state.settled),
            coverage=horizon.state.coverage.share,
            in_burst=horizon.bursts.buffered,
        )
