"""What passes between the processes that talk to Kafka and the one that runs the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.decode.decoder import Message as Message
from monitor.engine.batch import Batch
from monitor.stats.arrays import Rows

# What is known of a row beside its columns in the batch.
ROW = np.dtype([(name, int) for name in ("offset", "row", "own", "logged", "arrival")])


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"topic {self.topic}, partition {self.number}"


class Position(Struct, frozen=True, array_like=True):
    """The first event that the engine has not had."""

    topic_id: str
    offset: int
    row: int = 0  # within a packed message
    # The leader epoch of the last record fetched, or -1. It shows whether the log was cut back.
    epoch: int = -1


class Opening(NamedTuple):
    """Where the reading of a partition begins, or goes on after a loss."""

    position: Position
    loss: str = ""  # This says why records before the position are missing.
    offsets_lost: int | None = None  # None means that the number is not known.


def total_of(losses: Sequence[int | None]) -> int | None:
    """Add up the losses. The total is unknown if any of them is."""
    return None if None in losses else sum(filter(None, losses))


class Cursor(NamedTuple):
    """All that a reader needs to go on with a partition."""

    position: Position
    arrival: int  # The message before the position came at this time.


class Piece(NamedTuple):
    """Rows that follow one another in a partition."""

    batch: Batch
    rows: Rows  # The dtype is ROW.
    messages: int  # So many messages end in this piece.


class Delivery(NamedTuple):
    """What a round gives of one partition, and how that stands afterwards."""

    pieces: list[Piece]
    # Each skipped batch's offset gives its number of messages and its last time.
    skipped: dict[int, tuple[int | None, int]]
    cursor: Cursor
    has_more: bool  # Messages have been fetched that are yet to be decoded.
    ended: bool  # No more messages are to be waited for.
    confirmed: int  # All that had reached the partition by this time has been fetched.


@dataclass(frozen=True)
class PollRequest:
    """What the merge tells the readers when it asks for a round."""

    now: int
    held: dict[Partition, int]  # Each open partition has so many rows that the engine has not had.
    is_behind: bool = False  # A backlog is being worked through, so nobody should wait long.
    watermark: int | None = None
    imported_until: int | None = None  # This is set at the first start after an import.


@dataclass
class Survey:
    """What a round of reading finds out about the topics. Times are wall time."""

    opened: dict[Partition, Opening] = field(default_factory=dict)
    closed: list[Partition] = field(default_factory=list)
    ends: dict[Partition, int] = field(default_factory=dict)
    open_transactions: set[Partition] = field(default_factory=set)
    surveyed: int | None = None  # At this time there were no partitions but the known ones.
    reachable: bool = True
    throttled: bool = False  # A quota holds back the reading, or did a moment ago.
    trouble: str = ""


@dataclass
class Fetched:
    """A round before it is decoded."""

    survey: Survey = field(default_factory=Survey)
    messages: dict[Partition, list[Message]] = field(default_factory=dict)
    read_to: dict[Partition, int] = field(default_factory=dict)
    epochs: dict[Partition, int] = field(default_factory=dict)
    # Everything that had reached the partition by this time has been fetched.
    confirmed: dict[Partition, int] = field(default_factory=dict)
    # Nothing more comes from these partitions until they are reopened.
    exhausted: set[Partition] = field(default_factory=set)


@dataclass
class PollResult:
    """A round after it is decoded."""

    survey: Survey
    deliveries: dict[Partition, Delivery] = field(default_factory=dict)
    schema_trouble: str = ""  # This says why a message cannot be decoded, beyond a short wait.

    def include(self, other: "PollResult") -> None:
        """Add what another reader had of the same round. Both must have succeeded."""
        ours, theirs = self.survey, other.survey
        ours.opened |= theirs.opened
        ours.closed += theirs.closed
        ours.ends |= theirs.ends
        ours.open_transactions |= theirs.open_transactions
        ours.surveyed = min(ours.surveyed or 0, theirs.surveyed or 0)
        ours.throttled |= theirs.throttled
        self.deliveries |= other.deliveries
        self.schema_trouble = self.schema_trouble or other.schema_trouble
