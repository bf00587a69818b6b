"""A table that DuckDB reads. Rows that are shaped like a topic's messages go to its decoder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from monitor.decode.json_text import opened
from monitor.decode.paths import splits
from monitor.sources.files.cells import plain_id
from monitor.sources.files.sql import Cell, literal, trimmed
from monitor.sources.files.table import RAGGED_ROW, Columns, Table
from monitor.sources.files.workspace import Workspace, reading

_NESTED = ("list", "array", "map", "struct")
# Types that JSON lacks become text, which keeps every digit.
AS_TEXT = ("date", "time", "decimal", "uuid", "blob", "interval")
_SAMPLES = 200
_FETCH = 10_000


class CellTable(Table):
    """A table whose cells SQL can name, so that most of its rows never pass through Python."""

    relation: str
    is_empty = is_ragged = "false"  # These are SQL conditions on a row.

    def __init__(
        self,
        name: str,
        cells: list[tuple[str, Cell]],
        space: Workspace,
        partitions: Mapping[str, str],
    ) -> None:
        own = {column.casefold() for column, _ in cells}
        cells += [(k, Cell(literal(v))) for k, v in partitions.items() if k.casefold() not in own]
        super().__init__(name, [column for column, _ in cells])
        self._cells, self._space = dict(cells), space

    def cell(self, column: str) -> Cell:
        return self._cells[column]

    def find(self, name: str) -> str | None:
        """A path may go on into a column's arrays, or into the JSON that it holds as text."""
        if column := super().find(name):
            return column
        for root, rest in splits(name):
            column = super().find(root)
            if column and self.first(column + rest) is not None:
                return column + rest
        return None

    def samples(self, paths: Sequence[str], most: int | None = None) -> list[Any]:
        usable = f"NOT ({self.is_empty} OR {self.is_ragged})"
        return self._parsed(paths, f"{self.relation} WHERE {usable} LIMIT {most or _SAMPLES}")

    def records(self, paths: Sequence[str], rows: Sequence[int]) -> list[Any]:
        chosen = f"row_number() OVER () - 1 IN {[*rows]} LIMIT {len(rows)}"
        return self._parsed(paths, f"{self.relation} QUALIFY {chosen}")

    def holds_messages(self, columns: Columns) -> bool:
        """Whether its rows are for the decoder."""
        if columns.row_suffix is not None or not self._cells.keys() >= {*columns.names}:
            return True
        texts = [score for score in columns.scores if self.cell(score).type == "varchar"]
        fields = columns._replace(attributes={}).names
        has_maps = any(self.cell(column).type == "map" for column in columns.attributes.values())
        return (
            has_maps
            or any(self.cell(column).type in _NESTED for column in fields)
            or any(type(opened(self.first(score))) in (list, dict) for score in texts)
        )

    def messages(self, columns: Columns) -> Iterator[list[bytes]]:
        message = f"""CASE
            WHEN {self.is_empty} THEN '[]'
            WHEN {self.is_ragged} THEN {literal(RAGGED_ROW.decode())}
            ELSE {self._object(columns.names, [*columns.ids, columns.group])}::VARCHAR
        END"""
        with self._space.cursor() as cursor:
            cursor.execute(f"SELECT encode({message}) FROM {self.relation}")
            while rows := cursor.fetchmany(_FETCH):
                yield [message for (message,) in rows]

    def _parsed(self, paths: Sequence[str], rows: str) -> list[Any]:
        query = f"SELECT encode({self._object(paths)}) FROM {rows}"
        with reading(self.name):
            return [json.loads(text) for (text,) in self._space.rows(query)]

    def _object(self, paths: Sequence[str], ids: Sequence[str | None] = ()) -> str:
        """SQL: the columns that these paths begin at, as a JSON object."""
        values = {}
        for path in paths:
            column = next(root for root, _ in [(path, ""), *splits(path)] if root in self._cells)
            cell = self.cell(column)
            if self.is_text:
                value = plain_id(self._space, cell.sql) if column in ids else trimmed(cell.sql)
                values[column] = f"nullif({value}, '')"
            elif cell.type.startswith(AS_TEXT):
                values[column] = cell.id if column in ids else cell.text
            else:
                values[column] = cell.sql
        return f"json_object({', '.join(f'{literal(k)}, {v}' for k, v in values.items())})"
