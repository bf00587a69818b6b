"""CSV and its kin, with the header found below whatever stands above it."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from monitor.sources.files.cell_table import CellTable
from monitor.sources.files.json_table import refuse_prefix
from monitor.sources.files.sql import SPACE, Cell, is_visible, literal, matches, path_literal
from monitor.sources.files.table import InputError, folded
from monitor.sources.files.workspace import Workspace

_SEPARATORS = ",;\t| "
_NUMBER = re.compile(r'"?[+-]?\d*\.?\d+(?:[eE][+-]?\d+)?"?')
_HEADER_WITHIN = 100  # lines
_LONGEST_CELL = 1 << 21  # DuckDB's limit for a row is about the same.


class _Header(NamedTuple):
    names: list[str]
    separator: str
    record: int  # Records are numbered from 1.


class CsvTable(CellTable):
    """A delimited text file.

    DuckDB reads the rows. It tells neither their lines nor of an open quote, so `csv` does.
    """

    is_text = True

    def __init__(
        self,
        name: str,
        file: Path,
        wanted: Collection[str],
        space: Workspace,
        partitions: Mapping[str, str],
    ) -> None:
        self._file = file
        csv.field_size_limit(_LONGEST_CELL)
        with self._open() as text:
            lines = list(islice(text, _HEADER_WITHIN))
        known = set(map(folded, wanted))
        header = _find_header(name, lines, known)
        if known.isdisjoint(map(folded, header.names)):
            _refuse_headless(name, [line for line in lines[header.record - 1 :] if line.strip()])
        if _has_row_names(lines, header):
            header = header._replace(names=["", *header.names])
        self._header = header
        named = [(own or f"column {n + 1}", Cell(f"c{n}")) for n, own in enumerate(header.names)]
        super().__init__(name, named, space, partitions)
        # Every cell is read as text, since types would cost ids their zeros and last digits. One
        # more than a row should have shows a row that is too long.
        cells = [f"c{n}" for n in range(_usual_width(lines, header) + 1)]
        self.relation = f"""read_csv(
            {path_literal(file)}, columns = {dict.fromkeys(cells, "VARCHAR")},
            delim = {literal(header.separator)}, quote = '"', escape = '"', skip = {header.record},
            auto_detect = false, header = false, compression = 'none', hive_partitioning = false,
            strict_mode = false, null_padding = true, nullstr = chr(10), allow_quoted_nulls = false,
            parallel = {not self._has_rows_of_several_lines()}
        )"""
        blank = matches(f"concat({', '.join(cells)})", f"{SPACE}*")
        self.is_empty = f"if({is_visible('c0')}, false, {blank})"
        last_named = max((n for n, name in enumerate(header.names) if name), default=0)
        self.is_ragged = f"c{last_named} IS NULL OR {cells[-1]} IS NOT NULL"
        self.is_ragged += "".join(f" OR trim({c}) != ''" for c in cells[len(header.names) : -1])

    def places(self, rows: Sequence[int]) -> list[str]:
        places, passed, cells = [], -1, list[str]()
        with self._open() as text:
            reader = _reader(text, self._header.separator)
            body = filter(None, islice(reader, self._header.record, None))
            for row in rows:
                if row > passed:
                    cells, passed = next(islice(body, row - passed - 1, None), []), row
                line = reader.line_num - "".join(cells).count("\n")
                places.append(f"{self.name}, line {line}")
        return places

    def _has_rows_of_several_lines(self) -> bool:
        with self._file.open("rb") as stream:
            if not any(b'"' in block for block in iter(partial(stream.read, 1 << 20), b"")):
                return False
        with self._open() as text:
            # Only an open quote can swallow an empty line at the end.
            reader = _reader(chain(text, ["\n"]), self._header.separator)
            ends = map(attrgetter("line_num"), repeat(reader))
            # Each record is kept between its number and its last line.
            last_two = deque([(0, [""], 0)], 2)
            try:
                last_two.extend(zip(count(1), reader, ends))
                records, cells, lines = last_two.pop()
                if not cells:
                    return records < lines
            except csv.Error:
                pass  # A cell has no end.
        raise InputError(f"{self.name}, line {last_two[-1][2] + 1}: a quote opens and never closes")

    def _open(self) -> TextIO:
        return self._file.open(encoding="utf-8-sig")


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _refuse_headless(name: str, lines: list[str]) -> None:
    """The first of these lines is no header if it has numbers just where the next has them."""
    refuse_prefix(name, "".join(lines[:1]))
    cells = [re.split(f"[{_SEPARATORS}]+", line.strip()) for line in lines[:2]]
    numeric = [[bool(_NUMBER.fullmatch(cell)) for cell in row] for row in cells]
    if len(numeric) == 2 and numeric[0] == numeric[1] and any(numeric[0]):
        raise InputError(
            f"{name} has no header: it begins with {lines[0].strip()[:60]!r}, which is a row of"
            " values. Add a first line that names the columns"
        )


def _has_row_names(lines: list[str], header: _Header) -> bool:
    """R's write.table begins each row with a name, which has no cell in the header."""
    body = lines[header.record :]
    rows: list[list[str]] = []
    with suppress(csv.Error):  # A cell that is too long is named later.
        rows += filter(None, _reader(body, header.separator))
    # Between commas, a cell too many may as well be a number with a decimal comma.
    if not rows or (header.separator == "," and not body[0].startswith('"')):
        return False
    fitting = {row[0] for row in rows if len(row) == len(header.names) + 1 and row[-1].strip()}
    return len(fitting) > 0.9 * len(rows)


def _usual_width(lines: list[str], header: _Header) -> int:
    """Allow for a separator at the end of every row. In only some rows, one means a shift."""
    rows = [line.rstrip("\n") for line in lines[header.record :] if line.strip()]
    if rows and all(row.endswith(header.separator) for row in rows):
        return len(header.names) + 1
    return len(header.names)


def _find_header(name: str, lines: list[str], wanted: set[str]) -> _Header:
    """The row with the most wanted names, or else the first that has several cells."""
    candidates = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):  # A cell may be too long for a header.
            for record, cells in enumerate(_reader(lines, separator), 1):
                candidates.append(_Header([cell.strip() for cell in cells], separator, record))
    if not candidates:
        raise InputError(f"{name} has no header row")

    def merit(header: _Header) -> tuple[float, int, int]:
        known: float = len(wanted.intersection(map(folded, header.names)))
        if header.separator == " ":  # A title has spaces too, so any other with two names wins.
            known = 2 - 1 / known if known > 1 else -1
        return known, min(len([name for name in header.names if name]), 2), -header.record

    return max(candidates, key=merit)
