"""Whether scores that are probabilities come true as often as they say."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.stats.arrays import Floats, Ints
from monitor.stats.binomial import exact_interval
from monitor.stats.ranking import Side

_BINS = 10
_EQUAL_EDGES = np.arange(_BINS + 1) / _BINS
_MOST_FOR_QUANTILES = 20_000  # scores; of more, evenly spaced ones stand in
_LEAST_CHANCE = np.finfo(np.float64).eps  # keeps the log loss of a sure mistake finite
_BLOCK = 1 << 13  # The work on so many scores stays in the processor's cache.
_ROUNDING = 0.005  # for each class, in a row of probabilities that should add up to 1


class Bin(Struct, frozen=True):
    lower: float
    upper: float
    pairs: int
    mean_score: float
    positive_rate: float


class Calibration(NamedTuple):
    """How well a window's probabilities match its labels."""

    brier: float
    log_loss: float
    calibration_error: float
    reliability: list[Bin]  # of equal width; those that are not empty
    reliability_by_quantile: list[Bin]


class Ratio(NamedTuple):
    """Predicted beside observed. The intervals take the rows to be independent."""

    mean_score: float
    positive_rate_lower: float
    positive_rate_upper: float
    calibration_ratio: float | None
    calibration_ratio_lower: float
    calibration_ratio_upper: float | None
    normalized_entropy: float | None  # the log loss over that of always giving the positive rate


def ratio(positives: Side, negatives: Side, log_loss: float) -> Ratio:
    total = positives.total + negatives.total
    mean = (positives.sum(positives.scores) + negatives.sum(negatives.scores)) / total
    rate = positives.total / total
    low, high = _rate_interval(positives, negatives)
    entropy = -sum(share * math.log(share) for share in (rate, 1 - rate) if share)
    over = [mean / observed if observed else None for observed in (rate, low)]
    return Ratio(
        mean, low, high, over[0], mean / high, over[1], log_loss / entropy if entropy else None
    )


def _rate_interval(positives: Side, negatives: Side) -> tuple[float, float]:
    """Weighted rows count as the equal ones that would be as precise (Korn and Graubard 1998)."""
    hits, misses = positives.effective_size, negatives.effective_size
    if positives.weights is None or not (hits and misses):
        return exact_interval(round(hits), round(hits + misses))
    rate = positives.total / (positives.total + negatives.total)
    trials = 1 / (rate * (1 - rate) * (1 / hits + 1 / misses))
    hits, misses = max(round(rate * trials), 1), max(round((1 - rate) * trials), 1)
    low, high = exact_interval(hits, hits + misses)
    rounded = hits / (hits + misses)
    return low * rate / rounded, 1 - (1 - high) * (1 - rate) / (1 - rounded)


def of_two_classes(positives: Side, negatives: Side) -> Calibration | None:
    """Give None unless the scores are probabilities."""
    if any(len(s) and not 0 <= s[0] <= s[-1] <= 1 for s in (positives.scores, negatives.scores)):
        return None
    brier, log_loss = (_losses(positives, 1) + _losses(negatives, 0)).tolist()
    total = positives.total + negatives.total
    return Calibration(brier / total, log_loss / total, *_reliability(positives, negatives))


def of_several_classes(labels: Ints, scores: Floats, weights: Floats | None) -> Calibration | None:
    """The bins are those of the top score, which comes true when its class is the label."""
    sums_to_one = np.abs(scores.sum(axis=1) - 1).max() <= _ROUNDING * scores.shape[1]
    if not (sums_to_one and scores.min() >= 0 and scores.max() <= 1):
        return None
    of_the_truth = scores[np.arange(len(labels)), labels]
    brier = np.average(np.square(scores).sum(axis=1) - 2 * of_the_truth + 1, weights=weights)
    log_loss = np.average(_surprise(of_the_truth), weights=weights)
    top, right = scores.max(axis=1), scores.argmax(axis=1) == labels
    sides = (
        Side.of(top[own], None if weights is None else weights[own]) for own in (right, ~right)
    )
    return Calibration(float(brier), float(log_loss), *_reliability(*sides))


def _losses(side: Side, truth: int) -> Floats:
    """Sum one class's squared errors, and its surprises."""
    sums = np.zeros(2)
    for start in range(0, len(side.scores), _BLOCK):
        part = slice(start, start + _BLOCK)
        block = Side(side.scores[part], None if side.weights is None else side.weights[part])
        chances = block.scores if truth else 1 - block.scores
        sums += block.sum(np.square(1 - chances)), block.sum(_surprise(chances))
    return sums


def _surprise(chances: Floats) -> Floats:
    return -np.log(np.maximum(chances, _LEAST_CHANCE))


def _reliability(came_true: Side, did_not: Side) -> tuple[float, list[Bin], list[Bin]]:
    equal, weights = _bins(came_true, did_not, _EQUAL_EDGES)
    gaps = [abs(each.mean_score - each.positive_rate) for each in equal]
    stride = (len(came_true.scores) + len(did_not.scores)) // _MOST_FOR_QUANTILES + 1
    scores = np.append(came_true.scores[::stride], did_not.scores[::stride])
    scores.sort(kind="stable")  # This merges the two runs in one pass.
    deciles = scores[np.arange(1, _BINS) * len(scores) // _BINS]
    by_quantile, _ = _bins(came_true, did_not, np.array([0, *np.unique(deciles), 1]))
    return float(np.dot(gaps, weights) / weights.sum()), equal, by_quantile


def _bins(came_true: Side, did_not: Side, edges: Floats) -> tuple[list[Bin], Floats]:
    """Those that are not empty, and their weights."""
    hits, misses = _binned(came_true, edges[:-1]), _binned(did_not, edges[:-1])
    pairs, weights, sums = hits + misses
    rows = np.array([edges[:-1], edges[1:], pairs, weights, sums, hits[1]]).T[pairs > 0]
    bins = [
        Bin(lower, upper, int(count), total / weight, true / weight)
        for lower, upper, count, weight, total, true in rows.tolist()
    ]
    return bins, weights[pairs > 0]


def _binned(side: Side, lower_edges: Floats) -> Floats:
    """Each bin's rows, weight and weighted scores. The last has no upper edge, so 1.0 is in it."""
    starts, binned = side.scores.searchsorted(lower_edges), np.zeros((3, len(lower_edges)))
    binned[0] = binned[1] = np.append(starts[1:], len(side.scores)) - starts
    used, scores = binned[0] > 0, side.scores
    if side.weights is not None:
        binned[1, used], scores = np.add.reduceat(side.weights, starts[used]), scores * side.weights
    binned[2, used] = np.add.reduceat(scores, starts[used])
    return binned
