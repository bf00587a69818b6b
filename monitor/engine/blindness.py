"""Why a drop could not be seen. The metrics, the log, the page and the rules all read this."""

from enum import StrEnum

from msgspec import Struct

from monitor.drift.labels.change import LabelChange
from monitor.timespan import SECOND, Span, rounded_up

_SLACK = 1.05


def sufficient_wait(delay: int) -> Span:
    """Give a round wait, of a second at least, that a label with this delay would not miss."""
    return Span.parse(rounded_up(max(SECOND, int(delay * _SLACK))))


class BlindReason(StrEnum):
    RECURRING_IDS = "recurring_ids"  # Many ids are scored again, and only their first counts.
    CLASHING_SOURCES = "clashing_sources"  # They use the same ids for different things.
    UNMATCHED_IDS = "unmatched_ids"  # labels come, and none finds a prediction of the model
    NO_LABELS = "no_labels"
    LABELS_OVERDUE = "labels_overdue"  # predictions are held for them
    LABELS_MISSING = "labels_missing"  # for the predictions that now fall due
    LABEL_DRIFT = "label_drift"
    LATE_LABELS = "late_labels"  # they miss the wait
    OVERTAKEN = "overtaken"  # events are within the wait, but arrive after the watermark
    GUESSED_TIMES = "guessed_times"
    STALLED = "stalled"  # predictions have stopped
    RECOVERING = "recovering"  # the trouble is over, but its pairs are still in a window


class Blindness(Struct, frozen=True):
    reason: BlindReason
    since: int | None = None
    source: str = ""
    sources: tuple[str, ...] = ()  # that clash
    until: int | None = None  # the end of a hold, at the latest
    delay: int = 0  # the longest of the late labels
    share: float | None = None  # of the labels, that were late
    change: LabelChange | None = None
    sees_drops: bool = False  # There is no band, but the drop alert can still be relied on.

    @property
    def holds_alerts(self) -> bool:
        return self.reason in _HOLDING and not self.sees_drops

    @property
    def sufficient_wait(self) -> Span:
        return sufficient_wait(self.delay)

    @property
    def is_bias(self) -> bool:
        return self.reason in (
            BlindReason.LATE_LABELS,
            BlindReason.OVERTAKEN,
            BlindReason.GUESSED_TIMES,
        )


_HOLDING = (
    BlindReason.LABELS_OVERDUE,
    BlindReason.LABELS_MISSING,
    BlindReason.LABEL_DRIFT,
    BlindReason.LATE_LABELS,
)
