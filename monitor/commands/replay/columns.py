"""Which column holds what: the one that was named, or the one that bears the field's own name."""

from collections.abc import Collection
from typing import Any

from msgspec import structs

from monitor.commands.replay.request import Request
from monitor.config.rules import segment_fields
from monitor.config.schema import TopicSection, listed
from monitor.decode.fields import LIKELY_WEIGHTS, ONLY_WHEN_NAMED, Fields, FieldSource
from monitor.decode.shapes import RecordSample
from monitor.engine.settings import Settings
from monitor.sources.files.attributes import check_count, columns_named
from monitor.sources.files.table import Columns, InputError, Table, folded

_FIELDS = ("id", "score", "label", "model", "version", "time", "label_delay")
_LABEL_FIELDS = ("id", "label", "model", "time")
_SAMPLES = 200

Names = dict[str, str | tuple[str, ...]]  # by field, where the user gave one


def likely_names(request: Request, settings: Settings) -> set[str]:
    """Every name that a header might hold."""
    names = {*_FIELDS, "timestamp", *settings.default.classes, *segment_fields(settings)}
    for name in (*_prediction_names(request).values(), *_label_names(request).values()):
        names.update(_listed(name), *(each.split(",") for each in _listed(name)))
    return names


def prediction_columns(
    table: Table, request: Request, settings: Settings, notes: list[str]
) -> Columns:
    names, paired = _prediction_names(request), bool(request.labels)
    if "score" not in names and settings.default.classes and not table.find("score"):
        names["score"] = settings.default.classes
    score = names.get("score", "score")
    scores = tuple(_require(table, name, "--score") for name in _listed(score))
    required = {"id" if paired else "label"} | _given(request.columns).keys()
    if (
        request.until is not None
        or (settings.longest_wait and (paired or request.overrides.wait))
        or any(window.span for rules in settings.all_rules for window in rules.windows)
    ):
        required.add("time")
    # Beside a file of labels, a prediction's `label` is as likely to be the predicted class.
    fields = [f for f in _FIELDS if f != "score" and not (paired and f.startswith("label"))]
    fields += [field for field in ONLY_WHEN_NAMED if field in names]
    required.update(ONLY_WHEN_NAMED)
    of_segments = "--segment" if request.overrides.segments else "the config's `segments`"
    columns = Columns(
        **_find(table, fields, names, required, "--", notes),
        missed_wait=table.find("missed_wait"),
        wait=table.find("wait") if table.find("label_delay") else None,
        scores=scores,
        segments={name: _require(table, name, of_segments) for name in segment_fields(settings)},
    )
    if columns.wait and columns.time and table.first(columns.time) is None:
        columns = columns._replace(time=None)  # These are the pairs of files that had no times.
    for name in table.columns:
        if "weight" not in names and folded(name) in LIKELY_WEIGHTS and name not in columns.names:
            note = f"The column {name!r} is not used; if it holds sample weights, give --weight."
            if note not in notes:
                notes.append(note)
    if not paired and _section(request.config.labels).where:
        notes.append("To pick labels from this file by `where`, give it as --labels too.")
    columns = _with_section(columns, table, request.config.predictions, notes)
    columns = _with_attributes(columns, table, request, settings, notes)
    sample = None if settings.default.classes else sample_of(table, columns)
    if sample and sample.is_one_hot_pair:
        notes.append(f"The labels of {table.name} look one-hot, so the second class is positive.")
        return columns._replace(scores=(f"{scores[0]}[1]",), label=f"{columns.label}[1]")
    return columns


def _with_attributes(
    columns: Columns, table: Table, request: Request, settings: Settings, notes: list[str]
) -> Columns:
    """A pattern takes no column that is read as a field, nor labels that go unread."""
    used, found = [*columns.names, own_label(table, request)], dict[str, str]()
    for path in dict.fromkeys(path for rules in settings.all_rules for path in rules.attributes):
        own = columns_named(table, path, used)
        if not own and request.overrides.attributes and path != "*":
            raise _missing(table, path, "--attribute")
        note = f"No column is there for the attribute {path!r} in some files, such as"
        if not own and not any(each.startswith(note) for each in notes):
            notes.append(f"{note} {table.name}.")
        found |= own
    check_count(table, found, settings.limits.attributes)
    return columns._replace(attributes=found)


def sample_of(table: Table, columns: Columns) -> RecordSample | None:
    if len(columns.scores) > 1 or columns.row_suffix is not None:
        return None
    id, label = next(iter(columns.ids), ""), columns.label or ""
    records = table.samples([*filter(None, [id, *columns.scores, label])], _SAMPLES)
    return RecordSample(records, id, columns.scores[0], label)


