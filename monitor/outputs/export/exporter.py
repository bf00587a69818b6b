"""Writes each counted pair exactly once, to folders by model and day.

The folders are not named as Hive's, since Arrow refuses a column that a folder has too.

Pairs wait in the state, which is saved with the counts that they belong to. A run of them is sealed
with a name, and is written only once that has been saved. So after a kill the same pairs are
written to the same files again.
"""

import logging
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from secrets import token_hex
from tempfile import TemporaryFile
from urllib.parse import quote

import numpy as np
from msgspec import Struct, field

from monitor.config.schema import ConfigError, ExportSection
from monitor.engine.attribute_log import AttributeLog
from monitor.engine.attributes import OWN, TIME, Attributes
from monitor.engine.batch import name_hash
from monitor.engine.history.export import SCORE, CountedPairs
from monitor.engine.storage import Changes, Document, Extent, Storage, Store
from monitor.net.urls import Url, location
from monitor.outputs.export import ExportError
from monitor.stats.arrays import grouped
from monitor.timespan import DAY, MINUTE, NEVER

_log = logging.getLogger(__name__)

_KEY = "export"
_RETRY_SECONDS = 60
_MOST_PAIRS, _LONGEST_WAIT = 250_000, 15 * MINUTE  # before a model's pairs are written
_MOST_COLUMNS, _LONGEST_FOLDER = 1000, 200


class Outbox(Struct):
    rows: Extent = field(default_factory=Extent)
    since: int = NEVER  # when the first pair that is not sealed came, by the wall clock
    names: list[str] = field(default_factory=list)  # of attributes, which later files keep too
    layout: list[str] = field(default_factory=list)  # the columns of scores of the latest pairs
    breaks: list[int] = field(default_factory=list)  # the rows at which those changed


class Seal(Struct, frozen=True):
    model: str
    end: int
    file: str


class ExporterState(Struct):
    folder: str = ""  # Pairs that are left when the export is switched off still go there.
    outboxes: dict[str, Outbox] = field(default_factory=dict)  # by model
    seal: Seal | None = None


