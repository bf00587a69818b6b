"""Parquet, with the fields of a struct as dotted paths."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb

from monitor.sources.files.cell_table import AS_TEXT, CellTable
from monitor.sources.files.sql import Cell, path_literal, quoted
from monitor.sources.files.workspace import Workspace


class ParquetTable(CellTable):
    """A Parquet file, which DuckDB reads where it lies."""

    def __init__(
        self, name: str, file: Path, space: Workspace, partitions: Mapping[str, str]
    ) -> None:
        self.relation = f"read_parquet({path_literal(file)}, hive_partitioning = false)"
        super().__init__(name, typed_cells(self.relation, space), space, partitions)

    def places(self, rows: Sequence[int]) -> list[str]:
        return [f"{self.name}, row {row + 1}" for row in rows]


def typed_cells(
    relation: str, space: Workspace, names: Sequence[str] = ()
) -> list[tuple[str, Cell]]:
    """`names` replace DuckDB's, which renames columns that differ only in case."""
    return [
        named
        for place, (column, kind, *_) in enumerate(space.rows(f"DESCRIBE FROM {relation}"))
        for named in _paths(names[place] if names else column, quoted(column), duckdb.sqltype(kind))
    ]


def _paths(path: str, sql: str, kind: Any) -> Iterator[tuple[str, Cell]]:
    if kind.id == "list" and kind.child.id.startswith(AS_TEXT):
        sql += "::VARCHAR[]"
    yield path, Cell(sql, kind.id)
    if kind.id == "struct":
        for name, child in kind.children:
            yield from _paths(f"{path}.{name}", f"{sql}.{quoted(name)}", child)
