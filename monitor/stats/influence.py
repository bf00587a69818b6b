"""DeLong's method row by row, which extends it to weights, to several classes and to two models.

An AUC strays by about a sum of terms, one for each row: its influence. Averages and differences of
AUCs then stray by sums of averaged or differenced influences.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.ranking import Ranking, Side


class Influence(NamedTuple):
    """An AUC, and each row's term in its error."""

    auc: float
    rows: Floats  # The terms add up to 0 for each label.


def influence(
    labels: Ints, scores: Floats, targets: Sequence[int], weights: Floats | None = None
) -> Influence:
    """Take the mean one-vs-rest AUC, where column n of `scores` ranks class `targets[n]`."""
    areas, total = [], np.zeros(len(labels))
    for target, column in zip(targets, scores.T, strict=True):
        order = np.ascontiguousarray(column).argsort()
        chosen = labels[order] == target
        high, low = order[chosen], order[~chosen]
        if len(high) and len(low):
            sides = [
                Side.in_order(column[s], None if weights is None else weights[s])
                for s in (high, low)
            ]
            ranking = Ranking.between(*sides)
            areas.append(ranking.auc)
            total[high] += ranking.placements / sides[0].total
            total[low] -= Ranking.between(*sides[::-1]).placements / sides[1].total
    if not areas:
        return Influence(math.nan, total)
    weights = np.ones(len(labels)) if weights is None else weights
    means = np.bincount(labels, total * weights) / np.maximum(np.bincount(labels, weights), 1e-300)
    return Influence(sum(areas) / len(areas), (total - means[labels]) * weights / len(areas))


def variance(labels: Ints, terms: Floats) -> float:
    """Give the AUC's variance if the rows are independent."""
    counts = np.bincount(labels)
    squares, counts = np.bincount(labels, terms * terms)[counts > 0], counts[counts > 0]
    if len(counts) < 2 or counts.min() < 2:
        return math.nan
    return float(squares @ (counts / (counts - 1)))
