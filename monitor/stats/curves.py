"""A window's curves, thinned for drawing. Every point is exact."""

import numpy as np
from msgspec import Struct

from monitor.stats.ranking import Side

_POINTS_A_CLASS = 60
_HISTOGRAM_BINS = 30


class Curves(Struct, frozen=True):
    """The ROC curve, the precision-recall curve and the histograms of one window.

    The first four lists run together, from the highest threshold to the lowest.
    """

    thresholds: list[float]
    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]
    histogram_edges: list[float]
    positives: list[float]  # rows; with weights, in proportion to those
    negatives: list[float]

    def mirrored(self) -> "Curves":
        """Give the curves on the scale of the scores before they were negated."""
        return Curves(
            [0.0 - threshold for threshold in self.thresholds],
            self.false_positive_rate,
            self.recall,
            self.precision,
            [0.0 - edge for edge in reversed(self.histogram_edges)],
            self.positives[::-1],
            self.negatives[::-1],
        )


def curves(positives: Side, negatives: Side) -> Curves:
    """Both classes must be present."""
    spread = np.linspace(0, 1, _POINTS_A_CLASS)
    picks = [
        s[(spread * (len(s) - 1)).round().astype(int)] for s in (positives.scores, negatives.scores)
    ]
    thresholds = np.unique(np.concatenate(picks))[::-1]
    hits, alarms = positives.flagged(thresholds), negatives.flagged(thresholds)
    lowest, highest = thresholds[-1], thresholds[0]
    if lowest >= 0 and highest <= 1:
        lowest, highest = 0.0, 1.0
    steps = np.linspace(0, 1, _HISTOGRAM_BINS + 1)
    edges = np.maximum.accumulate(lowest * (1 - steps) + highest * steps)

    def histogram(side: Side) -> list[float]:
        weights = -np.diff(side.flagged(edges[:-1]), append=0)
        if side.weights is not None:
            weights = weights * (len(side.scores) / side.total)
        counts: list[float] = weights.tolist()
        return counts

    return Curves(
        thresholds.tolist(),
        (alarms / negatives.total).tolist(),
        (hits / positives.total).tolist(),
        (hits / np.maximum(hits + alarms, np.finfo(float).tiny)).tolist(),
        edges.tolist(),
        histogram(positives),
        histogram(negatives),
    )
