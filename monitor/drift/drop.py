"""The `auc_drop` test: the detector, run on the pooled AUC.

Scores are pooled in bounded memory, so the AUC of a drop is good to about 0.001. Where ids recur,
the test fires only once the distinct ids behind the drop and the baseline make it clear.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from msgspec import Struct, field

from monitor.drift.blocks import OpenBlock
from monitor.drift.detector import LONGEST_RUN, SHORTEST_RUN, AlertState, Detector, Excuses
from monitor.drift.distinct import DistinctIds
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Block, Chunk
from monitor.drift.tuning import TUNING
from monitor.drift.usual import Usual
from monitor.stats.arrays import Floats, Ints, Mask, Rows
from monitor.timespan import DAY

_PACE_MEMORY = DAY / 2
_NINE_IN_TEN = 1.28  # deviations


def angle(auc: float) -> float:
    """The angle grows as the AUC falls, and its variance hardly depends on the level."""
    return math.acos(math.sqrt(min(max(auc, 0.0), 1.0)))


def auc_at(angle: float) -> float:
    return math.cos(min(max(angle, 0.0), math.pi / 2)) ** 2


class DropPolicy(NamedTuple):
    """The detector's policy for the pooled AUC."""

    tolerated: float  # the drop in AUC that is not worth a page
    baseline: float | None  # the AUC that the user named
    timed: bool
    has_cycles: bool = True
    wildness: float = 1.0

    def unseen_cycle(self, blocks: int) -> float:
        return TUNING.unseen_cycle

    @property
    def given(self) -> float | None:
        return None if self.baseline is None else angle(self.baseline)

    @property
    def may_improve(self) -> bool:
        return self.baseline is None

    def merge(self, first: Pool, second: Pool) -> Pool:
        return first.merge(second)

    def measure(self, sample: Pool) -> float:
        return angle(sample.measure()[0])

    def tolerance(self, level: float) -> float:
        return angle(auc_at(level) - self.tolerated) - level

    def least_variance(self, sample: Pool) -> float:
        return TUNING.angle_variance * sample.ids.scarcity if sample.ids else 0.0

    def matters(self, sample: Pool, value: float, blocks: int, level: float) -> bool:
        return value > level + self.tolerance(level)


class Pace(Struct, array_like=True):
    """The rate of blocks, with older ones fading out."""

    first: int
    last: int
    blocks: float = 0.0

    def note(self, time: int) -> None:
        self.blocks, self.last = self._blocks_at(time) + 1, max(time, self.last)

    def a_day(self, now: int) -> float:
        watched = -math.expm1(-max(now - self.first, 1) / _PACE_MEMORY) * _PACE_MEMORY
        return self._blocks_at(now) * DAY / watched

    def _blocks_at(self, time: int) -> float:
        return self.blocks * math.exp(min(self.last - time, 0) / _PACE_MEMORY)


class DropTest(Struct):
    """Tests one stream's blocks for a drop of the AUC.

    `borrowed` is always what is usual for the model, if the stream is one of its versions.
    """

    detector: Detector[Pool] = field(default_factory=Detector)
    pace: Pace | None = None

    @property
    def state(self) -> AlertState:
        return self.detector.state

    @property
    def usual(self) -> Usual:
        return self.detector.usual

    def adopt(self, policy: DropPolicy) -> None:
        self.usual.adopt(policy)

    @property
    def began(self) -> int | None:
        """When the latest drop did, by estimate."""
        return self.detector.episode.onset.began if self.detector.episode else None

    def observe(
        self,
        block: Block[Pool],
        policy: DropPolicy,
        borrowed: Usual | None = None,
        excuses: Excuses | None = None,
    ) -> bool:
        """Weigh a block, and say whether the state changed."""
        self.pace = self.pace or Pace(block.chunk.began, block.chunk.began)
        self.pace.note(block.chunk.ended)
        return self.detector.observe(block, policy, borrowed, excuses)

    def baseline(self, policy: DropPolicy, borrowed: Usual | None = None) -> float | None:
        learned = (borrowed or self.usual).baseline
        return policy.baseline or (auc_at(learned.value) if learned else None)

    def dropped_auc(self, unfinished: OpenBlock | None = None) -> float | None:
        """The pooled AUC from the start of the latest drop until now, or until it resolved."""
        pools = [chunk.sample for chunk in self.detector.since_onset()]
        if not pools:
            return None
        pools += unfinished.pools() if unfinished else []
        return reduce(Pool.merge, reversed(pools)).measure()[0]

    def usual_range(self, pairs: int, borrowed: Usual | None = None) -> tuple[float, float] | None:
        """The AUCs between which a window of so many pairs is nothing out of the ordinary."""
        usual = borrowed or self.usual
        if not usual.limits or pairs * usual.blocks < usual.rows:
            return None
        best, worst = usual.limits.usual_range(pairs * usual.blocks / usual.rows)
        least, most = usual.cycles.swing(pairs * usual.span / usual.rows)
        return auc_at(worst + most), auc_at(best + least)

    def detectable_drop(self, now: int, borrowed: Usual | None = None) -> float | None:
        """The smallest drop that fires within a day at the recent pace, nine times in ten."""
        usual = borrowed or self.usual
        if not (usual.limits and self.pace):
            return None
        # The chunks in which the drop and the day begin and end hold too little of it.
        blocks = min(
            TUNING.usable_blocks * self.pace.a_day(now) - 1, LONGEST_RUN << usual.limits.top
        )
        if blocks < SHORTEST_RUN:
            return None
        limits = usual.limits
        reach = limits.reference(max(int(math.log2(blocks / SHORTEST_RUN)), 0))
        reach += limits.limit(blocks) + _NINE_IN_TEN * limits.deviation(blocks)
        return auc_at(limits.level) - auc_at(reach) if reach < math.pi / 2 else None


def blocks_of(
    block: OpenBlock,
    positive: Mask,
    scores: Floats,
    versions: Ints,
    times: Ints,
    weights: Floats | None = None,
    ids: Rows | None = None,
) -> Iterator[tuple[int, Block[Pool]]]:
    """Add pairs to an open block, and yield each that closes with the index of its last pair."""
    start = 0
    for last, pool, pairs, began in block.fill(positive, scores, versions, times, weights):
        if ids is not None:
            own, start = slice(start, last + 1), last + 1
            pool.ids, block.ids = DistinctIds.of(positive[own], ids[own]).merge(block.ids), None
        auc, weight = pool.measure()
        if weight:
            chunk = Chunk(pool, angle(auc), began, times.item(last), TUNING.angle_variance / weight)
            yield last, Block(chunk, pairs)
    if ids is not None:
        block.ids = DistinctIds.of(positive[start:], ids[start:]).merge(block.ids)
