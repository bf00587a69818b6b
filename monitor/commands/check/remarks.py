"""What a check has to say."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from monitor.decode.values import ID_SEPARATOR
from monitor.timespan import SECOND, rounded_up

_LONGEST_QUOTE = 60


class Level(StrEnum):
    FACT = "fact"
    WARNING = "warning"
    ERROR = "error"  # `run` would not work


class Remark(NamedTuple):
    """One line of the check's output."""

    level: Level
    text: str


class Chapter(NamedTuple):
    """The remarks on one subject, which are printed under its title."""

    title: str
    remarks: Iterable[Remark]


def fact(text: str) -> Remark:
    return Remark(Level.FACT, text)


def warning(text: str) -> Remark:
    return Remark(Level.WARNING, text)


def error(text: str) -> Remark:
    return Remark(Level.ERROR, text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def portion(count: int, total: int, noun: str) -> str:
    """
    >>> portion(30, 1200, "label")
    '30 of 1,200 labels (2.5%)'
    """
    return f"{count:,} of {counted(total, noun)} ({count / total:.1%})"


def span(micros: int) -> str:
    return f"{max(0, micros) // 1000}ms" if micros < SECOND else rounded_up(micros)


def quoted(value: object) -> str:
    r"""
    >>> print(quoted("a-17"), quoted("a-17\x1f2026-03"))
    'a-17' ['a-17', '2026-03']
    """
    is_composite = isinstance(value, str) and ID_SEPARATOR in value
    text = repr(str(value).split(ID_SEPARATOR) if is_composite else value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def quantile(ordered: list[int], percent: int) -> int:
    """The least value that `percent` of them do not exceed."""
    return ordered[-(-len(ordered) * percent // 100) - 1]
