"""What an import tells its user."""

from collections.abc import Iterator

from monitor.commands.importing.history import Imported
from monitor.engine.snapshot import ModelView
from monitor.engine.wording.figures import describe, finding_in_words, printable, why_no_auc
from monitor.timespan import iso


def summary(imported: Imported) -> Iterator[str]:
    snapshot, handover, rejected, notes = imported
    for model in snapshot.models:
        yield from _model(model, snapshot.clock or 0)
        for episode in snapshot.history[model.name].episodes:
            if not episode.ended:
                yield f"  Firing: {episode.kind} for {describe(episode.stream, episode.of_class)}."
        own = (f for f in snapshot.findings if f.model == model.name and not f.explained_by)
        yield from (f"  {finding_in_words(finding)}" for finding in own)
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
    for stream in model.streams:
        window, baseline = stream.windows[0], stream.drop.baseline
        if stream.name.is_total and window.figures.auc is not None:
            wait = f", wait {stream.name.wait}" if stream.name.wait else ""
            usual = "no baseline yet" if baseline is None else f"baseline {baseline:.3f}"
            yield f"  AUC {window.figures.auc:.3f} (window {window.name}{wait}), {usual}."
