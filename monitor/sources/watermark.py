"""Event time in a partition: when each message came, and up to when all events have come.

own time    `fields.time`, or else the message's timestamp. It alone decides what an event means.
arrival     when a message reached its partition, as the timestamps around it bear out.
frontier    the own time that no row from here on in a partition is expected to precede.
watermark   the lowest frontier of all partitions. It decides only when a prediction is counted.
lateness    how far the watermark trails arrival.

A watermark that is too low only delays a figure, and one that is too high biases it. So an old
event may hold a frontier back, while it takes a majority of timestamps to move one on.

All of this is a function of a partition's log, however that is cut, except what the host's clock
adds: a message came after its partition was last seen to end, and before it was read.
"""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.config.run_config import LEAST_LATENESS
from monitor.sources.bounds import TimeBounds
from monitor.stats.arrays import Ints, Mask, steps
from monitor.timespan import DAY, HOUR, MINUTE, NEVER, SECOND

# No live event is older, so such a time is a zero or has a wrong unit.
YEAR_2000 = 946_684_800_000_000
# This allows for a nightly load after a long weekend. Anything older is a backfill.
MOST_LATENESS = 4 * DAY
WITNESSES = 10  # A timestamp is compared with so many later ones.
LOOKAHEAD = 1024  # A frontier takes in so many rows, which must be a power of two.

# How far a time may be ahead of each thing that bounds it. The weaker the evidence, the further.
CLOCK_SKEW = 5 * SECOND
_AHEAD_OF_TIMESTAMP = MINUTE
_AHEAD_OF_WITNESSES = 5 * MINUTE

_WATCHED_WITHIN = 10 * SECOND  # A partition that is watched this closely dates its own messages.
_SLACK = 1.2
# The steps go on past MOST_LATENESS.
_STEPS = (LEAST_LATENESS * _SLACK ** np.arange(64)).astype(np.int64)
_FEWEST_ROWS, _PERIODS, _MEMORY = 100, 26, 8 * DAY
_FAR_LONGER = 4


class Arrivals(NamedTuple):
    """When each message reached its partition."""

    logged: Ints  # The timestamps alone give this time, which never goes back and begins at 0.
    arrival: Ints  # This is later than `logged` if the host saw that the message had not come.
    known: Mask  # Elsewhere, `arrival` is only a lower bound.
    latest: Ints  # The message's rows can have no later own time.


