"""Whether scores that are probabilities come true as often as they say."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.stats.arrays import Floats, Ints
from monitor.stats.ranking import Side

_BINS = 10
_LOWER_EDGES = np.arange(_BINS) / _BINS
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
    error: float
    bins: list[Bin]  # those that are not empty


def of_two_classes(positives: Side, negatives: Side) -> Calibration | None:
    """Give None unless the scores are probabilities."""
    if any(len(s) and not 0 <= s[0] <= s[-1] <= 1 for s in (positives.scores, negatives.scores)):
        return None
    brier, log_loss = (_losses(positives, 1) + _losses(negatives, 0)).tolist()
    total = positives.total + negatives.total
    error, bins = _reliability(positives, negatives)
    return Calibration(brier / total, log_loss / total, error, bins)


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
    error, bins = _reliability(*sides)
    return Calibration(float(brier), float(log_loss), error, bins)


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


def _reliability(came_true: Side, did_not: Side) -> tuple[float, list[Bin]]:
    hits, misses = _binned(came_true), _binned(did_not)
    pairs, weights, sums = hits + misses
    rows = enumerate(
        zip(pairs.tolist(), weights.tolist(), sums.tolist(), hits[1].tolist(), strict=True)
    )
    bins = [
        Bin(n / _BINS, (n + 1) / _BINS, int(count), total / weight, true / weight)
        for n, (count, weight, total, true) in rows
        if count
    ]
    return float(np.abs(sums - hits[1]).sum() / weights.sum()), bins


def _binned(side: Side) -> Floats:
    """Each bin's rows, weight and weighted scores. The last has no upper edge, so 1.0 is in it."""
    starts, binned = side.scores.searchsorted(_LOWER_EDGES), np.zeros((3, _BINS))
    binned[0] = binned[1] = np.diff(starts, append=len(side.scores))
    used, scores = binned[0] > 0, side.scores
    if side.weights is not None:
        binned[1, used], scores = np.add.reduceat(side.weights, starts[used]), scores * side.weights
    binned[2, used] = np.add.reduceat(scores, starts[used])
    return binned
