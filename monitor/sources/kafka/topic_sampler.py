"""Reads chosen stretches of topics, and leaves no trace on the brokers."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError, OffsetOutOfRangeError

from monitor.sources.kafka.clients import Clients, close
from monitor.sources.kafka.epochs import position_of
from monitor.sources.kafka.poll import Message, Partition
from monitor.sources.kafka.records import POLL_BYTES
from monitor.sources.kafka.topics import (
    EARLIEST,
    LATEST,
    Retention,
    find_offsets,
    find_partitions,
    find_retention,
)
from monitor.timespan import MILLISECOND

_FIRST_MESSAGE_SECONDS = 15

Stretches = Mapping[Partition, range]  # of offsets


class Read(NamedTuple):
    """A message, with where and when it was read."""

    partition: Partition
    message: Message
    at: int  # wall time


class TopicSampler:
    """Finds the extent of topics and reads parts of them, for `check`."""

    def __init__(self, clients: Clients) -> None:
        # The latest reading did not get through these stretches.
        self.unfinished: dict[Partition, range] = {}
        self._clients = clients
        self._admin = clients.admin()
        self._consumer: Any = None

    def extent(self, topic: str) -> Stretches:
        """All that can be read now."""
        partitions = find_partitions(self._admin, [topic])
        firsts, ends = self._offsets(partitions, EARLIEST), self._offsets(partitions, LATEST)
        return {partition: range(firsts[partition], ends[partition]) for partition in partitions}

    def retention(self, topic: str) -> Retention | None:
        return find_retention(self._admin, topic)

    def since(self, extent: Stretches, time: int) -> Stretches:
        """The part of each stretch from its first message that is stamped `time` or later."""
        found = self._offsets(extent, max(0, time // MILLISECOND))
        return {p: range(found[p] if found[p] >= 0 else e.stop, e.stop) for p, e in extent.items()}

    def read(self, stretches: Stretches, seconds: float) -> Iterator[Read]:
        """Read the stretches to their ends, or until `seconds` after the first message."""
        deadline, began = time.monotonic() + _FIRST_MESSAGE_SECONDS, False
        self._assign(stretches)
        while self.unfinished and time.monotonic() < deadline:
            for read in self._poll():
                if not began:
                    deadline, began = time.monotonic() + seconds, True
                yield read
                if time.monotonic() >= deadline:
                    return
        if self.unfinished and not began:
            raise KafkaTimeoutError(f"{min(self.unfinished)} has messages, but none came")

    def watch(self, extent: Stretches, seconds: float) -> Iterator[Read]:
        """The messages that come from now on."""
        self._assign(dict.fromkeys(extent, range(1 << 62)))
        # The ends are found after connecting, which would otherwise pass for delay.
        self._seek(self._offsets(extent, LATEST))
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for read in self._poll():
                yield read
                if time.monotonic() >= deadline:
                    return

    def close(self) -> None:
        close(self._consumer)
        close(self._admin)

    def _offsets(self, partitions: Mapping[Partition, object], at: int) -> dict[Partition, int]:
        return find_offsets(self._admin, partitions, at, "read_committed")

    def _assign(self, stretches: Stretches) -> None:
        self.unfinished = {p: stretch for p, stretch in stretches.items() if stretch}
        if not self.unfinished:
            return
        close(self._consumer)  # This drops the fetches that were made for other offsets.
        self._consumer = self._clients.consumer()
        self._consumer.assign([TopicPartition(*partition) for partition in self.unfinished])
        self._seek({partition: stretch.start for partition, stretch in self.unfinished.items()})

    def _seek(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def _poll(self) -> Iterator[Read]:
        try:
            polled = self._consumer.poll(timeout_ms=50, max_records=POLL_BYTES)
        except OffsetOutOfRangeError as error:  # Retention has just deleted them.
            self._seek(self._offsets(error.args[0], EARLIEST))
            return
        now = time.time_ns() // 1000
        for key, messages in polled.items():
            partition = Partition(*key)
            stretch = self.unfinished[partition]
            yield from (Read(partition, m, now) for m in messages if m.offset in stretch)
        # Transaction markers and aborted records move the position without being delivered.
        for partition in map(Partition._make, polled or list(self.unfinished)):
            position = position_of(self._consumer, TopicPartition(*partition))
            if position.offset >= self.unfinished[partition].stop:
                self._consumer.pause(TopicPartition(*partition))
                del self.unfinished[partition]
