"""The other readers of a backlog. Each gives the seconds that it took."""

import time
import uuid

from kafka import KafkaConsumer, TopicPartition
from quixstreams import Application
from river.metrics import ROCAUC
from river.utils import Rolling

from benchmarks.speed.workloads import WAIT_MS


class _Application(Application):
    def _setup_signal_handlers(self):
        """Quix would take Ctrl-C or a time limit's SIGTERM, and return as if it had read it all."""


def bare_loop(cluster, backlog):
    """Only reads, with the settings that make kafka-python fastest."""
    consumer = KafkaConsumer(
        bootstrap_servers=cluster.address,
        auto_offset_reset="earliest",
        max_poll_records=2000,
        metrics_enabled=False,
    )
    topics, numbers = (backlog.predictions, backlog.labels), range(backlog.partitions)
    consumer.assign([TopicPartition(topic, n) for topic in topics for n in numbers])
    began, seen = time.perf_counter(), 0
    while seen < backlog.messages:
        batches = consumer.poll(timeout_ms=30_000)
        assert batches, "the broker stopped answering"
        for messages in batches.values():
            for _ in messages:
                seen += 1
    seconds = time.perf_counter() - began
    consumer.close()
    return seconds


def quix_and_river(cluster, backlog, directory, window):
    """Each label looks up its prediction in Quix's RocksDB store, and the pair goes to River.

    This does less than the monitor: no deadlines, duplicates, corrections or changelog topic.
    """
    app = _Application(
        broker_address=cluster.address,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        state_dir=directory,
        use_changelog_topics=False,
        loglevel="ERROR",
    )
    predictions, labels = (
        app.dataframe(app.topic(t)) for t in (backlog.predictions, backlog.labels)
    )
    metric, times, joined = Rolling(ROCAUC, window_size=window), {}, 0

    def first(_):
        times.setdefault("first", time.perf_counter())

    def count(pair):
        nonlocal joined
        metric.update(pair["label"], pair["score"])
        joined += 1
        if joined % 10_000 == 0:
            metric.get()
        if joined == backlog.pairs:
            times["last"] = time.perf_counter()
            app.stop()

    predictions = predictions.update(first)
    labels.join_asof(predictions, on_merge="keep-left", grace_ms=WAIT_MS).update(count)
    app.run(timeout=60)
    assert joined == backlog.pairs, f"Quix got nothing for 60 s, after {joined:,} pairs"
    return times["last"] - times["first"]
