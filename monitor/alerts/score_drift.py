"""The `score_drift` test: whether scores are spread as they were. It needs no labels.

It asks how large the shift is, as a population stability index, and not whether there is one: on
a busy stream there always is.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from operator import add, mul, sub, truediv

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
    recent: list[int]
    steps: list[list[int]] = field(default_factory=list)  # those that add up to `recent`

    @classmethod
    def of(cls, scores: Floats) -> "Spread":
        edges = quantile_edges(scores, _DECILES)
        spread = cls(edges, [], [0] * (len(edges) + 1))
        [spread.baseline] = spread.count(scores[None])
        return spread

    def count(self, steps: Floats) -> list[list[int]]:
        """For each row of scores, how many are in each bin."""
        up_to = [(steps <= edge).sum(axis=1) for edge in self.edges]
        counts: list[list[int]] = np.diff(
            up_to, axis=0, prepend=0, append=steps.shape[1]
        ).T.tolist()
        return counts

    def add(self, counts: list[int], learning: bool) -> None:
        self.steps.append(counts)
        self.recent = [*map(add, self.recent, counts)]
        if len(self.steps) > _RECENT_STEPS:
            oldest = self.steps.pop(0)
            self.recent = [*map(sub, self.recent, oldest)]
            if learning:
                self.baseline = [*map(add, self.baseline, oldest)]

    def psi(self) -> float:
        now, then = _shares(self.recent), _shares(self.baseline)
        return math.fsum(map(mul, map(sub, now, then), map(math.log, map(truediv, now, then))))

    def share_like(self, score: float) -> float:
        return _shares(self.baseline)[bisect_left(self.edges, score)]


class ScoreDrift(Struct):
    state: AlertState = AlertState.WARMING_UP
    since: int = 0  # when it entered that state
    spreads: list[Spread] = field(default_factory=list)
    psi: float | None = None
    began: int = 0  # of the baseline period
    varied: int = 0  # predictions since the last long run of one score, while there is no baseline
    run: int = 0  # predictions, in whole steps, that have had one score

    def weigh(
        self, scores: Floats, times: list[int], timed: bool
    ) -> Iterator[tuple[int, AlertState]]:
        """Take a step for each time, and yield those that change the state, with the old state.

        `scores` has a row for each prediction: up to `WARM_UP` old ones, then those of the steps.
        """
        old = len(scores) - STEP * len(times)
        steps = scores[old:].reshape(len(times), STEP, scores.shape[1])
        constant = (steps == steps[:, :1]).all(axis=(1, 2)).tolist()
        counts: list[tuple[list[int], ...]] = []
        for step, time in enumerate(times):
            start = old + step * STEP
            goes_on = constant[step] and self.run and (scores[start - 1] == scores[start]).all()
            self.run = self.run + STEP if goes_on else STEP * constant[step]
            if self.spreads:
                counts = counts or self._count(steps)
                state = self._test(counts[step], scores[start], time, timed)
            else:
                counts, state = [], self._warm_up(scores[: start + STEP], time)
            if state is not self.state:
                before, self.state, self.since = self.state, state, time
                yield step, before

    def _count(self, steps: Floats) -> list[tuple[list[int], ...]]:
        columns = (spread.count(steps[:, :, n]) for n, spread in enumerate(self.spreads))
        return list(zip(*columns, strict=True))

    def _warm_up(self, scores: Floats, time: int) -> AlertState:
        if self.run >= WARM_UP:
            self.varied = 0
            return AlertState.FIRING
        self.varied += STEP
        if self.varied < WARM_UP:
            return self.state
        self.spreads, self.began = [Spread.of(column) for column in scores[-WARM_UP:].T], time
        return AlertState.HEALTHY

    def _test(
        self, counts: tuple[list[int], ...], first: Floats, time: int, timed: bool
    ) -> AlertState:
        firing, spreads = self.state is AlertState.FIRING, self.spreads
        short = (timed and time - self.began < DAY) or sum(spreads[0].baseline) < _ENOUGH
        learning = short and not firing and (self.psi or 0) < _RESOLVE_AT
        for spread, new in zip(spreads, counts, strict=True):
            spread.add(new, learning)
        if len(spreads[0].steps) >= _FEWEST_STEPS:
            self.psi = max(map(Spread.psi, spreads))
        if (
            self.run
            and -self.run * math.log(min(map(Spread.share_like, spreads, first))) >= _SURPRISE
        ):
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
