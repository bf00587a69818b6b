"""Finds the few times, such as one in 1970 or 2205, that do not belong with the rest of a file."""

import numpy as np

from monitor.sources.bounds import TimeBounds
from monitor.stats.arrays import Ints
from monitor.timespan import DAY, NEVER

_FEWEST_ROWS = 4
_SHORTEST_GAP = 366 * DAY
_SPANS = 3


def file_bounds(times: Ints, spared: tuple[int, int] | None = None) -> TimeBounds:
    """Bound these sorted times so as to leave out the strays, except those in the `spared` span.

    Strays are among the outer hundredth, beyond a gap of a year and of thrice the others' span.

    >>> [time // DAY for time in file_bounds(np.array([0, 20_000, 20_001, 20_300, 85_000]) * DAY)]
    [20000, 20300]
    """
    first, last = _without_strays(times)
    if spared:
        first, last = min(first, spared[0]), max(last, spared[1])
    return TimeBounds(first, last)


def _without_strays(times: Ints) -> tuple[int, int]:
    if not len(times):
        return -NEVER, NEVER
    if len(times) < _FEWEST_ROWS:
        return int(times[0]), int(times[-1])
    outer = len(times) // 100 + 1
    widest = max(_SPANS * (times[-1 - outer] - times[outer]), _SHORTEST_GAP)

    def last_before_a_gap(outwards: Ints) -> int:
        gaps = np.flatnonzero(abs(np.diff(outwards)) > widest)
        return int(outwards[gaps[0] if len(gaps) else -1])

    return last_before_a_gap(times[outer::-1]), last_before_a_gap(times[-1 - outer :])
