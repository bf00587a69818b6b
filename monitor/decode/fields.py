"""Where in a message each part of an event is found."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

Getter = Callable[[dict[str, Any], Any], Any]  # (message, default) to value


class Fields(Struct, frozen=True, forbid_unknown_fields=True):
    """Dotted paths. None stands for the field's own name, or for `time` the message's time."""

    id: str | None = None
    score: str | None = None
    label: str | None = None
    model: str | None = None
    version: str | None = None
    time: str | None = None


def getter(path: str) -> Getter:
    """
    >>> getter("output.p")({"output": {"p": 0.9}}, None)
    0.9
    """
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
