"""What a running monitor shows: the engine's latest snapshot, and how its source is doing."""

from typing import NamedTuple

from msgspec import Struct, field

from monitor.engine.findings.kinds import worst_first
from monitor.engine.snapshot import Finding, Snapshot
from monitor.timespan import MINUTE

LITTLE_BEHIND = 5 * MINUTE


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
    was_ready: bool = False  # of late
    simulated: bool = False  # The clock is a demo's.

    @property
    def is_current(self) -> bool:
        """The findings can be believed. Transactions often keep a monitor a little behind."""
        is_near = self.clock_lag is not None and self.clock_lag < LITTLE_BEHIND
        return self.ready or (self.was_ready and self.reachable and is_near)

    @property
    def obstacle(self) -> str:
        """What the trouble keeps the monitor from doing."""
        what = "get a schema" if self.lacks_schema else "read from Kafka"
        return "tell the time" if self.doubts_clock else what

    @property
    def lag(self) -> int:
        return sum(partition.lag for partition in self.partitions)


class Loading(NamedTuple):
    """How the loading of the config has gone."""

    last_success: int
    refused_at: int | None = None  # if the last attempt failed


class Status(Struct, frozen=True):
    """Everything that the page, the metrics and the log show of one moment."""

    snapshot: Snapshot
    source: SourceStatus
    taken_at: int  # wall time
    loading: Loading | None = None
    own_findings: list[Finding] = field(default_factory=list)
    raised: list[Finding] = field(default_factory=list)  # that have stood for long enough to tell
    quoted: dict[str, str] = field(default_factory=dict)  # summaries for the metrics, by key
    unsent: dict[int, int] = field(default_factory=dict)  # notices, by webhook
    unwritten: int | None = None  # pairs, while they are exported

    @property
    def findings(self) -> list[Finding]:
        return worst_first([*self.own_findings, *self.snapshot.findings])

    @property
    def believed(self) -> list[Finding]:
        """What a backlog shows is of the past, and may long be over."""
        return self.findings if self.source.is_current else self.own_findings

    @property
    def alerting(self) -> list[Finding]:
        """While the figures are not current, nothing starts, and what was raised stands."""
        held = [] if self.source.is_current else self.raised
        return [*{finding.key: finding for finding in (*held, *self.believed)}.values()]
