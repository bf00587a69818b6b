"""Times as files spell them. A spelling that has two readings is never guessed.

ISO 8601 and epoch numbers are read as a file is staged. Other spellings stay as text in
`odd_time`, and `odd_times` reads them once the whole column has shown what they mean.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from monitor.sources.files import odd_times
from monitor.sources.files.odd_times import ORDERS, TIME_OF_DAY, iso_day
from monitor.sources.files.sql import Cell, literal, matches, trimmed
from monitor.sources.files.table import InputError
from monitor.sources.files.workspace import Workspace, reading, workspace
from monitor.timespan import DAY, MILLISECOND, SECOND, iso

EARLIEST, LATEST = -62_135_510_400 * SECOND, 253_402_300_799 * SECOND  # the years 1 and 9999
IS_POSSIBLE = f"time BETWEEN {EARLIEST} AND {LATEST}"

TIME_FORMATS = (*ORDERS, "excel", "epoch")
# This finds the minutes and seconds of 6:05:07, of 06.05.07 and of 20240313T060507.
_AROUND_MINUTES = (
    r"^(\d{8}[ T_]\d\d|.*?\d,?[ T:]\d\d?[:.])([0-5]\d)"
    r"(?:([:.]?)([0-5]\d)(?:[.,](\d+))?)?([^\d:].*)?$"
)
_PARTS = ["before", "minute", "mark", "second", "fraction", "tail"]
_MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00(?::00)?)?$"
_EXCEL_EPOCH = -25569 * DAY
_SAMPLE = 1000
_DATE_WITH_WORD = r"\pL{3}.*\d\d|\d\d.*\pL{3}"
_NUMBER = r"-?\d+(?:[.,]\d+)?"
_IN_A_YEAR = int(datetime.now(UTC).timestamp()) * SECOND + 365 * DAY
# Counts of days and dates in digits, such as 202403 or 2024031300, fall before 1990 or years ahead
# when they are read as epoch numbers.
_PLAUSIBLE = f"BETWEEN {20 * 365 * DAY} AND {_IN_A_YEAR}"

Place = Callable[[int], str]


def with_times(relation: str, cell: Cell, format: str | None) -> str:
    """The relation with `time` and `odd_time`."""
    text, number = cell.text, "NULL::DOUBLE"
    if cell.type.startswith(("timestamp", "date")):
        time = f"epoch_us({cell.sql})"
    elif format == "excel":
        # A spreadsheet's fraction of a day is good to about a millisecond.
        number = Cell(f"replace({text}, ',', '.')").number
        time = f"{_EXCEL_EPOCH} + round(number * {DAY // MILLISECOND})::BIGINT * {MILLISECOND}"
        time = f"if(number >= 0 AND number < 1e6, {time}, NULL)"
    elif format and "%" in format:
        time = f"epoch_us(try_strptime({trimmed(text)}, {literal(format)}))"
    elif cell.is_number:
        number, time = cell.number, _from_epoch("number", cell.sql)
    else:
        dated = f"strpos({text}, '-') = 5"
        number = f"if({dated} OR contains({text}, 'E'), NULL, {cell.number})"
        # A space in the time of day comes before AM or a zone's name, such as the ambiguous IST.
        # The cast without a zone is thrice as fast, and would pass over an offset.
        time = f"""CASE
            WHEN number IS NOT NULL THEN {_from_epoch("number", text)}
            WHEN NOT {dated} OR {text} < '1' OR {text} LIKE '%:% %' THEN NULL
            WHEN contains({text}, '+') OR {text} LIKE '%:%-%'
                THEN epoch_us(try_cast({text} AS TIMESTAMPTZ))
            ELSE epoch_us(try_cast({text} AS TIMESTAMP))
        END"""
    return f"""(
        SELECT *, if(time {_PLAUSIBLE}, NULL, {text}) AS odd_time
        FROM (SELECT *, {time} AS time FROM (SELECT *, {number} AS number FROM {relation}))
    )"""


def at_time_of_day(date: str, time: str) -> Cell:
    """Two texts as one. Spreadsheets and data frames write a date with the time of midnight."""
    day = f"regexp_replace({trimmed(date)}, '{_MIDNIGHT}', '')"
    return Cell(f"({day} || ' ' || nullif({trimmed(time)}, ''))")


def with_odd_times(space: Workspace, relation: str, format: str | None, place: Place) -> str:
    """The relation with the rest of its times, or as it is if there is no more to read."""
    relation = _with_other_spellings(space, relation, format, place)
    if format is None:
        _refuse_implausible_numbers(space, relation, place)
    if found := _prevailing(space, relation, f"time IS NULL AND {_spelled(TIME_OF_DAY)}"):
        row, text, _ = found
        raise InputError(
            f"{place(row)}: {text!r} is a time of day with no date. If the date is in another"
            " column, name both, as in --time date,time or --labels-time date,time"
        )
    return relation


def _with_other_spellings(space: Workspace, relation: str, format: str | None, place: Place) -> str:
    unread = f"SELECT 1 FROM {relation} WHERE time IS NULL AND odd_time != '' LIMIT 1"
    if format == "excel" or "%" in (format or "") or not space.rows(unread):
        return relation
    # Nearly every time is distinct, but few hours are. So Python reads each hour once, and the
    # minutes and seconds are added here.
    parts = f"regexp_extract(if(time IS NULL, odd_time, NULL), '{_AROUND_MINUTES}', {_PARTS})"
    parted = space.new_table(f"""
        SELECT *, if(second = '', tail, mark || '00' || tail) AS after
        FROM (SELECT *, unnest({parts}) FROM {relation})""")
    order = literal(format if format in ORDERS else _order(_unclear_dates(space, parted), place))
    hour = space.in_python(odd_times.start_of_hour, "BIGINT", "before", "after", order)
    seconds = "minute::BIGINT * 60 + ('0' || second)::BIGINT"
    whole = space.in_python(odd_times.read_time, "BIGINT", "odd_time", order)
    time = f"""coalesce(
        time,
        if(before != '', {hour} + ({seconds}) * {SECOND} + rpad(fraction, 6, '0')::BIGINT, NULL),
        if(odd_time != '', {whole}, NULL)
    )"""
    added = ", ".join([*_PARTS, "after"])
    return f"(SELECT * EXCLUDE ({added}) REPLACE ({time} AS time) FROM {parted})"


def _unclear_dates(space: Workspace, parted: str) -> dict[str, int]:
    """Find the dates that need an order of day and month, each with its first row."""
    firsts = space.rows(f"""
        SELECT {space.in_python(odd_times.date_in, "VARCHAR", "text")}, min(row)
        FROM (
            SELECT row, if(before != '', before || '00' || after, odd_time) AS text
            FROM {parted} WHERE time IS NULL AND odd_time != ''
        )
        GROUP BY 1 ORDER BY 2""")
    return {date: row for date, row in firsts if date and not iso_day(date, None)}


def refuse_unknown_words(space: Workspace, relation: str, place: Place) -> None:
    """The name of a month or a zone that is not understood would cost whole stretches of time."""
    worded = f"time IS NULL AND regexp_matches(odd_time, {literal(_DATE_WITH_WORD)})"
    [(lost, read, first)] = space.rows(f"""
        SELECT count(*) FILTER ({worded}), count(time), min((row, odd_time)) FILTER ({worded})
        FROM {relation}""")
    if read and lost > max(1, read // 100):
        raise InputError(
            f"{place(first[0])}: the time {first[1][:60]!r} cannot be read, nor can"
            f" {lost - 1:,} more, and the other rows would be a skewed part of the file. Months are"
            " known by their English names, and zones by an offset or a name such as Europe/Berlin"
        )


def parse_moment(text: str, format: str | None) -> int | None:
    """A time from the command line, in the files' format or in one that needs none."""
    with workspace() as space, reading("--until"):
        for attempt in dict.fromkeys([format, None]):
            one = with_times("(SELECT 0 AS row)", Cell(literal(text)), attempt)
            one = with_odd_times(space, one, attempt, lambda row: "--until")
            if found := space.rows(f"SELECT time FROM {one} WHERE {IS_POSSIBLE}"):
                return int(found[0][0])
    return None


