"""Rows of a report as aligned text. Rich's tables are too slow for thousands of rows."""

from collections.abc import Callable, Mapping, Sequence

from rich.cells import cell_len

from monitor.engine.wording.figures import printable
from monitor.outputs.page.view import Json

Cell = Callable[[Json], str]

_GAP = "   "
_OF_WORDS = "band", ""  # The other columns hold numbers.


def table(
    rows: Sequence[Json], names: Sequence[str], columns: Mapping[str, Cell], width: float
) -> list[str]:
    """Empty columns are left out. In a narrow terminal, the names that all rows share go above."""
    names = [key for key in names if any(row[key] for row in rows)]
    named = {key: _padded(key, [printable(row[key]) for row in rows], True) for key in names}
    cells = {heading: [*map(cell, rows)] for heading, cell in columns.items()}
    figures = [
        _padded(heading, texts, heading in _OF_WORDS)
        for heading, texts in cells.items()
        if any(texts)
    ]
    lines = _side_by_side([*named.values(), *figures])
    shared = [key for key in names if len({row[key] for row in rows}) == 1]
    if not shared or len(lines[1]) <= width:
        return lines
    above = ", ".join(f"{key} {printable(rows[0][key])}" for key in shared)
    return [above, *_side_by_side([*(named[key] for key in named if key not in shared), *figures])]


def _padded(heading: str, cells: list[str], is_left: bool) -> list[str]:
    texts = [heading, *cells]
    lengths = [*map(cell_len, texts)]
    widest = max(lengths)
    spaces = (" " * (widest - length) for length in lengths)
    return [
        text + space if is_left else space + text for text, space in zip(texts, spaces, strict=True)
    ]


def _side_by_side(columns: list[list[str]]) -> list[str]:
    heading, *rows = [*map(_GAP.join, zip(*columns, strict=True))] or [""]
    return [heading.rstrip(), "-" * cell_len(heading), *(row.rstrip() for row in rows)]
