"""`check` against a real broker."""

import re
from contextlib import closing
from threading import Event, Thread

import msgspec
import pytest

from monitor.commands.check.chapters import chapters
from monitor.commands.check.sampler import Budget, Sampler
from monitor.config.run_config import RunConfig
from monitor.config.schema import Config
from monitor.sources.kafka.clients import Clients
from monitor.sources.kafka.topic_sampler import TopicSampler
from monitor.timespan import SECOND
from tests.servers.cluster import encoded
from tests.servers.process import free_port
from tests.servers.registry import Registry
from tests.support.sending import HOUR, MINUTE, now_ms, pairs, positives, predicted
from tests.support.serializers import Producer, record


def run_config(monitor):
    return RunConfig.of(msgspec.convert(monitor.config, Config))


def test_it_reports_on_the_topics_and_changes_nothing(kafka, monitors, check):
    scores, labels, began = kafka.topic("scores"), kafka.topic("labels", 2), now_ms() - 5 * HOUR
    kafka.send(predicted(scores, "a", began) + predicted(scores, "a", began + 1, count=2))
    kafka.send([(scores, 0, began, {"id": "\x1b[2J", "score": 1, "model": "\x9b[red]"})])
    kafka.send([(scores, 0, began, {"id": "b", "\x1b]0;\n": 1})])
    with kafka.transaction(positives(labels, "a", began + 2 * HOUR)) as producer:
        producer.abort_transaction()
    kafka.send(positives(labels, "a", began + 20 * MINUTE, count=36, partition=1))
    monitor = monitors(kafka, scores, labels, wait="1h", missing_label="negative")
    monitor.config["kafka"]["group"] = scores

    said = check(monitor.config)
    assert "1 partition; sampled 34 of about 34 messages" in said
    assert "rejected as bad_score: 1 of 34 rows" in said
    assert r"which has id (text), \x1b]0;\n (number)" in said
    assert "10 of 12 labels (83.3%) find a prediction" in said
    assert re.search(r"positive +10 +20m +20m +20m +20m +0.0%", said)
    assert "suggested wait: 21m" in said
    assert "2 repeats with the same score" in said
    assert r"Model '\x9b[red]'" in said
    assert said.replace("\n", "").isprintable()
    assert not list(monitor.directory.iterdir())
    with kafka.admin() as admin:
        assert scores not in str(admin.list_groups())


def test_it_sizes_the_monitor_by_the_traffic(kafka, monitors, check):
    scores, labels, began = kafka.topic("scores"), kafka.topic("labels"), now_ms() - 1000_000
    packed = [{"id": [*range(n, n + 1000)], "score": [0.5] * 1000} for n in range(0, 100_000, 1000)]
    kafka.send([(scores, 0, began + n * 10_000, message) for n, message in enumerate(packed)])
    monitor = monitors(kafka, scores, labels, wait="10d", windows=["1d", "7d"])
    monitor.config["kafka"]["readers"] = 1
    said = " ".join(check(monitor.config).split())
    assert re.search(r"about (9[5-9]|100) predictions a second", said)
    # 86 million wait, four times as many ids are kept, and the windows hold 8.6 and 20 million.
    assert re.search(r"allow (4|4\.1) GB of memory and 4[2-5] GB of disk", said)
    assert re.search(r"the window of 7d of 'default' will hold only about (5[6-9]h|3d)", said)
    assert "window of 1d" not in said


def test_it_says_what_a_first_start_would_lose_to_a_trimmed_topic(kafka, monitors, check):
    scores, old, new = (kafka.topic(name) for name in ("scores", "old", "new"))
    times = {name: now_ms() - days * 24 * HOUR for name, days in zip("abc", (9, 5, 1), strict=True)}
    kafka.send([m for name, time in times.items() for m in predicted(scores, name, time)])
    kafka.send([m for name, time in times.items() for m in positives(old, name, time)])
    kafka.send(positives(new, "c", times["c"]))
    kafka.trim(old, 10)
    monitor = monitors(kafka, scores, {"topic": [old, new]}, wait="1h", missing_label="negative")
    said = " ".join(check(monitor.config).split())
    assert f"warning: topic {old} was trimmed" in said
    assert re.search(r"leave out the predictions before that, about (4d|5d|9[67]h) of them", said)
    assert said.count("was trimmed") == 1


@pytest.mark.parametrize(
    ("configs", "words", "warnings"),
    [
        ({}, "retention: no time limit", 0),
        ({"retention.ms": 168 * HOUR}, "retention: 7d", 0),
        ({"retention.ms": 3 * HOUR}, "of 3h does not outlast the wait of 4h", 1),
        ({"retention.bytes": 10**9}, "`retention.bytes` may delete", 1),
        ({"cleanup.policy": "compact", "retention.ms": HOUR}, "it is compacted", 1),
        ({"cleanup.policy": "compact,delete", "retention.ms": HOUR}, "it is compacted", 2),
        ({"cleanup.policy": "compact", "min.compaction.lag.ms": 5 * HOUR}, "older than 5h", 0),
    ],
)
def test_retention_and_compaction_are_held_against_the_wait(
    kafka, monitors, configs, words, warnings
):
    labels = kafka.topic("labels", configs={name: str(value) for name, value in configs.items()})
    config = run_config(monitors(kafka, kafka.topic("scores"), labels, wait=["1m", "4h"]))
    _, *found = dict(chapters(config, Budget(watch_seconds=0), False))[f"Topic {labels}"]
    assert words in " ".join(remark.text for remark in found)
    assert [remark.level for remark in found].count("warning") == warnings


