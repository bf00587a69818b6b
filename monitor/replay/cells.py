"""Ids and numbers as spreadsheets and data frames write them into CSV."""

import math
import re
from functools import cached_property

from monitor.replay.table import ReplayError, Table

# How pandas, R, Excel and databases spell an empty cell.
MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n"})

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0+")
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
_SPREADSHEETS_ROUND_FROM = 1e11
_WITH_COMMA = re.compile(r"[+-]?[\d.]*,[\d,.]+(?:[eE][+-]?\d+)?")
_THOUSANDS = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{point}]\d+)?")
    for mark, point in (",.", ".,")
}


def plain_id(cell: str) -> str | float:
    """
    >>> [plain_id(cell) for cell in ("042", "42.0", "1e+05")]
    ['042', '42', 100000.0]
    """
    if cell.isalnum():
        return cell
    if _EXPONENT.fullmatch(cell):
        number = float(cell.replace(",", "."))
        # 1.23457E+17 has lost its digits, and would pass for its neighbours. No id is that large.
        return number if number < _SPREADSHEETS_ROUND_FROM else math.pow(2, 64)
    return plain_label(cell)


def plain_label(cell: str) -> str:
    whole = len(cell) > 2 and _WHOLE.fullmatch(cell)
    return whole[1] if whole else cell


class Numbers:
    """Respells the numbers of some columns with a decimal point."""

    def __init__(self, table: Table, columns: tuple[str, ...], decimal: str | None) -> None:
        self._table, self._columns, self._given = table, columns, decimal

    def plain(self, cell: str) -> str:
        cell = cell.replace("\N{MINUS SIGN}", "-")
        if cell.endswith("%"):
            return self.plain(cell[:-1].rstrip()) + "e-2"
        if self._given or "," in cell:
            thousands = "," if self._decimal == "." else "."
            if _THOUSANDS[thousands].fullmatch(cell):
                cell = cell.replace(thousands, "")
            return cell.replace(self._decimal, ".")
        return "" if cell.casefold() in MISSING else cell

    @cached_property
    def _decimal(self) -> str:
        """A comma is the decimal mark if some number shows it to be, and none could gainsay it."""
        if self._given:
            return self._given
        shown, doubts = False, {}
        for column in self._columns:
            for line, cell in self._table.values(column):
                cell = cell.strip("% \N{NO-BREAK SPACE}\N{MINUS SIGN}")
                for mark, grouped in _THOUSANDS.items():
                    if mark not in doubts and grouped.fullmatch(cell):
                        doubts[mark] = line, cell
                if not shown and _WITH_COMMA.fullmatch(cell):
                    shown = not _THOUSANDS[","].fullmatch(cell)
        if doubt := doubts.get("." if shown else ","):
            raise ReplayError(
                f"{self._table.place(doubt[0])}: the mark in {doubt[1]!r} may be for decimals or"
                " for thousands; name the decimal mark with --decimal point or --decimal comma"
            )
        return "," if shown else "."
