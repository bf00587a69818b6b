"""Whether a topic keeps enough for a monitor that has to start afresh.

A running monitor holds the waiting predictions in its state. A first start, a new replica or a
lost volume has only the topics, and needs all of the last wait from them.
"""

from collections.abc import Iterator

from monitor.commands.check.remarks import Remark, fact, span, warning
from monitor.sources.kafka.topics import Retention


def retention_remarks(retention: Retention | None, wait: int) -> Iterator[Remark]:
    if retention is None:
        yield fact("retention: the brokers do not tell; reading it needs the right DescribeConfigs")
        return
    time, size, compacted_after = retention
    kept = "no time limit" if time is None else span(time)
    yield fact(f"retention: {kept}" + ("" if size is None else f", {size:,} bytes a partition"))
    if time is not None and time <= wait:
        yield warning(
            f"a retention of {span(time)} does not outlast the wait of {span(wait)}, so a monitor"
            " that starts without its state has no AUC for that wait at first, and a stop of over"
            f" {span(time)} loses messages; raise `retention.ms` to {span(2 * wait)} or more"
        )
    if size is not None and wait:
        yield warning(
            f"`retention.bytes` may delete messages within the wait of {span(wait)}; see that a"
            " partition takes well over that time to fill"
        )
    if compacted_after is not None and compacted_after <= wait:
        longer = f"above the wait of {span(wait)}" if wait else "above your longest downtime"
        yield warning(
            "it is compacted, so a monitor that starts afresh or falls behind sees only the last"
            " message of each key, and cannot tell that others are missing; set"
            f" `cleanup.policy=delete`, or `min.compaction.lag.ms` {longer}"
        )
    elif compacted_after is not None:
        yield fact(f"messages older than {span(compacted_after)} may be compacted")
