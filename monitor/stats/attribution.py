"""Which rows carry a fall in AUC, or a change in calibration, between two weighted samples.

A value's share is the part of the fall that goes away when its rows are left out. A field's mix is
the part that the earlier rows show when they are reweighted to the later shares of its values.
Values are left out after that, so one that only grew carries nothing, and one that is new or grew
and also got worse carries all that it costs.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask

_NOISE = 0.1  # the variance of an AUC, in units of 1/positives + 1/negatives
_Z = 2.5
_NEW = 20  # A value is new if its share has grown so many times.
_FEWEST = 10  # of each class, for a figure to be told
_DRAWS = 4
_WIDEST_SHIFT = 5  # of the log of the odds
_TINY = 1e-300


class Area(NamedTuple):
    auc: float
    variance: float


_UNKNOWN = Area(math.nan, math.inf)


class SlicedPairs:
    """A weighted sample of pairs, whose AUC can be taken again under other weights.

    `values` has a column for the version, and then one for each field.
    """

    def __init__(self, positive: Mask, scores: Floats, weights: Floats, values: Ints) -> None:
        self._given = positive, scores, weights, values
        order = np.lexsort((scores, values[:, 0]))
        self._order: Ints | slice = order
        self.weights, self.values, self._positive = weights[order], values[order], positive[order]
        is_first = np.diff(self.values[:, 0], prepend=-1) != 0
        self._ties = np.flatnonzero(is_first | (np.diff(scores[order], prepend=0) != 0))
        self._versions = np.flatnonzero(is_first[self._ties])

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def given_weights(self) -> Floats:
        """In the order in which the rows were given. So are masks and losses."""
        return self._given[2]

    def only(self, rows: Mask) -> "SlicedPairs":
        """The other rows stay, with no weight."""
        positive, scores, weights, values = self._given
        return self._like(positive, scores, weights * rows, values)

    def balanced_as(self, other: "SlicedPairs") -> "SlicedPairs":
        """With the other's share of positives, on which losses depend though the AUC does not."""
        positive, scores, weights, values = self._given
        own, wanted = (np.average(s._positive, weights=s.weights) for s in (self, other))
        factors = np.where(positive, wanted / own, (1 - wanted) / (1 - own))
        return self._like(positive, scores, weights * factors, values)

    def area_of(self, rows: Mask) -> Area:
        return self.area(self.weights * rows[self._order])

    def figure_of(self, rows: Mask) -> float | None:
        """What a user is told of some rows, if they have enough of each class."""
        positive, area = self._given[0][rows], self.area_of(rows)
        is_known = min(positive.sum(), (~positive).sum()) >= _FEWEST and area is not _UNKNOWN
        return round(self._figure(area.auc), 4) if is_known else None

    def losses(self) -> Floats:
        """For each row, the share of the other class that it is ranked wrongly against.

        They are scaled by the sizes of the classes, so that their mean is 1 - AUC.
        """
        sides = self.weights * self._positive, self.weights * ~self._positive
        sizes = np.diff(self._versions, append=len(self._ties))
        below = []
        for side in (np.add.reduceat(side, self._ties) for side in sides):
            totals = np.add.reduceat(side, self._versions)
            under = side.cumsum() - side / 2 - (totals.cumsum() - totals).repeat(sizes)
            shares = under / np.maximum(totals, _TINY).repeat(sizes)
            below.append(shares.repeat(np.diff(self._ties, append=len(self))))
        rate = min(max(sides[0].sum() / self.weights.sum(), _TINY), 1 - 1e-12)
        losses = np.empty(len(self))
        losses[self._order] = np.where(self._positive, (1 - below[1]) / rate, below[0] / (1 - rate))
        return losses / 2

    def losses_if_alike(self, level: float) -> Iterator[Floats]:
        """The losses if all rows had got worse alike, down to a level, in each of three ways.

        Some scores are swapped for others, some labels are, or noise is added to every score.
        """
        positive, scores, weights, values = self._given
        is_chance = (
            (scores > 0) & (scores < 1)
        ).mean() > 0.5 and 0 <= scores.min() <= scores.max() <= 1
        spread = _logit(scores) if is_chance else scores
        rng, draws = np.random.default_rng(0), []
        for _ in range(_DRAWS):
            strangers = rng.choice(len(self), len(self), p=weights / weights.sum())
            draws.append((strangers, rng.random(len(self)), rng.normal(0, spread.std(), len(self))))

        def worsened(way: int, draw: int, amount: float) -> SlicedPairs:
            strangers, turns, noise = draws[draw]
            swapped = np.where(turns < amount, strangers, np.arange(len(self)))
            return self._like(
                positive[swapped] if way == 0 else positive,
                (scores, scores[swapped], (1 - amount) * spread + amount * noise)[way],
                weights,
                values,
            )

        for way in range(3):
            amount = _amount_for(level, partial(worsened, way, 0))
            yield np.mean([worsened(way, n, amount).losses() for n in range(_DRAWS)], axis=0)

    def _like(self, positive: Mask, scores: Floats, weights: Floats, values: Ints) -> "SlicedPairs":
        return SlicedPairs(positive, scores, weights, values)

    def _figure(self, area: float) -> float:
        return area

    def area(self, weights: Floats) -> Area:
        """Scores are compared only within a version, as the alert does."""
        sides = weights * self._positive, weights * ~self._positive
        if not all(side.any() for side in sides):
            return _UNKNOWN
        high, low = (np.add.reduceat(side, self._ties) for side in sides)
        highs, lows = (np.add.reduceat(side, self._versions) for side in (high, low))
        wins = np.add.reduceat(high * (low.cumsum() - low / 2), self._versions)
        wins -= highs * (lows.cumsum() - lows)
        sizes = np.maximum(highs + lows, _TINY)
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
        self._sign, self._positive, self._chances = sign, positive, chances.clip(0, 1)
        self._given, self._order = (positive, self._chances, self.weights, values), slice(None)

    def balanced_as(self, other: SlicedPairs) -> SlicedPairs:
        return self  # The share of positives is what is being explained.

    def losses(self) -> Floats:
        """Each row's part in the ratio. A change of all rows by one factor leaves these alone."""
        predicted, observed = (
            column / max(np.average(column, weights=self.weights), _TINY)
            for column in (self._chances, self._positive)
        )
        losses: Floats = self._sign * (predicted - observed)
        return losses

    def losses_if_alike(self, level: float) -> Iterator[Floats]:
        """If all rows' chances had changed by one factor, or if their odds had."""
        positive, chances, weights, values = self._given

        def worsened(amount: float) -> SlicedPairs:
            odds = np.exp(_logit(chances) + self._sign * _WIDEST_SHIFT * amount)
            return self._like(positive, odds / (1 + odds), weights, values)

        yield self.losses()
        yield worsened(_amount_for(level, worsened)).losses()

    def _like(self, positive: Mask, scores: Floats, weights: Floats, values: Ints) -> SlicedPairs:
        return SlicedChances(self._sign, positive, scores, weights, values)

    def _figure(self, area: float) -> float:
        return math.exp(-self._sign * area)

    def area(self, weights: Floats) -> Area:
        observed, predicted = sides = weights * self._positive, weights * self._chances
        if not all(side.any() for side in sides):
            return _UNKNOWN
        noise = sum((side**2).sum() / side.sum() ** 2 for side in sides)
        return Area(self._sign * math.log(observed.sum() / predicted.sum()), float(noise))


def _logit(chances: Floats) -> Floats:
    chances = chances.clip(1e-9, 1 - 1e-9)
    logits: Floats = np.log(chances / (1 - chances))
    return logits


def _amount_for(level: float, worsened: Callable[[float], SlicedPairs]) -> float:
    """The amount from 0 to 1 that brings a sample's area down to a level, by bisection."""
    amount = 0.5
    for step in range(2, 9):
        sample = worsened(amount)
        amount += 0.5**step if sample.area(sample.weights).auc > level else -(0.5**step)
    return amount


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
        factors: Floats = since / np.maximum(before, _TINY)
        return np.where(factors > _NEW, 0, factors)

    def _earlier(self, column: int, factors: Floats) -> Area:
        if not (before := self._before):
            return self._level
        return before.area(before.weights * factors[before.values[:, column]])
