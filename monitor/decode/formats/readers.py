"""The reader for each type of schema. Their libraries are extras, imported when needed."""

from collections.abc import Callable
from importlib import import_module

from monitor.decode.formats.framing import Reader
from monitor.decode.json_text import parse_json

# A compiler takes a schema's text and its imports.
Compiler = Callable[[str, dict[str, str]], Reader]


class Unsupported(ValueError):
    """A schema is of an unknown type, or its library is not installed."""


def compiler(schema_type: str) -> Compiler:
    name = schema_type.lower()
    if name == "json":
        return lambda text, imports: parse_json
    if name not in ("avro", "protobuf"):
        raise Unsupported("its type is not Avro, Protobuf or JSON Schema")
    try:
        compile_schema: Compiler = import_module(f"monitor.decode.formats.{name}").compile_schema
    except ModuleNotFoundError:
        raise Unsupported(
            f"{name} needs an extra; run pip install '/path/to/auc-monitor[{name}]'"
        ) from None
    return compile_schema
