"""From files to events in time order."""

from collections import Counter
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from msgspec.structs import asdict

from monitor.decode.advice import ADVICE
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields, getter
from monitor.decode.values import Rejected, parse_label
from monitor.engine.events import Label, Prediction, Reason, Reject
from monitor.replay.table import ReplayError, Table, whole_id

_NAMED_REJECTS = 5


@dataclass
class Rejects:
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def note(self, table: Table, line: int, reason: Reason) -> None:
        self.counts[reason.value] += 1
        if len(self.examples) < _NAMED_REJECTS:
            self.examples.append(f"{table.path}, line {line}: {ADVICE[reason]}")


def find_columns(table: Table, fields: Fields, required: set[str]) -> Fields:
    """The columns to read: those that were named, else those that bear the fields' own names."""
    found: dict[str, Any] = {}
    for name, given in asdict(fields).items():
        if isinstance(given, tuple):
            found[name] = tuple(column.strip().lower() for column in given)
            for column in (column for column in found[name] if column not in table.columns):
                if name in required:
                    raise missing_column(table, column, f"--{name}")
            continue
        own = ("time", "timestamp") if name == "time" else (name,)
        candidates = (given.strip().lower(),) if given else own
        column = next((c for c in candidates if c in table.columns), None)
        if column is None and name in required:
            raise missing_column(table, candidates[0], f"--{name}")
        found[name] = column if given or name == "time" else None
    return Fields(**found)


def missing_column(table: Table, column: str, flag: str) -> ReplayError:
    columns = ", ".join(map(repr, table.columns)) or "none"
    return ReplayError(
        f"{table.path} has no column {column!r} (it has {columns}); name the right one with {flag}"
    )


def label_spellings(table: Table, fields: Fields) -> set[str]:
    get, spellings = getter(fields.label or "label"), set()
    for _, row in table.rows:
        value = get(row, None) if isinstance(row, dict) else None
        for label in value if isinstance(value, list) else [value]:
            try:
                spellings.add(parse_label(label))
            except Rejected:
                continue
    return spellings - {""}


def read_events(
    table: Table, decoder: Decoder, fields: Fields, rejects: Rejects
) -> list[Prediction | Label]:
    events: list[Prediction | Label] = []
    id = fields.id or "id"
    for line, row in table.rows:
        if table.is_csv and row and id in row:
            row[id] = whole_id(row[id])
        for event in decoder.from_value(row, line):
            if isinstance(event, Reject):
                rejects.note(table, line, event.reason)
            elif isinstance(event, Prediction | Label):
                events.append(event)
    return sorted(events, key=attrgetter("time"))
