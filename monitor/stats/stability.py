"""The population stability index of scores against a fixed reference."""

import numpy as np

from monitor.stats.arrays import Floats

_DECILES = np.arange(1, 10) / 10


class Reference:
    """The bins end at the reference's deciles, and include their upper edges."""

    def __init__(self, scores: Floats, weights: Floats | None) -> None:
        deciles = np.quantile(scores, _DECILES, method="inverted_cdf", weights=weights)
        self._edges = np.unique(deciles)
        self._counts = self._count(scores, weights)

    def psi(self, scores: Floats, weights: Floats | None) -> float:
        """A bin that is empty on one side gets half a row there, for the logarithm."""
        counts = np.array([self._counts, self._count(scores, weights)])
        counts = counts[:, counts.any(axis=0)]
        then, now = (row / row.sum() for row in np.where(counts > 0, counts, 0.5))
        return float(((now - then) * np.log(now / then)).sum())

    def _count(self, scores: Floats, weights: Floats | None) -> Floats:
        weights = None if weights is None else weights / weights.mean()
        bins = self._edges.searchsorted(scores)
        return np.bincount(bins, weights, len(self._edges) + 1).astype(float)
