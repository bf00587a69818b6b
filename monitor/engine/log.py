"""Rows that are saved in pages, so that a save costs only what was added."""

from bisect import bisect_left
from itertools import repeat
from typing import Any

import numpy as np

from monitor.engine.rows import concat, widened
from monitor.engine.storage import (
    PAGE_ROWS,
    Changes,
    Extent,
    Store,
    fetch,
    fetch_all,
    page_key,
    pages,
)
from monitor.stats.arrays import Rows
from monitor.stats.fifo import Fifo
from monitor.timespan import NEVER

_LARGEST_READ = 1 << 16  # rows


def load_rows(store: Store, log: str, dtype: np.dtype[Any], saved: Extent) -> Fifo:
    rows = Fifo(dtype, saved.start)
    for page in pages(saved.start, saved.end):
        if held := min(saved.end, (page + 1) * PAGE_ROWS) - rows.end:
            rows.extend(np.frombuffer(fetch(store, page_key(log, page)), dtype)[-held:])
    return rows


def save_rows(log: str, rows: Fifo, saved: Extent, changes: Changes) -> None:
    """Write the pages that have grown, delete those that were dropped, and update `saved`."""
    for page in range(
        saved.start // PAGE_ROWS, min(rows.start // PAGE_ROWS, pages(0, saved.end).stop)
    ):
        changes[page_key(log, page)] = None
    if rows.end > saved.end:
        for page in pages(max(saved.end, rows.start), rows.end):
            first, last = max(page * PAGE_ROWS, rows.start), min((page + 1) * PAGE_ROWS, rows.end)
            changes[page_key(log, page)] = rows.rows(first, last).tobytes()
    saved.start, saved.end = rows.start, rows.end


class Queue:
    """Rows in the order of `seen`, of which only the newest page and the unsaved are in memory."""

    def __init__(self, store: Store, name: str, dtype: np.dtype[Any], extent: Extent) -> None:
        self.extent = extent
        self.dtype = dtype
        self._store = store
        self._name = name
        self._saved = Extent(extent.start, extent.end)
        self._seen: dict[int, int] = {}  # of the rows at which searches have ended
        self._tail = Fifo(dtype, extent.end // PAGE_ROWS * PAGE_ROWS)
        if extent.end % PAGE_ROWS:
            self._tail.extend(self._stored(self._tail.start, extent.end))

    def __len__(self) -> int:
        return self.extent.end - self.extent.start

    @property
    def in_memory(self) -> int:
        return self.extent.end - max(self._saved.end, self.extent.start)

    def extend(self, rows: Rows) -> None:
        self._tail.extend(rows)
        self.extent.end = self._tail.end

    def rows(self, start: int, end: int) -> Rows:
        tail = self._tail
        parts = [self._stored(start, min(end, tail.start))] if start < tail.start else []
        return concat([*parts, tail.rows(max(start, tail.start), max(end, tail.start))]).copy()

    def seen_at(self, row: int) -> int:
        if row >= self.extent.end:
            return NEVER
        if row not in self._seen:
            self._seen[row] = self.rows(row, row + 1)["seen"].item()
        return self._seen[row]

    def first_seen_from(self, time: int) -> int:
        start = self.extent.start
        rows = range(start, self.extent.end)
        return start + bisect_left(
            rows, time, key=lambda row: self.rows(row, row + 1)["seen"].item()
        )

    def seen_before(self, time: int, start: int, most: int) -> Rows:
        """Up to `most` rows from `start` on. The reads grow, so that a few rows cost one page."""
        parts, end, size = [], min(self.extent.end, start + most), PAGE_ROWS
        self._seen.pop(start, None)
        while start < end:
            rows = self.rows(start, min(end, (start + size) // PAGE_ROWS * PAGE_ROWS))
            count = bisect_left(rows["seen"], time)
            parts.append(rows[:count])
            if count < len(rows):
                self._seen[start + count] = rows["seen"].item(count)
                break
            start, size = start + count, min(size * 8, _LARGEST_READ)
        return concat(parts) if parts else np.empty(0, self.dtype)

    def drop_before(self, row: int) -> None:
        self.extent.start = row
        self._tail.drop_before(max(row // PAGE_ROWS * PAGE_ROWS, self._tail.start))

    def rewind(self, time: int) -> Rows:
        """Rows that were seen later than this count as seen then. Gives them, and a few more."""
        start = min(self.first_seen_from(time) // PAGE_ROWS * PAGE_ROWS, self._tail.start)
        rows = self.rows(start, self.extent.end)
        for field in {"seen", "time"}.intersection(self.dtype.names or ()):
            rows[field] = np.minimum(rows[field], time)
        self._tail, self._seen = Fifo(self.dtype, start), {}
        self._tail.extend(rows)
        self._saved.end = min(self._saved.end, start)
        return rows

    def save(self, changes: Changes) -> None:
        start, end, saved, tail = self.extent.start, self.extent.end, self._saved, self._tail
        for page in pages(saved.start, min(start // PAGE_ROWS * PAGE_ROWS, saved.end)):
            changes[page_key(self._name, page)] = None
        for page in pages(max(saved.end, tail.start), end) if end > saved.end else ():
            rows = tail.rows(page * PAGE_ROWS, min((page + 1) * PAGE_ROWS, end))
            changes[page_key(self._name, page)] = rows.tobytes()
        tail.drop_before(end // PAGE_ROWS * PAGE_ROWS)
        self._saved = Extent(start, end)

    def _stored(self, start: int, end: int) -> Rows:
        numbers = pages(start, end)
        values = fetch_all(self._store, [page_key(self._name, page) for page in numbers])
        counts = (min(self._saved.end - page * PAGE_ROWS, PAGE_ROWS) for page in numbers)
        rows = concat([*map(widened, values, counts, repeat(self.dtype))])
        return rows[start % PAGE_ROWS :][: end - start]
