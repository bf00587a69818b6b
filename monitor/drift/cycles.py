"""What a stream usually does at each hour of the day, and on each half day of the week.

Each visit to a phase gives one mean. A cycle is taken to exist once its phases differ by far more
than the visits to one phase do. Its offsets are then the phases' means, shrunk by their share of
noise. Visits are compared, and not blocks, so that one bad day does not pass for a weekly one.
"""

import math

from msgspec import Struct, field

from monitor.drift.tuning import TUNING
from monitor.timespan import DAY, HOUR

_FEWEST_PHASES, _MOST = 5, 0.8  # So many of the phases must have been visited twice.
_FEWEST_BLOCKS = 200
_MEMORY = 12  # visits. Older ones fade, so that a cycle may move with the seasons.
_FARTHEST = 3.0  # An outlying visit counts as only so many deviations away.


class Phase(Struct, array_like=True, gc=False):
    visits: int = 0
    mean: float = 0.0
    variance: float = 0.0  # of one visit
    blocks: int = 0

    def add(self, value: float, blocks: int, reach: float) -> None:
        self.visits, self.blocks = min(self.visits + 1, _MEMORY), self.blocks + blocks
        step = value - self.mean
        if self.visits > 1:
            step = min(max(step, -reach), reach)
            square = step * step * (self.visits - 1) / self.visits
            self.variance += (square - self.variance) / (self.visits - 1)
        self.mean += step / self.visits


class Cycle(Struct, array_like=True):
    length: int
    phase_length: int
    phases: dict[int, Phase] = field(default_factory=dict)
    offsets: dict[int, float] = field(default_factory=dict)  # none until it is known to exist
    deviation: float = math.inf  # of a visit from its phase's mean
    visit: int = 0  # the open one, in phases since the epoch
    total: float = 0.0
    blocks: int = 0
    reviewed: int = 0

    def offset(self, began: int, ended: int) -> float:
        if not self.offsets or not self._fits(began, ended):
            return 0.0
        return self.offsets.get((began + ended) // 2 % self.length // self.phase_length, 0.0)

    def learn(self, began: int, ended: int, value: float) -> int:
        """Gives its length if it is now found to exist, or else 0."""
        if not self._fits(began, ended):
            return 0
        visit, was_known = (began + ended) // 2 // self.phase_length, bool(self.offsets)
        if visit != self.visit and self.blocks:
            number = self.visit % (self.length // self.phase_length)
            phase = self.phases.setdefault(number, Phase())
            phase.add(self.total / self.blocks, self.blocks, _FARTHEST * self.deviation)
            self.total, self.blocks = 0.0, 0
            if ended - self.reviewed >= self.length // 2:
                self.reviewed = ended
                self._review()
        self.visit, self.total, self.blocks = visit, self.total + value, self.blocks + 1
        return self.length if self.offsets and not was_known else 0

    def _fits(self, began: int, ended: int) -> bool:
        return ended - began <= self.length // 4

    def _review(self) -> None:
        known = {n: phase for n, phase in self.phases.items() if phase.visits > 1}
        phases, blocks = known.values(), sum(phase.blocks for phase in known.values())
        if len(known) < max(_FEWEST_PHASES, _MOST * len(self.phases)) or blocks < _FEWEST_BLOCKS:
            return
        middle = sum(p.mean * p.blocks for p in phases) / blocks
        between = sum(p.visits * (p.mean - middle) ** 2 for p in phases) / (len(known) - 1)
        within = sum(p.variance * (p.visits - 1) for p in phases)
        within /= sum(p.visits - 1 for p in phases)
        self.deviation = math.sqrt(within) or math.inf
        if self.offsets or between > TUNING.cycle_evidence * within:
            real = max(1 - within / between, 0) if between else 0
            self.offsets = {n: real * (phase.mean - middle) for n, phase in known.items()}


class Cycles(Struct, array_like=True):
    day: Cycle = field(default_factory=lambda: Cycle(DAY, HOUR))
    week: Cycle = field(default_factory=lambda: Cycle(7 * DAY, 12 * HOUR))

    def offset(self, began: int, ended: int) -> float:
        """By how much a block of these times is usually worse than the stream's level."""
        return self.day.offset(began, ended) + self.week.offset(began, ended)

    def swing(self, span: float) -> tuple[float, float]:
        """The least and the most that they add to a stretch of so long. A whole turn adds none."""
        offsets = [
            c.offsets.values() for c in (self.day, self.week) if span < c.length and c.offsets
        ]
        return sum(map(min, offsets)), sum(map(max, offsets))

    def holiday(self, began: int, ended: int) -> float:
        """By how much more it would be, if it were on the week's worst day."""
        return max(self.week.offsets.values(), default=0.0) - self.week.offset(began, ended)

    def learn(self, began: int, ended: int, value: float) -> int:
        """`value` has no offset taken out. Gives the length of a cycle that is now found, or 0."""
        day = self.day.learn(began, ended, value - self.week.offset(began, ended))
        week = self.week.learn(began, ended, value - self.day.offset(began, ended))
        return week or day
