"""The AUC to expect of scores that have no labels yet.

Labelled pairs give the chance of a positive at each score. Every new score then counts as that
much of a positive and the rest of a negative. This is the idea of NannyML's CBPE, and it holds
only while scores mean what they meant.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from msgspec import Struct, field

from monitor.stats.arrays import Floats, Mask

FEWEST_OF_A_CLASS = 200
_ENOUGH_OF_A_CLASS = 10_000
_SAMPLE = 1000  # the pairs that set the bins
# Even steps of a normal deviate, so that the bins are finest in the tails, where rare classes are.
_LEVELS = [NormalDist().cdf(step / 8) for step in range(-24, 25)]
_PAIR = np.dtype([("positive", "?"), ("score", "<f8")])


class Calibrator(Struct):
    """Learns the chance of a positive at each score, by counting classes between quantiles."""

    sample: bytes = b""
    edges: list[float] = field(default_factory=list)
    positives: list[int] = field(default_factory=list)
    negatives: list[int] = field(default_factory=list)
    sample_weights: bytes = b""
    weights: Floats | None = None  # Weighted rows are summed here, by class and bin.

    @property
    def has_enough(self) -> bool:
        return min(sum(self.positives), sum(self.negatives)) >= _ENOUGH_OF_A_CLASS

    def learn(self, positive: Mask, scores: Floats, weights: Floats | None = None) -> None:
        if not self.edges:
            pairs = np.empty(len(scores), _PAIR)
            pairs["positive"], pairs["score"] = positive, scores
            self.sample += pairs.tobytes()
            self.sample_weights += b"" if weights is None else weights.tobytes()
            pairs = np.frombuffer(self.sample, _PAIR)
            if len(pairs) < _SAMPLE:
                return
            positive, scores, self.sample = pairs["positive"], pairs["score"], b""
            weights = None if weights is None else np.frombuffer(self.sample_weights)
            self.sample_weights = b""
            self.edges = quantile_edges(scores[:_SAMPLE], _LEVELS)
            self.positives, self.negatives = ([0] * (len(self.edges) + 1) for _ in range(2))
        if self.has_enough:
            return
        held = sum(self.positives), sum(self.negatives)
        rarer = np.minimum(held[0] + positive.cumsum(), held[1] + (~positive).cumsum())
        needed = slice(int(rarer.searchsorted(_ENOUGH_OF_A_CLASS)) + 1)
        bins, positive = np.searchsorted(self.edges, scores[needed]), positive[needed]
        for counts, chosen in ((self.positives, positive), (self.negatives, ~positive)):
            counts[:] = (np.bincount(bins[chosen], minlength=len(counts)) + counts).tolist()
        if weights is not None:
            self.weights = (
                np.zeros((2, len(counts))) if self.weights is None else self.weights.copy()
            )
            np.add.at(self.weights, (1 - positive, bins), weights[needed])

    def expected_auc(self, scores: Floats, weights: Floats | None = None) -> float:
        if min(sum(self.positives), sum(self.negatives)) < FEWEST_OF_A_CLASS:
            return math.nan
        counts = np.bincount(np.searchsorted(self.edges, scores), weights, len(self.positives))
        seen = (self.positives, self.negatives) if self.weights is None else self.weights.tolist()
        chances = np.array(_rising_rates(*seen))
        positives, negatives = counts * chances, counts * (1 - chances)
        pairs = positives.sum() * negatives.sum()
        wins = positives @ (negatives.cumsum() - negatives / 2)
        return float(wins / pairs) if pairs else math.nan


def quantile_edges(scores: Floats, levels: list[float]) -> list[float]:
    """Upper edges of bins, included. A score that is common gets a bin to itself."""
    ordered = np.sort(scores)
    edges = ordered[(np.array(levels) * (len(ordered) - 1)).astype(int)]
    ties = ordered.searchsorted(edges, "right") - ordered.searchsorted(edges, "left")
    below = np.nextafter(edges[ties > len(ordered) / 20], -np.inf)
    unique: list[float] = np.unique(np.concatenate([edges, below])).tolist()
    return unique


def _rising_rates(positives: Sequence[float], negatives: Sequence[float]) -> list[float]:
    """Isotonic regression: neighbouring bins are pooled until the positive rate never falls."""
    pools: list[tuple[float, float, int]] = []  # positives, pairs, bins
    for hits, misses in zip(positives, negatives, strict=True):
        pairs, bins = hits + misses, 1
        while pools and pools[-1][0] * pairs >= hits * pools[-1][1]:
            more_hits, more_pairs, more_bins = pools.pop()
            hits, pairs, bins = hits + more_hits, pairs + more_pairs, bins + more_bins
        pools.append((hits, pairs, bins))
    return [hits / (pairs or 1) for hits, pairs, bins in pools for _ in range(bins)]
