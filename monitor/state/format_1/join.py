"""Format 1's join: a MessagePack record for each id, and queues of ids."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain, pairwise, zip_longest
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from monitor.decode.values import folded_id
from monitor.engine.batch import keys_of, name_hash
from monitor.engine.join.records import digest
from monitor.engine.storage import Changes, DamagedState, Store, decode, fetch
from monitor.state.format_1.layouts import (
    ENTRY,
    LABEL,
    PAGE_ROWS,
    UNMATCHED,
    page_key,
    pages,
    record_keys,
    row_dtype,
)
from monitor.stats.arrays import Rows

Old = dict[str, Any]

_PAGES_A_STEP = 100


class _Prediction(Struct, array_like=True, gc=False):
    model: int
    row: int
    time: int
    version: str
    score: float | list[float]
    slices: list[int]
    labels: list[tuple[int, str]]
    superseded: bool = False


class _Label(NamedTuple):
    time: int
    value: str
    model: str
    served: bool


class _Record(Struct, array_like=True, gc=False):
    predictions: list[_Prediction]
    labels: list[_Label]


class OldJoin:
    """Copies the waiting predictions and labels, with their records, in steps of bounded size."""

    def __init__(self, store: Store, engine: Old, models: dict[str, Old]) -> None:
        self.spellings: list[str] = []  # as the records show them
        self._store = store
        self._names = {model["serial"]: name for name, model in models.items()}
        self._queues = [("labels", engine["join"]["labels"], self._unmatched)]
        for model in models.values():
            model["segment_columns"] = len(model["groups"]["segments"])
            rows = partial(self._waiting, model)
            self._queues.append((f"predictions/{model['serial']}", model["timeline"], rows))
        for serial, extent in engine["dropped"].items():  # their ids may have labels for others
            self._queues.append((f"predictions/{serial}", extent, lambda *_: {}))

    def steps(self) -> Iterator[Callable[[], Changes]]:
        first = True
        for name, extent, rows in self._queues:
            numbers = pages(extent["start"], extent["end"])
            for start in range(0, len(numbers), _PAGES_A_STEP):
                yield partial(self._copy, name, numbers[start : start + _PAGES_A_STEP], rows, first)
                first = False

    def _copy(
        self, name: str, numbers: range, rows: Callable[..., Changes], first: bool
    ) -> Changes:
        """What the `first` step finds in the new index is left from an earlier attempt."""
        changes: Changes = {}
        for page in numbers:
            times, ids = decode(
                fetch(self._store, page_key(name, page)), tuple[list[int], list[str]]
            )
            values = self._store.read([b"id/" + id.encode() for id in ids])
            records = [decode(value, _Record) if value else _Record([], []) for value in values]
            keys = keys_of(map(folded_id, ids))
            changes |= rows(page, times, keys, records)
            places = record_keys(keys)
            copied = [None] * len(places) if first else self._store.read(places)
            for key, entries, old in zip(places, self._packed(records), copied, strict=True):
                if entries:
                    changes[key] = _merged(changes.get(key) or old, entries)
        return changes

    def _packed(self, records: list[_Record]) -> list[bytes]:
        digests = _digests([p.score for record in records for p in record.predictions])
        entries = [self._entries(record, digests) for record in records]
        packed = np.array([*chain.from_iterable(entries)], ENTRY).tobytes()
        edges = accumulate((len(own) * ENTRY.itemsize for own in entries), initial=0)
        return [packed[start:end] for start, end in pairwise(edges)]

    def _entries(self, record: _Record, digests: Iterator[int]) -> list[tuple[int, ...]]:
        """A prediction held the labels that it had taken, which may have left the record since."""
        entries: list[tuple[int, ...]] = []
        models = {(label.time, label.value): label.model for label in record.labels}
        labels = {label[:3]: not label.served for label in record.labels}
        for p, scores in zip(record.predictions, digests, strict=False):
            if (name := self._names.get(p.model)) is not None:
                entries.append(_entry(p, scores))
                if lost := [label for label in p.labels if models.get(label) not in ("", name)]:
                    labels = {(*label, name): False for label in lost} | labels
        for (time, value, model), unserved in labels.items():
            if value not in self.spellings:
                self.spellings.append(value)
            spelling = self.spellings.index(value)
            entries.append((time, time, 0, name_hash(model), LABEL, spelling, False, unserved))
        return sorted(entries, key=itemgetter(0))

    def _waiting(
        self, model: Old, page: int, times: list[int], keys: Rows, records: list[_Record]
    ) -> Changes:
        columns, serial = len(model["meaning"]["classes"]) or 1, model["serial"]
        rows = np.zeros(len(times), row_dtype(columns, model["segment_columns"]))
        rows["time"] = rows["seen"] = times
        rows["weight"] = 1
        rows["key"], rows["key_2"] = keys.T
        live = {m[0] for values in model["groups"]["segments"].values() for m in values.values()}
        for place, record in enumerate(records):
            row = page * PAGE_ROWS + place
            own = next((p for p in record.predictions if (p.model, p.row) == (serial, row)), None)
            if own:
                slices = [own.slices[0], *(number for number in own.slices[1:] if number in live)]
                rows["score"][place], rows["slices"][place, : len(slices)] = own.score, slices
            elif row >= model["timeline"]["start"]:
                raise DamagedState("a waiting prediction is missing")
        cursors = (track["cursor"] for wait, track in model["tracks"].items() if wait)
        waits = page >= min(cursors, default=model["timeline"]["end"]) // PAGE_ROWS
        return {page_key(f"waiting/{serial}", page): rows.tobytes()} if waits else {}

    def _unmatched(
        self, page: int, times: list[int], keys: Rows, records: list[_Record]
    ) -> Changes:
        rows = np.zeros(len(times), UNMATCHED)
        rows["seen"], rows["id"] = times, keys
        return {page_key("unmatched", page): rows.tobytes()}


def _merged(old: bytes | None, new: bytes) -> bytes:
    """A UUID that came in both cases had two records, and now has one."""
    if old in (None, new):
        return new
    both = dict.fromkeys(np.frombuffer((old or b"") + new, ENTRY).tolist())
    return np.array(sorted(both, key=itemgetter(0)), ENTRY).tobytes()


def _digests(scores: list[float | list[float]]) -> Iterator[int]:
    """Zeros after a row's scores leave its digest as it is."""
    rows = (score if isinstance(score, list) else [score] for score in scores)
    columns = np.array([*zip_longest(*rows, fillvalue=0.0)], np.float64, ndmin=2)
    return map(int, digest(columns.T) >> 48)


def _entry(p: _Prediction, scores: int) -> tuple[int, ...]:
    """One that took no earlier label is marked so that it will not now."""
    recurs = all(time >= p.time for time, _ in p.labels)
    return p.time, p.time, p.row, name_hash(p.version), p.model, scores, recurs, False
