"""From Python's values to the config's, and from the commands' complaints to Python's."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from monitor.config.convert import convert
from monitor.config.load import load_config
from monitor.config.schema import Config, ConfigError, listed
from monitor.outputs.export import ExportError
from monitor.sources.files.table import InputError
from monitor.timespan import DAY, HOUR, MILLISECOND, MINUTE, SECOND

T = TypeVar("T")
FilePath = str | os.PathLike[str]
ConfigSource = FilePath | Mapping[str, Any] | None

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}
_FLAG = re.compile(r"'[^'\s]*--[^']*'|(?<![\w/.-])--([a-z][a-z-]*)(?: (\w+,\w+|[\w%-]+))?")
_CHOICES = re.compile(r"point|comma|excel|epoch|each|negative|\w+-first|%.+|\w+,\w+")


def plain(value: Any) -> Any:
    """Give a value as YAML would.

    >>> plain({"wait": (timedelta(hours=36), np.timedelta64(2, "D")), "positive": np.int8(1)})
    {'wait': ['36h', '2d'], 'positive': 1}
    """
    if isinstance(value, timedelta | np.timedelta64):
        micros = round(np.timedelta64(value) / np.timedelta64(1, "us"))
        unit = next((unit for unit, size in _UNITS.items() if not micros % size), None)
        return f"{micros // _UNITS[unit]}{unit}" if unit else f"{micros / MILLISECOND:f}ms"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value.astype("M8[us]"))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [*map(plain, value)]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def converted(keys: Mapping[str, Any], kind: type[T]) -> T:
    return convert(plain(keys), kind)


def config_of(source: ConfigSource, keys: Mapping[str, Any]) -> Config:
    """The keys replace those of the source. A feed needs no topic."""
    if isinstance(source, str | os.PathLike):
        source = msgspec.to_builtins(load_config(existing(source)))
    document = plain({**(source or {}), **keys})
    for feed in ("predictions", "labels"):
        for section in listed(document.get(feed)):
            if isinstance(section, dict):
                section.setdefault("topic", feed)
    return converted(document, Config)


def existing(file: FilePath) -> Path:
    path = Path(file).expanduser()
    path.stat()  # This raises the usual error for a missing file.
    return path


def as_keywords(text: str, names: Collection[str]) -> str:
    """
    >>> as_keywords("give --time-format epoch or --id to '--id'", ["time_format", "id"])
    "give time_format='epoch' or id= to '--id'"
    """

    def keyword(found: re.Match[str]) -> str:
        name, word = (found[1] or "").replace("-", "_"), found[2]
        if name not in names:
            return found[0]
        if word and _CHOICES.fullmatch(word):
            return f"{name}={word!r}"
        return f"{name}= {word}" if word else f"{name}="

    return _FLAG.sub(keyword, text)


@contextmanager
def value_errors(keywords: Collection[str] = ()) -> Iterator[None]:
    try:
        yield
    except (ConfigError, ExportError, InputError) as error:
        raise ValueError(as_keywords(str(error), keywords)) from None
