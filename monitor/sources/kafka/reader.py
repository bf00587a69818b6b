"""Fetches a share of the topics' partitions, with no consumer group.

A batch that fails its checksum is tried again for ever, and so is one that exceeds the brokers'
quota.
"""

import gc
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from monitor.sources.kafka import epochs
from monitor.sources.kafka.clients import Clients, close
from monitor.sources.kafka.poll import (
    Fetched,
    Opening,
    Partition,
    PollRequest,
    Position,
    Survey,
)
from monitor.sources.kafka.records import POLL_BYTES, bytes_read
from monitor.sources.kafka.topics import (
    EARLIEST,
    LATEST,
    End,
    TopicMissing,
    find_ends,
    find_offsets,
    find_partitions,
)
from monitor.timespan import MILLISECOND

_ROUND_SECONDS = 0.25
_ROUND_MESSAGES = 20_000
_ROUND_BYTES = 8 << 20
# Beyond so many partitions a round grows, by up to this factor.
_ROUND_PARTITIONS, _LONGEST_ROUND = 50, 4
_OVERLAP = 100  # offsets


class Share(NamedTuple):
    """One of so many readers. Partitions are dealt out in turn, and each topic begins one on."""

    topics: list[str]
    reader: int
    readers: int

    def has(self, partition: Partition) -> bool:
        return (self.topics.index(partition.topic) + partition.number) % self.readers == self.reader


@dataclass
class _Progress:
    """How far one partition has been fetched."""

    topic_id: str
    offset: int
    epoch: int
    # The goal is an end offset, with the wall time before it was asked for.
    goal: tuple[int, int] | None = None
    out_of_range: bool = False
    # The offset stays until the partition is reopened, so that a restart finds the loss again.
    cut_back_to: Position | None = None

    @classmethod
    def at(cls, position: Position) -> "_Progress":
        return cls(position.topic_id, position.offset, position.epoch)


