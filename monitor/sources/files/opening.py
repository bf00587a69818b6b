"""Opens a file as a table. A plain file of UTF-8 or Parquet is read where it lies."""

import bz2
import gzip
import lzma
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from monitor.net.urls import Location, Url
from monitor.sources.files.csv_table import CsvTable
from monitor.sources.files.json_table import JsonTable
from monitor.sources.files.parquet_table import ParquetTable
from monitor.sources.files.table import STDIN, InputError, Table
from monitor.sources.files.workbooks import as_csv
from monitor.sources.files.workspace import Workspace, reading

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ENCODINGS = ("utf-8", "utf-16", "cp1252")  # UTF-16 decodes only with its BOM
_BLOCK = 1 << 20
_LONGEST_LINE = 32 << 20  # A line is read whole, in several copies, before it can be rejected.
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_UNREAD = {b"\x04\x22\x4d\x18": "LZ4", b"\xff\x06\0\0sNaPpY": "Snappy", b"7z\xbc\xaf": "7-Zip"}
_UNREAD |= {b"Obj\x01": "Avro", b"ARROW1": "Arrow", b"ORC\n": "ORC", b"ORC\x11": "ORC"}


def open_table(
    given: Location,
    space: Workspace,
    wanted: Collection[str],
    encoding: str | None,
    notes: list[str],
    partitions: Mapping[str, str],
) -> Table:
    """`wanted` holds the names by which a header is known, and `partitions` further columns."""
    name = "standard input" if given == STDIN else str(given)
    try:
        path = _on_disk(given, space)
        for signature, unpack in _COMPRESSIONS.items():
            if re.match(signature, _start(path)):
                with unpack(path) as unpacked:
                    path = _copy(unpacked, space)
        for signature, kind in _UNREAD.items():
            if _start(path).startswith(signature):
                raise InputError(f"{name} is in the {kind} format; save it as CSV or Parquet")
        if _start(path).startswith(b"PAR1"):
            with reading(name):
                return ParquetTable(name, path, space, partitions)
        if _start(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return CsvTable(
                name, as_csv(name, path, space, wanted, notes), wanted, space, partitions
            )
        path = _as_utf8(name, path, space, encoding, notes)
        _check_lines(name, path)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"cannot read {name}: {error}") from None
    start = _start(path).decode("utf-8-sig", "ignore").lstrip()
    if not start and path.stat().st_size <= _BLOCK:
        raise InputError(f"{name} is empty")
    suffixes = {*Path(name.lower()).suffixes[-2:]}
    if suffixes & {".json", ".jsonl", ".ndjson"} or re.match(r'\[?\s*\{[\s"]', start):
        return JsonTable(name, path, wanted, space, partitions)
    return CsvTable(name, path, wanted, space, partitions)


def _on_disk(given: Location, space: Workspace) -> Path:
    """A file is read more than once, which a pipe cannot be and a URL should not."""
    if isinstance(given, Url):
        given.download(copy := space.new_file())
        return copy
    if given != STDIN and given.is_file():
        return given
    with nullcontext(sys.stdin.buffer) if given == STDIN else given.open("rb") as pipe:
        return _copy(pipe, space)


def _as_utf8(name: str, file: Path, space: Workspace, given: str | None, notes: list[str]) -> Path:
    for encoding in [given] if given else _ENCODINGS:
        with suppress(UnicodeError), file.open(encoding=encoding, newline="\n") as text:
            if encoding == "utf-8":
                while text.read(_BLOCK):
                    pass
                return file
            copy = space.new_file()
            with copy.open("w", encoding="utf-8", newline="\n") as out:
                shutil.copyfileobj(text, out)
            if encoding == "cp1252" and not given:
                notes.append(f"{name} was read as Windows-1252; --encoding names another.")
            return copy
    if given:
        raise InputError(f"{name} is not {given} text; name its own with --encoding")
    raise InputError(f"{name} is not CSV, JSON Lines or Parquet; if it is text, give --encoding")


def _check_lines(name: str, file: Path) -> None:
    start = 0  # The line that is being read starts here.
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK):
            end = max(block.rfind(b"\n"), block.rfind(b"\r"))
            if end >= 0:
                start = stream.tell() - len(block) + end + 1
            elif stream.tell() - start > _LONGEST_LINE:
                stream.seek(0)
                sizes = (min(_BLOCK, start - at) for at in range(0, start, _BLOCK))
                line = 1 + sum(stream.read(size).count(b"\n") for size in sizes)
                raise InputError(
                    f"{name}, line {line}: it is over {_LONGEST_LINE >> 20} MiB long;"
                    " give each row or message a line of its own"
                )


def _copy(source: Any, space: Workspace) -> Path:
    path = space.new_file()
    with path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_BLOCK)
