"""CloudEvents in structured mode, made into binary mode, so that one config reads both."""

from base64 import b64decode
from collections.abc import Sequence

import msgspec

from monitor.decode.json_text import parse_json
from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

Headers = Sequence[tuple[str, bytes | None]]


def in_binary_mode(value: bytes | None, headers: Headers) -> tuple[bytes | None, Headers]:
    """The event's data, with its attributes as `ce_` headers. Other messages stay as they are."""
    kind = dict(headers).get("content-type") or b""
    if not value or not kind.lower().startswith(b"application/cloudevents+json"):
        return value, headers
    event = parse_json(value)
    if type(event) is not dict:
        raise Rejected(Reason.NOT_AN_EVENT)
    try:
        encoded, data = event.pop("data_base64", None), event.pop("data", None)
        attributes = [(f"ce_{name}", _text(v)) for name, v in event.items() if v is not None]
        return b64decode(encoded) if encoded else _text(data), (*headers, *attributes)
    except (TypeError, ValueError):
        raise Rejected(Reason.BAD_PAYLOAD) from None


def _text(value: object) -> bytes:
    return value.encode() if type(value) is str else msgspec.json.encode(value)
