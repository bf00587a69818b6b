"""What a running monitor shows: the engine's latest snapshot, and how its source is doing."""

from typing import NamedTuple

from msgspec import Struct, field

from monitor.engine.snapshot import Snapshot


class PartitionStatus(Struct, frozen=True):
    topic: str
    number: int
    lag: int  # offsets
    open_transaction: bool


class SourceStatus(Struct, frozen=True):
    """How the reading of Kafka is going, and how far behind it is."""

    ready: bool
    reachable: bool = True
    throttled: bool = False
    trouble: str = ""
    lacks_schema: bool = False
    doubts_clock: bool = False
    clock_lag: int | None = None  # The watermark would be so much later if caught up.
    lateness: dict[str, int] = field(default_factory=dict)  # by topic
    partitions: list[PartitionStatus] = field(default_factory=list)

    @property
    def lag(self) -> int:
        return sum(partition.lag for partition in self.partitions)


class Loading(NamedTuple):
    """How the loading of the config has gone."""

    succeeded: bool  # the last attempt
    last_success: int


class Status(Struct, frozen=True):
    """Everything that the page, the metrics and the log show of one moment."""

    snapshot: Snapshot
    source: SourceStatus
    taken_at: int  # wall time
    loading: Loading | None = None
