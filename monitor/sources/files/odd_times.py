"""Reads a time in an unusual spelling, by bringing it to one that `decode.values` knows.

It reads `13 Mar 2024`, `13.03.2024`, `3/13/24 6:00 PM`, `2024-03`, SAS's `13MAR2024:18:00:00` and
Oracle's `13-MAR-24 06.00.00 PM`. Months are in English.
"""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

from monitor.decode.values import ZONE_NAME, Rejected, parse_time
from monitor.timespan import MINUTE

ORDERS = {
    "day-first": ["%d %m %Y", "%d %m %y"],
    "month-first": ["%m %d %Y", "%m %d %y"],
    "year-first": ["%y %m %d"],
}
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AaPp][Mm]|Z|[+-][\d:]+)?"

_PLAIN_DATES = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y"]
_PLAIN_DATES += ["%G W%V %u"]
_MOMENT = re.compile(
    r"(?:[a-z]{3,9},? )??(?P<date>\w{1,9}\W{1,2}\w{1,9}\W{1,2}\d{1,4})"
    r"(?:[ T,:]+(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d(?:[.,]\d+)?)?)?\s*(?P<half>[AP]M)?"
    r"\s*(?:UTC|GMT)?(?P<offset>Z|[+-]\d\d(?::?\d\d)?)?)?"
    rf"(?P<zone>(?-i:{ZONE_NAME}))?",
    re.ASCII | re.IGNORECASE,
)
# In turn, these bring other spellings to one that `_MOMENT` knows.
_RESPELLINGS = {
    re.compile(r"^(\d{4})-?(\d\d)-?(\d\d)[T _](\d\d):?(\d\d)"): r"\1-\2-\3T\4:\5",  # 20240313T1800
    re.compile(r"(T\d\d:\d\d)(\d\d)"): r"\1:\2",  # the seconds of 20240313T180000
    re.compile(r"^(\d{4}-\d\d)$"): r"\1-01",  # a month
    re.compile(r"^(\d\d?)([A-Za-z]{3})(\d\d)"): r"\1-\2-\3",  # SAS's 13MAR2024
    re.compile(r"(\d \d\d?)\.(\d\d)\.(\d\d)"): r"\1:\2:\3",  # Oracle's 10.20.00
}
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d*(?:[eE][+-]?\d+)?")
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d")  # A spreadsheet leaves this of an epoch number.


def read_time(text: str, order: str) -> int | None:
    """Give a time in microseconds. `order` settles a date such as 01/02/2024.

    >>> read_time("1/2/1970 12:00:01 AM", "month-first"), read_time("1,7E+12", "month-first")
    (86401000000, None)
    """
    text = text.strip()
    with suppress(Rejected):
        if _NUMBER.fullmatch(text):
            return None if _ROUNDED.fullmatch(text) else parse_time(text.replace(",", "."))
        if moment := _parts(text):
            return _time_of(moment, order)
    return None


def start_of_hour(before: str, after: str, order: str) -> int | None:
    """Read the text around a time's minutes, so that the minutes and seconds can be added to it.

    The answer is None unless the hour runs evenly, which it does not if clocks change within it.

    >>> start_of_hour("1/1/1970 1:", ":00 AM", "month-first")
    3600000000
    """
    first = read_time(f"{before}00{after}", order)
    last = read_time(f"{before}59{after}", order)
    return first if first is not None and last == first + 59 * MINUTE else None


def date_in(text: str) -> str | None:
    """
    >>> date_in("Wed, 3/13/24 6:00 PM")
    '3/13/24'
    """
    moment = _parts(text)
    return moment["date"] if moment else None


@lru_cache(maxsize=1 << 14)
def iso_day(text: str, order: str | None) -> str:
    """Spell a date as ISO 8601 does, or give "". With no order, only a plain date is read."""
    if re.fullmatch(TIME_OF_DAY, text):
        return ""
    for format in ORDERS[order] if order else _PLAIN_DATES:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"\W+", " ", text), format).date().isoformat()
    return ""


def _parts(text: str) -> re.Match[str] | None:
    text = " ".join(text.split())
    for pattern, replacement in _RESPELLINGS.items():
        text = pattern.sub(replacement, text)
    return _MOMENT.fullmatch(text)


def _time_of(moment: re.Match[str], order: str) -> int | None:
    day = iso_day(moment["date"], None) or iso_day(moment["date"], order)
    if not day:
        return None
    hour, minutes = int(moment["hour"] or 0), moment["minutes"] or ":00"
    if moment["half"]:
        hour = hour % 12 + (12 if moment["half"].upper() == "PM" else 0)
    zone = (moment["offset"] or "").upper() + (moment["zone"] or "")
    # Some clocks end a day at 24:00, but the calendar's last day has no next one.
    if hour == 24 and not minutes.strip("0:.,") and day != str(date.max):
        day, hour = str(date.fromisoformat(day) + timedelta(days=1)), 0
    return parse_time(f"{day}T{hour:02}{minutes}{zone}")
