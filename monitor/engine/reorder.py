"""Holds the events that are ahead of the watermark, and gives them back in the order of time.

All that follows sees events in one order, whatever the order of their arrival: by their own time,
or for one that came behind the watermark, by where that stood. Ties go by arrival.
"""

from collections.abc import Callable

import lz4.block
import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Batch
from monitor.engine.storage import Changes, Store, decode, encode, fetch
from monitor.stats.arrays import Mask

_SHORTEST_RUN, _LONGEST_RUN = 1000, 20_000
_ROUND = 200_000  # stored rows given back at once


class SortedRun(Struct, array_like=True):
    """Rows that are stored as one sorted batch."""

    next_time: int
    left: int


class ReorderState(Struct):
    runs: dict[int, SortedRun] = field(default_factory=dict)  # oldest first
    last_number: int = 0


class ReorderBuffer:
    """An external merge sort: unsaved rows in memory, and the others as sorted runs in the store.

    A row's place in the order is in its `watermark` column.
    """

    def __init__(self, store: Store, state: ReorderState) -> None:
        self._store = store
        self._state = state
        self._begun: dict[int, Batch] = {}
        self._unsaved: list[Batch] = []
        self._emptied: list[int] = []

    @property
    def in_memory(self) -> int:
        return sum(map(len, self._unsaved))

    def has_due(self, watermark: int) -> bool:
        is_stored = any(run.next_time <= watermark for run in self._state.runs.values())
        return is_stored or any(batch.watermark[0] <= watermark for batch in self._unsaved if batch)

    def push(self, batch: Batch) -> None:
        self._unsaved.append(_in_order(batch))

    def pop(self, watermark: int) -> tuple[Batch, int]:
        """The rows up to a time, and that time: the watermark, unless they would be too many."""
        runs, rows = self._state.runs, 0
        for run in sorted((r for r in runs.values() if r.next_time <= watermark), key=_next_time):
            rows += run.left
            if rows > _ROUND:
                watermark = run.next_time
                break
        ready = []
        for number in [number for number, run in runs.items() if run.next_time <= watermark]:
            due, rest = _split(self._rest_of(number), watermark)
            ready.append(due)
            if len(rest):
                self._begun[number], runs[number] = (
                    rest,
                    SortedRun(rest.watermark.item(0), len(rest)),
                )
            else:
                self._remove(number)
        parts = [_split(batch, watermark) for batch in self._unsaved]
        self._unsaved = [rest for _, rest in parts if len(rest)]
        return _in_order(Batch.concat([*ready, *(due for due, _ in parts)])), watermark

    def discard(self, unwanted: Callable[[Batch], Mask]) -> None:
        stored = [self._rest_of(number) for number in self._state.runs]
        for number in list(self._state.runs):
            self._remove(number)
        self._unsaved = [batch[~unwanted(batch)] for batch in (*stored, *self._unsaved)]

    def save(self, changes: Changes) -> None:
        state = self._state
        if self._unsaved:
            last = state.runs.get(state.last_number)
            if last and last.left < _SHORTEST_RUN:
                self._unsaved.insert(0, self._rest_of(state.last_number))
                self._remove(state.last_number)
            batch, self._unsaved = _in_order(Batch.concat(self._unsaved)), []
            for start in range(0, len(batch), _LONGEST_RUN):
                run = batch[start : start + _LONGEST_RUN]
                state.last_number += 1
                state.runs[state.last_number] = SortedRun(run.watermark.item(0), len(run))
                # Most columns hardly vary, and at a high rate every row passes through here.
                changes[_key(state.last_number)] = lz4.block.compress(encode(run.compact()))
        changes.update(dict.fromkeys(map(_key, self._emptied)))
        self._emptied.clear()

    def _rest_of(self, number: int) -> Batch:
        if number in self._begun:
            return self._begun[number]
        stored = lz4.block.decompress(fetch(self._store, _key(number)))
        return decode(stored, Batch)[-self._state.runs[number].left :]

    def _remove(self, number: int) -> None:
        del self._state.runs[number]
        self._begun.pop(number, None)
        self._emptied.append(number)


def _in_order(batch: Batch) -> Batch:
    order = batch.watermark
    return batch if (order[1:] >= order[:-1]).all() else batch[np.argsort(order, kind="stable")]


def _split(batch: Batch, time: int) -> tuple[Batch, Batch]:
    count = int(batch.watermark.searchsorted(time, "right"))
    return batch[:count], batch[count:]


def _next_time(run: SortedRun) -> int:
    return run.next_time


def _key(number: int) -> bytes:
    return b"ahead/%012d" % number
