"""The engine of `run`, for a program that brings its own events.

Rows alone move its clock no further than the present. A config file's `state_dir` is not used, and
the files of the temporary state do not shrink.
"""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from threading import Lock
from time import time_ns
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from prometheus_client import Metric
from prometheus_client.registry import Collector

from monitor.api.arguments import ConfigSource, FilePath, config_of, plain, value_errors
from monitor.api.records import records_of
from monitor.commands.run.status_logger import tell_alerts
from monitor.config.rules import blaming, build_settings
from monitor.config.run_config import check_ids
from monitor.config.schema import TopicSection, listed
from monitor.decode.advice import ADVICE
from monitor.decode.decoder import Decoder, Selection
from monitor.decode.values import Rejected, parse_time
from monitor.engine.batch import Batch, Feed, Kind, Reason
from monitor.engine.engine import Engine
from monitor.outputs.export.exporter import Exporter
from monitor.outputs.web.status_holder import Posting
from monitor.sources.bounds import TimeBounds, has_own_time
from monitor.sources.files.frame_table import Frame
from monitor.sources.watermark import CLOCK_SKEW
from monitor.state.rocks import RocksStore
from monitor.state.scratch import FileStore, scratch_engine
from monitor.stats.inputs import Time
from monitor.status import SourceStatus, Status
from monitor.timespan import EPOCH, Span

Events = Frame | Sequence[Mapping[str, Any]]

_OWN_TIME = "own time"  # This field is added to each record, for a feed whose fields name no time.


class Monitor(Collector):
    """Joins predictions with their labels, and keeps the windows and alerts of `auc-monitor run`.

    `config` is a config file or its keys as a dict, and other keywords replace its keys. The state
    lasts until `close`, unless `state_dir` is given here. Any thread may call any method.

    >>> with Monitor(wait="5m") as monitor:
    ...     monitor.add({"id": [1, 2], "score": [0.9, 0.2]}, time="2026-03-01T12:00")
    ...     monitor.add(labels={"id": [2, 1], "label": [0, 1]}, time="2026-03-01T12:01")
    ...     monitor.add(time="2026-03-01T12:06")
    ...     monitor.status()["models"][0]["auc"]
    1.0
    """

    def __init__(
        self, config: ConfigSource = None, *, state_dir: FilePath | None = None, **keys: Any
    ) -> None:
        with value_errors():
            given = config_of(config, keys)
            self._settings = settings = build_settings(given)
            predictions = listed(given.predictions) or [TopicSection(topic="predictions")]
            labels = listed(given.labels) or [replace(predictions[0], where={})]
            check_ids(predictions, labels)
            with blaming("lateness"):
                is_set = given.lateness != "auto"
                self._lateness = Span.parse(str(given.lateness)).micros if is_set else 0
        feeds = (Feed.PREDICTIONS, predictions), (Feed.LABELS, labels)
        self._decoders = {
            feed: Decoder(settings, selections=[_selection(feed, s) for s in sections], source=feed)
            for feed, sections in feeds
        }
        self._dated = {feed for feed, sections in feeds if any(s.fields.time for s in sections)}
        self._lock = Lock()
        self._posting: Posting | None = None
        self._is_durable = state_dir is not None
        self._engine: Engine | None
        with ExitStack() as opened:
            if state_dir is None:
                self._engine = scratch = opened.enter_context(scratch_engine(settings))
                self._store: RocksStore | FileStore = scratch.store
            else:
                self._store = opened.enter_context(closing(RocksStore(Path(state_dir))))
                self._engine = Engine(settings, self._store)
            self._exporter = opened.enter_context(closing(Exporter(self._store, given.export)))
            for note in self._engine.notes:
                warnings.warn(f"The config changed for {note}", stacklevel=2)
            self._opened = opened.pop_all()

    def add(
        self,
        predictions: Events | None = None,
        labels: Events | None = None,
        *,
        time: str | Time | None = None,
    ) -> None:
        """Take events, move the clock to `time`, and count the predictions whose wait is over.

        Rows without a time of their own happen at `time`, or else now. Without `time`, the clock
        moves to the latest row, or to the present if the call has no arguments. A row that cannot
        be used is counted and left out, with a warning.
        """
        if labels is not None and not self._settings.longest_wait:
            raise ValueError(
                "labels that come apart from their predictions need a wait, such as"
                " Monitor(wait='5m'): how long after a prediction its label may take"
            )
        now = time_ns() // 1000
        clock = now if time is None else _moment(time)
        feeds = {Feed.PREDICTIONS: predictions, Feed.LABELS: labels}
        batches = {f: self._batch(f, rows, clock) for f, rows in feeds.items() if rows is not None}
        batch = Batch.concat([*batches.values()])
        bounds = TimeBounds(latest=max(clock, now) + CLOCK_SKEW)
        with self._lock:
            engine = self._open_engine()
            if time is None and batches:
                times = batch.time[has_own_time(batch) & bounds.believes(batch.time)]
                clock = min(int(times.max(initial=engine.watermark or 0)), now)
            batch = bounds.enforce(batch, stand_in=clock)
            self._posting = None
            engine.follow(now, clock)
            engine.advance(batch, clock - self._lateness)
            engine.note_told(now if time is None else clock)
            saved = self._exporter.take_changes(engine.take_pairs(), now)
            self._store.write(saved | engine.take_changes() if self._is_durable else saved)
            self._exporter.send()
            changes = engine.take_alert_changes()
        tell_alerts(changes)
        for feed, rows in batches.items():
            for reason in sorted({*rows.label[rows.kind == Kind.REJECT].tolist()}):
                why = ADVICE[Reason(reason)]
                warnings.warn(f"A row of {feed} was left out: {why}", stacklevel=2)

    def status(self) -> dict[str, Any]:
        """The figures, alerts and counts, as `run` serves them at /api/status."""
        shown = self._posted().view.as_json()
        status: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(shown))
        return status

    def collect(self) -> list[Metric]:
        """The metrics of `run`, for a prometheus-client registry."""
        return self._posted().metrics.collect()

    def close(self) -> None:
        """The last status can still be read."""
        self._posted()
        with self._lock, self._opened:
            engine, self._engine = self._engine, None
            if engine:
                self._exporter.finish(self._store.write)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_engine(self) -> Engine:
        if self._engine is None:
            raise ValueError("the monitor is closed")
        return self._engine

    def _batch(self, feed: Feed, rows: Events, clock: int) -> Batch:
        records = records_of(rows, feed)
        arrival = (EPOCH + timedelta(microseconds=clock)).isoformat()
        for record in records:
            record[_OWN_TIME] = record.get("time", record.get("timestamp", arrival))
        batch = self._decoders[feed].from_values(records, np.full(len(records), clock))
        if feed not in self._dated and any(record[_OWN_TIME] is arrival for record in records):
            batch.stated = batch.time != clock
        return batch

    def _posted(self) -> Posting:
        with self._lock:
            if self._posting is None:
                snapshot = self._open_engine().snapshot()
                status = Status(snapshot, SourceStatus(ready=True), time_ns() // 1000)
                self._posting = Posting(status)
            return self._posting


def _selection(feed: Feed, section: TopicSection) -> Selection:
    fields = replace(section.fields, time=section.fields.time or _OWN_TIME)
    return Selection(feed, fields, section.where)


def _moment(time: str | Time) -> int:
    try:
        return parse_time(plain(time))
    except Rejected:
        raise ValueError(
            f"time must be a datetime, ISO 8601 or an epoch number, not {time!r}"
        ) from None
