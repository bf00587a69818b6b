"""How far a sample's AUC may be from the true one.

The variance is DeLong's: the AUC is the mean placement of the positives among the negatives,
and of the negatives among the positives, so it varies as those two means do.
"""

import math

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.ranking import Ranking

Z_95 = 1.959963984540054
# How many misranked cases it takes for the sample's variance to weigh as much as the model's.
_PRIOR_CASES = 0.3


def variance(ranking: Ranking) -> float:
    """Give DeLong's variance of a ranking without weights."""
    positives, negatives = len(ranking.positives.scores), len(ranking.negatives.scores)
    if min(positives, negatives) < 2:
        return math.nan
    # The negative of rank n wins against the positives that have at most n negatives below them.
    # So the negatives' placements are a staircase, with a step for each half of a positive.
    ranks = np.empty(2 * positives + 2)
    ranks[0], ranks[1:-1:2], ranks[2::2], ranks[-1] = 0, ranking.below, ranking.up_to, negatives
    ranks.sort(kind="stable")  # only ties are out of order
    heights = np.linspace(ranking.auc - 1, ranking.auc, 2 * positives + 1)  # less their mean
    squares = float(np.einsum("i,i,i", heights, heights, np.diff(ranks)))
    return variance_of_mean(ranking.placements) + squares / (negatives - 1) / negatives


def variance_of_mean(values: Floats) -> float:
    return float(values.var(ddof=1)) / len(values)


def interval(
    auc: float, variance: float, positives: float, negatives: float
) -> tuple[float, float]:
    """The 95% interval: every true AUC from which the sample's is within 1.96 standard errors.

    As in Wilson's interval for a proportion, the error is taken at the true AUC and not at the
    sample's, so the interval stays inside [0, 1] and keeps a width at either end. Hanley and
    McNeil's formula says how the error changes with the AUC, and DeLong's variance sets its
    size, as far as the sample has misranked cases to estimate that from.
    """
    if math.isnan(auc):
        return math.nan, math.nan

    def modelled(area: float) -> float:
        shape = (1 - area) / (2 - area) + area / (1 + area)
        spread = 1 + ((positives + negatives) / 2 - 1) * shape
        return area * (1 - area) * spread / (positives * negatives)

    scale = 1.0
    misranked = min(positives, negatives) * min(auc, 1 - auc)
    if misranked and not math.isnan(variance):
        scale = (misranked * variance / modelled(auc) + _PRIOR_CASES) / (misranked + _PRIOR_CASES)

    def edge(outside: float) -> float:
        inside = auc
        for _ in range(40):
            middle = (inside + outside) / 2
            if (middle - auc) ** 2 <= Z_95**2 * scale * modelled(middle):
                inside = middle
            else:
                outside = middle
        return inside

    return edge(0.0), edge(1.0)
