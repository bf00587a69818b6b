"""A replay with its report as one HTML file."""

import time
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET, structs

from monitor.commands.replay.about import (
    about,
    counted_in_words,
    has_many_uncounted,
    name_of,
    rejects_in_words,
    without_directories,
)
from monitor.commands.replay.backtest import Outcome, Request, replay
from monitor.commands.replay.paths import check_output, inputs_of
from monitor.commands.replay.terminal import report_as_text
from monitor.engine.snapshot import ModelView
from monitor.engine.wording.timescale import Timescale
from monitor.outputs.page.document import document
from monitor.outputs.page.view import Replayed, View
from monitor.sources.files.table import InputError
from monitor.status import SourceStatus, Status

_SLIDING = "10000"


def replay_to_html(request: Request, path: Path, config: Path | None) -> Outcome:
    check_output(path, "--html", inputs_of(request, config))
    outcome, page = replay_with_page(request)
    try:
        path.write_bytes(page)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return outcome


def replay_with_page(request: Request) -> tuple[Outcome, bytes]:
    """The outcome is the same as without the page."""
    config = request.config
    # The AUC of all pairs so far hardly moves in a drop, so the chart needs a window that slides.
    needs_sliding = request.overrides.windows is UNSET and config.windows == "all"
    if needs_sliding:
        config = structs.replace(config, windows=["all", _SLIDING])
    outcome = replay(replace(request, config=config, charts=True))
    snapshot = outcome.snapshot
    models = [*map(_without_sliding, snapshot.models)] if needs_sliding else snapshot.models
    periods = snapshot.periods if request.by else []
    snapshot = structs.replace(snapshot, models=models, periods=periods)
    return replace(outcome, snapshot=snapshot), _report(outcome, request)


def _report(outcome: Outcome, request: Request) -> bytes:
    counts = structs.replace(outcome.snapshot.counts, rejected=dict(outcome.rejected))
    snapshot = structs.replace(outcome.snapshot, counts=counts)
    status = Status(snapshot, SourceStatus(ready=True), time.time_ns() // 1000)
    file, others = name_of(request.predictions[0], request), len(request.predictions) - 1
    replayed = Replayed(
        file=f"{file} and {others} more" if others else file,
        notes=[*outcome.notes, *outcome.bad_rows],
        timescale=Timescale.of(snapshot, outcome.timed),
        about=about(request, outcome, status.taken_at),
        rejects=rejects_in_words(request, outcome),
        uncounted=counted_in_words(outcome) if has_many_uncounted(outcome) else "",
        doubts=outcome.doubts,
        redact=without_directories(request),
    )
    plain = replayed.redact(report_as_text(outcome))
    return document(View(status, replayed).as_json(), plain)


def _without_sliding(model: ModelView) -> ModelView:
    if [window.name for window in model.streams[0].windows] != ["all", _SLIDING]:
        return model  # The model has windows of its own.
    streams = [structs.replace(stream, windows=stream.windows[:1]) for stream in model.streams]
    return structs.replace(model, streams=streams)
