"""From plain values to the config's types, with errors in the config's own terms."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from monitor.config.schema import Config, ConfigError, ModelSection, Section, key_name

T = TypeVar("T")


def convert(document: Any, kind: type[T], file: Path | None = None, within: str = "") -> T:
    """An error names the `file` that the document came from, and its place `within` a config."""
    # msgspec leaves a mapping's keys out of its errors, so each model is first tried by itself.
    models = document.get("models") if kind is Config and isinstance(document, Mapping) else None
    if isinstance(models, Mapping):
        for name, section in models.items():
            if section is not None:
                convert(section, ModelSection, file, f"models.{key_name(name)}")
    try:
        return msgspec.convert(document, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, *path = re.split(r" - at `\$([^`]*)`$", str(error))
    place = (within + "".join(path)).removeprefix(".")
    problem = _reworded(problem, place.rpartition(".")[2])
    if place:
        problem = f"{problem} - at `{place}`" if file else f"{place}: {problem}"
    raise ConfigError(f"{file}: {problem}" if file else problem)


def _reworded(problem: str, key: str) -> str:
    if unknown := re.fullmatch(r"(?s)Object contains unknown field `(.*)`", problem):
        return f"unknown key `{key_name(unknown[1])}`"
    if wrong := re.fullmatch(r"(?s)Invalid enum value (.*)", problem):
        hints = (get_type_hints(each).get(key) for each in (*Section.__subclasses__(), Config))
        choices = dict.fromkeys(choice for hint in hints for choice in _choices(hint))
        return f"{wrong[1]} is not one of the choices: {', '.join(choices)}"
    if key == "url" and "matching regex" in problem:
        return "it must be an address that begins with https:// or http://"
    return problem.replace("Object missing required field", "missing key")


def _choices(hint: Any) -> Iterator[str]:
    """
    >>> [*_choices(int | Literal["auto"])]
    ['a number', 'auto']
    """
    if get_origin(hint) is Literal:
        yield from get_args(hint)
    elif hint in (int, float):
        yield "a number"
    else:
        for part in get_args(hint):
            yield from _choices(part)
