"""Kafka's four codecs, each of which stops at a limit. A few kilobytes can stand for gigabytes."""

import gzip
import io
from collections.abc import Iterator
from typing import Any

import cramjam
import lz4.frame
import zstandard

from monitor.decode.json_text import LARGEST_BATCH

_LZ4_BEST_RATIO = 256
_XERIAL, _XERIAL_HEADER = b"\x82SNAPPY\0", 16


class TooLarge(Exception):
    """A batch would take more memory than its limit."""


def gzip_decode(data: bytes) -> bytes:
    return _read(gzip.open(io.BytesIO(data)))


def lz4_decode(data: bytes) -> bytes:
    """In one call, since opening a stream costs more than a small batch does."""
    room = min(_LZ4_BEST_RATIO * len(data), LARGEST_BATCH + 1)
    inflated, _, _ = lz4.frame.decompress_chunk(
        lz4.frame.create_decompression_context(), data, room
    )
    if len(inflated) > LARGEST_BATCH:
        raise TooLarge
    return bytes(inflated)


def zstd_decode(data: bytes) -> bytes:
    return _read(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True))


def snappy_decode(data: bytes) -> bytes:
    blocks = list(_xerial_blocks(data)) if data.startswith(_XERIAL) else [data]
    if sum(map(cramjam.snappy.decompress_raw_len, blocks)) > LARGEST_BATCH:
        raise TooLarge
    return b"".join(map(bytes, map(cramjam.snappy.decompress_raw, blocks)))


def _xerial_blocks(data: bytes) -> Iterator[bytes]:
    """Java's clients cut the data into blocks, each after its length."""
    stream = io.BytesIO(data[_XERIAL_HEADER:])
    while length := stream.read(4):
        yield stream.read(int.from_bytes(length))


def _read(stream: Any) -> bytes:
    inflated = io.BytesIO()
    with stream:
        while block := stream.read(1 << 16):
            inflated.write(block)
            if inflated.tell() > LARGEST_BATCH:
                raise TooLarge
    return inflated.getvalue()
