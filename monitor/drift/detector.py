"""Fires when a stretch of a stream is worse than usual, and resolves when one is usual again.

Short stretches catch a collapse, and long ones a small drop. Each length is allowed one false alarm
in 30 years, for which 20,000 rows without times count as a day. To resolve takes 24 blocks or more
that are within the tolerance again, and not by chance.
"""

from enum import StrEnum
from itertools import accumulate
from statistics import fmean
from typing import Generic, Protocol

from msgspec import Struct, field

from monitor.drift.pyramid import Block, Chunk, Pyramid, S, pooled
from monitor.drift.tuning import TUNING
from monitor.drift.usual import ControlLimits, Policy, Usual
from monitor.timespan import DAY

SHORTEST_RUN, LONGEST_RUN = 3, 16  # in chunks
_RECOVERY_SCALE, _RECOVERY_RUN = 2, 6
_RECURS_WITHIN = 15 * DAY


class AlertState(StrEnum):
    WARMING_UP = "warming_up"
    HEALTHY = "healthy"
    FIRING = "firing"


class Excuses(Protocol):
    """What is known to have moved a stream's values at some times, through no fault of its own."""

    def touch(self, began: int, ended: int) -> bool: ...

    def rise(self, began: int, ended: int, level: float) -> float:
        """By how much a stretch's value is to be expected above the usual level."""


class Aftermath(Struct, array_like=True):
    """The values of one scale's chunks since the alert fired."""

    recent: list[float] = field(default_factory=list)
    earlier: int = 0
    earlier_total: float = 0.0


class Evidence(Struct, Generic[S]):
    """The chunks that made an alert fire, and how the stream has gone since."""

    onset: Chunk[S]  # from the estimated start to the firing, or once resolved to the end
    blocks: int  # in the onset
    recurs: bool = False  # The episode began soon after the one before.
    scales: dict[int, Aftermath] = field(default_factory=dict)

    def ends_with(self, scale: int, value: float, limits: ControlLimits) -> bool:
        """The latest stretch must be usual, and not by chance.

        So it is either far better than those before it, or all since the firing is usual too.
        """
        since = self.scales.setdefault(scale, Aftermath())
        since.recent.append(value)
        if len(since.recent) > _RECOVERY_RUN:
            since.earlier += 1
            since.earlier_total += since.recent.pop(0)
        recent, usual = fmean(since.recent), limits.reference(scale) + limits.tolerance
        if not since.earlier or recent > usual:
            return False
        chunks = since.earlier + _RECOVERY_RUN
        gain = since.earlier_total / since.earlier - recent
        overall = recent + gain * since.earlier / chunks
        is_far_better = gain > TUNING.recovery_z * limits.deviation(_RECOVERY_RUN << scale)
        return is_far_better or (overall <= usual and chunks << scale >= self.blocks)


