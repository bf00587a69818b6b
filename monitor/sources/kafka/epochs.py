"""A consumer's positions with their leader epochs, which kafka-python's public calls leave out.

Each leader of a partition stamps its records with a new epoch, and knows where the earlier epochs
end in its log. If ours ends before our offset, the log was cut back, even if it has grown again.
"""

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition


def position_of(consumer: KafkaConsumer, partition: TopicPartition) -> OffsetAndMetadata:
    """The consumer's own `position` goes through all the other partitions too."""
    return consumer._subscription.assignment[partition].position


def seek(consumer: KafkaConsumer, partition: TopicPartition, offset: int, epoch: int) -> None:
    consumer._subscription.seek(partition, OffsetAndMetadata(offset, "", epoch))


def check(consumer: KafkaConsumer, partition: TopicPartition, leader_epoch: int | None) -> bool:
    """Have the position checked if this leader is new, and say whether it has been.

    A check runs in the background, and a later poll raises LogTruncationError if it fails.
    """
    subscription = consumer._subscription
    subscription.maybe_validate_position_for_current_leader(partition, leader_epoch)
    return not subscription.is_offset_validation_needed(partition)
