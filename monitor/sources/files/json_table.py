"""JSON Lines: a message a line, as a topic holds them. Other JSON is first laid out so."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from monitor.decode.json_text import parse_json
from monitor.decode.values import Rejected
from monitor.sources.files.sql import path_literal
from monitor.sources.files.table import Columns, InputError, Table
from monitor.sources.files.workspace import Workspace

_MOST_NESTED_PATHS = 1000  # A map keyed by ids would have no end of paths.
_BLOCK = 1 << 19
_FETCH = 10_000
_NOT_MESSAGES = dict.fromkeys((b"", b"[", b"]"), b"[]")


class JsonTable(Table):
    """A file of JSON messages, whose columns are the paths that a sample of them holds."""

    def __init__(
        self,
        name: str,
        file: Path,
        wanted: Collection[str],
        space: Workspace,
        partitions: Mapping[str, str],
    ) -> None:
        self._file = _as_lines(file, space)
        self._unit = "line" if self._file == file else "object"
        # Of two keys that are alike the later stands, so a row's own wins.
        self._opening = partitions and msgspec.json.encode(partitions)[:-1] + b","
        self._samples: list[dict[str, Any]] = []
        # The sample is the first lines, and the first lines that hold each wanted name.
        unseen = {f'"{path.rpartition(".")[2].lower()}"'.encode() for path in wanted}
        for lines in self.messages(Columns()):
            text = b"".join(lines).lower()
            seen = {key for key in unseen if key in text}
            if seen or not self._samples:
                self._samples += _objects(lines)
                unseen -= seen
        paths: dict[str, None] = {}
        for message in self._samples:
            _note_paths(message, "", paths)
        if not paths:
            with file.open(encoding="utf-8-sig") as text_file:
                refuse_prefix(name, text_file.readline())
            raise InputError(f"{name} is not JSON Lines: no line holds a whole JSON object")
        super().__init__(name, list(paths))

    def find(self, name: str) -> str | None:
        """A path may lead where no plain name does."""
        return super().find(name) or (None if self.first(name) is None else name)

    def places(self, rows: Sequence[int]) -> list[str]:
        return [f"{self.name}, {self._unit} {row + 1}" for row in rows]

    def samples(self, paths: Sequence[str], most: int | None = None) -> list[Any]:
        return self._samples[:most]

    def records(self, paths: Sequence[str], rows: Sequence[int]) -> list[Any]:
        lines = islice(chain.from_iterable(self.messages(Columns())), rows[-1] + 1)
        found = [[*_objects([line])] for row, line in enumerate(lines) if row in rows]
        return [objects[0] if len(objects) == 1 else {} for objects in found]

    def messages(self, columns: Columns) -> Iterator[list[bytes]]:
        with self._file.open(encoding="utf-8-sig") as file:
            while lines := file.readlines(_BLOCK):
                # An array may be spread a message a line.
                texts = [line.strip().removesuffix(",").encode() for line in lines]
                if opening := self._opening:
                    texts = [opening + t[1:] if t.startswith(b"{") else t for t in texts]
                yield [*map(_NOT_MESSAGES.get, texts, texts)]


def refuse_prefix(name: str, line: str) -> None:
    """A console consumer or a logger writes a key or a time before each message."""
    prefix, brace, rest = line.partition("{")
    if prefix.strip() and any(_objects([(brace + rest).encode()])):
        raise InputError(
            f"{name} has a prefix before the JSON of its lines, such as {prefix[:60]!r};"
            " dump the messages' values alone, or cut each line before its first {"
        )


def _as_lines(file: Path, space: Workspace) -> Path:
    """The file itself, unless it is one array of objects, or has objects of several lines."""
    with file.open("rb") as stream:
        filled = (line.strip().removesuffix(b",") for line in stream if line.strip(b"[] \t\r\n"))
        first, *others = [*islice(filled, 2)] or [b""]
    if any(_objects([first])) and (others or not first.startswith(b"[")):
        return file
    objects = f"read_json_objects({path_literal(file)}, format = 'auto', compression = 'none')"
    copy = space.new_file()
    with suppress(duckdb.Error), copy.open("w", encoding="utf-8") as out:
        result = space.database.execute(
            f"SELECT translate(json, chr(10) || chr(13), '') FROM {objects}"
        )
        while rows := result.fetchmany(_FETCH):
            out.writelines(f"{text}\n" for (text,) in rows)
        return copy
    return file  # Perhaps only the first line is bad.


def _objects(lines: list[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(Rejected):
            value = parse_json(line)
            yield from (m for m in (value if type(value) is list else [value]) if type(m) is dict)


def _note_paths(message: dict[str, Any], prefix: str, paths: dict[str, None]) -> None:
    for key, value in message.items():
        paths[prefix + key] = None
        if type(value) is dict and len(paths) < _MOST_NESTED_PATHS:
            _note_paths(value, f"{prefix}{key}.", paths)
