"""Due predictions as a table of counts: a row for each kind of label, a column for each range of
scores.

A kind is a class and an origin. An origin is a source and a range of delays, which tells reviews
from chargebacks even on one topic. Row 0 has the predictions without a label, and then negatives
and positives take turns.
"""

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask, Rows, bins_of
from monitor.timespan import DAY, HOUR, MINUTE, SECOND

DELAY_EDGES = (SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 21 * DAY)
DELAY_RANGES = len(DELAY_EDGES) + 1
MOST_SOURCES = 12  # An origin must fit in a byte, so any further sources share the last place.
NEGATIVES, POSITIVES = slice(1, None, 2), slice(2, None, 2)
COLUMNS = 48

_DELAY_EDGES = np.array(DELAY_EDGES)
# The columns are narrowest at the ends, where rare positives and reviewed cases are.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, COLUMNS + 1)[1:-1]) ** 2


def delay_ranges(delays: Ints) -> Rows:
    return bins_of(delays, _DELAY_EDGES)


def origins_of(sources: Ints, ranges: Rows) -> Ints:
    """`sources` has each label's place among its model's sources."""
    origins: Ints = np.minimum(sources, MOST_SOURCES - 1) * DELAY_RANGES + ranges
    return origins


def kinds_of(origins: Rows, positive: Mask) -> Ints:
    """A negative origin stands for no label."""
    return np.maximum(2 * origins.astype(np.int64) + 1 + positive, 0)


def edges_of(scores: Floats) -> Floats:
    edges: Floats = np.quantile(scores, _QUANTILES, method="lower")
    return edges


def counted(cells: Ints, onto: Rows) -> Rows:
    """A table with some more predictions. A cell is its row times COLUMNS plus its column."""
    counts = np.bincount(cells, minlength=onto.size)
    if len(counts) > onto.size:
        sources = (len(counts) - 1 - COLUMNS) // (2 * DELAY_RANGES * COLUMNS) + 1
        return counted(cells, grown(onto, 1 + 2 * DELAY_RANGES * sources))
    table: Rows = onto + counts.reshape(onto.shape).astype(onto.dtype)
    return table


def empty() -> Rows:
    return np.zeros((1 + 2 * DELAY_RANGES, COLUMNS), np.int32)


def grown(table: Rows, rows: int) -> Rows:
    """With rows for the sources that it has not met."""
    return np.pad(table, ((0, rows - len(table)), (0, 0))) if rows > len(table) else table


def outcomes(table: Rows) -> list[float]:
    """How many of its predictions have no label, a negative one and a positive one."""
    kinds = np.add.reduce(table, axis=1).tolist()
    return [kinds[0], sum(kinds[NEGATIVES]), sum(kinds[POSITIVES])]
