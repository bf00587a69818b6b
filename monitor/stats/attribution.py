"""Which rows carry a fall in AUC, or a change in calibration, between two weighted samples.

A value's share is the part of the fall that goes away when its rows are left out. A field's mix is
the part that the earlier rows show when they are reweighted to the later shares of its values.
Values are left out after that, so one that only grew carries nothing, and one that is new or grew
and also got worse carries all that it costs.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask

_NOISE = 0.1  # the variance of an AUC, in units of 1/positives + 1/negatives
_Z = 2.5
_NEW = 20  # A value is new if its share has grown so many times.


class Area(NamedTuple):
    auc: float
    variance: float


_UNKNOWN = Area(math.nan, math.inf)


class SlicedPairs:
    """A weighted sample of pairs, whose AUC can be taken again under other weights.

    `values` has a column for the version, and then one for each field.
    """

    def __init__(self, positive: Mask, scores: Floats, weights: Floats, values: Ints) -> None:
        order = np.lexsort((scores, values[:, 0]))
        self.weights, self.values, self._positive = weights[order], values[order], positive[order]
        is_first = np.diff(self.values[:, 0], prepend=-1) != 0
        self._ties = np.flatnonzero(is_first | (np.diff(scores[order], prepend=0) != 0))
        self._versions = np.flatnonzero(is_first[self._ties])

    def area(self, weights: Floats) -> Area:
        """Scores are compared only within a version, as the alert does."""
        sides = weights * self._positive, weights * ~self._positive
        if not all(side.any() for side in sides):
            return _UNKNOWN
        high, low = (np.add.reduceat(side, self._ties) for side in sides)
        highs, lows = (np.add.reduceat(side, self._versions) for side in (high, low))
        wins = np.add.reduceat(high * (low.cumsum() - low / 2), self._versions)
        wins -= highs * (lows.cumsum() - lows)
        sizes = np.maximum(highs + lows, 1e-300)
        if not (total := (highs * lows / sizes).sum()):
            return _UNKNOWN
        noise = sum((side**2).sum() / side.sum() ** 2 for side in sides)
        return Area(float((wins / sizes).sum() / total), _NOISE * float(noise))

    def shares(self, column: int, most: int) -> Floats:
        """Give each value's share of the rows."""
        return np.bincount(
            self.values[:, column], self.weights / self.weights.sum(), most + 1
        ).astype(float)


class SlicedChances(SlicedPairs):
    """Pairs whose `area` is the log of observed over predicted, times a sign that makes it fall."""

    def __init__(
        self, sign: int, positive: Mask, chances: Floats, weights: Floats, values: Ints
    ) -> None:
        self.weights, self.values = weights * ((chances >= 0) & (chances <= 1)), values
        self._sign, self._positive, self._chances = sign, positive, chances

    def area(self, weights: Floats) -> Area:
        observed, predicted = sides = weights * self._positive, weights * self._chances
        if not all(side.any() for side in sides):
            return _UNKNOWN
        noise = sum((side**2).sum() / side.sum() ** 2 for side in sides)
        return Area(self._sign * math.log(observed.sum() / predicted.sum()), float(noise))


class Attribution:
    """Shares out the fall from one sample to the next among versions and segments."""

    def __init__(self, before: SlicedPairs | None, since: SlicedPairs, baseline: float) -> None:
        """The baseline stands in where there are no earlier rows."""
        level = before.area(before.weights) if before else _UNKNOWN
        self._before = before if level is not _UNKNOWN else None
        self._level = level if self._before else Area(baseline, 0.0)
        self._since = since
        self._now = since.area(since.weights)
        self.drop = self._level.auc - self._now.auc

    def new_versions(self) -> list[int]:
        """Give the versions that the earlier rows hardly have, the largest first."""
        if self._before is None:
            return []
        before, since = self._shares(0)
        return [v for v in np.argsort(-since).tolist() if since[v] > max(_NEW * before[v], 0.01)]

    def of_versions(self) -> Iterator[tuple[int, float]]:
        new, versions = self.new_versions(), self._since.values[:, 0]
        for version in np.unique(versions).tolist():
            rest = self._since.area(self._since.weights * (versions != version))
            if rest.variance <= (self.drop / _Z) ** 2:
                yield (
                    version,
                    self._share(rest.auc - self._now.auc, rest.variance - self._now.variance),
                )
            elif version in new:  # There is no other version to compare with.
                yield version, 1.0

    def of_mix(self, column: int) -> float:
        return self._share(self._level.auc - self._earlier(column, self._remixed(column)).auc, 0.0)

    def of_values(self, column: int) -> Iterator[tuple[int, float]]:
        since, now, factors = self._since, self._now, self._remixed(column)
        values, remixed = since.values[:, column], self._earlier(column, factors)
        for value in np.unique(values).tolist():
            rest = since.area(since.weights * (values != value))
            level = self._earlier(column, factors * (np.arange(len(factors)) != value))
            gain = rest.auc - now.auc - (level.auc - remixed.auc)
            variance = abs(rest.variance - now.variance) + abs(level.variance - remixed.variance)
            yield value, self._share(gain, variance)

    def _share(self, gain: float, variance: float) -> float:
        """Give 0 unless the gain is beyond chance."""
        return min(gain / self.drop, 1.0) if gain > _Z * math.sqrt(abs(variance)) else 0.0

    def _shares(self, column: int) -> tuple[Floats, Floats]:
        samples = self._before or self._since, self._since
        most = max(int(sample.values[:, column].max()) for sample in samples)
        return samples[0].shares(column, most), samples[1].shares(column, most)

    def _remixed(self, column: int) -> Floats:
        """For each value, what gives the earlier rows its later share. A new one has too few."""
        before, since = self._shares(column)
        factors: Floats = since / np.maximum(before, 1e-300)
        return np.where(factors > _NEW, 0, factors)

    def _earlier(self, column: int, factors: Floats) -> Area:
        if not (before := self._before):
            return self._level
        return before.area(before.weights * factors[before.values[:, column]])
