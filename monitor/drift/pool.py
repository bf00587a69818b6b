"""The scores of any number of pairs in bounded memory, enough to give their pooled AUC."""

import numpy as np
from msgspec import Struct

from monitor.drift.distinct import DistinctIds
from monitor.stats.arrays import Floats, Ints, Mask

_MOST_EXACT = 512
_MOST_VERSIONS = 20
# The shares of a class that become one point each. They are finest at the ends, where a good
# model makes its few mistakes.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 97)) ** 2
# Where in its share each point is picked. The middle would always round the same way.
_PICKS = np.random.default_rng(0).uniform(0.001, 0.999, (61, 2 * len(_EDGES)))
_COMMON = np.diff(_EDGES)[1:] / 2


class Scores(Struct, array_like=True, gc=False):
    """One class's scores in order: all of them while they are few, and then some that stand in."""

    points: Floats
    count: int
    ranks: Floats | None = None  # if they stand in or have weights: that below each, and in all
    squares: float = 0.0  # of their weights, summed, if they have any

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None = None) -> "Scores":
        if weights is None or not len(scores):
            return cls._of_own(scores.copy())
        return cls._of_weighted(scores, weights, len(scores), float(weights @ weights))

    @classmethod
    def _of_own(cls, points: Floats) -> "Scores":
        points.sort()
        if len(points) <= _MOST_EXACT:
            return cls(points, len(points))
        return cls._thinned(points, np.arange(len(points) + 1.0), len(points))

    @classmethod
    def _of_weighted(cls, points: Floats, weights: Floats, count: int, squares: float) -> "Scores":
        order, ranks = points.argsort(kind="stable"), np.zeros(len(points) + 1)
        weights[order].cumsum(out=ranks[1:])
        if count <= _MOST_EXACT:
            return cls(points[order], count, ranks, squares)
        return cls._thinned(points[order], ranks, count, squares)

    @property
    def total(self) -> float:
        return self.count if self.ranks is None else self.ranks.item(-1)

    @property
    def effective_size(self) -> float:
        return self.total**2 / self.squares if self.squares else self.count

    @property
    def weights(self) -> Floats:
        return np.ones(self.count) if self.ranks is None else self.ranks[1:] - self.ranks[:-1]

    def merge(self, other: "Scores") -> "Scores":
        points = np.concatenate((self.points, other.points))
        if self.ranks is None and other.ranks is None:
            return Scores._of_own(points)
        weights = np.concatenate((self.weights, other.weights))
        return Scores._of_weighted(
            points, weights, self.count + other.count, self.squares + other.squares
        )

    def auc_against(self, rivals: "Scores") -> float:
        below = rivals.points.searchsorted(self.points)
        up_to = rivals.points.searchsorted(self.points, "right")
        wins = below + up_to if rivals.ranks is None else rivals.ranks[below] + rivals.ranks[up_to]
        doubled_u = np.add.reduce(wins) if self.ranks is None else self.weights.dot(wins)
        return float(doubled_u) / (2 * self.total * rivals.total)

    @classmethod
    def _thinned(cls, points: Floats, ranks: Floats, count: int, squares: float = 0.0) -> "Scores":
        """Cuts go to both sides of the score at each edge, so a common score keeps its weight."""
        total = ranks.item(-1)
        at_edges = points[ranks.searchsorted(_EDGES[1:-1] * total) - 1]
        first, after = points.searchsorted(at_edges), points.searchsorted(at_edges, "right")
        is_common = ranks[after] - ranks[first] > _COMMON * total
        is_cut = np.zeros(len(ranks), bool)
        is_cut[after] = is_cut[first[is_common]] = is_cut[0] = is_cut[-1] = True
        kept = ranks[is_cut]
        widths = kept[1:] - kept[:-1]
        picks = kept[:-1] + widths * _PICKS[count % len(_PICKS), : len(widths)]
        return cls(points[ranks.searchsorted(picks) - 1], count, kept, squares)


class Pool(Struct, array_like=True, gc=False):
    """Scores are compared only within a version, since each may have its own scale."""

    versions: dict[int, tuple[Scores, Scores]]  # positives and negatives
    past_auc: float = 0.0  # of the versions that have made room for newer ones
    past_weight: float = 0.0
    ids: DistinctIds | None = None  # where one id has many pairs

    @classmethod
    def of(
        cls, positive: Mask, scores: Floats, versions: Ints, weights: Floats | None = None
    ) -> "Pool":
        def side(own: Mask) -> Scores:
            return Scores.of(scores[own], None if weights is None else weights[own])

        owns = ((version, versions == version) for version in np.unique(versions).tolist())
        return cls({v: (side(own & positive), side(own & ~positive)) for v, own in owns})

    def merge(self, other: "Pool") -> "Pool":
        versions = self.versions.copy()
        for version, (high, low) in other.versions.items():
            if ours := versions.get(version):
                high, low = ours[0].merge(high), ours[1].merge(low)
            versions[version] = high, low
        past = self.past_auc, self.past_weight
        if other.past_weight or len(versions) > _MOST_VERSIONS:
            oldest = {v: versions.pop(v) for v in sorted(versions)[:-_MOST_VERSIONS]}
            past = _mean(*Pool(oldest, *past).measure(), other.past_auc, other.past_weight)
        return Pool(versions, *past, self.ids.merge(other.ids) if self.ids else other.ids)

    def measure(self) -> tuple[float, float]:
        """The AUC, and its weight: the inverse of 1/positives + 1/negatives. It may be 0."""
        found = self.past_auc, self.past_weight
        for high, low in self.versions.values():
            if high.count and low.count:
                sizes = high.effective_size, low.effective_size
                found = _mean(*found, high.auc_against(low), sizes[0] * sizes[1] / sum(sizes))
        return found


def _mean(first: float, weight: float, second: float, more: float) -> tuple[float, float]:
    total = weight + more
    return (first + (second - first) * (more / total) if total else 0.0), total
