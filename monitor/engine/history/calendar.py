"""The exact AUC of each day, week, month or quarter, in UTC. Weeks begin on Mondays."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.engine.rows import concat
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import PeriodView, StreamName
from monitor.engine.tally import MOST_BIASED
from monitor.engine.windows.metrics import PairColumns, of_pairs
from monitor.stats.arrays import Ints, Rows, grouped
from monitor.stats.stability import Reference
from monitor.timespan import DAY

# Each is so many of a unit of numpy's, counted from so many before 1970.
UNITS = {"day": ("D", 1, 0), "week": ("D", 7, 3), "month": ("M", 1, 0), "quarter": ("M", 3, 0)}
_MOST_TIMES = 64
_FEWEST_IN_REFERENCE = 300  # pairs


class _Start(NamedTuple):
    """A stream's first period, or its first few if they are small. Its PSI is against these."""

    span: tuple[int, int]
    columns: list[Reference]


class Calendar:
    """Holds the pairs of the periods that are not over, and so is for backtests only."""

    def __init__(self, by: str, rules: ModelRules) -> None:
        self._unit, self._length, self._offset = UNITS[by]
        self._rules = rules
        self._open: dict[tuple[int, StreamName], list[Rows]] = defaultdict(list)
        self._closed: list[tuple[PeriodView, Ints]] = []  # with a sample of their pairs' times
        self._starts: dict[StreamName, _Start] = {}

    def numbers(self, times: Ints) -> Ints:
        units = times.view("M8[us]").astype(f"M8[{self._unit}]").view(np.int64)
        return (units + self._offset) // self._length

    def add(self, name: StreamName, pairs: Rows, numbers: Ints) -> None:
        for number, places in grouped(numbers):
            self._open[number, name].append(pairs.take(places))

    def close_before(self, time: int) -> None:
        """With a day to spare, for the rows of a burst that are counted in another order."""
        over = sorted(key for key in self._open if self._start(key[0] + 1) + DAY < time)
        self._starts |= self._new_starts(over, _FEWEST_IN_REFERENCE)
        for number, name in (key for key in over if key[1] in self._starts):
            parts = self._open.pop((number, name))
            self._closed.append(self._view(number, name, parts, self._starts[name]))

    def clear(self) -> None:
        self._open.clear()
        self._closed.clear()
        self._starts.clear()

    def views(self, is_biased: Callable[[Ints], bool]) -> list[PeriodView]:
        """Trouble with the labels may show only after a period, so it is asked for by time."""
        starts = self._starts | self._new_starts(sorted(self._open), 1)
        still_open = (self._view(*key, own, starts.get(key[1])) for key, own in self._open.items())
        every = [*self._closed, *still_open]
        views = [replace(view, biased=view.biased or is_biased(times)) for view, times in every]
        return sorted(views, key=lambda view: (view.name.segment, view.name.version, view.start))

    def _start(self, number: int) -> int:
        units = np.array(number * self._length - self._offset).view(f"M8[{self._unit}]")
        return int(units.astype("M8[us]").view(np.int64))

    def _new_starts(
        self, periods: list[tuple[int, StreamName]], fewest: int
    ) -> dict[StreamName, _Start]:
        """For the streams that have none yet, and at least so many pairs in these periods."""
        numbers: dict[StreamName, list[int]] = defaultdict(list)
        parts: dict[StreamName, list[Rows]] = defaultdict(list)
        for number, name in periods:
            if name not in self._starts and sum(map(len, parts[name])) < _FEWEST_IN_REFERENCE:
                numbers[name].append(number)
                parts[name] += self._open[number, name]
        starts = {}
        for name, own in parts.items():
            if sum(map(len, own)) >= fewest:
                _, scores, weights, *_ = PairColumns.of(concat(own), self._rules)
                span = self._start(numbers[name][0]), self._start(numbers[name][-1] + 1)
                starts[name] = _Start(span, [Reference(c, weights) for c in scores.T if len(c)])
        return starts

    def _view(
        self, number: int, name: StreamName, parts: list[Rows], start: _Start | None
    ) -> tuple[PeriodView, Ints]:
        pairs, span = concat(parts), (self._start(number), self._start(number + 1))
        biased = bool(pairs["biased"].mean() > MOST_BIASED)
        times = pairs["time"][:: len(pairs) // _MOST_TIMES + 1].copy()
        view = PeriodView(name, *span, of_pairs(pairs, self._rules), biased)
        _, scores, weights, *_ = PairColumns.of(pairs, self._rules)
        if start and start.columns and len(scores):  # With several classes it is their highest.
            psi = max(
                ref.psi(own, weights) for ref, own in zip(start.columns, scores.T, strict=True)
            )
            view = replace(view, psi=psi, reference=start.span)
        return view, times
