"""The engine's settings, fitted to what the files turned out to hold."""

from dataclasses import replace

from msgspec import UNSET, structs

from monitor.commands.replay.reading import Files
from monitor.commands.replay.request import Request
from monitor.config.rules import blaming, build_settings, segment_fields, spelling
from monitor.config.schema import ModelSection, listed
from monitor.engine.settings import ENDLESS, USUAL_LABELS, Limits, Settings
from monitor.sources.files.cells import MISSING
from monitor.sources.files.table import InputError
from monitor.timespan import NEVER

_MOST_SEGMENT_VALUES = 1000


def provisional_settings(request: Request) -> Settings:
    """Give the settings that read the files, when the negative class may not be known yet."""
    overrides = request.overrides
    if overrides.positive is not UNSET and overrides.negative is UNSET:
        overrides = structs.replace(overrides, negative="any other label")
    return _settings(request, overrides)


def reading_settings(request: Request, files: Files) -> Settings:
    return _settings(request, _with_negative(request.overrides, files))


def _settings(request: Request, overrides: ModelSection) -> Settings:
    settings = build_settings(request.config, overrides, request.columns)
    return replace(settings, exports=settings.exports or request.pairs is not None)


def final_settings(request: Request, files: Files) -> Settings:
    settings = reading_settings(request, files)
    if not (files.joins and settings.longest_wait):
        waits = (ENDLESS,) if files.joins else ()
        settings = replace(
            settings,
            default=replace(settings.default, waits=waits),
            models={name: replace(rules, waits=waits) for name, rules in settings.models.items()},
        )
    return replace(settings, limits=_limits(settings, files), timed=files.timed, live=False)


def _limits(settings: Settings, files: Files) -> Limits:
    """A backtest has every segment, or refuses to start."""
    most = max(settings.limits.segment_values, _MOST_SEGMENT_VALUES)
    for field in segment_fields(settings):
        values = set[str]().union(*(file.segment_values(field) for file in files.predictions))
        if len(values) > most:
            raise InputError(
                f"the segment {field} has {len(values):,} values, and a replay takes {most:,}."
                " Split by a coarser column, or raise `limits.segment_values` in a config"
            )
    # One more is for the rows without a value.
    return replace(settings.limits, segment_values=most + 1, shown_windows=NEVER)


def _with_negative(overrides: ModelSection, files: Files) -> ModelSection:
    """With the positive class named, the one other value in the file is the negative class."""
    if overrides.positive is UNSET or overrides.negative is not UNSET:
        return overrides
    with blaming("--positive"):
        positive = {spelling(value) for value in listed(overrides.positive)}
    spellings = {text for file in files.labels for text in file.spellings}
    others = spellings - positive - files.provisional.pending_labels
    if any(file.table.is_text for file in files.labels):
        others -= MISSING
    if len(others) == 1:
        return structs.replace(overrides, negative=others.pop())
    if others - USUAL_LABELS.keys():
        shown = ", ".join(map(repr, sorted(others)[:10]))
        if positive.isdisjoint(spellings):
            problem = f"no label that --positive names (it has {shown})"
        else:
            problem = f"other labels too ({shown}); name the negative ones with --negative"
        name = next(file.table.name for file in files.labels if others.intersection(file.spellings))
        raise InputError(f"{name} has {problem}")
    return overrides
