"""One file's rows as batches in time order, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from monitor.decode.admission import admitted
from monitor.decode.values import ID_SEPARATOR, LONGEST_NAME, parse_label, parse_segment, plain_text
from monitor.engine.attributes import GROUP, ID
from monitor.engine.batch import Batch, Kind, Names, Reason
from monitor.engine.settings import Settings
from monitor.sources.files.attributes import AttributeCells
from monitor.sources.files.batches import BATCH, FIRST_ROW, fetched, fitted_to_classes
from monitor.sources.files.cell_table import CellTable
from monitor.sources.files.cells import MISSING, plain_label
from monitor.sources.files.merge import Sorted
from monitor.sources.files.messages import stage_messages
from monitor.sources.files.rejects import Rejects
from monitor.sources.files.staging import Staged, stage_cells
from monitor.sources.files.strays import file_bounds
from monitor.sources.files.table import Columns, Spelling, Table
from monitor.sources.files.times import IS_POSSIBLE, refuse_unknown_words
from monitor.sources.files.workspace import Workspace, reading
from monitor.stats.arrays import Floats, Ints, grouped
from monitor.timespan import iso


class FileSource:
    """Stages a file when it is made, and then answers from the staged table."""

    def __init__(
        self,
        space: Workspace,
        table: Table,
        columns: Columns,
        spelling: Spelling,
        settings: Settings,
    ) -> None:
        self.table, self.columns, self._space = table, columns, space
        self.rejects = Rejects(table, columns)
        self.notes: list[str] = []
        self.is_used = False  # At least one row has been good.
        self.holds_messages = False
        with reading(table.name):
            if isinstance(table, CellTable) and not table.holds_messages(columns):
                self._staged = stage_cells(space, table, columns, spelling)
            else:
                self._staged = stage_messages(space, table, columns, spelling, settings)
                self.holds_messages = True
        fine = "fault IS NULL"
        if columns.time:
            fine += f" AND coalesce({IS_POSSIBLE}, false)"
        self._good = f"kind IS NOT NULL AND {fine}"
        self._reject(f"kind IS NOT NULL AND NOT ({fine})")
        if self.rejects.counts[Reason.BAD_TIME] and columns.time:
            rows = self._staged.relation("kind IS NOT NULL AND fault IS NULL")
            refuse_unknown_words(space, rows, table.place)

    @property
    def rows(self) -> int:
        """The number of rows, good or bad."""
        [(rows,)] = self._space.rows(f"SELECT count(*) FROM {self._staged.relation('true')}")
        return int(rows)

    @property
    def _name_columns(self) -> list[str]:
        named = [field for field in ("model", "version") if self.columns.has(field)]
        return ["label", *named, *(f"segment{n}" for n in range(len(self.columns.segments)))]

    @cached_property
    def _names(self) -> str:
        """A table with a row for each value of each column of names, made in one pass."""
        names = ", ".join(self._name_columns)
        return self._space.new_table(f"""
            SELECT {names}, count(*) AS rows FROM {self._staged.relation(self._good)}
            GROUP BY GROUPING SETS ({names}) ORDER BY min(row)""")

    @property
    def _label_counts(self) -> dict[str, int]:
        query = f"SELECT label, rows FROM {self._names} WHERE label IS NOT NULL"
        return dict(self._space.rows(query))

    @property
    def spellings(self) -> Counter[str]:
        """How often each label occurs."""
        counts = Counter[str]()
        for text, count in self._label_counts.items():
            counts[self._label(text)] += count
        del counts[""]
        return counts

    def segment_values(self, field: str) -> set[str]:
        column = f"segment{[*self.columns.segments].index(field)}"
        rows = self._space.rows(f"SELECT {column} FROM {self._names} WHERE {column} IS NOT NULL")
        return {parse_segment(value) for (value,) in rows} - {""}

    def missing_labels(self, settings: Settings) -> dict[str, int]:
        """How often each spelling of an empty cell, such as NA, stands in a label's place."""
        missing = self._missing(settings)
        counts = self._label_counts if missing else {}
        return {text: count for text, count in counts.items() if self._label(text) in missing}

    def first_id(self) -> Any:
        """Give the file's first id, as a tuple if it is composite."""
        query = f"SELECT id FROM {self._staged.name} WHERE id != '' LIMIT 1"
        found = self._space.rows(query)
        if not found:
            return None
        [(id,)] = found
        return tuple(id.split(ID_SEPARATOR)) if ID_SEPARATOR in id else id

    def times(self) -> Ints:
        """The times of the good rows, in the file's order."""
        return self._space.arrays(f"SELECT time FROM {self._staged.relation(self._good)}")["time"]

    def scores(self) -> Iterator[tuple[str, Floats]]:
        """Each model's scores in the order of their rows. Of several classes, the first one's."""
        rows = self._staged.relation(f"{self._good} AND isfinite(score0)")
        if not self.columns.has("model"):
            yield "", self._space.arrays(f"SELECT score0 FROM {rows}")["score0"]
            return
        models, code = self._space.dictionary("model", self._names)
        arrays = self._space.arrays(f"SELECT score0, {code}::INT AS code FROM {rows}")
        for place, own in grouped(arrays["code"]):
            yield self._name(models[place]), arrays["score0"][own]

    def shuffle(self) -> None:
        """Puts its scored rows in an order that means nothing, and is the same in every run."""
        order = f"if(kind = {Kind.LABEL}, 0, md5_number(row::VARCHAR)), row"
        query = f"FROM {self._staged.relation()} ORDER BY {order}"
        self._staged = self._staged.of(self._space, query)

    def holds_label_rows(self) -> bool:
        """Whether rows without a score answer unlabelled predictions, or have just lost it."""
        labels = self._staged.relation(f"{self._good} AND kind = {Kind.LABEL} AND id != ''")
        scored = self._staged.relation(f"{self._good} AND kind < {Kind.LABEL}")
        queries = (labels, f"{scored} SEMI JOIN {labels} USING (id)")
        return all(self._space.rows(f"SELECT 1 FROM {query} LIMIT 1") for query in queries)

    def ids(self, kinds: set[Kind], until: int) -> str:
        """A query for the ids of its good rows of these kinds."""
        chosen = f"{self._good} AND kind IN {[*map(int, kinds)]}"
        if self.columns.time:
            chosen += f" AND time <= {until}"
        if Kind.LABEL not in kinds:
            chosen += " AND isfinite(score0)"
        return f"SELECT id FROM {self._staged.relation(chosen)}"

    def sorted(
        self,
        kinds: set[Kind],
        settings: Settings,
        until: int,
        spared: tuple[int, int] | None = None,
        source: str = "",
    ) -> Sorted:
        """Sort the rows of these kinds. Strays are set aside, unless their times are `spared`."""
        staged, chosen = self._staged, f"{self._good} AND kind IN {[*map(int, kinds)]}"
        if not self.columns.time:
            [(rows,)] = self._space.rows(f"SELECT count(*) FROM {staged.relation(chosen)}")
            batches = self._batches(staged, chosen, settings, source)
            return Sorted(batches, rows, np.empty(0, np.int64), (FIRST_ROW, FIRST_ROW + rows))
        times = self._space.arrays(f"SELECT time FROM {staged.relation(chosen)}")["time"]
        is_shuffled = bool((times[1:] < times[:-1]).any())
        if is_shuffled:
            times.sort()
        bounds = file_bounds(times, spared)
        believed = f"time BETWEEN {bounds.earliest} AND {bounds.latest}"
        chosen += f" AND time <= {until}"
        if len(times) and not bounds.believes(times[[0, -1]]).all():
            self._set_aside(f"{chosen} AND NOT {believed}")
        chosen += f" AND {believed}"
        last = min(int(bounds.latest), until)
        times = times[times.searchsorted(bounds.earliest) : times.searchsorted(last, "right")]
        rows, first_times = len(times), times[:BATCH].copy()
        span = (times.item(0), times.item(-1)) if rows else (last, last)
        del times
        if is_shuffled:
            query = f"{staged.select(chosen)} ORDER BY time, rowid"
            staged = staged.of(self._space, query)
        batches = self._batches(staged, chosen, settings, source)
        return Sorted(batches, rows, first_times, span)

    def _batches(
        self, staged: Staged, chosen: str, settings: Settings, source: str
    ) -> Iterator[Batch]:
        """Yield the good rows, and note the others."""
        columns, missing = self.columns, self._missing(settings)

        def spell_label(text: str) -> str:
            label = self._label(text)
            return "" if label in missing else label

        spell: dict[str, Callable[[str], str]] = {
            name: parse_segment if name.startswith("segment") else self._name
            for name in self._name_columns
        }
        spell["label"] = spell_label
        # Hashing is most of this step's cost, so it is left out where nothing needs the ids.
        keyed = bool(settings.longest_wait) or columns.has("version") or settings.counts_each
        carried = dict(staged.attributes)
        if settings.exports and not self.holds_messages and columns.scores:
            carried[ID] = AttributeCells(None, "id")
            if columns.has("group"):
                carried[GROUP] = AttributeCells(None, "if(group_key = 0, NULL, group_name)")
        staged = staged._replace(attributes=carried)
        for batch, rows in fetched(
            self._space,
            staged,
            chosen,
            columns,
            self._names,
            spell,
            keyed,
            settings.live,
            self.table.is_text,
        ):
            # With nothing to join, a row without a score has lost it.
            if not settings.longest_wait:
                batch.kind[batch.kind == Kind.LABEL] = Kind.JOINED
            if len(columns.scores) > 1 and not self.holds_messages:
                batch = fitted_to_classes(batch, settings)
            batch.source.values = [source]
            batch = admitted(batch, settings)
            bad = batch.kind == Kind.REJECT
            if bad.any():
                self.rejects.note(rows[bad], batch.label[bad])
                batch = batch[~bad]
            if batch:
                self.is_used = True
                yield batch

    def _reject(self, condition: str) -> None:
        bad = self._staged.relation(condition)
        reasons, code = self._space.dictionary(f"coalesce(fault, '{Reason.BAD_TIME}')", bad)
        arrays = self._space.arrays(f"SELECT row, {code}::INT AS code FROM {bad}")
        self.rejects.note(arrays["row"], Names(arrays["code"], reasons))

    def _set_aside(self, strays: str) -> None:
        self._reject(strays)
        query = f"SELECT row, time, count(*) OVER () FROM {self._staged.relation(strays)}"
        if found := self._space.rows(f"{query} ORDER BY row LIMIT 1"):
            [(row, time, count)] = found
            others = f", as were {count - 1:,} more" if count > 1 else ""
            self.notes.append(
                f"{self.table.place(row)} is dated {iso(time)}, far from the other rows, so it was"
                f" set aside{others}."
            )

    def _missing(self, settings: Settings) -> frozenset[str]:
        return MISSING - settings.known_labels if self.table.is_text else frozenset()

    def _label(self, text: str) -> str:
        if len(text) > LONGEST_NAME:
            return text  # No model knows so long a label.
        return parse_label(plain_label(text) if self.table.is_text else text)

    def _name(self, text: str) -> str:
        return plain_text(text.strip() if self.table.is_text else text)
