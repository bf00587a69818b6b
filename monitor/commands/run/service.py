"""The main loop."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event

from msgspec.structs import replace

from monitor.commands.run.own_findings import OwnFindings
from monitor.commands.run.status_logger import StatusLogger, tell_alerts
from monitor.config.run_config import RunConfig
from monitor.config.schema import ConfigError, listed
from monitor.engine.engine import Engine
from monitor.outputs.export.exporter import Exporter
from monitor.outputs.notify.notifier import Notifier
from monitor.outputs.web.server import serving
from monitor.outputs.web.status_holder import StatusHolder
from monitor.sources.kafka.clients import Clients
from monitor.sources.kafka.group import GroupPublisher
from monitor.sources.kafka.source import KafkaSource
from monitor.sources.wall_clock import WallClock
from monitor.state.rocks import RocksStore
from monitor.status import Loading, Status
from monitor.timespan import iso

log = logging.getLogger(__name__)

_MOST_CACHED_IDS = 50_000
_SHOW_EVERY_SECONDS = 0.5
_OLDEST_SECONDS = 4.0
_RECONNECT_SECONDS = 10.0
_LAST_POST_SECONDS = 1.0
_FEW_ROWS, _LONGEST_REST_SECONDS = 2000, 1.0


def run(load: Callable[[], RunConfig], stop: Event, reload: Event) -> None:
    run_config = load()
    clients = Clients(run_config.kafka)
    with (
        closing(RocksStore(run_config.state_dir)) as store,
        closing(Service(run_config, clients, store)) as service,
        closing(service.exporter),
        serving(service.holder, run_config.listen) as url,
    ):
        log.info("Reading %s; see %s/ and %s/metrics", ", ".join(run_config.topics), url, url)
        while not stop.is_set():
            if reload.is_set():
                reload.clear()
                service.reload(load)
            service.step()
        service.notifier.collect(_LAST_POST_SECONDS)
        service.save()
        service.exporter.finish(store.write)
    log.info("Saved and stopped")


class Service:
    """Moves events from Kafka through the engine, saves the state, and posts the status."""

    def __init__(self, run_config: RunConfig, clients: Clients, store: RocksStore) -> None:
        self._store = store
        self._clock = WallClock()
        self._own = OwnFindings(self._clock.now())
        self.notifier = Notifier(store)
        self.exporter = Exporter(store, run_config.config.export)
        self._open(run_config, clients)
        self._busy = True
        self._show_at = self._stale_at = 0.0
        self._reconnects_by = 0.0
        self.holder = StatusHolder(self._followed(self._status()))

    def _open(self, run_config: RunConfig, clients: Clients) -> None:
        self._run_config = run_config
        self._engine = Engine(run_config.settings, self._store)
        for note in self._engine.notes:
            log.warning("The config changed for %s", note)
        self._engine.follow(0, 0)
        self._logger = StatusLogger(run_config.lateness)
        self.notifier.configure(listed(run_config.config.notify))
        self._source = self._open_source()
        self._publisher = None
        if run_config.kafka.group:
            self._publisher = GroupPublisher(clients, run_config.kafka.group)
            self._publisher.start()
        self._settling = self._is_catching_up = True
        self._loading = Loading(self._clock.now())

    def reload(self, load: Callable[[], RunConfig]) -> None:
        """Restart all but the server. What was read ahead is read again from the last save."""
        self._show_at = 0.0
        try:
            run_config = load()
            self._run_config.check_successor(run_config)
            clients = Clients(run_config.kafka)
            self.exporter.configure(run_config.config.export)
        except ConfigError as error:
            log.error("The config was not reloaded, and the old one stays in force: %s", error)
            self._loading = self._loading._replace(refused_at=self._clock.now())
            return
        self.save()
        self.close()
        self._open(run_config, clients)
        self._reconnects_by = time.monotonic() + _RECONNECT_SECONDS
        log.info("Reloaded the config")

    def step(self) -> None:
        began = time.monotonic()
        if self._clock.check():  # What has been read ahead was judged by the wrong time.
            self.save()
            self._source.close()
            self._source = self._open_source()
        if self._clock.doubted:
            time.sleep(0.1)
            self.holder.alive_at = time.monotonic()
        else:
            self._count()
            self.holder.alive_at = self._source.last_heard
        now = time.monotonic()
        next_step_ends = now + (now - began)
        if now >= self._show_at or next_step_ends >= self._stale_at:
            self._show()
        elif self._engine.cached_ids > _MOST_CACHED_IDS:
            self.save()

    def save(self) -> None:
        """Write the state and positions at once. Only what is saved is logged or published."""
        changes, has_begun = self.notifier.take_changes(), self._engine.watermark is not None
        if has_begun:
            changes |= self._engine.take_changes() | self._source.changes()
        changes |= self.exporter.take_changes(self._engine.take_pairs(), self._clock.now())
        if changes:
            self._store.write(changes)
        self.notifier.send()
        self.exporter.send()
        if self._publisher and has_begun:
            self._publisher.positions = self._source.merge.positions()
        tell_alerts(self._engine.take_alert_changes())

    def close(self) -> None:
        self._source.close()
        if self._publisher:
            self._publisher.close()

    def _open_source(self) -> KafkaSource:
        watermark, on_reject = self._engine.watermark, self._logger.rejected
        return KafkaSource(self._run_config, self._store, watermark, self._clock, on_reject)

    def _count(self) -> None:
        engine, began = self._engine, time.thread_time()
        for gap in self._source.fetch(timeout=0 if self._busy else 0.1):
            engine.note_gap(gap)
        # What has fallen due comes first, so that a jump of the watermark takes bounded memory.
        release = None if self._settling else self._source.merge.release(self._clock.now())
        gaps, batch, watermark = release or ([], None, None)
        if watermark is not None:
            if watermark < (engine.watermark or 0):
                log.warning("The watermark goes back to %s", iso(watermark))
                engine.rewind(watermark)
            engine.follow(self._clock.now(), watermark)
        for gap in gaps:
            engine.note_gap(gap)
        self._settling = engine.advance(batch, watermark, rounds=1)
        rows = len(batch) if batch else 0
        self._busy = self._settling or bool(rows)
        if self._is_catching_up and self._source.merge.has_caught_up and not self._settling:
            self._is_catching_up, self._show_at = False, 0.0
        # A round costs much the same for a few rows as for thousands, so a trickle is let gather.
        if not self._settling and rows < _FEW_ROWS and self.holder.posting.status.source.ready:
            time.sleep(min(19 * (time.thread_time() - began), _LONGEST_REST_SECONDS))

    def _show(self) -> None:
        began = time.monotonic()
        if self.holder.posting.status.source.is_current:
            self._engine.note_told(self._clock.now())
        status = self._followed(self._status())
        cost = time.monotonic() - began
        self.save()
        self.holder.post(status)
        self._logger.log_changes(status)
        # Snapshots get a tenth of the time, or up to two thirds if they would grow stale otherwise.
        now = time.monotonic()
        self._show_at = now + max(_SHOW_EVERY_SECONDS, 9 * cost)
        fresh_for = _OLDEST_SECONDS + cost - 2 * (now - began)
        self._stale_at = now + max(_SHOW_EVERY_SECONDS, cost / 2, fresh_for)

    def _followed(self, status: Status) -> Status:
        notifier = self.notifier
        notifier.follow(status)
        return replace(
            status,
            raised=notifier.raised,
            quoted=notifier.quoted,
            unsent=notifier.unsent,
            unwritten=self.exporter.unwritten if self._run_config.config.export else None,
        )

    def _status(self) -> Status:
        snapshot = self._engine.snapshot()
        if snapshot.clock is not None:
            # The engine's clock runs ahead of its counting while a jump is being settled.
            due = [w.next_deadline for m in snapshot.models for w in m.waits if w.next_deadline]
            snapshot = replace(snapshot, clock=min([snapshot.clock, *due]))
        source = self._source.status(snapshot.clock)
        if source.ready or source.trouble:
            self._reconnects_by = 0.0
        elif time.monotonic() < self._reconnects_by:  # a reload is no reason to fail a probe
            source = self.holder.posting.status.source
        now = self._clock.now()
        own = [*self._own.at(now, source, self._loading)]
        return Status(snapshot, source, now, self._loading, own)
