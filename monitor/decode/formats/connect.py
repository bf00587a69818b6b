"""JSON as Kafka Connect writes it: bare, or as {"schema": ..., "payload": ...}."""

from base64 import b64decode
from typing import Any

from monitor.decode.decoder import JSON, Headers
from monitor.decode.formats import logical
from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

_ENVELOPE = {"schema", "payload"}


class ConnectJson:
    """The format that takes a payload out of Connect's envelope, and reads its logical types."""

    def value(self, data: bytes, headers: Headers) -> Any:
        return _unwrapped(JSON.value(data, headers))

    def key(self, data: bytes, headers: Headers) -> Any:
        return _unwrapped(JSON.key(data, headers))


def _unwrapped(message: Any) -> Any:
    if type(message) is not dict or message.keys() != _ENVELOPE:
        return message
    try:
        return _plain(message["payload"], message["schema"])
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise Rejected(Reason.BAD_PAYLOAD) from None


def _plain(value: Any, schema: dict[str, Any] | None) -> Any:
    if value is None or schema is None:
        return value
    name, kind = schema.get("name"), schema["type"]
    # With decimal.format NUMERIC, a decimal is a number already.
    if name == logical.CONNECT_DECIMAL and type(value) is str:
        return _decimal(value, schema["parameters"]["scale"])
    if name == logical.VARIABLE_DECIMAL:
        return _decimal(value["value"], value["scale"])
    if name in logical.CONNECT_DATES:
        return logical.date_text(value)
    if kind == "struct":
        fields = {field["field"]: field for field in schema["fields"]}
        return {key: _plain(item, fields.get(key)) for key, item in value.items()}
    if kind == "array":
        return [_plain(item, schema["items"]) for item in value]
    if kind == "map" and type(value) is dict:
        return {key: _plain(item, schema["values"]) for key, item in value.items()}
    return value


def _decimal(base64: str, scale: str | int) -> str | None:
    return logical.decimal_text(b64decode(base64, validate=True), int(scale))
