"""Takes the order out of a batch job's rows, which are often sorted by score or by age.

A run is rows with no pause of five minutes. A burst is a run of at least 1,000 rows that is over
within half an hour. After a burst the next run is held back until it ends, and if it is a burst
too its rows are shuffled into an order that does not depend on the one that they came in.

Nothing says that the very first run will be a burst, so that is passed on at once and a copy is
kept. If it proves to be one, it is counted again.
"""

from collections.abc import Iterator
from enum import StrEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.records import digest
from monitor.engine.log import Queue
from monitor.engine.settings import Settings
from monitor.engine.storage import Document, Extent
from monitor.stats.arrays import Ints, Rows, steps
from monitor.timespan import MINUTE, NEVER

_PAUSE, _LONGEST = 5 * MINUTE, 30 * MINUTE
_FEWEST, _MOST = 1000, 2_000_000
_SORTED = 0.3  # the correlation of place and score that chance and a real drop do not reach


class Mode(StrEnum):
    PASS = "pass"  # Rows go on at once.
    HOLD = "hold"  # Rows are kept back until their run has ended.
    COPY = "copy"  # Rows go on at once, and are kept in case they must be counted again.


class Run(Struct):
    began: int
    first_time: int
    last_seen: int = 0
    last_time: int = 0
    rows: int = 0

    @property
    def may_be_burst(self) -> bool:
        lengths = self.last_seen - self.began, self.last_time - self.first_time
        return max(lengths) <= _LONGEST and self.rows <= _MOST


class BurstState(Struct):
    mode: Mode = Mode.PASS  # for the present run, or the next
    expected: bool = False  # The last large run was a burst.
    run: Run | None = None
    kept: Extent = field(default_factory=Extent)

    @classmethod
    def new(cls, settings: Settings) -> "BurstState":
        if not settings.timed:
            return cls(Mode.PASS)
        return cls(Mode.HOLD, expected=True) if settings.starts_with_burst else cls(Mode.COPY)


class Passed(NamedTuple):
    rows: Rows
    again: bool = False  # The rows replace all that were passed before.


class Bursts:
    """Passes rows on, but holds a batch job's back until they can be shuffled."""

    def __init__(
        self, owner: Document[Any], name: str, dtype: np.dtype[Any], state: BurstState
    ) -> None:
        self._state = state
        self._kept = Queue(owner, f"{name}/burst", dtype, state.kept)

    @property
    def kept(self) -> int:
        return len(self._kept)

    @property
    def buffered(self) -> int:
        return self.kept if self._state.mode is Mode.HOLD else 0

    @property
    def buffered_since(self) -> int:
        return self._state.run.first_time if self.buffered and self._state.run else NEVER

    def head(self) -> Rows:
        return self._kept.head()

    def is_due(self, until: int) -> bool:
        run = self._state.run
        return run is not None and until - run.last_seen >= _PAUSE

    def take(self, rows: Rows, until: int) -> Iterator[Passed]:
        """`until` is the time before which no more rows will be seen."""
        run = self._state.run
        gaps = steps(rows["seen"], run.last_seen if run else -NEVER // 2)
        pauses = np.flatnonzero(gaps >= _PAUSE)
        if len(pauses):
            # A small run between two others is passed on as it is, whatever the mode.
            large = np.flatnonzero(np.diff(pauses) >= _FEWEST)
            cuts = {0, *pauses[:2], *pauses[large], *pauses[large + 1], pauses[-1], len(rows)}
            for start, end in pairwise(sorted(cuts)):
                if gaps[start] >= _PAUSE:
                    yield from self._end_run(another=True)
                if (gaps[start + 1 : end] >= _PAUSE).any():
                    yield Passed(rows[start:end])
                else:
                    yield from self._extend_run(rows[start:end])
        elif len(rows):
            yield from self._extend_run(rows)
        if self.is_due(until):
            yield from self._end_run(another=False)

    def rewind(self, time: int) -> None:
        if run := self._state.run:
            run.last_seen = min(run.last_seen, time)

    def _extend_run(self, rows: Rows) -> Iterator[Passed]:
        state = self._state
        run = state.run = state.run or Run(rows["seen"].item(0), rows["time"].item(0))
        run.last_seen, run.last_time = rows["seen"].item(-1), rows["time"].item(-1)
        run.rows += len(rows)
        if state.mode is not Mode.PASS and not run.may_be_burst:
            if self.buffered:
                yield Passed(self._kept.all_rows())
            self._go_on(Mode.PASS)
        if state.mode is not Mode.PASS:
            self._kept.extend(rows)
        if state.mode is not Mode.HOLD:
            yield Passed(rows)

    def _end_run(self, another: bool) -> Iterator[Passed]:
        state = self._state
        if run := state.run:
            state.run, is_burst = None, run.rows >= _FEWEST and run.may_be_burst
            state.expected = is_burst if run.rows >= _FEWEST else state.expected
            if self.buffered:
                yield Passed(
                    _shuffled(self._kept.all_rows()) if is_burst else self._kept.all_rows()
                )
            elif state.mode is Mode.COPY and is_burst:
                # Someone who sends old data all at once wants its order kept. So it is counted
                # again only if it is plainly sorted, or once another run shows a rhythm.
                if not (another or _is_sorted(self._kept.all_rows())):
                    return
                yield Passed(_shuffled(self._kept.all_rows()), again=True)
        elif state.mode is Mode.COPY:
            if not len(self._kept):
                return
            yield Passed(_shuffled(self._kept.all_rows()), again=True)
        self._go_on(Mode.HOLD if state.expected else Mode.PASS)

    def _go_on(self, mode: Mode) -> None:
        self._state.mode = mode
        self._kept.drop_before(self._kept.end)


def starts_with_burst(times: Ints) -> bool:
    """For a source that can look ahead, and so spare the engine its first guess."""
    pauses = np.flatnonzero(np.diff(times) >= _PAUSE)
    run = times[: pauses[0] + 1] if len(pauses) else times
    if len(run) < _FEWEST:
        return False
    return bool(run[-1] - run[0] <= (_LONGEST if len(pauses) else 0))


def _shuffled(rows: Rows) -> Rows:
    """The times stay where they are, since windows need them in order. `seen` goes with its row."""
    by_content = (
        *rows["slices"].T,
        rows["weight"],
        rows["label"],
        rows["key"],
        digest(rows["score"]),
    )
    shuffled = rows.take(
        np.random.default_rng(0).permutation(np.lexsort((rows["group"], *by_content)))
    )
    if shuffled[
        "group"
    ].all():  # a group's rows stay together, and its hash is as good as a shuffle
        shuffled = shuffled.take(shuffled["group"].argsort(kind="stable"))
    shuffled["time"] = rows["time"]
    return shuffled


def _is_sorted(rows: Rows) -> bool:
    places = np.arange(len(rows))
    ranks = (np.sort(column).searchsorted(column) for column in rows["score"].T)
    return any(r.any() and abs(np.corrcoef(places, r)[0, 1]) > _SORTED for r in ranks)
