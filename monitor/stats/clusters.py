"""How far an AUC may stray when its rows are alike, as those of one user or one hour are.

Influences are summed within clusters first, since only the clusters are independent.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Rows
from monitor.stats.delong import Z_95

# The rows are cut into so many runs, which must vary so much more than independent rows would.
# Chance gives that once in 20 tries for the first, and once in 100 for the second.
_RUNS = {10: 1.88, 40: 1.6}
FEWEST_ROWS = 500  # Fewer rows cannot show themselves to be alike.


class Uncertainty(NamedTuple):
    variance: float  # the square of the standard error that is reported
    for_interval: float  # with room for what is not known of it


def of_groups(terms: Floats, groups: Rows, independent: float) -> Uncertainty:
    """A row whose group is 0 is a cluster by itself."""
    of_row = np.unique(groups, return_inverse=True)[1]
    alone = groups == 0
    sums = np.concatenate(
        [np.bincount(of_row[~alone], terms[~alone])[int(alone.any()) :], terms[alone]]
    )
    squares = sums * sums
    if len(sums) < 2 or math.isnan(independent) or not squares.sum() > 1e-300:
        return Uncertainty(independent, independent)
    variance = float(squares.sum()) * len(sums) / (len(sums) - 1)
    # Satterthwaite's degrees of freedom, which are few if a few clusters carry it all.
    freedom = min(3 / float(np.square(squares / squares.sum()).sum()), len(sums) - 1)
    return Uncertainty(variance, variance * _students_factor(freedom))


def excess_of_runs(terms: Floats, independent: float) -> float:
    """The variance that runs of neighbouring rows show beyond chance, or 0."""
    if len(terms) < FEWEST_ROWS:
        return 0.0
    excess = 0.0
    for runs, beyond_chance in _RUNS.items():
        sums = np.add.reduceat(terms, np.arange(runs) * len(terms) // runs)
        variance = runs * float(sums.var(ddof=1))
        if variance > beyond_chance * independent:
            excess = max(excess, variance * _students_factor(runs - 1) - independent)
    return excess


def is_sorted(scores: Floats) -> bool:
    """Whether rows are plainly in the order of their scores, in which neighbours mean nothing."""
    picked = scores[:: len(scores) // 2000 + 1]
    ranks = (np.sort(column).searchsorted(column) for column in picked.T)
    return any(r.any() and abs(np.corrcoef(np.arange(len(r)), r)[0, 1]) > 0.9 for r in ranks)


def _students_factor(freedom: float) -> float:
    """The square of Student's 97.5% point over the normal one, by Fisher's expansion."""
    z = Z_95
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return (t / z) ** 2
