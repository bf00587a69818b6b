"""Reads a table of cells once, into a DuckDB table that has a column for each field.

| column | content |
|---|---|
| `kind` | PREDICTION, JOINED, LABEL or LATE; NULL for a row to pass over, such as an empty one |
| `fault` | the reason why the row is bad, or NULL |
| `time` | in microseconds, if the file has times |
| `id` | its plain text, which is empty if there is none |
| `delay` | as in a batch, if the file states the delays of its labels |
| `score0` and on, `weight` | NULL where there is no number |
| `group_key`, `group_name` | as a batch's `group`, and its text, if one is named |
| `label`, `model`, `version`, `segment0` and on | text as the file spells it, if it has them |
| `attribute0` and on, `attribute_text0` and on | an attribute's number, or else its text |
| `odd_time`, `odd_weight`, `odd_score0` and on | the text of a cell in an unusual spelling |
"""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple

from monitor.decode.columns import LONGEST_DELAY
from monitor.decode.fields import Where, wanted_texts
from monitor.decode.values import (
    ID_SEPARATOR,
    LONGEST_ID,
    LONGEST_NAME,
    UUID,
    UUID_LENGTH,
    plain_text,
)
from monitor.engine.batch import ASSUMED, UNSTATED, Kind, Reason
from monitor.sources.files import cells
from monitor.sources.files.attributes import AttributeCells, typed
from monitor.sources.files.cell_table import CellTable
from monitor.sources.files.sql import Cell, is_blank, literal, matches, trimmed
from monitor.sources.files.table import Columns, Spelling
from monitor.sources.files.times import at_time_of_day, with_odd_times, with_times
from monitor.sources.files.workspace import Workspace
from monitor.timespan import SECOND

_TOTALS = ("Total", "TOTAL", "Grand Total")  # A row of totals has one of these as its id.


class Staged(NamedTuple):
    """A DuckDB table that holds one file's rows, in the columns above."""

    name: str
    row: str  # This column holds each row's number in its file.
    attributes: Mapping[str, AttributeCells] = MappingProxyType({})

    def select(self, condition: str) -> str:
        numbered = "*" if self.row == "row" else f"*, {self.row} AS row"
        return f"SELECT {numbered} FROM {self.name} WHERE {condition}"

    def relation(self, condition: str = "true") -> str:
        return f"({self.select(condition)})"

    def of(self, space: Workspace, query: str) -> "Staged":
        """A table of the same columns, from a query that has the rows' numbers."""
        return self._replace(name=space.new_table(query), row="row")


def staged_attributes(
    space: Workspace, table: str, names: Collection[str]
) -> dict[str, AttributeCells]:
    """Most attributes have only numbers or only texts, and the empty column is not fetched."""
    pairs = [(f"attribute{n}", f"attribute_text{n}") for n in range(len(names))]
    listed = ", ".join(
        f"if(count({column}), '{column}', NULL)" for pair in pairs for column in pair
    )
    [used] = space.rows(f"SELECT {listed} FROM {table}") if pairs else [()]
    return dict(zip(names, map(AttributeCells, used[::2], used[1::2]), strict=True))


def stage_cells(space: Workspace, table: CellTable, columns: Columns, spelling: Spelling) -> Staged:
    """The usual spellings are read in this one pass. Only a file with others takes a second."""
    name = space.new_table(_first_pass(space, table, columns, spelling))
    staged = Staged(name, "rowid", staged_attributes(space, name, columns.attributes))
    relation = plain = staged.relation()
    if columns.time:
        relation = with_odd_times(space, relation, spelling.time_format, table.place)
    numbers = [f"score{n}" for n in range(len(columns.scores))]
    if columns.weight:
        numbers.append("weight")
    unread = " OR ".join(f"{number} IS NULL AND odd_{number} != ''" for number in numbers)
    if table.is_text and numbers and space.rows(f"SELECT 1 FROM {plain} WHERE {unread} LIMIT 1"):
        decimal = spelling.decimal or cells.decimal_mark(space, plain, numbers, table.place)
        for number in numbers:
            relation = cells.with_odd_numbers(space, relation, number, decimal)
    return staged if relation == plain else staged.of(space, f"FROM {relation}")


