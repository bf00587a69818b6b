"""What is usual for a stream: its baseline, and how far its stretches stray from that."""

import math
from itertools import accumulate
from typing import Protocol

from msgspec import Struct, field

from monitor.drift import variation
from monitor.drift.pyramid import Block, Chunk, Gauge, Pyramid, S, pooled
from monitor.drift.tuning import TUNING
from monitor.drift.variation import Scale, at_length
from monitor.timespan import DAY

FEWEST_BLOCKS = 15  # in a baseline
_ENOUGH_BLOCKS, _ENOUGH_TIME = 900, 28 * DAY
_LAG = 4 / 3  # The newest quarter stays out of the baseline, since a drop may be under way.
_WINDOW = 10_000  # rows
_UNTIMED_PACE = DAY / 20_000  # of a row
_WEEK = 7 * DAY
_LEAST_WEEK = 140  # blocks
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

    @property
    def unseen_cycle(self) -> float:
        """The swing that a day or a week may hold for a stream too young to have shown it."""

    def tolerance(self, level: float) -> float:
        """The rise above a level that is of no interest."""

    def least_variance(self, sample: S) -> float:
        """Of a stretch whose rows are of so few ids, however many rows it has. It may be 0."""

    def matters(self, value: float, blocks: int, level: float) -> bool:
        """Whether a stretch that is unusual is also bad enough to report."""


class Baseline(Struct, frozen=True, array_like=True):
    value: float
    blocks: int
    final: bool
    least_variance: float = 0.0


class Streak(Struct, array_like=True):
    """Chunks in a row that were all clearly better than the baseline."""

    level: float  # as they were when it began
    expected: float
    rise: float
    chunks: int = 0
    gain: float = 0.0
    span: int = 0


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
    rise: float  # the gain that a week must show to become the baseline
    least_variance: float = 0.0  # of the level

    def least_step(self, variance: float) -> float:
        """The least distance from the level that a stretch's few ids could not give by chance."""
        return TUNING.few_ids_z * math.sqrt(variance + self.least_variance)

    def reference(self, scale: int) -> float:
        """Short chunks may look worse than long ones, but are never required to look better."""
        expected = self.expected
        return max(expected[min(scale, len(expected) - 1)], expected[self.top])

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
    streaks: dict[int, Streak] = field(default_factory=dict)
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
        if len(closed) > len(scales):
            scales.append(Scale(scales[-1].variance / 2 if scales else 1.0))
        for scale, chunk in zip(scales, closed, strict=False):
            scale.add(chunk.value, below)
            below = scale
        if self.limits and self.blocks > _LEAST_WEEK and policy.given is None and policy.timed:
            self._watch_for_a_rise(closed, self.limits, policy)
        if self.blocks >= self.next_review:
            self.next_review = (self.blocks + min(max(self.blocks // 8, 5), 1000)) // 5 * 5
            self._draft(pyramid, policy)
            self.review(policy)

    def interrupt(self) -> None:
        """The blocks that come next do not follow those learned so far."""
        self.drafts, self.streaks, self.last_time = [], {}, None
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
        squares = variation.squared_limits(variances, noise, self.blocks, pace)
        deviations = [*map(math.sqrt, variation.of_stretches(variances))]
        # The baseline is itself a stretch that strayed, or was given for one.
        behind = self.baseline.blocks if self.baseline else self.blocks
        doubt = at_length(squares, behind) * TUNING.baseline_error
        if policy.timed:
            unseen = math.exp(-self.span / (TUNING.cycle_fade_days * DAY))
            doubt += (policy.unseen_cycle * unseen) ** 2
        least_variance = 0.0
        if self.baseline and policy.given is None:
            least_variance = self.baseline.least_variance
        tolerance = policy.tolerance(level)
        strays = (math.sqrt(square + doubt) for square in squares)
        gaps = [*accumulate((scale.gap for scale in self.scales[:0:-1]), initial=0.0)][::-1]
        week = max(_WEEK / max(pace, 1), _LEAST_WEEK)
        self.limits = ControlLimits(
            level=level,
            tolerance=tolerance,
            noise=noise,
            top=self.top,
            expected=[level - gap for gap in gaps] + [level],
            limits=[max(stray, tolerance + TUNING.beyond_tolerance * stray) for stray in strays],
            deviations=deviations,
            error=max(at_length(deviations, behind), math.sqrt(least_variance)),
            rise=TUNING.rise_z * at_length(deviations, week),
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
            variance = policy.least_variance(sample)
            final &= variance <= _ENOUGH_IDS
            self.drafts.append(Baseline(value, pyramid.blocks, final, variance))

    def _worst_window(self) -> float:
        """Scores that change their scale pool to a level that only one window ever had."""
        scale = max(self.top, (_WINDOW * self.blocks // self.rows).bit_length())
        values = sorted(self.scales[scale].values) if scale < len(self.scales) else []
        return values[-2] if len(values) > 3 else math.inf

    def _watch_for_a_rise(
        self, closed: list[Chunk[S]], limits: ControlLimits, policy: Policy[S]
    ) -> None:
        for scale, (chunk, expected) in enumerate(zip(closed, limits.expected, strict=False)):
            streak = self.streaks.pop(scale, None)
            gain = (streak.expected if streak else expected) - chunk.value
            if gain <= 2 * limits.tolerance:
                continue
            streak = self.streaks[scale] = streak or Streak(limits.level, expected, limits.rise)
            streak.chunks += 1
            streak.gain += gain
            streak.span += min(chunk.ended - chunk.began, DAY)  # A pause must not make a week.
            gain, blocks = streak.gain / streak.chunks, streak.chunks << scale
            variance = policy.least_variance(chunk.sample)
            is_clear = gain > max(streak.rise, limits.least_step(variance))
            if streak.span >= _WEEK and blocks >= _LEAST_WEEK and is_clear:
                self.baseline = Baseline(streak.level - gain, blocks, True, variance)
                self.drafts, self.streaks = [], {}
                for each in self.scales:  # The step up was no recovery.
                    each.recoveries = min(each.recoveries, each.declines)
                self.review(policy)
                return
