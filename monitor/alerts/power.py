"""How much evidence a day of the recent traffic can bring."""

import math
from statistics import NormalDist

from msgspec import Struct

from monitor.alerts.blocks import Block
from monitor.alerts.tally import EMPTY, Tally
from monitor.timespan import DAY

_NORMAL = NormalDist()
_NINE_IN_TEN = _NORMAL.inv_cdf(0.9)


class Pace(Struct):
    """The blocks of today and of the day before."""

    yesterday: Tally = EMPTY
    today: Tally = EMPTY

    def note(self, block: Block, span: int) -> None:
        self.today = self.today.plus(block, span)
        if self.today.fills_a_day:
            self.yesterday, self.today = self.today, EMPTY

    @property
    def noise(self) -> float:
        recent = self.yesterday.joined(self.today)
        return recent.total_noise / recent.blocks

    def blocks_a_day(self, idle: int) -> float:
        """The rate, given that the last block closed `idle` ago."""
        recent = self.yesterday.joined(self.today)
        return recent.blocks * DAY / max(recent.span + idle, 1)


def likely_sum(terms: int, mean: float, deviation: float, cap: float) -> float:
    """What a sum of normal terms, each cut off at `cap`, reaches nine times in ten."""
    z = (cap - mean) / deviation
    below, density = _NORMAL.cdf(z), _NORMAL.pdf(z)
    # The mean and variance of a term's distance below the cap, in deviations.
    distance = z * below + density
    variance = max((z * z + 1) * below + z * density - distance**2, 0.0)
    expected = terms * (cap - deviation * distance)
    return expected - _NINE_IN_TEN * deviation * math.sqrt(terms * variance)
