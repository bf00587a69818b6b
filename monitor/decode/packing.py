"""From records to rows. In a packed record, an array holds a value for each row, and any other
value applies to all of them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from monitor.engine.batch import Reason
from monitor.stats.arrays import Ints

MOST_ROWS = 200_000  # One message may have so many rows.

Record = dict[str, Any]


class Cells(NamedTuple):
    """A field's raw values. One that many rows share is here once, and so is parsed once."""

    values: list[Any]
    of_row: Ints | slice

    def for_each_row(self) -> list[Any]:
        if isinstance(self.of_row, slice):
            return self.values
        return [*map(self.values.__getitem__, self.of_row.tolist())]

    def only(self, rows: Ints | slice) -> "Cells":
        return Cells(self.values, rows if isinstance(self.of_row, slice) else self.of_row[rows])


class Packing:
    """Counts the rows of each record, and spreads its values over them. A faulty one has none."""

    def __init__(self, leads: list[Any], fields: Collection[list[Any]]) -> None:
        """A record is packed if its lead is an array. Its arrays in `fields` must be as long."""
        self.counts = np.ones(len(leads), np.int64)
        self.faults: dict[int, Reason] = {}
        self._lengths: list[int | None] = []  # The list stays empty if no record is packed.
        if list not in set(map(type, leads)):
            return
        self._lengths = [len(lead) if type(lead) is list else None for lead in leads]
        for values in fields:
            for place, (value, length) in enumerate(zip(values, self._lengths, strict=True)):
                if type(value) is list and length not in (None, len(value)):
                    self.faults[place] = Reason.RAGGED
        self.counts[:] = [1 if length is None else length for length in self._lengths]
        self.faults |= dict.fromkeys(np.flatnonzero(self.counts > MOST_ROWS), Reason.TOO_LARGE)
        self.counts[[*self.faults]] = 0

    def part(self, rows: Ints) -> tuple[Ints, "Packing", Ints | slice]:
        """The records that some rows are from, their packing, and the rows' places in that."""
        part = Packing([], ())
        if not self._lengths:
            return rows, part, slice(None)
        record_of = np.arange(len(self.counts)).repeat(self.counts)
        records = np.unique(record_of[rows])
        part.counts, part._lengths = self.counts[records], [self._lengths[n] for n in records]
        return records, part, np.flatnonzero(np.isin(record_of, records)).searchsorted(rows)

    def cells(self, values: list[Any]) -> Cells:
        """An array of the wrong length stays one value, which no field can make anything of."""
        if not self._lengths:
            return Cells(values, slice(None))
        cells: list[Any] = []
        runs, repeats = [], []  # So many cells in a row apply to so many rows each.
        for value, length, count in zip(values, self._lengths, self.counts.tolist(), strict=True):
            if count:
                spread = type(value) is list and len(value) == length
                cells += value if spread else [value]
                runs.append(count if spread else 1)
                repeats.append(1 if spread else count)
        if max(repeats, default=1) == 1:
            return Cells(cells, slice(None))
        return Cells(cells, np.arange(len(cells)).repeat(np.repeat(repeats, runs)))
