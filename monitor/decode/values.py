"""The spellings of ids, numbers, labels and times.

A time's zone may be a name such as Europe/Paris, but not an ambiguous one such as CST. A segment's
text is trimmed, its no-break spaces become plain ones, and its accents are composed.
"""

import math
import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

from monitor.engine.batch import Reason
from monitor.timespan import EPOCH

LONGEST_ID = 1024
LONGEST_NAME = 256
ID_SEPARATOR = "\x1f"  # This stands between the parts of a composite id.
_NO_BREAK_SPACE = re.compile("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{FIGURE SPACE}]")
UUID = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
UUID_LENGTH = 36
# After a time: Z[UTC], +01:00[Europe/Paris], Europe/Paris, CET or +0100 (CET).
ZONE_NAME = r"(?: ?\[| \(?)([A-Z]{3,5}|[A-Z]\w+/[\w/+-]+)[\])]?$"
# BST, CST and IST are left out, because several zones go by each of them.
ZONE_HOURS = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "MSK": 3}
ZONE_HOURS |= {"HKT": 8, "SGT": 8, "JST": 9, "KST": 9}
ZONE_HOURS |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}

_UUID_PART = re.compile(f"(?<![^{ID_SEPARATOR}]){UUID}(?![^{ID_SEPARATOR}])")
_NUMBER = re.compile(
    r"[+-]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][+-]?\d{1,3})?", re.ASCII
)
_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0*)?", re.ASCII)
_EXACT_FLOATS = 2**53
_MICROSECOND = timedelta(microseconds=1)
# Below each bound, an epoch number is in the unit beside it (in nanoseconds). That reads any
# unit rightly from 1973 to 5138.
EPOCH_UNITS = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (10**20, 1))
_ZONELESS_EPOCH = EPOCH.replace(tzinfo=None)
_YEAR_1 = (datetime(1, 1, 2, tzinfo=UTC) - EPOCH) // _MICROSECOND


class Rejected(Exception):
    """A message or a value cannot be used, and is counted under this reason."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


def as_text(value: object, longest: int) -> str | None:
    """Text or a number as text, so that 42, 42.0 and "42" agree. None if it is neither."""
    if type(value) is str:
        fits = len(value) <= longest
        return (
            value if fits and (value.isascii() or not re.search("[\ud800-\udfff]", value)) else None
        )
    if type(value) is int:
        return str(value) if value.bit_length() <= longest * 3 else None
    # A larger float has already lost digits.
    if type(value) is float and abs(value) < _EXACT_FLOATS:
        return str(int(value)) if value.is_integer() else repr(value)
    return None


def parse_id(value: object) -> str:
    """The id, or "" if there is none."""
    text = "" if value is None else as_text(value, LONGEST_ID)
    if text is None:
        raise Rejected(Reason.BAD_ID)
    return folded_id(text)


def folded_id(text: str) -> str:
    """A UUID means the same in either case. Other ids, such as those in base 64, may not."""
    if len(text) < UUID_LENGTH or text.islower():
        return text
    return _UUID_PART.sub(lambda uuid: uuid[0].lower(), text)


def parse_name(value: object) -> str:
    text = "" if value is None else as_text(value, LONGEST_NAME)
    if text is None:
        raise Rejected(Reason.BAD_NAME)
    return text


def plain_text(value: object, longest: int = LONGEST_NAME) -> str:
    """Empty for what is neither text, a number nor a boolean."""
    return str(value).lower() if type(value) is bool else as_text(value, longest) or ""


def parse_segment(value: object) -> str:
    """A value that cannot name a segment costs the pair its segment, and nothing else."""
    return unicodedata.normalize("NFC", _NO_BREAK_SPACE.sub(" ", plain_text(value).strip()))


def parse_group(value: object) -> str:
    """Like a segment, it can be lost without costing the pair."""
    return folded_id(plain_text(value, LONGEST_ID))


def parse_number(value: object) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    if type(value) is str and _NUMBER.fullmatch(value.strip()):
        return parse_number(float(value))
    if type(value) is int and value.bit_length() < 1000:
        return float(value)
    raise Rejected(Reason.BAD_SCORE)


def parse_label(value: object) -> str:
    """The label's plain spelling, or "" for none yet.

    >>> [parse_label(value) for value in (1.0, " 1.0", True, " Fraud", None)]
    ['1', '1', 'true', 'fraud', '']
    """
    if value is None or value != value:  # NaN is how a data frame spells an empty cell
        return ""
    text = str(value) if type(value) is bool else as_text(value, LONGEST_NAME)
    if text is None:
        raise Rejected(Reason.UNKNOWN_LABEL)
    text = text.strip().casefold()
    whole = type(value) is str and _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def parse_time(value: object) -> int:
    """
    >>> {parse_time(t) for t in ("2023-11-14T22:13:20Z", 1_700_000_000, "1700000000000")}
    {1700000000000000}
    """
    if type(value) is str:
        text = value.strip()
        if not _NUMBER.fullmatch(text):
            return _parse_iso(text)
        value = Decimal(text)
    elif type(value) is float and math.isfinite(value):
        value = Decimal(repr(value))
    if type(value) is int or type(value) is Decimal:
        for bound, nanoseconds in EPOCH_UNITS:
            if -bound < value < bound:
                time = int(value * nanoseconds // 1000)
                if time >= _YEAR_1:
                    return time
    raise Rejected(Reason.BAD_TIME)


def _parse_iso(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _in_named_zone(text)
    return (moment - (EPOCH if moment.tzinfo else _ZONELESS_EPOCH)) // _MICROSECOND


def _in_named_zone(text: str) -> datetime:
    """An offset counts for more than the name after it."""
    try:
        local, name, _ = re.split(ZONE_NAME, text)
        moment = datetime.fromisoformat(local)
        if moment.tzinfo:
            return moment
        zone = ZoneInfo(name) if "/" in name else timezone(timedelta(hours=ZONE_HOURS[name]))
    except (ValueError, KeyError, OSError):
        raise Rejected(Reason.BAD_TIME) from None
    return moment.replace(tzinfo=zone, fold=1)  # An hour that comes twice is read as the second.
