"""Runs files through the engine."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import UNSET, structs

from monitor.config.rules import blaming, build_settings, spelling
from monitor.config.schema import Config, ModelSection, listed
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields
from monitor.engine.engine import Engine
from monitor.engine.events import Label, Prediction
from monitor.engine.settings import USUAL_LABELS, ModelRules, Settings
from monitor.engine.snapshot import AlertChange, Snapshot
from monitor.replay.inputs import (
    Rejects,
    find_columns,
    label_spellings,
    missing_column,
    read_events,
)
from monitor.replay.table import ReplayError, Table
from monitor.store.rocks import scratch_store
from monitor.timespan import DAY, Span

_BATCH = 20_000
_SNAPSHOTS = 200
# Without --wait every label counts: the labels go first, under a wait that nothing outlasts.
_ENDLESS = Span(10_000 * 366 * DAY, "")


@dataclass(frozen=True)
class Request:
    predictions: Path
    labels: Path | None = None
    config: Config = field(default_factory=lambda: Config(windows="all"))
    columns: Fields = field(default_factory=Fields)
    overrides: ModelSection = field(default_factory=ModelSection)
    until: int | None = None
    on_snapshot: Callable[[Snapshot], None] | None = None  # at about 200 points, and at the end


@dataclass(frozen=True)
class Outcome:
    snapshot: Snapshot
    alert_changes: list[AlertChange]
    rejects: Rejects
    timed: bool


def replay(request: Request) -> Outcome:
    table = Table(request.predictions)
    label_table = Table(request.labels) if request.labels else table
    paired = request.labels is not None
    configured = build_settings(request.config).longest_wait > 0
    waits = request.overrides.wait is not UNSET or (paired and configured)
    fields, label_fields = _columns(request, table, label_table, waits)
    settings = _settings(request, _with_negative(request, label_table, label_fields))
    if not waits:
        settings = _with_waits(settings, (_ENDLESS,) if paired else ())
    settings = replace(settings, timed=fields.time is not None)
    _check(request, settings, table)

    rejects = Rejects()
    decoder = Decoder(settings, fields, label_fields if waits and not paired else None)
    predictions = read_events(table, decoder, fields, rejects)
    if not predictions:
        raise ReplayError("\n  ".join([f"{table.path} has no usable row", *rejects.examples]))
    labels = []
    if paired:
        labels = read_events(
            label_table, Decoder(settings, None, label_fields), label_fields, rejects
        )
        if not labels and rejects.counts:
            raise ReplayError(
                "\n  ".join([f"{label_table.path} has no usable row", *rejects.examples])
            )
    if request.until is not None:
        predictions = [event for event in predictions if event.time <= request.until]
        labels = [e for e in labels if e.time <= request.until or not label_fields.time]
    endless = paired and not waits
    if endless:
        for label in labels:
            label.time = predictions[0].time - 1 if predictions else 0
    events = list(heapq.merge(predictions, labels, key=attrgetter("time")))
    end = request.until if request.until is not None else events[-1].time
    snapshot, changes = _run(settings, events, end + 1, endless, request.on_snapshot)
    return Outcome(snapshot, changes, rejects, settings.timed)


def _run(
    settings: Settings,
    events: list[Prediction | Label],
    end: int,
    endless: bool,
    on_snapshot: Callable[[Snapshot], None] | None,
) -> tuple[Snapshot, list[AlertChange]]:
    size = min(_BATCH, len(events) // _SNAPSHOTS + 1) if on_snapshot else _BATCH
    batches = [events[start : start + size] for start in range(0, len(events), size)]
    steps: list[tuple[list[Prediction | Label], int | None]] = [(batch, None) for batch in batches]
    shift = endless * _ENDLESS.micros
    if endless:
        times = [event.time for event in events if isinstance(event, Prediction)]
        steps += [([], time + shift) for time in times[:: len(times) // _SNAPSHOTS + 1]]
    with scratch_store() as store:
        engine = Engine(settings, store)
        for batch, now in [*steps, ([], end + shift)]:
            engine.add(batch, now)
            while engine.settle():
                store.write(engine.take_changes())
            store.write(engine.take_changes())
            if on_snapshot and (now or not endless):
                on_snapshot(structs.replace(engine.snapshot(), clock=(engine.clock or 0) - shift))
        return engine.snapshot(), engine.take_alert_changes()


def _settings(request: Request, overrides: ModelSection) -> Settings:
    settings = build_settings(request.config, overrides)
    return _for_every_model(settings, lambda r: {"segments": tuple(s.lower() for s in r.segments)})


def _with_waits(settings: Settings, waits: tuple[Span, ...]) -> Settings:
    return _for_every_model(settings, lambda _: {"waits": waits})


def _for_every_model(
    settings: Settings, changes: Callable[[ModelRules], dict[str, Any]]
) -> Settings:
    models = {name: replace(rules, **changes(rules)) for name, rules in settings.models.items()}
    return replace(
        settings, default=replace(settings.default, **changes(settings.default)), models=models
    )


def _columns(
    request: Request, table: Table, label_table: Table, waits: bool
) -> tuple[Fields, Fields]:
    flags = {name: column for name, column in structs.asdict(request.columns).items() if column}
    config, paired = request.config, request.labels is not None
    fields = structs.replace(config.predictions.fields if config.predictions else Fields(), **flags)
    label_fields = (
        structs.replace(config.labels.fields, **flags) if config.labels and paired else fields
    )
    joining = {"id", "time"} if waits else {"id"} if paired else set()
    if paired:
        fields = structs.replace(fields, label=None)
    classes = build_settings(
        config, ModelSection(classes=request.overrides.classes)
    ).default.classes
    if classes and fields.score is None and "score" not in table.columns:
        fields = structs.replace(fields, score=classes)
    return (
        find_columns(table, fields, {"score"} | joining | flags.keys() & {"id", "time"}),
        find_columns(label_table, label_fields, {"label"} | joining),
    )


def _with_negative(request: Request, table: Table, fields: Fields) -> ModelSection:
    """With the positive class named, the one other value in the file is the negative class."""
    overrides = request.overrides
    if overrides.positive is UNSET or overrides.negative is not UNSET:
        return overrides
    with blaming("--positive"):
        positive = {spelling(value) for value in listed(overrides.positive)}
    others = label_spellings(table, fields) - positive
    if len(others) == 1:
        return structs.replace(overrides, negative=others.pop())
    if unknown := sorted(others - USUAL_LABELS.keys()):
        shown = ", ".join(map(repr, unknown[:10]))
        raise ReplayError(
            f"{table.path} has other labels too ({shown}); name the negative ones with --negative"
        )
    return overrides


def _check(request: Request, settings: Settings, table: Table) -> None:
    for rules in (settings.default, *settings.models.values()):
        for segment in rules.segments:
            if segment not in table.columns:
                raise missing_column(table, segment, "--segment")
        needs_time = request.until is not None or any(window.span for window in rules.windows)
        if needs_time and not settings.timed:
            raise missing_column(table, "time", "--time")
