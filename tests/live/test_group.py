from contextlib import closing

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from tests.support.sending import pairs


def test_offsets_are_published_to_a_group_that_reading_does_not_depend_on(kafka, monitors):
    topic = group = kafka.topic("pairs")
    partition = TopicPartition(topic, 0)
    kafka.send(pairs(topic, 10))
    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["group"] = group

    def committed():
        with kafka.admin() as admin:
            return admin.list_group_offsets(group)[group][partition].offset

    options = {"bootstrap_servers": kafka.address, "group_id": group, "enable_auto_commit": False}
    with closing(KafkaConsumer(topic, **options)) as member:
        # While the group has a member, the broker refuses the monitor's offsets.
        monitor.start().wait(lambda: member.poll(100) is None or member.assignment(), "a member")
        member.commit({partition: OffsetAndMetadata(3)})
        kafka.send(pairs(topic, 10))
        assert monitor.caught_up().total("pairs_total") == 20
        monitor.stop()
        assert committed() == 3

    kafka.send(pairs(topic, 5))
    assert monitor.start().caught_up().total("pairs_total") == 25
    monitor.wait(lambda: committed() == 25, "the offset")
