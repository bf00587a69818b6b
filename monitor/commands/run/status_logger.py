"""Says in the log what has changed, once. Names come from events, so they are always quoted."""

import logging
import time
from collections import Counter
from collections.abc import Hashable, Iterable

from monitor.decode.advice import ADVICE
from monitor.drift.detector import AlertState
from monitor.engine.batch import Reason
from monitor.engine.snapshot import (
    AUC_DROP,
    LABEL_DRIFT,
    SCORE_DRIFT,
    AlertChange,
    ModelView,
    Snapshot,
)
from monitor.outputs.explain import describe, why_no_auc
from monitor.outputs.explain_cause import cause_in_words
from monitor.outputs.explain_labels import change_in_words, late_labels_note, why_blind
from monitor.sources.kafka.poll import Partition
from monitor.status import SourceStatus, Status
from monitor.timespan import SECOND, iso, rounded_up

log = logging.getLogger(__name__)

_REJECTS_A_MINUTE = 3  # for each reason
_HELD_FOR = 10 * SECOND


def tell_alerts(changes: Iterable[AlertChange]) -> None:
    for change in changes:
        subject = f"{change.kind} for {describe(change.stream, change.of_class)}"
        labels = change_in_words(change.change) if change.change else ""
        if change.after is AlertState.FIRING and change.kind == AUC_DROP:
            log.warning(
                "Firing: %s. %s %.3f against a baseline of %.3f, since about %s%s",
                subject,
                change.measure.upper(),
                change.dropped_auc,
                change.baseline,
                iso(change.drop_began or 0),
                f". {cause_in_words(change.cause)!r}" if change.cause else "",
            )
        elif change.after is AlertState.FIRING and change.kind == LABEL_DRIFT:
            log.warning("Firing: %s: %s", subject, labels)
        elif change.after is AlertState.FIRING and change.kind == SCORE_DRIFT:
            log.warning("Firing: %s. Its scores are no longer spread as they were", subject)
        elif change.after is AlertState.FIRING:
            log.warning("Firing: %s", subject)
        elif change.after is None:
            log.info("Ended: %s, which has retired", subject)
        elif change.before is AlertState.FIRING:
            log.info("Resolved: %s", subject)
        else:
            baseline = f", with a baseline of {change.baseline:.3f}" if change.baseline else ""
            log.info("Armed: %s%s", subject, baseline)


