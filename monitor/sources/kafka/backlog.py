"""A reader's messages, from when they are fetched until they are decoded to rows."""

from collections import deque
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from monitor.config.run_config import Topic
from monitor.decode.decoder import Decoder, Pending, Unavailable, timestamps_of
from monitor.engine.batch import Batch, Kind, Stamp
from monitor.sources.bounds import has_own_time
from monitor.sources.kafka.poll import (
    ROW,
    Cursor,
    Delivery,
    Fetched,
    Message,
    Partition,
    Piece,
    PollResult,
    Position,
)
from monitor.sources.watermark import LOOKAHEAD, WITNESSES, arrivals, live_bounds
from monitor.stats.arrays import Ints
from monitor.timespan import MILLISECOND, NEVER

FEWEST_WANTED = 100  # Each partition that gives any rows has a fixed cost.
_PLENTY = 20_000  # rows of a partition
_MESSAGE_OVERHEAD = 300  # bytes
_DECODE_BYTES, _DECODE_MESSAGES = 1 << 20, 5000
# These limits hold for all partitions and readers together.
_FETCHED_BYTES, _WANTED_ROWS, _RESERVE_ROWS = 32 << 20, 600_000, 400_000
_MESSAGE = np.dtype([(name, int) for name in ("timestamp", "bytes", "absent_at", "read_at")])


