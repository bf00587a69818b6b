"""Reads a slice of the predictions that is old enough to have labels, and the labels since."""

import time
from collections.abc import Sequence
from contextlib import closing

from monitor.commands.check.sampler import Budget
from monitor.commands.check.stretches import firsts, from_time, size, slice_of
from monitor.commands.init.topics import Topic, parsed
from monitor.config.schema import Config, ConfigError
from monitor.decode.decoder import Message, Unavailable
from monitor.net.background import in_background
from monitor.sources.kafka.clients import Clients
from monitor.sources.kafka.topic_sampler import Stretches, TopicSampler
from monitor.sources.kafka.topics import TopicMissing
from monitor.timespan import MILLISECOND

_PREDICTIONS, _LABELS = 20_000, 200_000  # messages
_MOST_BYTES = 50 << 20  # of one topic
_GRACE_SECONDS = 60


def sampled(config: Config, names: Sequence[str], seconds: float) -> list[Topic]:
    """The first name is that of the predictions."""
    assert config.kafka
    clients = Clients(config.kafka)

    def read() -> list[list[Message]]:
        with closing(TopicSampler(clients)) as source:
            return _messages(source, names, seconds)

    try:
        found = in_background(read, "sampler").result((_GRACE_SECONDS + seconds) * len(names))
    except (TopicMissing, ConfigError) as failure:
        raise ConfigError(str(failure)) from None
    except Exception as failure:  # noqa: BLE001 - codec errors, for one, are not KafkaErrors
        raise ConfigError(f"cannot read from Kafka: {clients.explain(failure)}") from None
    try:
        return [parsed(*each, config.schema_registry) for each in zip(names, found, strict=True)]
    except Unavailable as failure:
        raise ConfigError(str(failure)) from None


def _messages(source: TopicSampler, names: Sequence[str], seconds: float) -> list[list[Message]]:
    def read(stretches: Stretches) -> list[Message]:
        messages, room = [], _MOST_BYTES
        for _, message, _ in source.read(stretches, seconds):
            messages.append(message)
            room -= len(message.value or b"")
            if room < 0:
                break
        return sorted(messages, key=lambda message: message.timestamp)

    now, extents = time.time_ns() // 1000, [*map(source.extent, names)]
    heads = [read(firsts(extent, 1)) if size(extent) else [] for extent in extents]
    for name, head in zip(names, heads, strict=True):
        if not head:
            raise ConfigError(f"topic {name} has no messages to learn from")
    # The wait is not known yet, so the slice is nearly as old as the topics allow.
    age = now - max(head[-1].timestamp for head in heads) * MILLISECOND
    wanted = _PREDICTIONS if extents[1:] else _LABELS
    predictions = read(slice_of(source, extents[0], wanted, age, now))
    began = min((message.timestamp for message in predictions), default=0) * MILLISECOND
    later = (from_time(source, extent, began, Budget.early_labels) for extent in extents[1:])
    return [predictions, *(read(firsts(stretches, _LABELS)) for stretches in later)]
