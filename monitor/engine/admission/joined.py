"""Finds a shadow's rows among those that come already joined, which the join's index never sees.

The ids of the latest rows are remembered. A row passes at once, unless a shadow's row has been seen
to come before the served one. From then on rows wait a little for the other version's.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.shadows import EARLIER, leads
from monitor.engine.log import PagedLog, Queue
from monitor.engine.rows import NO_ID
from monitor.engine.storage import Document, Extent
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
    """Passes a model's joined rows on, each time with a mask of those that are a shadow's."""

    def __init__(
        self,
        owner: Document[Any],
        name: str,
        dtype: np.dtype[Any],
        state: JoinedQueueState,
        live: bool,
    ) -> None:
        self._state = state
        self._rows = Queue(owner, f"{name}/rows", dtype, state.rows)
        self._scorings = PagedLog(owner, f"{name}/ids", _SCORING, state.scorings)
        self._lead = _LIVE_LEAD if live else _REACH
        self._memory = _LIVE_MEMORY if live else _BACKTEST_MEMORY
        if not live:  # Waiting costs a backtest nothing.
            state.first_race = -NEVER

    @property
    def first_seen(self) -> int:
        """Of the rows that wait, or NEVER."""
        return self._rows.seen_at(self._rows.start)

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
                log.drop_before(log.end - 2 * self._memory)
            count = self._memory - log.end % self._memory
            self._extend(rows[:count], ranks[:count])
            yield from self.due(rows["seen"][:count].item(-1))
            rows, ranks = rows[count:], ranks[count:]

    def due(self, watermark: int) -> Iterator[tuple[Rows, Mask]]:
        if len(self._rows):
            log = self._scorings
            seen = log.all_rows()["seen"]
            before = max(watermark - self._lead, self._state.first_race + 1)
            yield from self._take_until(log.start + bisect_left(seen, before))

    def rewind(self, time: int) -> None:
        self._rows.rewind(time)
        scorings = self._scorings.all_rows().copy()
        scorings["seen"] = np.minimum(scorings["seen"], time)
        self._scorings.replace_last(scorings)

    def _extend(self, rows: Rows, ranks: Ints) -> None:
        scorings = np.empty(len(rows), _SCORING)
        scorings["key"], scorings["seen"], scorings["rank"] = rows["key"], rows["seen"], ranks
        self._rows.extend(rows)
        self._scorings.extend(scorings)
        if self._state.first_race == NEVER:
            places, lead = self._leads(rows["key"])
            raced = (lead != EARLIER) & (lead <= self._lead)
            seen = self._scorings.all_rows()["seen"]
            served_at = seen[places[raced] - self._scorings.start] + lead[raced]
            self._state.first_race = int(served_at.min(initial=NEVER))

    def _take_until(self, end: int) -> Iterator[tuple[Rows, Mask]]:
        for start in range(self._rows.start, end, _AT_ONCE):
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
        scorings = log.all_rows()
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
