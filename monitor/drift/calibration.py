"""The `calibration_drift` test: the detector, run on the log of predicted over observed.

One detector watches for a rise and one for a fall. Both measure from the stream's own usual ratio,
so a model that was trained on resampled classes is quiet. The blocks are those of the drop test.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.detector import AlertState, Detector
from monitor.drift.distinct import DistinctIds
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Block, Chunk, pooled
from monitor.drift.tuning import TUNING
from monitor.stats.arrays import Floats, Mask

_LEAST_RATIO = 1e-9  # Scores may all be 0.
_NOTHING = 0.0, 0.0, 0.0, 0.0


class Sums(Struct, array_like=True, gc=False):
    predicted: float
    observed: float
    ids: DistinctIds | None = None  # where one id has many pairs

    @property
    def ratio(self) -> float:
        return max(self.predicted / self.observed, _LEAST_RATIO)


class RatioPolicy(NamedTuple):
    tolerated: float  # the relative change that is not worth telling
    timed: bool
    sign: int = 1  # -1 to watch for a fall
    given: None = None
    has_cycles: bool = True
    may_improve: bool = False  # A change is one in either direction.

    def unseen_cycle(self, blocks: int) -> float:
        return TUNING.unseen_ratio_cycle * (1 + (TUNING.young_ratio_blocks / blocks) ** 2)

    @property
    def wildness(self) -> float:
        return TUNING.ratio_wildness

    def merge(self, first: Sums, second: Sums) -> Sums:
        ids = first.ids.merge(second.ids) if first.ids else second.ids
        return Sums(first.predicted + second.predicted, first.observed + second.observed, ids)

    def measure(self, sample: Sums) -> float:
        return self.sign * math.log(sample.ratio)

    def tolerance(self, level: float) -> float:
        return math.log1p(self.tolerated)

    def least_variance(self, sample: Sums) -> float:
        return sample.ids.scarcity if sample.ids else 0.0

    def matters(self, sample: Sums, value: float, blocks: int, level: float) -> bool:
        return value > level + self.tolerance(level)


@cache
def _both_ways(policy: RatioPolicy) -> tuple[RatioPolicy, RatioPolicy]:
    return policy._replace(sign=1), policy._replace(sign=-1)


def terms_of(positive: Mask, chances: Floats, weights: Floats | None) -> Floats:
    """A column for each pair: its weight, chance and outcome, and what that adds to the noise.

    A score that is no probability is NaN here, and so voids its block.
    """
    terms = np.empty((len(_NOTHING), len(chances)))
    terms[0] = 1 if weights is None else weights
    terms[1] = np.where((chances >= 0) & (chances <= 1), chances, np.nan) * terms[0]
    terms[2] = positive * terms[0]
    terms[3] = terms[2] * terms[0]
    return terms


class OpenSums(Struct, array_like=True):
    """The terms of the pairs since the last block."""

    totals: tuple[float, ...] = _NOTHING

    def add(self, terms: Floats) -> None:
        """Uses them up one by one, so that the rounding does not depend on how they were cut."""
        if terms.size:
            terms[:, 0] += self.totals
            self.totals = tuple(np.add.accumulate(terms, axis=1)[:, -1].tolist())

    def close(self, pairs: Block[Pool]) -> Block[Sums] | None:
        (weight, predicted, observed, squares), self.totals = self.totals, _NOTHING
        if math.isnan(predicted) or not 0 < observed < weight:
            return None
        chunk, noise = pairs.chunk, squares / observed**2 * (1 - observed / weight)
        sums = Sums(predicted, observed, chunk.sample.ids)
        return Block(Chunk(sums, 0.0, chunk.began, chunk.ended, noise), pairs.rows)


class CalibrationTest(Struct):
    """While one detector fires the other rests, or it would learn the fault as usual."""

    rise: Detector[Sums] = field(default_factory=Detector)
    fall: Detector[Sums] = field(default_factory=Detector)

    @property
    def state(self) -> AlertState:
        return self._leading.state

    @property
    def usual_ratio(self) -> float | None:
        baseline = self._leading.usual.baseline
        return math.exp(self.sign * baseline.value) if baseline else None

    @property
    def sign(self) -> int:
        """Of the latest change."""
        return 1 if self._leading is self.rise else -1

    @property
    def began(self) -> int | None:
        """When the latest change did, by estimate."""
        episode = self._leading.episode
        return episode.onset.began if episode else None

    def ratio(self, policy: RatioPolicy) -> float | None:
        """From the start of the latest change until now, or until it resolved."""
        chunks = self._leading.since_onset()
        return pooled(chunks, policy).ratio if chunks else None

    def adopt(self, policy: RatioPolicy) -> None:
        for own, detector in zip(_both_ways(policy), (self.rise, self.fall), strict=True):
            detector.usual.adopt(own)

    def observe(self, block: Block[Sums], policy: RatioPolicy) -> bool:
        """Weigh a block, and say whether the state changed."""
        before, chunk = self.state, block.chunk
        for own, detector, other in zip(
            _both_ways(policy), (self.rise, self.fall), (self.fall, self.rise), strict=True
        ):
            if before is AlertState.FIRING and detector.state is not before:
                continue
            signed = Chunk(
                chunk.sample, own.measure(chunk.sample), chunk.began, chunk.ended, chunk.noise
            )
            detector.observe(Block(signed, block.rows), own)
            if detector.state is AlertState.FIRING:
                other.interrupt()
                other.episode = None
                break
        return self.state is not before

    def interrupt(self) -> None:
        self.rise.interrupt()
        self.fall.interrupt()

    def withdraw(self) -> None:
        """End an episode whose evidence has proved false, and learn nothing from it."""
        leading = self._leading
        leading.state, leading.episode = AlertState.HEALTHY, None
        self.interrupt()

    @property
    def evidence(self) -> tuple[int, int] | None:
        """The times of the pairs that made it fire, while it does."""
        episode = self._leading.episode if self.state is AlertState.FIRING else None
        return (episode.onset.began, episode.onset.ended) if episode else None

    @property
    def _leading(self) -> Detector[Sums]:
        """Only the last to have fired keeps its episode."""
        return self.fall if self.fall.episode else self.rise
