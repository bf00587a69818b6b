"""Chooses what to read, so that the figures mean something however large the topics are.

1. The newest messages of each topic show how things decode today.
2. A slice of predictions is held in memory. It is two waits old, so that its labels have come.
3. Labels are read from the slice's time on, for as long as is allowed. None is held.
4. If a label topic was trimmed, the oldest messages show how far back each topic reaches.
5. The offsets of a week ago give the rate of predictions.
6. Messages that arrive during a short watch show the producers' clocks.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from monitor.commands.check.clocks import Clocks
from monitor.commands.check.decoding import Decoding
from monitor.commands.check.labels import Reach
from monitor.commands.check.matching import Matching
from monitor.commands.check.stretches import from_time, shares, size, slice_of
from monitor.config.run_config import RunConfig
from monitor.decode.decoder import Message, Unavailable, timestamps_of
from monitor.engine.batch import Batch, Feed, Kind
from monitor.sources.kafka.gaps import trimmed_until
from monitor.sources.kafka.poll import Partition
from monitor.sources.kafka.topic_sampler import Read, Stretches, TopicSampler
from monitor.sources.kafka.topics import Retention
from monitor.sources.watermark import arrivals, live_bounds
from monitor.stats.arrays import Ints
from monitor.timespan import DAY, MILLISECOND, MINUTE

_FIRST_MESSAGES = 10

T = TypeVar("T")


@dataclass(frozen=True)
class Budget:
    """How much a check may read, and for how long."""

    label_seconds: int = 20
    newest_messages: int = 1000  # per topic
    newest_seconds: float = 3  # per topic
    slice_messages: int = 50_000
    slice_rows: int = 200_000
    slice_seconds: float = 10
    early_labels: int = 5000  # messages from before the slice
    watch_seconds: float = 2
    schema_seconds: float = 10  # for one message that cannot be decoded yet


class TopicSample(NamedTuple):
    extent: Stretches
    decoding: Decoding
    clocks: Clocks


class Sample(NamedTuple):
    """Everything that a check has read from Kafka."""

    topics: dict[str, TopicSample]
    matching: Matching
    reach: Reach
    left_out: dict[str, range]  # by trimmed label topic: the times that a first start would skip
    retention: dict[str, Retention | None]
    rate: float  # predictions in a microsecond


class DecodedMessages(NamedTuple):
    """Some messages of one partition that were read at one time, and the rows that they gave."""

    partition: Partition
    read_at: int
    is_tallied: bool  # An earlier step has read them too.
    messages: list[Message]
    batch: Batch
    rows: Ints  # Each message gave so many rows.


class TimedRows(NamedTuple):
    """Some rows of one partition, with the times that `run` would give them."""

    partition: Partition
    batch: Batch
    ids: Callable[[], dict[int, str]]
    arrivals: Ints  # Each row reached Kafka at this time.


class Sampler:
    """Reads a `Sample` from the topics, in the steps that this module lists."""

    def __init__(self, run_config: RunConfig, source: TopicSampler, budget: Budget) -> None:
        self._run_config = run_config
        self._source = source
        self._budget = budget
        self._now = time.time_ns() // 1000
        lateness = run_config.lateness, run_config.learns_lateness
        self._topics = {
            name: TopicSample(source.extent(name), Decoding(topic), Clocks(*lateness))
            for name, topic in run_config.topics.items()
        }
        self._tallied: dict[Partition, list[range]] = defaultdict(list)

    def take(self) -> Sample:
        source, budget = self._source, self._budget
        for topic in self._topics.values():
            counts = shares(topic.extent, budget.newest_messages)
            newest = {p: stretch[-counts[p] :] for p, stretch in topic.extent.items()}
            for decoded in self._decoded(source.read(newest, budget.newest_seconds)):
                self._tally(decoded)
        matching, began, is_whole = self._predictions()
        unread_from = self._labels(matching, began)
        reach = Reach(is_whole, not unread_from, min([self._now, *unread_from]))
        left_out = self._left_out()
        rate = sum(map(self._rate, self._topics.values()))
        new = source.watch(self._extent(*Feed), budget.watch_seconds)
        for decoded in self._decoded(new):
            self._tally(decoded, just_arrived=True)
        retention = {name: source.retention(name) for name in self._topics}
        return Sample(self._topics, matching, reach, left_out, retention, rate)

    def _predictions(self) -> tuple[Matching, int, bool]:
        """Give the slice, its earliest arrival, and whether it is all that there is."""
        budget, extent = self._budget, self._extent(Feed.PREDICTIONS)
        age = 2 * self._run_config.settings.longest_wait
        chosen = slice_of(self._source, extent, budget.slice_messages, age, self._now)
        found: list[Batch] = []
        ids: dict[int, str] = {}
        room, began = budget.slice_rows, self._now
        for decoded in self._decoded(self._source.read(chosen, budget.slice_seconds)):
            piece = self._tally(decoded)
            scored = piece.batch.kind <= Kind.JOINED
            if scored.any():
                found.append(piece.batch[scored])
                texts = piece.ids()
                ids |= {key: texts[key] for key in found[-1].id[:, 0].tolist() if key}
                began = min(began, int(piece.arrivals[scored].min()))
            room -= int(scored.sum())
            if room <= 0:
                break
        is_whole = chosen == extent and room > 0 and not self._source.unfinished
        return Matching(self._run_config.settings, Batch.concat(found), ids), began, is_whole

    def _labels(self, matching: Matching, began: int) -> list[int]:
        """Match the labels, and give the time reached in each partition that is unfinished."""
        extent = self._extent(Feed.LABELS)
        if size(extent) > self._budget.slice_messages:
            extent = from_time(self._source, extent, began, self._budget.early_labels)
        reached: dict[Partition, int] = {}
        for decoded in self._decoded(self._source.read(extent, self._budget.label_seconds)):
            piece = self._tally(decoded)
            labels = piece.batch[piece.batch.kind == Kind.LABEL]
            if len(labels):
                matching.add_labels(labels, piece.ids)
                reached[piece.partition] = labels.time.item(-1)
        return [reached.get(partition, began) for partition in self._source.unfinished]

    def _left_out(self) -> dict[str, range]:
        cut = {p: stretch for p, stretch in self._extent(Feed.LABELS).items() if stretch.start}
        if not cut or self._run_config.kafka.start != "earliest":
            return {}
        predictions = self._extent(Feed.PREDICTIONS)
        firsts = self._first_times({**predictions, **cut})
        began = min((firsts[p] for p in predictions if p in firsts), default=self._now)
        whole_from = trimmed_until({p: firsts.get(p) for p in cut}, self._now)
        return {name: range(began, until) for name, until in whole_from.items() if until > began}

    def _rate(self, topic: TopicSample) -> float:
        """Give the topic's rate of predictions in the last week, or since it began."""
        if not (each := topic.decoding.predictions_a_message):
            return 0
        recent = self._source.since(topic.extent, self._now - 7 * DAY)
        began = min((r.message.timestamp * MILLISECOND for r in self._heads(recent)), default=0)
        return each * size(recent) / max(self._now - began, MINUTE)

    def _first_times(self, extent: Stretches) -> dict[Partition, int]:
        """Give the time of each partition's first row, or else that of its first message."""
        reads = self._heads(extent)
        firsts = {read.partition: read.message.timestamp * MILLISECOND for read in reads[::-1]}
        pieces = [self._tally(decoded) for decoded in self._decoded(reads)]
        for piece in reversed(pieces):
            if len(piece.batch):
                firsts[piece.partition] = piece.batch.time.item(0)
        return firsts

    def _heads(self, stretches: Stretches) -> list[Read]:
        heads = {partition: stretch[:_FIRST_MESSAGES] for partition, stretch in stretches.items()}
        return list(self._source.read(heads, self._budget.newest_seconds))

    def _extent(self, *feeds: Feed) -> Stretches:
        return {
            partition: stretch
            for name, topic in self._topics.items()
            if self._run_config.topics[name].feeds.intersection(feeds)
            for partition, stretch in topic.extent.items()
        }

    def _decoded(self, reads: Iterable[Read]) -> Iterator[DecodedMessages]:
        earlier = {partition: list(done) for partition, done in self._tallied.items()}

        def run_of(read: Read) -> tuple[Partition, int, bool]:
            tallied = any(read.message.offset in done for done in earlier.get(read.partition, ()))
            return read.partition, read.at, tallied

        for (partition, read_at, tallied), run in groupby(reads, run_of):
            decoder = self._run_config.topics[partition.topic].decoder
            unread = [read.message for read in run]
            for messages, batch, rows in in_parts(
                decoder.decode, unread, self._budget.schema_seconds
            ):
                self._mark(partition, messages, len(earlier.get(partition, ())))
                yield DecodedMessages(partition, read_at, tallied, messages, batch, rows)

    def _tally(self, decoded: DecodedMessages, just_arrived: bool = False) -> TimedRows:
        """Count messages in their topic's figures, once however many steps read them."""
        partition, read_at, is_tallied, messages, batch, rows = decoded
        source = np.arange(len(messages)).repeat(rows)
        timestamps = timestamps_of(messages)
        came = arrivals(timestamps, np.zeros_like(rows), np.full_like(rows, read_at), 0)
        events = np.flatnonzero(batch.kind < Kind.REJECT)
        eventful, firsts = np.unique(source[events], return_index=True)
        if not is_tallied:
            topic = self._topics[partition.topic]
            topic.decoding.note(partition, messages, batch, rows)
            times, watched_at = batch.time[events[firsts]], read_at if just_arrived else None
            topic.clocks.note(times, timestamps[eventful], came.latest[eventful], watched_at)
        arrived = np.where(came.arrival > 0, came.arrival, read_at)[source]
        is_own = live_bounds(came.latest[source]).believes(batch.time)
        batch = replace(batch, time=np.where(is_own, batch.time, arrived))
        decoder = self._run_config.topics[partition.topic].decoder
        ids = partial(decoder.ids, [messages[place] for place in eventful])
        return TimedRows(partition, batch, ids, arrived)

    def _mark(self, partition: Partition, messages: list[Message], step: int) -> None:
        done = self._tallied[partition]
        start = done[step].start if done[step:] else messages[0].offset
        done[step:] = [range(start, messages[-1].offset + 1)]


def in_parts(
    read: Callable[[list[Message]], tuple[T, Sized, Unavailable | None]],
    messages: list[Message],
    schema_seconds: float,
) -> Iterator[tuple[list[Message], T, Any]]:
    """Read as many at a time as the decoder likes, and wait a while for any schema."""
    deadline = time.monotonic() + schema_seconds
    while messages:
        result, each, held_by = read(messages)
        if len(each):
            yield messages[: len(each)], result, each
            messages = messages[len(each) :]
            deadline = time.monotonic() + schema_seconds
        elif held_by and time.monotonic() > deadline:
            raise held_by
        else:
            time.sleep(0.05)