class Reader:
    """Fetches messages in rounds, and follows the partitions as they come, go and lose records."""

    def __init__(
        self,
        clients: Clients,
        share: Share,
        positions: Mapping[Partition, Position],
        from_latest: bool,
    ) -> None:
        self._clients = clients
        self._share = share
        self._from_latest = from_latest
        self._progress = {p: _Progress.at(position) for p, position in positions.items()}
        self._admin: Any = None
        self._consumer: Any = None

    def read(
        self, request: PollRequest, begun: set[Partition] | None, full: set[Partition]
    ) -> Fetched:
        """One round. If it fails it gives nothing, and the next one starts where it did.

        Partitions that are `begun` have messages to decode, and the `full` need no more for now.
        Without `begun`, the round is ahead of its request, and opens or closes no partition.
        """
        before = {partition: replace(progress) for partition, progress in self._progress.items()}
        try:
            fetched = self._round(request, begun, full)
        except TopicMissing as missing:
            fetched = Fetched(Survey(trouble=str(missing)))
        except Exception as error:  # noqa: BLE001 - codec errors, for one, are not KafkaErrors
            fetched = Fetched(Survey(reachable=False, trouble=self._clients.explain(error)))
            close(self._admin)
            self._admin = None
        if not fetched.survey.surveyed:
            self._progress = before
            self._drop_consumer()  # After some errors, a consumer's next poll never returns.
            time.sleep(1)
        fetched.survey.throttled = self._clients.is_throttled
        return fetched

    def _round(
        self, request: PollRequest, begun: set[Partition] | None, full: set[Partition]
    ) -> Fetched:
        self._admin = self._admin or self._clients.admin()
        fetched = Fetched()
        survey, now = fetched.survey, request.now
        layout = self._layout()
        if begun is not None:
            self._follow(layout, request, begun, survey)
        readable = {
            partition: progress
            for partition, progress in self._progress.items()
            if layout.get(partition) == progress.topic_id and not progress.out_of_range
        }
        fetched.exhausted = self._progress.keys() - readable.keys()
        # The goal is the high watermark. An open transaction keeps us short of it, as it should.
        ends = find_ends(self._admin, readable)
        survey.ends = {partition: end.offset for partition, end in ends.items()}
        for partition, progress in readable.items():
            progress.goal = progress.goal or (survey.ends[partition], now)
        checked = set[Partition]()
        if self._progress:  # There may be more readers than partitions.
            if self._consumer is None:
                self._open_consumer()
            checked = self._checked(ends)
            self._poll(readable, full, request.is_behind, fetched)
        # Fetches name a topic and not its id, so what came may be from a successor.
        if fetched.messages and any(layout.get(p, id) != id for p, id in self._layout().items()):
            raise TopicMissing("a topic was deleted and recreated")

        for partition, progress in readable.items():
            fetched.read_to[partition], fetched.epochs[partition] = progress.offset, progress.epoch
            for end, asked_at in filter(None, (progress.goal, (survey.ends[partition], now))):
                if end <= progress.offset and partition in checked and not progress.out_of_range:
                    fetched.confirmed[partition], progress.goal = asked_at, None
        stuck = readable.keys() - fetched.confirmed.keys() - fetched.messages.keys() - full
        for partition, stable in self._offsets(stuck, LATEST, "read_committed").items():
            if stable <= readable[partition].offset < survey.ends[partition]:
                survey.open_transactions.add(partition)
        survey.surveyed = now
        return fetched

    def _layout(self) -> dict[Partition, str]:
        layout = find_partitions(self._admin, self._share.topics)
        return {p: id for p, id in layout.items() if self._share.has(p)}

    def _follow(
        self,
        layout: dict[Partition, str],
        request: PollRequest,
        begun: set[Partition],
        survey: Survey,
    ) -> None:
        """Open new partitions, and those that lost records once their old ones are used up."""
        known_topics = {partition.topic for partition in request.held}
        for partition, progress in list(self._progress.items()):
            if partition in begun or request.held.get(partition):
                continue
            if partition not in layout:
                survey.closed.append(partition)
                del self._progress[partition]
            elif layout[partition] != progress.topic_id or progress.out_of_range:
                survey.opened[partition] = self._reopening(partition, layout[partition])
        new = layout.keys() - self._progress.keys()
        of_new_topics = {partition for partition in new if partition.topic not in known_topics}
        starts = dict.fromkeys(new, 0) | self._starts(of_new_topics, request)
        for partition, offset in starts.items():
            survey.opened[partition] = Opening(Position(layout[partition], offset))
        for partition, (position, *_) in survey.opened.items():
            self._progress[partition] = _Progress.at(position)
        if survey.opened or survey.closed:
            self._drop_consumer()

    def _starts(self, partitions: set[Partition], request: PollRequest) -> dict[Partition, int]:
        if request.watermark is None:
            return self._offsets(partitions, LATEST if self._from_latest else EARLIEST)
        # A topic added to the config joins at the watermark: its past can no longer count rightly.
        ends = self._offsets(partitions, LATEST)
        found = self._offsets(
            partitions, (request.imported_until or request.watermark) // MILLISECOND
        )
        starts = {p: offset if offset >= 0 else ends[p] for p, offset in found.items()}
        if not request.imported_until:
            return starts
        # Some earlier records show that the partition reaches back as far as the files.
        firsts = self._offsets(partitions, EARLIEST)
        return {p: max(offset - _OVERLAP, firsts[p]) for p, offset in starts.items()}

    def _reopening(self, partition: Partition, topic_id: str) -> Opening:
        progress = self._progress[partition]
        first = self._offsets([partition], EARLIEST)[partition]
        if topic_id != progress.topic_id:
            return Opening(Position(topic_id, first), "the topic was deleted and recreated")
        if progress.offset < first:
            loss = f"offsets {progress.offset} to {first - 1} were deleted before they were read"
            return Opening(Position(topic_id, first), loss, first - progress.offset)
        cut = progress.cut_back_to or Position(topic_id, progress.offset)
        offset = min(cut.offset, self._offsets([partition], LATEST)[partition])
        loss = f"the log was cut back to offset {offset}"
        return Opening(Position(topic_id, offset, epoch=cut.epoch), loss)

    def _offsets(
        self, partitions: Iterable[Partition], at: int, isolation: str = "read_uncommitted"
    ) -> dict[Partition, int]:
        return find_offsets(self._admin, partitions, at, isolation)

    def _open_consumer(self) -> None:
        self._consumer = consumer = self._clients.consumer()
        consumer.assign([TopicPartition(*partition) for partition in self._progress])
        for partition, progress in self._progress.items():
            epochs.seek(consumer, TopicPartition(*partition), progress.offset, progress.epoch)

    def _checked(self, ends: dict[Partition, End]) -> set[Partition]:
        """The partitions whose offset can be compared with this end, as it is of the same log."""
        return {
            partition
            for partition, end in ends.items()
            if epochs.check(self._consumer, TopicPartition(*partition), end.leader_epoch)
        }

    def _poll(
        self,
        readable: dict[Partition, _Progress],
        full: set[Partition],
        is_behind: bool,
        fetched: Fetched,
    ) -> None:
        consumer = self._consumer
        wanted = {TopicPartition(*partition) for partition in readable.keys() - full}
        consumer.pause(*consumer.assignment() - wanted)
        consumer.resume(*wanted)
        # Each partition has a fixed cost in a round, here and in the merge.
        scale = min(max(1, len(readable) / _ROUND_PARTITIONS), _LONGEST_ROUND)
        deadline, count, before = time.monotonic() + scale * _ROUND_SECONDS, 0, bytes_read(consumer)
        wait_ms = 5 if is_behind else 50
        while (
            max(count / _ROUND_MESSAGES, (bytes_read(consumer) - before) / _ROUND_BYTES) < scale
            and time.monotonic() < deadline
        ):
            try:
                polled = consumer.poll(timeout_ms=wait_ms, max_records=int(scale * POLL_BYTES))
            except LogTruncationError as error:
                self._lose(error.divergent_offsets)
                break
            except OffsetOutOfRangeError as error:
                self._lose(dict.fromkeys(error.args[0]))
                break
            for partition, messages in polled.items():
                fetched.messages.setdefault(Partition(*partition), []).extend(messages)
                count += len(messages)
            if not polled and (count or is_behind or full):  # A full partition may soon be wanted.
                break
        for partition in wanted:
            # Transaction markers and aborted records move the position without being delivered.
            progress = readable[partition]
            progress.offset, _, progress.epoch = epochs.position_of(consumer, partition)

    def _lose(self, divergences: Mapping[Any, Any]) -> None:
        for partition, divergence in divergences.items():
            progress = self._progress[partition]
            progress.out_of_range = True
            if divergence is not None:
                offset, _, epoch = divergence
                progress.cut_back_to = Position(progress.topic_id, offset, epoch=epoch)

    def _drop_consumer(self) -> None:
        close(self._consumer)
        self._consumer = None
        gc.collect()  # The consumer's cycles hold what it had fetched.
