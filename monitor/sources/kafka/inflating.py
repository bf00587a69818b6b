"""Kafka's four codecs, each of which stops at a limit. A few kilobytes can stand for gigabytes."""

import gzip
import io
from collections.abc import Iterator
from typing import Any

import cramjam
import lz4.frame
import zstandard

from monitor.decode.json_text import LARGEST_BATCH

_SMALL_BATCH = 1 << 16
_XERIAL, _XERIAL_HEADER = b"\x82SNAPPY\0", 16


class TooLarge(Exception):
    """A batch would take more memory than its limit."""


def gzip_decode(data: bytes) -> bytes:
    return _read(gzip.open(io.BytesIO(data)))


def lz4_decode(data: bytes) -> bytes:
    """A small batch takes one call, which costs less than opening a stream."""
    context = lz4.frame.create_decompression_context()
    inflated, read, is_whole = lz4.frame.decompress_chunk(context, data, _SMALL_BATCH)
    if is_whole and read == len(data):
        return bytes(inflated)
    return _read(lz4.frame.open(io.BytesIO(data)))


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