class StatusLogger:
    """Logs what is new in each status, and repeats lasting trouble at intervals."""

    def __init__(self, least_lateness: int) -> None:
        self._least = least_lateness
        self._logged: dict[Hashable, tuple[object, float]] = {}
        self._rejects: Counter[Reason] = Counter()
        self._minute_began = time.monotonic()

    def rejected(self, partition: Partition, offset: int, reason: Reason) -> None:
        self._rejects[reason] += 1
        if self._rejects[reason] <= _REJECTS_A_MINUTE:
            log.warning(
                "Rejected %s, offset %d (%s): %s", partition, offset, reason, ADVICE[reason]
            )

    def log_changes(self, status: Status) -> None:
        self._sum_up_rejects()
        self._source(status.source)
        self._overflow(status.snapshot)
        if status.source.ready:
            if self._is_news("empty", not status.snapshot.models, repeat=60):
                log.info("No AUC yet: waiting for the first prediction")
            for model in status.snapshot.models:
                self._labels(model)
                self._first_auc(model, status.snapshot.clock or 0)

    def _is_news(self, subject: Hashable, state: object, repeat: float = float("inf")) -> bool:
        """Say whether something is so and has not been logged lately, and remember it."""
        logged, when = self._logged.get(subject, (None, 0.0))
        if state == logged and time.monotonic() - when < repeat:
            return False
        self._logged[subject] = state, time.monotonic()
        return bool(state)

    def _has_ended(self, subject: Hashable, state: object) -> bool:
        return not state and bool(self._logged.get(subject, (None,))[0])

    def _sum_up_rejects(self) -> None:
        if time.monotonic() - self._minute_began >= 60:
            for reason, count in self._rejects.items():
                if count > _REJECTS_A_MINUTE:
                    log.warning("Rejected %d more (%s)", count - _REJECTS_A_MINUTE, reason)
            self._rejects.clear()
            self._minute_began = time.monotonic()

    def _source(self, source: SourceStatus) -> None:
        if self._has_ended("trouble", source.trouble):
            log.info("Reading from Kafka again")
        if self._is_news("trouble", source.trouble.partition(":")[0], repeat=60):
            what = "get a schema" if source.lacks_schema else "read from Kafka"
            what = "tell the time" if source.doubts_clock else what
            log.warning("Cannot %s, so the clock is held: %s", what, source.trouble)
        if self._is_news("quota", source.throttled, repeat=60):
            log.warning(
                "A quota of the brokers holds back the reading. Raise `consumer_byte_rate` or"
                " `request_percentage` for the monitor's user or `client_id`."
            )
        overdue = source.clock_lag is None or source.clock_lag > _HELD_FOR
        held = [p for p in source.partitions if p.open_transaction and overdue]
        if self._is_news("transaction", bool(held), repeat=60):
            log.warning(
                "An open transaction on %s holds the clock",
                Partition(held[0].topic, held[0].number),
            )
        behind = not source.ready and not source.trouble and not held and source.lag > 0
        if self._is_news("behind", behind, repeat=5):
            span = rounded_up(source.clock_lag or 0)
            log.info("Catching up: %s messages and %s to go", f"{source.lag:,}", span)
        for topic, lateness in source.lateness.items():
            if self._is_news((topic, "lateness"), lateness) and lateness > self._least:
                log.warning(
                    "Counting waits %s for the late events of topic %s. If those were a one-off,"
                    " set `lateness` to a shorter span.",
                    rounded_up(lateness),
                    topic,
                )
        if self._is_news("ready", source.ready):
            log.info("Caught up with Kafka")

    def _overflow(self, snapshot: Snapshot) -> None:
        if self._is_news("models", snapshot.counts.model_overflow > 0):
            log.warning("More models than limits.models: predictions of new ones are dropped")
        retired = snapshot.counts.models_retired
        if self._is_news("retired", retired):
            log.info("%d idle models have retired so far, to make room for new ones", retired)
        for model in snapshot.models:
            cut = {w.name for stream in model.streams for w in stream.windows if w.cut_short}
            if self._is_news((model.name, "cut short"), bool(cut)):
                log.warning(
                    "Model %r is at limits.window_pairs: its window %s holds less than its span",
                    model.name,
                    min(cut),
                )
            counts = model.counts
            limits = {
                "versions": counts.version_overflow,
                "segment_values": counts.segment_overflow,
            }
            for limit, count in limits.items():
                if self._is_news((model.name, limit), count > 0):
                    log.warning(
                        "Model %r is past limits.%s: new names count in the total alone",
                        model.name,
                        limit,
                    )

    def _labels(self, model: ModelView) -> None:
        reason = model.blind and model.blind.reason
        if self._has_ended((model.name, "blind"), reason):
            log.info("Model %r is being judged again", model.name)
        if self._is_news((model.name, "blind"), reason, repeat=3600):
            log.warning("Model %r has no band (%s). %s", model.name, reason, why_blind(model))
        late = late_labels_note(model)
        if self._is_news((model.name, "late"), bool(late), repeat=3600):
            log.warning("Model %r: %s", model.name, late)
        silent = sorted(model.silent_sources.items())
        if self._has_ended((model.name, "silent"), silent):
            log.info("Model %r: labels are coming again", model.name)
        if self._is_news((model.name, "silent"), silent, repeat=3600):
            message = "Model %r: no label from %r since %s, far longer than usual"
            for source, since in silent:
                log.warning(message, model.name, source, iso(since))

    def _first_auc(self, model: ModelView, clock: int) -> None:
        why = why_no_auc(model, clock)
        if self._has_ended((model.name, "no auc"), why):
            log.info("Model %r has an AUC", model.name)
        if self._is_news((model.name, "no auc"), bool(why), repeat=60):
            log.info("No AUC yet for model %r: %s", model.name, why)