def test_it_fails_when_run_would_not_work(kafka, monitors, check):
    topic = kafka.topic("pairs")
    kafka.send(pairs(topic, 5))
    misread = monitors(kafka, {"topic": topic, "fields": {"score": "p"}})
    assert "error: nothing decodes" in check(misread.config, status=1)
    missing = monitors(kafka, f"{topic}-typo")
    assert f"topic {topic}-typo does not exist" in check(missing.config, status=1)
    with kafka.admin() as admin:
        assert f"{topic}-typo" not in admin.list_topics()
    nobody = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    nobody["options"] = {"bootstrap_timeout_ms": 500}
    assert "cannot read from Kafka" in check(monitors(kafka, topic, kafka=nobody).config, status=1)


def test_it_leaves_a_running_monitor_alone_and_only_warns_of_an_empty_topic(kafka, monitors, check):
    topic = kafka.topic("pairs")
    monitor = monitors(kafka, topic).start()
    monitor.caught_up()
    said = check(monitor.config)
    assert "warning: listen: a monitor is running" in said
    assert "warning: 1 partition and no committed messages" in said
    kafka.send(pairs(topic, 30))
    assert monitor.caught_up().sum("positives") == 10
    monitor.stop()


@pytest.fixture(scope="module")
def long_topic(kafka):
    """A prediction a minute for 20 hours, and its label 90 minutes later, on uneven partitions."""
    topic, began = kafka.topic("events", 3), now_ms() - 20 * HOUR
    events = [(n, {"id": n, "score": n}) for n in range(1200)]
    events += [(n + 90, {"id": n, "label": n % 2}) for n in range(1110)]
    events.sort(key=lambda event: event[0])
    kafka.send([(topic, int(e["id"] % 5 == 0), began + at * MINUTE, e) for at, e in events])
    return topic


def sample(monitor, **limits):
    deployed = run_config(monitor)
    budget = Budget(newest_messages=10, early_labels=4, watch_seconds=0, **limits)
    with closing(TopicSampler(Clients(deployed.kafka))) as source:
        return Sampler(deployed, source, budget).take()


def test_a_large_topic_is_sampled_by_a_slice_whose_labels_have_come(kafka, monitors, long_topic):
    topics, matching, reach, *_ = sample(monitors(kafka, long_topic, wait="2h"), slice_messages=100)
    awaiting = matching.models["default"].awaiting
    assert 45 <= len(awaiting) <= 55
    assert all([*p.delays.values()] == [90 * 60 * SECOND] for p in awaiting)
    assert (reach.all_predictions, reach.all_labels) == (False, True)
    assert 400 < topics[long_topic].decoding.messages < 500  # the last four hours, each once


def test_reading_that_runs_out_of_time_says_how_far_it_got(kafka, monitors, long_topic):
    monitor = monitors(kafka, long_topic, wait="2h")
    _, matching, reach, *_ = sample(monitor, slice_messages=100, label_seconds=0)
    assert not reach.all_labels
    assert reach.labels_until <= matching.models["default"].awaiting[0].time


def test_a_slow_producer_clock_shows_in_new_messages(kafka, monitors, check):
    topic, done = kafka.topic("pairs"), Event()

    def produce(producer):
        for _ in range(1200):
            value = encoded({"score": 1, "label": 1})
            producer.send(topic, value, key=b"", timestamp_ms=now_ms() - 9 * MINUTE - 10_000)
            if done.wait(0.1):
                return

    with kafka.producer() as producer:
        thread = Thread(target=produce, args=[producer])
        thread.start()
        try:
            said = check(monitors(kafka, topic).config)
        finally:
            done.set()
            thread.join()
    assert "events reach Kafka up to 10m after their time, and `lateness` is 1s" in said


def test_a_schema_is_waited_for_but_not_for_ever(kafka, monitors, check):
    topic = kafka.topic("pairs")
    with closing(Registry()) as registry:
        producer = Producer(registry, topic)
        good = producer.avro(record(score="double", label="int"), {"score": 0.5, "label": 1})
        bad = producer.avro(record(p="double"), {"p": 0.5})
        kafka.send([(topic, 0, None, value) for value in (good, good, bad)])
        section = {"topic": topic, "format": "avro"}
        monitor = monitors(kafka, section, schema_registry={"url": registry.url})
        said = check(monitor.config)
        assert "2 joined pairs" in said
        assert "which has p (number)" in said

        registry.reply = 503, b""
        *_, (_, [(level, text)]) = chapters(run_config(monitor), Budget(schema_seconds=3), False)
        assert (level, "is failing (HTTP 503)" in text) == ("error", True)
