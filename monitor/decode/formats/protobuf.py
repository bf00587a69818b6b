"""Protobuf messages as plain values, with fields under their names in the .proto file.

An unset `optional` field, message or `oneof` is absent. Wrappers, `Struct` and `Value` give the
value inside, and an enum gives its symbol's name.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from monitor.decode.decoder import bytes_as_text
from monitor.decode.formats import descriptors, logical
from monitor.decode.formats.framing import Reader
from monitor.decode.json_text import LARGEST_MESSAGE
from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

# Indexes give a message type's place in its file, and within the types around it.
Indexes = tuple[int, ...]

# An empty message takes two bytes and stands for all of its fields. This is what JSON can hold.
_MOST_FIELDS = LARGEST_MESSAGE // 4
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_SOLE_FIELD = {f"google.protobuf.{kind}Value": "value" for kind in _WRAPPED} | {
    "google.protobuf.Struct": "fields",
    "google.protobuf.ListValue": "values",
    "google.type.Decimal": "value",
}


def compile_schema(text: str, imports: dict[str, str]) -> Reader:
    file, pool = descriptors.load(text, imports)
    classes = {
        indexes: GetMessageClass(pool.FindMessageTypeByName(name))
        for indexes, name in _message_names(file.message_type, file.package, ())
    }

    def read(body: bytes) -> Any:
        try:
            indexes, start = _indexes(body)
            message = classes[indexes].FromString(body[start:])
            return _Conversion().message(message)
        except (DecodeError, LookupError, UnicodeDecodeError):
            raise Rejected(Reason.BAD_PAYLOAD) from None

    return read


def _message_names(
    types: Iterable[DescriptorProto], scope: str, around: Indexes
) -> Iterator[tuple[Indexes, str]]:
    for index, type in enumerate(types):
        name = f"{scope}.{type.name}".lstrip(".")
        yield (*around, index), name
        yield from _message_names(type.nested_type, name, (*around, index))


def _indexes(body: bytes) -> tuple[Indexes, int]:
    """Which type the message has, and where it starts: a count, then that many indexes.

    >>> _indexes(b"\\x00..."), _indexes(b"\\x04\\x02\\x80\\x01...")
    (((0,), 1), ((1, 64), 4))
    """
    if body[:1] == b"\0":
        return (0,), 1
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(body[:256], 1):
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append((number >> 1) ^ -(number & 1))  # zigzag
            number = shift = 0
            if len(numbers) == numbers[0] + 1:
                return tuple(numbers[1:]) or (0,), end
    raise Rejected(Reason.BAD_PAYLOAD)


@lru_cache(maxsize=10_000)
def _layout(descriptor: Any) -> tuple[str, list[tuple[str, bool, Any]]]:
    """A type's name, and for each field its name, whether it may be absent, and its descriptor
    unless its value is plain already. Descriptors are slow to ask."""
    fields = []
    for field in descriptor.fields:
        # Only proto3 makes sure that a string is text, and its plain fields have no presence.
        is_bytes = field.type == field.TYPE_BYTES or (
            field.type == field.TYPE_STRING and field.has_presence
        )
        is_plain = not (field.is_repeated or field.message_type or field.enum_type or is_bytes)
        fields.append((field.name, field.has_presence, None if is_plain else field))
    return descriptor.full_name, fields


class _Conversion:
    """MessageToDict would round 32-bit floats, and give bytes as base64."""

    def __init__(self) -> None:
        self._fields_left = _MOST_FIELDS

    def message(self, message: Any) -> Any:
        name, fields = _layout(message.DESCRIPTOR)
        self._fields_left -= len(fields) + 1
        if self._fields_left < 0:
            raise Rejected(Reason.TOO_LARGE)
        match name:
            case "google.protobuf.Timestamp":
                return message.seconds * 10**9 + message.nanos
            case "google.type.Date":
                return f"{message.year:04}-{message.month:02}-{message.day:02}"
            case "confluent.type.Decimal":
                return logical.decimal_text(message.value, message.scale)
        # A proto3 scalar is not sent when it is 0 or false, and is a value all the same.
        values = {
            key: self._field(field, getattr(message, key)) if field else getattr(message, key)
            for key, is_optional, field in fields
            if not is_optional or message.HasField(key)
        }
        if name == "google.protobuf.Value":
            return None if "null_value" in values else next(iter(values.values()), None)
        return values[_SOLE_FIELD[name]] if name in _SOLE_FIELD else values

    def _field(self, field: Any, value: Any) -> Any:
        if not field.is_repeated:
            return self._single(field, value)
        if field.message_type and field.message_type.GetOptions().map_entry:
            of_values = field.message_type.fields_by_name["value"]
            return {str(key): self._single(of_values, value[key]) for key in value}
        if field.cpp_type in (field.CPPTYPE_MESSAGE, field.CPPTYPE_ENUM, field.CPPTYPE_STRING):
            return [self._single(field, item) for item in value]
        return list(value)

    def _single(self, field: Any, value: Any) -> Any:
        if field.message_type:
            return self.message(value)
        if field.enum_type:
            known = field.enum_type.values_by_number.get(value)
            return known.name if known else value
        return bytes_as_text(value) if type(value) is bytes else value
