"""The files that a folder or a pattern stands for, as Spark and Hive write them."""

import glob
import re
from pathlib import Path
from urllib.parse import unquote

from monitor.sources.files.table import STDIN, InputError

_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_of(path: Path) -> list[Path]:
    """List the files in the order of their names, in which part-2 comes before part-10."""
    if path == STDIN or (path.exists() and not path.is_dir()):
        return [path]
    pattern = glob.escape(str(path)) if path.exists() else str(path)
    files = set()
    for match in map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207 - it may be absolute
        if match == path or not _is_hidden(match):
            files |= _below(match)
    if not files:
        raise InputError(f"{path} holds no data" if path.exists() else f"there is no file {path}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def partitions_of(file: Path) -> dict[str, str]:
    """
    >>> partitions_of(Path("scored/day=2024-03-13/city=S%C3%A3o Paulo/part-0.parquet"))
    {'day': '2024-03-13', 'city': 'São Paulo'}
    """
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _below(path: Path) -> set[Path]:
    if not path.is_dir():
        return {path} if path.is_file() and path.stat().st_size else set()
    _refuse_logged_table(path)
    return {file for child in path.iterdir() if not _is_hidden(child) for file in _below(child)}


def _is_hidden(path: Path) -> bool:
    """Writers leave files such as _SUCCESS, _temporary and checksums beside the data."""
    return path.name.startswith(("_", ".")) and "=" not in path.name


def _refuse_logged_table(folder: Path) -> None:
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder} is a table in the {kind} format, whose files also hold rows that were"
                " deleted or replaced; export it as plain Parquet"
            )
