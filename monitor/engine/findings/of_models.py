"""What is wrong with one model, as its view shows it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from monitor.drift.detector import AlertState
from monitor.engine.blindness import BlindReason
from monitor.engine.findings import kinds
from monitor.engine.findings.kinds import FindingKind
from monitor.engine.snapshot import (
    CALIBRATION_DRIFT,
    SCORE_DRIFT,
    AlertView,
    Episode,
    Finding,
    ModelView,
    StreamName,
    StreamView,
    WindowView,
)
from monitor.engine.wording.causes import advice_on, cause_in_words
from monitor.engine.wording.figures import fall_in_words, ratios_in_words, slice_name
from monitor.engine.wording.labels import (
    When,
    blindness_advice,
    change_in_words,
    late_in_words,
    why_blind,
)
from monitor.stats.bands import UNKNOWN
from monitor.timespan import HOUR

_ENOUGH_DUE, _ENOUGH_PAIRS = 1000, 100  # to expect an AUC
_LEAST_PSI = 0.1  # A constant score fires before the PSI has risen.
_ONLY_POSITIVES = " Only positives are sent, so lost labels and a fall in the true rate look alike."
_BLIND_FOR = 6 * HOUR
# The first needs nobody, and the second is told as predictions that have stopped.
_HARMLESS = BlindReason.RECOVERING, BlindReason.STALLED


class ModelReview:
    """`before` has the findings of the last snapshot, by key."""

    def __init__(
        self,
        model: ModelView,
        episodes: Sequence[Episode],
        clock: int,
        when: When,
        before: Mapping[str, Finding],
    ) -> None:
        self._model, self._name, self._episodes = model, model.name, episodes
        self._clock, self._when, self._before = clock, when, before
        self._waits = model.full_waits
        self._blind = [w.blind for w in self._waits if w.blind and w.blind.reason not in _HARMLESS]
        settled = (wait.settled for wait in self._waits)
        self._due = sum(s.labelled + s.assumed_negative + s.unlabelled for s in settled)

    def findings(self, has_any_label: bool) -> Iterator[Finding]:
        """`has_any_label` says whether any model has ever had one."""
        streams = (stream for stream in self._model.streams if stream.retired is None)
        for _, group in groupby(sorted(streams, key=_slice_of), _slice_of):
            at_each_wait = [*group]
            windows = [w for stream in at_each_wait for w in stream.windows if w.band]
            name = at_each_wait[0].name
            yield from self._of_drop(at_each_wait)
            yield from self._of_level(name, windows)
            if name.is_total:
                yield from self._of_total(at_each_wait, windows)
                yield from self._of_calibration(at_each_wait)
        yield from self._of_scores()
        yield from self._of_silence(has_any_label)
        yield from self._of_labels()

    @property
    def is_unwatched(self) -> bool:
        """A drop could not be seen. Some trouble takes the band away, but not the drop alert."""
        return any(not blind.sees_drops for blind in self._blind)

    def of_long_blindness(self, since: int) -> Iterator[Finding]:
        if self._clock - since >= _BLIND_FOR:
            blind = self._blind[-1]
            summary = f"For over 6 hours a drop of {self._name} could not have been seen"
            yield kinds.BLIND_FOR_HOURS.found(
                self._name, since, f"{summary}: {blind.reason}.", blindness_advice(blind)
            )

    def _of_drop(self, streams: list[StreamView]) -> Iterator[Finding]:
        dropped = [stream for stream in streams if stream.drop.dropped_auc is not None]
        if not dropped:
            return
        worst = min(dropped, key=lambda stream: stream.drop.dropped_auc or 0)
        name, drop, began = worst.name, worst.drop, worst.drop.drop_began or 0
        fall = fall_in_words(drop) + (f" (wait {name.wait})" if name.wait else "")
        if name.is_total:
            summary = f"The AUC of {self._name} dropped {fall}."
            summary += f" {cause_in_words(drop.cause)}" if drop.cause else ""
            if change := worst.label_change:
                summary += f" Its labels have changed too: {change_in_words(change, self._when)}."
            yield kinds.DROPPED.found(self._name, began, summary, self._advice_on(drop))
        else:
            summary = f"The AUC of {self._name} for {slice_name(name)} dropped {fall}."
            yield self._of_slice(kinds.SLICE_DROPPED, name, began, summary)

    def _advice_on(self, drop: AlertView) -> str:
        """The drop mutes the findings on its new level, so it must have their advice."""
        random_from, poor_from, *_ = self._model.band_edges
        level, advice = drop.dropped_auc or 0, advice_on(drop.cause)
        if level < random_from:
            return f"{kinds.INVERTED.advice} {advice}".strip()
        return advice or (kinds.RANDOM.advice if level < poor_from else "")

    def _of_calibration(self, totals: list[StreamView]) -> Iterator[Finding]:
        for total in reversed(totals):  # the longest wait first
            alert = total.calibration
            if not (alert and alert.ratios and alert.ratios.since):
                continue
            is_high = alert.ratios.since > alert.ratios.usual
            of_class = next((n for n, a in alert.classes.items() if a.ratios == alert.ratios), "")
            summary = f"The probabilities of {self._name}{of_class and f' for class {of_class}'}"
            summary += f" have become too {'high' if is_high else 'low'}:"
            summary += f" {ratios_in_words(alert.ratios)}"
            summary += f" (wait {total.name.wait})." if total.name.wait else "."
            summary += f" {cause_in_words(alert.cause, alert.kind)}" if alert.cause else ""
            summary += _ONLY_POSITIVES if is_high and self._model.has_only_positives else ""
            advice = advice_on(alert.cause, CALIBRATION_DRIFT)
            yield kinds.CALIBRATION_DRIFTED.found(
                self._name, alert.drop_began or 0, summary, advice
            )
            return

    def _of_level(self, name: StreamName, windows: list[WindowView]) -> Iterator[Finding]:
        """The whole interval must be past the band's edge."""
        if all(w.band == UNKNOWN for w in windows) and any(w.biased for w in windows):
            yield from self._standing(name)  # Nothing can be said now, so nothing has ended.
            return
        random_from, poor_from, *_, suspicious_from = self._model.band_edges
        low = [w for w in windows if w.band in ("inverted", "random")]
        worst = min(low, key=lambda window: window.figures.upper or 0, default=None)
        if worst and (upper := worst.figures.upper or 0) < poor_from:
            size = f"its AUC is at most {upper:.3f}."
            was_inverted = self._of_slice(kinds.INVERTED, name).key in self._before
            if not name.is_total:
                summary = f"{self._name} is no better than random for {slice_name(name)}: {size}"
                yield self._of_slice(kinds.SLICE_RANDOM, name, worst.began, summary)
            elif upper < random_from or (was_inverted and worst.band == "inverted"):
                summary = f"{self._name} ranks the wrong way: {size}"
                yield kinds.INVERTED.found(self._name, worst.began, summary)
            else:
                summary = f"{self._name} is no better than random: {size}"
                yield kinds.RANDOM.found(self._name, worst.began, summary)
        high = [w for w in windows if w.band == "suspicious" and name.is_total]
        best = max(high, key=lambda window: window.figures.lower or 0, default=None)
        if best and (lower := best.figures.lower or 0) >= suspicious_from:
            summary = f"{self._name} looks too good: its AUC is at least {lower:.3f}."
            yield kinds.SUSPICIOUS.found(self._name, best.began, summary)

    def _standing(self, name: StreamName) -> Iterator[Finding]:
        for kind in kinds.OF_LEVELS:
            if finding := self._before.get(self._of_slice(kind, name).key):
                yield finding

    def _of_total(self, totals: list[StreamView], windows: list[WindowView]) -> Iterator[Finding]:
        in_groups = [s.drop.gauc for s in totals if s.drop.gauc and s.drop.gauc.dropped_auc]
        if worst := min(in_groups, key=lambda drop: drop.dropped_auc or 0, default=None):
            summary = f"The AUC of {self._name} within its groups dropped {fall_in_words(worst)}."
            yield kinds.GAUC_DROPPED.found(self._name, worst.drop_began or 0, summary)
        changes = filter(None, (total.label_change for total in totals))
        if change := min(changes, key=lambda each: each.since, default=None):
            what = change_in_words(change, self._when)
            summary = f"The labels of {self._name} have changed: {what}."
            is_ambiguous = self._model.has_only_positives and change.now < change.usual
            summary += _ONLY_POSITIVES if is_ambiguous else ""
            yield kinds.LABELS_DRIFTED.found(self._name, change.since, summary)
        # An empty window alone is no fault, since a span of time empties between batches.
        has_pairs = any(window.figures.pairs >= _ENOUGH_PAIRS for window in windows)
        lacks_labels = any(wait.coverage == 0 for wait in self._waits)
        is_expected = self._due >= _ENOUGH_DUE and (has_pairs or lacks_labels)
        if is_expected and all(window.figures.auc is None for window in windows):
            why = "its pairs are all of one class" if has_pairs else "no label comes in time"
            summary = f"{self._name} has no AUC: {why}."
            yield kinds.UNDEFINED.found(self._name, self._model.last_prediction, summary)

    def _of_scores(self) -> Iterator[Finding]:
        scores = self._model.score_views[0]
        if scores.alert.state is AlertState.FIRING:
            fired = [e.fired for e in self._episodes if e.kind == SCORE_DRIFT and not e.ended]
            since = min((f.time for f in fired if f), default=self._model.last_prediction)
            causes = [change.cause for change in fired if change and change.cause]
            cause = max(causes, key=lambda each: bool(advice_on(each, SCORE_DRIFT)), default=None)
            psi = scores.psi or 0
            how = " to a constant" if psi < _LEAST_PSI else f": their PSI is {psi:.2f}"
            summary = f"The scores of {self._name} have shifted{how}."
            summary += f" {cause_in_words(cause, SCORE_DRIFT)}" if cause else ""
            yield kinds.SCORES_DRIFTED.found(
                self._name, since, summary, advice_on(cause, SCORE_DRIFT)
            )

    def _of_silence(self, has_any_label: bool) -> Iterator[Finding]:
        model, wait, when = self._model, self._waits[-1].length, self._when
        if model.has_stopped:
            summary = f"{self._name} has made no prediction since {when(model.last_prediction)}."
            yield kinds.PREDICTIONS_STOPPED.found(self._name, model.last_prediction, summary)
        last = model.last_label or model.first_prediction
        has_died = model.labels_silent and self._clock - last > min(wait // 10, HOUR)
        has_none = any(blind.reason is BlindReason.NO_LABELS for blind in self._blind)
        never_lived = wait and has_none and self._due >= _ENOUGH_DUE and not has_any_label
        if (has_died or never_lived) and not model.is_abandoned:
            summary = f"{self._name} has had no label since {when(last)}."
            yield kinds.LABELS_STOPPED.found(self._name, last, summary)
        for source, since in {} if model.labels_silent else model.silent_sources.items():
            of = f" from {source!r}" if source else ""
            summary = f"{self._name} has had no label{of} since {when(since)}."
            yield kinds.SOURCE_SILENT.found(self._name, since, summary, source=source)

    def _of_labels(self) -> Iterator[Finding]:
        model, now = self._model, self._model.last_prediction
        if late := model.late_labels:
            summary = late_in_words(late, self._waits[-1].name, f"the labels of {self._name}")
            yield kinds.LABELS_LATE.found(self._name, now, summary)
        for wait in self._waits:
            if blind := wait.blind if wait.blind in self._blind else None:
                summary = f"The AUC of {self._name} cannot be trusted now: {blind.reason}."
                summary += f" {why_blind(wait, self._when)}"
                advice, since = blindness_advice(blind), blind.since or now
                yield kinds.BLIND.found(self._name, since, summary, advice, reason=blind.reason)

    def _of_slice(
        self, kind: FindingKind, name: StreamName, since: int = 0, summary: str = ""
    ) -> Finding:
        return kind.found(self._name, since, summary, version=name.version, segment=name.segment)


def _slice_of(stream: StreamView) -> tuple[str, str]:
    return stream.name.segment, stream.name.version
