"""The unpacking of fetches, beside kafka-python's own."""

import random
import struct
import tracemalloc
from unittest.mock import Mock

import lz4.frame
import pytest
from kafka import TopicPartition
from kafka.codec import snappy_encode
from kafka.errors import CorruptRecordError
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from monitor.decode.decoder import Message, Skipped
from monitor.sources.kafka.inflating import lz4_decode, snappy_decode
from monitor.sources.kafka.records import bounded

NONE, GZIP, SNAPPY, LZ4, ZSTD = range(5)
LIMIT = 1 << 20


@pytest.fixture
def small_limit(monkeypatch):
    for module in "inflating", "records":
        monkeypatch.setattr(f"monitor.sources.kafka.{module}.LARGEST_BATCH", LIMIT)


def batch_of(messages, codec, magic=2):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 30)
    for message in messages:
        builder.append(message.timestamp, message.key, message.value, list(message.headers))
    builder.close()
    offset = messages[0 if magic == 2 else -1].offset
    data = bytes(builder.buffer())
    return struct.pack(">q", offset) + data[8:] if magic == 2 or codec else data


def unpacked(data, offset=0):
    """The messages, and where the next fetch would begin."""
    kind = bounded(Mock())._fetcher.PartitionRecords
    fetch, messages = kind(offset, TopicPartition("t", 0), MemoryRecords(data)), []
    while fetch:
        messages += fetch.take(1)
    return messages, fetch.next_fetch_offset


@pytest.mark.parametrize(
    ("codec", "magic"), [*((codec, 2) for codec in range(5)), *((codec, 1) for codec in range(4))]
)
def test_messages_come_out_as_they_went_in(codec, magic):
    rng = random.Random(codec)

    def some_bytes():
        return rng.choice([None, rng.randbytes(rng.choice([0, 1, 63, 64, 300, 8191, 8192]))])

    def message(offset):
        headers = tuple(("é" * n, some_bytes()) for n in range(rng.randrange(3) * (magic - 1)))
        timestamp = 10**12 + rng.choice([0, 1, -1, 64, -65, 10**4, -(10**11)])
        return Message(offset, timestamp, some_bytes(), some_bytes(), headers)

    messages = [message(offset) for offset in range(300)]
    assert unpacked(batch_of(messages, codec, magic), 7) == (messages[7:], 300)


def test_snappy_without_blocks():
    assert snappy_decode(snappy_encode(b"a" * 99, xerial_compatible=False)) == b"a" * 99


@pytest.mark.parametrize("codec", [GZIP, SNAPPY, LZ4, ZSTD])
def test_a_batch_that_inflates_too_far_is_skipped_without_being_inflated(codec, small_limit):
    large = [Message(n, 1000 + n, bytes(LIMIT)) for n in range(30)]
    after = Message(30, 2000, b"{}")
    data = batch_of(large, codec) + batch_of([after], codec)
    tracemalloc.start()
    found = unpacked(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ([Message(0, 1000, None, oversize=True, skipped=Skipped(30, 1029)), after], 31)
    assert peak < 10 * LIMIT


@pytest.mark.parametrize(
    ("messages", "magic"),
    [
        ([Message(n, 1, b"") for n in range(11_000)], 2),
        ([Message(0, 1, b"", headers=(("", None),) * 11_000)], 2),
        ([Message(0, 1, bytes(2 * LIMIT))], 1),
    ],
)
def test_so_are_countless_empty_messages_or_headers_and_an_old_format(messages, magic, small_limit):
    [message], offset = unpacked(batch_of(messages, GZIP, magic))
    assert message.skipped and offset == len(messages)


def test_a_damaged_batch_is_named():
    data = batch_of([Message(5, 1, b"{}")], NONE)
    with pytest.raises(CorruptRecordError, match="topic t, partition 0, at offset 5"):
        unpacked(data[:-2] + b"!\0")


@pytest.mark.parametrize("size", [500, 200_000])
def test_lz4_gives_every_frame_and_refuses_one_that_is_cut_off(size):
    frame = lz4.frame.compress(b"a" * size)
    assert lz4_decode(frame) == b"a" * size
    assert lz4_decode(frame + frame) == b"a" * 2 * size
    with pytest.raises(EOFError):
        lz4_decode(frame[:-4])
