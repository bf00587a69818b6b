"""Fits a model's stored state to settings that may have changed since it was saved.

What still means the same is kept. Each function yields a note on whatever starts afresh.

A new longest wait restarts the estimated AUC, and the alerts if the baseline is given. A window or
a wait that replaces another takes over its chart.
"""

from collections.abc import Iterator
from typing import NamedTuple

from monitor.engine.admission.bursts import BurstState
from monitor.engine.batch import EVERY_MODEL, Batch, Kind
from monitor.engine.history.archive import history_name
from monitor.engine.labels.feed import FeedState
from monitor.engine.labels.late import LateLabels
from monitor.engine.model.model import Model
from monitor.engine.model.score_monitor import ScoreMonitorState
from monitor.engine.model.state import Fingerprint, ModelState, model_name, waiting_name
from monitor.engine.settings import NO_WAIT, ZEROS, Settings
from monitor.engine.snapshot import LABEL_DRIFT, SCORE_DRIFT, Episode
from monitor.engine.storage import Storage
from monitor.stats.arrays import Mask
from monitor.stats.estimate import Calibrator
from monitor.timespan import NEVER, iso, rounded_up


class Shape(NamedTuple):
    """What a model's rows were admitted under."""

    classes: tuple[str, ...]
    waits: bool


def shapes_of(settings: Settings) -> dict[str, Shape]:
    every = {EVERY_MODEL: settings.default, **settings.models}
    return {name: Shape(rules.classes, bool(rules.waits)) for name, rules in every.items()}


def misfits(old: dict[str, Shape], new: dict[str, Shape], batch: Batch) -> Mask:
    """The predictions whose scores are of other classes, or that have no wait any more."""

    def shapes(model: str) -> tuple[Shape, Shape]:
        return old.get(model, old[EVERY_MODEL]), new.get(model, new[EVERY_MODEL])

    other_classes = batch.model.map(lambda m: shapes(m)[0].classes != shapes(m)[1].classes, bool)
    no_wait = batch.model.map(lambda model: not shapes(model)[1].waits, bool)
    is_scored, waits = batch.kind != Kind.LABEL, batch.kind == Kind.PREDICTION
    misfit: Mask = other_classes & is_scored | no_wait & waits
    return misfit


def why_it_goes(name: str, state: ModelState, settings: Settings) -> str:
    if settings.ignores(name):
        return "it is ignored now, so all its state goes"
    if settings.rules(name).classes != state.fingerprint.classes:
        return "its classes changed, so it starts afresh, without its waiting predictions"
    return ""


def erase_model(state: ModelState, storage: Storage) -> None:
    serial = state.serial
    for name in (
        model_name(serial),
        f"stream/{serial}",
        f"scores/{serial}",
        waiting_name(serial),
        history_name(serial),
    ):
        storage.erase(name)


