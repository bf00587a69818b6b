"""Where in a message each part of an event is found."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from msgspec import Struct

Getter = Callable[[dict[str, Any], Any], Any]  # (message, default) to value


class Fields(Struct, frozen=True, forbid_unknown_fields=True):
    """Dotted paths. None stands for the field's own name, or for `time` the message's time."""

    id: str | None = None
    score: str | tuple[str, ...] | None = None  # several: one for each class
    label: str | None = None
    model: str | None = None
    version: str | None = None
    time: str | None = None


def getter(path: str | tuple[str, ...]) -> Getter:
    """
    >>> getter("output.p")({"output": {"p": 0.9}}, None)
    0.9
    """
    if isinstance(path, tuple):
        return _side_by_side([getter(one) for one in path])
    steps = path.split(".")
    if len(steps) == 1:
        return lambda message, default: message.get(path, default)

    def get(message: dict[str, Any], default: Any) -> Any:
        if path in message:  # a flat row may have dots in its names
            return message[path]
        value: Any = message
        for step in steps:
            if type(value) is not dict or step not in value:
                return default
            value = value[step]
        return value

    return get


def _side_by_side(getters: list[Getter]) -> Getter:
    def get(message: dict[str, Any], default: Any) -> Any:
        values = [get(message, None) for get in getters]
        if all(type(value) is list for value in values):  # packed: from columns to rows
            return [list(row) for row in zip_longest(*values)]
        return default if all(value in (None, "") for value in values) else values

    return get
