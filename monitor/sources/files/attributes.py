"""Which of a table's columns are attributes, and how their cells are read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.decode.attributes import EXACT_INTEGERS, TOO_LARGE, text_of
from monitor.engine.attributes import OWN, Attributes, of_ids, of_numbers, of_texts
from monitor.engine.settings import is_named, stem_of
from monitor.sources.files import cells
from monitor.sources.files.cell_table import CellTable
from monitor.sources.files.sql import Cell, literal
from monitor.sources.files.table import InputError, Table

_SAMPLES = 2000
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d{0,14})(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_PADDED = r"\.\d+0$"
_MOSTLY, _FEW_VALUES = 0.9, 50


class AttributeCells(NamedTuple):
    """SQL for an attribute's numbers and its texts. It may have only one of the two."""

    number: str | None
    text: str | None


def columns_named(table: Table, path: str, used: Collection[str | None]) -> dict[str, str]:
    """By attribute, its column. A path that leads into the cells is left to the decoder."""
    stem = stem_of(path)
    column = table.find(path) if stem == path else None
    if not isinstance(table, CellTable):
        return (
            {path: column or path}
            if any(is_named(c, (path,)) for c in table.columns) or column
            else {}
        )
    if column and (column not in table.columns or table.cell(column).type != "struct"):
        return {path: column}
    leaves = [name for name in table.columns if table.cell(name).type != "struct"]
    if any(stem.startswith(f"{name}.") for name in leaves):
        return {path: path}
    return {name: name for name in leaves if is_named(name, (path,)) and name not in used}


def check_count(table: Table, names: Collection[str], most: int) -> None:
    if sum(not name.startswith(OWN) for name in names) > most:
        raise InputError(
            f"{table.name} has over {most:,} attributes. Name fewer, or raise `limits.attributes`"
            " in a config"
        )


def typed(table: CellTable, columns: Sequence[tuple[str, Cell]]) -> Iterator[AttributeCells]:
    """For each column. In a text table, its first rows say whether it holds numbers."""
    records = table.samples([c for c, _ in columns], _SAMPLES) if table.is_text and columns else []
    for column, cell in columns:
        if table.is_text:
            yield _of_text(cell, [record[column] for record in records if record[column]])
        elif cell.is_number or cell.type == "decimal":
            number = f"{cell.sql}::DOUBLE"
            is_exact = f"abs({number}) < {EXACT_INTEGERS}"
            yield AttributeCells(
                f"if({is_exact}, {number}, NULL)", f"if({is_exact}, NULL, {cell.text})"
            )
        elif cell.type in ("list", "array"):
            yield AttributeCells(None, f"if({cell.sql} IS NULL, NULL, {literal(TOO_LARGE)})")
        else:
            yield AttributeCells(None, cell.text)


def _of_text(cell: Cell, samples: list[str]) -> AttributeCells:
    """Codes such as 007, and versions such as 2.10 beside 2.9, stay as they are spelled."""
    filled = [text for text in samples if text not in cells.NULLS]
    numbers = {text for text in filled if _NUMBER.fullmatch(text)}
    are_few = len(numbers) <= _FEW_VALUES
    are_versions = are_few and any(re.search(_PADDED, text) for text in numbers)
    if are_versions or sum(text in numbers for text in filled) < _MOSTLY * len(filled):
        return AttributeCells(None, cell.sql)
    has_commas = any("," in text for text in numbers) and not any("." in t for t in numbers)
    number = Cell(f"replace({cell.sql}, ',', '.')" if has_commas else cell.sql).number
    is_number = f"abs({number}) < {EXACT_INTEGERS}"
    if are_few:  # A version may be released after the first rows.
        is_number += f" AND NOT regexp_matches({cell.sql}, {literal(_PADDED)})"
    return AttributeCells(f"if({is_number}, {number}, NULL)", f"if({is_number}, NULL, {cell.sql})")


def selected(attributes: Mapping[str, AttributeCells]) -> Iterator[str]:
    for place, (number, text) in enumerate(attributes.values()):
        if number:
            yield f"coalesce({number}, 'nan') AS attribute_number{place}"
        if text:
            yield f"coalesce({text}, '') AS attribute_text{place}"


def from_arrays(names: Collection[str], arrays: Mapping[str, Any], is_text: bool) -> Attributes:
    """Of a query for what is `selected`."""
    columns, rows = {}, len(arrays["row"])
    for place, name in enumerate(names):
        values = of_numbers(np.full(rows, np.nan))
        texts = arrays.get(f"attribute_text{place}")
        if texts is not None and name.startswith(OWN):
            values = of_ids(texts.tolist())
        elif texts is not None:
            given = of_texts(texts.tolist())
            plain = (text.strip() if is_text else text for text in given.texts)
            spelled = ["" if is_text and t in cells.NULLS else text_of(t) for t in plain]
            values = of_texts(spelled, given.codes)
        columns[name] = values._replace(
            numbers=arrays.get(f"attribute_number{place}", values.numbers)
        )
    return Attributes.of(columns, rows)
