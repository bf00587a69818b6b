"""A stream as chunks of 1, 2, 4, ... blocks. A chunk of 2**k blocks is of scale k."""

from collections.abc import Iterable
from functools import reduce
from typing import Generic, Protocol, TypeVar

from msgspec import Struct, field

S = TypeVar("S")  # what is kept of a chunk's rows


class Gauge(Protocol[S]):
    def merge(self, first: S, second: S) -> S: ...

    def measure(self, sample: S) -> float:
        """How bad the rows look when pooled, on a scale whose noise does not depend on it."""


class Chunk(Struct, Generic[S], array_like=True, gc=False):
    sample: S
    value: float  # its measure, less the offset
    began: int
    ended: int
    noise: float = 0.0  # the variance of its value if the rows were independent
    offset: float = 0.0  # the part of its measure that is only the time of day or week


class Block(Struct, Generic[S], gc=False):
    chunk: Chunk[S]
    rows: int


class Pyramid(Struct, Generic[S]):
    """A binary counter, with one chunk for each 1 in the number of blocks, longest first."""

    blocks: int = 0
    chunks: list[Chunk[S]] = field(default_factory=list)

    def add(self, chunk: Chunk[S], gauge: Gauge[S]) -> list[Chunk[S]]:
        """The chunks that end with this block, by scale."""
        self.blocks = carry = self.blocks + 1
        closed = [chunk]
        while not carry & 1:
            first = self.chunks.pop()
            sample = gauge.merge(first.sample, chunk.sample)
            noise, offset = (first.noise + chunk.noise) / 4, (first.offset + chunk.offset) / 2
            value = gauge.measure(sample) - offset
            chunk = Chunk(sample, value, first.began, chunk.ended, noise, offset)
            closed.append(chunk)
            carry >>= 1
        self.chunks.append(chunk)
        return closed


def pooled(chunks: Iterable[Chunk[S]], gauge: Gauge[S]) -> S:
    """From the newest back, so that a long chunk is thinned only once."""
    samples = [chunk.sample for chunk in chunks]
    return reduce(lambda later, earlier: gauge.merge(earlier, later), reversed(samples))
