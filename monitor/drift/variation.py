"""How much a stream varies at each scale, and so how far a stretch of it may stray.

The steps between neighbouring chunks give the variance that arises at their scale (Allan's
variance). A stretch varies by half the sum of those at its own scale and all longer ones.
"""

import math
from itertools import accumulate, pairwise
from statistics import NormalDist

from msgspec import Struct, field

from monitor.drift.tuning import TUNING
from monitor.timespan import DAY

_BUDGET = 30 * 365 * DAY  # for one false alarm at each scale, if the noise were normal
_UNSEEN_SCALES = 8
_KEPT = 16
_NORMAL = NormalDist()


class Scale(Struct, array_like=True):
    """The steps between neighbouring chunks of one length."""

    variance: float = 1.0  # as last estimated
    steps: int = 0
    recoveries: float = 0.0
    declines: float = 0.0
    gap: float = 0.0  # by which a chunk is worse than the mean of its halves
    gaps: int = 0
    values: list[float] = field(default_factory=list)  # of the latest chunks

    def step(self, decline: float) -> None:
        size = min(decline * decline / 2, TUNING.largest_step * self.variance)
        self.steps += 1
        if decline > 0:
            self.declines += size
        else:
            self.recoveries += size

    def add(self, value: float, below: "Scale | None") -> None:
        values = self.values
        if values:
            self.step(value - values[-1])
            del values[: 1 - _KEPT]
        values.append(value)
        if below:
            error = value - (below.values[-1] + below.values[-2]) / 2 - self.gap
            most = 2 * math.sqrt(below.variance)
            self.gaps += 1
            self.gap += min(max(error, -most), most) / (self.gaps + 2)

    def fade(self, share: float) -> None:
        """Let the steps so far count for less."""
        self.steps = int(self.steps * share)
        self.recoveries, self.declines = share * self.recoveries, share * self.declines

    @property
    def total(self) -> float:
        """Only what it has recovered from is usual, so a drop or a decay cannot excuse itself."""
        return self.recoveries + min(self.declines, self.recoveries)


def estimate(scales: list[Scale], noise: float) -> list[float]:
    """The variance that arises at each scale, also at some that are too long to have been seen.

    Each has at least half of the one below, as independent rows would give.
    """
    first = scales[0]
    first.variance = max(noise, (first.total + 3 * noise) / (first.steps + 2))
    for below, scale in pairwise(scales):
        scale.variance = max(below.variance / 2, scale.total / (scale.steps + TUNING.prior_steps))
    unseen = [scales[-1].variance / 2**n for n in range(1, _UNSEEN_SCALES + 1)]
    return [scale.variance for scale in scales] + unseen


def of_stretches(variances: list[float]) -> list[float]:
    """From what arises at each scale, to what a stretch of each scale's length has in all."""
    return [total / 2 for total in accumulate(reversed(variances))][::-1]


def squared_limits(
    variances: list[float], noise: float, blocks: int, pace: float, wildness: float
) -> list[float]:
    """How far a healthy stretch of each scale may stray, squared. `pace` is a block's duration.

    Neither sampling noise nor wander has normal tails, so both get more room than the budget
    alone would ask for.
    """
    for_noise = TUNING.noise_room * (1 + TUNING.young_noise_blocks / blocks)
    while_young = TUNING.young_wander_blocks / (blocks + TUNING.young_wander_offset)
    for_wander = wildness * max(TUNING.wander_room, TUNING.young_wander_room + while_young)
    parts = []
    for scale, variance in enumerate(variances):
        chance = min(max(pace, 1) * 2**scale / _BUDGET, 0.5)
        z = min(max(-_NORMAL.inv_cdf(chance), TUNING.least_z), TUNING.most_z)
        sampling = noise / 2**scale
        wander = max(variance - TUNING.wander_from * sampling, 0)
        parts.append(z * z * (for_noise * sampling + for_wander * wander))
    return of_stretches(parts)


def at_length(by_scale: list[float], blocks: float) -> float:
    """Interpolates a figure that is known for 1, 2, 4, ... blocks."""
    scale = min(math.log2(max(blocks, 1)), len(by_scale) - 1)
    below = min(int(scale), len(by_scale) - 2)
    return by_scale[below] + (by_scale[below + 1] - by_scale[below]) * (scale - below)
