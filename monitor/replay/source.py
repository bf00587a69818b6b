"""One file's rows in one shape, whatever the format: unpacked, respelled and with their times."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat, zip_longest
from typing import Any

from monitor.decode.values import Rejected, parse_label
from monitor.engine.events import Reason
from monitor.replay.cells import Numbers, plain_id, plain_label
from monitor.replay.columns import Columns
from monitor.replay.rejects import Rejects
from monitor.replay.request import Spelling
from monitor.replay.table import ABSENT, Table
from monitor.replay.times import Times

# A row is [line, id, score, model, version, *segments, label], or lacks the label if the file does.
Row = list[Any]
LINE, ID, SCORE, MODEL, VERSION = range(5)

_MOST_SPELLINGS = 1000


class Source:
    def __init__(self, table: Table, columns: Columns, spelling: Spelling) -> None:
        self.table = table
        self.columns = columns
        self.first_id: Any = None
        self._labels: set[Any] = set()
        self._numbers = Numbers(table, columns.scores, spelling.decimal)
        self._times = None
        if time := columns.time:
            self._times = Times(
                lambda: ((table.place(line), value) for line, value in table.values(time)),
                spelling.time_format,
            )

    @property
    def spellings(self) -> set[str]:
        """Of the labels read so far."""
        spellings = set()
        for label in self._labels:
            with suppress(Rejected):
                spellings.add(parse_label(label))
        return spellings - {""}

    def rows(self, rejects: Rejects) -> Iterator[tuple[int | None, Any, Row]]:
        """Each row after its time and its label."""
        columns, labels, times = self.columns, self._labels, self._times
        names = [columns.id, columns.label, columns.time, columns.model, columns.version]
        names += [*columns.segments, *(columns.scores or [None])]
        scores = len(columns.scores) or 1
        tidy = self._respelled if self.table.is_text else _unpacked
        for line, values in self.table.read(names):
            rows = values if isinstance(values, Reason) else tidy(values, scores)
            if isinstance(rows, Reason):
                rejects.note(self.table, line, rows)
                continue
            for id, label, time, *others, score in rows:
                row = [line, id, score, *others]
                if columns.label and label is not ABSENT:
                    row.append(label)
                    if len(labels) < _MOST_SPELLINGS and not isinstance(label, list | dict):
                        labels.add(label)
                else:
                    label = ABSENT
                if self.first_id is None:
                    self.first_id = id
                try:
                    time = times.parse(time) if times else None
                except Rejected:
                    rejects.note(self.table, line, Reason.BAD_TIME)
                else:
                    yield time, label, row

    def _respelled(self, cells: list[Any], scores: int) -> list[list[Any]]:
        cells = [cell and cell.strip() for cell in cells]
        cells[0] = cells[0] and plain_id(cells[0])
        cells[1] = plain_label(cells[1] or "")
        if scores > 1:
            numbers = [cell and self._numbers.plain(cell) for cell in cells[-scores:]]
            cells[-scores:] = [numbers if any(numbers) else None]
        elif cells[-1]:
            cells[-1] = self._numbers.plain(cells[-1])
        return [cells]


def _unpacked(values: list[Any], scores: int) -> list[list[Any]] | Reason:
    """The rows of a message, which has several if it is packed, so that each can be sorted."""
    label = values[1]
    values = [None if value is ABSENT else value for value in values]
    values[1] = label
    if scores > 1:
        each = values[-scores:]
        if all(type(score) is list for score in each):
            each = [list(row) for row in zip_longest(*each)]
        values[-scores:] = [each if any(score is not None for score in each) else None]
    lead = label if values[0] is None else values[0]
    if type(lead) is not list:
        return [values]
    if any(type(value) is list and len(value) != len(lead) for value in values):
        return Reason.RAGGED
    columns = (value if type(value) is list else repeat(value) for value in values)
    return [list(row) for row in zip(*columns, strict=False)]
