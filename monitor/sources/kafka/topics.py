"""What the brokers say about topics: their partitions, their offsets and what they keep."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaError, for_code

from monitor.sources.kafka.poll import Partition
from monitor.timespan import MILLISECOND

EARLIEST, LATEST = -2, -1
_NO_LIMIT = 2**63 - 1  # Kafka takes this to mean the same as -1.


class TopicMissing(Exception):
    """A topic cannot be read, although the brokers answer."""


class End(NamedTuple):
    """A partition's high watermark, and the epoch of the leader that told it."""

    offset: int
    leader_epoch: int | None


class Retention(NamedTuple):
    """What a topic keeps. None stands for no limit."""

    time: int | None
    partition_bytes: int | None
    compacted_after: int | None


def find_retention(admin: KafkaAdminClient, topic: str) -> Retention | None:
    """None if the broker does not tell, as without the right DescribeConfigs."""
    asked = [ConfigResource(ConfigResourceType.TOPIC, topic)]
    try:
        described = admin.describe_configs(asked, config_filter="all")["topic"][topic]
    except KafkaError:  # `run` never asks, so this must not fail a check
        return None
    values = {name: config["value"] for name, config in described.items()}
    if not (policy := values.get("cleanup.policy")):
        return None

    def limit(name: str, under: str, unit: int, default: int = -1) -> int | None:
        value = int(values.get(name) or default)
        return value * unit if under in policy and 0 <= value < _NO_LIMIT else None

    return Retention(
        limit("retention.ms", "delete", MILLISECOND),
        limit("retention.bytes", "delete", 1),
        limit("min.compaction.lag.ms", "compact", MILLISECOND, default=0),
    )


def find_partitions(admin: KafkaAdminClient, topics: list[str]) -> dict[Partition, str]:
    """Every partition, with the id of its topic."""
    layout = {}
    for topic in admin.describe_topics(topics):
        if topic["error_code"] or not topic["partitions"]:
            error = for_code(topic["error_code"]).__name__
            cause = "does not exist" if error.startswith("UnknownTopic") else f"gives {error}"
            raise TopicMissing(f"topic {topic['name']} {cause}")
        for partition in topic["partitions"]:
            name = Partition(topic["name"], partition["partition_index"])
            layout[name] = str(topic.get("topic_id"))
    return layout


def find_offsets(
    admin: KafkaAdminClient, partitions: Iterable[Partition], at: int, isolation: str
) -> dict[Partition, int]:
    """`at` is EARLIEST, LATEST or a time in milliseconds. Past the last message it gives -1."""
    return {p: found.offset for p, found in _list_offsets(admin, partitions, at, isolation).items()}


def find_ends(admin: KafkaAdminClient, partitions: Iterable[Partition]) -> dict[Partition, End]:
    answers = _list_offsets(admin, partitions, LATEST, "read_uncommitted")
    return {p: End(found.offset, found.leader_epoch) for p, found in answers.items()}


def _list_offsets(
    admin: KafkaAdminClient, partitions: Iterable[Partition], at: int, isolation: str
) -> dict[Partition, Any]:
    asked = {TopicPartition(*partition): at for partition in partitions}
    answers = admin.list_partition_offsets(asked, isolation) if asked else {}
    return {Partition(*partition): found for partition, found in answers.items()}
