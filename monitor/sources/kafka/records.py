"""Takes the place of kafka-python's unpacking of fetches, which has no bound and is slow.

A consumer that is `bounded` gives `Message`s, in whole batches, and counts `max_records` in bytes.
A batch that is too large gives one message that stands for it.
"""

from bisect import bisect_left
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record import default_records, legacy_records
from kafka.record.util import decode_varint

from monitor.decode.decoder import Message, Skipped
from monitor.decode.json_text import LARGEST_BATCH, LARGEST_MESSAGE
from monitor.sources.kafka import inflating
from monitor.sources.kafka.epochs import position_of
from monitor.sources.kafka.inflating import TooLarge

POLL_BYTES = 1 << 20
_OBJECT_BYTES = 100  # A message or a header takes this much memory, however short it is.
# This table decodes the varints of one or two bytes.
_SHORT = [(n >> 1) ^ -(n & 1) for n in range(1 << 14)]


def bounded(consumer: KafkaConsumer) -> KafkaConsumer:
    for module in default_records, legacy_records:
        for name in "gzip_decode", "snappy_decode", "lz4_decode", "zstd_decode":
            setattr(module, name, getattr(inflating, name))
    fetcher = consumer._fetcher
    append = fetcher._append

    def append_bytes(drained: Any, part: _Fetch, *limits: Any) -> int:
        # Otherwise a fetch without records would wipe the position's epoch.
        part.leader_epoch = position_of(consumer, part.topic_partition).leader_epoch
        before = part.bytes_read
        append(drained, part, *limits)
        size = part.bytes_read - before
        fetcher.bytes_read += size
        return size

    fetcher.PartitionRecords, fetcher._append, fetcher.bytes_read = _Fetch, append_bytes, 0
    return consumer


def bytes_read(consumer: KafkaConsumer) -> int:
    """About how much memory all the messages that it has given would take."""
    return int(consumer._fetcher.bytes_read)


