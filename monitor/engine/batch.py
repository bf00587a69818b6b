"""The one form in which events reach the engine: a batch of columns, with a row for each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum, StrEnum
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import DTypeLike, NDArray
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from monitor.engine.attributes import Attributes
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.timespan import NEVER

DEFAULT_MODEL = "default"
EVERY_MODEL = ""  # of a label

Keys = NDArray[np.uint64]  # two for each row: 128 bits of its id, or zeros if it has none
Index = slice | Ints | Mask

# In the place of a delay.
UNSTATED = -1
ASSUMED = -2  # no label came, and whoever joined the row took it for a negative

_ARRAYS = ("kind", "time", "stamp", "watermark", "id", "delay")
_OPTIONAL = {"weight": np.float64(1), "group": np.uint64(0), "stated": np.False_}
_NAMES = ("label", "model", "version", "source")


class Kind(IntEnum):
    PREDICTION = 0
    JOINED = 1  # a prediction that brings its own label, which may be empty
    LABEL = 2
    LATE = 3  # word from an earlier join that a label missed its wait
    REJECT = 4  # A reject travels with the rest, so that it is counted once.
    NOTHING = 5  # such as a label that is empty


class Stamp(IntEnum):
    """Where a row's time is from."""

    OWN = 0
    PAST = 1  # its own was impossibly old, so its arrival time stands in
    FUTURE = 2  # its own was well ahead of its arrival, which stands in
    GUESSED = 3  # its own was in the future, and when it arrived is not known either


class Reason(StrEnum):
    NOT_JSON = "not_json"
    NEEDS_FORMAT = "needs_format"
    NO_SCHEMA_ID = "no_schema_id"
    UNKNOWN_SCHEMA = "unknown_schema"
    BAD_PAYLOAD = "bad_payload"
    NOT_AN_EVENT = "not_an_event"
    TOMBSTONE = "tombstone"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    RAGGED = "ragged"
    BAD_ID = "bad_id"
    BAD_SCORE = "bad_score"
    NEEDS_CLASSES = "needs_classes"
    BAD_TIME = "bad_time"
    BAD_NAME = "bad_name"
    BAD_WEIGHT = "bad_weight"
    NO_LABEL = "no_label"
    UNKNOWN_LABEL = "unknown_label"


class Feed(StrEnum):
    PREDICTIONS = "predictions"
    LABELS = "labels"


class GapKind(StrEnum):
    LOST = "lost"
    NEW_TOPIC = "new_topic"  # its past is skipped, which only models without labels can miss
    LATE_START = "late_start"  # no source of labels reaches back as far as the predictions


class Gap(Struct):
    """Events of a feed are missing, from the watermark up to `until`."""

    feed: Feed
    until: int
    source: str = ""
    lost: int | None = None  # about how many, if that is known
    kind: GapKind = GapKind.LOST
    since: int = -NEVER  # if it begins ahead of the watermark


class Names(Struct, eq=False):
    """A column of text, as codes into a list of distinct values. Some may be unused."""

    codes: NDArray[np.int32]
    values: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Names":
        code_of = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return cls(np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts)), [*code_of])

    @classmethod
    def all(cls, text: str, rows: int) -> "Names":
        return cls(np.zeros(rows, np.int32), [text])

    @classmethod
    def concat(cls, parts: Sequence["Names"]) -> "Names":
        if all(part.values is parts[0].values for part in parts):
            return cls(np.concatenate([part.codes for part in parts]), parts[0].values)
        code_of: dict[str, int] = {}
        codes = [
            part.map(lambda v: code_of.setdefault(v, len(code_of)), np.int32) for part in parts
        ]
        return cls(np.concatenate(codes), [*code_of])

    def __getitem__(self, rows: Index) -> "Names":
        return Names(self.codes[rows], self.values)

    def map(self, function: Callable[[str], Any], dtype: DTypeLike) -> NDArray[Any]:
        """A function's result for each row, from one call for each value, or row if fewer."""
        if len(self.values) == 1 <= len(self.codes):
            return np.array([function(self.values[0])], dtype).repeat(len(self.codes), axis=0)
        if len(self.values) <= len(self.codes):
            return np.array([*map(function, self.values)], dtype).take(self.codes)
        return np.array([*map(function, self.tolist())], dtype)

    def respelled(self, spellings: Mapping[str, str]) -> "Names":
        if spellings.keys().isdisjoint(self.values):
            return self
        new = Names.of([spellings.get(value, value) for value in self.values])
        return Names(new.codes[self.codes], new.values)

    def tolist(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]


