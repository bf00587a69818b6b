"""What is known of some ids: an entry for each of their predictions and labels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch, Keys, Stamp, name_hash
from monitor.stats.arrays import Floats, Ints, Mask, Rows

LABEL, LEFT_OUT = 0, -1  # in the place of a model's serial
OLD = -1  # in the place of an entry's row in the batch
# Predictions and labels share one layout, so five fields mean one thing for each.
ENTRY = np.dtype(
    [
        ("time", "<i8"),
        ("seen", "<i8"),  # the watermark at which it entered the join
        ("row", "<i8"),  # of a prediction, in its model's queue; of a label, its source's number
        ("name", "<u8"),  # a hash of a prediction's version, or of the model that a label is for
        ("model", "<i4"),  # its serial
        ("value", "<u2"),  # a digest of a prediction's scores, or the number of a label's spelling
        # Set for a prediction whose version had scored the id within twice the wait, which takes no
        # earlier label, and for a label that stated its time, which no hold excuses.
        ("strict", "?"),
        # A `WhyUnmatched`, for a label that served nobody when it came, and for a prediction that
        # is not in the sample of ids.
        ("unmatched", "u1"),
    ]
)


class Records(NamedTuple):
    """Entries by id, and for each id in the order in which they were seen."""

    owners: Ints  # for each entry, the place of its id among the keys
    entries: Rows

    def where(self, chosen: Mask) -> "Records":
        if chosen.all():
            return self
        places = np.flatnonzero(chosen)
        return Records(self.owners[places], self.entries.take(places))


def entries_of(batch: Batch, models: Ints, spellings: Mapping[str, int]) -> Rows:
    """`models` has each row's serial, or LABEL. `spellings` has the number of each label."""
    is_label, entries = models == LABEL, np.zeros(len(batch), ENTRY)
    entries["time"], entries["seen"], entries["model"] = batch.time, batch.watermark, models
    names = (column.map(name_hash, np.uint64) for column in (batch.model, batch.version))
    entries["name"] = np.where(is_label, *names)
    labels = batch.label.map(lambda label: spellings.get(label, 0), np.uint16)
    entries["value"] = np.where(is_label, labels, digest(batch.score) >> np.uint64(48))
    if batch.stated is not None:
        entries["strict"] = is_label & batch.stated & (batch.stamp == Stamp.OWN)
    return entries


def distinct(keys: Keys) -> tuple[Keys, Ints, Ints]:
    """The keys once each and sorted, a stable order of the rows, and each one's key in that order.

    Sorting plain integers is ten times as fast as a stable sort of rows. So a row's number goes in
    the place of its key's lowest bits, which very seldom decide.
    """
    bits = np.uint64(len(keys).bit_length())
    packed = np.sort(keys[:, 0] >> bits << bits | np.arange(len(keys), dtype=np.uint64))
    order = (packed & ~(~np.uint64(0) << bits)).astype(np.int64)
    ordered = keys.take(order, axis=0)
    first = _firsts(ordered)
    if (first[1:] & ((packed[1:] ^ packed[:-1]) >> bits == 0)).any():
        order = np.lexsort((keys[:, 1], keys[:, 0]))
        ordered = keys.take(order, axis=0)
        first = _firsts(ordered)
    return ordered.compress(first, axis=0), order, first.cumsum() - 1


def spans(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """For each member of some ranges, which range it is in and its own number."""
    of_range = np.repeat(np.arange(len(counts)), counts)
    return of_range, np.arange(len(of_range)) + (starts - counts.cumsum() + counts)[of_range]


def digest(scores: Floats) -> Keys:
    """A hash of each row's scores, whose highest bits are the best mixed."""
    mixed = np.zeros(len(scores), np.uint64)
    for column in scores.T:
        bits = np.where(np.isnan(column), 0.0, column + 0.0).view(np.uint64)
        # Zeros after a row's scores, as in a batch that has wider rows, leave its hash as it is.
        doubled = np.where(bits != 0, mixed + mixed, mixed)
        mixed = doubled + (bits ^ bits >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed


def _firsts(keys: Keys) -> Mask:
    first = np.ones(len(keys), bool)
    first[1:] = (keys[1:, 0] != keys[:-1, 0]) | (keys[1:, 1] != keys[:-1, 1])
    return first