def label_columns(table: Table, request: Request, settings: Settings, notes: list[str]) -> Columns:
    names = _label_names(request)
    required = {"id", "label"} | _given(request.label_columns).keys()
    if settings.longest_wait:
        required.add("time")
    found = _find(table, _LABEL_FIELDS, names, required, "--labels-", notes)
    return _with_section(Columns(**found), table, request.config.labels, notes)


def own_label(table: Table, request: Request) -> str | None:
    """The column in which a table of predictions has labels, beside a file of them."""
    name = str(_label_names(request).get("label", "label"))
    return next((column for column in table.columns if folded(column) == folded(name)), None)


def check_ids(predictions: Columns, labels: Columns) -> None:
    if max(len(predictions.ids), 1) != max(len(labels.ids), 1):
        raise InputError(
            f"the predictions' id is {[*predictions.ids]} and the labels' is {[*labels.ids]};"
            " give both the same number of parts, with --id and --labels-id"
        )


def _listed(name: str | tuple[str, ...]) -> tuple[str, ...]:
    return name if isinstance(name, tuple) else (name,)


def _given(fields: Fields) -> Names:
    """A field that is only a constant has the empty name."""
    return {
        field: (name.path or "") if isinstance(name, FieldSource) else name
        for field, name in structs.asdict(fields).items()
        if name is not None
    }


def _section(sections: TopicSection | list[TopicSection] | None) -> TopicSection:
    return listed(sections)[0] if sections else TopicSection(topic="none")


def _prediction_names(request: Request) -> Names:
    names = _given(_section(request.config.predictions).fields)
    label = _given(_section(request.config.labels).fields).get("label")
    if not request.labels and label:
        names.setdefault("label", label)
    return names | _given(request.columns)


def _label_names(request: Request) -> Names:
    configured = _given(_section(request.config.labels or request.config.predictions).fields)
    return configured | _given(request.columns) | _given(request.label_columns)


def _with_section(
    columns: Columns,
    table: Table,
    sections: TopicSection | list[TopicSection] | None,
    notes: list[str],
) -> Columns:
    """Adds what the config says of the topic that this file stands for."""
    section, where = _section(sections), {}
    if len(listed(sections)) > 1:
        notes.append(f"{table.name} was read by the first of the config's entries for its feed.")
    for path, values in section.where.items():
        if column := table.find(path):
            where[column] = values
        else:
            notes.append(f"{table.name} has no column {path!r}, so `where` does not apply to it.")
    in_full = {
        f: s for f, s in structs.asdict(section.fields).items() if isinstance(s, FieldSource)
    }
    return columns._replace(
        where=where,
        constants={f: s.constant for f, s in in_full.items() if s.constant is not None},
        row_suffix=in_full["id"].row_suffix if "id" in in_full else None,
    )


def _find(
    table: Table,
    fields: Collection[str],
    names: Names,
    required: set[str],
    prefix: str,
    notes: list[str],
) -> dict[str, Any]:
    def one(field: str, name: str) -> str | None:
        column = table.find(name)
        if column is None and (field not in required or field not in names):
            column = table.find(field) or (table.find("timestamp") if field == "time" else None)
            if field in names:
                instead = f"so {column!r} stands in" if column else f"and no other for the {field}"
                notes.append(f"{table.name} has no column {name!r}, {instead}.")
        if column is None and field in required:
            raise _missing(table, name, "--label" if field == "label" else prefix + field)
        return column

    def parts(field: str, given: str | tuple[str, ...]) -> tuple[str, ...]:
        """A comma parts two names, unless a column has it in its own."""
        split: list[str] = []
        for name in _listed(given):
            split += [name] if table.find(name) else name.split(",")
        lacking = [part for part in split if not table.find(part)][:1]
        return tuple(filter(None, (one(field, part) for part in lacking or split)))

    found: dict[str, Any] = {}
    for field in fields:
        name = names.get(field, field)
        if name == "":  # The field is only a constant.
            continue
        if field == "id":
            found["ids"] = parts(field, name)
        elif field == "time":
            columns = parts(field, name)
            if len(columns) > 2:
                raise InputError(f"{prefix}time takes one column, or a date and a time of day")
            found |= zip(("time", "time_of_day"), columns, strict=False)
        else:
            found[field] = one(field, str(name))
    return found


def _require(table: Table, name: str, flag: str) -> str:
    if column := table.find(name):
        return column
    raise _missing(table, name, flag)


def _missing(table: Table, name: str, flag: str) -> InputError:
    return InputError(
        f"{table.name} has no column {name!r} (it has {table.listing()});"
        f" name the right one with {flag}"
    )
