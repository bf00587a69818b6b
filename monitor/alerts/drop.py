"""The `auc_drop` test: a CUSUM on the loss of blocks."""

import math
from bisect import bisect_left
from enum import StrEnum

from msgspec import Struct, field

from monitor.alerts.baseline import Reference
from monitor.alerts.blocks import Block
from monitor.alerts.power import Pace, likely_sum
from monitor.alerts.tally import EMPTY, Tally

_PAIRS_PER_FALSE_ALARM = 1e8
_LEAST_THRESHOLD = 5.0
_MOST_FROM_A_BLOCK = 0.4  # of the threshold, so that no alert rests on fewer than three blocks
_SHIFTS = (1, 4)  # in tolerances: one sum listens for a small drop, one for a large drop
_MEMORY = 0.99
_DROP_STEP = 0.0001  # the precision of the detectable drop


class AlertState(StrEnum):
    WARMING_UP = "warming_up"
    HEALTHY = "healthy"
    FIRING = "firing"


class Dispersion(Struct):
    """The variance of a block's loss in units of loss * (1 - loss) * noise.

    Rows are rarely independent, so it is measured, from the differences between neighbours.
    """

    value: float = 2.0
    observed: float = 0.0
    expected: float = 0.0
    previous: tuple[float, float] | None = None

    def update(self, block: Block) -> None:
        if self.previous:
            loss, noise = self.previous
            mean = (block.loss + loss) / 2
            unit = (block.noise + noise) * max(mean * (1 - mean), 0.001)
            if not self.expected:
                self.observed, self.expected = self.value * unit, unit
            # The cap keeps a real step in the loss from passing as noise.
            step = min((block.loss - loss) ** 2, 16 * self.value * unit)
            self.observed = _MEMORY * self.observed + step
            self.expected = _MEMORY * self.expected + unit
            self.value = max(0.15, self.observed / self.expected)
        self.previous = block.loss, block.noise


class Cusum(Struct):
    """Evidence that never falls below zero, and the blocks since it last left zero."""

    evidence: float = 0.0
    run: Tally = EMPTY
    began: int = 0

    def add(self, evidence: float, block: Block) -> None:
        if not self.evidence:
            self.run, self.began = EMPTY, block.began
        self.evidence = max(0.0, self.evidence + evidence)
        if self.evidence:
            self.run = self.run.plus(block)


class DropTest(Struct):
    state: AlertState = AlertState.WARMING_UP
    dispersion: Dispersion = field(default_factory=Dispersion)
    blocks: int = 0
    pairs: int = 0
    falling: list[Cusum] = field(default_factory=lambda: [Cusum() for _ in _SHIFTS])
    recovering: Cusum = field(default_factory=Cusum)
    cause: Cusum = field(default_factory=Cusum)  # the sum that last fired
    since_firing: Tally = EMPTY
    pace: Pace = field(default_factory=Pace)
    last_time: int = 0

    def observe(self, block: Block, reference: Reference | None, tolerance: float) -> None:
        self.dispersion.update(block)
        self.pace.note(block, block.ended - (self.last_time if self.blocks else block.began))
        self.blocks += 1
        self.pairs += block.pairs
        self.last_time = block.ended
        if reference is None:
            return
        if self.state is AlertState.FIRING:
            self._test_recovery(block, reference.null_loss, tolerance)
        else:
            self.state = AlertState.HEALTHY
            self._test_drop(block, reference.null_loss, tolerance)

    @property
    def dropped_auc(self) -> float:
        """The mean AUC of the blocks since the drop began."""
        return 1 - self.cause.run.joined(self.since_firing).loss

    def forget_evidence(self) -> None:
        self.falling, self.recovering = [Cusum() for _ in _SHIFTS], Cusum()

    def detectable_drop(self, reference: Reference, tolerance: float, now: int) -> float | None:
        """The smallest drop that fires within a day at the recent pace, nine times in ten."""
        # The block in which a drop begins holds too little of it to count on.
        blocks = int(self.pace.blocks_a_day(idle=now - self.last_time)) - 1
        if blocks < math.ceil(1 / _MOST_FROM_A_BLOCK):
            return None
        null, noise, threshold = reference.null_loss, self.pace.noise, self._threshold
        shape, cap = self._shape(null, noise), _MOST_FROM_A_BLOCK * threshold
        lines = [_line(shape, null, null + shift * tolerance) for shift in _SHIFTS]

        def fires(steps: int) -> bool:
            loss = reference.loss + steps * _DROP_STEP
            deviation = math.sqrt(self.dispersion.value * loss * (1 - loss) * noise)
            return any(
                likely_sum(blocks, slope * loss - offset, slope * deviation, cap) >= threshold
                for slope, offset in lines
            )

        possible = range(int((1 - reference.loss) / _DROP_STEP))
        steps = bisect_left(possible, True, key=fires)
        return steps * _DROP_STEP if steps in possible else None

    def _test_drop(self, block: Block, null: float, tolerance: float) -> None:
        threshold, shape = self._threshold, self._shape(null, block.noise)
        for shift, cusum in zip(_SHIFTS, self.falling, strict=True):
            cusum.add(_evidence(block, shape, null, null + shift * tolerance, threshold), block)
            # Of two sums that fire together, the one for large drops dates the start more closely.
            if cusum.evidence >= threshold:
                self.state, self.cause, self.since_firing = AlertState.FIRING, cusum, EMPTY
        if self.state is AlertState.FIRING:
            self.forget_evidence()

    def _test_recovery(self, block: Block, null: float, tolerance: float) -> None:
        bad = null + tolerance
        if (fired := self.since_firing).blocks:
            surely = fired.loss - 2 * fired.stderr(self.dispersion.value)
            bad = min(max(surely, bad), null + 2 * tolerance)
        self.since_firing = fired.plus(block)
        threshold, shape = self._threshold, self._shape(bad, block.noise)
        self.recovering.add(_evidence(block, shape, bad, null - tolerance, threshold), block)
        if self.recovering.evidence >= threshold:
            if self.recovering.run.loss <= null:
                self.state = AlertState.HEALTHY
            self.forget_evidence()

    @property
    def _threshold(self) -> float:
        return max(math.log(_PAIRS_PER_FALSE_ALARM * self.blocks / self.pairs), _LEAST_THRESHOLD)

    def _shape(self, loss: float, noise: float) -> float:
        return loss / (max(1 - loss, 0.01) * self.dispersion.value * noise)


def _line(shape: float, null: float, other: float) -> tuple[float, float]:
    """The slope and offset, in a block's loss, of the log-likelihood ratio of `other` to `null`.

    Each is the mean of a gamma distribution of that loss.
    """
    return shape * (1 / null - 1 / other), shape * math.log(other / null)


def _evidence(block: Block, shape: float, null: float, other: float, threshold: float) -> float:
    slope, offset = _line(shape, null, other)
    return min(slope * block.loss - offset, _MOST_FROM_A_BLOCK * threshold)
