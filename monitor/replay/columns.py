"""Which column holds what: the one that was named, or the one that bears the field's own name."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import structs

from monitor.config.schema import TopicSection, listed
from monitor.decode.fields import Fields
from monitor.engine.settings import Settings
from monitor.replay.request import Request
from monitor.replay.table import ReplayError, Table

_FIELDS = ("id", "score", "label", "model", "version", "time")
_LABEL_FIELDS = ("id", "label", "model", "time")

Names = dict[str, str | tuple[str, ...]]  # by field, where the user gave one


class Columns(NamedTuple):
    """A table's own names for its columns, or None where it has none."""

    id: str | None = None
    label: str | None = None
    model: str | None = None
    version: str | None = None
    time: str | None = None
    scores: tuple[str, ...] = ()  # several: one for each class
    segments: tuple[str, ...] = ()


def segment_fields(settings: Settings) -> list[str]:
    every_rules = (settings.default, *settings.models.values())
    return sorted({segment for rules in every_rules for segment in rules.segments})


def likely_names(request: Request, settings: Settings) -> set[str]:
    """Every name that a header might hold."""
    names = {*_FIELDS, "timestamp", *settings.default.classes, *segment_fields(settings)}
    for name in (*_prediction_names(request).values(), *_label_names(request).values()):
        names.update(name if isinstance(name, tuple) else [name])
    return names


def prediction_columns(
    table: Table, request: Request, settings: Settings, notes: list[str]
) -> Columns:
    names, paired = _prediction_names(request), request.labels is not None
    if "score" not in names and settings.default.classes and not table.find("score"):
        names["score"] = settings.default.classes
    score = names.get("score", "score")
    scores = tuple(
        _require(table, name, "--score")
        for name in (score if isinstance(score, tuple) else [score])
    )
    required = {"id" if paired else "label"} | _given(request.columns).keys()
    every_rules = (settings.default, *settings.models.values())
    if (
        request.until is not None
        or (settings.longest_wait and (paired or request.overrides.wait))
        or any(window.span for rules in every_rules for window in rules.windows)
    ):
        required.add("time")
    # Beside a file of labels, a prediction's `label` is as likely to be the predicted class.
    fields = [f for f in _FIELDS if f != "score" and not (paired and f == "label")]
    return Columns(
        **_find(table, fields, names, required, "--", notes),
        scores=scores,
        segments=tuple(_require(table, name, "--segment") for name in segment_fields(settings)),
    )


def label_columns(table: Table, request: Request, settings: Settings, notes: list[str]) -> Columns:
    names = _label_names(request)
    required = {"id", "label"} | _given(request.label_columns).keys()
    if settings.longest_wait:
        required.add("time")
    found = _find(table, _LABEL_FIELDS, names, required, "--labels-", notes)
    return Columns(**found, scores=(), segments=())


def _given(fields: Fields) -> Names:
    return {field: name for field in _FIELDS if (name := structs.asdict(fields)[field])}


def _configured(sections: TopicSection | list[TopicSection] | None) -> Names:
    """A file has columns and no messages, so of a config's fields only plain paths apply."""
    names = _given(listed(sections)[0].fields) if sections else {}
    return {field: name for field, name in names.items() if isinstance(name, str | tuple)}


def _prediction_names(request: Request) -> Names:
    config, names = request.config, _configured(request.config.predictions)
    if request.labels is None and (label := _configured(config.labels).get("label")):
        names.setdefault("label", label)
    return names | _given(request.columns)


def _label_names(request: Request) -> Names:
    configured = _configured(request.config.labels or request.config.predictions)
    return configured | _given(request.columns) | _given(request.label_columns)


def _find(
    table: Table,
    fields: Collection[str],
    names: Names,
    required: set[str],
    prefix: str,
    notes: list[str],
) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for field in fields:
        name = str(names.get(field, field))
        column = table.find(name)
        if column is None and (field not in required or field not in names):
            column = table.find(field) or (table.find("timestamp") if field == "time" else None)
            if field in names:
                instead = f"so {column!r} stands in" if column else f"and no other for the {field}"
                notes.append(f"{table.name} has no column {name!r}, {instead}.")
        if column is None and field in required:
            raise _missing(table, name, "--label" if field == "label" else prefix + field)
        found[field] = column
    return found


def _require(table: Table, name: str, flag: str) -> str:
    if column := table.find(name):
        return column
    raise _missing(table, name, flag)


def _missing(table: Table, name: str, flag: str) -> ReplayError:
    return ReplayError(
        f"{table.name} has no column {name!r} (it has {table.listing()});"
        f" name the right one with {flag}"
    )
