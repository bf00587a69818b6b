"""The exact AUC of each day, week, month or quarter, in UTC. Weeks begin on Mondays."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from monitor.engine.rows import concat
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import PeriodView, StreamName
from monitor.engine.tally import MOST_BIASED
from monitor.engine.windows.metrics import of_pairs
from monitor.stats.arrays import Ints, Rows, grouped
from monitor.timespan import DAY

# Each is so many of a unit of numpy's, counted from so many before 1970.
UNITS = {"day": ("D", 1, 0), "week": ("D", 7, 3), "month": ("M", 1, 0), "quarter": ("M", 3, 0)}
_MOST_TIMES = 64


class Calendar:
    """Holds the pairs of the periods that are not over, and so is for backtests only."""

    def __init__(self, by: str, rules: ModelRules) -> None:
        self._unit, self._length, self._offset = UNITS[by]
        self._rules = rules
        self._open: dict[tuple[int, StreamName], list[Rows]] = defaultdict(list)
        self._closed: list[tuple[PeriodView, Ints]] = []  # with a sample of their pairs' times

    def numbers(self, times: Ints) -> Ints:
        units = times.view("M8[us]").astype(f"M8[{self._unit}]").view(np.int64)
        return (units + self._offset) // self._length

    def add(self, name: StreamName, pairs: Rows, numbers: Ints) -> None:
        for number, places in grouped(numbers):
            self._open[number, name].append(pairs.take(places))

    def close_before(self, time: int) -> None:
        """With a day to spare, for the rows of a burst that are counted in another order."""
        for key in [key for key in self._open if self._start(key[0] + 1) + DAY < time]:
            self._closed.append(self._view(*key, self._open.pop(key)))

    def clear(self) -> None:
        self._open.clear()
        self._closed.clear()

    def views(self, is_biased: Callable[[Ints], bool]) -> list[PeriodView]:
        """Trouble with the labels may show only after a period, so it is asked for by time."""
        every = [*self._closed, *(self._view(*key, parts) for key, parts in self._open.items())]
        views = [replace(view, biased=view.biased or is_biased(times)) for view, times in every]
        return sorted(views, key=lambda view: (view.name.segment, view.name.version, view.start))

    def _start(self, number: int) -> int:
        units = np.array(number * self._length - self._offset).view(f"M8[{self._unit}]")
        return int(units.astype("M8[us]").view(np.int64))

    def _view(self, number: int, name: StreamName, parts: list[Rows]) -> tuple[PeriodView, Ints]:
        pairs, span = concat(parts), (self._start(number), self._start(number + 1))
        biased = bool(pairs["biased"].mean() > MOST_BIASED)
        times = pairs["time"][:: len(pairs) // _MOST_TIMES + 1].copy()
        return PeriodView(name, *span, of_pairs(pairs, self._rules), biased), times
