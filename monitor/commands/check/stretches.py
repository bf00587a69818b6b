"""Which stretches of the topics to sample, for `check` and `init`."""

from monitor.sources.kafka.poll import Partition
from monitor.sources.kafka.topic_sampler import Stretches, TopicSampler
from monitor.timespan import MINUTE


def size(stretches: Stretches) -> int:
    return sum(map(len, stretches.values()))


def shares(stretches: Stretches, total: int) -> dict[Partition, int]:
    """Divide in proportion, so that busy and quiet partitions give about the same span of time."""
    whole = size(stretches) or 1
    return {p: -(-len(stretch) * total // whole) for p, stretch in stretches.items()}


def firsts(stretches: Stretches, total: int) -> Stretches:
    return {p: stretches[p][:share] for p, share in shares(stretches, total).items()}


def slice_of(source: TopicSampler, extent: Stretches, wanted: int, age: int, now: int) -> Stretches:
    """At least so old. It starts at one time in all partitions, so that its labels do too."""
    age = max(age, MINUTE)
    while size(extent) > wanted and age < now:
        if size(since := source.since(extent, now - age)) >= wanted:
            return firsts(since, wanted)
        age *= 2
    return firsts(extent, wanted)


def from_time(source: TopicSampler, extent: Stretches, time: int, earlier: int) -> Stretches:
    """All from a time on, and so many messages from before it."""
    leads = shares(extent, earlier)
    return {
        p: range(max(extent[p].start, later.start - leads[p]), later.stop)
        for p, later in source.since(extent, time).items()
    }
