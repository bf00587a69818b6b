"""Merges the partitions into one stream of batches, and moves the watermark."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.config.run_config import RunConfig
from monitor.engine.batch import Batch, Gap, Stamp
from monitor.sources.bounds import TimeBounds
from monitor.sources.handover import Handover
from monitor.sources.kafka import gaps
from monitor.sources.kafka.backlog import FEWEST_WANTED
from monitor.sources.kafka.buffer import OnReject, PartitionBuffer
from monitor.sources.kafka.poll import Cursor, Partition, PollRequest, PollResult, Position
from monitor.sources.kafka.positions import Timing, Timings
from monitor.sources.watermark import LOOKAHEAD
from monitor.timespan import DAY, HOUR, NEVER, SECOND

_BATCH = 160_000  # This counts the rows of all partitions. Each model has a fixed cost in a batch.
_IN_FLIGHT = 2 * SECOND  # Live rows wait this long, so that they merge as they would in a backlog.
_PROBATION = 10 * SECOND


class Release(NamedTuple):
    """What the merge hands to the engine, which must take the parts in this order."""

    gaps: list[Gap]
    batch: Batch
    watermark: int


class Merge:
    """Takes rows in the order of their (frontier, topic, partition).

    A partition with unread records vouches for its next row's frontier. One that was confirmed at
    its end vouches for the time of that, less its topic's lateness. The watermark is the lowest of
    these, so it passes no partition that has, or may have, earlier records.
    """

    def __init__(
        self,
        run_config: RunConfig,
        positions: Mapping[Partition, Position],
        timings: Timings,
        watermark: int | None,
        on_reject: OnReject,
        handover: Handover | None = None,
    ) -> None:
        self._handover = handover
        self.watermark = watermark
        self.lateness = dict.fromkeys(run_config.topics, run_config.lateness)
        self.current_at = 0  # The watermark has caught up with this wall time.
        self.began = NEVER  # The first survey was at this time.
        self.schema_trouble = ""  # This says why a message cannot be decoded, beyond a short wait.
        self._surveyed = 0
        # In these buffers, rows came or went since the last request.
        self._moving: set[PartitionBuffer] = set()
        self._history_until = timings.history_until
        self._run_config = run_config
        self._on_reject = on_reject
        self._buffers = {
            p: PartitionBuffer(p, run_config, position, timings.partitions.get(p) or Timing())
            for p, position in sorted(positions.items())
        }
        self._proven_time = timings.proven_time or watermark or 0
        self._usual_leap = 7 * DAY if watermark is None else HOUR

    @property
    def _taking_over(self) -> Handover | None:
        """The handover, until the first start after an import is through."""
        return self._handover if self._handover and not self._handover.begun else None

    @property
    def has_caught_up(self) -> bool:
        """All that the topics held at the start has been released."""
        return self.current_at >= self.began

    def positions(self) -> dict[Partition, Position]:
        return {partition: buffer.position for partition, buffer in self._buffers.items()}

    def timings(self) -> Timings:
        partitions = {partition: buffer.timing for partition, buffer in self._buffers.items()}
        return Timings(partitions, self._history_until, self._proven_time)

    def cursors(self) -> dict[Partition, Cursor]:
        return {partition: buffer.cursor for partition, buffer in self._buffers.items()}

    def request(self, now: int) -> PollRequest:
        moving, self._moving = self._moving, set()
        return PollRequest(
            now,
            held={partition: buffer.held for partition, buffer in self._buffers.items()},
            is_behind=not all(buffer.is_all_here for buffer in moving),
            watermark=self.watermark,
            imported_until=self._taking_over.read_from if self._taking_over else None,
        )

    def accept(self, result: PollResult, now: int) -> list[Gap]:
        """Gives gaps that no position remembers, so the engine must have them before a save."""
        survey, found = result.survey, list[Gap]()
        if self.watermark is not None and not self._taking_over:
            found += gaps.of_new_topics(self._run_config, survey, self.watermark)
        for partition in survey.closed:
            del self._buffers[partition]
        for partition, opening in survey.opened.items():
            if opening.loss:
                self._buffers[partition].skip_to(opening)
            else:
                buffer = PartitionBuffer(partition, self._run_config, opening.position, Timing())
                self._buffers[partition] = buffer
        if survey.opened:
            self._buffers = dict(sorted(self._buffers.items()))
        for partition, delivery in result.deliveries.items():
            self._buffers[partition].receive(delivery, self._on_reject)
            if delivery.pieces:
                self._moving.add(self._buffers[partition])
        found += gaps.of_closed_partitions(self._buffers.values(), survey, now)
        if survey.surveyed:
            self._surveyed, self.began = survey.surveyed, min(self.began, survey.surveyed)
            self.schema_trouble = result.schema_trouble
        return found

    def release(self, now: int) -> Release | None:
        """The rows that nothing unread can precede, and the watermark after them."""
        if not self._surveyed:
            return None
        buffers = list(self._buffers.values())
        for buffer in buffers:
            buffer.lay_out(max(_BATCH // len(buffers), FEWEST_WANTED))
        if self.watermark is None or self.watermark > now or self._taking_over:
            if not all(buffer.in_sight or buffer.is_at_end for buffer in buffers):
                return None
            is_first = self.watermark is None or self._taking_over
            return self._start(buffers) if is_first else self._rewind(buffers)
        if found := list(gaps.of_lost_records(buffers, self._surveyed)):
            return Release(found, Batch.concat([]), self.watermark)
        if any(buffer.after_loss for buffer in buffers):
            return None
        return self._advance(buffers, self.watermark)

    def _advance(self, buffers: list[PartitionBuffer], watermark: int) -> Release:
        frontiers = [buffer.frontiers(self._history_until) for buffer in buffers]
        lateness = self._renew_lateness(buffers)
        self._prove_time(buffers)
        by_clock = min(self._proven_time - lateness, *map(self._vouched_at_end, buffers))
        # The limit is the furthest (frontier, buffer) that may go. Buffer -1 excludes the frontier.
        limit = max(by_clock, watermark) - min(_IN_FLIGHT, self._run_config.lateness), -1
        vouched = by_clock
        for order, (buffer, known) in enumerate(zip(buffers, frontiers, strict=True)):
            if not (buffer.is_at_end and buffer.confirmed):
                last = int(known[-1]) if len(known) else -NEVER
                limit, vouched = min(limit, (last, order)), min(vouched, last)
        if sum(map(len, frontiers)) > _BATCH:
            last = int(np.partition(np.concatenate(frontiers), _BATCH)[_BATCH])
            limit, vouched = min(limit, (last, len(buffers))), min(vouched, last)
        parts, found = [], list[Gap]()
        for order, (buffer, known) in enumerate(zip(buffers, frontiers, strict=True)):
            if count := int(known.searchsorted(limit[0], "right" if order <= limit[1] else "left")):
                for loss in buffer.losses(count):
                    found += gaps.of_skipped_batch(loss, buffer, buffers)
                parts.append(buffer.take(count, self._history_until))
                self._moving.add(buffer)
        batch = Batch.concat(parts)
        batch = batch[np.argsort(batch.watermark, kind="stable")]
        if self._handover:
            batch = self._handover.unseen(batch, self._run_config.settings)
        batch = self._at_watermark(batch, watermark)
        self.watermark = max(watermark, vouched)
        self.current_at = max(self.current_at, vouched + lateness)
        if self.has_caught_up:
            self._history_until = 0
        return Release(found, batch, self.watermark)

    def _at_watermark(self, batch: Batch, watermark: int) -> Batch:
        """Put no row before the watermark but by an own time that could mean something there."""
        np.maximum(batch.watermark, watermark, out=batch.watermark)
        forgotten = batch.watermark - 365 * DAY - 2 * self._run_config.settings.longest_wait
        batch = TimeBounds(earliest=forgotten).enforce(batch, stand_in=batch.watermark)
        # An arrival that stands in for an own time may also be behind the watermark.
        np.maximum(batch.time, batch.watermark, out=batch.time, where=batch.stamp != Stamp.OWN)
        return batch

    def _renew_lateness(self, buffers: list[PartitionBuffer]) -> int:
        """A topic is as late as its latest partition. Gives that of the latest topic."""
        self.lateness = dict.fromkeys(self.lateness, self._run_config.lateness)
        if self._run_config.learns_lateness:
            for buffer in buffers:
                topic, learned = buffer.partition.topic, buffer.learner.lateness(self._surveyed)
                self.lateness[topic] = max(self.lateness[topic], learned)
        return max(self.lateness.values())

    def _vouched_at_end(self, buffer: PartitionBuffer) -> int:
        if not (buffer.is_at_end and buffer.confirmed):
            return NEVER
        vouched = buffer.confirmed - self.lateness[buffer.partition.topic]
        arrival, own = buffer.newest
        # The reader may overtake a producer that is still sending history.
        has_just_come = arrival > buffer.confirmed - self._run_config.lateness
        return min(vouched, own) if has_just_come and own < self._history_until else vouched

    def _prove_time(self, buffers: list[PartitionBuffer]) -> None:
        """At a start, a host's clock that is far past all that is known has first to stay there."""
        known = max(self._proven_time, *(buffer.cursor.arrival for buffer in buffers))
        leapt = 0 < known < self.began - self._usual_leap
        on_probation = leapt and self._surveyed < self.began + _PROBATION
        self._proven_time = known if on_probation else self._surveyed

    def _start(self, buffers: list[PartitionBuffer]) -> Release:
        """Begin before the earliest row, now that every partition has shown its first."""
        now = self._surveyed
        firsts = np.concatenate([buffer.rows[:LOOKAHEAD] for buffer in buffers])
        self._history_until = int(firsts["logged"].min(where=firsts["logged"] > 0, initial=now))
        handover = self._taking_over
        if handover and self.watermark is not None:
            handover.begun = True
            found = list(gaps.after_import(handover, buffers, now))
            return Release(found, Batch.concat([]), self.watermark)
        earliest = int(firsts["own"].min(initial=self._history_until))
        self.watermark = earliest - self._run_config.lateness
        from_earliest = self._run_config.kafka.start == "earliest"
        found = list(gaps.at_first_start(self._run_config, buffers, now)) if from_earliest else []
        return Release(found, Batch.concat([]), self.watermark)

    def _rewind(self, buffers: list[PartitionBuffer]) -> Release | None:
        """The watermark is ahead of the host's clock. The unread events tell which is wrong."""
        firsts = np.concatenate([buffer.rows[:LOOKAHEAD] for buffer in buffers])
        agreeing = firsts["arrival"][(firsts["own"] < NEVER) & (firsts["arrival"] > 0)]
        if 2 * len(agreeing) <= len(firsts):
            return None
        earliest = min(int(agreeing.min()), self._surveyed)
        self.watermark = earliest - self._renew_lateness(buffers)
        return Release([], Batch.concat([]), self.watermark)
