"""State that lasts as long as one command, and so can be far quicker than RocksDB."""

import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

import numpy as np

from monitor.engine.batch import Keys
from monitor.engine.engine import Engine
from monitor.engine.join.index import stored_records
from monitor.engine.join.records import ENTRY, Records, distinct, spans
from monitor.engine.rows import concat
from monitor.engine.settings import Settings
from monitor.engine.storage import Changes
from monitor.stats.arrays import Mask, Rows
from monitor.timespan import NEVER

_LONGEST_RUN = 1_500_000  # entries
_MOST_IN_MEMORY = 2_000_000  # entries; and half as many waiting predictions
_PAGES, _ENTRIES = 1000, 100_000  # that are handed over at once


class FileStore:
    """Values are appended to a file, whose space is not used again."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: dict[bytes, tuple[int, int]] = {}

    def read(self, keys: list[bytes]) -> Sequence[bytes | None]:
        return [place and self._read(*place) for place in map(self._places.get, keys)]

    def _read(self, size: int, start: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)

    def write(self, changes: Changes) -> None:
        if folders := tuple(key for key in changes if key.endswith(b"/")):
            self._places = {k: at for k, at in self._places.items() if not k.startswith(folders)}
        self._file.seek(0, os.SEEK_END)
        for key, value in changes.items():
            if value is None:
                self._places.pop(key, None)
            else:
                self._places[key] = len(value), self._file.tell()
                self._file.write(value)

    def contents(self) -> Iterator[Changes]:
        keys = list(self._places)
        for part in (keys[start : start + _PAGES] for start in range(0, len(keys), _PAGES)):
            yield dict(zip(part, self.read(part), strict=True))


class _EntryRun(NamedTuple):
    """Entries in the order of their keys' first halves."""

    firsts: Keys
    seconds: Keys
    entries: Rows
    first_seen: int
    last_seen: int
    mapped: mmap.mmap | None = None


class SortedIndex:
    """Sorted runs of entries, oldest first. Short ones are merged, and old ones go to disk."""

    in_memory = 0

    def __init__(self) -> None:
        self._runs: list[_EntryRun] = []
        self._memory = NEVER

    def find(self, keys: Keys) -> Records:
        wanted = np.ascontiguousarray(keys[:, 0])
        owners, entries = [np.empty(0, np.int64)], [np.empty(0, ENTRY)]
        for run in self._runs:
            starts = run.firsts.searchsorted(wanted)
            hits = np.flatnonzero(run.firsts.take(starts, mode="clip") == wanted)
            starts = starts[hits]
            of_hit, places = spans(starts, run.firsts.searchsorted(wanted[hits], "right") - starts)
            same = run.seconds[places] == keys[hits[of_hit], 1]
            owners.append(hits[of_hit[same]])
            entries.append(run.entries.take(places[same]))
            if run.mapped and hasattr(mmap, "MADV_DONTNEED"):
                run.mapped.madvise(mmap.MADV_DONTNEED)
        found = np.concatenate(owners)
        order = found.argsort(kind="stable")
        return Records(found[order], concat(entries).take(order))

    def put(self, keys: Keys, records: Records, new: Mask) -> None:
        owners, entries = records.where(new)
        if not len(owners):
            return
        runs, seen = self._runs, entries["seen"]
        run = _EntryRun(
            keys[:, 0][owners], keys[:, 1][owners], entries, int(seen.min()), int(seen.max())
        )
        # Entries are forgotten by the run, so none spans more time than they are needed for.
        while runs and not runs[-1].mapped and run.last_seen - runs[-1].first_seen < self._memory:
            if len(runs[-1].firsts) > min(2 * len(run.firsts), _LONGEST_RUN - len(run.firsts)):
                break
            run = _merged(runs.pop(), run)
        runs.append(run)
        for place, run in enumerate(runs):
            if not run.mapped and sum(len(r.firsts) for r in runs[place:]) > _MOST_IN_MEMORY:
                runs[place] = _on_disk(run)

    def forget(self, watermark: int, memory: int) -> None:
        self._memory = memory
        self._runs = [run for run in self._runs if run.last_seen + memory >= watermark]

    def save(self, changes: Changes) -> None:
        """Only its `contents` can outlast its process."""

    def contents(self, watermark: int) -> Iterator[Changes]:
        """What is still needed, as a `StoredIndex` would hold it in its first epoch."""
        parts = sum(len(run.firsts) for run in self._runs) // _ENTRIES + 1
        edges = np.arange(1, parts, dtype=np.uint64) * np.uint64((2**64 - 1) // parts)
        firsts = [np.split(run.firsts, run.firsts.searchsorted(edges)) for run in self._runs]
        seconds = [np.split(run.seconds, run.firsts.searchsorted(edges)) for run in self._runs]
        for halves in zip(zip(*firsts, strict=True), zip(*seconds, strict=True), strict=True):
            keys = distinct(np.column_stack([*map(np.concatenate, halves)]))[0]
            records = self.find(keys)
            records = records.where(records.entries["seen"] >= watermark - self._memory)
            yield stored_records(0, keys, records)


def _merged(older: _EntryRun, newer: _EntryRun) -> _EntryRun:
    firsts = np.concatenate([older.firsts, newer.firsts])
    order = firsts.argsort(kind="stable")
    seconds = np.concatenate([older.seconds, newer.seconds])[order]
    entries = concat([older.entries, newer.entries]).take(order)
    return _EntryRun(firsts[order], seconds, entries, older.first_seen, newer.last_seen)


def _on_disk(run: _EntryRun) -> _EntryRun:
    with TemporaryFile(prefix="auc-monitor-") as file:
        file.writelines([run.seconds.data, run.entries.view(np.uint8).data])
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    seconds = np.frombuffer(mapped, np.uint64, len(run.firsts))
    entries = np.frombuffer(mapped, ENTRY, offset=seconds.nbytes)
    return run._replace(seconds=seconds, entries=entries, mapped=mapped)


class ScratchEngine(Engine):
    """An engine that saves itself to a temporary file, and only when it holds much in memory."""

    def __init__(self, settings: Settings, store: FileStore) -> None:
        self.store, self._index = store, SortedIndex()
        super().__init__(settings, store, self._index)

    def settle(self) -> bool:
        more = super().settle()
        if not more and self.cached_ids > _MOST_IN_MEMORY // 2:
            self.store.write(self.take_changes())
        return more

    def contents(self) -> Iterator[Changes]:
        """Its whole state in parts, for an engine on another store. It must have settled."""
        self.store.write(self.take_changes())
        yield from self.store.contents()
        yield from self._index.contents(self.watermark or 0)


@contextmanager
def scratch_engine(settings: Settings) -> Iterator[ScratchEngine]:
    """An engine that needs no saving."""
    with TemporaryFile(prefix="auc-monitor-") as file:
        yield ScratchEngine(settings, FileStore(file))
