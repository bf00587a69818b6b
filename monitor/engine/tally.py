"""Pairs that are known to be wrong only once they are in the windows, or cannot be singled out."""

import numpy as np
from msgspec import Struct, field

from monitor.engine.periods import Period
from monitor.stats.arrays import Ints, how_many
from monitor.timespan import MINUTE, NEVER

FEWEST = 20  # that are worth a doubt
MOST_BIASED = 0.05  # of a window's pairs
_KEPT = 100


class Tally(Struct):
    """How many pairs are in doubt, by their time."""

    counts: dict[int, tuple[int, int]] = field(default_factory=dict)  # by minute: how many, latest

    def note(self, times: Ints) -> None:
        if not len(times):
            return
        times = np.sort(times)
        ends = np.flatnonzero(np.diff(times // MINUTE, append=-1))
        for time, count in zip(
            times[ends].tolist(), np.diff(ends, prepend=-1).tolist(), strict=True
        ):
            before, latest = self.counts.get(time // MINUTE, (0, time))
            self.counts[time // MINUTE] = before + count, max(latest, time)
        minutes = sorted(self.counts)
        if older := minutes[:-_KEPT]:  # These stay in doubt with the oldest that is kept.
            count, latest = self.counts[minutes[-_KEPT]]
            self.counts[minutes[-_KEPT]] = count + sum(self.counts.pop(m)[0] for m in older), latest

    def spoils(self, since: int, pairs: int) -> bool:
        """Whether too many are among some pairs, which are the ones from a time on."""
        count = sum(count for count, latest in self.counts.values() if latest >= since)
        return count >= FEWEST and count > MOST_BIASED * pairs


class Stall(Struct):
    """The latest predictions that came over a wait behind the watermark, while it stood still."""

    watermark: int = 0
    count: int = 0
    first: int = NEVER

    def note(self, seen: Ints, times: Ints, wait: int) -> None:
        late = seen - times > wait
        if not how_many(late):
            return
        watermark = seen[late].item(-1)
        if watermark != self.watermark:
            self.watermark, self.count, self.first = watermark, 0, NEVER
        times = times[late & (seen == watermark)]
        self.count, self.first = self.count + len(times), min(self.first, int(times.min()))

    def lasts(self, watermark: int, lost: list[Period]) -> bool:
        """Whether the watermark still stands there, and labels of those times went unmatched."""
        is_now = self.watermark == watermark and self.count >= FEWEST
        return is_now and any(end > self.first for _, end in lost)
