"""The `score_drift` test: the detector, run on how far the scores' spread is from the baseline's.

The distance is the root of the population stability index. It needs no labels. With several
classes it is the highest of theirs. The test starts after 1,000 predictions. A constant score fires
it within 200, or later if that score was common already.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.detector import AlertState, Detector
from monitor.drift.growth import Growth, block_end
from monitor.drift.pyramid import Block, Chunk, pooled
from monitor.stats.arrays import Floats, Ints, Rows
from monitor.stats.estimate import quantile_edges
from monitor.timespan import DAY, MINUTE

STEP = 100  # predictions
WARM_UP = 1000
RECENT = 2000  # the predictions whose PSI is shown
_ENOUGH, _ENOUGH_TIME = 10_000, 28 * DAY
_GROWTH = Growth(5000, 4000, 15 * MINUTE)
_MOST_STEPS = _GROWTH.most // STEP  # in a block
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
            weights = weights / weights.mean(axis=1, keepdims=True)
        counts = np.zeros((len(scores) // step, len(self.edges), BINS))
        for column, edges in enumerate(self.edges):
            steps = np.ascontiguousarray(scores[:, column]).reshape(-1, step)
            if weights is None:
                up_to = [(steps <= edge).sum(axis=1, dtype=np.uint16) for edge in edges]
            else:
                up_to = [weights.sum(axis=1, where=steps <= edge) for edge in edges]
            counts[:, column, : len(edges) + 1] = np.diff(up_to, 1, 0, 0, step).T
        return counts.reshape(len(counts), -1)

    def psi(self, counts: Floats) -> float:
        """The highest of the columns'. Half a count is added to each bin, for the logarithm."""
        now, then = self._shares(counts), self._baseline_shares
        return float(np.add.reduce((now - then) * np.log(now / then), axis=1).max())

    def learn(self, counts: Floats) -> None:
        self.counts = self.counts + counts
        self.__dict__.pop("_baseline_shares", None)

    @cached_property
    def _baseline_shares(self) -> Floats:
        return self._shares(self.counts)

    def _shares(self, counts: Floats) -> Floats:
        """A bin that a column lacks gets the same share in every sample, and so adds nothing."""
        padded = counts.reshape(-1, BINS) + self._halves
        return np.maximum(padded / np.add.reduce(padded, axis=1, keepdims=True), _TINY)

    @cached_property
    def _halves(self) -> Floats:
        return np.array([0.5 * (np.arange(BINS) <= len(edges)) for edges in self.edges])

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
        constant = (steps == steps[:, :1]).all(axis=(1, 2)).tolist()
        step, counts = 0, None
        while step < len(times):
            if spread := self.spread:
                if counts is None:
                    counts = spread.count(scores[old:], _part(weights, old), STEP)
                step += self._skip(counts[step:], times[step:], constant[step : step + _MOST_STEPS])
            start, time = old + step * STEP, times.item(step)
            goes_on = constant[step] and self.run and (scores[start - 1] == scores[start]).all()
            self.run = (self.run if goes_on else 0) + (STEP if constant[step] else 0)
            if spread and counts is not None:
                stuck = self.run and -self.run * math.log(spread.share_like(scores[start]))
                latest = None if ids is None else ids[: start + STEP][-WARM_UP:]
                policy = ShiftPolicy(spread, timed, latest)
                state = self._test(counts[step], stuck >= _SURPRISE, time, policy)
            else:
                counts, end = None, start + STEP
                state = self._warm_up(scores[:end], _part(weights, 0, end), time)
            if state is not self.state:
                before, self.state, self.since = self.state, state, time
                yield step, before
                self.is_accepting = False
            step += 1

    def _skip(self, counts: Floats, times: Ints, constant: list[bool]) -> int:
        """Take at once the steps that only add to the open block, and say how many they are."""
        if not self.block or self.state is not AlertState.HEALTHY:
            return 0
        varied = [*constant[:-1], True].index(True)
        steps = min(self._block_end(self.block, times) - 1, varied)
        if steps <= 0:
            return 0
        self.block.sample = self.block.sample + counts[:steps].sum(axis=0)
        self.steps, self.block_rows = self.steps + steps, self.block_rows + steps * STEP
        self.run = 0
        return steps

    def _block_end(self, block: Chunk[Floats], times: Ints) -> int:
        """In steps, of those with these times."""
        grown = math.ceil((_GROWTH.rows(self.steps * STEP) - self.block_rows) / STEP)
        return block_end(1, grown, block.began + _GROWTH.patience, times)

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

    def _test(self, counts: Floats, stuck: bool, time: int, policy: ShiftPolicy) -> AlertState:
        self.steps += 1
        detector = self.detector
        chunk = self.block = self.block or Chunk(0 * counts, 0.0, time, time)
        chunk.sample, chunk.ended = chunk.sample + counts, time
        is_last = self._block_end(chunk, np.array([time])) == 1
        rows = self.block_rows = self.block_rows + STEP
        if stuck or is_last:
            # The root of a chi-squared has a variance of a half.
            chunk.value, chunk.noise = policy.measure(chunk.sample), 0.5 / rows
            self.block, self.block_rows = Chunk(0 * counts, 0.0, time, time), 0
            detector.observe(Block(chunk, rows), policy)
            if stuck:
                detector.fire(chunk, 1)
            self._learn(chunk.sample, time, policy.spread, policy.timed)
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
        needs_more = young or spread.counts[:BINS].sum() < _ENOUGH
        if self.detector.state is AlertState.FIRING or not needs_more:
            self.unlearned.clear()
            return
        self.unlearned.append(counts)
        if len(self.unlearned) > RECENT // STEP:
            spread.learn(self.unlearned.pop(0))


def _part(weights: Floats | None, start: int, end: int | None = None) -> Floats | None:
    return None if weights is None else weights[start:end]
