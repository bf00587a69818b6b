"""Ids, labels and numbers as spreadsheets and data frames write them into CSV."""

import re
from collections.abc import Callable

from monitor.decode.values import UUID
from monitor.sources.files.sql import SPACE, is_visible, literal, matches, trimmed
from monitor.sources.files.table import InputError
from monitor.sources.files.workspace import Workspace

# How pandas, R, SAS, Excel and databases spell an empty cell.
MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n", "."})

_WHOLE = r"^(-?(?:0|[1-9]\d*))[.,]0+$"
_EXPONENT = r"\d(?:[.,]\d+)?[eE]\+\d\d"
_SPREADSHEETS_ROUND_FROM = 1e11
_WITH_COMMA = r"[+-]?[\d.]*,[\d,.]+(?:[eE][+-]?\d+)?"
_THOUSANDS = {
    mark: rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{point}]\d+)?"
    for mark, point in (",.", ".,")
}
_SPACED_THOUSANDS = r"[+-]?\d+(?:[ ']\d{3})+(?:[.,]\d+)?"
_TYPESET = "\N{MINUS SIGN}" + "".join(map(chr, range(0xFF05, 0xFF1A)))  # full-width % to 9
_TYPED = "-" + "".join(map(chr, range(0x25, 0x3A)))


def plain_label(cell: str) -> str:
    return re.sub(_WHOLE, r"\1", cell.strip())


def plain_id(cell: str) -> str:
    """SQL: 42.0 and 4.2e+01 are 42. NULL for 1.23457E+17, which would pass for its neighbours."""
    marks = " OR ".join(f"contains({cell}, '{mark}')" for mark in ".,+")
    number = f"replace({trimmed(cell)}, ',', '.')::DOUBLE"
    return f"""CASE
        WHEN {is_visible(cell)} AND {is_visible(f"{cell}[-1]")} AND NOT ({marks}) THEN {cell}
        WHEN NOT {matches(trimmed(cell), _EXPONENT)}
            THEN if({matches(trimmed(cell), UUID)}, lower({trimmed(cell)}),
                regexp_replace({trimmed(cell)}, '{_WHOLE}', '\\1'))
        WHEN {number} < {_SPREADSHEETS_ROUND_FROM}
            THEN regexp_replace({number}::VARCHAR, '[.]0$', '')
    END"""


def is_missing(cell: str) -> str:
    spellings = ", ".join(map(literal, sorted({"", *MISSING})))
    return f"lower({trimmed(cell)}) IN ({spellings})"


def is_null(cell: str) -> str:
    """SQL: as R and databases write a missing value, in a column where "na" could be a name."""
    return f"{cell} IN ('NA', '<NA>', '#N/A', 'NaN', 'nan', 'NULL', 'null', 'None', '\\N', '.')"


def may_be_grouped(number: str, cell: str) -> str:
    """SQL: whether a number that reads well could be a thousand times as large, as 1.234 can."""
    return f"abs({number}) >= 1 AND ({cell} LIKE '%.___' OR {cell} LIKE '% ')"


def respelled(relation: str, score: str, decimal: str) -> str:
    """The relation, with the scores read that were left as text in `odd_<score>`."""
    thousands = "," if decimal == "." else "."
    grouped = matches("bare", _THOUSANDS[thousands])
    digits = f"replace(if({grouped}, replace(bare, '{thousands}', ''), bare), '{decimal}', '.')"
    exponent = f"if(regexp_matches(odd_{score}, '[%\N{FULLWIDTH PERCENT SIGN}]'), 'e-2', '')"
    number = f"if(contains(bare, '_'), NULL, try_cast({digits} || {exponent} AS DOUBLE))"
    return f"""(
        SELECT * EXCLUDE (bare) REPLACE (coalesce({score}, {number}) AS {score})
        FROM {_undressed(relation, score)}
    )"""


def decimal_mark(
    space: Workspace, relation: str, scores: list[str], place: Callable[[int], str]
) -> str:
    """A comma is the decimal mark if some number shows it to be, and none could gainsay it."""
    cells = " UNION ALL ".join(f"SELECT row, bare FROM {_undressed(relation, s)}" for s in scores)
    by_commas, by_points = (matches("bare", _THOUSANDS[mark]) for mark in ",.")
    [(shown, comma_doubt, point_doubt)] = space.rows(f"""
        SELECT
            bool_or({matches("bare", _WITH_COMMA)} AND NOT {by_commas}),
            min((row, bare)) FILTER ({by_commas}),
            min((row, bare)) FILTER ({by_points})
        FROM ({cells})""")
    if doubt := point_doubt if shown else comma_doubt:
        raise InputError(
            f"{place(doubt[0])}: the mark in {doubt[1]!r} may be for decimals or"
            " for thousands; name the decimal mark with --decimal point or --decimal comma"
        )
    return "," if shown else "."


def _undressed(relation: str, score: str) -> str:
    """Adds `bare`: the text without the trappings of a cell format, as in (1 200,5) or 91 %."""
    cell = f"odd_{score}"
    typed = (
        f"regexp_replace(translate({cell}, '{_TYPESET}', {literal(_TYPED)}), '{SPACE}', ' ', 'g')"
    )
    signed = rf"regexp_replace(rtrim(trim({typed}), '% '), '^\((.+)\)$|^(.+)-$', '-\1\2')"
    joined = f"if({matches('bare', _SPACED_THOUSANDS)}, translate(bare, ' ''', ''), bare)"
    return f"""(
        SELECT * REPLACE ({joined} AS bare)
        FROM (SELECT *, if({matches(cell, "-?[0-9,.]+")}, {cell}, {signed}) AS bare FROM {relation})
    )"""
