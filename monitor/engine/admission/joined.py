"""Finds a shadow's rows among those that come already joined, which the join's index never sees.

It remembers the ids of the latest rows. A row passes at once, unless a shadow's row has been seen
to come before the served one. From then on rows wait a little for the other version's.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.shadows import EARLIER, leads
from monitor.engine.log import Queue, load_rows, save_rows
from monitor.engine.rows import NO_ID
from monitor.engine.storage import Changes, Extent, Store
from monitor.stats.arrays import Ints, Mask, Rows, how_many
from monitor.timespan import DAY, NEVER, SECOND

_SCORING = np.dtype([("key", "<u8"), ("seen", "<i8"), ("rank", "<i4")])
_REACH = DAY  # between two versions' scorings of one id
_LIVE_LEAD = 10 * SECOND
_LIVE_MEMORY, _BACKTEST_MEMORY = 100_000, 1_000_000  # rows, at least
_AT_ONCE = 200_000  # rows


class JoinedQueueState(Struct):
    rows: Extent = field(default_factory=Extent)
    scorings: Extent = field(default_factory=Extent)  # They are numbered as the rows are.
    first_race: int = NEVER  # when a served row first came after its shadow


class JoinedQueue:
    """What it gives back is always some rows, and which of them are a shadow's."""

    def __init__(
        self, store: Store, name: str, dtype: np.dtype[Any], state: JoinedQueueState, live: bool
    ) -> None:
        self._name, self._state = f"{name}/ids", state
        self._rows = Queue(store, f"{name}/rows", dtype, state.rows)
        self._scorings = load_rows(store, self._name, _SCORING, state.scorings)
        self._lead = _LIVE_LEAD if live else _REACH
        self._memory = _LIVE_MEMORY if live else _BACKTEST_MEMORY
        if not live:  # Waiting costs a backtest nothing.
            state.first_race = -NEVER

    @property
    def first_seen(self) -> int:
        """Of the rows that wait, or NEVER."""
        return self._rows.seen_at(self._state.rows.start)

    def add(self, rows: Rows, ranks: Ints) -> Iterator[tuple[Rows, Mask]]:
        log = self._scorings
        if not log.end:  # Nothing need be remembered until a row has a version and an id.
            has_both = (rows["slices"][:, 0] > 0) & (rows["key"] != NO_ID)
            first = int(has_both.argmax()) if how_many(has_both) else len(rows)
            if first:
                yield rows[:first], np.zeros(first, bool)
            rows, ranks = rows[first:], ranks[first:]
        # Rows are forgotten at fixed counts, so that the batches make no difference.
        while len(rows):
            if log.end % self._memory == 0:
                yield from self.due(rows["seen"].item(0))
                yield from self._take_until(log.end - self._memory)
                log.drop_before(max(log.end - 2 * self._memory, log.start))
            count = self._memory - log.end % self._memory
            self._extend(rows[:count], ranks[:count])
            yield from self.due(rows["seen"][:count].item(-1))
            rows, ranks = rows[count:], ranks[count:]

    def due(self, watermark: int) -> Iterator[tuple[Rows, Mask]]:
        if len(self._rows):
            log = self._scorings
            seen = log.rows(log.start, log.end)["seen"]
            before = max(watermark - self._lead, self._state.first_race + 1)
            yield from self._take_until(log.start + bisect_left(seen, before))

    def rewind(self, time: int) -> None:
        self._rows.rewind(time)
        log = self._scorings
        seen = log.rows(log.start, log.end)["seen"]
        np.minimum(seen, time, out=seen)
        self._state.scorings.end = self._state.scorings.start

    def save(self, changes: Changes) -> None:
        self._rows.save(changes)
        save_rows(self._name, self._scorings, self._state.scorings, changes)

    def _extend(self, rows: Rows, ranks: Ints) -> None:
        scorings = np.empty(len(rows), _SCORING)
        scorings["key"], scorings["seen"], scorings["rank"] = rows["key"], rows["seen"], ranks
        self._rows.extend(rows)
        self._scorings.extend(scorings)
        if self._state.first_race == NEVER:
            places, lead = self._leads(rows["key"])
            raced = (lead != EARLIER) & (lead <= self._lead)
            seen = self._scorings.rows(self._scorings.start, self._scorings.end)["seen"]
            served_at = seen[places[raced] - self._scorings.start] + lead[raced]
            self._state.first_race = int(served_at.min(initial=NEVER))

    def _take_until(self, end: int) -> Iterator[tuple[Rows, Mask]]:
        while (start := self._state.rows.start) < end:
            rows = self._rows.rows(start, min(end, start + _AT_ONCE))
            self._rows.drop_before(start + len(rows))
            places, lead = self._leads(rows["key"])
            own = (places >= start) & (places < start + len(rows))
            found = np.full(len(rows), NEVER)
            found[places[own] - start] = lead[own]
            has_waited = rows["seen"] > self._state.first_race
            yield rows, found <= np.where(has_waited, self._lead, EARLIER)

    def _leads(self, keys: Rows) -> tuple[Ints, Ints]:
        """The numbers of the remembered rows that may have these ids, and their leads."""
        log = self._scorings
        scorings = log.rows(log.start, log.end)
        if scorings["rank"].min() == scorings["rank"].max():
            return np.empty(0, np.int64), np.empty(0, np.int64)
        # A table of the keys' first bits rules out most rows far sooner than a search would.
        bits = len(keys).bit_length() + 5
        is_wanted, shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
        is_wanted[keys >> shift] = True
        places = np.flatnonzero(is_wanted[scorings["key"] >> shift] & (scorings["key"] != NO_ID))
        places = places[scorings["key"][places].argsort(kind="stable")]
        found = scorings.take(places)
        return log.start + places, leads(found["key"], found["rank"], found["seen"], _REACH, True)
