"""Finds an id's record."""

from itertools import pairwise
from typing import Protocol

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Keys
from monitor.engine.join.records import ENTRY, Records
from monitor.engine.storage import Changes, DamagedState, Store
from monitor.stats.arrays import Mask
from monitor.timespan import MINUTE

_SHORTEST_EPOCH = MINUTE


class Index(Protocol):
    """The records of ids, by their keys. Those are always given distinct and sorted."""

    @property
    def in_memory(self) -> int:
        """A measure of what the next save will free."""

    def find(self, keys: Keys) -> Records: ...

    def put(self, keys: Keys, records: Records, new: Mask) -> None:
        """These are the ids' whole records now, and `new` marks the entries that they lacked."""

    def forget(self, watermark: int, memory: int) -> None:
        """Entries that were seen more than `memory` before the watermark are no longer needed."""

    def save(self, changes: Changes) -> None: ...


class IndexState(Struct):
    epoch: int = 0
    began: int | None = None
    ended: dict[int, int] = field(default_factory=dict)  # of the earlier epochs that are kept


class StoredIndex:
    """A record is written under the present epoch, and an old epoch is deleted whole.

    An epoch ends just when the one before it is no longer needed, so there are two to look in,
    however `memory` changes. That costs less than reading and deleting each record as it expires.
    """

    def __init__(self, store: Store, state: IndexState) -> None:
        self._store = store
        self._state = state
        self._unsaved: Changes = {}

    @property
    def in_memory(self) -> int:
        return len(self._unsaved)

    def find(self, keys: Keys) -> Records:
        values, missing = np.empty(len(keys), object), np.arange(len(keys))
        for epoch in (self._state.epoch, *reversed(self._state.ended)):
            names = stored_keys(epoch, keys.take(missing, axis=0))
            stored = self._store.read(names)
            latest = map(self._unsaved.get, names, stored) if self._unsaved else stored
            values[missing] = found = np.fromiter(latest, object, len(names))
            missing = missing[~found.astype(bool)]
        owners = np.delete(np.arange(len(keys)), missing)
        records = values[owners].tolist()
        counts, spare = np.divmod(np.fromiter(map(len, records), np.int64), ENTRY.itemsize)
        if spare.any():
            raise DamagedState("the record of an id is cut short")
        return Records(np.repeat(owners, counts), np.frombuffer(b"".join(records), ENTRY))

    def put(self, keys: Keys, records: Records, new: Mask) -> None:
        changed = np.zeros(len(keys), bool)
        changed[records.owners[new]] = True
        self._unsaved |= stored_records(
            self._state.epoch, keys, records.where(changed[records.owners])
        )

    def forget(self, watermark: int, memory: int) -> None:
        state = self._state
        if state.began is None or state.began > watermark:
            state.began = watermark
        elif watermark - state.began > max(memory, _SHORTEST_EPOCH):
            state.ended[state.epoch], state.began = watermark, watermark
            state.epoch += 1
        for epoch in [epoch for epoch, end in state.ended.items() if end + memory < watermark]:
            del state.ended[epoch]
            folder = _folder(epoch)
            self._unsaved = {k: v for k, v in self._unsaved.items() if not k.startswith(folder)}
            self._unsaved[folder] = None

    def save(self, changes: Changes) -> None:
        changes.update(self._unsaved)
        self._unsaved = {}


def stored_records(epoch: int, keys: Keys, records: Records) -> Changes:
    edges = np.flatnonzero(np.diff(records.owners, prepend=-1, append=-1))
    stored = records.entries.tobytes()
    values = [stored[start:end] for start, end in pairwise((edges * ENTRY.itemsize).tolist())]
    names = stored_keys(epoch, keys.take(records.owners[edges[:-1]], axis=0))
    return dict(zip(names, values, strict=True))


def stored_keys(epoch: int, keys: Keys) -> list[bytes]:
    """Big-endian, so that they are in the store's order too."""
    folder = _folder(epoch)
    named = np.empty(len(keys), [("folder", f"S{len(folder)}"), ("key", ">u8", 2)])
    named["folder"], named["key"] = folder, keys
    names: list[bytes] = named.view(f"V{named.itemsize}").tolist()
    return names


def _folder(epoch: int) -> bytes:
    return b"ids/%d/" % epoch
