"""The files that a folder or a pattern stands for, as Spark and Hive write them."""

import glob
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from monitor.net.urls import Location, Url
from monitor.sources.files.table import STDIN, InputError

_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_of(path: Location) -> list[Location]:
    """List the files in the order of their names, in which part-2 comes before part-10."""
    files: Collection[Location] = _at_url(path) if isinstance(path, Url) else _on_disk(path)
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _on_disk(path: Path) -> set[Path]:
    if path == STDIN or (path.exists() and not path.is_dir()):
        return {path}
    pattern = glob.escape(str(path)) if path.exists() else str(path)
    files = set()
    for match in map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207 - it may be absolute
        if match == path or not _is_hidden(match.name):
            files |= _below(match)
    if not files:
        raise InputError(f"{path} holds no data" if path.exists() else f"there is no file {path}")
    return files


def _at_url(url: Url) -> list[Url]:
    try:
        found = url.files()
    except OSError as error:
        raise InputError(f"cannot read {url}: {error}") from None
    for log, kind in _LOGS.items():
        if any(fnmatchcase(f"{below}/", f"*/{log}/*") for below in found.values()):
            raise _logged_table(url, kind)
    files = [file for file, below in found.items() if not any(map(_is_hidden, below.split("/")))]
    if not files:
        raise InputError(f"there is no file {url}")
    return files


def partitions_of(file: Location) -> dict[str, str]:
    """
    >>> partitions_of(Path("scored/day=2024-03-13/city=S%C3%A3o Paulo/part-0.parquet"))
    {'day': '2024-03-13', 'city': 'São Paulo'}
    """
    pairs = (folder.split("=", 1) for folder in Path(str(file)).parent.parts if "=" in folder)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _below(path: Path) -> set[Path]:
    if not path.is_dir():
        return {path} if path.is_file() and path.stat().st_size else set()
    for log, kind in _LOGS.items():
        if any(path.glob(log)):
            raise _logged_table(path, kind)
    return {
        file for child in path.iterdir() if not _is_hidden(child.name) for file in _below(child)
    }


def _is_hidden(name: str) -> bool:
    """Writers leave files such as _SUCCESS, _temporary and checksums beside the data."""
    return name.startswith(("_", ".")) and "=" not in name


def _logged_table(folder: Location, kind: str) -> InputError:
    return InputError(
        f"{folder} is a table in the {kind} format, whose files also hold rows that were deleted"
        " or replaced; export it as plain Parquet"
    )
