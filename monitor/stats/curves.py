"""A window's curves, thinned for drawing. Every point is exact."""

import numpy as np
from msgspec import Struct

from monitor.stats.arrays import Floats
from monitor.stats.thresholds import flagged

_POINTS_A_CLASS = 60
_HISTOGRAM_BINS = 30


class Curves(Struct, frozen=True):
    """The first four lists run together, from the highest threshold to the lowest."""

    thresholds: list[float]
    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]
    histogram_edges: list[float]
    positives: list[int]
    negatives: list[int]


def curves(positives: Floats, negatives: Floats) -> Curves:
    """From each class's sorted scores; both must be present."""
    spread = np.linspace(0, 1, _POINTS_A_CLASS)
    picks = [s[(spread * (len(s) - 1)).round().astype(int)] for s in (positives, negatives)]
    thresholds = np.unique(np.concatenate(picks))[::-1]
    hits, alarms = flagged(positives, thresholds), flagged(negatives, thresholds)
    lowest, highest = thresholds[-1], thresholds[0]
    if lowest >= 0 and highest <= 1:
        lowest, highest = 0.0, 1.0
    steps = np.linspace(0, 1, _HISTOGRAM_BINS + 1)
    edges = np.maximum.accumulate(lowest * (1 - steps) + highest * steps)

    def histogram(scores: Floats) -> list[int]:
        counts: list[int] = np.diff(scores.searchsorted(edges[:-1]), append=len(scores)).tolist()
        return counts

    return Curves(
        thresholds.tolist(),
        (alarms / len(negatives)).tolist(),
        (hits / len(positives)).tolist(),
        (hits / (hits + alarms)).tolist(),
        edges.tolist(),
        histogram(positives),
        histogram(negatives),
    )
