"""A model's predictions until their deadlines."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from monitor.drift.labels.table import delay_ranges, origins_of
from monitor.engine.batch import Keys
from monitor.engine.join.handoff import Choices
from monitor.engine.log import Queue
from monitor.engine.rows import NO_LABEL, concat
from monitor.engine.storage import Document, Extent
from monitor.stats.arrays import Mask, Rows
from monitor.stats.fifo import Fifo
from monitor.timespan import NEVER


class WaitingQueue(Queue):
    """The predictions in the order in which they fall due, each with the join's latest choices.

    The choices are only in memory, at three bytes a wait, which saves a read at the deadline. For
    predictions from before a restart, the join is asked to choose again.
    """

    def __init__(
        self,
        owner: Document[Any],
        name: str,
        dtype: np.dtype[Any],
        extent: Extent,
        waits: Sequence[int],
        sources: Collection[str],
    ) -> None:
        super().__init__(owner, name, dtype, extent)
        self._sources = sources  # of the model's labels
        self._waits = np.array(waits or [0])
        self._has_delays = "delay" in (dtype.names or ())
        fields = [("label", "i1"), ("origin", "i1"), ("is_shadow", "?")]
        fields += [("delay", "<i8")] if self._has_delays else []
        self._choice = np.dtype([(*field, self._waits.shape) for field in fields])
        self._choices = Fifo(self._choice, extent.end)

    def extend(self, rows: Rows) -> None:
        if len(rows):
            super().extend(rows)
            self._choices.extend(self._unlabelled(len(rows)))

    def note(self, choices: Choices) -> None:
        kept = self._choices
        self._write(choices, kept.rows(kept.start, kept.end), kept.start)

    def due(
        self,
        wait_index: int,
        start: int,
        before: int,
        most: int,
        choose: Callable[[int, Keys], Choices],
    ) -> tuple[Rows, Mask]:
        """The rows from `start` on that were seen before a time, and which are a shadow's.

        They have the labels that were chosen for one of the model's waits.
        """
        rows, kept = self.seen_before(before, start, most), self._choices
        old = min(max(kept.start - start, 0), len(rows))
        choices = self._unlabelled(old)
        if old:
            self._write(choose(start, keys_in(rows[:old])), choices, start)
        if old < len(rows):
            choices = concat([choices, kept.rows(start + old, start + len(rows))])
        rows["label"], rows["origin"] = (
            choices["label"][:, wait_index],
            choices["origin"][:, wait_index],
        )
        if self._has_delays:
            rows["delay"] = choices["delay"][:, wait_index]
        return rows, choices["is_shadow"][:, wait_index]

    def seen_of(self, row: int) -> int:
        """When a prediction was seen. That is long ago if it has gone, and NEVER if to come."""
        if row < self.start:
            return -NEVER
        return self._read_seen(row) if row < self.end else NEVER

    def count_between(self, start: int, end: int) -> int:
        return self.first_seen_from(end) - self.first_seen_from(start)

    def rewind(self, time: int) -> Rows:
        self._choices = Fifo(self._choice, self.end)
        return super().rewind(time)

    def drop_before(self, row: int) -> None:
        super().drop_before(row)
        self._choices.drop_before(max(row, self._choices.start))

    def _unlabelled(self, count: int) -> Rows:
        choices = np.zeros(count, self._choice)
        choices["label"] = choices["origin"] = NO_LABEL
        return choices

    def _write(self, choices: Choices, target: Rows, first: int) -> None:
        """`target` stands for the rows from `first` on. Choices for other rows are passed over."""
        # The join numbers the sources of all models, and an origin only those of its own.
        own = {name: place for place, name in enumerate(self._sources)}
        sources = np.array([*(own.get(name, 0) for name in choices.sources), 0])
        places = choices.rows - first
        among = np.flatnonzero((places >= 0) & (places < len(target)))
        places, labels = places[among], choices.labels.at(among)
        for wait in range(len(self._waits)):
            classes, delays = labels.classes[:, wait], labels.delays[:, wait]
            origins = origins_of(sources[labels.sources[:, wait]], delay_ranges(delays))
            target["label"][:, wait][places] = classes
            target["origin"][:, wait][places] = np.where(classes == NO_LABEL, NO_LABEL, origins)
            if self._has_delays:
                target["delay"][:, wait][places] = delays
        if choices.shadowed:
            places, leads = choices.shadowed.rows - first, choices.shadowed.leads
            inside = (places >= 0) & (places < len(target))
            target["is_shadow"][places[inside]] = leads[inside, None] <= self._waits


def keys_in(rows: Rows) -> Keys:
    return np.column_stack([rows["key"], rows["key_2"]])
