"""What Kafka's cleaner leaves behind on a compacted topic."""

import json
import uuid

from kafka.record.memory_records import MemoryRecords

from tests.servers.process import wait_for

EAGER = {
    "cleanup.policy": "compact",
    "delete.retention.ms": "1000",
    "segment.ms": "1500",
    "min.cleanable.dirty.ratio": "0",
}


def send_pair(producer, topic):
    key, pair = uuid.uuid4().bytes, {"score": 0.5, "label": 1}
    producer.send(topic, json.dumps(pair).encode(), key=key).get(30)


def has_empty_control_batch(segments):
    for segment in segments:
        try:
            batches = MemoryRecords(segment.read_bytes())
        except FileNotFoundError:  # The cleaner has replaced it.
            continue
        while batch := batches.next_batch():
            if batch.is_control_batch and not batch.records_count:
                return True
    return False


def test_an_empty_control_batch_is_passed_over(kafka, monitors):
    topic, name = kafka.topic("pairs", configs=EAGER), uuid.uuid4().hex
    with kafka.producer(transactional_id=name) as crashed:
        crashed.init_transactions()
        crashed.begin_transaction()
        send_pair(crashed, topic)
        crashed.commit_transaction()
        crashed.begin_transaction()
        send_pair(crashed, topic)
        with kafka.producer(transactional_id=name) as successor:
            successor.init_transactions()  # This aborts the open transaction.
    committed = 1
    with kafka.producer() as producer:

        def is_cleaned():
            nonlocal committed
            send_pair(producer, topic)  # Only a new record rolls a segment.
            committed += 1
            return has_empty_control_batch(kafka.segments(topic))

        wait_for(is_cleaned, "the cleaner to empty a control batch", timeout=120)
    assert monitors(kafka, topic).start().caught_up().total("pairs_total") == committed
