"""The rows that could not be used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

import numpy as np

from monitor.decode.advice import ADVICE, wrapping
from monitor.decode.fields import getter
from monitor.decode.scores import is_one_hot
from monitor.engine.batch import Names, Reason
from monitor.sources.files.table import Columns, Table
from monitor.stats.arrays import Ints

_NAMED = 5
_LONGEST_QUOTE = 60
_ADVICE = ADVICE | {
    Reason.BAD_TIME: "its time is missing, rounded (1.7E+12), far from all others,"
    " or needs --time-format",
    Reason.UNKNOWN_LABEL: "its label is unknown; see --positive, --negative and --classes",
}
_CSV_ADVICE = _ADVICE | {
    Reason.NOT_AN_EVENT: "it is a row of totals",
    Reason.RAGGED: "it has more or fewer cells than the header",
    Reason.BAD_ID: "its id is missing, too long, or has lost digits, as in 1.23457E+17",
}
_ONE_ID = (
    "it has one id for several labels. If they are of several rows, number those with"
    " `id: {path: id, row_suffix: _}` in the config's `fields`; if of classes, pick one by a path"
)


@dataclass
class Rejects:
    """Counts one file's bad rows by reason, and explains the first few."""

    table: Table
    columns: Columns
    counts: Counter[str] = field(default_factory=Counter)
    _first: list[tuple[int, str]] = field(default_factory=list)

    def note(self, rows: Ints, reasons: Names) -> None:
        for code in np.unique(reasons.codes).tolist():
            reason, alike = reasons.values[code], rows[reasons.codes == code]
            self.counts[reason] += len(alike)
            first = [(row, reason) for row in np.unique(alike)[:_NAMED].tolist()]
            self._first = sorted({*self._first, *first})[:_NAMED]

    def examples(self) -> list[str]:
        if not (rows := sorted({row for row, _ in self._first})):
            return []
        places = dict(zip(rows, self.table.places(rows), strict=True))
        records = dict(zip(rows, self.table.records(self.columns.names, rows), strict=False))
        return [
            f"{places[row]}: {self._why(Reason(reason), records.get(row, {}))}"
            for row, reason in self._first
        ]

    def _why(self, reason: Reason, record: dict[str, Any]) -> str:
        found = {path: getter(path)(record, None) for path in self._blamed(reason) if path}
        values = {path: value for path, value in found.items() if value is not None}
        advice = (_CSV_ADVICE if self.table.is_text else _ADVICE)[reason]
        if values and self._shares_an_id(record):
            advice = _ONE_ID
        why = next(filter(None, starmap(wrapping, values.items())), advice)
        text = ", ".join(map(repr, values.values()))
        if len(text) > _LONGEST_QUOTE:
            text = text[:_LONGEST_QUOTE] + "..."
        return f"{why} (it has {text})" if text else why

    def _blamed(self, reason: Reason) -> Sequence[str | None]:
        columns = self.columns
        blamed: dict[Reason, Sequence[str | None]] = {
            Reason.BAD_ID: columns.ids,
            Reason.BAD_SCORE: columns.scores,
            Reason.NEEDS_CLASSES: columns.scores,
            Reason.BAD_TIME: [columns.time, columns.time_of_day],
            Reason.BAD_NAME: [columns.model, columns.version],
            Reason.BAD_WEIGHT: [columns.weight],
            Reason.UNKNOWN_LABEL: [columns.label],
        }
        return blamed.get(reason, ())

    def _shares_an_id(self, record: dict[str, Any]) -> bool:
        """Whether a record has the labels of several rows, and a single id."""
        columns = self.columns
        if not (columns.ids and columns.label) or columns.row_suffix is not None:
            return False
        id, labels = (getter(path)(record, None) for path in (columns.ids[0], columns.label))
        has_rows = type(labels) is list and len(labels) > 1 and not is_one_hot(labels)
        return has_rows and type(id) in (str, int)
