"""Kafka as the engine needs it: batches, a watermark, and positions to save with the state."""

import time
from queue import Empty, SimpleQueue
from threading import Thread

from monitor.config.run_config import RunConfig
from monitor.engine.batch import Gap
from monitor.engine.storage import Changes, Store
from monitor.sources.handover import Handover
from monitor.sources.kafka.buffer import OnReject
from monitor.sources.kafka.merge import Merge
from monitor.sources.kafka.poll import Partition, PollRequest, PollResult, Survey
from monitor.sources.kafka.positions import (
    load_positions,
    load_timings,
    position_changes,
    timing_changes,
)
from monitor.sources.kafka.readers import Readers
from monitor.sources.wall_clock import WallClock
from monitor.status import PartitionStatus, SourceStatus
from monitor.timespan import MINUTE, SECOND, iso, rounded_down

_READY_WITHIN, _READY_LATELY = 10 * SECOND, 15 * MINUTE


class KafkaSource:
    """Feeds the readers' rounds to the merge, and reports how the reading stands.

    Readers block on the network, so a thread that nothing waits for talks to them.
    """

    def __init__(
        self,
        run_config: RunConfig,
        store: Store,
        watermark: int | None,
        clock: WallClock,
        on_reject: OnReject,
    ) -> None:
        positions = {
            p: at for p, at in load_positions(store).items() if p.topic in run_config.topics
        }
        self.last_heard = time.monotonic()
        self._handover, timings = Handover.load(store), load_timings(store)
        self.merge = Merge(run_config, positions, timings, watermark, on_reject, self._handover)
        self._clock = clock
        self._readers = Readers(run_config, self.merge.cursors())
        self._requests: SimpleQueue[PollRequest | None] = SimpleQueue()
        self._results: SimpleQueue[PollResult] = SimpleQueue()
        self._latest = Survey(reachable=False)
        self._ready_at = 0
        self._ends: dict[Partition, int] = {}
        self._requests.put(self.merge.request(clock.now()))
        Thread(target=self._read, name="reader", daemon=True).start()

    def fetch(self, timeout: float) -> list[Gap]:
        """Take in the readers' latest round, if they have finished one, and start the next.

        Gives any gaps that the engine must have before the next save.
        """
        try:
            result = self._results.get(timeout=timeout)
        except Empty:
            return []
        gaps = self.merge.accept(result, self._clock.now())
        self._requests.put(self.merge.request(self._clock.now()))
        self.last_heard = time.monotonic()
        self._latest = result.survey
        self._ends |= result.survey.ends
        return gaps

    def changes(self) -> Changes:
        changes = position_changes(self.merge.positions()) | timing_changes(self.merge.timings())
        return changes | (self._handover.take_changes() if self._handover else {})

    def status(self, counted: int | None) -> SourceStatus:
        """`counted` is the time up to which everything is counted."""
        merge, latest, now = self.merge, self._latest, self._clock.now()
        schema_trouble, clock_trouble = merge.schema_trouble, self._clock_trouble(now)
        current_at = None
        if counted is not None:
            current_at = min(counted + max(merge.lateness.values()), merge.current_at or now)
        is_near = min(current_at or 0, merge.current_at) > max(merge.began, now - _READY_WITHIN)
        if ready := is_near and not (schema_trouble or clock_trouble):
            self._ready_at = now
        return SourceStatus(
            ready=ready,
            was_ready=now - self._ready_at < _READY_LATELY,
            reachable=latest.reachable,
            throttled=latest.throttled,
            trouble=clock_trouble or schema_trouble or latest.trouble,
            lacks_schema=bool(schema_trouble),
            doubts_clock=bool(clock_trouble),
            clock_lag=None if current_at is None else max(0, now - current_at),
            lateness=merge.lateness,
            partitions=[
                PartitionStatus(
                    partition.topic,
                    partition.number,
                    lag=max(0, self._ends[partition] - position.offset),
                    open_transaction=partition in latest.open_transactions,
                )
                for partition, position in merge.positions().items()
                if partition in self._ends
            ],
        )

    def close(self) -> None:
        self._requests.put(None)
        self._readers.close()

    def _clock_trouble(self, now: int) -> str:
        if step := self._clock.doubted:
            way = "ahead" if step > 0 else "back"
            return f"this host's clock has jumped: {rounded_down(abs(step) + SECOND)} {way}"
        watermark = self.merge.watermark or 0
        if watermark > now:
            return (
                f"the watermark is ahead of this host's clock: it is at {iso(watermark)}, and goes"
                " back once new events bear the host's clock out"
            )
        return ""

    def _read(self) -> None:
        while request := self._requests.get():
            self._results.put(self._readers.read(request, self._clock))
