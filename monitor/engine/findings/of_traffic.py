"""What is wrong with the events of late, from how the counters have grown."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from monitor.engine.batch import Reason
from monitor.engine.counts import Counts, ModelCounts
from monitor.engine.findings import kinds
from monitor.engine.snapshot import Finding, ModelView
from monitor.timespan import DAY, HOUR, MINUTE

_REJECTS_OVER, _MOST_REJECTED, _FEW_REJECTS = 15 * MINUTE, 0.05, 10
# A label is known as unmatched only a wait after the load that brought it, so this takes a day.
_UNMATCHED_OVER, _MOST_UNMATCHED, _FEW_UNMATCHED = DAY, 0.1, 100
_NEARLY_ALL = 0.95  # Spare labels do no harm while so many predictions have their own.
_MOST_NAMED = 3
_PAST_A_LIMIT = {
    "models": "predictions of new ones are dropped",
    "predictions_per_id": "an id's further predictions are dropped",
    "versions": "new ones count in the total alone",
    "segment_values": "new ones count in the total alone",
    "attributes": "the further ones are not kept",
    "window_pairs": "a window holds less than its span",
}


class Reading(Struct, array_like=True):
    """The counters at one time."""

    time: int
    accepted: int  # events that were read, and not rejected
    labels: int  # that found a prediction
    unmatched: int
    rejected: dict[str, int]
    overflow: dict[tuple[str, str], int]  # by limit and model

    @classmethod
    def of(cls, time: int, counts: Counts, models: Mapping[str, ModelCounts]) -> "Reading":
        labels = sum(sum(astuple(own.labels)) for own in models.values())
        accepted = labels + counts.ignored + sum(own.predictions for own in models.values())
        overflow = Counter({("models", ""): counts.model_overflow})
        overflow["predictions_per_id", ""] = counts.id_overflow
        for name, own in models.items():
            overflow["versions", name] = own.version_overflow
            overflow["segment_values", name] = own.segment_overflow
            overflow["attributes", name] = own.attribute_overflow
        return cls(time, accepted, labels, counts.unmatched_labels, {**counts.rejected}, +overflow)


def with_reading(readings: list[Reading], new: Reading) -> list[Reading]:
    """Keep those of the last hour, and before that one an hour for a day."""
    hours = {each.time // HOUR: each for each in readings if each.time >= new.time - DAY}
    recent = (each for each in readings if each.time >= new.time - HOUR)
    return [*(each for each in hours.values() if each.time < new.time - HOUR), *recent, new]


def traffic_findings(
    readings: Sequence[Reading], now: Reading, models: Sequence[ModelView]
) -> Iterator[Finding]:
    """Only what was counted wholly within a span tells of it, so an old backlog tells nothing."""

    def earliest_within(span: int) -> Reading:
        return next((each for each in readings if each.time >= now.time - span), now)

    yield from _of_rejects(earliest_within(_REJECTS_OVER), now)
    coverages = [wait.coverage for model in models for wait in model.full_waits]
    if min((share for share in coverages if share is not None), default=0) < _NEARLY_ALL:
        yield from _of_unmatched(earliest_within(_UNMATCHED_OVER), now)
    yield from _of_limits(earliest_within(HOUR), now, models)


def _of_rejects(then: Reading, now: Reading) -> Iterator[Finding]:
    rejected = Counter(now.rejected) - Counter(then.rejected)
    events = max(now.accepted - then.accepted, 0) + rejected.total()
    del rejected[Reason.TOMBSTONE]
    if (count := rejected.total()) >= _FEW_REJECTS and count > _MOST_REJECTED * events:
        [(reason, _)] = rejected.most_common(1)
        summary = f"{count / events:.0%} of recent events are rejected, most often as {reason}."
        yield kinds.REJECTS.found("", now.time, summary)


def _of_unmatched(then: Reading, now: Reading) -> Iterator[Finding]:
    count = now.unmatched - then.unmatched
    labels = max(now.labels - then.labels, 0) + count
    if count >= _FEW_UNMATCHED and count > _MOST_UNMATCHED * labels:
        summary = f"{count / labels:.0%} of the last day's labels match no prediction."
        yield kinds.UNMATCHED.found("", now.time, summary)


def _of_limits(then: Reading, now: Reading, models: Sequence[ModelView]) -> Iterator[Finding]:
    passed = {*(Counter(now.overflow) - Counter(then.overflow))}
    for model in models:
        if any(window.cut_short for stream in model.streams for window in stream.windows):
            passed.add(("window_pairs", model.name))
    for limit, outcome in _PAST_A_LIMIT.items():
        if names := sorted(name for each, name in passed if each == limit):
            who = ", ".join(names[:_MOST_NAMED]) or "The monitor"
            who += " and others" if len(names) > _MOST_NAMED else ""
            summary = f"{who} went past limits.{limit}: {outcome}."
            yield kinds.AT_LIMIT.found("", now.time, summary, limit=limit)
