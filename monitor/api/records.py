"""A caller's rows as the plain records that a decoder takes."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from monitor.decode.packing import Record


def records_of(rows: Any, name: str) -> list[Record]:
    """Take a table, a dict of columns, one dict of values, or a list of such dicts."""
    if hasattr(rows, "iloc") and hasattr(rows, "columns"):
        named = [level for level in rows.index.names if level and level not in rows.columns]
        rows = rows.reset_index(named) if named else rows
        cells = rows.astype(object).where(rows.notna(), None)
        return _by_row({key: c.tolist() for key, c in cells.items()}, name) if len(rows) else []
    if isinstance(rows, Mapping):
        return _by_row(rows, name)
    if hasattr(rows, "to_dicts"):
        rows = rows.to_dicts()
    elif hasattr(rows, "to_pylist"):
        rows = rows.to_pylist()
    if not isinstance(rows, list | tuple) or not all(isinstance(row, dict) for row in rows):
        raise TypeError(
            f"{name} must be a list of dicts, a dict of arrays, or a pandas, Polars or Arrow"
            f" table, not {type(rows).__name__}"
        )
    return [*_builtins(rows)]


def _by_row(columns: Mapping[str, Any], name: str) -> list[Record]:
    """A single value stands for every row."""
    lists = {
        key: _plain(values) if isinstance(values, np.ndarray) else [*values]
        for key, values in columns.items()
        if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    }
    if len({*map(len, lists.values())}) > 1:
        lengths = ", ".join(f"{key!r} has {len(values)}" for key, values in lists.items())
        raise ValueError(f"the columns of {name} differ in length: {lengths}")
    shared = _builtins({key: value for key, value in columns.items() if key not in lists})
    records = [*map(dict.copy, repeat(shared, max(map(len, lists.values()), default=1)))]
    for key, values in _builtins(lists).items():
        for record, value in zip(records, values, strict=True):
            record[key] = value
    return records


def _builtins(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value[:, 0] if np.shape(value)[1:] == (1,) else value  # type: ignore[index]
        return (value.astype("M8[us]") if value.dtype.kind == "M" else value).tolist()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "as_py"):
        return value.as_py()
    return value.isoformat() if isinstance(value, date) else str(value)
