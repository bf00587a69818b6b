"""A spreadsheet's workbook, by way of CSV."""

import csv
from collections.abc import Collection
from pathlib import Path
from typing import Any

from monitor.sources.files.table import InputError, folded
from monitor.sources.files.workspace import Workspace

_HEADER_WITHIN = 100  # rows


def as_csv(
    name: str, file: Path, space: Workspace, wanted: Collection[str], notes: list[str]
) -> Path:
    """The sheet that has the most wanted names. Its rows keep their numbers, as lines."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise InputError(
            f"{name} is a workbook or a zip archive; save the table as CSV, or for workbooks"
            " install auc-monitor[xlsx]"
        ) from None
    try:
        with file.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = [book.get_sheet_by_name(own, load_merged_cells=False) for own in book.sheet_names]
    except CalamineError:
        sheets = []
    if not sheets:
        raise InputError(f"{name} is a zip archive or a damaged workbook; save the table as CSV")

    def known_names(sheet: Any) -> int:
        cells = {folded(str(cell)) for row in sheet.to_python(nrows=_HEADER_WITHIN) for cell in row}
        return len(cells.intersection(map(folded, wanted)))

    sheet = max(sheets, key=known_names)
    if len(sheets) > 1:
        notes.append(f"Of the {len(sheets)} sheets of {name}, only {sheet.name!r} was read.")
    copy = space.new_file()
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows(map(_cell, row) for row in sheet.to_python(skip_empty_area=False))
    return copy


def _cell(value: Any) -> Any:
    """A workbook has only floats. From 10¹⁵ up, a spreadsheet has rounded them."""
    if type(value) is float and value.is_integer():
        return int(value) if abs(value) < 1e15 else f"{value:.16E}"
    return value
