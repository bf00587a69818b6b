"""Messages that name their schema, in a prefix or a header, as Confluent's serializers do."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from monitor.decode.decoder import JSON, Headers
from monitor.decode.json_text import LARGEST_MESSAGE
from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

SchemaId = int | UUID
Reader = Callable[[bytes], Any]  # raises Rejected


class Framed:
    """A format whose `reader_for` gives the reader of the schema that wrote each message."""

    def __init__(self, reader_for: Callable[[SchemaId, str], Reader]) -> None:
        self._reader_for = reader_for

    def value(self, data: bytes, headers: Headers) -> Any:
        if frame := frame_of(data, headers, "__value_schema_id"):
            return self._read("value", frame)
        raise Rejected(Reason.NO_SCHEMA_ID)

    def key(self, data: bytes, headers: Headers) -> Any:
        """Keys are often plain text on a topic whose values have a schema."""
        frame = frame_of(data, headers, "__key_schema_id")
        return self._read("key", frame) if frame else JSON.key(data, headers)

    def _read(self, part: str, frame: tuple[SchemaId, bytes]) -> Any:
        id, body = frame
        if len(body) > LARGEST_MESSAGE:
            raise Rejected(Reason.TOO_LARGE)
        return self._reader_for(id, part)(body)


def frame_of(data: bytes, headers: Headers, header_name: str) -> tuple[SchemaId, bytes] | None:
    """The id, and what follows it. For Protobuf that begins with the message's indexes."""
    header = dict(headers).get(header_name) if headers else None
    if header:
        if header[0] == 1 and len(header) >= 17:
            return UUID(bytes=header[1:17]), header[17:] + data
        data = header + data
    if len(data) < 5 or data[0] != 0:
        return None
    id = int.from_bytes(data[1:5], signed=True)
    return (id, data[5:]) if id > 0 else None
