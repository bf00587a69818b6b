"""The engine's view of its stored state. CONTRIBUTING.md describes the keys and values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, Generic, Protocol, TypeVar, cast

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


class Part(Protocol):
    def save(self, changes: Changes) -> None: ...


class Storage:
    """The store, and all that has changed since the last save.

    Whatever changes says so here, at the time. So a save visits nothing else, and no part of the
    engine needs a flag of its own.
    """

    def __init__(self, store: Store) -> None:
        self.read = store.read
        self._erased: Changes = {}
        self._values: dict[str, object] = {}
        self._parts: dict[str, Part] = {}

    def load(self, name: str, kind: type[T]) -> T | None:
        [stored] = self.read([name.encode()])
        return None if stored is None else decode(stored, kind)

    def put(self, name: str, value: object) -> None:
        """The value is encoded at the next save, as it is by then."""
        self._values[name] = value

    def track(self, name: str, part: Part) -> None:
        """The next save asks the part for its changes."""
        self._parts[name] = part

    def erase(self, name: str) -> None:
        """Delete what is stored under a name, and everything below it."""
        folder = f"{name}/"
        for pending in (self._values, self._parts):
            for key in [key for key in pending if key == name or key.startswith(folder)]:
                del pending[key]
        self._erased[name.encode()] = self._erased[folder.encode()] = None

    def take_changes(self) -> Changes:
        changes = self._erased
        for part in self._parts.values():
            part.save(changes)
        for name, value in self._values.items():
            changes[name.encode()] = encode(value)
        self._erased, self._values, self._parts = {}, {}, {}
        return changes


class Document(Generic[T]):
    """A value that is changed in place, and stored whole under one name."""

    def __init__(self, storage: Storage, name: str, value: T) -> None:
        self.storage, self.name, self.value = storage, name, value

    def touch(self) -> None:
        self.storage.put(self.name, self.value)


def page_key(log: str, page: int) -> bytes:
    return f"{log}/{page:012}".encode()


def pages(start: int, end: int) -> range:
    """The pages that hold the rows from `start` up to `end`."""
    return range(start // PAGE_ROWS, -(-end // PAGE_ROWS))


class NumberedLog(ABC):
    """Rows that are added at the end and dropped from the start.

    Rows are numbered from the first ever added. The `extent` of those numbers is part of the
    `owner`, which is saved whenever the log is.
    """

    def __init__(self, owner: Document[Any], name: str, extent: Extent) -> None:
        self._owner = owner
        self._name = name
        self._extent = extent
        self._saved = copy(extent)

    @property
    def start(self) -> int:
        return self._extent.start

    @property
    def end(self) -> int:
        return self._extent.end

    def __len__(self) -> int:
        return self._extent.end - self._extent.start

    @abstractmethod
    def save(self, changes: Changes) -> None: ...

    def _touch(self) -> None:
        self._owner.touch()
        self._owner.storage.track(self._name, self)