def refit_horizons(
    name: str,
    state: ModelState,
    settings: Settings,
    last_unknown_label: int | None,
    storage: Storage,
) -> Iterator[str]:
    """The changes to make before the model's slices are loaded."""
    rules, health = settings.rules(name), state.health
    old, old_longest = state.fingerprint, max(state.horizons, default=0)
    cursors = {wait: horizon.cursor for wait, horizon in state.horizons.items()}
    still_waiting = cursors[old_longest] if old_longest else state.waiting.end
    respelled = ZEROS | old.labels != ZEROS | dict(rules.labels)
    changed = {
        "labels": respelled or old.missing_is_negative != rules.missing_is_negative,
        "weights": old.weighted != rules.weighted,
        "scores": old.higher_is_negative != rules.higher_is_negative,
        "repeats": old.counts_each != rules.counts_each,
    }
    if changed["labels"] or rules.longest_wait != old_longest:
        for version in state.scores.versions.values():
            version.calibrators = [Calibrator() for _ in rules.targets]
    if changed["weights"] or changed["scores"] or changed["repeats"]:
        storage.erase(f"scores/{state.serial}")
        state.scores = ScoreMonitorState(BurstState.new(settings))
    if what := " and ".join(name for name, has_changed in changed.items() if has_changed):
        yield f"{what} are read differently now, so its windows and baselines start afresh"
        for wait in cursors:
            storage.erase(state.horizons.pop(wait).name(state.serial))
        missed = [time for time in (last_unknown_label, health.last_unreadable) if time]
        if missed and rules.labels.keys() - old.labels.keys():
            health.gaps.blind_until = max(*missed, health.gaps.blind_until or 0)
            yield "predictions whose label may have been rejected as unknown are left out"

    wanted = {wait.micros for wait in rules.waits}
    for wait in sorted(state.horizons.keys() - wanted - {NO_WAIT.micros}):
        yield f"the wait of {rounded_up(wait)} is gone, with its windows and baselines"
        storage.erase(state.horizons.pop(wait).name(state.serial))
    for span in rules.waits:
        if span.micros not in state.horizons:
            cursor = cursors.get(span.micros, still_waiting)
            state.add_horizon(span.micros, settings, cursor)
            if span.micros not in cursors:
                yield f"the wait of {span.text} starts afresh, from the predictions still waiting"
    if rules.longest_wait != old_longest:
        health.late = LateLabels(times_biased=health.late.times_biased)
        for source in health.feed.sources.values():
            source.change_wait(old_longest, rules.longest_wait)
        for members in state.slices.all_members():
            for member in members.values():
                member.retires_at = NEVER  # The new wait sets this again.
        if not rules.waits:
            health.feed = FeedState()
            waiting = state.waiting.end - still_waiting
            yield f"it has no wait now, so its {waiting} waiting predictions go"

    for field in sorted(state.slices.segments.keys() - set(rules.segments)):
        yield f"the segments by {field} are gone"
        del state.slices.segments[field]
        state.slices.traffic.pop(field, None)
    for field in rules.segments:
        if field not in state.slices.segments:
            yield f"the segments by {field} start with the next prediction"
            state.slices.segments[field] = {}


def refit_slices(model: Model) -> Iterator[str]:
    """The changes to make once they are loaded."""
    old, new = model.state.fingerprint, Fingerprint.of(model.rules)
    model.state.fingerprint = new
    model.archive.fit_to(model.rules.waits, new.windows)
    model.archive.end_all_but(_firing(model), model.state.predictions.last)
    if not model.rules.waits:
        model.waiting.drop_before(model.waiting.end)
    for name in new.windows:
        if name not in old.windows:
            yield f"the window {name} starts afresh, from the pairs that the old windows held"
    if new.learn_from and new.learn_from != old.learn_from:
        yield f"what is usual for it is learned afresh from {iso(new.learn_from)}"
        _learn_from(model, new.learn_from)
    if old.baselines != new.baselines:
        yield "its baseline setting changed, so its alerts and learned baselines start afresh"
        _restart_alerts(model)
    elif new.baselines and old.longest_wait != new.longest_wait:
        yield "its given baseline belongs to another wait now, so its alerts start afresh"
        _restart_alerts(model)


def _firing(model: Model) -> Iterator[Episode]:
    for name in model.scores.firing():
        yield Episode(name, SCORE_DRIFT, None, None)
    for horizon in model.horizons:
        if horizon.labels.change:
            yield Episode(horizon.slices.total.name, LABEL_DRIFT, None, None)
        for number in horizon.slices.by_number:
            for drop in horizon.slices.endings(number):
                yield Episode(drop.stream, drop.kind, drop.of_class, None, measure=drop.measure)


def _restart_alerts(model: Model) -> None:
    model.scores.restart_alerts()
    for horizon in model.horizons:
        horizon.restart_alerts()


def _learn_from(model: Model, time: int) -> None:
    """For a time that has passed. A stored pair does not say which of several versions it is of."""
    model.ledger.forget_pairing()
    for horizon in model.horizons:
        if horizon.state.last_time >= time:
            horizon.learn_from(time, model.slice_registry.sole_version)