def arrivals(timestamps: Ints, absent_at: Ints, read_at: Ints, before: int) -> Arrivals:
    """When each message came, if the one before them came at `before`.

    A timestamp that is later than most of the next ones gives way to the earliest of those, and
    one that is older than the arrival so far, as after a retry, changes nothing.
    """
    possible = live_bounds(read_at + CLOCK_SKEW).believes(timestamps)
    times = np.where(possible, timestamps, NEVER)
    following = np.arange(len(times))[:, None] + np.arange(1, WITNESSES + 1)
    witnesses = np.sort(np.append(times, NEVER).take(following, mode="clip"))
    median = witnesses[:, WITNESSES // 2]
    believed = np.where(possible & (times <= median), times, witnesses[:, 0])
    logged = np.maximum.accumulate(np.maximum(np.where(believed < NEVER, believed, 0), before))
    # Witnesses that are themselves late say nothing against the message before them.
    contradicted = np.where(median >= logged - CLOCK_SKEW, median + _AHEAD_OF_WITNESSES, NEVER)
    arrival = np.maximum(logged, absent_at)
    latest = np.minimum(np.maximum(times, logged) + _AHEAD_OF_TIMESTAMP, contradicted)
    known = possible | (median < NEVER) | (read_at - absent_at <= _WATCHED_WITHIN)
    return Arrivals(logged, arrival, known, np.minimum(latest, read_at + CLOCK_SKEW))


def live_bounds(latest: Ints | int) -> TimeBounds:
    return TimeBounds(YEAR_2000, latest)


def frontiers(own: Ints, arrival: Ints, lateness: Ints, least: int) -> Ints:
    """For each row, its arrival less the lateness, or lower if an older row is in sight."""
    lowest = own.copy()
    for power in range((min(len(own), LOOKAHEAD) - 1).bit_length()):
        step = 1 << power
        lowest[:-step] = np.minimum(lowest[:-step], lowest[step:])
    return np.maximum.accumulate(np.minimum(arrival - lateness, lowest - least))


class Silences(Struct):
    """A partition's pauses of over an hour, to tell the backfill after an outage from a load."""

    first: int = 0
    last: int = 0
    # Each recent pause has its end and its length.
    recent: list[tuple[int, int]] = field(default_factory=list)
    outage_ended: int = 0

    def backfilled(self, arrival: Ints, own: Ints) -> Mask:
        """The rows from before the end of a pause that was far longer than any of late."""
        found = own < self.outage_ended
        if not len(arrival):
            return found
        self.first = self.first or arrival.item(0)
        gaps, self.last = steps(arrival, self.last or self.first), arrival.item(-1)
        for place in np.flatnonzero(gaps > HOUR).tolist():
            now, gap = arrival.item(place), gaps.item(place)
            recent = [(end, length) for end, length in self.recent if end > now - gap - _MEMORY]
            is_rare = all(gap > _FAR_LONGER * length for _, length in recent)
            if is_rare and now - gap - self.first >= DAY:
                self.outage_ended, found[place:] = now, own[place:] < now
            self.recent = [*recent, (now, gap)]
        return found


class LatenessLearner(Struct):
    """How late one partition's rows come: in the worst of its last 26 busy hours, with slack.

    That spans a nightly load, among prompt rows or alone. An hour is judged without its latest
    hundredth and two rows more, so that strays teach nothing. Nor does a backfill, which would
    stop the watermark just when the predictions that were held for it can be counted.
    """

    # This hour's rows are counted by their step of lateness.
    counts: list[int] = field(default_factory=lambda: [0] * len(_STEPS))
    began: int = 0
    latest: int = 0
    # Each past hour has its end and its lateness.
    hours: list[tuple[int, int]] = field(default_factory=list)
    in_force: int = 0  # This is renewed every so many rows, so that no cut can change it.
    silences: Silences = field(default_factory=Silences)

    def copy(self) -> "LatenessLearner":
        """Lists are replaced and never changed, so they can be shared."""
        return replace(self, silences=replace(self.silences))

    def lateness(self, now: int) -> int:
        hours = [*self.hours, (self.latest, self._of_this_hour())]
        return max((lateness for end, lateness in hours if end > now - _MEMORY), default=0)

    def learn(self, arrival: Ints, delay: Ints) -> Ints:
        """Gives the lateness that was in force at each row."""
        is_backfill = self.silences.backfilled(arrival, arrival - delay) | (delay > MOST_LATENESS)
        sizes = np.zeros(len(delay), np.int64)
        # Most rows are plainly on the first step, and need no search.
        late = np.flatnonzero(~is_backfill & (delay > _STEPS[0] // 2))
        sizes[late] = np.searchsorted(_STEPS, delay[late] * _SLACK)
        in_force, start = np.empty(len(delay), np.int64), 0
        while start < len(delay):
            rows = sum(self.counts)
            if not rows:
                self.began = int(arrival[start])
            if not rows % LOOKAHEAD:
                self.in_force = self.lateness(int(arrival[start]))
            over = abs(arrival[start : start + LOOKAHEAD - rows % LOOKAHEAD] - self.began) >= HOUR
            over[: max(0, _FEWEST_ROWS - rows)] = False
            if over[0]:
                self.hours = [*self.hours, (self.latest, self._of_this_hour())][-_PERIODS:]
                self.counts = [0] * len(_STEPS)
                continue
            end = start + (int(over.argmax()) or len(over))
            in_force[start:end] = self.in_force
            counts = np.bincount(sizes[start:end], minlength=len(_STEPS)) + self.counts
            self.counts, self.latest, start = counts.tolist(), int(arrival[end - 1]), end
        return in_force

    def _of_this_hour(self) -> int:
        running = list(accumulate(self.counts))
        return int(_STEPS[bisect_left(running, running[-1] - running[-1] // 100 - 2)])
