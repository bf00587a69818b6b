"""What the engine is fed."""

from enum import StrEnum

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from monitor.stats.arrays import Floats
from monitor.timespan import NEVER

# Stand-ins for a time that cannot be believed. They sort first and take the clock's time.
FROM_THE_PAST = -NEVER
FROM_THE_FUTURE = -NEVER + 1

DEFAULT_MODEL = "default"
EVERY_MODEL = ""
NO_LABEL = -1

Score = float | tuple[float, ...]


class Prediction(Struct, gc=False):
    time: int
    id: str
    score: Score
    model: str = DEFAULT_MODEL
    version: str = ""
    segments: tuple[str, ...] = ()  # one for each of the model's segment fields; "" for none


class Joined(Prediction, gc=False):
    """A prediction that brings its own label. The id may be empty, and so may the label."""

    label: str = ""


class JoinedRows(Struct, gc=False, eq=False):
    """Many `Joined` events that differ only in id, score and label, as arrays."""

    time: int
    ids: list[str]
    scores: Floats  # a row for each
    labels: NDArray[np.int16]  # classes, or NO_LABEL
    model: str
    version: str
    segments: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)


class Label(Struct, gc=False):
    time: int
    id: str
    value: str
    model: str = EVERY_MODEL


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
    NO_LABEL = "no_label"
    UNKNOWN_LABEL = "unknown_label"


class Reject(Struct, gc=False):
    """Input that could not be used. It travels with the rest so that it is counted once."""

    reason: Reason
    time: int = FROM_THE_PAST


class Feed(StrEnum):
    PREDICTIONS = "predictions"
    LABELS = "labels"


class Gap(Struct, gc=False):
    """Events of a feed are missing, from the clock's present time up to `until`."""

    feed: Feed
    until: int
    of_new_topic: bool = False  # its past is skipped, which only models without labels can miss
    time: int = FROM_THE_PAST


Event = Prediction | JoinedRows | Label | Reject | Gap


def row_count(event: Event) -> int:
    return len(event) if type(event) is JoinedRows else 1
