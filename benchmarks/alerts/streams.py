"""Simulated pairs whose true AUC is known at every point."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from monitor.stats.arrays import Floats, Mask

LENGTH = 1_000_000
AUC, RATE, FAULT = 0.85, 0.05, 300_000  # the usual model, and the pair at which it breaks
_AUCS = np.linspace(0.001, 0.999, 999)
_QUANTILES = np.array([NormalDist().inv_cdf(auc) for auc in _AUCS])


class Pairs(NamedTuple):
    positive: Mask
    scores: Floats


def separation(auc: float | Floats, spread: float = 1.0) -> Floats:
    """How far above standard normal negatives the positives lie, if their deviation is `spread`."""
    return math.hypot(1, spread) * np.interp(auc, _AUCS, _QUANTILES)


def plain(rng: Generator, auc: float | Floats, rate: float | Floats, length: int = LENGTH) -> Pairs:
    positive = rng.random(length) < rate
    return Pairs(positive, rng.standard_normal(length) + positive * separation(auc))


def ten_levels(rng: Generator, auc: float, rate: float) -> Pairs:
    """Scores rounded to ten levels, spread over both classes, as from a small tree."""
    positive, scores = plain(rng, auc, rate)
    low, high = -1.5, float(separation(auc)) + 1.5
    return Pairs(positive, np.floor((scores - low) / (high - low) * 10).clip(0, 9))


def shifted(rng: Generator, auc: float, rate: float) -> Pairs:
    """From halfway, three times the odds of a positive, and scores on another scale."""
    later = np.arange(LENGTH) >= LENGTH // 2
    positive, scores = plain(rng, auc, np.where(later, 3 * rate / (1 + 2 * rate), rate))
    return Pairs(positive, np.where(later, 3 * scores + 1, scores))


def cycling(rng: Generator, auc: float, rate: float) -> Pairs:
    """The AUC swings by 0.005 either way, five times, from a random phase."""
    period = LENGTH // 5
    angle = 2 * np.pi * (np.arange(period) / period + rng.random())
    positive, scores = plain(rng, 0.5, rate)
    return Pairs(positive, scores + positive * np.tile(separation(auc + 0.005 * np.sin(angle)), 5))


def bursts(rng: Generator, auc: float, rate: float) -> Pairs:
    """Rows come five at a time, sharing their label and 70% of their score's variance."""
    positive = (rng.random(LENGTH // 5) < rate).repeat(5)
    shared = rng.standard_normal(LENGTH // 5).repeat(5)
    noise = math.sqrt(0.7) * shared + math.sqrt(0.3) * rng.standard_normal(LENGTH)
    return Pairs(positive, noise + positive * separation(auc))


def stepped(rng: Generator, rate: float, *steps: tuple[float, int]) -> Pairs:
    """Each step is an AUC and how many pairs it lasts."""
    parts = [plain(rng, auc, rate, length) for auc, length in steps]
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


HEALTHY: dict[str, Callable[[Generator, float, float], Pairs]] = {
    "plain": plain,
    "10 score levels": ten_levels,
    "odds tripled, scores rescaled": shifted,
    "AUC cycles ±0.005": cycling,
    "bursts of 5 alike rows": bursts,
}
