"""The spans of time for which Kafka no longer has, or never had, a feed's records."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from monitor.config.run_config import RunConfig
from monitor.engine.batch import Feed, Gap, GapKind
from monitor.sources.handover import Handover
from monitor.sources.kafka.buffer import Loss, PartitionBuffer
from monitor.sources.kafka.poll import Opening, Partition, Survey, total_of
from monitor.timespan import iso

log = logging.getLogger(__name__)

_PAUSE_SLACK = 1.5


def of_lost_records(buffers: Collection[PartitionBuffer], now: int) -> Iterator[Gap]:
    """A loss lasts until the first record that survived it, so that has to be known first.

    A topic's partitions are told together, since each one's share of a large loss may be small.
    Those with no survivor are told apart, or they would stretch the others' loss until now.
    """
    if not any(buffer.after_loss for buffer in buffers):
        return
    unheard = {buffer.partition.topic for buffer in buffers if not _is_heard(buffer)}
    losses: dict[tuple[str, bool], dict[PartitionBuffer, Opening]] = defaultdict(dict)
    for buffer in buffers:
        if buffer.after_loss and buffer.partition.topic not in unheard:
            log.warning("Gap in %s: %s", buffer.partition, buffer.after_loss.loss)
            losses[buffer.partition.topic, buffer.is_empty][buffer] = buffer.after_loss
            buffer.position, buffer.after_loss = buffer.after_loss.position, None
    for (name, _), openings in losses.items():
        until = max(buffer.first_time or now for buffer in openings)
        for feed in sorted(next(iter(openings)).topic.feeds):
            sizes = [_events_in(o.offsets_lost, feed, b, buffers) for b, o in openings.items()]
            gap = Gap(feed, until, name, total_of(sizes))
            log.warning("Gap in topic %s until %s. %s", name, iso(until), _outcome(gap))
            yield gap


def of_skipped_batch(
    loss: Loss, buffer: PartitionBuffer, buffers: Collection[PartitionBuffer]
) -> Iterator[Gap]:
    for feed in sorted(buffer.topic.feeds):
        lost = _events_in(loss.messages, feed, buffer, buffers)
        gap = Gap(feed, loss.until, buffer.partition.topic, lost, since=loss.since)
        log.warning(
            "Gap in %s: the batch at offset %d is too large to inflate, and was skipped. %s",
            buffer.partition,
            loss.offset,
            _outcome(gap),
        )
        yield gap


def _is_heard(buffer: PartitionBuffer) -> bool:
    """Whether a partition has shown what comes next. If not, it may be about to report a loss."""
    return bool(buffer.in_sight or (buffer.is_at_end and (buffer.confirmed or not buffer.is_empty)))


def _events_in(
    offsets: int | None, feed: Feed, buffer: PartitionBuffer, buffers: Collection[PartitionBuffer]
) -> int | None:
    """Estimate a loss by what the partition's messages usually hold, or else its topic's."""
    for peers in ([buffer], [peer for peer in buffers if peer.topic is buffer.topic]):
        densities = [peer.timing.density for peer in peers]
        events = sum(density.events.get(feed, 0) for density in densities)
        if offsets and events:
            return max(1, round(offsets * events / sum(density.messages for density in densities)))
    return None


def _outcome(gap: Gap) -> str:
    if gap.lost is None:
        size, where = f"How many {gap.feed} were lost is not known.", ""
    else:
        size = f"The {gap.feed} that were lost number about {gap.lost:,}."
        where = ", if the loss is large enough to bias them"
    if gap.feed is Feed.PREDICTIONS:
        return f"{size} The others still count"
    return f"{size} Models that the topic serves leave out the predictions that were waiting{where}"


def of_closed_partitions(
    buffers: Collection[PartitionBuffer], survey: Survey, now: int
) -> Iterator[Gap]:
    """Find the gaps of the partitions that a recreated topic lacks.

    The gaps of its other partitions cover them, unless those have old records to use up first.
    """
    shrunk = {partition.topic for partition in survey.closed}
    old = (b for b in buffers if not b.is_empty and b.partition not in survey.opened)
    busy = {buffer.partition.topic: buffer.topic for buffer in old}
    for name in sorted(shrunk & busy.keys()):
        for feed in sorted(busy[name].feeds):
            gap = Gap(feed, now, name)
            log.warning("Gap in topic %s: it has lost partitions. %s", name, _outcome(gap))
            yield gap


def of_new_topics(run_config: RunConfig, survey: Survey, watermark: int) -> Iterator[Gap]:
    """Find the gaps of topics that are new to the config, whose earlier labels were passed over."""
    skipped = {p.topic for p, (at, loss, _) in survey.opened.items() if at.offset and not loss}
    for name in sorted(skipped):
        if Feed.LABELS in run_config.topics[name].feeds:
            log.warning(
                "Gap in topic %s: it is new to the config and is read from %s on, so models that"
                " have never had a label leave out the predictions that were waiting then",
                name,
                iso(watermark),
            )
            yield Gap(Feed.LABELS, watermark, name, kind=GapKind.NEW_TOPIC)


def at_first_start(
    run_config: RunConfig, buffers: Collection[PartitionBuffer], now: int
) -> Iterator[Gap]:
    """Find the gaps where labels do not reach back as far as the predictions.

    A topic that merely began later than another has lost nothing.
    """
    firsts = {buffer: min(buffer.first_time or now, now) for buffer in buffers}
    began = min(time for buffer, time in firsts.items() if Feed.PREDICTIONS in buffer.topic.feeds)
    labels = {buffer: time for buffer, time in firsts.items() if Feed.LABELS in buffer.topic.feeds}
    cut = {b.partition: None if b.is_empty else t for b, t in labels.items() if b.first_offset}
    for name, until in trimmed_until(cut, now).items():
        if until > began:
            log.warning(
                "Gap in topic %s: it was trimmed, and its labels reach back only to %s. Models that"
                " it serves leave out the predictions from %s until then",
                name,
                iso(until),
                iso(began),
            )
            yield Gap(Feed.LABELS, until, name)
    first = min(labels.values(), default=began)
    if first > began + run_config.settings.longest_wait:
        log.warning(
            "Gap in the labels: the predictions begin at %s, and no topic has a label before %s."
            " The predictions before the first one that has a label are left out",
            iso(began),
            iso(first),
        )
        yield Gap(Feed.LABELS, first, kind=GapKind.LATE_START)


def after_import(
    handover: Handover, buffers: Collection[PartitionBuffer], now: int
) -> Iterator[Gap]:
    """Find where a topic begins later after the files' end than a usual pause would explain."""
    for name, topic in {buffer.partition.topic: buffer.topic for buffer in buffers}.items():
        firsts = {b: min(b.first_time or now, now) for b in buffers if b.topic is topic}
        trimmed = (time for b, time in firsts.items() if b.first_offset and not b.is_empty)
        until = max([min(firsts.values()), *trimmed])
        for feed in sorted(topic.feeds):
            end = handover.end_of(feed, name)
            if until - end.time > _PAUSE_SLACK * end.pause:
                lost = max(1, round(end.rate * (until - end.time)))
                gap = Gap(feed, until, name, lost, since=end.time)
                log.warning(
                    "Gap in topic %s: the imported %s end at %s, and it begins only at %s. %s",
                    name,
                    feed,
                    iso(end.time),
                    iso(until),
                    _outcome(gap),
                )
                yield gap


def trimmed_until(firsts: Mapping[Partition, int | None], now: int) -> dict[str, int]:
    """From when each topic is whole, given the first time left in each partition that was trimmed.

    Retention empties an idle partition; what it lost is about as old as its siblings' losses.
    """
    return {
        name: max((time for p, time in firsts.items() if p.topic == name and time), default=now)
        for name in sorted({partition.topic for partition in firsts})
    }
