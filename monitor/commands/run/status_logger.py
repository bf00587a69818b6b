"""Says in the log what has changed, once. Names come from events, so they are always quoted."""

import logging
import time
from collections import Counter
from collections.abc import Hashable, Iterable

from monitor.decode.advice import ADVICE
from monitor.drift.detector import AlertState
from monitor.engine.batch import Reason
from monitor.engine.findings.endings import ending_of
from monitor.engine.snapshot import (
    AUC_DROP,
    CALIBRATION_DRIFT,
    LABEL_DRIFT,
    SCORE_DRIFT,
    AlertChange,
    Finding,
    ModelView,
)
from monitor.engine.wording.causes import cause_in_words
from monitor.engine.wording.figures import (
    describe,
    finding_in_words,
    new_norm_in_words,
    printable,
    ratios_in_words,
    why_no_auc,
)
from monitor.engine.wording.labels import change_in_words
from monitor.sources.kafka.poll import Partition
from monitor.status import SourceStatus, Status
from monitor.timespan import SECOND, iso, rounded_up

log = logging.getLogger(__name__)

_REJECTS_A_MINUTE = 3  # for each reason
_HELD_FOR = 10 * SECOND
_GONE_SECONDS = 5


def tell_alerts(changes: Iterable[AlertChange]) -> None:
    for change in changes:
        subject = f"{change.kind} for {describe(change.stream, change.of_class)}"
        labels = change_in_words(change.change) if change.change else ""
        why = f". {printable(cause_in_words(change.cause, change.kind))}" if change.cause else ""
        if change.after is AlertState.FIRING and change.kind == AUC_DROP:
            log.warning(
                "Firing: %s. %s %.3f against a baseline of %.3f, since about %s%s",
                subject,
                change.measure.upper(),
                change.dropped_auc,
                change.baseline,
                iso(change.drop_began or 0),
                why,
            )
        elif change.after is AlertState.FIRING and change.kind == LABEL_DRIFT:
            log.warning("Firing: %s: %s", subject, labels)
        elif change.after is AlertState.FIRING and change.kind == SCORE_DRIFT:
            log.warning("Firing: %s. Its scores are no longer spread as they were%s", subject, why)
        elif change.after is AlertState.FIRING and change.kind == CALIBRATION_DRIFT:
            log.warning("Firing: %s: %s%s", subject, ratios_in_words(change.ratios), why)
        elif change.new_norm:
            log.info("Accepted: %s. %s", subject, new_norm_in_words(change.new_norm))
        elif change.after is None:
            log.info("Ended: %s, which has retired", subject)
        elif change.after is AlertState.WARMING_UP:
            log.info("Ended: %s, which starts afresh", subject)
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
        self._standing: dict[str, tuple[Finding, float]] = {}  # with when it was last seen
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
        self._findings(status)
        if self._is_news("retired", retired := status.snapshot.counts.models_retired):
            log.info("%d idle models have retired so far, to make room for new ones", retired)
        if self._is_news("ready", status.source.ready):
            age = rounded_up(status.taken_at - (status.snapshot.clock or 0))
            log.info("Caught up with Kafka; the figures are %s old", age)
        if status.source.ready:
            if self._is_news("empty", not status.snapshot.models, repeat=60):
                log.info("No AUC yet: waiting for the first prediction")
            for model in status.snapshot.models:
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
            log.warning("Cannot %s, so the clock is held: %s", source.obstacle, source.trouble)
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

    def _findings(self, status: Status) -> None:
        """One that flickers is logged as having ended only once it stays away."""
        now = time.monotonic()
        for finding in status.alerting:
            self._standing[finding.key] = finding, now
            if self._is_news(finding.key, finding.explained_by or True, repeat=3600):
                level = logging.INFO if finding.explained_by else logging.WARNING
                log.log(level, "%s", finding_in_words(finding))
        for key, (finding, seen) in [*self._standing.items()]:
            if now - seen >= _GONE_SECONDS and status.source.is_current:
                del self._standing[key]
                if self._logged.pop(key, None):
                    why = ending_of(finding, status.snapshot)
                    ended = f"{finding.name} has ended{why and f', as {why}'}"
                    log.info("%s. It was: %s", ended, printable(finding.summary))

    def _first_auc(self, model: ModelView, clock: int) -> None:
        why = why_no_auc(model, clock)
        if self._has_ended((model.name, "no auc"), why):
            log.info("Model %r has an AUC", model.name)
        if self._is_news((model.name, "no auc"), bool(why), repeat=60):
            log.info("No AUC yet for model %r: %s", model.name, why)
