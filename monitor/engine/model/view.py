"""A model's part of a snapshot, with the one verdict on whether a drop could be seen."""

from copy import copy, deepcopy

from msgspec.structs import replace

from monitor.engine.blindness import Blindness, BlindReason
from monitor.engine.history.episodes import up_to_date
from monitor.engine.history.lines import NO_POINTS, extended
from monitor.engine.labels.pause import Pause
from monitor.engine.model.horizon import Horizon
from monitor.engine.model.model import Model
from monitor.engine.model.shown import foremost
from monitor.engine.snapshot import History, ModelView, StreamView, WaitView
from monitor.engine.windows.window import Window
from monitor.timespan import DAY, MINUTE, NEVER

STALLED_AFTER = 10 * MINUTE  # beyond the pause that a model may take
_FEWEST_UNLABELLED = 100


def view_of(model: Model, watermark: int, unmatched: int, live: bool, room: int) -> ModelView:
    """`room` is for the windows of its versions and segments."""
    state, health, every = model.state, model.health, model.roster.shown(watermark)
    slices = foremost(model, every, room)
    predictions = state.predictions
    overdue = watermark - predictions.last - predictions.patience
    streams: list[StreamView] = []
    waits: list[WaitView] = []
    for horizon in model.shown_horizons:
        horizon.slide(until := model.counted_until(horizon, watermark), slices)
        blind = _of_labels(model, horizon, watermark, unmatched)
        has_rhythm = predictions.last - predictions.first >= DAY
        if not blind and live and has_rhythm and overdue - horizon.wait.micros > STALLED_AFTER:
            blind = Blindness(BlindReason.STALLED, predictions.last)
        windows = horizon.slices.total.windows
        verdicts = [_of_window(model, horizon, window, watermark, blind) for window in windows]
        streams += horizon.views(
            slices, until, [*map(bool, verdicts)], bool(blind and blind.holds_alerts)
        )
        gravest = min(
            filter(None, verdicts), key=lambda v: v.reason is BlindReason.RECOVERING, default=None
        )
        waits.append(_wait_view(model, horizon, watermark, gravest))
    silent, all_silent = _silences(model, watermark)
    late_share, late_labels = health.lateness(watermark, predictions.last)
    return ModelView(
        name=model.name,
        streams=streams,
        hidden_slices=len(every) - len(slices),
        score_views=model.scores.views({n for n, retired in every.items() if not retired}, slices),
        waits=waits,
        counts=deepcopy(state.counts),
        first_prediction=predictions.first,
        last_prediction=predictions.last,
        usual_prediction_gap=predictions.usual_gap,
        predictions_overdue=overdue,
        last_label=max((source.last for source in health.feed.sources.values()), default=None),
        labels_silent=all_silent,
        silent_sources=silent,
        band_edges=model.rules.band_edges,
        late_share=late_share,
        late_labels=late_labels,
        times_biased=0 if model.rules.missing_is_negative else health.state.late.times_biased,
    )


def history_of(model: Model, view: ModelView) -> History:
    """After `view_of`, which slides the windows."""
    lines = dict(model.archive.lines)
    for slices in (horizon.slices for horizon in model.all_horizons):
        for name, tip in slices.chart.tips(slices.total):
            lines[name] = extended(lines.get(name, NO_POINTS), tip)
    return History(lines, up_to_date(model.archive.episodes, view))


def _of_labels(model: Model, horizon: Horizon, watermark: int, unmatched: int) -> Blindness | None:
    health, settled = model.health, horizon.state.settled
    if horizon is not model.joined:
        if verdict := health.of_ids():
            return verdict
        for pause in () if horizon.is_early_look else _costly_pauses(model, watermark):
            until = pause.overdue + pause.bound
            return Blindness(BlindReason.LABELS_OVERDUE, pause.began, pause.source, until=until)
    unlabelled = settled.unlabelled + settled.assumed_negative
    if not (settled.labelled or horizon.is_early_look) and unlabelled >= _FEWEST_UNLABELLED:
        return health.of_no_labels(watermark, unmatched)
    if horizon.state.short:
        return horizon.state.short
    trouble = horizon.labels.trouble
    sees_drops = not (trouble and trouble.hides_drops)
    if late := health.of_late_bias(watermark, model.state.predictions.last):
        return replace(late, sees_drops=late.sees_drops and sees_drops)  # It says what to mend.
    if change := horizon.labels.change:
        return Blindness(
            BlindReason.LABEL_DRIFT, change.since, change=change, sees_drops=sees_drops
        )
    return None


def _costly_pauses(model: Model, watermark: int) -> list[Pause]:
    """A pause costs nothing as long as no prediction is held for it."""
    deadline = model.first_waiting(model.main_horizon) + model.rules.longest_wait
    return model.health.feed.costly(watermark) if deadline < watermark else []


def _silences(model: Model, watermark: int) -> tuple[dict[str, int], bool]:
    """Since when each silent source is so, and whether all are and predictions suffer for it."""
    feed, silent = model.health.feed, {}
    paused = {(pause.source, pause.began) for pause in _costly_pauses(model, watermark)}
    sources = feed.counted_on(watermark)
    for name, source in sources.items():
        if (name, source.last) in paused or source.is_silent(watermark, model.rules.longest_wait):
            silent[name] = source.last
    return silent, len(silent) == len(sources) and not paused.isdisjoint(silent.items())


def _of_window(
    model: Model, horizon: Horizon, window: Window, watermark: int, blind: Blindness | None
) -> Blindness | None:
    """Wrong times come first, since they also make labels seem to be missing."""
    figures, rows = window.figures(), window.rows
    since = rows["time"].item(0) if len(rows) else watermark - 2 * model.rules.longest_wait
    labelled = figures.positives if model.rules.missing_is_negative else figures.pairs
    if horizon is not model.joined and (
        verdict := model.health.of_times(watermark, since, labelled, figures.pairs)
    ):
        return verdict
    return blind or (Blindness(BlindReason.RECOVERING) if horizon.is_biased(window) else None)


def _wait_view(model: Model, horizon: Horizon, watermark: int, blind: Blindness | None) -> WaitView:
    first = model.first_waiting(horizon)
    return WaitView(
        name=horizon.wait.text,
        length=horizon.wait.micros,
        waiting=0 if first == NEVER else model.state.waiting.end - horizon.state.cursor,
        next_deadline=None if first == NEVER else model.next_deadline(horizon, watermark),
        counted_until=model.counted_until(horizon, watermark),
        blind=blind,
        settled=copy(horizon.state.settled),
        coverage=horizon.state.coverage.share,
        held=horizon.bursts.held,
    )
