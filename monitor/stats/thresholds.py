"""What the scores give at a threshold, or over all of them. A score at the threshold is flagged.

Each function takes the positives' and the negatives' scores, sorted.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints


class Decisions(NamedTuple):
    precision: float
    recall: float
    accuracy: float


def flagged(sorted_scores: Floats, thresholds: Floats) -> Ints:
    return len(sorted_scores) - sorted_scores.searchsorted(thresholds)


def average_precision(positives: Floats, negatives: Floats) -> float:
    """Stepwise: the mean precision at the positives' scores, with no interpolation."""
    hits = flagged(positives, positives)
    return float((hits / (hits + flagged(negatives, positives))).mean())


def kolmogorov_smirnov(positives: Floats, negatives: Floats) -> float:
    """The widest gap between the classes' distributions. It lies at a step of either one."""
    steps = min(positives, negatives, key=len)
    thresholds = np.concatenate([steps, np.nextafter(steps, np.inf)])
    recall = flagged(positives, thresholds) / len(positives)
    return float(np.abs(recall - flagged(negatives, thresholds) / len(negatives)).max())


def decisions(positives: Floats, negatives: Floats, threshold: float) -> Decisions:
    hits = len(positives) - int(positives.searchsorted(threshold))
    alarms = len(negatives) - int(negatives.searchsorted(threshold))
    return Decisions(
        precision=hits / (hits + alarms) if hits + alarms else math.nan,
        recall=hits / len(positives) if len(positives) else math.nan,
        accuracy=(hits + len(negatives) - alarms) / (len(positives) + len(negatives)),
    )
