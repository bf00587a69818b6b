"""Runs files through the engine: open, stage, sort, count."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from monitor.commands.replay.doubts import doubts
from monitor.commands.replay.notes import on_labels, on_ranking, on_shadows
from monitor.commands.replay.pairs import PairsFile
from monitor.commands.replay.paths import check_output, inputs_of
from monitor.commands.replay.playback import play
from monitor.commands.replay.reading import Files, require_times
from monitor.commands.replay.request import Request
from monitor.commands.replay.rules import final_settings, provisional_settings
from monitor.engine.attributes import TIME
from monitor.engine.history.export import DELAY
from monitor.engine.settings import ENDLESS, Settings
from monitor.engine.snapshot import Snapshot
from monitor.net.urls import Location
from monitor.sources.files.merge import combined
from monitor.sources.files.workspace import workspace

__all__ = ["Outcome", "Request", "replay"]


@dataclass(frozen=True)
class Outcome:
    """What a replay found: the engine's last snapshot, and what is known of the files."""

    snapshot: Snapshot
    rejected: Counter[str]  # by reason
    bad_rows: list[str]  # the first few of each file
    timed: bool
    notes: list[str]  # on how the files were understood
    rows: dict[Location, tuple[int, int]]  # in each file, and how many of those were rejected
    doubts: list[str]  # those of the notes that put the figures in doubt


def replay(request: Request) -> Outcome:
    notes: list[str] = []
    request = replace(request, config=structs.replace(request.config, export=None))
    if isinstance(request.pairs, Path):
        check_output(request.pairs, "--pairs", inputs_of(request, None))
    provisional = provisional_settings(request)
    with workspace() as space, ExitStack() as opened:
        files = Files(request, provisional, space)
        if request.by:
            require_times(files.predictions, "--by needs times")
        if not (files.timed or files.is_shuffled):
            name = files.predictions[0].table.name
            notes.append(f"{name} has no time column: row order is time order.")
        if provisional.longest_wait and not files.joins:
            notes.append("Each row holds its own label, so there is nothing to wait for.")
        elif provisional.longest_wait:
            require_times(files.sources, "a wait needs times")
        settings = final_settings(request, files)
        predictions = files.scored(settings)
        labels = files.sorted_labels(settings, predictions, files.source_of)
        pairs = None
        if request.pairs:
            pairs = PairsFile(request.pairs, space, _made_up(files, settings))
            opened.callback(pairs.close)
        snapshot = play(request, settings, predictions, combined(labels) if labels else None, pairs)

        files.check(snapshot)
        if pairs:
            pairs.finish()
        doubted = doubts(settings, files)
        notes = [*files.notes, *notes, *doubted, *on_ranking(settings, snapshot)]
        notes += [*on_shadows(settings, snapshot), *on_labels(settings, snapshot, files)]
        return Outcome(
            snapshot, files.rejected, files.bad_rows, files.timed, notes, files.sizes, doubted
        )


def _made_up(files: Files, settings: Settings) -> list[str]:
    """Without times the rows' order stands in for them, and without a wait labels go first."""
    if not files.timed:
        return [TIME, DELAY]
    return [DELAY] if settings.longest_wait == ENDLESS.micros else []
