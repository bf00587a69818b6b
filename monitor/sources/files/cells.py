"""Ids, labels and numbers as spreadsheets and data frames write them into CSV.

SQL reads the usual spellings. The others go through `Workspace.in_python` to the functions here,
which take off what a spreadsheet has added and leave the rest to `decode.values`.
"""

import re
from collections.abc import Callable

from monitor.decode.values import LONGEST_ID, Rejected, as_text, folded_id, parse_number
from monitor.sources.files.sql import is_visible, literal, matches, trimmed
from monitor.sources.files.table import InputError
from monitor.sources.files.workspace import Workspace

# These are how pandas, R, SAS, Excel and databases spell an empty cell.
MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n", "."})
# These are the spellings that are safe in a column where "na" could be a name.
NULLS = "NA", "<NA>", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N", "."

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0+", re.ASCII)
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d", re.ASCII)
_SPREADSHEETS_ROUND_FROM = 1e11
_WITH_COMMA = r"[+-]?[\d.]*,[\d,.]+(?:[eE][+-]?\d+)?"
_GROUPED_BY = {
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"),
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"),
}
_GROUPED_BY_SPACES = re.compile(r"[+-]?\d+(?:[ ']\d{3})+(?:[.,]\d+)?")
_SPACE = re.compile(r"\s")
_NEGATIVE_IN_A_LEDGER = re.compile(r"\((.+)\)|(.+)-")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("%"), ord("9") + 1)}
_AS_TYPED = _FULL_WIDTH | {ord("\N{MINUS SIGN}"): ord("-")}


def plain_label(cell: str) -> str:
    return _without_zero_decimals(cell.strip())


def plain_id(space: Workspace, cell: str) -> str:
    """Give the SQL for a cell's id, which is NULL if the id has lost digits."""
    marks = " OR ".join(f"contains({cell}, '{mark}')" for mark in ".,+")
    is_usual = f"{is_visible(cell)} AND {is_visible(f'{cell}[-1]')} AND NOT ({marks})"
    odd = space.in_python(_read_id, "VARCHAR", cell)
    return f"if({cell} IS NULL OR {is_usual}, {cell}, {odd})"


def is_missing(cell: str) -> str:
    spellings = ", ".join(map(literal, sorted({"", *MISSING})))
    return f"lower({trimmed(cell)}) IN ({spellings})"


def is_null(cell: str) -> str:
    return f"{cell} IN ({', '.join(map(literal, NULLS))})"


def may_be_grouped(number: str, cell: str) -> str:
    """SQL: whether a number that reads well could be a thousand times as large, as 1.234 can."""
    return f"abs({number}) >= 1 AND ({cell} LIKE '%.___' OR {cell} LIKE '% ')"


def with_odd_numbers(space: Workspace, relation: str, column: str, decimal: str) -> str:
    """Fill in the numbers of a column that were left as text in `odd_<column>`."""
    cell = f"odd_{column}"
    is_plain = matches(cell, rf"-?\d+(?:[{decimal}]\d+)?")
    number = f"""CASE
        WHEN {column} IS NOT NULL OR {cell} IS NULL THEN {column}
        WHEN {is_plain} THEN try_cast(replace({cell}, ',', '.') AS DOUBLE)
        ELSE {space.in_python(_read_number, "DOUBLE", cell, literal(decimal))}
    END"""
    return f"(SELECT * REPLACE ({number} AS {column}) FROM {relation})"


def decimal_mark(
    space: Workspace, relation: str, columns: list[str], place: Callable[[int], str]
) -> str:
    """A comma is the decimal mark if some number shows it to be, and none could gainsay it."""
    cells = " UNION ALL ".join(f"SELECT row, odd_{c} AS cell FROM {relation}" for c in columns)
    odd = space.in_python(_bare_number, "VARCHAR", "cell")
    bare = f"if({matches('cell', '-?[0-9,.]+')}, cell, {odd})"
    by_commas, by_points = (matches("bare", _GROUPED_BY[mark].pattern) for mark in ",.")
    [(shown, comma_doubt, point_doubt)] = space.rows(f"""
        SELECT
            bool_or({matches("bare", _WITH_COMMA)} AND NOT {by_commas}),
            min((row, bare)) FILTER ({by_commas}),
            min((row, bare)) FILTER ({by_points})
        FROM (SELECT row, {bare} AS bare FROM ({cells}) WHERE cell IS NOT NULL)""")
    doubt = point_doubt if shown else comma_doubt
    if doubt:
        row, text = doubt
        raise InputError(
            f"{place(row)}: the mark in {text!r} may be for decimals or"
            " for thousands; name the decimal mark with --decimal point or --decimal comma"
        )
    return "," if shown else "."


def _read_id(cell: str) -> str | None:
    """An id that a spreadsheet has rounded is None, since it would pass for its neighbours.

    >>> [_read_id(cell) for cell in (" 042 ", "42,0", "4.2e+01", "1.23457E+17")]
    ['042', '42', '42', None]
    """
    text = cell.strip()
    if not _EXPONENT.fullmatch(text):
        return folded_id(_without_zero_decimals(text))
    number = parse_number(text.replace(",", "."))
    return as_text(number, LONGEST_ID) if number < _SPREADSHEETS_ROUND_FROM else None


def _without_zero_decimals(text: str) -> str:
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def _read_number(cell: str, decimal: str) -> float | None:
    """
    >>> [_read_number(cell, ",") for cell in ("1.200,5", "91 %", "2,5-", "n/a")]
    [1200.5, 0.91, -2.5, None]
    """
    text = _bare_number(cell)
    thousands = "," if decimal == "." else "."
    if _GROUPED_BY[thousands].fullmatch(text):
        text = text.replace(thousands, "")
    if "%" in cell or "\N{FULLWIDTH PERCENT SIGN}" in cell:
        text += "e-2"
    try:
        return parse_number(text.replace(decimal, "."))
    except Rejected:
        return None


def _bare_number(cell: str) -> str:
    """Take off the trappings of a cell format.

    >>> _bare_number("(1 200,5)"), _bare_number("91 %")
    ('-1200,5', '91')
    """
    text = cell if cell.isascii() else cell.translate(_AS_TYPED)
    text = _SPACE.sub(" ", text).strip().rstrip("% ")
    if negative := _NEGATIVE_IN_A_LEDGER.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if _GROUPED_BY_SPACES.fullmatch(text):
        text = text.replace(" ", "").replace("'", "")
    return text
