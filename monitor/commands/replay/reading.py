"""Opens and stages a request's files, for `replay` and `import` alike."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

from monitor.commands.replay.columns import (
    check_ids,
    label_columns,
    likely_names,
    own_label,
    prediction_columns,
)
from monitor.commands.replay.order import in_time_order, unsort
from monitor.commands.replay.request import Request
from monitor.engine.batch import Kind
from monitor.engine.blindness import BlindReason
from monitor.engine.settings import Settings
from monitor.engine.snapshot import Snapshot
from monitor.engine.wording.labels import blindness_advice, why_blind
from monitor.net.urls import Location, Url
from monitor.sources.files.folders import files_of, partitions_of
from monitor.sources.files.frame_table import FrameTable
from monitor.sources.files.merge import Sorted, combined
from monitor.sources.files.opening import open_table
from monitor.sources.files.source import FileSource
from monitor.sources.files.table import Columns, InputError, Table
from monitor.sources.files.workspace import Workspace
from monitor.timespan import NEVER

_MOST_FILES_NAMED = 20


class Files:
    """A request's files, opened and staged, with what was noticed about them on the way.

    Without files of labels, those of the predictions stand for both.
    """

    def __init__(self, request: Request, provisional: Settings, space: Workspace) -> None:
        self._request, self._space = request, space
        self.provisional = provisional
        self._given: dict[Table, Location] = {}  # a file, a folder or a pattern
        self._first: Columns | None = None
        self.doubts: list[str] = []
        self._notes: list[str] = []
        self.until = NEVER if request.until is None else request.until
        self.predictions = self._staged(request.predictions, prediction_columns)
        labels = self._staged(request.labels, label_columns)
        self.sources, self.labels = self.predictions + labels, labels or self.predictions
        # A join is needed where labels have rows of their own.
        self.joins = bool(request.labels) or any(f.holds_label_rows() for f in self.predictions)
        self.timed = self.predictions[0].columns.time is not None
        for feed in (self.predictions, self.labels):
            if any(file.columns.time for file in feed):
                require_times(feed, "files are merged by their times")
        self.is_shuffled = not self.timed and unsort(self.predictions, self.doubts)
        if request.labels:
            self._note_unread_labels()

    @property
    def notes(self) -> list[str]:
        """Say how the files were understood."""
        return [*self._notes, *(note for source in self.sources for note in source.notes)]

    @property
    def sizes(self) -> dict[Location, tuple[int, int]]:
        """The rows under each path that was given, and how many of those were rejected."""
        sizes: dict[Location, tuple[int, int]] = {}
        for feed in (self.predictions, self.labels):
            for path, files in groupby(feed, lambda file: self._given[file.table]):
                rows, bad = zip(*((f.rows, f.rejects.counts.total()) for f in files), strict=True)
                sizes[path] = sum(rows), sum(bad)
        return sizes

    @property
    def rejected(self) -> Counter[str]:
        return sum((source.rejects.counts for source in self.sources), Counter[str]())

    @property
    def bad_rows(self) -> list[str]:
        flawed = [source for source in self.sources if source.rejects.counts][:_MOST_FILES_NAMED]
        return [example for source in flawed for example in source.rejects.examples()]

    def scored(self, settings: Settings) -> Sorted:
        """Give the predictions of all the files as one stream in time order."""
        self._request.on_progress("Sorting", 0)
        kinds = {Kind.PREDICTION, Kind.JOINED} | (set() if self.joins else {Kind.LABEL})
        return combined(
            [
                file.sorted(
                    kinds | {Kind.LATE} if file.columns.has("label_delay") else kinds,
                    settings,
                    self.until,
                )
                for file in self.predictions
            ]
        )

    def sorted_labels(
        self, settings: Settings, predictions: Sorted, source_of: Callable[[str], str]
    ) -> list[Sorted]:
        """Give each file's labels in time order. One that can meet a prediction is no stray."""
        if not self.joins:
            return []
        (first, last), wait = predictions.span, settings.longest_wait
        spared = first - wait, last + wait
        return [
            file.sorted({Kind.LABEL}, settings, self.until, spared, source_of(file.table.name))
            for file in self.labels
        ]

    def labels_of_unknown_ids(self) -> int:
        """The engine forgets ids, and can only estimate this."""
        labels = " UNION ALL ".join(file.ids({Kind.LABEL}, self.until) for file in self.labels)
        kinds = {Kind.PREDICTION, Kind.JOINED}
        predictions = " UNION ALL ".join(file.ids(kinds, self.until) for file in self.predictions)
        query = f"SELECT count(*) FROM ({labels}) ANTI JOIN ({predictions}) USING (id)"
        return int(self._space.rows(query)[0][0])

    def source_of(self, name: str) -> str:
        """The source that a file of labels stands for, or "" if there is only one."""
        return self._sources[name] if len({*self._sources.values()}) > 1 else ""

    @cached_property
    def _sources(self) -> dict[str, str]:
        """A folder is one source. So are paths that differ only in numbers, and share few ids."""
        alike: dict[str, list[FileSource]] = {}
        for file in self.labels:
            alike.setdefault(stem(str(self._given[file.table])), []).append(file)
        sources = {}
        for common, files in alike.items():
            are_apart = not self.provisional.counts_each and self._share_most_ids(files)
            for table in (file.table for file in files):
                sources[table.name] = str(self._given[table]) if are_apart else common
        return sources

    def _share_most_ids(self, files: list[FileSource]) -> bool:
        """Whether most ids of one of the given paths are under another one too."""
        paths = [*dict.fromkeys(self._given[file.table] for file in files)]
        if len(paths) < 2:
            return False
        ids = " UNION ".join(
            f"SELECT id, {paths.index(self._given[file.table])} AS path"
            f" FROM ({file.ids({Kind.LABEL}, self.until)})"
            for file in files
        )
        shared = f"SELECT path, count(*) OVER (PARTITION BY id) > 1 AS is_shared FROM ({ids})"
        query = f"SELECT 1 FROM ({shared}) GROUP BY path HAVING avg(is_shared::INT) > 0.5"
        return bool(self._space.rows(query))

    def check(self, snapshot: Snapshot) -> None:
        """Refuses what shows only once all the rows have been counted."""
        for model in snapshot.models:
            if model.blind and model.blind.reason is BlindReason.RECURRING_IDS:
                why = f"{why_blind(model.waits[-1])} {blindness_advice(model.blind)}"
                raise InputError(f"model {model.name!r} cannot be counted. {why}")
        for feed in (self.predictions, self.labels):
            has_rows = any(file.is_used for file in feed)
            for file in feed:
                if not (file.is_used or (has_rows and not file.rejects.counts)):
                    self._refuse_unless_cut_short(file)

    def _staged(self, given: Sequence[Location], find: Callable[..., Columns]) -> list[FileSource]:
        request, notes, space = self._request, self._notes, self._space
        wanted = likely_names(request, self.provisional)
        frames, encoding = request.frames, request.spelling.encoding
        files: list[tuple[Location, Location]] = []
        for path in given:
            found = [path] if path in frames else files_of(path)
            files += [(path, file) for file in found]
        for file, times in Counter(
            f if isinstance(f, Url) else f.absolute() for _, f in files
        ).items():
            if times > 1:
                raise InputError(f"{file} is given twice")
        sources = []
        for path, file in files:
            request.on_progress(f"Opening {file}", 0)
            # A lone file is read by itself, whatever the folders above it are called.
            partitions = {} if [file] == [*given] else partitions_of(file)
            table = (
                FrameTable(str(file), frames[file], space)
                if file in frames
                else open_table(file, space, wanted, encoding, notes, partitions)
            )
            self._given[table] = path
            columns = find(table, request, self.provisional, notes)
            self._first = self._first or columns
            check_ids(self._first, columns)
            sources.append(self._source(table, columns))
        if not sources or any(source.columns.time for source in sources):
            return sources
        return in_time_order(sources, self._source, notes, self.doubts)

    def _source(self, table: Table, columns: Columns, format: str | None = None) -> FileSource:
        spelling = self._request.spelling
        spelling = spelling._replace(time_format=format or spelling.time_format)
        self._request.on_progress(f"Reading {table.name}", 0)
        return FileSource(self._space, table, columns, spelling, self.provisional)

    def _note_unread_labels(self) -> None:
        """Labels beside predictions are often predicted classes, but then every file has them."""
        read = {file.table.name for file in self.labels}
        tables = [file.table for file in self.predictions if file.table.name not in read]
        unread = [table for table in tables if own_label(table, self._request)]
        if not unread:
            return
        name, column = unread[0].name, own_label(unread[0], self._request)
        others = f", nor are those of {len(unread) - 1} more" if len(unread) > 1 else ""
        remarks = self._notes if len(unread) == len(self.predictions) else self.doubts
        remarks.append(
            f"The labels in the column {column!r} of {name} are not read{others}. If they are"
            " outcomes and not predicted classes, give the file as --labels too."
        )

    def _refuse_unless_cut_short(self, file: FileSource) -> None:
        """A file with no usable row is an error, but labels may all come after --until."""
        examples, is_cut = file.rejects.examples(), self._request.until is not None
        if is_cut and file.first_id() is not None and not file.columns.scores and not examples:
            return
        problem = f"{file.table.name} has no usable row{' by --until' if is_cut else ''}"
        raise InputError("\n  ".join([problem, *examples]))


def require_times(files: Sequence[FileSource], why: str) -> None:
    if untimed := [file.table for file in files if not file.columns.time]:
        table = untimed[0]
        raise InputError(
            f"{why}; name their column with --time ({table.name} has {table.listing()})"
        )


def stem(name: str) -> str:
    """
    >>> stem("dumps/chargebacks-2025-01.csv.gz"), stem("reviews/0001.parquet")
    ('dumps/chargebacks', 'reviews')
    """
    path = Path(name)
    return re.sub(r"[-_./ ]*\d+", "", str(path.parent / path.name.partition(".")[0]))
