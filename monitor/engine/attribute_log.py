"""The attributes of numbered rows, saved in pages as a `PagedLog` is. Their width may vary."""

from collections import deque
from copy import copy
from typing import Any

import lz4.block

from monitor.engine.attributes import Attributes
from monitor.engine.storage import (
    PAGE_ROWS,
    Changes,
    Document,
    Extent,
    NumberedLog,
    decode,
    encode,
    fetch_all,
    page_key,
    pages,
)


class AttributeLog(NumberedLog):
    """Only the newest page and the unsaved rows are in memory."""

    def __init__(self, owner: Document[Any], name: str, extent: Extent) -> None:
        super().__init__(owner, name, extent)
        self._first = max(extent.start, extent.end // PAGE_ROWS * PAGE_ROWS)  # in memory
        self._memory = deque(self._stored(self._first, extent.end))

    @property
    def unsaved(self) -> int:
        return self.end - max(self._saved.end, self.start)

    def extend(self, rows: Attributes) -> None:
        if len(rows):
            self._memory.append(rows)
            self._extent.end += len(rows)
            self._touch()

    def rows(self, start: int, end: int) -> Attributes:
        """Rows from before the log's start have no attributes."""
        lacking = min(max(self.start - start, 0), end - start)
        parts = [Attributes.none(lacking)] if lacking else []
        parts += self._stored(start + lacking, min(end, self._first))
        start, first = start + lacking, self._first
        for part in self._memory:
            if first < end and start < first + len(part):
                parts.append(part[max(start - first, 0) : end - first])
            first += len(part)
        return parts[0] if len(parts) == 1 else Attributes.concat(parts)

    def drop_before(self, row: int) -> None:
        if row > self.start:
            self._extent.start = row
            while self._memory and self._first + len(self._memory[0]) <= row:
                self._first += len(self._memory.popleft())
            self._touch()

    def save(self, changes: Changes) -> None:
        gone = self.start // PAGE_ROWS * PAGE_ROWS if len(self) else self.end + PAGE_ROWS
        for page in pages(self._saved.start, min(gone, self._saved.end)):
            changes[page_key(self._name, page)] = None
        if self.unsaved:
            first = max(self._first, self.start)
            rows = self.rows(first, self.end)
            for page in pages(first, self.end):
                own = rows[max(page * PAGE_ROWS - first, 0) : (page + 1) * PAGE_ROWS - first]
                changes[page_key(self._name, page)] = lz4.block.compress(encode(own.compact()))
            self._first = max(first, self.end // PAGE_ROWS * PAGE_ROWS)
            self._memory = deque([rows[self._first - first :].compact()])
        self._saved = copy(self._extent)

    def _stored(self, start: int, end: int) -> list[Attributes]:
        """Rows that had been dropped when a page was written are missing from its front."""
        numbers, parts = pages(start, end) if start < end else (), []
        values = fetch_all(self._owner.storage, [page_key(self._name, page) for page in numbers])
        for page, stored in zip(numbers, values, strict=True):
            rows = decode(lz4.block.decompress(stored), Attributes)
            first = min((page + 1) * PAGE_ROWS, self._saved.end) - len(rows)
            parts.append(rows[max(start - first, 0) : end - first])
        return parts
