"""What the AUC of the usual table becomes when some of its labels are taken away."""

from typing import NamedTuple

import numpy as np

from monitor.drift.labels.table import NEGATIVES, POSITIVES
from monitor.stats.arrays import Floats

TINY = 1e-9
SPREAD = 0.22  # the standard deviation of the share of the other class that a row outranks


class Shortage(NamedTuple):
    effect: float
    error: float  # its standard deviation
    level: float  # the AUC of the usual table
    moved: float  # how far the predictions' own AUC is from that
    kept: Floats  # the share of each kind that is left
    sign: float | None = None  # `Thinning.sign`, where positives may only have become scarce


class Thinning(NamedTuple):
    usual: Floats
    found: Floats
    missing_is_negative: bool
    become_negatives: bool  # The positives that are taken away do.

    def of(self, parts: Floats, lacking: Floats) -> Shortage:
        """Each part marks some cells with 1, and lacks its share of their labels."""
        level = auc(self.usual, self.missing_is_negative)
        expected = (parts * self.usual).sum(axis=(1, 2)) * (self.found.sum() / self.usual.sum())
        steps = np.sqrt((1 - lacking) * expected + 1) / np.maximum(expected, 1)
        # The error comes from moving each share in turn by its own standard deviation.
        gone = np.tensordot(np.vstack([lacking, lacking - np.diag(steps)]), parts, 1)
        aucs = self.aucs(gone)
        effect, error = aucs.item(0) - level, float(np.linalg.norm(aucs[1:] - aucs[0]))
        moved = auc(self.found, self.missing_is_negative) - level
        kept = 1 - (self.usual * gone[0]).sum(axis=1) / (self.usual.sum(axis=1) + TINY)
        return Shortage(effect, error, level, moved, kept)

    def aucs(self, gone: Floats) -> Floats:
        """One for each table of the shares that are gone."""
        left = self.usual * (1 + TINY - gone)  # A class that is wholly gone changes no AUC.
        high, low = left[:, POSITIVES].sum(axis=1), left[:, NEGATIVES].sum(axis=1)
        low += self.missing_is_negative * self.usual[0]
        low += self.become_negatives * (self.usual[POSITIVES].sum(axis=0) - high)
        return _areas(high, low)

    def sign(self) -> float:
        """In standard deviations, how far the negatives have risen, as lost positives make them."""
        usual, found = self.usual, self.found
        with_usual_positives = found.copy()
        with_usual_positives[POSITIVES] = usual[POSITIVES]
        risen = auc(usual, True) - auc(with_usual_positives, True)
        noise = 1 / (found.sum() - found[POSITIVES].sum() + 1) + 1 / usual.sum()
        return float(risen / SPREAD / noise**0.5)


def auc(table: Floats, missing_is_negative: bool) -> float:
    low = table[NEGATIVES].sum(axis=0) + missing_is_negative * table[0]
    return _areas(table[POSITIVES].sum(axis=0), low).item()


def _areas(high: Floats, low: Floats) -> Floats:
    """From the positives and the negatives in each column."""
    wins = ((low.cumsum(axis=-1) - low / 2) * high).sum(axis=-1)
    areas: Floats = wins / np.maximum(high.sum(axis=-1) * low.sum(axis=-1), TINY**3)
    return areas
