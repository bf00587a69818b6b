"""The `score_drift` test: the detector, run on how far the scores' spread is from the baseline's.

The distance is the root of the population stability index. It needs no labels. With several
classes it is the highest of theirs. The test starts after 1,000 predictions. A constant score fires
it within 200, or later if that score was common already.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.detector import AlertState, Detector
from monitor.drift.growth import Growth, block_end
from monitor.drift.pyramid import Block, Chunk, pooled
from monitor.stats.arrays import Floats, Ints, Rows, bins_of
from monitor.stats.estimate import quantile_edges
from monitor.timespan import DAY, MINUTE

STEP = 100  # predictions
WARM_UP = 1000
RECENT = 2000  # the predictions whose PSI is shown
_ENOUGH, _ENOUGH_TIME = 10_000, 28 * DAY
_GROWTH = Growth(5000, 4000, 15 * MINUTE)
_LEAST_PSI = 0.25
_CHANCE_PSI = 56  # Over n, two samples of n ids differ by more once in a thousand tries.
_DECILES = [n / 10 for n in range(1, 10)]
BINS = 2 * len(_DECILES) + 1  # at most: a common score has an edge on either side
_TINY = 1e-300
_SURPRISE = 30  # minus the log of the chance of a run of one score
_ACCEPT_AFTER = 7 * DAY


class ScoreHistogram(Struct, dict=True):
    """The baseline period's scores, counted between the deciles of its first, column by column."""

    edges: list[Floats]
    counts: Floats  # the columns' bins, end to end
    began: int

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None, time: int) -> "ScoreHistogram":
        edges = [np.array(quantile_edges(column, _DECILES)) for column in scores.T]
        spread = cls(edges, np.empty(0), time)
        spread.counts = spread.count(scores, weights, len(scores))[0]
        return spread

    def count(self, scores: Floats, weights: Floats | None, step: int) -> Floats:
        """For each `step` rows, how many scores are in each bin, if their mean weight is 1."""
        if weights is not None:
            weights = weights.reshape(-1, step) + _TINY
            weights = (weights / weights.mean(axis=1, keepdims=True)).ravel()
        steps = len(scores) // step
        firsts = np.arange(0, steps * BINS, BINS).repeat(step)
        columns = [
            np.bincount(firsts + bins_of(column, edges), weights, steps * BINS).reshape(-1, BINS)
            for column, edges in zip(scores.T, self.edges, strict=True)
        ]
        return np.concatenate(columns, axis=1, dtype=np.float64)

    def psi(self, counts: Floats) -> float:
        """The highest of the columns'. So few numbers are quicker in lists than in arrays."""
        highest = 0.0
        for now, then in zip(self._shares(counts), self._baseline_shares, strict=True):
            psi = 0.0
            for share, usual in zip(now, then, strict=True):
                psi += (share - usual) * math.log(share / usual)
            highest = max(highest, psi)
        return highest

    def learn(self, counts: Floats) -> None:
        self.counts = self.counts + counts
        self.__dict__.pop("_baseline_shares", None)

    @cached_property
    def _baseline_shares(self) -> list[list[float]]:
        return self._shares(self.counts)

    def _shares(self, counts: Floats) -> list[list[float]]:
        """Of each column's bins. Half a count is added to each, for the logarithm."""
        shares, every = [], counts.tolist()
        for column, edges in enumerate(self.edges):
            own = every[column * BINS : column * BINS + len(edges) + 1]
            total = sum(own) + len(own) / 2
            shares.append([(count + 0.5) / total for count in own])
        return shares

    def share_like(self, scores: Floats) -> float:
        """Of the baseline's scores that share a bin with these, in the column where it is least."""
        columns = self.counts.reshape(-1, BINS)
        return min(
            float((counts[edges.searchsorted(score)] + 0.5) / (counts.sum() + 1))
            for counts, edges, score in zip(columns, self.edges, scores, strict=True)
        )


class ShiftPolicy(NamedTuple):
    """The detector's policy for the root of the PSI."""

    spread: ScoreHistogram
    timed: bool
    ids: Rows | None = None  # of the latest rows, where one id has many; 0 for none
    given: float = 0.0
    has_cycles: bool = False  # The distances of two hours do not add up.
    may_improve: bool = False
    wildness: float = 1.0

    def unseen_cycle(self, blocks: int) -> float:
        return 0.35

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second

    def measure(self, sample: Floats) -> float:
        return math.sqrt(self.spread.psi(sample))

    def tolerance(self, level: float) -> float:
        return 0.2

    def least_variance(self, sample: Floats) -> float:
        return 0.0

    def matters(self, sample: Floats, value: float, blocks: int, level: float) -> bool:
        """On a busy stream there always is a shift, so it must also be a large one."""
        by_chance = 0.0
        if self.ids is not None and self.ids.all():
            by_chance = _CHANCE_PSI / len(np.unique(self.ids))
        return value**2 * min(blocks * STEP / RECENT, 1) >= max(_LEAST_PSI, by_chance)


