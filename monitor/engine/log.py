"""Rows that are saved in pages, so that a save costs only what was added."""

from bisect import bisect_left
from copy import copy
from typing import Any

import numpy as np

from monitor.engine.rows import concat, copied, widened
from monitor.engine.storage import (
    PAGE_ROWS,
    Changes,
    Document,
    Extent,
    NumberedLog,
    fetch_all,
    page_key,
    pages,
)
from monitor.stats.arrays import Rows
from monitor.stats.fifo import Fifo
from monitor.timespan import NEVER

_LARGEST_READ = 1 << 16  # rows


class PagedLog(NumberedLog):
    """A log of rows of one type, which are all in memory too."""

    def __init__(
        self, owner: Document[Any], name: str, dtype: np.dtype[Any], extent: Extent
    ) -> None:
        super().__init__(owner, name, extent)
        self.dtype = dtype
        self._unsaved_from = extent.end
        self._memory = Fifo(dtype, self._first_in_memory(extent.start, extent.end))
        if self._memory.start < extent.end:
            self._memory.extend(self._stored(self._memory.start, extent.end))

    def rows(self, start: int, end: int) -> Rows:
        return self._memory.rows(start, end)

    def all_rows(self) -> Rows:
        return self.rows(self.start, self.end)

    def extend(self, rows: Rows) -> None:
        self._memory.extend(rows)
        self._extent.end = self._memory.end
        self._touch()

    def drop_before(self, row: int) -> None:
        if row > self.start:
            self._extent.start = row
            self._memory.drop_before(max(self._first_in_memory(row, row), self._memory.start))
            self._touch()

    def replace_last(self, rows: Rows) -> None:
        """The rows must be at least all those that are in memory, and may have another type."""
        self.dtype, self._memory = rows.dtype, Fifo(rows.dtype, self.end - len(rows))
        self._memory.extend(rows)
        self._unsaved_from = min(self._unsaved_from, self._memory.start)
        self._touch()

    def save(self, changes: Changes) -> None:
        memory, end = self._memory, self.end
        for page in pages(self._saved.start, min(_page_start(self.start), self._saved.end)):
            changes[page_key(self._name, page)] = None
        if self._unsaved_from < end:
            for page in pages(max(self._unsaved_from, memory.start), end):
                first, last = max(page * PAGE_ROWS, memory.start), min((page + 1) * PAGE_ROWS, end)
                changes[page_key(self._name, page)] = memory.rows(first, last).tobytes()
        self._saved, self._unsaved_from = copy(self._extent), end
        memory.drop_before(max(self._first_in_memory(self.start, end), memory.start))

    def _first_in_memory(self, start: int, saved_end: int) -> int:
        return start

    def _page(self, stored: bytes, count: int) -> Rows:
        """Rows that had been dropped when it was written are missing from its front."""
        return np.frombuffer(stored, self.dtype)

    def _stored(self, start: int, end: int) -> Rows:
        numbers, parts = pages(start, end), []
        values = fetch_all(self._owner.storage, [page_key(self._name, page) for page in numbers])
        for page, stored in zip(numbers, values, strict=True):
            page_end = min((page + 1) * PAGE_ROWS, self._saved.end)
            rows = self._page(stored, page_end - page * PAGE_ROWS)
            first = page_end - len(rows)
            parts.append(rows[max(start - first, 0) : end - first])
        return concat(parts)


class Queue(PagedLog):
    """A log in the order of `seen` that may be far larger than memory.

    Only its newest page and its unsaved rows stay in memory. So its pages are always written whole.
    """

    def __init__(
        self, owner: Document[Any], name: str, dtype: np.dtype[Any], extent: Extent
    ) -> None:
        super().__init__(owner, name, dtype, extent)
        self._seen: dict[int, int] = {}  # of the rows at which searches have ended

    @property
    def in_memory(self) -> int:
        return self.end - max(self._unsaved_from, self.start)

    def rows(self, start: int, end: int) -> Rows:
        """A copy, which the caller may change."""
        first = self._memory.start
        parts = [self._stored(start, min(end, first))] if start < first else []
        return copied(concat([*parts, self._memory.rows(max(start, first), max(end, first))]))

    def head(self) -> Rows:
        """The first row, if there is one."""
        return self.rows(self.start, min(self.start + 1, self.end))

    def seen_at(self, row: int) -> int:
        """NEVER for a row that is yet to come."""
        if row >= self.end:
            return NEVER
        if row not in self._seen:
            self._seen[row] = self._read_seen(row)
        return self._seen[row]

    def first_seen_from(self, time: int) -> int:
        return self.start + bisect_left(range(self.start, self.end), time, key=self._read_seen)

    def seen_before(self, time: int, start: int, most: int) -> Rows:
        """Up to `most` rows from `start` on. The reads grow, so that a few rows cost one page."""
        parts, end, size = [], min(self.end, start + most), PAGE_ROWS
        self._seen.pop(start, None)
        while start < end:
            rows = self.rows(start, min(end, _page_start(start + size)))
            count = bisect_left(rows["seen"], time)
            parts.append(rows[:count])
            if count < len(rows):
                self._seen[start + count] = rows["seen"].item(count)
                break
            start, size = start + count, min(size * 8, _LARGEST_READ)
        return concat(parts) if parts else np.empty(0, self.dtype)

    def drop_before(self, row: int) -> None:
        if row > self.start:
            self._seen.pop(self.start, None)
        super().drop_before(row)

    def rewind(self, time: int) -> Rows:
        """Rows that were seen later than this count as seen then. Gives them, and a few more."""
        start = min(_page_start(self.first_seen_from(time)), self._memory.start)
        rows = self.rows(start, self.end)
        for field in {"seen", "time"}.intersection(self.dtype.names or ()):
            rows[field] = np.minimum(rows[field], time)
        self.replace_last(rows)
        self._seen = {}
        return rows

    def _read_seen(self, row: int) -> int:
        return int(self.rows(row, row + 1)["seen"].item())

    def _first_in_memory(self, start: int, saved_end: int) -> int:
        return _page_start(saved_end)

    def _page(self, stored: bytes, count: int) -> Rows:
        """The config may have gained a segment since the page was written."""
        return widened(stored, count, self.dtype)


def _page_start(row: int) -> int:
    return row // PAGE_ROWS * PAGE_ROWS