def _from_epoch(number: str, whole: str) -> str:
    """A number's size tells its unit, from 1973 to 5138. Nanoseconds do not fit a double."""
    return f"""CASE
        WHEN abs({number}) < 1e11 THEN ({number} * 1e6)::BIGINT
        WHEN abs({number}) < 1e14 THEN ({number} * 1e3)::BIGINT
        WHEN abs({number}) < 1e17 THEN floor({number})::BIGINT
        ELSE try_cast({whole} AS BIGINT) // 1000
    END"""


def _order(dates: dict[str, int], place: Place) -> str:
    """The one order of day, month and year that fits all dates, each given with its first row."""
    fitting = list(ORDERS)
    dates = {text: row for text, row in dates.items() if any(iso_day(text, o) for o in fitting)}
    for text, row in dates.items():
        fitting = [order for order in fitting if iso_day(text, order)]
        if not fitting:
            raise InputError(
                f"{place(row)}: {text!r} has day and month in another order than the dates"
                f" above it; name the right one with --time-format day-first or month-first"
            )
    for text, row in dates.items():
        if len({iso_day(text, order) for order in fitting}) > 1:
            raise InputError(
                f"{place(row)}: the date {text!r} may be {' or '.join(fitting)};"
                f" say which with --time-format"
            )
    return fitting[0]


def _refuse_implausible_numbers(space: Workspace, relation: str, place: Place) -> None:
    # Zero often stands for no time, and is set aside later as a stray.
    implausible = f"time NOT {_PLAUSIBLE} AND time != 0 AND {_spelled(_NUMBER)}"
    if found := _prevailing(space, relation, implausible):
        row, text, time = found
        raise InputError(
            f"{place(row)}: the time {text} may be a date or a count of days or months, since as"
            f" an epoch number it falls in {iso(min(max(time, EARLIEST), LATEST))[:4]}."
            f" {_remedy(text)}. If the times do count seconds, give --time-format epoch; if the"
            " column is not when the rows happened, give --time ''"
        )


def _remedy(number: str) -> str:
    """
    >>> _remedy("202403"), _remedy("23448")
    ('For a date, give --time-format %Y%m', 'Write such times as dates')
    """
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])(\d\d){0,4}", number):
        return "For a date, give --time-format " + "%Y%m%d%H%M%S"[: len(number) - 2]
    if re.fullmatch(r"[34]\d{4}([.,]\d+)?", number):
        return "For a spreadsheet's dates, give --time-format excel"
    return "Write such times as dates"


def _spelled(pattern: str) -> str:
    return matches(trimmed("odd_time"), pattern)


def _prevailing(space: Workspace, relation: str, condition: str) -> tuple[int, str, int] | None:
    """The row, text and time of the first that meets a condition, if most early times meet it."""
    sample = f"FROM {relation} WHERE time IS NOT NULL OR regexp_matches(odd_time, '[0-9]')"
    [(meeting, rows, first)] = space.rows(f"""
        SELECT count(*) FILTER ({condition}), count(*),
            min((row, trim(odd_time), time)) FILTER ({condition})
        FROM ({sample} LIMIT {_SAMPLE})""")
    return first if 2 * meeting > rows else None
