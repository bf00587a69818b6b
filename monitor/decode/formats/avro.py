"""Avro, read by fastavro with the schema that wrote each message."""

import json
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
from fastavro import _read_py
from fastavro.read import LOGICAL_READERS

from monitor.decode.decoder import bytes_as_text
from monitor.decode.formats import logical
from monitor.decode.formats.framing import Reader
from monitor.decode.json_text import DEEPEST
from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

Named = dict[str, Any]  # parsed records, enums and fixeds, by full name

# Logical types of our own, so that values come out of fastavro plain and need no second pass.
_CONVERSIONS: dict[str, Callable[..., Any]] = {
    "bytes-as-text": lambda data, *_: bytes_as_text(data),
    "fixed-as-text": lambda data, *_: bytes_as_text(data),
    "bytes-as-decimal": lambda data, schema, _: logical.decimal_text(data, schema.get("scale", 0)),
    "fixed-as-decimal": lambda data, schema, _: logical.decimal_text(data, schema.get("scale", 0)),
    "record-as-decimal": lambda parts, *_: logical.decimal_text(parts["value"], parts["scale"]),
    "fixed-as-uuid": lambda data, *_: str(UUID(bytes=data)),
    "int-as-date": lambda days, *_: logical.date_text(days),
}
LOGICAL_READERS.update(_CONVERSIONS)


def compile_schema(text: str, imports: dict[str, str]) -> Reader:
    written = json.loads(text)
    if written in ("bytes", {"type": "bytes"}):  # The serializers send these with no length.
        return bytes_as_text
    named: Named = {}
    for imported in imports.values():
        fastavro.parse_schema(_with_plain_values(json.loads(imported)), named)
    # A record adds no bytes, and only a record keeps its parsed references between reads.
    fields = [{"name": "body", "type": _with_plain_values(written)}]
    schema = fastavro.parse_schema({"type": "record", "name": "_Message", "fields": fields}, named)
    _refuse_weightless_items(named)
    # The compiled reader has no bound on its depth, and would overflow the C stack.
    is_recursive = _is_recursive(named)
    read_with: Any = _read_py.schemaless_reader if is_recursive else fastavro.schemaless_reader

    def read(body: bytes) -> Any:
        stream = BytesIO(body)
        try:
            value = read_with(stream, schema)["body"]
        except RecursionError:
            raise Rejected(Reason.TOO_DEEP) from None
        except Exception:  # noqa: BLE001 - fastavro has no error of its own for bad bytes
            raise Rejected(Reason.BAD_PAYLOAD) from None
        if stream.tell() != len(body):  # Avro has no tags, so this is the sign of a wrong schema
            raise Rejected(Reason.BAD_PAYLOAD)
        if is_recursive:
            _check_depth(value)
        return value

    return read


def _with_plain_values(schema: Any) -> Any:
    """The schema with our logical types in place of its own. Timestamps stay epoch numbers."""
    if isinstance(schema, list):
        return [_with_plain_values(branch) for branch in schema]
    if not isinstance(schema, dict):
        return {"type": "bytes", "logicalType": "as-text"} if schema == "bytes" else schema
    schema = dict(schema)
    kind, meaning = schema["type"], schema.pop("logicalType", None)
    if schema.get("connect.name") == logical.VARIABLE_DECIMAL:
        return schema | {"logicalType": "as-decimal"}
    if schema.get("connect.name") in logical.CONNECT_DATES:
        meaning = "date"
    if f"{kind}-as-{meaning}" in _CONVERSIONS and kind != "record":
        schema["logicalType"] = f"as-{meaning}"
    elif kind in ("bytes", "fixed"):
        schema["logicalType"] = "as-text"
    elif kind == "record":  # Defaults play no part in reading, and ill-typed ones are common.
        schema["fields"] = [
            {"name": field["name"], "type": _with_plain_values(field["type"])}
            for field in schema["fields"]
        ]
    elif inner := {"array": "items", "map": "values"}.get(kind):
        schema[inner] = _with_plain_values(schema[inner])
    return schema


def _parts(schema: Any) -> Iterator[Any]:
    """A type and those within it, down to the named ones."""
    if isinstance(schema, list):
        for branch in schema:
            yield from _parts(branch)
        return
    yield schema
    if isinstance(schema, dict) and schema["type"] in ("array", "map"):
        yield from _parts(schema["items" if schema["type"] == "array" else "values"])


def _field_types(schema: Any) -> list[Any]:
    return [field["type"] for field in schema.get("fields", ())]


def _name(schema: Any) -> Any:
    return schema.get("name", schema["type"]) if isinstance(schema, dict) else schema


def _is_recursive(named: Named) -> bool:
    uses = {name: map(_name, _parts(_field_types(schema))) for name, schema in named.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return True
    return False


def _refuse_weightless_items(named: Named) -> None:
    """An array of items that take no bytes could claim 2**60 of them, so it may only be empty."""
    weightless = {"null"} | {name for name, schema in named.items() if schema.get("size") == 0}

    def is_weightless(schema: Any) -> bool:
        return not isinstance(schema, list) and _name(schema) in weightless

    records = {name: _field_types(schema) for name, schema in named.items() if "fields" in schema}
    while more := {n for n in records.keys() - weightless if all(map(is_weightless, records[n]))}:
        weightless |= more
    for part in list(_parts(list(records.values()))):
        if isinstance(part, dict) and part["type"] == "array" and is_weightless(part["items"]):
            part["items"] = []  # An empty union has no branch to read.


def _check_depth(value: Any, depth: int = 1) -> None:
    if type(value) in (dict, list):
        if depth > DEEPEST:
            raise Rejected(Reason.TOO_DEEP)
        for item in value.values() if type(value) is dict else value:
            _check_depth(item, depth + 1)
