"""Several streams of batches as one, read ahead of the engine."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.engine.batch import Batch
from monitor.sources.files.batches import BATCH
from monitor.stats.arrays import Ints

_AHEAD = 3  # batches


class Sorted(NamedTuple):
    """Rows in time order."""

    batches: Iterator[Batch]
    rows: int
    first_times: Ints  # These are the first batch's times, if the rows have any.
    span: tuple[int, int]


def combined(parts: list[Sorted]) -> Sorted:
    """Files that follow each other share a lane, so that only one of them is in memory."""
    parts = [part for part in parts if part.rows] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if not len(parts[0].first_times):
        parts = [*map(_shifted, parts, accumulate((part.rows for part in parts), initial=0))]
    lanes: list[list[Sorted]] = []
    for part in sorted(parts, key=lambda part: part.span[0]):
        if lane := next((lane for lane in lanes if lane[-1].span[1] <= part.span[0]), None):
            lane.append(part)
        else:
            lanes.append([part])
    streams: list[Iterator[Batch]] = [chain(*(part.batches for part in lane)) for lane in lanes]
    while len(streams) > 1:
        streams = [*map(merged, streams[::2], [*streams[1::2], iter(())])]
    times = np.sort(np.concatenate([part.first_times for part in parts]))
    return Sorted(
        streams[0],
        sum(part.rows for part in parts),
        times[:BATCH],
        (lanes[0][0].span[0], max(part.span[1] for part in parts)),
    )


def _shifted(part: Sorted, by: int) -> Sorted:
    batches = (replace(batch, time=batch.time + by) for batch in part.batches)
    return part._replace(batches=batches, span=(part.span[0] + by, part.span[1] + by))


def merged(first: Iterator[Batch], second: Iterator[Batch]) -> Iterator[Batch]:
    """Merge two sorted streams that have no empty batch. At equal times, `first` comes first."""
    a, b = next(first, None), next(second, None)
    while a and b:
        # The batch that ends sooner goes whole, with those of the other's rows that come before.
        if a.time[-1] <= b.time[-1]:
            cut = np.searchsorted(b.time, a.time[-1], "left")
            both, a, b = Batch.concat([a, b[:cut]]), next(first, None), b[cut:]
        else:
            cut = np.searchsorted(a.time, b.time[-1], "right")
            both, a, b = Batch.concat([a[:cut], b]), a[cut:], next(second, None)
        yield both[np.argsort(both.time, kind="stable")]
    yield from filter(None, [a, b])
    yield from first
    yield from second


def read_ahead(batches: Iterator[Batch]) -> Generator[Batch, None, None]:
    """DuckDB and numpy release the GIL, so a thread can make batches while the last is used."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, batches, None) for _ in range(_AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, batches, None))
            yield batch
    finally:
        thread.shutdown(cancel_futures=True)
