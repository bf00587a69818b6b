"""Rows that are held in memory and saved in pages, so that a save costs only what was added."""

from typing import Any

import numpy as np

from monitor.engine.storage import PAGE_ROWS, Changes, Extent, Store, fetch, page_key, pages
from monitor.stats.fifo import Fifo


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


def erase_log(log: str, saved: Extent, changes: Changes) -> None:
    """Delete a log's pages, and whatever is stored under its own name."""
    changes[log.encode()] = None
    for page in pages(saved.start, saved.end):
        changes[page_key(log, page)] = None
