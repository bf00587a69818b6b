"""Whether scores that are probabilities come true as often as they say."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.stats.arrays import Floats, Ints

_BINS = 10
_LOWER_EDGES = np.arange(_BINS) / _BINS
_LEAST_CHANCE = np.finfo(np.float64).eps  # keeps the log loss of a sure mistake finite
_ROUNDING = 0.005  # for each class, in a row of probabilities that should add up to 1


class Bin(Struct, frozen=True):
    lower: float
    upper: float
    pairs: int
    mean_score: float
    positive_rate: float


class Calibration(NamedTuple):
    brier: float
    log_loss: float
    error: float
    bins: list[Bin]  # those that are not empty


def of_two_classes(positives: Floats, negatives: Floats) -> Calibration | None:
    """From each class's sorted scores. None unless they are probabilities."""
    if any(len(s) and not 0 <= s[0] <= s[-1] <= 1 for s in (positives, negatives)):
        return None
    of_the_truth = np.concatenate([positives, 1 - negatives])
    brier = float(np.square(1 - of_the_truth).mean())
    return Calibration(brier, _log_loss(of_the_truth), *_reliability(positives, negatives))


def of_several_classes(labels: Ints, scores: Floats) -> Calibration | None:
    """The bins are those of the top score, which comes true when its class is the label."""
    sums_to_one = np.abs(scores.sum(axis=1) - 1).max() <= _ROUNDING * scores.shape[1]
    if not (sums_to_one and scores.min() >= 0 and scores.max() <= 1):
        return None
    of_the_truth = scores[np.arange(len(labels)), labels]
    brier = float((np.square(scores).sum(axis=1) - 2 * of_the_truth + 1).mean())
    top, right = scores.max(axis=1), scores.argmax(axis=1) == labels
    reliability = _reliability(np.sort(top[right]), np.sort(top[~right]))
    return Calibration(brier, _log_loss(of_the_truth), *reliability)


def _log_loss(of_the_truth: Floats) -> float:
    return float(-np.log(np.maximum(of_the_truth, _LEAST_CHANCE)).mean())


def _reliability(came_true: Floats, did_not: Floats) -> tuple[float, list[Bin]]:
    (hits, hit_sums), (misses, miss_sums) = _binned(came_true), _binned(did_not)
    pairs, sums = hits + misses, hit_sums + miss_sums
    rows = enumerate(zip(pairs.tolist(), sums.tolist(), hits.tolist(), strict=True))
    bins = [
        Bin(n / _BINS, (n + 1) / _BINS, count, total / count, true / count)
        for n, (count, total, true) in rows
        if count
    ]
    return float(np.abs(sums - hits).sum() / pairs.sum()), bins


def _binned(sorted_scores: Floats) -> tuple[Ints, Floats]:
    """The count and the sum in each bin. The last bin has no upper edge, so 1.0 is in it."""
    starts = sorted_scores.searchsorted(_LOWER_EDGES)
    counts, sums = np.diff(starts, append=len(sorted_scores)), np.zeros(_BINS)
    sums[counts > 0] = np.add.reduceat(sorted_scores, starts[counts > 0])
    return counts, sums
