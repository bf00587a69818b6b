"""Where the scores of one class stand among those of the other."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Floats, Ints

_MANY = 200


class Side(NamedTuple):
    """One class's scores in order. Without weights every sum of them is an exact integer."""

    scores: Floats
    weights: Floats | None = None
    sums: Floats | None = None  # The weights are summed below each score, and then in all.

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None) -> "Side":
        if weights is None:
            return cls(np.sort(scores))
        order = scores.argsort()
        return cls.in_order(scores[order], weights[order])

    @classmethod
    def in_order(cls, scores: Floats, weights: Floats | None) -> "Side":
        return cls(scores, weights, None if weights is None else np.append(0, weights.cumsum()))

    @property
    def total(self) -> float:
        return len(self.scores) if self.sums is None else self.sums.item(-1)

    @property
    def effective_size(self) -> float:
        """Give Kish's size: as many equal rows would give a mean as precisely."""
        if self.weights is None or not self.total:
            return len(self.scores)
        return float(1 / np.square(self.weights / self.total).sum())

    def first(self, counts: Ints) -> NDArray[Any]:
        """The weight of the lowest so many scores."""
        return counts if self.sums is None else self.sums[counts]

    def flagged(self, thresholds: Floats) -> NDArray[Any]:
        """The weight of the scores from each threshold up."""
        weights: NDArray[Any] = self.total - self.first(self.scores.searchsorted(thresholds))
        return weights

    def sum(self, values: NDArray[Any]) -> float:
        """Give the weighted sum of a value for each score."""
        return float(values.sum() if self.weights is None else values @ self.weights)


class Ranking(NamedTuple):
    """Where each positive stands among the negatives, which is all that a rank statistic needs."""

    positives: Side
    negatives: Side
    below: NDArray[Any]  # the weight of the negatives below each
    up_to: NDArray[Any]  # the same, with the negatives that tie

    @classmethod
    def of(cls, sorted_positives: Floats, sorted_negatives: Floats) -> "Ranking":
        return cls.between(Side(sorted_positives), Side(sorted_negatives))

    @classmethod
    def between(cls, positives: Side, negatives: Side) -> "Ranking":
        below, up_to = _ranks(positives.scores, negatives.scores)
        return cls(positives, negatives, negatives.first(below), negatives.first(up_to))

    @property
    def auc(self) -> float:
        if not (self.positives.total and self.negatives.total):
            return math.nan
        if self.positives.weights is None:
            pairs = len(self.positives.scores) * len(self.negatives.scores)
            return int((self.below + self.up_to).sum()) / (2 * pairs)
        return min(self.positives.sum(self.placements) / self.positives.total, 1.0)

    @property
    def placements(self) -> Floats:
        """The share of the negatives that each positive outranks."""
        shares: Floats = (self.below + self.up_to) / (2 * self.negatives.total)
        return shares


def doubled_wins(scores: Floats, sorted_rivals: Floats) -> Ints:
    """For each score, 2 for every rival below it and 1 for every rival that it ties."""
    below, up_to = _ranks(scores, sorted_rivals)
    return below + up_to


def _ranks(scores: Floats, sorted_rivals: Floats) -> tuple[Ints, Ints]:
    below = sorted_rivals.searchsorted(scores)
    if len(scores) < _MANY or not len(sorted_rivals):
        return below, sorted_rivals.searchsorted(scores, "right")
    # Searching is most of the cost, and only a score that ties needs the second search.
    tied, up_to = np.flatnonzero(sorted_rivals.take(below, mode="clip") == scores), below.copy()
    up_to[tied] = sorted_rivals.searchsorted(scores[tied], "right")
    return below, up_to