class Batch(Struct, eq=False):
    """Rows in the order of their arrival. Their times need not be in order."""

    kind: NDArray[np.int8]
    time: Ints  # its own, unless `stamp` says otherwise
    stamp: NDArray[np.int8]
    watermark: Ints  # where that stood when the row came; -NEVER for where the engine's is
    id: Keys
    score: Floats  # a column for each class, or one; a model with fewer uses the first
    label: Names  # its plain spelling; for a reject, the reason
    model: Names
    version: Names
    source: Names  # of a label, such as its topic
    delay: Ints  # of the label of a row that was joined elsewhere
    segments: dict[str, Names]  # by field; a field may be left out where all its values are ""
    weight: Floats | None = None  # None where all are 1
    group: NDArray[np.uint64] | None = None  # a hash of its name, or 0; None where all are 0
    stated: Mask | None = None  # whether the event itself gave its time; None where none did
    attributes: Attributes | None = None  # None where no row has any

    @classmethod
    def of(cls, kind: NDArray[np.int8], time: Ints, **columns: Any) -> "Batch":
        """The columns that are not given are empty."""
        rows = len(kind)
        empty: dict[str, Any] = {
            "stamp": np.zeros(rows, np.int8),
            "watermark": np.full(rows, -NEVER),
            "id": np.zeros((rows, 2), np.uint64),
            "score": np.full((rows, 1), np.nan),
            **{name: Names.all("", rows) for name in _NAMES},
            "delay": np.full(rows, UNSTATED),
            "segments": {},
        }
        return cls(kind, time, **empty | columns)

    @classmethod
    def concat(cls, parts: Sequence["Batch"]) -> "Batch":
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) < 2:
            return parts[0] if parts else cls.of(np.empty(0, np.int8), np.empty(0, np.int64))
        width = max(part.score.shape[1] for part in parts)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS
        }
        arrays |= {name: Names.concat([getattr(part, name) for part in parts]) for name in _NAMES}
        for name, blank in _OPTIONAL.items():
            if any(getattr(part, name) is not None for part in parts):
                arrays[name] = np.concatenate([part.optional(name, blank) for part in parts])
        if any(part.attributes is not None for part in parts):
            arrays["attributes"] = Attributes.concat([part.carried() for part in parts])
        return cls(
            **arrays,
            score=np.concatenate([_widened(part.score, width) for part in parts]),
            segments={
                field: Names.concat([part.segment(field) for part in parts])
                for field in dict.fromkeys(field for part in parts for field in part.segments)
            },
        )

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, rows: Index) -> "Batch":
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        arrays: dict[str, Any] = {name: _take(getattr(self, name), rows) for name in _ARRAYS}
        arrays |= {name: getattr(self, name)[rows] for name in _NAMES}
        for name in (*_OPTIONAL, "attributes"):
            column = getattr(self, name)
            if column is not None:
                arrays[name] = column[rows]
        return Batch(
            **arrays,
            score=_take(self.score, rows),
            segments={field: names[rows] for field, names in self.segments.items()},
        )

    def optional(self, name: str, blank: Any) -> NDArray[Any]:
        column: NDArray[Any] | None = getattr(self, name)
        return np.full(len(self), blank) if column is None else column

    def carried(self) -> Attributes:
        return Attributes.none(len(self)) if self.attributes is None else self.attributes

    def compact(self) -> "Batch":
        """Without the attributes of the other rows of the batch that it was cut from."""
        return replace(self, attributes=self.attributes and self.attributes.compact())

    def segment(self, field: str) -> Names:
        return self.segments.get(field) or Names.all("", len(self))


def name_hash(name: str) -> int:
    return xxh3_64_intdigest(name.encode())


def keys_of(ids: Iterable[str]) -> Keys:
    """The first half of a key is also what windows keep of an id."""
    encoded = [*map(str.encode, ids)]
    keys = np.empty((len(encoded), 2), np.uint64)
    for seed in 0, 1:
        keys[:, seed] = np.frombuffer(b"".join(map(xxh3_64_digest, encoded, repeat(seed))), ">u8")
    keys[keys[:, 0] == name_hash("")] = 0
    return keys


def _take(column: NDArray[Any], rows: Any) -> Any:
    """`take` is several times as fast as indexing for rows of more than one value."""
    return column[rows] if isinstance(rows, slice) else column.take(rows, axis=0)


def _widened(score: Floats, width: int) -> Floats:
    missing = width - score.shape[1]
    return np.pad(score, ((0, 0), (0, missing)), constant_values=np.nan) if missing else score
