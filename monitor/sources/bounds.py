"""The one rule for impossible times: an event's own time is believed between two bounds.

A time outside them is stamped as too old or too new, and another time stands in for it. Each
source supplies the bounds that it has evidence for.

| source | earliest | latest | stand-in |
|---|---|---|---|
| a partition | the year 2000 | what its timestamps bear out | the arrival |
| the merge of partitions | over a year before the watermark | none | the watermark |
| `Monitor.add` | none | the caller's or the host's clock | the monitor's clock |
| a file | after its early strays | before its late strays | none, so the row is set aside |
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from monitor.engine.batch import Batch, Kind, Stamp
from monitor.stats.arrays import Ints, Mask
from monitor.timespan import NEVER


class TimeBounds(NamedTuple):
    """The first and the last time that are believed, for all rows or for each one."""

    earliest: Ints | int = -NEVER
    latest: Ints | int = NEVER

    def stamps(self, times: Ints) -> NDArray[np.int8]:
        """Say which times are impossible, and in which way.

        >>> [Stamp(stamp).name for stamp in TimeBounds(10, 20).stamps(np.array([9, 10, 20, 21]))]
        ['PAST', 'OWN', 'OWN', 'FUTURE']
        """
        stamps = np.full(len(times), Stamp.OWN, np.int8)
        stamps[times > self.latest] = Stamp.FUTURE
        stamps[times < self.earliest] = Stamp.PAST
        return stamps

    def believes(self, times: Ints) -> Mask:
        believed: Mask = self.stamps(times) == Stamp.OWN
        return believed

    def enforce(self, batch: Batch, stand_in: Ints | int) -> Batch:
        """Stamp the events whose own time is impossible, and give them the stand-in instead."""
        stamps = self.stamps(batch.time)
        impossible = has_own_time(batch) & (stamps != Stamp.OWN)
        return replace(
            batch,
            time=np.where(impossible, stand_in, batch.time),
            stamp=np.where(impossible, stamps, batch.stamp),
        )


def has_own_time(batch: Batch) -> Mask:
    """Find the events whose time has not been replaced. A rejected row is no event."""
    found: Mask = (batch.kind < Kind.REJECT) & (batch.stamp == Stamp.OWN)
    return found
