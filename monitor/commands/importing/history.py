"""Counts the files in a scratch engine, and keeps what `run` needs of it.

The watermark stops where the first feed ends. Later rows of the others stay ahead of it, in the
state, and meet the topics' events in the order of time.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from monitor.commands.importing.as_live import respelled, taken_apart, topic_of
from monitor.commands.importing.ends import Ending, whole_until
from monitor.commands.replay.doubts import doubts
from monitor.commands.replay.notes import on_labels, on_ranking
from monitor.commands.replay.reading import Files, require_times
from monitor.commands.replay.request import Request
from monitor.commands.replay.rules import provisional_settings, reading_settings
from monitor.config.run_config import RunConfig
from monitor.engine.admission.bursts import starts_with_burst
from monitor.engine.batch import Batch, Feed, Kind
from monitor.engine.settings import Settings
from monitor.engine.snapshot import Snapshot
from monitor.outputs.export.exporter import Exporter
from monitor.sources.files.merge import Sorted, combined, merged, read_ahead
from monitor.sources.files.table import InputError
from monitor.sources.files.workspace import workspace
from monitor.sources.handover import ANY_TOPIC, MARGIN, Handover
from monitor.state.rocks import new_state
from monitor.state.scratch import scratch_engine
from monitor.timespan import iso


class Imported(NamedTuple):
    """What an import has counted, for its summary."""

    snapshot: Snapshot
    handover: Handover
    rejected: int
    notes: list[str]


def import_history(request: Request, run_config: RunConfig) -> Imported:
    with new_state(run_config.state_dir) as create, workspace() as space:
        files = Files(request, provisional_settings(request), space)
        rows = _FileStream(request, files, run_config)
        settings = replace(run_config.settings, starts_with_burst=rows.starts_with_burst)
        with scratch_engine(settings) as engine, closing(read_ahead(rows.batches())) as coming:
            engine.follow(rows.watermark, rows.began)
            exporter = Exporter(engine.store, run_config.config.export)  # `run` writes the files.
            for batch in coming:
                reached = rows.reached(batch)
                engine.advance(batch, min(reached, rows.watermark))
                engine.store.write(exporter.take_changes(engine.take_pairs(), 0))
                request.on_progress("Counting", rows.share(reached))
            snapshot = engine.snapshot()
            files.check(snapshot)
            if not snapshot.models:
                raise InputError("the config's `only_models` and `ignore_models` leave no model")
            request.on_progress("Saving", 1)
            handover = rows.handover()
            notes = [*files.notes, *on_labels(settings, snapshot, files), *files.bad_rows]
            notes += [*doubts(settings, files), *on_ranking(settings, snapshot)]
            create(chain(engine.contents(), [handover.take_changes()]))
        return Imported(snapshot, handover, files.rejected.total(), notes)


class _FileStream:
    """Merges the files into one stream, in the form that the topics would have given it."""

    def __init__(self, request: Request, files: Files, run_config: RunConfig) -> None:
        self._live = live = run_config.settings
        self._read = reading_settings(request, files)
        for name, is_named in (("weight", live.default.weighted), ("group", live.default.grouped)):
            if getattr(request.columns, name) and not is_named:
                raise InputError(
                    f"--{name} needs `predictions.fields.{name}` in the config, or the topics'"
                    " pairs would be counted in another way than the files'"
                )
        topics = [name for name, topic in run_config.topics.items() if Feed.LABELS in topic.feeds]
        # Joined rows count under the wait, if that is where the topics' pairs will count.
        self._splits_rows = bool(request.config.labels) and not files.joins
        has_delays = all(file.columns.has("label_delay") for file in files.predictions)
        _check_fit(files, live, self._splits_rows, has_delays)
        self._predictions = predictions = files.scored(self._read)
        self._labels = files.sorted_labels(
            self._read, predictions, lambda name: topic_of(name, topics)
        )
        self.starts_with_burst = starts_with_burst(predictions.first_times)

        spans: dict[str, list[tuple[int, int]]] = {}
        for file, labels in zip(files.labels, self._labels, strict=False):
            if labels.rows:
                spans.setdefault(topic_of(file.table.name, topics), []).append(labels.span)
        ends = {topic: whole_until(own, live.longest_wait) for topic, own in spans.items()}
        # Labels without delays must not teach the monitor how long a topic's labels take.
        self._source = topic_of("", topics) if has_delays else ANY_TOPIC
        if self._splits_rows:
            ends[self._source] = predictions.span[1]
        elif files.joins and not ends:
            ends[ANY_TOPIC] = predictions.span[0]
        self._prediction_ending = Ending(predictions.span[1], live)
        self._label_endings = {topic: Ending(end, live) for topic, end in ends.items()}
        self.began = predictions.span[0]
        self.watermark = min([predictions.span[1], *ends.values()])
        _check_past([predictions, *self._labels])

    def batches(self) -> Iterator[Batch]:
        labels = combined(self._labels).batches if self._labels else iter(())
        for batch in merged(self._predictions.batches, labels):
            batch = respelled(batch, self._read, self._live)
            if self._splits_rows:
                batch = taken_apart(batch, self._live, self._source)
            is_label = batch.kind == Kind.LABEL
            self._prediction_ending.note(batch, ~is_label)
            for topic, ending in self._label_endings.items():
                ending.note(batch, is_label & batch.source.map(topic.__eq__, bool))
            yield batch

    def reached(self, batch: Batch) -> int:
        """The time before which no more rows come."""
        times = batch.time[batch.kind != Kind.LABEL] if self._splits_rows else batch.time
        return int(times.max())

    def share(self, time: int) -> float:
        first, last = self._predictions.span
        return min((time - first) / (last - first + 1), 1)

    def handover(self) -> Handover:
        endings = self._prediction_ending, *self._label_endings.values()
        marks = np.sort(np.concatenate([marks for ending in endings for marks in ending.marks]))
        labels = {topic: ending.end() for topic, ending in self._label_endings.items()}
        return Handover(self._prediction_ending.end(), labels, marks)


def _check_fit(files: Files, live: Settings, splits_rows: bool, has_delays: bool) -> None:
    require_times(files.sources, "an import needs times, to tell where the topics take over")
    if files.joins and not live.longest_wait:
        raise InputError("the labels have rows of their own, so the config needs a `wait`")
    if not splits_rows:
        return
    for file in files.predictions:
        if not file.columns.ids:
            raise InputError(
                f"{file.table.name} has no ids, by which its predictions could meet the topics'"
                " labels; name their column with --id"
            )
        if not has_delays and any(len(r.waits) > 1 or r.counts_each for r in live.all_rules):
            raise InputError(
                "early looks and `repeats: each` need to know when each label came; add a column"
                " `label_delay`, or give the file as --labels too, with --labels-time"
            )


def _check_past(parts: list[Sorted]) -> None:
    last = max((part.span[1] for part in parts if part.rows), default=0)
    if last > time.time_ns() // 1000 + MARGIN:
        raise InputError(
            f"the files run until {iso(last)}, which is yet to come. Times without a zone are"
            " read as UTC; if that is right, leave out the rest with --until"
        )
