"""The packed rows and the keys of format 2, as that release had them. They never change."""

from typing import Any

import numpy as np

from monitor.engine.storage import Store, fetch
from monitor.stats.arrays import Rows

PAGE_ROWS = 256
LABEL = 0  # in the place of an entry's model

ENTRY = np.dtype(
    [
        *[("time", "<i8"), ("seen", "<i8"), ("row", "<i8"), ("name", "<u8")],
        *[("model", "<i4"), ("value", "<u2"), ("strict", "?"), ("unmatched", "u1")],
    ]
)
UNMATCHED = np.dtype([("seen", "<i8"), ("id", "<u8", 2)])


def pair_dtype(columns: int) -> np.dtype[Any]:
    fields = [("time", "<i8"), ("key", "<u8"), ("label", "<i2"), ("biased", "?")]
    return np.dtype([*fields, ("score", "<f8", (columns,))])


def row_dtype(columns: int, segments: int) -> np.dtype[Any]:
    fields = [("weight", "<f8"), ("group", "<u8"), ("origin", "i1"), ("key_2", "<u8")]
    slices = [("seen", "<i8"), ("slices", "<i4", (1 + segments,))]
    return np.dtype([*pair_dtype(columns).descr, *fields, *slices])


def record_keys(keys: Rows) -> list[bytes]:
    """In the index's first epoch."""
    return [b"ids/0/" + key for key in keys.astype(">u8", order="C").view("V16").ravel().tolist()]


def page_key(log: str, page: int) -> bytes:
    return f"{log}/{page:012}".encode()


def pages(start: int, end: int) -> range:
    return range(start // PAGE_ROWS, -(-end // PAGE_ROWS))


def stored_pairs(store: Store, log: str, columns: int, start: int, end: int) -> Rows:
    """Only the first page may have more than these, at its front."""
    if start == end:
        return np.empty(0, pair_dtype(columns))
    stored = b"".join(fetch(store, page_key(log, page)) for page in pages(start, end))
    return np.frombuffer(stored, pair_dtype(columns))[start - end :]