class Backlog:
    """One partition's fetched messages, which are decoded only as their rows are needed.

    Rows may take far more memory than messages. If a message has more rows than there is room for,
    it is decoded again later for the rest.
    """

    def __init__(self, cursor: Cursor) -> None:
        position, self.arrival = cursor
        self.confirmed, self.ended = 0, False
        self.epoch = position.epoch
        self.held = 0  # So many decoded rows have not reached the engine.
        self._topic_id, self._read_to = position.topic_id, position.offset
        # The message at this offset has already given so many rows.
        self._cut = position.offset, position.row
        self._messages: list[Message] = []
        self._about = np.empty(0, _MESSAGE)
        self._rows_each = 1  # The last messages had so many rows each.
        self._pieces: list[Piece] = []
        self._skipped: dict[int, tuple[int | None, int]] = {}

    @property
    def is_empty(self) -> bool:
        return not (self._messages or self._pieces)

    @property
    def undelivered(self) -> int:
        return sum(len(piece.rows) for piece in self._pieces)

    @property
    def position(self) -> Position:
        offset = self._messages[0].offset if self._messages else self._read_to
        row = self._cut[1] if offset == self._cut[0] else 0
        return Position(self._topic_id, offset, row, self.epoch)

    def is_full(self, most_bytes: int) -> bool:
        return int(self._about["bytes"][:-WITNESSES].sum()) > most_bytes

    def receive(self, messages: list[Message], read_to: int, now: int) -> None:
        if messages:
            about = np.empty(len(messages), _MESSAGE)
            about["timestamp"] = timestamps_of(messages)
            about["bytes"] = [len(message.value or b"") + _MESSAGE_OVERHEAD for message in messages]
            about["absent_at"], about["read_at"] = self.confirmed, now
            self._about = np.concatenate([self._about, about])
            self._messages += messages
            self._skipped |= {
                m.offset: (m.skipped.messages, min(m.skipped.last_timestamp * MILLISECOND, now))
                for m in messages
                if m.skipped
            }
            self.ended = False
        self._read_to = read_to

    def to_decode(self, wanted: int) -> list[Message]:
        """The next messages, while fewer than `wanted` rows are in sight."""
        missing = wanted + LOOKAHEAD - self.held
        witnessed = len(self._messages) - (0 if self.ended else WITNESSES)
        if missing <= 0 or witnessed <= 0:
            return []
        fitting = 1 + int(self._about["bytes"].cumsum().searchsorted(_DECODE_BYTES))
        enough = -(-max(missing, LOOKAHEAD) // self._rows_each)
        return self._messages[: min(witnessed, fitting, enough)]

    def append(self, batch: Batch, counts: Ints, most: int) -> None:
        """Give places and times to the rows of the first messages, or to `most` of them."""
        self._rows_each = max(1, len(batch) // len(counts))
        ends, had = counts.cumsum(), self.position.row
        kept = np.arange(had, min(len(batch), had + most))
        whole = int(ends.searchsorted(had + most, "right"))
        message, batch = np.arange(len(counts)).repeat(counts)[kept], batch[had : had + most]
        about = self._about[: whole + 1 + WITNESSES]
        came = arrivals(about["timestamp"], about["absent_at"], about["read_at"], self.arrival)
        rows = np.empty(len(batch), ROW)
        rows["offset"] = np.array([each.offset for each in self._messages[: whole + 1]])[message]
        rows["row"] = kept - (ends - counts)[message]
        rows["logged"], rows["arrival"] = came.logged[message], came.arrival[message]
        batch = live_bounds(came.latest[message]).enforce(batch, stand_in=rows["arrival"])
        batch.stamp[(batch.stamp == Stamp.FUTURE) & ~came.known[message]] = Stamp.GUESSED
        rows["own"] = np.where(has_own_time(batch), batch.time, NEVER)
        np.copyto(batch.time, rows["arrival"], where=batch.kind >= Kind.REJECT)
        if 2 * len(batch) < counts.sum():
            # A view would keep the rows that were cut off.
            batch = batch[np.arange(len(batch))].compact()
        self._pieces.append(Piece(batch, rows, whole))
        self.held += len(rows)
        if len(rows) and message[-1] == whole:
            self._cut = int(rows["offset"][-1]), int(rows["row"][-1]) + 1
        self.arrival = int(came.logged[message[-1:].max(initial=whole - 1)])
        self._about = self._about[whole:]
        del self._messages[:whole]

    def deliver(self) -> Delivery:
        pieces, skipped, self._pieces, self._skipped = self._pieces, self._skipped, [], {}
        cursor = Cursor(self.position, self.arrival)
        return Delivery(pieces, skipped, cursor, bool(self._messages), self.ended, self.confirmed)


class Room:
    """How many rows of each partition may be held between the decoder and the engine.

    Each has its share. One that has used that up within one message is likely to be the next in
    line again, so it may also have what is left of a reserve, and need not decode it many times.
    """

    def __init__(self, backlogs: list[Backlog], readers: int) -> None:
        self.wanted = max(_WANTED_ROWS // (len(backlogs) * readers or 1), FEWEST_WANTED)
        self._share = self.wanted + max(self.wanted, 2 * LOOKAHEAD)
        beyond = sum(max(0, backlog.held - self._share) for backlog in backlogs)
        self._reserve = _RESERVE_ROWS // readers - beyond

    def grant(self, backlog: Backlog, rows: int) -> int:
        own, had = self._share - backlog.held, backlog.position.row
        beyond = max(0, min(rows - had - own, self._reserve)) if had else 0
        self._reserve -= beyond
        return own + beyond


class Backlogs:
    """Keeps a backlog for each of one reader's partitions, and decodes them round by round."""

    def __init__(
        self, topics: Mapping[str, Topic], cursors: Mapping[Partition, Cursor], readers: int
    ) -> None:
        self._topics = topics
        self._readers = readers
        self._backlogs = {partition: Backlog(cursor) for partition, cursor in cursors.items()}

    @property
    def begun(self) -> set[Partition]:
        """The partitions that have messages or rows here."""
        return {partition for partition, backlog in self._backlogs.items() if not backlog.is_empty}

    @property
    def full(self) -> set[Partition]:
        """While the merge may be waiting for one partition, those that have plenty can wait."""
        backlogs = self._backlogs
        share = _FETCHED_BYTES // (len(backlogs) * self._readers or 1)
        plenty = {p for p, backlog in backlogs.items() if backlog.held >= _PLENTY}
        is_wanting = any(not backlogs[p].ended for p in backlogs.keys() - plenty)
        full = {p for p, backlog in backlogs.items() if backlog.is_full(share)}
        return full | plenty if is_wanting else full

    def note_held(self, held: Mapping[Partition, int]) -> None:
        for partition, backlog in self._backlogs.items():
            backlog.held = held.get(partition, 0) + backlog.undelivered

    def decode(self, fetched: Fetched, now: int) -> PollResult:
        """Take a round in, and give as many rows as there is room for beside those held."""
        self._receive(fetched, now)
        trouble = self._decode_all()
        deliveries = {p: backlog.deliver() for p, backlog in self._backlogs.items()}
        return PollResult(fetched.survey, deliveries, trouble)

    def decode_ahead(self, fetched: Fetched, now: int) -> None:
        """Take in a round that nobody has asked for. Its rows go out with those of the next."""
        self._receive(fetched, now)
        self._decode_all()

    def _decode_all(self) -> str:
        backlogs = self._backlogs
        room = Room([*backlogs.values()], self._readers)
        trouble = ""
        for name, partitions in groupby(sorted(backlogs), lambda partition: partition.topic):
            waiting = deque(backlogs[partition] for partition in partitions)
            held_by = _decode(self._topics[name].decoder, waiting, room)
            if held_by and not isinstance(held_by, Pending):
                trouble = trouble or str(held_by)
        return trouble

    def _receive(self, fetched: Fetched, now: int) -> None:
        backlogs = self._backlogs
        for partition in fetched.survey.closed:
            del backlogs[partition]
        for partition in fetched.exhausted:
            backlogs[partition].confirmed, backlogs[partition].ended = 0, True
        for partition, (position, loss, _) in fetched.survey.opened.items():
            arrival = backlogs[partition].arrival if loss else 0
            backlogs[partition] = Backlog(Cursor(position, arrival))
        for partition, offset in fetched.read_to.items():
            backlogs[partition].receive(fetched.messages.get(partition, []), offset, now)
        for partition, epoch in fetched.epochs.items():
            backlogs[partition].epoch = epoch
        for partition, time in fetched.confirmed.items():
            backlogs[partition].confirmed, backlogs[partition].ended = time, True


def _decode(decoder: Decoder, waiting: deque[Backlog], room: Room) -> Unavailable | None:
    """Decode one topic's backlogs, and say why if a message cannot be decoded now.

    The backlogs share each call of the decoder, which costs as much as some hundreds of messages.
    """
    while chunks := _next_chunks(waiting, room.wanted):
        batch, counts, held_by = decoder.decode([m for _, chunk in chunks for m in chunk])
        for backlog, chunk in chunks:
            own, counts = counts[: len(chunk)], counts[len(chunk) :]
            if len(own):
                rows = int(own.sum())
                backlog.append(batch[:rows], own, room.grant(backlog, rows))
                batch = batch[rows:]
        if held_by:
            return held_by
        # These backlogs may want more.
        waiting.extendleft(backlog for backlog, _ in reversed(chunks))
    return None


def _next_chunks(waiting: deque[Backlog], wanted: int) -> list[tuple[Backlog, list[Message]]]:
    chunks, count = [], 0
    while waiting and count < _DECODE_MESSAGES:
        backlog = waiting.popleft()
        if chunk := backlog.to_decode(wanted):
            chunks.append((backlog, chunk))
            count += len(chunk)
    return chunks
