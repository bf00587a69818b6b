"""How busy the values of a segment field are, so that a busy one can take a tiny one's room."""

from collections import Counter
from collections.abc import Set

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Names
from monitor.stats.arrays import Mask

_REVIEW_EVERY = 1000  # predictions
_MOST_OUTSIDERS = 200
# A value that goes loses its windows and its baseline, so values of a like size never swap.
_FAR_BUSIER, _FEWEST_ROWS = 4, 100


class Traffic(Struct):
    """The counts are never reset, so a batch job that is sorted by this field displaces nothing."""

    rows: int = 0
    counts: dict[str, int] = field(default_factory=dict)  # of the members and the busiest others
    has_shut_out: bool = False  # since the last review

    @property
    def until_review(self) -> int:
        return _REVIEW_EVERY - self.rows % _REVIEW_EVERY

    def note(self, values: Names, shut_out: Mask, members: Set[str]) -> list[tuple[str, str]]:
        """Count some rows. At a review, gives each member that is to go, with its successor."""
        codes, counts = np.unique(values.codes, return_counts=True)
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
            self.counts[values.values[code]] = self.counts.get(values.values[code], 0) + count
        self.rows += len(shut_out)
        self.has_shut_out |= bool(shut_out.any())
        if self.rows % _REVIEW_EVERY or not self.has_shut_out:
            return []
        rows = Counter(self.counts)
        busiest = sorted(rows.keys() - members, key=lambda value: (-rows[value], value))
        tiniest = sorted(members, key=lambda value: (rows[value], value))
        self.counts = {value: rows[value] for value in (*tiniest, *busiest[:_MOST_OUTSIDERS])}
        self.has_shut_out = False
        return [
            (tiny, busy)
            for tiny, busy in zip(tiniest, busiest, strict=False)
            if rows[busy] >= _FAR_BUSIER * rows[tiny] + _FEWEST_ROWS
        ]
