"""Counts the distinct ids of any number of pairs in bounded memory, from their smallest hashes."""

import numpy as np
from msgspec import Struct

from monitor.stats.arrays import Mask, Rows

_KEPT = 64  # The count is exact below this, and then within about 13%.


class DistinctIds(Struct, array_like=True, gc=False):
    positives: Rows
    negatives: Rows

    @classmethod
    def of(cls, positive: Mask, ids: Rows) -> "DistinctIds":
        """`ids` are hashes, with 0 for a pair that has none."""
        return cls(_smallest(ids[positive & (ids != 0)]), _smallest(ids[~positive & (ids != 0)]))

    def merge(self, other: "DistinctIds | None") -> "DistinctIds":
        if other is None:
            return self
        return DistinctIds(
            _smallest(np.append(self.positives, other.positives)),
            _smallest(np.append(self.negatives, other.negatives)),
        )

    @property
    def count(self) -> float:
        return _count(_smallest(np.append(self.positives, self.negatives)))

    @property
    def scarcity(self) -> float:
        """1/positives + 1/negatives, with which the variance of their AUC grows."""
        return sum(1 / _count(hashes) for hashes in (self.positives, self.negatives) if len(hashes))


def _smallest(hashes: Rows) -> Rows:
    return np.unique(hashes)[:_KEPT]


def _count(hashes: Rows) -> float:
    return len(hashes) if len(hashes) < _KEPT else (_KEPT - 1) * 2**64 / float(hashes[-1])
