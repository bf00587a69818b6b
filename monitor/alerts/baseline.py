"""The level that a drop is measured from."""

from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.alerts.blocks import Block
from monitor.alerts.tally import EMPTY, FEWEST_BLOCKS, Tally
from monitor.timespan import DAY, HOUR

_ENOUGH_BLOCKS = 800
_LEAST_LOSS = 0.001
_MARK_SPACING = 1.02
_WEEK = 7 * DAY
_SWING_TIME = 4 * HOUR  # about the least in which a daily sine wave moves by its amplitude


class Policy(NamedTuple):
    tolerance: float
    given: float | None  # the AUC that the user named as the baseline
    timed: bool  # whether the events' times are real


class Reference(NamedTuple):
    loss: float
    null_loss: float  # the most loss that is still healthy


class Baseline(Struct):
    """Learned from the older half of a stream, so that a drop under way stays out of it."""

    learned: Tally = EMPTY
    seen: Tally = EMPTY
    marks: list[Tally] = field(default_factory=list)  # past values of `seen`, not yet learned
    complete: bool = False
    dispersion: float = 2.0
    first_time: int | None = None
    age: int = 0  # from the first block to the last healthy one
    last_time: int | None = None
    today: Tally = EMPTY
    better_days: Tally = EMPTY

    def reference(self, policy: Policy) -> Reference | None:
        if policy.given is not None:
            loss = max(1 - policy.given, _LEAST_LOSS)
            return Reference(loss, loss + policy.tolerance)
        if self.learned.blocks < FEWEST_BLOCKS:
            return None
        loss = max(self.learned.loss, _LEAST_LOSS)
        margin = policy.tolerance
        if not self._covers_a_day(policy):
            # It may hold the best hours of a daily cycle, whose worst are two tolerances lower.
            margin *= min(max(self.age / _SWING_TIME, 1), 2)
        return Reference(loss, loss + margin + self.learned.stderr(self.dispersion) / 2)

    def learn(self, block: Block, dispersion: float, policy: Policy) -> None:
        span = block.ended - (block.began if self.last_time is None else self.last_time)
        if self.first_time is None:
            self.first_time = block.began
        self.age = block.ended - self.first_time
        self.last_time, self.dispersion = block.ended, dispersion
        if not self.complete:
            self._grow(block, span, policy)
        if policy.timed and self.learned.blocks:
            self._watch_for_a_rise(block, span, policy)

    def shut_out_drop(self, policy: Policy) -> None:
        """Discard what is not learned yet. Learning resumes later only to fill the first day."""
        self.complete = self._covers_a_day(policy)
        self.seen, self.marks, self.last_time = self.learned, [], None
        self.today = self.better_days = EMPTY

    def _covers_a_day(self, policy: Policy) -> bool:
        return not policy.timed or self.learned.span >= DAY

    def _grow(self, block: Block, span: int, policy: Policy) -> None:
        self.seen = self.seen.plus(block, span)
        if self.seen.blocks >= _MARK_SPACING * (self.marks or [self.learned])[-1].blocks:
            self.marks.append(self.seen)
        while self.marks and self.marks[0].blocks <= max(FEWEST_BLOCKS, self.seen.blocks // 2):
            self.learned = self.marks.pop(0)
        if self.learned.blocks >= _ENOUGH_BLOCKS and self._covers_a_day(policy):
            self.complete, self.marks = True, []

    def _watch_for_a_rise(self, block: Block, span: int, policy: Policy) -> None:
        self.today = self.today.plus(block, span)
        if not self.today.fills_a_day:
            return
        bar = self.learned.loss - 2 * policy.tolerance
        day = replace(self.today, span=DAY)  # or one good minute after a pause would make a week
        week = self.better_days.joined(day) if day.loss < bar else EMPTY
        self.today, self.better_days = EMPTY, week
        if week.span >= _WEEK and week.loss + 2 * week.stderr(self.dispersion) < bar:
            self.learned = self.seen = week
            self.complete, self.marks, self.better_days = True, [], EMPTY
