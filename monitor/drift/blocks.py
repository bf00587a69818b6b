"""Cuts a stream of pairs into the blocks that the drop test weighs.

An alert warms up for 20 blocks, or for one if its baseline is given.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from monitor.drift.distinct import DistinctIds
from monitor.drift.growth import Growth, block_end
from monitor.drift.pool import Pool, Scores
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.timespan import HOUR, MINUTE

OF_EACH_CLASS = 25
GROWTH = Growth(60_000, 4000, 15 * MINUTE)
SEGMENT_GROWTH = Growth(2000, 4000, 6 * HOUR)  # Segments are many, and only warn.
# Where so many pairs come within a minute, testing more often would page nobody sooner.
_BUSY_ROWS, _BUSY_WITHIN, _BUSY_RAMP = 256, MINUTE, 50
_MOST_HELD = 4096  # pairs, before they are pooled
_PAIR = np.dtype([("positive", "?"), ("score", "<f8"), ("version", "<i4")])


class OpenBlock(Struct):
    """A block closes once it has 25 of each class, and the rows that its growth asks for."""

    growth: Growth = GROWTH
    before: int = 0  # the pairs of earlier blocks
    began: int | None = None
    pool: Pool | None = None
    positives: int = 0  # in the pool
    negatives: int = 0
    held: bytes = b""  # the pairs that are not in the pool yet
    held_weights: bytes = b""
    ids: DistinctIds | None = None  # of all its pairs, where one id has many

    def pools(self) -> list[Pool]:
        held = np.frombuffer(self.held, _PAIR)
        weights = np.frombuffer(self.held_weights) if self.held_weights else None
        newest = Pool.of(held["positive"], held["score"], held["version"], weights)
        return [self.pool, newest] if self.pool else [newest]

    def fill(
        self, positive: Mask, scores: Floats, versions: Ints, times: Ints, weights: Floats | None
    ) -> Iterator[tuple[int, Pool, int, int]]:
        """Add pairs. Each block that closes gives its last pair's index, pool, size and start."""
        if not len(scores):
            return
        held = np.frombuffer(self.held, _PAIR)
        old = len(held)
        if old:
            positive = np.concatenate((held["positive"], positive))
            scores = np.concatenate((held["score"], scores))
            versions = np.concatenate((held["version"], versions))
        if weights is not None:
            weights = np.concatenate((np.frombuffer(self.held_weights), weights))
        high_at, low_at = positive.nonzero()[0], (~positive).nonzero()[0]
        highs, lows = scores[high_at], scores[low_at]
        times = np.ascontiguousarray(times)
        changes = (versions[1:] != versions[:-1]).nonzero()[0]
        start = high = 0  # the pairs and the positives that are used up
        while start < len(scores):
            if self.began is None:
                self.began = times.item(start - old)
            full = max(
                _end_with(high_at, high, OF_EACH_CLASS - self.positives),
                _end_with(low_at, start - high, OF_EACH_CLASS - self.negatives),
            )
            busy = min(self.before // _BUSY_RAMP, _BUSY_ROWS), _BUSY_WITHIN
            full, opened = max(full, start + 1), start - self.positives - self.negatives
            for rows, patience in (busy, (self.growth.rows(self.before), self.growth.patience)):
                full = old + block_end(
                    full - old, opened + rows - old, self.began + patience, times
                )
            end = min(full, start + _MOST_HELD)
            if end > len(scores):
                break
            high_end = int(high_at.searchsorted(end))
            if weights is not None:
                own = slice(start, end)
                pool = Pool.of(positive[own], scores[own], versions[own], weights[own])
            elif len(changes) and np.diff(changes.searchsorted((start, end - 1))):
                pool = Pool.of(positive[start:end], scores[start:end], versions[start:end])
            else:
                sides = highs[high:high_end], lows[start - high : end - high_end]
                pool = Pool({versions.item(start): (Scores.of(sides[0]), Scores.of(sides[1]))})
            self.pool = self.pool.merge(pool) if self.pool else pool
            self.positives += high_end - high
            self.negatives += end - start - (high_end - high)
            start, high = end, high_end
            if end == full:
                pairs, pool, began = self.positives + self.negatives, self.pool, self.began
                self.before += pairs
                self.began, self.pool, self.positives, self.negatives = None, None, 0, 0
                yield end - 1 - old, pool, pairs, began
        rest = np.empty(len(scores) - start, _PAIR)
        rest["positive"], rest["score"] = positive[start:], scores[start:]
        rest["version"] = versions[start:]
        self.held = rest.tobytes()
        self.held_weights = b"" if weights is None else weights[start:].tobytes()


def _end_with(places: Ints, used: int, missing: int) -> int:
    """Where a block must end to get the cases that it lacks of one class."""
    if missing <= 0:
        return 0
    return places.item(used + missing - 1) + 1 if used + missing <= len(places) else 1 << 62