def _first_pass(space: Workspace, table: CellTable, columns: Columns, spelling: Spelling) -> str:
    # The file's columns are renamed first, so that none can be taken for one of ours.
    cell = {name: Cell(f"cell{n}", table.cell(name).type) for n, name in enumerate(columns.names)}
    renamed = "".join(f", {table.cell(name).sql} AS {own.sql}" for name, own in cell.items())
    relation = f"""(
        SELECT {table.is_empty} AS is_empty, {table.is_ragged} AS is_ragged {renamed}
        FROM {table.relation}
    )"""

    def text(field: str, name: str | None) -> str:
        own = "NULL::VARCHAR"
        if name:
            own = cell[name].id if field in ("id", "group") else cell[name].text
        if field not in columns.constants:
            return own
        return f"if({is_blank(own)}, {literal(plain_text(columns.constants[field]))}, {own})"

    names = {f: text(f, getattr(columns, f)) for f in ("label", "model", "version")}
    names |= {f"segment{n}": cell[name].text for n, name in enumerate(columns.segments.values())}
    parts = {
        f"id{n}": _id_part(space, text("id", name), cell.get(name), table.is_text)
        for n, name in enumerate(columns.ids or [""])
    }
    values = names | parts
    if columns.has("label_delay"):
        values["delay"] = _delay(Cell(text("label_delay", columns.label_delay)), table.is_text)
        if columns.wait:  # Without a wait, no label can have been assumed for lack of one.
            is_unstated = f"{is_blank(cell[columns.wait].text)} AND {values['delay']} = {ASSUMED}"
            values["delay"] = f"if({is_unstated}, {UNSTATED}, {values['delay']})"
    scores = {f"score{n}": cell[name] for n, name in enumerate(columns.scores)}
    numbers = scores | ({"weight": cell[columns.weight]} if columns.weight else {})
    for name, own in numbers.items():
        values[name] = "NULL::DOUBLE" if table.is_text and spelling.decimal == "," else own.number
    if "weight" in columns.constants:
        given, constant = numbers.get("weight", Cell("NULL")), Cell(text("weight", None)).number
        values["weight"] = f"if({is_blank(given.text)}, {constant}, {values.get('weight', 'NULL')})"
    if columns.has("group"):
        group = text("group", columns.group)
        values["group_name"] = _id_part(space, group, cell.get(columns.group or ""), table.is_text)
    of_attributes = [(column, cell[column]) for column in columns.attributes.values()]
    for n, (number, spelled) in enumerate(typed(table, of_attributes)):
        values |= {
            f"attribute{n}": number or "NULL::DOUBLE",
            f"attribute_text{n}": spelled or "NULL",
        }
    relation = f"(SELECT *, {_listed(values)} FROM {relation})"

    absent = [field for field in ("model", "version") if not columns.has(field)]
    kept = ["id", *(name for name in values if name not in (*parts, *absent))]
    if columns.has("group"):
        kept.append(f"{_group_key('group_name', table.is_text)} AS group_key")
    if columns.time:
        time = cell[columns.time]
        if columns.time_of_day:
            time = at_time_of_day(time.text, cell[columns.time_of_day].text)
        relation = with_times(relation, time, spelling.time_format)
        kept += ["time", "if(is_ragged, NULL, odd_time) AS odd_time"]
    if table.is_text:
        for name, own in numbers.items():
            odd = f"NOT is_ragged AND ({name} IS NULL OR {cells.may_be_grouped(name, own.sql)})"
            kept.append(f"if({odd}, {own.sql}, NULL) AS odd_{name}")
    unfit = f"kind = {Kind.LATE} AND delay < 0" if "delay" in values else "false"
    return f"""
        SELECT kind, CASE
            WHEN is_ragged THEN '{Reason.RAGGED}'
            WHEN {table.is_text} AND id0 IN {_TOTALS} THEN '{Reason.NOT_AN_EVENT}'
            WHEN id IS NULL OR {_exceeds("id", LONGEST_ID)} THEN '{Reason.BAD_ID}'
            WHEN {_exceeds("model", LONGEST_NAME)} OR {_exceeds("version", LONGEST_NAME)}
                THEN '{Reason.BAD_NAME}'
            WHEN {unfit} THEN '{Reason.BAD_TIME}'
        END AS fault, {", ".join(kept)}
        FROM (
            SELECT *, {_id([*parts])} AS id, CASE
                WHEN is_empty THEN NULL
                WHEN is_ragged THEN {Kind.REJECT}
                WHEN {_is_selected(columns.where, cell, table.is_text)}
                    THEN {_kind(columns, scores, cell, table.is_text)}
            END::TINYINT AS kind
            FROM {relation}
        )"""


