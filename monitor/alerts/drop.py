"""The `auc_drop` test: a CUSUM on the loss of blocks."""

import math
from enum import StrEnum

from msgspec import Struct, field

from monitor.alerts.baseline import Reference
from monitor.alerts.blocks import Block
from monitor.alerts.tally import EMPTY, Tally
from monitor.timespan import DAY

_PAIRS_PER_FALSE_ALARM = 1e8
_LEAST_THRESHOLD = 5.0
_MOST_FROM_A_BLOCK = 0.4  # of the threshold, so that no alert rests on fewer than three blocks
_SHIFTS = (1, 4)  # in tolerances: one sum listens for a small drop, one for a large drop
_MEMORY = 0.99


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
    recent: Tally = EMPTY  # about the last day's blocks, or the last twenty
    last_time: int = 0

    def observe(self, block: Block, reference: Reference | None, tolerance: float) -> None:
        self.dispersion.update(block)
        self.blocks += 1
        self.pairs += block.pairs
        self._keep_pace(block)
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
        """The smallest drop whose expected evidence fires within a day at the recent pace."""
        if not self.recent.blocks:
            return None
        per_day = self.recent.blocks * DAY / max(self.recent.span + now - self.last_time, 1)
        if per_day < math.ceil(1 / _MOST_FROM_A_BLOCK):
            return None
        null = reference.null_loss
        shape = self._shape(null, self.recent.total_noise / self.recent.blocks)
        needed = self._threshold / per_day / shape
        loss = min(
            (needed + math.log(worse / null)) / (1 / null - 1 / worse)
            for worse in (null + shift * tolerance for shift in _SHIFTS)
        )
        return loss - reference.loss if loss < 1 else None

    def _keep_pace(self, block: Block) -> None:
        recent = self.recent
        if recent.span > 2 * DAY and recent.blocks >= 40 and recent.blocks % 2 == 0:
            recent = Tally(
                recent.blocks // 2, recent.total_loss / 2, recent.total_noise / 2, recent.span // 2
            )
        since = self.last_time if recent.blocks else block.began
        self.recent, self.last_time = recent.plus(block, block.ended - since), block.ended

    def _test_drop(self, block: Block, null: float, tolerance: float) -> None:
        for shift, cusum in zip(_SHIFTS, self.falling, strict=True):
            cusum.add(self._evidence(block, null, null + shift * tolerance), block)
        # Of two sums that fire together, the one for large drops dates the start more closely.
        fired = [cusum for cusum in self.falling if cusum.evidence >= self._threshold]
        if fired:
            self.state, self.cause, self.since_firing = AlertState.FIRING, fired[-1], EMPTY
            self.forget_evidence()

    def _test_recovery(self, block: Block, null: float, tolerance: float) -> None:
        bad = null + tolerance
        if (fired := self.since_firing).blocks:
            surely = fired.loss - 2 * fired.stderr(self.dispersion.value)
            bad = min(max(surely, bad), null + 2 * tolerance)
        self.since_firing = fired.plus(block)
        self.recovering.add(self._evidence(block, bad, null - tolerance), block)
        if self.recovering.evidence >= self._threshold:
            if self.recovering.run.loss <= null:
                self.state = AlertState.HEALTHY
            self.forget_evidence()

    @property
    def _threshold(self) -> float:
        return max(math.log(_PAIRS_PER_FALSE_ALARM * self.blocks / self.pairs), _LEAST_THRESHOLD)

    def _shape(self, loss: float, noise: float) -> float:
        return loss / (max(1 - loss, 0.01) * self.dispersion.value * noise)

    def _evidence(self, block: Block, null: float, other: float) -> float:
        """The log-likelihood ratio of mean loss `other` to `null`, for a gamma-distributed loss."""
        ratio = block.loss * (1 / null - 1 / other) - math.log(other / null)
        return min(self._shape(null, block.noise) * ratio, _MOST_FROM_A_BLOCK * self._threshold)
