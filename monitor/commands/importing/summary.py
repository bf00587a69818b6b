"""What an import tells its user."""

from collections.abc import Iterator

from monitor.commands.importing.history import Imported
from monitor.commands.replay.report import printable
from monitor.drift.detector import AlertState
from monitor.engine.snapshot import ModelView
from monitor.outputs.explain import describe, why_no_auc
from monitor.outputs.explain_labels import why_blind
from monitor.timespan import iso


def summary(imported: Imported) -> Iterator[str]:
    snapshot, handover, rejected, notes = imported
    for model in snapshot.models:
        yield from _model(model, snapshot.clock or 0)
    yield f"The topics take over the predictions at {iso(handover.predictions.time)}."
    for topic, end in handover.labels.items():
        on_topic = f" on {topic!r}" if topic else ""
        yield f"They take over the labels{on_topic} at {iso(end.time)}."
    if rejected:
        yield f"Rejected rows: {rejected:,}."
    yield from map(printable, notes)


def _model(model: ModelView, clock: int) -> Iterator[str]:
    waiting = max(wait.waiting for wait in model.waits)
    yield f"Model {model.name!r}: {model.counts.predictions:,} predictions, {waiting:,} waiting."
    if why := why_no_auc(model, clock):
        yield f"  No AUC yet: {why}."
    if model.blind:
        yield f"  {why_blind(model)}"
    for stream in model.streams:
        window, baseline = stream.windows[0], stream.drop.baseline
        if stream.name.is_total and window.figures.auc is not None:
            wait = f", wait {stream.name.wait}" if stream.name.wait else ""
            usual = "no baseline yet" if baseline is None else f"baseline {baseline:.3f}"
            yield f"  AUC {window.figures.auc:.3f} (window {window.name}{wait}), {usual}."
    alerts = [(stream.name, alert) for stream in model.streams for alert in stream.alerts]
    for name, alert in [*alerts, *((view.name, view.alert) for view in model.score_views)]:
        if alert.state is AlertState.FIRING:
            yield f"  Firing: {alert.kind} for {describe(name)}."
