"""What is usual for a stream: its baseline, and how far its stretches stray from that."""

import math
from itertools import accumulate
from typing import Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.drift import rise, variation
from monitor.drift.cycles import Cycles
from monitor.drift.pyramid import Block, Chunk, Gauge, Pyramid, S, pooled
from monitor.drift.tuning import TUNING
from monitor.drift.variation import Scale, at_length
from monitor.timespan import DAY, HOUR, NEVER

FEWEST_BLOCKS = 15  # in a baseline
_ENOUGH_BLOCKS, _ENOUGH_TIME = 900, 28 * DAY
_LAG = 4 / 3  # The newest quarter stays out of the baseline, since a drop may be under way.
_FIRST_NIGHT = 3 * HOUR, 30 * HOUR  # The baseline may be of the best hours alone.
_WINDOW = 10_000  # rows
_UNTIMED_PACE = DAY / 20_000  # of a row
USUAL_Z = 3.0  # standard deviations to either side, in the usual range
_ENOUGH_IDS = 0.015**2  # the least variance of a baseline with about 300 ids of its rarer class


class Policy(Gauge[S], Protocol):
    """What the detector needs to know of the number that it watches."""

    @property
    def given(self) -> float | None:
        """The value to measure from, if it is not to be learned."""

    @property
    def timed(self) -> bool:
        """Whether the rows' times are real."""

    def unseen_cycle(self, blocks: int) -> float:
        """The swing that a day or a week may hold for a stream too young to have shown it."""

    @property
    def wildness(self) -> float:
        """How much more room its wander needs than that of an AUC."""

    @property
    def has_cycles(self) -> bool:
        """Whether what a time of day adds to the number can be taken out again."""

    @property
    def may_improve(self) -> bool:
        """Whether a lower level that lasts is to become the baseline."""

    def tolerance(self, level: float) -> float:
        """The rise above a level that is of no interest."""

    def least_variance(self, sample: S) -> float:
        """Of a stretch whose rows are of so few ids, however many rows it has. It may be 0."""

    def matters(self, sample: S, value: float, blocks: int, level: float) -> bool:
        """Whether a stretch that is unusual is also bad enough to report."""


class Baseline(Struct, frozen=True, array_like=True):
    value: float
    blocks: int
    final: bool
    least_variance: float = 0.0


class ControlLimits(Struct, frozen=True):
    """How far a stretch may stray, as of the last review. Each list goes by scale."""

    level: float
    tolerance: float
    noise: float  # of a block
    top: int  # the longest scale that is tested
    expected: list[float]  # a chunk's mean value
    limits: list[float]  # on how much worse than expected a stretch may be
    deviations: list[float]  # the standard deviation of a stretch
    error: float  # the standard deviation of the level
    least_variance: float = 0.0  # of the level

    def least_step(self, variance: float) -> float:
        """The least distance from the level that a stretch's few ids could not give by chance."""
        return TUNING.few_ids_z * math.sqrt(variance + self.least_variance)

    def reference(self, scale: int) -> float:
        """Short chunks may look worse than long ones, but are never required to look better."""
        expected = self.expected
        return max(expected[min(scale, len(expected) - 1)], expected[self.top])

    def is_too_good(self, scale: int, value: float, variance: float) -> bool:
        gain, limit = self.level - value, self.limits[min(scale, len(self.limits) - 1)]
        return gain > TUNING.too_good * limit and gain > self.least_step(variance)

    def limit(self, blocks: float) -> float:
        return at_length(self.limits, blocks)

    def limit_for(self, blocks: int, noise: float) -> float:
        """For a stretch whose blocks may be smaller than those that were learned from."""
        more = max(noise - 2 * self.noise / blocks, 0)
        return math.sqrt(self.limit(blocks) ** 2 + TUNING.small_blocks_z**2 * more)

    def deviation(self, blocks: float) -> float:
        return at_length(self.deviations, blocks)

    def usual_range(self, blocks: float) -> tuple[float, float]:
        middle = at_length(self.expected, blocks)
        reach = USUAL_Z * math.hypot(self.deviation(blocks), self.error)
        return middle - reach, middle + reach


