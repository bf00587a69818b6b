"""A first-in, first-out queue of rows in one flat array."""

from functools import cache
from typing import Any

import numpy as np

from monitor.stats.arrays import Rows


class Fifo:
    """A queue of rows that are numbered from the first ever added. It has `start` to `end`."""

    def __init__(self, dtype: np.dtype[Any], start: int = 0) -> None:
        self.start = self.end = start
        self._buffer = np.empty(0, dtype)
        self._origin = start  # the number of the buffer's first row

    def __len__(self) -> int:
        return self.end - self.start

    def rows(self, start: int, end: int) -> Rows:
        return self._buffer[start - self._origin : end - self._origin]

    def extend(self, rows: Rows) -> None:
        if self.end - self._origin + len(rows) > len(self._buffer):
            self._reallocate(len(rows))
        _copy(rows, self.rows(self.end, self.end + len(rows)))
        self.end += len(rows)

    def drop_before(self, number: int) -> None:
        self.start = number
        if len(self._buffer) > 2 * len(self) + 1024:
            self._reallocate(0)

    def _reallocate(self, extra: int) -> None:
        held = self.rows(self.start, self.end)
        self._buffer = np.empty((len(held) + extra) * 5 // 4 + 16, held.dtype)
        _copy(held, self._buffer[: len(held)])
        self._origin = self.start


@cache
def _opaque(size: int) -> np.dtype[Any]:
    return np.dtype((np.void, size))


def _copy(source: Rows, target: Rows) -> None:
    """Copy as bytes, since numpy would go field by field, at a tenth of the speed."""
    opaque = _opaque(target.itemsize)
    target.view(opaque)[:] = source.view(opaque)