class ScoreDrift(Struct):
    """The test of one version's scores. They come in steps of 100, and blocks are whole steps."""

    state: AlertState = AlertState.WARMING_UP
    since: int = 0  # when it entered that state
    spread: ScoreHistogram | None = None
    detector: Detector[Floats] = field(default_factory=Detector)
    steps: int = 0  # that the detector has seen, or while there is no spread, that were varied
    block: Chunk[Floats] | None = None  # the open one
    block_rows: int = 0
    unlearned: list[Floats] = field(default_factory=list)  # too recent to join the baseline
    run: int = 0  # predictions, in whole steps, that have had one score
    accepted: tuple[int, float] | None = None  # when a shift last became the norm, and its PSI
    is_accepting: bool = False  # It fires only until it has learned the new norm.

    def psi(self, scores: Floats, weights: Floats | None) -> float | None:
        """Of the latest scores that came after the baseline's first."""
        recent = scores[len(scores) - min(self.steps * STEP, RECENT) :]
        if not self.spread or len(recent) < WARM_UP:
            return None
        return self.spread.psi(
            self.spread.count(recent, _part(weights, -len(recent)), len(recent))[0]
        )

    def weigh(
        self,
        scores: Floats,
        times: Ints,
        timed: bool,
        weights: Floats | None = None,
        ids: Rows | None = None,
    ) -> Iterator[tuple[int, AlertState]]:
        """Take a step for each time, and yield those that change the state, with the old state.

        `scores` has a row for each prediction: up to `WARM_UP` old ones, then those of the steps.
        """
        old = len(scores) - STEP * len(times)
        steps = scores[old:].reshape(len(times), STEP, scores.shape[1])
        is_constant = (steps == steps[:, :1]).all(axis=(1, 2))
        # A stretch of steps is taken at once, but it ends with any that has only one score.
        stops = [*(np.flatnonzero(is_constant) + 1).tolist(), len(times)]
        done, counts = 0, None
        while done < len(times):
            first, spread = done, self.spread
            block_ends = first + (self._steps_to_close(times[first:]) if spread else 1)
            done = min(block_ends, stops[bisect_right(stops, first)])
            start, time = old + (done - 1) * STEP, times.item(done - 1)
            if not is_constant[done - 1]:
                self.run = 0
            elif self.run and done == first + 1 and (scores[start - 1] == scores[start]).all():
                self.run += STEP
            else:
                self.run = STEP
            if spread:
                if counts is None:
                    counts = spread.count(scores[old:], _part(weights, old), STEP)
                block = self._extend_block(counts[first:done], times.item(first), time)
                surprise = self.run and -self.run * math.log(spread.share_like(scores[start]))
                if done < block_ends and surprise < _SURPRISE:
                    continue
                latest = None if ids is None else ids[: start + STEP][-WARM_UP:]
                state = self._test(block, surprise >= _SURPRISE, ShiftPolicy(spread, timed, latest))
            else:
                counts, end = None, start + STEP
                state = self._warm_up(scores[:end], _part(weights, 0, end), time)
            if state is not self.state:
                before, self.state, self.since = self.state, state, time
                yield done - 1, before
                self.is_accepting = False

    def _steps_to_close(self, times: Ints) -> int:
        """How many of the steps with these times the open block takes. It may be more than all."""
        rows = _GROWTH.rows(self.steps * STEP - self.block_rows) - self.block_rows
        began = self.block.began if self.block else times.item(0)
        return block_end(1, math.ceil(rows / STEP), began + _GROWTH.patience, times)

    def _extend_block(self, counts: Floats, began: int, ended: int) -> Chunk[Floats]:
        self.steps, self.block_rows = self.steps + len(counts), self.block_rows + len(counts) * STEP
        block = self.block = self.block or Chunk(np.zeros(counts.shape[1]), 0.0, began, ended)
        block.sample, block.ended = block.sample + np.add.reduce(counts), ended
        return block

    def _warm_up(self, scores: Floats, weights: Floats | None, time: int) -> AlertState:
        if self.run >= WARM_UP:
            self.steps = 0
            return AlertState.FIRING
        self.steps += 1
        if self.steps * STEP < WARM_UP:
            return self.state
        self.spread, self.steps = (
            ScoreHistogram.of(scores[-WARM_UP:], _part(weights, -WARM_UP), time),
            0,
        )
        return AlertState.HEALTHY

    def _test(self, block: Chunk[Floats], stuck: bool, policy: ShiftPolicy) -> AlertState:
        detector, time, rows = self.detector, block.ended, self.block_rows
        # The root of a chi-squared has a variance of a half.
        block.value, block.noise = policy.measure(block.sample), 0.5 / rows
        self.block, self.block_rows = Chunk(np.zeros(len(block.sample)), 0.0, time, time), 0
        detector.observe(Block(block, rows), policy)
        if stuck:
            detector.fire(block, 1)
        self._learn(block.sample, time, policy.spread, policy.timed)
        if detector.state is not AlertState.FIRING:
            return AlertState.HEALTHY
        lasted, rows = time - self.since, detector.pyramid.blocks * STEP
        is_lasting = lasted >= _ENOUGH_TIME or (lasted >= _ACCEPT_AFTER and rows >= _ENOUGH)
        if self.state is AlertState.FIRING and is_lasting and not stuck:
            shift = policy.measure(pooled(detector.since_onset(), policy)) ** 2
            self.accepted, self.is_accepting = (time, shift), True
            detector.resolve(policy)
            self.spread, self.steps, self.block, self.block_rows = None, 0, None, 0
        return AlertState.FIRING

    def _learn(self, counts: Floats, time: int, spread: ScoreHistogram, timed: bool) -> None:
        young = timed and time - spread.began < _ENOUGH_TIME
        needs_more = young or sum(spread.counts[:BINS].tolist()) < _ENOUGH
        if self.detector.state is AlertState.FIRING or not needs_more:
            self.unlearned.clear()
            return
        self.unlearned.append(counts)
        if len(self.unlearned) > RECENT // STEP:
            spread.learn(self.unlearned.pop(0))


def _part(weights: Floats | None, start: int, end: int | None = None) -> Floats | None:
    return None if weights is None else weights[start:end]
