"""What every kind of file looks like to its readers, and what the user says about it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from monitor.decode.fields import Scalar, Where, getter

STDIN = Path("-")
RAGGED_ROW = b"ragged"  # This stands in the place of a ragged row's message.

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class InputError(Exception):
    """The files cannot be used as they are, or not with these flags."""


class Spelling(NamedTuple):
    """What the user says of the files, where they leave room for doubt."""

    encoding: str | None = None
    decimal: str | None = None
    time_format: str | None = None


class Columns(NamedTuple):
    """A table's own names for its columns, or None where it has none."""

    ids: tuple[str, ...] = ()  # A composite id has several parts.
    label: str | None = None
    model: str | None = None
    version: str | None = None
    time: str | None = None
    time_of_day: str | None = None  # With this, `time` has only the date.
    label_delay: str | None = None
    missed_wait: str | None = None
    wait: str | None = None  # An export has this, and leaves it empty for rows that came joined.
    weight: str | None = None
    group: str | None = None
    scores: tuple[str, ...] = ()  # There may be one for each class. A file of labels has none.
    segments: Mapping[str, str] = _NOTHING  # by segment field
    attributes: Mapping[str, str] = _NOTHING  # by name, or by a pattern that the decoder follows
    where: Where = _NOTHING
    constants: Mapping[str, Scalar] = _NOTHING  # These fill the fields in which a row has no value.
    row_suffix: str | None = None

    def has(self, field: str) -> bool:
        return getattr(self, field) is not None or field in self.constants

    @property
    def names(self) -> list[str]:
        names = [*self.ids, self.label, self.model, self.version, self.time, *self.scores]
        names += [
            self.time_of_day,
            self.label_delay,
            self.missed_wait,
            self.wait,
            self.weight,
            self.group,
        ]
        names += [*self.segments.values(), *self.attributes.values(), *self.where]
        return [*dict.fromkeys(filter(None, names))]


def folded(name: str) -> str:
    return name.strip().casefold()


class Table(ABC):
    """A file or a frame of any format, with named columns and rows that are numbered from 0."""

    is_text = False  # In a text table, such as CSV, values have no types.

    def __init__(self, name: str, columns: list[str]) -> None:
        self.name = name
        self.columns = columns

    @abstractmethod
    def messages(self, columns: Columns) -> Iterator[list[bytes]]:
        """Yield the rows as JSON, some at a time."""

    @abstractmethod
    def samples(self, paths: Sequence[str], most: int | None = None) -> list[Any]:
        """Some early rows, as objects in which these paths can be followed."""

    @abstractmethod
    def records(self, paths: Sequence[str], rows: Sequence[int]) -> list[Any]:
        """The rows with these rising numbers, as objects in which these paths can be followed."""

    def first(self, path: str) -> Any:
        get = getter(path)
        values = (get(record, None) for record in self.samples([path]))
        return next((value for value in values if value is not None), None)

    def places(self, rows: Sequence[int]) -> list[str]:
        """Where a person finds these rows, which are given in order."""
        return [f"{self.name}, line {row + 1}" for row in rows]

    def place(self, row: int) -> str:
        return self.places([row])[0]

    def find(self, name: str) -> str | None:
        """The column of that name, in any case and with any padding."""
        alike = [column for column in self.columns if folded(column) == folded(name)]
        if len(alike) > 1 and alike.count(name) != 1:
            raise InputError(
                f"{self.name} has {len(alike)} columns named {name!r}"
                f" (it has {self.listing()}); rename all but one"
            )
        return name if name in alike else next(iter(alike), None)

    def listing(self, most: int = 40) -> str:
        names = ", ".join(repr(column[:60]) for column in self.columns[:most])
        return f"{names} and more" if len(self.columns) > most else names or "none"
