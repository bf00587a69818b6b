"""The ways in which records reach a partition."""

from tests.support.sending import MINUTE, now_ms, outcomes, pairs, positives, predicted


def test_idle_empty_and_added_partitions_and_every_codec(kafka, monitors):
    topic = kafka.topic("pairs", 3)
    kafka.send(pairs(topic, 10, now_ms() - MINUTE, partition=1))
    monitor = monitors(kafka, topic).start()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        kafka.send(pairs(topic, 100), compression_type=codec)
    assert monitor.caught_up().total("pairs_total") == 410
    with kafka.admin() as admin:
        admin.create_partitions({topic: 5})
    monitor.scrape_when(lambda s: len(s.select("lag_messages")) == 5, "the new partitions")
    kafka.send(pairs(topic, 7, partition=4))
    assert monitor.caught_up().total("pairs_total") == 417

    monitor.stop()
    with kafka.admin() as admin:
        admin.create_partitions({topic: 6})
    kafka.send(pairs(topic, 5, partition=5))
    scrape = monitor.start().caught_up()
    assert (scrape.total("pairs_total"), scrape.sum("gaps_total")) == (422, 0)


def test_only_an_open_transaction_holds_the_clock_and_nothing_aborted_counts(kafka, monitors):
    predictions, labels = kafka.topic("predictions"), kafka.topic("labels")
    made = now_ms()
    kafka.send(predicted(predictions, "a", made))
    monitor = monitors(kafka, predictions, labels, wait="1s", missing_label="negative")
    with kafka.transaction([(labels, 0, made, {"id": "a1", "label": 1})]) as producer:
        producer.abort_transaction()
    with kafka.transaction(positives(labels, "a", made + 500)) as producer:
        held = monitor.start().scrape_when(
            lambda s: s.sum("open_transaction", topic=labels) and now_ms() > made + 4000,
            "the deadline to be overdue",
        )
        assert (outcomes(held), held.value("ready")) == ((0, 0, 0), 0)
        assert held.value("open_transaction", topic=predictions) == 0
        monitor.wait_for_log(f"An open transaction on topic {labels}, partition 0 holds the clock")
        producer.commit_transaction()
    assert outcomes(monitor.caught_up()) == (10, 20, 0)

    # Aborted records at the very end of a partition are passed, though nothing is delivered.
    with kafka.transaction(predicted(predictions, "b")) as producer:
        monitor.scrape_when(lambda s: s.sum("open_transaction"), "the transaction to show")
        producer.abort_transaction()
    scrape = monitor.caught_up()
    assert scrape.value("predictions_total") == 30
    assert scrape.sum("open_transaction") == scrape.sum("lag_messages") == 0


def test_start_latest_applies_to_the_first_start_alone(kafka, monitors):
    topic = kafka.topic("pairs")
    kafka.send(pairs(topic, 50))
    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["start"] = "latest"
    assert monitor.start().caught_up().sum("pairs_total") == 0
    monitor.stop()
    kafka.send(pairs(topic, 7))
    assert monitor.start().caught_up().total("pairs_total") == 7


def test_topics_added_to_the_config_join_at_the_clock(kafka, monitors):
    predictions, labels = kafka.topic("predictions"), kafka.topic("labels")
    more_predictions, more_labels = kafka.topic("predictions"), kafka.topic("labels")
    made = now_ms()
    kafka.send(
        predicted(predictions, "a", made)
        + positives(more_labels, "a", made)
        + predicted(more_predictions, "old", made)
    )
    monitor = monitors(kafka, predictions, labels, wait="1h", missing_label="negative")
    monitor.start().caught_up()
    monitor.stop()
    kafka.send(predicted(more_predictions, "new", count=7))
    monitor.config |= {
        "predictions": {"topic": [predictions, more_predictions]},
        "labels": {"topic": [labels, more_labels]},
    }
    scrape = monitor.start().caught_up()
    assert scrape.value("predictions_total") == 37
    assert scrape.value("gaps_total", feed="labels") == 1
    assert f"Gap in topic {more_labels}: it is new to the config" in monitor.log
