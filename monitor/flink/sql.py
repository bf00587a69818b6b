"""Python values as Flink SQL. Users' text reaches the job only through these."""

import re
from collections.abc import Iterable, Mapping

from monitor.timespan import DAY, MILLISECOND


def text(value: str) -> str:
    r"""
    >>> print(text("it's"), text("a\\b\n"))
    'it''s' U&'a\005Cb\000A'
    """
    quoted = value.replace("'", "''")
    if value.isascii() and value.isprintable():
        return f"'{quoted}'"
    return "U&'" + re.sub(r"[^ -~]|\\", _escaped, quoted) + "'"


def _escaped(character: re.Match[str]) -> str:
    return "\\" + character[0].encode("utf-16-be", "surrogatepass").hex("\\", 2).upper()


def name(value: str) -> str:
    return "`" + value.replace("`", "``") + "`"


def one_of(expression: str, values: Iterable[str]) -> str:
    listed = ", ".join(map(text, values))
    return f"{expression} IN ({listed})" if listed else "FALSE"


def matches_any(expression: str, patterns: Iterable[str]) -> str:
    r"""
    >>> print(matches_any("model", ["test*", "v?.1"]))
    REGEXP(model, '(?s)\A(test.*|v.\.1)\z')
    """
    wildcards = {"*": ".*", "?": "."}
    regex = "|".join("".join(wildcards.get(c) or re.escape(c) for c in p) for p in patterns)
    whole = rf"(?s)\A({regex})\z"
    return f"REGEXP({expression}, {text(whole)})"


def interval(micros: int) -> str:
    """
    >>> interval(32 * DAY + 61_500_000)
    "INTERVAL '32 00:01:01.500' DAY(3) TO SECOND"
    """
    seconds, millis = divmod(micros % DAY // MILLISECOND, 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{millis:03}"
    return f"INTERVAL '{micros // DAY} {clock}' DAY(3) TO SECOND"


def seconds_between(start: str, end: str) -> str:
    """Keep the milliseconds, which TIMESTAMPDIFF has no unit for. `end` must not be earlier."""
    millis = f"EXTRACT(MILLISECOND FROM {end}) - EXTRACT(MILLISECOND FROM {start})"
    whole = f"TIMESTAMPDIFF(SECOND, {start}, {end})"
    return f"(1e3 * {whole}\n    + MOD({millis} + 60000, 1000)) / 1e3"


def lines(items: Iterable[str], separator: str = ",") -> str:
    """The items of a list, one to an indented line."""
    return f"{separator}\n  ".join(items)


def table(title: str, columns: Iterable[str], options: Mapping[str, str]) -> str:
    settings = (f"{text(key)} = {text(value)}" for key, value in options.items())
    return (
        f"CREATE TEMPORARY TABLE {title} (\n  {lines(columns)}\n) WITH (\n  {lines(settings)}\n);"
    )
