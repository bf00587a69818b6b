"""Reads the rows of a CSV or JSON Lines file."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from monitor.decode.json_text import parse_json
from monitor.decode.values import Rejected


class ReplayError(Exception):
    pass


class Table:
    """Rows with their line numbers. Column names are in lower case, without padding."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_csv = path.suffix.lower() not in (".jsonl", ".ndjson", ".json")
        try:
            self.rows = list(self._csv() if self.is_csv else self._json_lines())
        except (OSError, UnicodeDecodeError, csv.Error) as error:
            raise ReplayError(f"cannot read {path}: {error}") from None
        self.columns = list({name: None for _, row in self.rows for name in _names(row)})

    def _csv(self) -> Iterator[tuple[int, Any]]:
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            names = [name.strip().lower() for name in next(reader, [])]
            for cells in reader:
                if any(cells):
                    fits = len(cells) == len(names)
                    yield reader.line_num, dict(zip(names, cells, strict=True)) if fits else None

    def _json_lines(self) -> Iterator[tuple[int, Any]]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    try:
                        yield number, _lowered(parse_json(line))
                    except Rejected:
                        yield number, None


def whole_id(text: str) -> str:
    """CSV has no types, and a data frame writes the id 42 as 42.0."""
    return re.sub(r"^(-?(?:0|[1-9]\d*))\.0$", r"\1", text.strip())


def _lowered(value: Any) -> Any:
    if isinstance(value, dict):
        return {name.strip().lower(): _lowered(item) for name, item in value.items()}
    return [_lowered(item) for item in value] if isinstance(value, list) else value


def _names(value: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield prefix + name
            yield from _names(item, f"{prefix}{name}.")
    elif isinstance(value, list):
        for item in value:
            yield from _names(item, prefix)
