"""A topic's format, and its messages as the records that paths are followed in."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from monitor.commands.check.sampler import Budget, in_parts
from monitor.config.formats import build_format
from monitor.config.schema import ConfigError, FormatName
from monitor.decode.decoder import Decoder, Format, Message, Unavailable
from monitor.decode.fields import Fields
from monitor.decode.formats.framing import frame_of
from monitor.decode.formats.registry import Registry, RegistryError, RegistrySection
from monitor.decode.json_text import opened
from monitor.decode.packing import Record
from monitor.decode.paths import HEADERS, KEY
from monitor.engine.settings import Settings

_FOR_THE_FORMAT = 50  # messages
_WITH_ENVELOPE = Fields(id=KEY, model=f"{HEADERS}.ce_id")  # These make the decoder add both.


class Topic(NamedTuple):
    name: str
    format_name: FormatName
    format: Format
    messages: list[Message]
    records: list[Record]


def parsed(name: str, messages: list[Message], registry: RegistrySection | None) -> Topic:
    format_name = _format_of(name, [m for m in messages if m.value][-_FOR_THE_FORMAT:], registry)
    format = build_format(name, {format_name}, registry)
    decoder = Decoder(Settings(), _WITH_ENVELOPE, format=format)

    def parse(messages: Sequence[Message]) -> tuple[None, list[Any], Unavailable | None]:
        return None, *decoder.parsed(messages)

    values = (v for _, _, part in in_parts(parse, messages, Budget.schema_seconds) for v in part)
    every = (record for value in values for record in (value if type(value) is list else [value]))
    if not (records := [record for record in every if type(record) is dict]):
        raise ConfigError(
            f"topic {name} has no message that is a JSON object, or Avro or Protobuf with the id of"
            " its schema"
        )
    return Topic(name, format_name, format, messages, records)


def _format_of(topic: str, messages: list[Message], section: RegistrySection | None) -> FormatName:
    frames = [frame_of(m.value or b"", m.headers, "__value_schema_id") for m in messages]
    framed = [frame for frame in frames if frame]
    if 2 * len(framed) <= len(frames):
        values = (_as_json(message.value or b"") for message in messages)
        is_wrapped = any(value.keys() == {"schema", "payload"} for value in values)
        return "connect_json" if is_wrapped else "json"
    if all(_as_json(body) for _, body in framed):
        return "json_schema"
    if section is None:
        raise ConfigError(f"topic {topic} has Avro or Protobuf messages; give --schema-registry")
    [(id, _)] = Counter(id for id, _ in framed).most_common(1)
    try:
        schema = Registry(section).schema(id, f"{topic}-value")
    except (RegistryError, ValueError) as error:
        raise ConfigError(f"topic {topic} needs schema {id}: {error}") from None
    if schema is None:
        raise ConfigError(f"topic {topic} needs schema {id}, which the registry does not have")
    return "protobuf" if schema.type == "PROTOBUF" else "avro"


def _as_json(data: bytes) -> Record:
    value = opened(data.decode(errors="replace"))
    return value if type(value) is dict else {}