def _id(parts: list[str]) -> str:
    """A row that lacks any part has no id."""
    if len(parts) == 1:
        return parts[0]
    whole = f" || {literal(ID_SEPARATOR)} || ".join(parts)
    return f"if({whole} IS NOT NULL AND '' IN ({', '.join(parts)}), '', {whole})"


def _id_part(space: Workspace, text: str, cell: Cell | None, is_text: bool) -> str:
    """A missing id is empty, and one that has lost digits is NULL."""
    text = f"coalesce({text}, '')"
    if cell and cell.type in ("float", "double"):
        return f"if(abs({cell.sql}) >= {2**53}, NULL, {text})"
    if cell is None or cell.is_number:
        return text
    is_uuid = (
        f"strlen({text}) = {UUID_LENGTH} AND {text} != lower({text}) AND {matches(text, UUID)}"
    )
    return f"if({is_uuid}, lower({text}), {cells.plain_id(space, text) if is_text else text})"


def _group_key(name: str, is_text: bool) -> str:
    """The hash that `group_column` gives."""
    missing = cells.is_null(name) if is_text else "false"
    key = f"(md5_number({name}) & {2**64 - 1}::UHUGEINT)::UBIGINT"
    return f"if({name} != '' AND NOT {missing} AND NOT {_exceeds(name, LONGEST_ID)}, {key}, 0)"


def _delay(cell: Cell, is_text: bool) -> str:
    empty = cells.is_missing(cell.sql) if is_text else "false"
    seconds = Cell(f"replace({cell.sql}, ',', '.')").number
    return f"""CASE
        WHEN abs({seconds}) < {LONGEST_DELAY} THEN (greatest({seconds}, 0) * {SECOND})::BIGINT
        WHEN {cell.sql} IS NULL OR {cell.sql} = '' OR {empty} THEN {ASSUMED}
        ELSE {UNSTATED}
    END"""


def _kind(columns: Columns, scores: dict[str, Cell], cell: dict[str, Cell], is_text: bool) -> str:
    if not scores:
        return f"if({is_blank('label')}, NULL, {Kind.LABEL})"  # A blank label has not come yet.
    if not columns.has("label"):
        return f"{Kind.PREDICTION}"
    unscored = " AND ".join(
        cells.is_missing(own.sql)
        if is_text
        else f"coalesce({own.text}, '') = '' AND {name} IS NULL"
        for name, own in scores.items()
    )
    scored = f"WHEN isfinite({next(iter(scores))}) THEN {Kind.JOINED}"
    label = f"{Kind.LABEL}"
    if columns.missed_wait and columns.has("label_delay"):
        missed = f"try_cast({cell[columns.missed_wait].text} AS BOOLEAN)"
        label = f"if({missed}, {Kind.LATE}, {label})"
    return f"CASE {scored} WHEN {unscored} THEN {label} ELSE {Kind.JOINED} END"


def _is_selected(where: Where, cell: dict[str, Cell], is_text: bool) -> str:
    conditions = ["true"]
    for name, wanted in where.items():
        text = f"nullif({trimmed(cell[name].text)}, '')" if is_text else cell[name].text
        options = [
            f"{text} IS NULL" if value is None else f"{text} = {literal(value)}"
            for value in wanted_texts(wanted, cell[name].is_number)
        ]
        conditions.append(f"({' OR '.join(options) or 'false'})")
    return " AND ".join(conditions)


def _exceeds(text: str, longest: int) -> str:
    return f"if(strlen({text}) > {longest}, length({text}) > {longest}, false)"


def _listed(values: dict[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in values.items())
