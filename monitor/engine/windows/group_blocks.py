"""Cuts a total's pairs into blocks with enough groups of both classes, for the test of its GAUC.

Its baseline is learned from stretches that are shorter than a window, so it can differ a little
from the window's GAUC.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from monitor.drift.blocks import GROWTH, OF_EACH_CLASS
from monitor.drift.drop import angle
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Block, Chunk
from monitor.engine.log import PagedLog
from monitor.engine.settings import ModelRules
from monitor.engine.windows.metrics import PairColumns
from monitor.stats.arrays import chosen
from monitor.stats.groups import GroupAreas, group_areas

_FEWEST_ROWS, _MOST_ROWS = 256, 32_768


class GroupBlock(Struct):
    """A stretch of the pairs' log, which doubles until it has enough. The next is as long."""

    start: int = 0
    rows: int = _FEWEST_ROWS

    def close(self, log: PagedLog, rules: ModelRules) -> Iterator[tuple[int, Block[Pool]]]:
        """Gives each block that is complete, after the number of pairs up to its end."""
        while (end := self.start + self.rows) <= log.end:
            pairs = log.rows(self.start, end)
            labels, scores, weights, groups, _ = PairColumns.of(
                chosen(pairs, ~pairs["biased"]), rules
            )
            assert groups is not None
            within = group_areas(labels, scores, rules.targets, groups, weights)
            if len(within.areas) < OF_EACH_CLASS and self.rows < _MOST_ROWS:
                self.rows *= 2
                continue
            self.start = end
            if len(within.areas) > 1:
                times = pairs["time"].item(0), pairs["time"].item(-1)
                yield end, Block(_chunk(within, len(pairs), *times), len(pairs))
            fewest = max(GROWTH.rows(end), _FEWEST_ROWS)
            if self.rows < fewest:
                self.rows *= 2
            elif len(within.areas) > 4 * OF_EACH_CLASS and self.rows >= 2 * fewest:
                self.rows //= 2


def _chunk(within: GroupAreas, rows: int, began: int, ended: int) -> Chunk[Pool]:
    """A pool without scores is a weighted mean, which is how GAUCs add up."""
    shares, mean = within.sizes / within.sizes.sum(), within.mean
    # One more group that is far off, so that perfect ones do not pass for free of noise.
    variance = float(np.square(shares) @ np.square(within.areas - mean)) + 0.25 / len(shares) ** 2
    noise = variance / (4 * max(mean * (1 - mean), 0.25 / len(shares)))
    return Chunk(Pool({}, mean, rows), angle(mean), began, ended, noise)