class Usual(Struct):
    """Learns a stream's baseline and control limits, from its healthy blocks alone.

    The baseline soon becomes final, while the variation is learned for ever.
    """

    scales: list[Scale] = field(default_factory=list)
    cycles: Cycles = field(default_factory=Cycles)
    spells: rise.Spells = field(default_factory=rise.Spells)
    blocks: int = 0
    rows: int = 0
    span: int = 0
    noise: float = 0.0
    baseline: Baseline | None = None
    drafts: list[Baseline] = field(default_factory=list)  # too recent to be trusted
    top: int = 0
    limits: ControlLimits | None = None
    next_review: int = 0
    last_time: int | None = None
    too_good_until: int = -NEVER  # No chunk that began earlier says what is usual.

    def learn(
        self, block: Block[S], closed: list[Chunk[S]], pyramid: Pyramid[S], policy: Policy[S]
    ) -> None:
        """Take a block, with the chunks that it closed in the pyramid."""
        ended, scales, below = block.chunk.ended, self.scales, None
        self.span += max(ended - (self.last_time or block.chunk.began), 0)
        self.last_time = ended
        self.blocks += 1
        self.rows += block.rows
        self.noise += block.chunk.noise
        if len(closed) > len(scales) and closed[-1].began >= self.too_good_until:
            scales.append(Scale(scales[-1].variance / 2 if scales else 1.0))
        for number, (scale, chunk) in enumerate(zip(scales, closed, strict=False)):
            if self._is_too_good(number, chunk, policy):
                self.too_good_until, self.drafts = ended, []
            if chunk.began < self.too_good_until:
                break
            scale.add(chunk.value, below)
            below = scale
        if policy.timed and policy.has_cycles:
            self._learn_cycles(block.chunk)
        limits = self.limits if policy.timed and policy.may_improve else None
        if limits and min(len(closed), len(limits.expected)) > rise.SCALE:
            self._watch_for_a_rise(closed[rise.SCALE], limits, policy)
        if self.blocks >= self.next_review:
            self.next_review = (self.blocks + min(max(self.blocks // 8, 5), 1000)) // 5 * 5
            self._draft(pyramid, policy)
            self.review(policy)

    def without_cycles(self, chunk: Chunk[S]) -> Chunk[S]:
        offset = self.cycles.offset(chunk.began, chunk.ended)
        return replace(chunk, value=chunk.value - offset, offset=offset) if offset else chunk

    def interrupt(self) -> None:
        """The blocks that come next do not follow those learned so far."""
        self.drafts, self.spells, self.last_time = [], rise.Spells(), None
        for scale in self.scales:
            scale.values.clear()

    def recovered(self, value: float, blocks: int, policy: Policy[S]) -> None:
        """Count an episode as one step at its own scale."""
        if self.limits and self.scales:
            scale = self.scales[min(blocks.bit_length(), len(self.scales)) - 1]
            scale.step(self.limits.level - value)
            self.review(policy)

    def adopt(self, policy: Policy[S]) -> None:
        """Follow a change of settings at once. Without one, a restart changes nothing."""
        if self.limits is None:
            if self.baseline or policy.given is not None:
                self.review(policy)
        elif self.limits.tolerance != policy.tolerance(self.limits.level):
            self.review(policy)

    def review(self, policy: Policy[S]) -> None:
        """Work out the limits that hold until the next review."""
        if not self.blocks:
            return
        noise = self.noise / self.blocks
        variances = variation.estimate(self.scales, noise)
        level = self.baseline.value if self.baseline and policy.given is None else policy.given
        if level is None:
            return
        pace = (self.span if policy.timed else self.rows * _UNTIMED_PACE) / self.blocks
        squares = variation.squared_limits(variances, noise, self.blocks, pace, policy.wildness)
        deviations = [*map(math.sqrt, variation.of_stretches(variances))]
        # The baseline is itself a stretch that strayed, or was given for one.
        behind = self.baseline.blocks if self.baseline else self.blocks
        doubt = at_length(squares, behind) * TUNING.baseline_error
        if policy.timed:
            unseen = math.exp(-self.span / (TUNING.cycle_fade_days * DAY))
            if policy.given is None and _FIRST_NIGHT[0] < self.span < _FIRST_NIGHT[1]:
                unseen *= TUNING.first_night
            doubt += (policy.unseen_cycle(self.blocks) * unseen) ** 2
        least_variance = 0.0
        if self.baseline and policy.given is None:
            least_variance = self.baseline.least_variance
        tolerance = policy.tolerance(level)
        strays = (math.sqrt(square + doubt) for square in squares)
        gaps = [*accumulate((scale.gap for scale in self.scales[:0:-1]), initial=0.0)][::-1]
        self.limits = ControlLimits(
            level=level,
            tolerance=tolerance,
            noise=noise,
            top=self.top,
            expected=[level - gap for gap in gaps] + [level],
            limits=[max(stray, tolerance + TUNING.beyond_tolerance * stray) for stray in strays],
            deviations=deviations,
            error=max(at_length(deviations, behind), math.sqrt(least_variance)),
            least_variance=least_variance,
        )

    def _draft(self, pyramid: Pyramid[S], policy: Policy[S]) -> None:
        """Until it is final, the baseline is all that was healthy but the newest part, pooled."""
        final = self.blocks >= _ENOUGH_BLOCKS and (self.span >= _ENOUGH_TIME or not policy.timed)
        if not final or not self.top:
            self.top = min(max(self.blocks.bit_length() - 4, 0), len(self.scales) - 1)
        if self.baseline and self.baseline.final:
            return
        while self.drafts and self.drafts[0].blocks * _LAG <= pyramid.blocks:
            self.baseline = self.drafts.pop(0)
            if self.baseline.final:
                self.drafts.clear()
                return
        if pyramid.blocks >= (self.baseline.blocks + 1 if self.baseline else FEWEST_BLOCKS):
            sample = pooled(pyramid.chunks, policy)
            value = min(policy.measure(sample), self._worst_window())
            if self.baseline and pyramid.chunks[0].began < self.too_good_until:
                value = max(value, self.baseline.value)
            variance = policy.least_variance(sample)
            final &= variance <= _ENOUGH_IDS
            self.drafts.append(Baseline(value, pyramid.blocks, final, variance))

    def _is_too_good(self, scale: int, chunk: Chunk[S], policy: Policy[S]) -> bool:
        if not (self.limits and policy.may_improve):
            return False
        return self.limits.is_too_good(scale, chunk.value, policy.least_variance(chunk.sample))

    def _worst_window(self) -> float:
        """Scores that change their scale pool to a level that only one window ever had."""
        scale = max(self.top, (_WINDOW * self.blocks // self.rows).bit_length())
        values = sorted(self.scales[scale].values) if scale < len(self.scales) else []
        return values[-2] if len(values) > 3 else math.inf

    def _learn_cycles(self, chunk: Chunk[S]) -> None:
        """When one is found, most of the variation so far within its length was only that."""
        if length := self.cycles.learn(chunk.began, chunk.ended, chunk.value):
            for scale in self.scales[: (length * self.blocks // self.span).bit_length()]:
                scale.fade(TUNING.kept_without_cycle)

    def _watch_for_a_rise(self, chunk: Chunk[S], limits: ControlLimits, policy: Policy[S]) -> None:
        as_pooled = chunk.value + limits.level - limits.expected[rise.SCALE]
        variance = policy.least_variance(chunk.sample)
        for level, blocks in self.spells.add(as_pooled, chunk.began, chunk.ended):
            by_chance = max(TUNING.rise_z * limits.deviation(blocks), limits.least_step(variance))
            if limits.level - level > max(by_chance, limits.tolerance):
                self.baseline, self.drafts = Baseline(level, blocks, True, variance), []
                for each in self.scales:  # The step up was no recovery.
                    each.recoveries = min(each.recoveries, each.declines)
                self.review(policy)
                return
