"""The `score_drift` test: whether scores are spread as they were. It needs no labels.

It asks how large the shift is, as a population stability index, and not whether there is one: on
a busy stream there always is.
"""

import math

import numpy as np
from msgspec import Struct, field

from monitor.alerts.drop import AlertState
from monitor.stats.arrays import Floats
from monitor.stats.estimate import quantile_edges
from monitor.timespan import DAY

STEP = 100  # predictions between looks
WARM_UP = 1000
_RECENT_STEPS = 20
_FEWEST_STEPS = 10
_ENOUGH = 10_000
_FIRE_AT, _RESOLVE_AT = 0.25, 0.1
_DECILES = [n / 10 for n in range(1, 10)]
_SURPRISE = 30  # minus the log of the chance of a run of one score
_ACCEPT_AFTER = 7 * DAY


class Spread(Struct):
    """One column of scores, counted between the deciles of its first."""

    edges: list[float]
    baseline: list[int]
    recent: list[list[int]] = field(default_factory=list)  # step by step

    @classmethod
    def of(cls, scores: Floats) -> "Spread":
        spread = cls(quantile_edges(scores, _DECILES), [])
        spread.baseline = spread.count(scores)
        return spread

    def count(self, scores: Floats) -> list[int]:
        bins = np.searchsorted(self.edges, scores)
        counts: list[int] = np.bincount(bins, minlength=len(self.edges) + 1).tolist()
        return counts

    def add(self, scores: Floats, learning: bool) -> None:
        self.recent.append(self.count(scores))
        if len(self.recent) > _RECENT_STEPS:
            oldest = self.recent.pop(0)
            if learning:
                self.baseline = [a + b for a, b in zip(self.baseline, oldest, strict=True)]

    def psi(self) -> float:
        now = _shares([sum(counts) for counts in zip(*self.recent, strict=True)])
        return sum(
            (a - b) * math.log(a / b) for a, b in zip(now, _shares(self.baseline), strict=True)
        )

    def share_like(self, score: float) -> float:
        return _shares(self.baseline)[int(np.searchsorted(self.edges, score))]


class ScoreDrift(Struct):
    state: AlertState = AlertState.WARMING_UP
    since: int = 0  # when it entered that state
    psi: float | None = None
    spreads: list[Spread] = field(default_factory=list)
    began: int = 0  # of the baseline period
    varied: int = 0  # predictions since the last long run of one score, while there is no baseline
    run: int = 0  # predictions, in whole steps, that have had one score

    def step(self, scores: Floats, time: int, timed: bool) -> None:
        """Take the latest predictions, a row each: `STEP` new ones after up to `WARM_UP` others."""
        new = scores[-STEP:]
        if (new != new[0]).any():
            self.run = 0
        else:
            self.run = STEP + (self.run if self.run and (scores[-STEP - 1] == new[0]).all() else 0)
        state = self._test(new, time, timed) if self.spreads else self._warm_up(scores, time)
        if state is not self.state:
            self.state, self.since = state, time

    def _warm_up(self, scores: Floats, time: int) -> AlertState:
        if self.run >= WARM_UP:
            self.varied = 0
            return AlertState.FIRING
        self.varied += STEP
        if self.varied < WARM_UP:
            return self.state
        self.spreads, self.began = [Spread.of(column) for column in scores[-WARM_UP:].T], time
        return AlertState.HEALTHY

    def _test(self, new: Floats, time: int, timed: bool) -> AlertState:
        firing = self.state is AlertState.FIRING
        short = sum(self.spreads[0].baseline) < _ENOUGH or (timed and time - self.began < DAY)
        learning = short and not firing and (self.psi or 0) < _RESOLVE_AT
        for spread, column in zip(self.spreads, new.T, strict=True):
            spread.add(column, learning)
        if len(self.spreads[0].recent) >= _FEWEST_STEPS:
            self.psi = max(spread.psi() for spread in self.spreads)
        if self.run:
            chance = min(s.share_like(score) for s, score in zip(self.spreads, new[0], strict=True))
            if -self.run * math.log(chance) >= _SURPRISE:
                return AlertState.FIRING
        if firing and time - self.since >= _ACCEPT_AFTER:
            self.spreads, self.psi, self.varied = [], None, 0
            return self.state
        shifted = (self.psi or 0) >= (_RESOLVE_AT if firing else _FIRE_AT)
        return AlertState.FIRING if shifted else AlertState.HEALTHY


def _shares(counts: list[int]) -> list[float]:
    """Half a count is added to each bin, so that an empty one has a finite logarithm."""
    total = sum(counts) + len(counts) / 2
    return [(count + 0.5) / total for count in counts]
