"""A model's predictions until their deadlines."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from monitor.drift.labels.table import origins_of
from monitor.engine.batch import Keys
from monitor.engine.join.holds import Hold
from monitor.engine.join.join import Join
from monitor.engine.join.shadows import Shadowed
from monitor.engine.log import Queue
from monitor.engine.rows import NO_LABEL
from monitor.engine.storage import Extent, Store
from monitor.stats.arrays import Ints, Mask, Rows
from monitor.stats.fifo import Fifo
from monitor.timespan import NEVER

_KEPT = np.dtype([("label", "i1"), ("origin", "i1")])  # of a verdict; NO_LABEL in both for none


class WaitingQueue(Queue):
    """The join's verdicts are kept in memory, three bytes a wait, to save a read at the deadline.

    Those on predictions from before a restart are worked out from their records again.
    """

    def __init__(
        self,
        join: Join,
        model: int,
        sources: Collection[str],
        waits: Sequence[int],
        store: Store,
        name: str,
        dtype: np.dtype[Any],
        extent: Extent,
    ) -> None:
        super().__init__(store, name, dtype, extent)
        self._join = join
        self._model = model
        self._sources = sources  # of the model's labels
        self._waits = np.array(waits or [0])
        columns = self._waits.shape
        self._dtype = np.dtype([("labels", np.int16, columns), ("is_shadow", bool, columns)])
        self._verdicts = Fifo(self._dtype, extent.end)

    def extend(self, rows: Rows) -> None:
        if len(rows):
            super().extend(rows)
            verdicts = np.zeros(len(rows), self._dtype)
            verdicts["labels"] = NO_LABEL
            self._verdicts.extend(verdicts)

    def decide(self, rows: Ints, labels: Rows) -> None:
        verdicts = self._verdicts
        kept, known = verdicts.rows(verdicts.start, verdicts.end)["labels"], rows >= verdicts.start
        packed = self._kept(labels).view(np.int16)
        kept[rows[known] - verdicts.start] = packed[known, : kept.shape[1]]

    def note_shadows(self, shadowed: Shadowed) -> None:
        verdicts, (rows, leads) = self._verdicts, shadowed
        kept, known = verdicts.rows(verdicts.start, verdicts.end), rows >= verdicts.start
        kept["is_shadow"][rows[known] - verdicts.start] = leads[known, None] <= self._waits

    def due(
        self, horizon: int, start: int, before: int, most: int, holds: Sequence[Hold]
    ) -> tuple[Rows, Mask]:
        """The rows from `start` on that were seen before a time, and which are a shadow's."""
        rows = self.seen_before(before, start, most)
        old = min(max(self._verdicts.start - start, 0), len(rows))
        labels, is_shadow = np.empty(len(rows), _KEPT), np.empty(len(rows), bool)
        if old:
            verdicts, leads = self._join.recall(self._model, start, _keys(rows[:old]), holds)
            is_shadow[:old] = leads <= self._waits[horizon]
            labels[:old] = self._kept(verdicts[:, horizon])
        if old < len(rows):
            kept = self._verdicts.rows(start + old, start + len(rows))
            labels.view(np.int16)[old:] = kept["labels"][:, horizon]
            is_shadow[old:] = kept["is_shadow"][:, horizon]
        rows["label"], rows["origin"] = labels["label"], labels["origin"]
        return rows, is_shadow

    def time_of(self, row: int) -> int:
        """When a prediction was seen. That is long ago if it has gone, and NEVER if to come."""
        if row < self.extent.start:
            return -NEVER
        return self.rows(row, row + 1)["seen"].item() if row < self.extent.end else NEVER

    def count_between(self, start: int, end: int) -> int:
        return self.first_seen_from(end) - self.first_seen_from(start)

    def rewind(self, time: int) -> Rows:
        rows = super().rewind(time)
        self._join.restamp(_keys(rows), time)
        self._verdicts = Fifo(self._dtype, self.extent.end)
        return rows

    def drop_before(self, row: int) -> None:
        super().drop_before(row)
        self._verdicts.drop_before(max(row, self._verdicts.start))

    def _kept(self, verdicts: Rows) -> Rows:
        """The join numbers the sources of all models, and an origin only those of its own."""
        own = {name: place for place, name in enumerate(self._sources)}
        places = np.array([*(own.get(name, 0) for name in self._join.state.sources), 0])
        kept = np.empty(verdicts.shape, _KEPT)
        kept["label"] = verdicts["label"]
        kept["origin"] = origins_of(places[verdicts["source"]], verdicts["delay_range"])
        return kept


def _keys(rows: Rows) -> Keys:
    return np.column_stack([rows["key"], rows["key_2"]])
