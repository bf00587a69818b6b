"""Finds a shadow's rows among those that come already joined, which the join's index never sees.

The ids of the latest rows are remembered. A row passes at once, unless a shadow's row has been seen
to come before the served one. From then on rows wait a little for the other version's.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.shadows import EARLIER, leads, rivalled
from monitor.engine.log import PagedLog, Queue
from monitor.engine.rows import NO_ID, versions_of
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
    scorings: Extent = field(default_factory=Extent)  # The last of these are of the rows that wait.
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
        self._last_change = -1  # All remembered rows after this one have the same rank.
        self._find_last_change(self._scorings.start)
        if not live:  # Waiting costs a backtest nothing.
            state.first_race = -NEVER

    @property
    def first_seen(self) -> int:
        """Of the rows that wait, or NEVER."""
        return self._rows.seen_at(self._rows.start)

    def head(self) -> Rows:
        return self._rows.head()

    def add(self, rows: Rows, is_named: Mask) -> Iterator[tuple[Rows, Mask]]:
        """The config names some rows' versions as shadows. Those neither serve nor need finding."""
        log, keys = self._scorings, np.where(is_named, np.uint64(NO_ID), rows["key"])
        if not log.end:  # Nothing need be remembered until a row has a version and an id.
            has_both = (rows["slices"][:, 0] > 0) & (rows["key"] != NO_ID)
            first = int(has_both.argmax()) if how_many(has_both) else len(rows)
            if first:
                yield rows[:first], np.zeros(first, bool)
            rows, keys = rows[first:], keys[first:]
        # Rows are forgotten at fixed counts, so that the batches make no difference.
        while len(rows):
            if log.end % self._memory == 0:
                yield from self.due(rows["seen"].item(0))
                yield from self._take_until(log.end - self._memory)
                log.drop_before(log.end - 2 * self._memory)
            count = self._memory - log.end % self._memory
            yield from self._add(rows[:count], keys[:count])
            rows, keys = rows[count:], keys[count:]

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

    def _add(self, rows: Rows, keys: Rows) -> Iterator[tuple[Rows, Mask]]:
        state, first = self._state, self._scorings.end
        self._remember(rows, keys)
        if state.first_race == NEVER:
            numbers, lead = self._leads(keys)
            raced = (lead != EARLIER) & (lead <= self._lead)
            if not raced.any():
                yield rows, _of_rows(numbers, lead, first, len(rows)) == EARLIER
                return
            seen = self._scorings.all_rows()["seen"][numbers[raced] - self._scorings.start]
            state.first_race = int((seen + lead[raced]).min())
        self._rows.extend(rows)
        yield from self.due(rows["seen"].item(-1))

    def _remember(self, rows: Rows, keys: Rows) -> None:
        """A version's rank is its number, so the oldest has the lowest."""
        log, scorings = self._scorings, np.empty(len(rows), _SCORING)
        scorings["key"], scorings["seen"], scorings["rank"] = keys, rows["seen"], versions_of(rows)
        last_old = max(log.end - 1, log.start)
        log.extend(scorings)
        self._find_last_change(last_old)

    def _find_last_change(self, start: int) -> None:
        ranks = self._scorings.rows(start, self._scorings.end)["rank"]
        changes = np.flatnonzero(ranks[1:] != ranks[:-1])
        if len(changes):
            self._last_change = start + changes.item(-1)

    def _take_until(self, end: int) -> Iterator[tuple[Rows, Mask]]:
        """Give the rows that wait, up to the scoring of this number."""
        queue = self._rows
        for first in range(self._scorings.end - len(queue), end, _AT_ONCE):
            rows = queue.rows(queue.start, queue.start + min(end - first, _AT_ONCE))
            queue.drop_before(queue.start + len(rows))
            lead = _of_rows(*self._leads(rows["key"]), first, len(rows))
            has_waited = rows["seen"] > self._state.first_race
            yield rows, lead <= np.where(has_waited, self._lead, EARLIER)

    def _leads(self, keys: Rows) -> tuple[Ints, Ints]:
        """The numbers of the remembered rows that may have these ids, and their leads."""
        log = self._scorings
        if self._last_change < log.start:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        scorings = log.all_rows()
        # A table of the keys' first bits rules out most rows far sooner than a search would.
        bits = len(keys).bit_length() + 5
        is_wanted, shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
        is_wanted[keys[keys != NO_ID] >> shift] = True
        places = np.flatnonzero(is_wanted.take((scorings["key"] >> shift).view(np.int64)))
        places = places[scorings["key"][places] != NO_ID]
        places = places[scorings["key"][places].argsort(kind="stable")]
        places = places[rivalled(scorings["key"][places], scorings["rank"][places])]
        found = scorings.take(places)
        return log.start + places, leads(found["key"], found["rank"], found["seen"], _REACH, True)


def _of_rows(numbers: Ints, lead: Ints, first: int, count: int) -> Ints:
    """The leads of so many rows from a number on."""
    own, found = (numbers >= first) & (numbers < first + count), np.full(count, NEVER)
    found[numbers[own] - first] = lead[own]
    return found