class _Fetch(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What one fetch brought of one partition."""

    bytes_read: int

    def __init__(self, offset: int, partition: Any, batches: Any, **options: Any) -> None:
        super().__init__(offset, partition, batches, **options)
        self._batches = batches

    def take(self, _: int) -> list[Message]:
        """One batch, so that a partition that is paused keeps nothing inflated."""
        messages: list[Message] = []
        if (batch := self._batches.next_batch()) is not None:
            if self.check_crcs and not batch.validate_crc():
                raise CorruptRecordError(f"{self._place(batch)} fails its checksum")
            if self._is_committed_data(batch):
                messages, size = self._unpack(batch)
                self.bytes_read += size
                del messages[: bisect_left(messages, self.fetch_offset, key=attrgetter("offset"))]
            self.next_fetch_offset = max(self.fetch_offset, _last_offset(batch) + 1)
        if not self._batches.has_next():
            self.drain()
        return messages

    def _is_committed_data(self, batch: Any) -> bool:
        if batch.magic < 2:
            return True
        self.leader_epoch = batch.leader_epoch
        if batch.has_producer_id():
            self._consume_aborted_transactions_up_to(batch.last_offset)
            # The cleaner of a compacted topic leaves control batches that have lost their marker.
            if batch.records_count and self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
        return not (batch.is_control_batch or self._is_batch_aborted(batch))

    def _unpack(self, batch: Any) -> tuple[list[Message], int]:
        """With the bytes that they take in memory."""
        try:
            return _messages(batch) if batch.magic >= 2 else _old_messages(batch)
        except TooLarge:
            return [self._stand_in(batch)], _OBJECT_BYTES
        except (ValueError, IndexError) as error:
            raise CorruptRecordError(f"{self._place(batch)} is malformed: {error}") from None

    def _stand_in(self, batch: Any) -> Message:
        if batch.magic < 2:  # An old batch tells neither its count nor where it begins.
            return Message(batch.base_offset, -1, None, oversize=True, skipped=Skipped())
        offset = max(batch.base_offset, self.fetch_offset)
        skipped = Skipped(batch.records_count, batch.max_timestamp)
        first = batch.max_timestamp if batch.timestamp_type else batch.first_timestamp
        return Message(offset, first, None, oversize=True, skipped=skipped)

    def _place(self, batch: Any) -> str:
        topic, number = self.topic_partition
        return f"the batch in topic {topic}, partition {number}, at offset {batch.base_offset}"


def _last_offset(batch: Any) -> int:
    """The old formats give a batch the offset of its last message."""
    return int(batch.last_offset if batch.magic >= 2 else batch.base_offset)


def _messages(batch: Any) -> tuple[list[Message], int]:
    """Each record is: length, attributes, timestamp and offset deltas, key, value, headers.

    Numbers are zigzag varints. Their usual lengths are read in line, since calls cost most.
    """
    batch._maybe_uncompress()
    data, at = bytes(batch._buffer), batch._pos
    room = LARGEST_BATCH - len(data) - _OBJECT_BYTES * batch.records_count
    if room < 0:
        raise TooLarge
    base, first, by_broker = batch.base_offset, batch.first_timestamp, batch.timestamp_type
    messages, short = [], _SHORT
    for _ in range(batch.records_count):
        while data[at] > 127:
            at += 1
        at += 2
        low = data[at]
        if low < 128:
            delay, at = short[low], at + 1
        else:
            delay, at = _varint(data, at)
        low = data[at]
        if low < 128:
            place, at = short[low], at + 1
        elif data[at + 1] < 128:
            place, at = short[low - 128 + (data[at + 1] << 7)], at + 2
        else:
            place, at = _varint(data, at)
        low = data[at]
        if low < 128:
            length, at = short[low], at + 1
        else:
            length, at = _varint(data, at)
        key = value = None
        if length >= 0:
            key, at = data[at : at + length], at + length
        low = data[at]
        if low < 128:
            length, at = short[low], at + 1
        elif data[at + 1] < 128:
            length, at = short[low - 128 + (data[at + 1] << 7)], at + 2
        else:
            length, at = _varint(data, at)
        if length >= 0:
            value, at = data[at : at + length], at + length
        timestamp = batch.max_timestamp if by_broker else first + delay
        message = Message(base + place, timestamp, value, key)
        if data[at]:
            count, at = _varint(data, at)
            room -= _OBJECT_BYTES * abs(count)
            if room < 0:
                raise TooLarge
            message.headers, at = _headers(data, at, count)
        else:
            at += 1
        if length > LARGEST_MESSAGE:
            message.value, message.oversize = None, True
        messages.append(message)
    if at != len(data):
        raise ValueError("its records do not fill it")
    return messages, LARGEST_BATCH - room


def _varint(data: bytes, at: int) -> tuple[int, int]:
    low = data[at]
    if low < 128:
        return _SHORT[low], at + 1
    high = data[at + 1]
    if high < 128:
        return _SHORT[low - 128 + (high << 7)], at + 2
    top = data[at + 2]
    if top < 128:
        number = low - 128 + (high - 128 << 7) + (top << 14)
        return (number >> 1) ^ -(number & 1), at + 3
    return decode_varint(data, at)  # type: ignore[no-any-return]


def _bytes(data: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = _varint(data, at)
    return (None, at) if length < 0 else (data[at : at + length], at + length)


def _headers(data: bytes, at: int, count: int) -> tuple[tuple[tuple[str, bytes | None], ...], int]:
    headers = []
    for _ in range(count):
        name, at = _bytes(data, at)
        value, at = _bytes(data, at)
        headers.append(((name or b"").decode(errors="replace"), value))
    return tuple(headers), at


def _old_messages(batch: Any) -> tuple[list[Message], int]:
    """Unpack a batch in a format from before Kafka 0.11."""
    messages = []
    for record in batch:
        oversize = len(record.value or b"") > LARGEST_MESSAGE
        value = None if oversize else record.value
        messages.append(
            Message(record.offset, record.timestamp or -1, value, record.key, (), oversize)
        )
    return messages, sum(_OBJECT_BYTES + len(m.value or b"") + len(m.key or b"") for m in messages)
