"""Stages a file of messages, through the decoder that reads Kafka's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.decode.decoder import Decoder, Headers, Json, Message, Selection
from monitor.decode.fields import ONLY_WHEN_NAMED, Fields, FieldSource, getter
from monitor.decode.json_text import parse_json
from monitor.decode.packing import Cells
from monitor.decode.route import Steps
from monitor.decode.values import LONGEST_NAME, Rejected, as_text
from monitor.engine.batch import Batch, Feed, Keys, Kind, Names, Reason
from monitor.engine.settings import Settings
from monitor.sources.files.attributes import AttributeCells, check_count
from monitor.sources.files.sql import Cell
from monitor.sources.files.staging import Staged
from monitor.sources.files.table import RAGGED_ROW, Columns, Spelling, Table
from monitor.sources.files.times import at_time_of_day, with_odd_times, with_times
from monitor.sources.files.workspace import Workspace
from monitor.stats.arrays import Ints, Mask

_DATE_AND_TIME = "@date and time"  # Two columns are joined by a tab in this field.


class _CsvRows(Json):
    """The rows of a text table as JSON, among which a ragged one stands as a marker."""

    def value(self, data: bytes, headers: Headers) -> Any:
        if data == RAGGED_ROW:
            raise Rejected(Reason.RAGGED)
        return parse_json(data)


class _InTwoColumns(Json):
    """The decoder takes a time from one field, so this adds one that holds both parts."""

    def __init__(self, format: Json, date: str, time_of_day: str) -> None:
        self._format, self._parts = format, (getter(date), getter(time_of_day))

    def value(self, data: bytes, headers: Headers) -> Any:
        value = self._format.value(data, headers)
        for record in value if type(value) is list else [value]:
            if type(record) is dict:
                record[_DATE_AND_TIME] = "\t".join(str(get(record, "")) for get in self._parts)
        return value


def stage_messages(
    space: Workspace, table: Table, columns: Columns, spelling: Spelling, settings: Settings
) -> Staged:
    name, attributes = "", dict[str, int]()
    for arrays in _decoded(table, columns, settings, attributes):
        space.database.register("decoded", arrays)
        texts = ", ".join(f"{n}::VARCHAR AS {n}" for n, a in arrays.items() if a.dtype == object)
        rows = f"""
            SELECT * REPLACE ({texts}), if(kind = {Kind.REJECT}, label::VARCHAR, NULL) AS fault
            FROM decoded"""
        if not name:
            name = space.new_table(rows)
            continue
        for column in (column for column in arrays if column.startswith("attribute")):
            kind = "VARCHAR" if arrays[column].dtype == object else "DOUBLE"
            space.database.execute(f"ALTER TABLE {name} ADD COLUMN IF NOT EXISTS {column} {kind}")
        space.database.execute(f"INSERT INTO {name} BY NAME {rows}")
    # An attribute has the name that was asked for, in whatever case the file has it.
    asked = {path: name for name, path in columns.attributes.items()}
    cells = {
        asked.get(path, path): AttributeCells(f"attribute{n}", f"attribute_text{n}")
        for path, n in attributes.items()
    }
    if not columns.time:
        return Staged(name, "row", cells)
    moment = Cell("moment")
    if columns.time_of_day:
        moment = at_time_of_day("split_part(moment, chr(9), 1)", "split_part(moment, chr(9), 2)")
    timed = space.new_table(f"FROM {with_times(name, moment, spelling.time_format)}")
    space.database.execute(f"DROP TABLE {name}")
    read = with_odd_times(space, timed, spelling.time_format, table.place)
    return Staged(timed if read == timed else space.new_table(f"FROM {read}"), "row", cells)


def _decoded(
    table: Table, columns: Columns, settings: Settings, attributes: dict[str, int]
) -> Iterator[dict[str, Any]]:
    """Ids stay text, as in other files. So do times, which a file may spell in more ways than a
    topic. Admission waits for the final settings, which depend on what the files hold.

    `attributes` gains the number of each attribute that is found.
    """
    ids, moments = [""], [""]

    def as_places(texts: list[str]) -> Keys:
        places = np.arange(len(ids), len(ids) + len(texts), dtype=np.uint64)
        ids.extend(texts)
        places[~np.fromiter(map(bool, texts), bool)] = 0
        return np.column_stack([places, places])

    def as_texts(cells: Cells) -> tuple[Ints, Mask]:
        places = np.arange(len(moments), len(moments) + len(cells.values))[cells.of_row]
        moments.extend(as_text(value, LONGEST_NAME) or repr(value) for value in cells.values)
        return places, np.zeros(len(places), bool)

    format = _CsvRows() if table.is_text else Json()
    if columns.time and columns.time_of_day:
        format = _InTwoColumns(format, columns.time, columns.time_of_day)
    segments = tuple(columns.segments.values())
    paths = tuple(columns.attributes.values())
    decoder = Decoder(
        replace(
            settings,
            default=replace(settings.default, segments=segments, attributes=paths),
            models={name: replace(r, attributes=paths) for name, r in settings.models.items()},
        ),
        selections=_selections(columns),
        format=format,
        steps=Steps(as_places, as_texts, lambda batch, settings: batch),
    )
    width = max(len(rules.targets) for rules in settings.all_rules)

    def arrays(batch: Batch, rows: Ints) -> dict[str, Any]:
        names = {"label": batch.label, "model": batch.model, "version": batch.version}
        names |= {f"segment{n}": batch.segment(path) for n, path in enumerate(segments)}
        names["id"] = Names(batch.id[:, 0].astype(np.int32), ids)
        names["moment"] = Names(batch.time.astype(np.int32), moments)
        scores = list(batch.score.T[:width])
        while len(scores) < width:
            scores.append(np.full(len(batch), np.nan))
        optional = {"weight": batch.optional("weight", 1.0)} if columns.has("weight") else {}
        if columns.has("group"):
            optional["group_key"] = batch.optional("group", np.uint64(0))
        carried = batch.carried()
        for name, (numbers, codes, texts) in carried.columns(carried.names).items():
            place = attributes.setdefault(name, len(attributes))
            optional[f"attribute{place}"] = numbers
            optional[f"attribute_text{place}"] = np.array(texts, object)[codes]
        check_count(table, attributes, settings.limits.attributes)
        return {
            **optional,
            "row": rows,
            "kind": batch.kind,
            "delay": batch.delay,
            **{f"score{n}": score for n, score in enumerate(scores)},
            **{name: np.array(each.values, object)[each.codes] for name, each in names.items()},
        }

    yield arrays(Batch.concat([]), np.empty(0, np.int64))
    done = 0
    for lines in table.messages(columns):
        messages = [Message(0, 0, line) for line in lines]
        while messages:
            batch, counts, _ = decoder.decode(messages)
            rows = np.arange(done, done + len(counts)).repeat(counts)
            # A label that is not there yet has no time either.
            wanted = batch.label.map(bool, bool) | bool(columns.scores)
            yield arrays(batch[wanted], rows[wanted])
            done += len(counts)
            del messages[: len(counts)], ids[1:], moments[1:]


def _selections(columns: Columns) -> list[Selection]:
    named = "label", "model", "version", "label_delay", *ONLY_WHEN_NAMED
    sources: dict[str, Any] = {field: getattr(columns, field) for field in named}
    sources["id"] = id = columns.ids if len(columns.ids) > 1 else next(iter(columns.ids), None)
    for field in sources.keys() & columns.constants:
        sources[field] = FieldSource(sources[field], columns.constants[field])
    if columns.row_suffix is not None:
        sources["id"] = FieldSource(str(id or "id"), row_suffix=columns.row_suffix)
    has_labels, scores, where = sources["label"], columns.scores, columns.where
    sources["label"] = has_labels or FieldSource(constant="")
    time = _DATE_AND_TIME if columns.time_of_day else columns.time
    fields = Fields(**sources, time=time, score=scores[0] if len(scores) == 1 else scores)
    if not (scores and has_labels):
        return [Selection(Feed.PREDICTIONS if scores else Feed.LABELS, fields, where)]
    # As on a shared topic, a message with a label and no score is a label.
    scored = Selection(Feed.PREDICTIONS, fields, where)
    if not where:
        return [scored, Selection(Feed.LABELS, fields, where)]
    return [Selection(Feed.LABELS, fields, {**where, **dict.fromkeys(scores)}), scored]
