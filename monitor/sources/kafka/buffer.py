"""One partition's rows, between its reader and the merge."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.config.run_config import RunConfig
from monitor.engine.batch import Batch, Kind, Reason
from monitor.engine.rows import concat
from monitor.sources.kafka.poll import (
    ROW,
    Cursor,
    Delivery,
    Opening,
    Partition,
    Piece,
    Position,
    total_of,
)
from monitor.sources.kafka.positions import Timing
from monitor.sources.watermark import LOOKAHEAD, LatenessLearner, frontiers
from monitor.stats.arrays import Ints
from monitor.timespan import NEVER

OnReject = Callable[[Partition, int, Reason], None]


class Loss(NamedTuple):
    """A batch that was skipped, and the span of time that its events may be from."""

    offset: int
    messages: int | None
    since: int
    until: int


class PartitionBuffer:
    """Holds one partition's decoded rows until the merge takes them, and tracks its position.

    Only the first rows are laid out for the merge, so that a step costs what it takes.
    """

    def __init__(
        self, partition: Partition, run_config: RunConfig, position: Position, timing: Timing
    ) -> None:
        self.partition = partition
        self.topic = run_config.topics[partition.topic]
        self.position = position
        self.timing = timing  # The timing is that of the rows before the position.
        self.first_offset = position.offset
        self.confirmed = 0  # All that had reached the partition by this time has been received.
        self.is_all_here = False  # No more rows are to be waited for.
        # Reading goes on from here, once the gap has been reported.
        self.after_loss: Opening | None = None
        self.cursor = Cursor(position, timing.arrival)  # The cursor stands after the last row.
        # These are the arrival and own time of the last row that has an own time.
        self.newest = 0, NEVER
        self.batch = Batch.concat([])
        self.rows = np.empty(0, ROW)
        self.learner = timing.learner  # This learner has seen every row that is laid out.
        self._run_config = run_config
        self._frontiers: Ints = np.empty(0, np.int64)
        self._queued: deque[Piece] = deque()
        self._has_more = False  # The reader has fetched messages that it has yet to decode.
        self._skipped: dict[int, tuple[int | None, int]] = {}

    @property
    def held(self) -> int:
        return len(self.rows) + sum(len(piece.rows) for piece in self._queued)

    @property
    def is_empty(self) -> bool:
        return not (len(self.rows) or self._queued or self._has_more)

    @property
    def is_at_end(self) -> bool:
        return self.is_all_here and not self._queued

    @property
    def in_sight(self) -> int:
        """The number of rows whose frontier no unread row can change."""
        return len(self.rows) if self.is_at_end else max(0, len(self.rows) - LOOKAHEAD)

    @property
    def first_time(self) -> int | None:
        """The first own time among the rows, or failing that the first arrival."""
        own = self.rows["own"]
        times = own[own < NEVER][:1].tolist() or self.rows["logged"][:1].tolist()
        return times[0] if any(times) else None

    def skip_to(self, opening: Opening) -> None:
        if untold := self.after_loss:  # Retention has moved on again.
            lost = total_of([untold.offsets_lost, opening.offsets_lost])
            opening = opening._replace(offsets_lost=lost)
        self.after_loss = opening

    def receive(self, delivery: Delivery, on_reject: OnReject) -> None:
        self.cursor, self.confirmed = delivery.cursor, delivery.confirmed
        self._has_more = delivery.has_more
        self.is_all_here = delivery.ended and not delivery.has_more
        self._skipped |= delivery.skipped
        for batch, rows, messages in delivery.pieces:
            self.timing.density.note(messages, batch.kind)
            rejects = np.flatnonzero(batch.kind == Kind.REJECT)
            offsets, reasons = rows["offset"][rejects].tolist(), batch.label[rejects].tolist()
            for offset, reason in zip(offsets, reasons, strict=True):
                on_reject(self.partition, offset, Reason(reason))
            dated = np.flatnonzero(rows["own"] < NEVER)
            if len(dated):
                last = rows[dated[-1]]
                self.newest = int(last["arrival"]), int(last["own"])
        self._queued += (piece for piece in delivery.pieces if len(piece.rows))
        self._move_position()

    def lay_out(self, wanted: int) -> None:
        """Bring at least so many rows in sight, if there are as many."""
        batches, rows = [self.batch], [self.rows]
        missing = wanted + LOOKAHEAD - len(self.rows)
        while self._queued and missing > 0:
            piece = self._queued.popleft()
            batches.append(piece.batch)
            rows.append(piece.rows)
            missing -= len(piece.rows)
        self.batch, self.rows = Batch.concat(batches), concat(rows)

    def frontiers(self, history_until: int) -> Ints:
        """Give the frontier of each row in sight."""
        if len(self._frontiers) < len(self.rows):
            self.learner = self.timing.learner.copy()
            lateness = self._learn(self.learner, len(self.rows), history_until)
            own, logged = self.rows["own"], self.rows["logged"]
            self._frontiers = frontiers(own, logged, lateness, self._run_config.lateness)
        return self._frontiers[: self.in_sight]

    def losses(self, count: int) -> list[Loss]:
        """The skipped batches among the rows that are about to be taken."""
        losses = []
        for offset in list(self._skipped):
            places = np.flatnonzero(self.rows["offset"][:count] == offset)
            if len(places):
                place = places[0]
                messages, last = self._skipped.pop(offset)
                until = max(last, int(self.rows["arrival"][place]))
                losses.append(Loss(offset, messages, int(self._frontiers[place]), until))
        return losses

    def take(self, count: int, history_until: int) -> Batch:
        self._learn(self.timing.learner, count, history_until)
        taken = replace(self.batch[:count], watermark=self._frontiers[:count])
        # A view would keep the rows that are gone.
        left = np.arange(count, len(self.rows)) if 2 * count > len(self.rows) else np.s_[count:]
        self.batch, self.rows = self.batch[left], self.rows[left]
        self._frontiers = self._frontiers[left]
        self._move_position()
        return taken

    def _learn(self, learner: LatenessLearner, count: int, history_until: int) -> Ints:
        least = self._run_config.lateness
        if not self._run_config.learns_lateness:
            return np.full(count, least)
        own, arrival = self.rows["own"][:count], self.rows["arrival"][:count]
        delay = np.where(own < history_until, 0, arrival - own)
        return np.maximum(learner.learn(arrival, delay), least)

    def _move_position(self) -> None:
        if self.after_loss:
            return
        rows = self._queued[0].rows if self._queued and not len(self.rows) else self.rows
        self.position, self.timing.arrival = self.cursor
        if len(rows):
            first = rows[0]
            self.timing.arrival = int(first["logged"])
            self.position = replace(
                self.position, offset=int(first["offset"]), row=int(first["row"])
            )
