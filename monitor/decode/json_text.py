"""JSON text to plain values, within limits."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

LARGEST_MESSAGE = 8 << 20
LARGEST_BATCH = 64 << 20  # This bounds one of Kafka's batches, once it is inflated.
DEEPEST = 100

_decode = msgspec.json.Decoder().decode
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_DEPTH_STEP = np.zeros(256, np.int8)
_DEPTH_STEP[list(b"[{")], _DEPTH_STEP[list(b"]}")] = 1, -1


def parse_json(text: bytes) -> Any:
    if len(text) > 2 * DEEPEST:
        _check_limits(text)
    try:
        return _decode(text)
    except ValueError:
        pass
    # Python producers write NaN and Infinity, which strict JSON lacks. One such value must not
    # cost the other rows of its message.
    try:
        return json.loads(text.decode("utf-8-sig"))
    except ValueError:
        has_schema_id = text.startswith(b"\0\0") and any(text[2:5])
        raise Rejected(Reason.NEEDS_FORMAT if has_schema_id else Reason.NOT_JSON) from None


def opened(value: Any) -> Any:
    """The object or array that a text holds as JSON. Any other value stays as it is."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        with suppress(Rejected):
            return parse_json(value.encode(errors="replace"))
    return value


def unwrapped(value: Any) -> Any:
    """A batch of one stands for its row.

    >>> unwrapped([[0.1, 0.9]]), unwrapped("[[0.9]]")
    ([0.1, 0.9], 0.9)
    """
    value = opened(value)
    while type(value) is list and len(value) == 1:
        value = value[0]
    return value


def _check_limits(text: bytes) -> None:
    if len(text) > LARGEST_MESSAGE:
        raise Rejected(Reason.TOO_LARGE)
    if text.count(b"[") + text.count(b"{") > DEEPEST:
        steps = _DEPTH_STEP[np.frombuffer(_STRING.sub(b"", text), np.uint8)]
        if steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > DEEPEST:
            raise Rejected(Reason.TOO_DEEP)