class Exporter:
    """Save what `take_changes` gives in one write with the engine's changes, and then `send`."""

    def __init__(self, store: Store, section: ExportSection | None) -> None:
        self._storage = Storage(store)
        self._state = self._storage.load(_KEY, ExporterState) or ExporterState()
        self._document = Document(self._storage, _KEY, self._state)
        self._logs = {model: self._open(model) for model in self._state.outboxes}
        self._thread = ThreadPoolExecutor(1, "export")
        self._writing: Future[list[str]] | None = None
        self._retry_at = 0.0  # It is 0 unless the last attempt failed.
        self.configure(section)

    @property
    def unwritten(self) -> int:
        return sum(map(len, self._logs.values()))

    def configure(self, section: ExportSection | None) -> None:
        if not section:
            return
        folder = location(section.path)
        try:
            if isinstance(folder, Url):
                folder.check()
            else:
                folder.mkdir(parents=True, exist_ok=True)
                TemporaryFile(dir=folder).close()
        except OSError as error:
            cause = error.strerror or error
            raise ConfigError(f"export.path: cannot write in {folder}: {cause}") from None
        self._state.folder = section.path if isinstance(folder, Url) else str(folder.absolute())

    def _add(self, pairs: Iterable[CountedPairs], now: int) -> None:
        for model, columns in pairs:
            outbox = self._state.outboxes.setdefault(model, Outbox())
            if model not in self._logs:
                self._logs[model] = self._open(model)
            layout = [name for name in columns.names if name.startswith(SCORE)]
            if layout != outbox.layout:  # A file's pairs all have the same classes.
                outbox.layout, outbox.breaks = layout, [*outbox.breaks, outbox.rows.end]
            outbox.since = min(outbox.since, now)
            self._logs[model].extend(columns)

    def take_changes(self, pairs: Iterable[CountedPairs], now: int) -> Changes:
        """Queue pairs, strike off those that are written, and seal those that are due."""
        self._add(pairs, now)
        state = self._state
        if self._writing and (self._writing.done() or now == NEVER or self._is_behind):
            self._strike_off(self._writing)
        if not state.seal:
            due = (model for model in self._logs if self._is_due(model, now))
            if (model := min(due, key=lambda m: state.outboxes[m].since, default=None)) is not None:
                self._seal(model)
        return self._storage.take_changes()

    def send(self) -> None:
        if (seal := self._state.seal) and not self._writing and time.monotonic() >= self._retry_at:
            log, outbox = self._logs[seal.model], self._state.outboxes[seal.model]
            self._writing = self._thread.submit(
                _write, self._state.folder, seal, log.rows(log.start, seal.end), outbox.names
            )

    def finish(self, save: Callable[[Changes], None]) -> None:
        """Write all that waits, before a stop. What a store refuses waits for the next start."""
        self._retry_at = 0.0
        while self.unwritten and not self._retry_at:
            save(self.take_changes((), NEVER))
            self.send()

    def close(self) -> None:
        self._thread.shutdown()

    def _strike_off(self, writing: Future[list[str]]) -> None:
        """A disk's trouble stops the monitor. A store's is waited out, as the brokers' is."""
        state, self._writing = self._state, None
        assert state.seal
        try:
            state.outboxes[state.seal.model].names = writing.result()
        except ExportError as error:
            if not isinstance(location(state.folder), Url):
                raise
            _log.warning("%s pairs wait in the state, since it %s", f"{self.unwritten:,}", error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return
        self._logs[state.seal.model].drop_before(state.seal.end)
        state.seal, self._retry_at = None, 0.0

    @property
    def _is_behind(self) -> bool:
        """The counting then waits for the writing, or the state would grow without end."""
        return not self._retry_at and any(len(log) > 4 * _MOST_PAIRS for log in self._logs.values())

    def _is_due(self, model: str, now: int) -> bool:
        pairs, outbox = len(self._logs[model]), self._state.outboxes[model]
        has_waited = now == NEVER or abs(now - outbox.since) >= _LONGEST_WAIT
        return pairs >= _MOST_PAIRS or (pairs > 0 and has_waited)

    def _seal(self, model: str) -> None:
        state, log, outbox = self._state, self._logs[model], self._state.outboxes[model]
        outbox.breaks = [row for row in outbox.breaks if row > log.start]
        end = min(log.end, log.start + _MOST_PAIRS, *outbox.breaks)
        if end == log.end:
            outbox.since = NEVER
        # The token keeps a restored or a new state from replacing the files of another.
        state.seal = Seal(model, end, f"{log.start:012}-{token_hex(4)}.parquet")
        self._document.touch()

    def _open(self, model: str) -> AttributeLog:
        name = f"{_KEY}/{name_hash(model):016x}"
        return AttributeLog(self._document, name, self._state.outboxes[model].rows)


def _write(root: str, seal: Seal, pairs: Attributes, known: list[str]) -> list[str]:
    """Gives the attributes that the files have, which include those that are `known`."""
    from monitor.outputs.export.parquet import write_pairs  # Only an export needs DuckDB.

    names = pairs.names
    known = [*dict.fromkeys([*known, *(n for n in names if not n.startswith(OWN))])][
        -_MOST_COLUMNS:
    ]
    names = [*(name for name in names if name.startswith(OWN)), *known]
    days = pairs.columns([TIME])[TIME].numbers.astype(np.int64) // DAY
    for day, rows in grouped(days):
        folder = location(root) / _folder(seal.model) / str(np.datetime64(day, "D"))
        write_pairs(seal.model, pairs[rows].columns(names), folder / seal.file)
    return known


def _folder(model: str) -> str:
    """A name that is too long is cut, and ends in its hash. Readers skip a leading dot or bar."""
    name = re.sub(r"^[._]", lambda first: f"%{ord(first[0]):X}", quote(model, safe=""))
    return (
        name if len(name) <= _LONGEST_FOLDER else f"{name[:_LONGEST_FOLDER]}-{name_hash(model):x}"
    )
