"""DeLong's method row by row, which extends it to several classes and to two models.

An AUC is close to a sum of independent terms, one for each row: its influence. Averages and
differences of AUCs are then sums of averaged or differenced influences.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.delong import Z_95, placements


class Influence(NamedTuple):
    auc: float
    rows: Floats


class Difference(NamedTuple):
    value: float
    stderr: float

    @property
    def interval(self) -> tuple[float, float]:
        return max(self.value - Z_95 * self.stderr, -1), min(self.value + Z_95 * self.stderr, 1)


def influence(labels: Ints, scores: Floats, targets: Sequence[int]) -> Influence:
    """Of the mean one-vs-rest AUC, where column n of `scores` ranks class `targets[n]`."""
    areas, total = [], np.zeros(len(labels))
    for target, column in zip(targets, scores.T, strict=True):
        order = column.argsort()
        chosen = labels[order] == target
        high, low = order[chosen], order[~chosen]
        if len(high) and len(low):
            placed = placements(column[high], column[low])
            areas.append(float(placed.mean()))
            total[high] += placed / len(high)
            total[low] -= placements(column[low], column[high]) / len(low)
    if not areas:
        return Influence(math.nan, total)
    return Influence(sum(areas) / len(areas), total / len(areas))


def variance(labels: Ints, rows: Floats) -> float:
    classes = [rows[labels == label] for label in np.unique(labels)]
    if len(classes) < 2 or min(map(len, classes)) < 2:
        return math.nan
    return sum(len(terms) * float(terms.var(ddof=1)) for terms in classes)


def paired_difference(labels: Ints, first: Influence, second: Influence) -> Difference:
    """Of two models on the same rows: what they get wrong together cancels."""
    return Difference(first.auc - second.auc, math.sqrt(variance(labels, first.rows - second.rows)))


def unpaired_difference(
    first_labels: Ints, first: Influence, second_labels: Ints, second: Influence
) -> Difference:
    both = variance(first_labels, first.rows) + variance(second_labels, second.rows)
    return Difference(first.auc - second.auc, math.sqrt(both))
