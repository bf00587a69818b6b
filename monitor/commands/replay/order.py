"""Without a time column, row order is time order. In a file that runs newest first, a fall would
then show as a rise, so other columns are tried for times. In one that is sorted by score, the order
would itself raise alerts."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from monitor.decode.fields import getter
from monitor.sources.files.source import FileSource
from monitor.sources.files.table import Columns, InputError, Table, folded
from monitor.stats.arrays import Floats
from monitor.timespan import DAY

_OF_THE_EVENT = re.compile(
    r"(event|created|scored|predicted|prediction)?[ _]?(date|datetime|day|dt|ts|time|timestamp|at)"
)
_OF_SOME_TIME = re.compile(r"(?i)dat[eu]|time|(\b|_)(day|dt|ts|at|ms)$")
_DATE = re.compile(
    r"\d{4}(-\d\d|[./]\d+[./])|\d\d?[-./ ]+\w+[-./ ]+\d\d|[A-Z][a-z]+,? \d\d?\b.*\d{4}"
    r"|\d\d[A-Z]{3}\d{4}\b"
)
_NUMBER = re.compile(r"\d{5,19}(\.\d+)?")
_READINGS = ("epoch", "day-first", "month-first")  # Ambiguous times are tried in each way.
_SAMPLES = 5
_MOST_TRIED = 3  # Each column that is tried costs a pass over the files.
_FEWEST_STEPS = 5  # Fewer steps back in time could be by chance.
_FEWEST_SORTED = 100  # Fewer rows raise no alert, and are often sorted to be read.
_EARLIEST = 20 * 365 * DAY  # A column of only earlier dates is something else.


Stage = Callable[[Table, Columns, str | None], FileSource]  # The text is a time format.


def in_time_order(
    files: list[FileSource], stage: Stage, notes: list[str], doubts: list[str]
) -> list[FileSource]:
    name = files[0].table.name

    def timed_by(column: str, format: str | None = None) -> list[FileSource]:
        return [stage(file.table, file.columns._replace(time=column), format) for file in files]

    for column in _likely_times(files)[:_MOST_TRIED]:
        is_likely = bool(_OF_THE_EVENT.fullmatch(folded(column)))
        try:
            timed = timed_by(column)
        except InputError as error:
            if is_likely and not any(_ascends(timed_by, column, each) for each in _READINGS):
                doubts.append(f"The rows' order is in doubt; try --time {column!r}. {error}.")
            continue
        back, on, latest = _steps(timed)
        if latest < _EARLIEST:
            continue
        if back > 3 * on and (is_likely or back >= _FEWEST_STEPS):
            if _rejected(timed) == _rejected(files):
                notes.append(f"{name} runs newest first, so {column!r} was taken for its time.")
                return timed
            doubts.append(f"{name} seems to run newest first; give --time {column!r}.")
        elif back and is_likely:
            notes.append(f"{name} is not in the order of {column!r}; --time would sort it so.")
        if is_likely:
            break
    return files


def unsort(files: Sequence[FileSource], doubts: list[str]) -> bool:
    """Shuffles the files that are sorted by score, and says whether there were any."""
    by_score = [file for file in files if any(_is_sorted(own) for _, own in file.scores())]
    for file in by_score:
        file.shuffle()
    if by_score:
        doubts.append(
            f"{by_score[0].table.name} is sorted by score, so row order is not time order. Its rows"
            " were shuffled: the AUC of all of them stands, but a drop cannot show. Give --time, or"
            " the rows in the order in which they were scored."
        )
    return bool(by_score)


def _is_sorted(scores: Floats) -> bool:
    rises, falls = (scores[1:] > scores[:-1]).any(), (scores[1:] < scores[:-1]).any()
    return len(scores) >= _FEWEST_SORTED and bool(rises != falls)


def _steps(files: Sequence[FileSource]) -> tuple[int, int, int]:
    """How often the time goes back and how often on, and the latest that it reaches."""
    times = np.concatenate([file.times() for file in files])
    steps = np.diff(times)
    return int((steps < 0).sum()), int((steps > 0).sum()), int(times.max(initial=0))


def _ascends(timed_by: Callable[[str, str], list[FileSource]], column: str, format: str) -> bool:
    try:
        back, _, latest = _steps(timed_by(column, format))
    except InputError:
        return False
    return bool(latest) and not back


def _likely_times(files: Sequence[FileSource]) -> list[str]:
    table, used = files[0].table, files[0].columns.names
    shared = set.intersection(*({*file.table.columns} for file in files))
    others = [c for c in table.columns if c in shared and c not in used]
    records, likely = table.samples(others, _SAMPLES) if others else [], []
    for column in others:
        texts = [str(getter(column)(record, "")) for record in records]
        is_named = _OF_SOME_TIME.search(column)
        if any(_DATE.match(text) or (is_named and _NUMBER.fullmatch(text)) for text in texts):
            likely.append(column)
    return sorted(likely, key=lambda column: not _OF_THE_EVENT.fullmatch(folded(column)))


def _rejected(files: Sequence[FileSource]) -> int:
    return sum(file.rejects.counts.total() for file in files)
