"""Cuts a stream of due predictions into blocks, and counts each into a table."""

import numpy as np
from msgspec import Struct, field

from monitor.drift.blocks import GROWTH
from monitor.drift.distinct import DistinctIds
from monitor.drift.growth import block_end
from monitor.drift.labels import table
from monitor.drift.labels.table import COLUMNS
from monitor.stats.arrays import Floats, Ints, Rows, bins_of

FEWEST_ROWS = 100
_SCORES_FOR_EDGES = 500
_MOST_PARTS, _YOUNG = 24, 32  # A block is at most that fraction of the stream so far.
_LONG_CROWDED = 16  # blocks


class TableBlock(Struct, array_like=True, gc=False):
    """The table of some due predictions in a row."""

    table: Rows
    began: int
    ended: int
    outcomes: list[float]  # as `table.outcomes` gives them
    parts: int  # how many of the shortest blocks it stands for
    ids: DistinctIds | None = None  # where one id has many predictions

    def merge(self, later: "TableBlock") -> None:
        self.table, self.ended = self.table + later.table, later.ended
        self.outcomes = [sum(both) for both in zip(self.outcomes, later.outcomes, strict=True)]
        self.parts += later.parts
        self.ids = later.ids and later.ids.merge(self.ids)


class OpenTable(Struct):
    """A block has the rows that it is asked for, or on a busy stream as many as the drop test's."""

    edges: Floats | None = None  # of the columns
    scores: Floats | None = field(default_factory=lambda: np.empty(0))  # towards new edges
    columns: int = 0  # that scores can fall in, which are fewer if many are tied
    crowded: int = 0  # blocks in a row whose scores fell in few of them
    counts: Rows = field(default_factory=table.empty)
    began: int = 0
    rows: int = 0
    before: int = 0  # the rows of earlier blocks
    ids: DistinctIds | None = None

    def fill(
        self, kinds: Ints, scores: Floats, times: Ints, ids: Rows | None, fewest: int
    ) -> tuple[int, TableBlock | None]:
        """Take rows up to the end of a block. Gives how many, and the block if it has closed."""
        if self.edges is None:
            count = self._gather(scores)
            self._draw_edges()
            return count, None
        if not self.rows:
            self.began = times.item(0)
        grown = GROWTH.rows(self.before) - self.rows
        wanted = block_end(fewest - self.rows, grown, self.began + GROWTH.patience, times)
        if not self.counts[0].any():
            # No drop can be put down to labels as long as every prediction has one.
            longest = max(min(self.before // _YOUNG, _MOST_PARTS * fewest) - self.rows, wanted)
            unlabelled = np.flatnonzero(kinds[:longest] == 0)
            wanted = max(wanted, unlabelled.item(0) + 1) if len(unlabelled) else longest
        count = min(wanted, len(kinds))
        cells = kinds[:count] * COLUMNS + bins_of(scores[:count], self.edges)
        self.counts, self.rows = table.counted(cells, self.counts), self.rows + count
        if ids is not None:
            self.ids = DistinctIds.of(kinds[:count] > 0, ids[:count]).merge(self.ids)
        if self.scores is not None:
            self._gather(scores[:count])
        return count, self._close(times.item(count - 1), fewest) if count == wanted else None

    def _close(self, time: int, fewest: int) -> TableBlock:
        parts = min(self.rows // fewest, _MOST_PARTS)
        block = TableBlock(
            self.counts, self.began, time, table.outcomes(self.counts), parts, self.ids
        )
        # Columns stand for quantiles, so a release on another scale needs only new edges.
        is_crowded = 4 * np.count_nonzero(np.add.reduce(self.counts)) < self.columns
        self.crowded = self.crowded + 1 if is_crowded else 0
        if self.scores is not None:
            self._draw_edges()
        elif self.crowded >= _LONG_CROWDED:
            self.scores = np.empty(0)
        self.counts = np.zeros(self.counts.shape, self.counts.dtype)
        self.before, self.rows, self.ids = self.before + self.rows, 0, None
        return block

    def _gather(self, scores: Floats) -> int:
        assert self.scores is not None
        count = min(_SCORES_FOR_EDGES - len(self.scores), len(scores))
        self.scores = np.append(self.scores, scores[:count])
        return count

    def _draw_edges(self) -> None:
        if self.scores is not None and len(self.scores) == _SCORES_FOR_EDGES:
            self.edges, self.scores = table.edges_of(self.scores), None
            self.columns, self.crowded = len(np.unique(self.edges)), 0
