"""Where in a message each part of an event is found, and which messages matter."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat, zip_longest
from typing import Any

from msgspec import Struct, structs

from monitor.decode import paths
from monitor.decode.paths import Getter
from monitor.decode.values import plain_text

Scalar = str | int | float | bool
# A filter maps each path to the values that it may have.
Where = Mapping[str, Scalar | list[Scalar | None] | None]
ColumnGetter = Callable[[Sequence[dict[str, Any]]], list[Any]]


class FieldSource(Struct, frozen=True, forbid_unknown_fields=True):
    """A field given in full. With only a constant, the message is not looked at."""

    path: str | None = None
    constant: Scalar | None = None  # The constant stands in where the path has nothing.
    # This joins the row's number to an id that a message's rows share.
    row_suffix: str | None = None

    def __post_init__(self) -> None:
        if self.path is None and self.constant is None:
            raise ValueError("give a `path`, a `constant` or both")


Field = str | FieldSource | None

ONLY_WHEN_NAMED = ("weight", "group")
# These names are only suggested, since such a field may be a feature.
LIKELY_WEIGHTS = ("weight", "sample_weight")


class Fields(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a feed's messages have each field.

    None stands for the field's own name, or for `time` the message's time. The fields in
    `ONLY_WHEN_NAMED` have no default.
    """

    id: Field | tuple[str, ...] = None  # A composite id has several parts.
    score: Field | tuple[str, ...] = None  # There may be one for each class.
    label: Field = None
    model: Field = None
    version: Field = None
    time: Field = None
    # An event that is already joined may give its label's delay, in seconds.
    label_delay: Field = None
    weight: Field = None
    group: Field = None

    def __post_init__(self) -> None:
        if self.id == ():
            raise ValueError("`id` needs a path, or a list of them")
        for name, field in structs.asdict(self).items():
            if name != "id" and isinstance(field, FieldSource) and field.row_suffix is not None:
                raise ValueError("`row_suffix` is for the id alone")

    @property
    def id_parts(self) -> tuple[str | FieldSource, ...]:
        return self.id if isinstance(self.id, tuple) else (self.id or "id",)


def getter(field: str | FieldSource | tuple[str, ...]) -> Getter:
    if isinstance(field, str):
        return paths.getter(field)
    if isinstance(field, tuple):
        return _side_by_side([paths.getter(path) for path in field])
    if field.path is None:
        return lambda message, default: field.constant
    get, constant = paths.getter(field.path), field.constant
    if constant is None:
        return get

    def get_or_constant(message: dict[str, Any], default: Any) -> Any:
        value = get(message, None)
        return constant if value is None else value

    return get_or_constant


def column(field: str | FieldSource | tuple[str, ...], default: Any = None) -> ColumnGetter:
    """The field's value in each of many messages."""
    if isinstance(field, str) and paths.is_plain(field):
        return lambda messages: [*map(dict.get, messages, repeat(field), repeat(default))]
    get = getter(field)
    return lambda messages: [get(message, default) for message in messages]


def paths_of(field: Field | tuple[str, ...]) -> Iterator[str]:
    if isinstance(field, tuple):
        yield from field
    elif path := field.path if isinstance(field, FieldSource) else field:
        yield path


def matcher(where: Where) -> Callable[[dict[str, Any]], bool]:
    """Values are compared as text, since headers have no types. None stands for an absent one."""
    conditions = [
        (paths.getter(path), wanted_texts(values, False), wanted_texts(values, True))
        for path, values in where.items()
    ]

    def matches(message: dict[str, Any]) -> bool:
        for get, texts, numbers in conditions:
            value = get(message, None)
            if _text(value) not in (numbers if type(value) is float else texts):
                return False
        return True

    return matches


def wanted_texts(values: Scalar | list[Scalar | None] | None, of_floats: bool) -> set[str | None]:
    """The text 1.10 is not 1.1, but a float cannot tell the two apart."""
    texts = {*map(_text, values if isinstance(values, list) else [values])}
    padded = [text for text in texts if of_floats and re.fullmatch(r"-?\d+\.\d*0", text or "")]
    return texts | {plain_text(float(text or 0)) for text in padded}


def _text(value: Any) -> str | None:
    return None if value is None else plain_text(value)


def _side_by_side(getters: list[Getter]) -> Getter:
    def get(message: dict[str, Any], default: Any) -> Any:
        values = [get(message, None) for get in getters]
        if all(type(value) is list for value in values):  # A packed record's columns become rows.
            return [list(row) for row in zip_longest(*values)]
        return default if all(value in (None, "") for value in values) else values

    return get
