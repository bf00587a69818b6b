"""Times and spans of time. Both are whole microseconds, times since the Unix epoch."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fractions import Fraction

MILLISECOND = 1000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 1 << 62
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Twelve months make a year, and a span of months is rounded up to whole days.
_YEAR = 365 * DAY
_UNITS = {"y": _YEAR, "mo": _YEAR // 12, "w": 7 * DAY, "d": DAY, "h": HOUR}
_UNITS |= {"ms": MILLISECOND, "m": MINUTE, "s": SECOND}
_PART = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)}) ?")
_LONGEST = 100 * _YEAR


@dataclass(frozen=True, order=True)
class Span:
    """A length of time, with the text that the user gave for it."""

    micros: int
    text: str = field(compare=False)

    @classmethod
    def parse(cls, text: str) -> "Span":
        """
        >>> Span.parse("1h30m").micros == 90 * MINUTE
        True
        >>> [Span.parse(text).micros / DAY for text in ("1mo", "3mo", "6mo", "12mo", "1y")]
        [31.0, 92.0, 183.0, 365.0, 365.0]
        """
        text = text.strip()
        if not re.fullmatch(f"(?:{_PART.pattern})+", text):
            raise ValueError(f"{text!r} is not a span of time such as 30s, 5m, 12h, 32d or 6mo")
        micros = sum(_length(Fraction(n), unit) for n, unit in _PART.findall(text))
        if micros > _LONGEST:
            raise ValueError(f"{text!r} is longer than the limit of 100 years")
        return cls(micros, text)


def _length(count: Fraction, unit: str) -> int:
    micros = round(count * _UNITS[unit])
    return -(-micros // DAY) * DAY if unit == "mo" else micros


def rounded_up(micros: int) -> str:
    """A span as a config would give it, in the largest unit that it holds three times.

    >>> rounded_up(30 * DAY + 5 * HOUR), rounded_up(95 * SECOND)
    ('31d', '95s')
    """
    unit = _unit(micros)
    return f"{max(0, -(-micros // _UNITS[unit]))}{unit}"


def rounded_down(micros: int) -> str:
    unit = _unit(micros)
    return f"{max(0, micros // _UNITS[unit])}{unit}"


def _unit(micros: int) -> str:
    return next((unit for unit in "dhm" if micros >= 3 * _UNITS[unit]), "s")


def iso(time: int) -> str:
    return (EPOCH + timedelta(microseconds=time)).isoformat("T", "seconds").replace("+00:00", "Z")
