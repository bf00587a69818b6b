"""The engine's view of its stored state. CONTRIBUTING.md describes the keys and values."""

from collections.abc import Sequence
from typing import Protocol, TypeVar, cast

import msgspec
import numpy as np

from monitor.stats.arrays import Rows

T = TypeVar("T")

Changes = dict[bytes, bytes | None]  # None deletes a key, and if it ends in /, all under it
PAGE_ROWS = 256

encode = msgspec.msgpack.Encoder(enc_hook=lambda a: (a.dtype.str, a.shape, a.tobytes())).encode


class Store(Protocol):
    def read(self, keys: list[bytes]) -> Sequence[bytes | None]:
        """The values as of the last changes written."""


class Extent(msgspec.Struct):
    """The numbers of the rows that a log holds."""

    start: int = 0
    end: int = 0


class StateError(Exception):
    """The stored state cannot be read or written."""


class DamagedState(StateError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"the state is damaged ({cause}); restore it from a backup or a replica")


def decode(value: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(value, type=kind, dec_hook=_array)
    except msgspec.DecodeError as error:
        raise DamagedState(error) from error


def _array(_: type, stored: tuple[str, list[int], bytes]) -> Rows:
    dtype, shape, data = stored
    return np.frombuffer(data, dtype).reshape(shape)


def fetch(store: Store, key: bytes) -> bytes:
    return fetch_all(store, [key])[0]


def fetch_all(store: Store, keys: list[bytes]) -> list[bytes]:
    values = store.read(keys)
    if None in values:
        raise DamagedState(f"{keys[values.index(None)].decode()} is missing")
    return cast(list[bytes], values)


def erase(name: str, changes: Changes) -> None:
    """Delete what is stored under a name, and everything below it."""
    changes[name.encode()] = changes[f"{name}/".encode()] = None


def page_key(log: str, page: int) -> bytes:
    return f"{log}/{page:012}".encode()


def pages(start: int, end: int) -> range:
    """The pages that hold the rows from `start` up to `end`."""
    return range(start // PAGE_ROWS, -(-end // PAGE_ROWS))
