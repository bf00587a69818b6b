"""From a topic's `format`, and the `schema_registry` section, to what reads its bytes."""

from uuid import UUID

from monitor.config.rules import blaming
from monitor.config.schema import ConfigError, FormatName
from monitor.decode.decoder import JSON, Format
from monitor.decode.formats.connect import ConnectJson
from monitor.decode.formats.framing import Framed
from monitor.decode.formats.readers import compiler
from monitor.decode.formats.registry import Registry, RegistrySection
from monitor.decode.formats.schemas import Schemas
from monitor.decode.json_text import parse_json
from monitor.timespan import SECOND, Span


def build_format(topic: str, names: set[FormatName], section: RegistrySection | None) -> Format:
    """`names` are the formats that the topic's sections give."""
    if len(names) > 1:
        raise ConfigError(
            f"topic {topic} has the formats {' and '.join(sorted(names))}; give each of its"
            " sections the same `format`"
        )
    (name,) = names
    if name == "json":
        return JSON
    if name == "connect_json":
        return ConnectJson()
    if name == "json_schema":  # JSON describes itself, so the registry is never asked
        return Framed(lambda id, part: parse_json)
    if section is None:
        raise ConfigError(f"topic {topic}: `format: {name}` needs a `schema_registry` section")
    with blaming(f"topic {topic}"):
        compiler(name)  # A missing extra shows now, and not at the first message.
    return Framed(_schemas(topic, section).reader_for)


def _schemas(topic: str, section: RegistrySection) -> Schemas:
    with blaming("schema_registry.patience"):
        patience = Span.parse(str(section.patience)).micros / SECOND
    with blaming("schema_registry.skip_ids"):
        skip_ids = {int(id) if id.isdecimal() else UUID(id) for id in map(str, section.skip_ids)}
    with blaming("schema_registry"):
        return Schemas(Registry(section), topic, patience, skip_ids)
