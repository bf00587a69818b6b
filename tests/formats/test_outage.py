"""A registry outage as the merge sees it, and through a real broker and the installed command."""

from monitor.engine.batch import Feed, Gap
from monitor.sources.kafka.poll import Message, Opening, Partition, Position
from monitor.sources.kafka.positions import Timings
from monitor.timespan import HOUR, MILLISECOND
from tests.servers.process import wait_for
from tests.support.merging import DecodingMerge, fetched
from tests.support.sending import now_ms, outcomes, positives, predicted
from tests.support.serializers import NOW, TOPIC, Producer, deployment_of, record

LABEL = record(id="string", label="int")


def test_a_gap_ends_at_the_first_survivor_even_if_that_awaits_its_schema(registry, producer):
    partition, survived = Partition(TOPIC, 0), NOW - HOUR
    data = producer.avro(record(score="double", label="int"), {"score": 0.5, "label": 1})
    run_config = deployment_of("avro", registry)
    positions = {partition: Position("id", 0)}
    merge = DecodingMerge(run_config, positions, Timings(), survived - HOUR)
    result = fetched(
        opened={partition: Opening(Position("id", 9), "trimmed")},
        messages={partition: [Message(9, survived // MILLISECOND, data)]},
        read_to={partition: 10},
        confirmed={partition: NOW},
        surveyed=NOW,
    )
    merge.accept(result, NOW)
    assert wait_for(lambda: merge.release(NOW), "the gap").gaps == [
        Gap(Feed.PREDICTIONS, survived, TOPIC)
    ]


def test_an_outage_holds_the_clock_and_loses_nothing(kafka, monitors, registry):
    predictions, labels = kafka.topic("predictions"), kafka.topic("labels")
    producer, made = Producer(registry, labels), now_ms() - 60_000
    newer = record(id="string", label="int", source=["null", "string"])
    sent = [
        (labels, 0, made, producer.avro(LABEL if n < 5 else newer, value))
        for n, (*_, value) in enumerate(positives(labels, "a"))
    ]
    stray = (labels, 0, made, b"\0stray bytes")
    kafka.send([*predicted(predictions, "a", made - 1), *sent[:7], stray, *sent[7:]])
    monitor = monitors(
        kafka,
        predictions,
        {"topic": labels, "format": "avro"},
        wait="1s",
        missing_label="negative",
        schema_registry={"url": registry.url, "token": "hunter2", "patience": "1h"},
    )

    def held(words):
        monitor.wait(lambda: words in monitor.get("/readyz")[1], f"/readyz to say {words!r}")
        scrape = monitor.scrape()
        assert (scrape.value("schema_unavailable"), scrape.value("ready")) == (1, 0)
        assert outcomes(scrape) == (0, 0, 0)
        assert scrape.sum("rejects_total") == 0
        assert monitor.get("/healthz")[0] == 200

    registry.reply = 503, b""
    monitor.start().wait_for_log("is failing (HTTP 503)")
    assert "Cannot get a schema, so the clock is held" in monitor.log
    held("HTTP 503")
    registry.authorization, registry.reply = "another", None
    held("refused the credentials")
    registry.lacks, registry.authorization = {2}, None
    held("needs schema 2: the schema registry does not have it")

    registry.thawed.clear()
    asked = len(registry.requests)
    monitor.wait(lambda: len(registry.requests) > asked, "a request to hang")
    monitor.stop()

    registry.lacks = set()
    registry.thawed.set()
    scrape = monitor.start().caught_up()
    assert outcomes(scrape) == (10, 20, 0)
    assert (
        scrape.sum("rejects_total") == scrape.value("rejects_total", reason="unknown_schema") == 1
    )
    assert scrape.value("schema_unavailable") == scrape.sum("gaps_total") == 0
    assert "hunter2" not in monitor.log
