"""Paths into a message: `output.p`, `outputs[0].data[1::2]`, `rows[*].id`, `@headers.ce_id`.

A path goes on into JSON or CSV that a field holds as text.

A final slice with a step treats a nested tensor as flat. Under `format: json`, `@key` is plain text
unless it starts with a brace or a double quote.
"""

import csv
import re
from collections.abc import Callable
from typing import Any

from monitor.decode.json_text import opened

KEY, HEADERS = "@key", "@headers"

Getter = Callable[[dict[str, Any], Any], Any]  # (message, default) to value
_Step = str | int | slice

_PART = re.compile(r"([^.\[\]]+)((?:\[[^\[\]]*\])*)")
_SLICE = re.compile(r"(-?\d+)?:(-?\d+)?(?::([1-9]\d*))?")
_MISSING = object()


def is_plain(path: str) -> bool:
    return not re.search(r"[.\[]", path)


def getter(path: str) -> Getter:
    """
    >>> message = {"out": [{"p": [0.1, 0.9, 0.8, 0.2]}, {"p": [0.5]}]}
    >>> [getter(path)(message, None) for path in ("out[0].p[1::2]", "out[*].p[0]", "out.1.p", "p")]
    [[0.9, 0.2], [0.1, 0.5], [0.5], None]
    """
    steps = _steps(path)
    flat = [(name, _steps(f"_{rest}")[1:]) for name, rest in splits(path) if not is_plain(name)]

    def get(message: dict[str, Any], default: Any) -> Any:
        if path in message:  # A flat row may have dots and brackets in its names.
            return message[path]
        if (value := _follow(message, steps)) is not _MISSING:
            return value
        for name, rest in flat:
            if rest and name in message:
                value = _follow(message[name], rest)
                if value is not _MISSING:
                    return value
        return default

    return get


def splits(path: str) -> list[tuple[str, str]]:
    """
    >>> splits("out.p[0]")
    [('out.p', '[0]'), ('out', '.p[0]')]
    """
    return [(path[: m.start()], path[m.start() :]) for m in re.finditer(r"[.\[]", path)][::-1]


def _steps(path: str) -> list[_Step]:
    if path.startswith(f"{HEADERS}."):  # A header's name may have dots.
        return [HEADERS, path.removeprefix(f"{HEADERS}.")]
    steps: list[_Step] = []
    for part in path.split("."):
        if not (match := _PART.fullmatch(part)):
            return [path]
        steps.append(match[1])
        for inside in re.findall(r"\[(.*?)\]", match[2]):
            if re.fullmatch(r"-?\d+", inside):
                steps.append(int(inside))
            elif bounds := _SLICE.fullmatch(":" if inside == "*" else inside):
                start, stop, stride = (int(bound) if bound else None for bound in bounds.groups())
                steps.append(slice(start, stop, stride))
            else:
                return [path]
    return steps


def _follow(value: Any, steps: list[_Step]) -> Any:
    for place, step in enumerate(steps):
        if type(value) is str:
            value = opened(value)
        if type(value) is str and type(step) is not str:
            value = _cells(value)
        if type(value) is dict and type(step) is str and step in value:
            value = value[step]
        elif type(value) is not list:
            return _MISSING
        elif isinstance(step, slice):
            rest = steps[place + 1 :]
            if step.step and not rest:  # A tensor may come flat or in rows.
                value = _flat(value)
            items = [_follow(item, rest) for item in value[step]] if rest else value[step]
            return [None if item is _MISSING else item for item in items]
        elif (type(step) is int or str(step).isdecimal()) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return _MISSING
    return value


def _cells(text: str) -> list[str]:
    """
    >>> _cells('"a,b", 0.9\\n0.2\\n'), _cells("[0.1, 0.")
    (['a,b', '0.9', '0.2'], [])
    """
    if text.lstrip().startswith(("{", "[")):  # Broken JSON is not CSV.
        return []
    try:
        return [cell.strip() for row in csv.reader(text.splitlines()) for cell in row]
    except csv.Error:
        return []


def _flat(values: list[Any]) -> list[Any]:
    while values and all(type(row) is list for row in values):
        values = [item for row in values for item in row]
    return values
