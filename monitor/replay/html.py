"""A replay with its report as one HTML file."""

import time
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET, structs

from monitor.engine.snapshot import ModelView, Snapshot
from monitor.page.document import document
from monitor.page.history import History
from monitor.page.view import View
from monitor.replay.backtest import Outcome, Request, replay
from monitor.replay.table import ReplayError
from monitor.status import SourceStatus, Status

_SLIDING = "10000"


def replay_to_html(request: Request, path: Path) -> Outcome:
    """The outcome is the same as without the report."""
    if not path.parent.is_dir():
        raise ReplayError(f"cannot write {path}: there is no directory {path.parent}")
    if any(path.resolve() == Path(f).resolve() for f in (request.predictions, request.labels) if f):
        raise ReplayError(f"the report would overwrite {path}; give --html another name")
    # The AUC of all pairs so far hardly moves in a drop, so the chart needs a window that slides.
    if needs_sliding := request.overrides.windows is UNSET and request.config.windows == "all":
        request = replace(
            request, config=structs.replace(request.config, windows=["all", _SLIDING])
        )
    recorder = _Recorder()
    outcome = replay(replace(request, on_snapshot=recorder.note))
    try:
        path.write_bytes(recorder.report(outcome, Path(request.predictions).name))
    except OSError as error:
        raise ReplayError(f"cannot write {path}: {error.strerror}") from None
    if not needs_sliding:
        return outcome
    models = [_without_sliding(model) for model in outcome.snapshot.models]
    return replace(outcome, snapshot=structs.replace(outcome.snapshot, models=models))


class _Recorder:
    _last: Snapshot

    def __init__(self) -> None:
        self._history = History()

    def note(self, snapshot: Snapshot) -> None:
        self._history, self._last = self._history.with_snapshot(snapshot), snapshot

    def report(self, outcome: Outcome, file: str) -> bytes:
        counts = structs.replace(self._last.counts, rejected=dict(outcome.rejects.counts))
        snapshot = structs.replace(self._last, counts=counts)
        status = Status(snapshot, SourceStatus(ready=True), time.time_ns() // 1000)
        history = self._history.with_changes(outcome.alert_changes)
        return document(View(status, history, outcome.timed, replay_of=file).as_json())


def _without_sliding(model: ModelView) -> ModelView:
    if [window.name for window in model.streams[0].windows] != ["all", _SLIDING]:
        return model  # it has windows of its own
    streams = [structs.replace(stream, windows=stream.windows[:1]) for stream in model.streams]
    return structs.replace(model, streams=streams)
