"""Where imported files end and the topics take over, so that an event in both counts once.

A topic's events from well before the end of the files are passed over. Near it, the two may
disagree: their clocks differ, an export misses what is still in flight, and several events share
the last instant. So the files' last rows leave marks, each of which cancels one event of a topic.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from monitor.engine.batch import Batch, Feed, Kind, name_hash
from monitor.engine.join.records import digest
from monitor.engine.settings import Settings
from monitor.engine.storage import Changes, Store, decode, encode
from monitor.stats.arrays import Mask
from monitor.timespan import MINUTE

MARGIN = 5 * MINUTE  # An event's times in a file and in a topic may differ by this much.
ANY_TOPIC = ""

_KEY = b"handover"

Marks = NDArray[np.uint64]


class End(NamedTuple):
    """Where the files of one feed, or of one topic of labels, end."""

    time: int  # The files are whole up to this time.
    last: int  # No row is later than this.
    pause: int  # A usual day has no longer pause.
    rate: float  # events a microsecond
    has_ids: bool


class Handover(Struct):
    """The ends and marks of an import, by which a topic's events are passed over or counted."""

    predictions: End
    labels: dict[str, End]  # by topic
    marks: Marks  # sorted
    begun: bool = False  # The topics' starts have been compared with the ends.
    saved: tuple[bool, int] | None = None  # The store has this `begun`, and so many marks.

    @classmethod
    def load(cls, store: Store) -> "Handover | None":
        [stored] = store.read([_KEY])
        return decode(stored, cls) if stored else None

    def take_changes(self) -> Changes:
        saved, self.saved = self.saved, (self.begun, len(self.marks))
        return {} if saved == self.saved else {_KEY: encode(self)}

    @property
    def read_from(self) -> int:
        return min(end.time for end in self._ends) - 2 * MARGIN

    def end_of(self, feed: Feed, topic: str) -> End:
        if feed is Feed.PREDICTIONS or not self.labels:
            return self.predictions
        return self.labels.get(topic) or self.labels.get(ANY_TOPIC) or min(self.labels.values())

    def unseen(self, batch: Batch, settings: Settings) -> Batch:
        """The rows of topics that the files did not have."""
        if not len(batch) or batch.time.min() > max(end.last for end in self._ends) + MARGIN:
            return batch
        is_label, imported = batch.kind == Kind.LABEL, np.zeros(len(batch), bool)
        feeds = [(self.predictions, ~is_label & (batch.kind < Kind.REJECT))]
        for code, topic in enumerate(batch.source.values):
            feeds.append((self.end_of(Feed.LABELS, topic), is_label & (batch.source.codes == code)))
        for end, rows in feeds:
            imported[rows] = self._were_imported(batch[rows], end, settings)
        return batch[~imported]

    @property
    def _ends(self) -> list[End]:
        return [self.predictions, *self.labels.values()]

    def _were_imported(self, batch: Batch, end: End, settings: Settings) -> Mask:
        time, by_id = batch.time, (batch.id[:, 0] != 0) & end.has_ids
        imported: Mask = time < np.where(by_id, end.time - MARGIN, end.time)
        near = np.where(
            by_id, (time >= end.time - 2 * MARGIN) & (time <= end.last + MARGIN), time == end.time
        )
        id_marks, content_marks = _marks(batch, settings)
        marks = np.where(by_id, id_marks, content_marks)
        imported[near] |= self._cancel(marks[near])
        return imported

    def _cancel(self, marks: Marks) -> Mask:
        """Say which marks find their like among the files' marks, and use those up."""
        order, found = marks.argsort(kind="stable"), np.zeros(len(marks), bool)
        marks = marks[order]
        places = self.marks.searchsorted(marks) + np.arange(len(marks)) - marks.searchsorted(marks)
        found[order] = hits = places < self.marks.searchsorted(marks, "right")
        if hits.any():
            self.marks = np.delete(self.marks, places[hits])
        return found


def marks_of(batch: Batch, end: int, settings: Settings) -> Marks:
    """Mark a file's last rows. A topic's row may lack an id even if the file's has one."""
    batch = batch[batch.time >= end - 2 * MARGIN]
    by_id, by_content = _marks(batch, settings)
    return np.concatenate([by_id, by_content[batch.time == end]])


def _marks(batch: Batch, settings: Settings) -> tuple[Marks, Marks]:
    """Mark each row by id and by content. The first omits scores, which a file may have rounded."""
    classes = settings.default.labels
    label = batch.label.map(lambda text: name_hash(str(classes.get(text, text))), np.uint64)
    model = batch.model.map(name_hash, np.uint64)
    by_id = batch.id[:, 1] + np.where(batch.kind == Kind.LABEL, label, model)
    scores = digest(batch.score[:, :1].astype(np.float32).astype(float))
    return by_id + (batch.kind == Kind.LATE), scores + model + label
