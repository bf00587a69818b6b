"""A table in a caller's memory, which DuckDB reads where it lies."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import duckdb
import numpy as np
from numpy.typing import NDArray

from monitor.sources.files.cell_table import CellTable
from monitor.sources.files.parquet_table import typed_cells
from monitor.sources.files.table import InputError
from monitor.sources.files.workspace import Workspace, reading


class ArrowLike(Protocol):
    """As the tables of pandas, Polars and Arrow are."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame = Mapping[str, Any] | ArrowLike


def is_frame(value: object) -> bool:
    return isinstance(value, Mapping) or any(
        hasattr(type(value), mark) for mark in ("__arrow_c_stream__", "collect_schema", "iloc")
    )


class FrameTable(CellTable):
    """A data frame or a dict of arrays, whose typed columns are read as those of Parquet are."""

    def __init__(self, name: str, frame: Any, space: Workspace) -> None:
        if isinstance(frame, Mapping):
            frame = _arrays(name, frame)
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            frame = _of_pandas(frame, space)
        elif hasattr(frame, "read_all"):  # A stream can be read only once.
            frame = frame.read_all()
        elif hasattr(frame, "lazy"):
            frame = frame.lazy().collect()
        names = getattr(frame, "column_names", None) or [*getattr(frame, "columns", frame)]
        with reading(name):
            self.relation = space.new_view(_ArrowStream(frame) if hasattr(frame, "lazy") else frame)
            super().__init__(name, typed_cells(self.relation, space, [*map(str, names)]), space, {})

    def places(self, rows: Sequence[int]) -> list[str]:
        return [f"{self.name}, position {row}" for row in rows]


class _ArrowStream:
    """Shows DuckDB only a frame's Arrow interface, since its own way with Polars needs pyarrow."""

    def __init__(self, frame: ArrowLike) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._frame.__arrow_c_stream__(requested_schema)


def _of_pandas(frame: Any, space: Workspace) -> Any:
    """A named index is a column too. Types that DuckDB lacks, such as intervals, become text."""
    named = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(named) if named else frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if not isinstance(dtype, np.dtype):
            try:
                space.database.from_df(frame.iloc[:1, [place]])
            except duckdb.NotImplementedException:
                frame.isetitem(place, frame.iloc[:, place].astype("string"))
    return frame


def _arrays(name: str, columns: Mapping[Any, Any]) -> dict[str, NDArray[Any]]:
    arrays = {str(key): _array(values) for key, values in columns.items()}
    if not arrays:
        raise InputError(f"{name} has no columns")
    for key, array in arrays.items():
        if array.ndim != 1:
            raise InputError(f"the column {key!r} of {name} must be an array, with a value a row")
    if len({*map(len, arrays.values())}) > 1:
        lengths = ", ".join(f"{key!r} has {len(array)}" for key, array in arrays.items())
        raise InputError(f"the columns of {name} differ in length: {lengths}")
    return arrays


def _array(values: Any) -> NDArray[Any]:
    if "int" in str(getattr(values, "dtype", "")).lower() and np.asarray(values).dtype.kind == "f":
        values = values.to_list()  # Whole numbers with gaps would lose digits as floats.
    if isinstance(values, list | tuple):
        kinds = {*map(type, values)}
        if len(kinds) > 1 or not all(issubclass(k, float | np.generic | np.ndarray) for k in kinds):
            # Left to itself, numpy would force the values into one type.
            values = np.fromiter(values, object, len(values))
    array: NDArray[Any] = np.asanyarray(values)
    if array.ndim == 2:  # Each row has a score for each class.
        return array[:, 0] if array.shape[1] == 1 else np.fromiter(array.tolist(), object)
    if array.dtype.kind in "UST":
        return (array.astype(str) if array.dtype.kind == "S" else array).astype(object)
    return array.astype("M8[us]") if array.dtype.kind == "M" else array