class Detector(Struct, Generic[S]):
    """The sequential test of one stream.

    Each scale keeps a run, as Page's CUSUM does: the latest chunks that are worst together.
    """

    state: AlertState = AlertState.WARMING_UP
    usual: Usual = field(default_factory=Usual)
    pyramid: Pyramid[S] = field(default_factory=Pyramid)  # since it last fired or resolved
    runs: dict[int, list[Chunk[S]]] = field(default_factory=dict)
    episode: Evidence[S] | None = None  # the latest
    in_doubt: bool = False  # An excuse touched the last block.

    def observe(
        self,
        block: Block[S],
        policy: Policy[S],
        borrowed: Usual | None = None,
        excuses: Excuses | None = None,
    ) -> bool:
        """Weigh a block, and say whether the state changed.

        A version borrows what is usual for its model, so that a bad release cannot become its own.
        A block that has an excuse is tested with it, and teaches nothing once it is armed.
        """
        usual, before = borrowed or self.usual, self.state
        was_in_doubt = self.in_doubt
        self.in_doubt = bool(excuses and excuses.touch(block.chunk.began, block.chunk.ended))
        if was_in_doubt and not self.in_doubt and before is not AlertState.FIRING:
            self.pyramid = Pyramid()  # The runs keep their evidence.
            self.usual.interrupt()
        closed = self.pyramid.add(usual.without_cycles(block.chunk), policy)
        if before is AlertState.FIRING:
            self._test_recovery(closed, usual, policy, excuses)
            return self.state is not before
        if limits := usual.limits:
            for scale, chunk in enumerate(closed[: limits.top + 1]):
                if self._fires(scale, chunk, limits, usual, policy, excuses):
                    return True
        if not (borrowed or (self.in_doubt and usual.limits)):
            usual.learn(block, closed, self.pyramid, policy)
        if usual.limits:
            self.state = AlertState.HEALTHY
        return self.state is not before

    def fire(self, onset: Chunk[S], blocks: int) -> None:
        before = self.episode
        recurs = bool(before and onset.began - before.onset.ended <= _RECURS_WITHIN)
        self.state, self.episode = AlertState.FIRING, Evidence(onset, blocks, recurs)
        self.interrupt()

    def interrupt(self) -> None:
        self.pyramid, self.runs = Pyramid(), {}
        self.usual.interrupt()

    def resolve(self, policy: Policy[S]) -> None:
        """One incident says nothing of what is usual, but one that keeps coming back does."""
        if episode := self.episode:
            whole = _joined(self.since_onset(), policy)
            self.episode = Evidence(whole, episode.blocks + self.pyramid.blocks)
            if episode.recurs and not self.in_doubt:
                self.usual.recovered(whole.value, self.episode.blocks, policy)
        self.state, self.pyramid = AlertState.HEALTHY, Pyramid()

    def since_onset(self) -> list[Chunk[S]]:
        """The chunks of the episode that fires; if none does, of the last one."""
        if self.episode is None:
            return []
        since_firing = self.pyramid.chunks if self.state is AlertState.FIRING else []
        return [self.episode.onset, *since_firing]

    def _fires(
        self,
        scale: int,
        chunk: Chunk[S],
        limits: ControlLimits,
        usual: Usual,
        policy: Policy[S],
        excuses: Excuses | None,
    ) -> bool:
        reference = limits.reference(scale)
        slack = reference + TUNING.run_slack * limits.limits[scale + 3]
        run = self.runs.pop(scale, None)
        if run is None and _value(chunk, limits, excuses) <= slack:
            return False
        run = [*(run or ()), chunk][-LONGEST_RUN:]
        values = [_value(each, limits, excuses) for each in run]
        sums = [*accumulate((value - slack for value in reversed(values)), initial=0.0)]
        length = sums.index(max(sums))
        if not length:
            return False
        run, values = run[-length:], values[-length:]
        self.runs[scale] = run
        if length < SHORTEST_RUN:
            return False
        needed = length * limits.limit_for(length << scale, sum(c.noise for c in run) / length**2)
        most = TUNING.most_from_a_chunk * needed
        if sum(min(value - reference, most) for value in values) <= needed:
            return False
        onset = _joined(run, policy)
        excused = fmean(each.value - value for each, value in zip(run, values, strict=True))
        value, variance = onset.value - excused, policy.least_variance(onset.sample)
        if variance and value - limits.level <= limits.least_step(variance):
            return False
        # A holiday may be as bad as the week's worst day, and by chance look up to twice as bad.
        holiday = fmean(usual.cycles.holiday(each.began, each.ended) for each in run)
        by_chance = TUNING.holiday_z * limits.deviation(length << scale) - limits.tolerance
        value -= holiday + min(max(by_chance, 0), holiday)
        fires = policy.matters(onset.sample, value, length << scale, limits.level)
        if fires:
            self.fire(onset, length << scale)
        return fires

    def _test_recovery(
        self, closed: list[Chunk[S]], usual: Usual, policy: Policy[S], excuses: Excuses | None
    ) -> None:
        episode, limits = self.episode, usual.limits
        if not (episode and limits):
            return
        for scale, chunk in enumerate(closed[_RECOVERY_SCALE:], _RECOVERY_SCALE):
            if episode.ends_with(scale, _value(chunk, limits, excuses), limits):
                self.resolve(policy)
                return


def _value(chunk: Chunk[S], limits: ControlLimits, excuses: Excuses | None) -> float:
    return chunk.value - (excuses.rise(chunk.began, chunk.ended, limits.level) if excuses else 0)


def _joined(chunks: list[Chunk[S]], policy: Policy[S]) -> Chunk[S]:
    sample = pooled(chunks, policy)
    offset = fmean(chunk.offset for chunk in chunks)
    return Chunk(
        sample, policy.measure(sample) - offset, chunks[0].began, chunks[-1].ended, 0, offset
    )
