"""How busy the values of a segment field are, so that a busy one can take a tiny one's room."""

from collections import Counter
from collections.abc import Set

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Names
from monitor.stats.arrays import Ints, Mask
from monitor.timespan import DAY, NEVER

_REVIEW_EVERY = 1000  # predictions
_MEMORY = 35 * DAY
_MOST_OUTSIDERS = 200
# A value that goes loses its windows and its baseline, so values of a like size never swap.
_FAR_BUSIER, _FEWEST_ROWS = 4, 100


class Traffic(Struct):
    """The counts span a month or two, so a job that is sorted by the field displaces nothing."""

    rows: int = 0
    counts: dict[str, int] = field(default_factory=dict)  # of the members and the busiest others
    since: int = NEVER  # The counts are of the rows from this time on.
    has_shut_out: bool = False  # since the last review

    @property
    def until_review(self) -> int:
        return _REVIEW_EVERY - self.rows % _REVIEW_EVERY

    def note(self, values: Names, times: Ints, shut_out: Mask) -> None:
        codes, counts = np.unique(values.codes, return_counts=True)
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
            self.counts[values.values[code]] = self.counts.get(values.values[code], 0) + count
        self.rows += len(times)
        self.since = min(self.since, times.item(0))
        self.has_shut_out |= bool(shut_out.any())

    def review(self, members: Set[str], now: int) -> list[tuple[str, str]]:
        """If a review is due, gives each member that is to go, with its successor."""
        if self.rows % _REVIEW_EVERY or not self.has_shut_out:
            return []
        rows, age = Counter(self.counts), now - self.since
        if age > 2 * _MEMORY:
            rows = Counter({value: count * _MEMORY // age for value, count in rows.items()})
            self.since = now - _MEMORY
        busiest = sorted(rows.keys() - members, key=lambda value: (-rows[value], value))
        tiniest = sorted(members, key=lambda value: (rows[value], value))
        self.counts = {value: rows[value] for value in (*tiniest, *busiest[:_MOST_OUTSIDERS])}
        self.has_shut_out = False
        return [
            (tiny, busy)
            for tiny, busy in zip(tiniest, busiest, strict=False)
            if rows[busy] >= _FAR_BUSIER * rows[tiny] + _FEWEST_ROWS
        ]
