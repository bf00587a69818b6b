"""A status and its history as the JSON that the page shows. docs/status-page.md lists the keys."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import asdict

from monitor.decode.advice import ADVICE
from monitor.engine.batch import Reason
from monitor.engine.history.lines import COLUMNS, NO_POINTS
from monitor.engine.snapshot import (
    Cause,
    Episode,
    Finding,
    History,
    ModelView,
    PeriodView,
    StreamView,
    WindowView,
)
from monitor.engine.wording.causes import cause_in_words, shift_in_words
from monitor.engine.wording.labels import what_changed
from monitor.engine.wording.timescale import Timescale
from monitor.outputs.page.assessment import Assessment, state_of
from monitor.outputs.page.hindsight import began, gain
from monitor.stats.attributes.comparison import Evidence
from monitor.status import Status
from monitor.timespan import SECOND, iso

Json = dict[str, Any]

_OF_A_PERIOD = "positives", "negatives", "auc", "lower", "upper", "widened", "gauc", "gini", "ks"
_OF_CALIBRATION = (
    "mean_score",
    "positive_rate",
    "positive_rate_lower",
    "positive_rate_upper",
    "calibration_ratio",
    "calibration_ratio_lower",
    "calibration_ratio_upper",
)


def period_as_json(period: PeriodView) -> Json:
    """All but its span, whose form differs between the page and the JSON report."""
    figures = period.figures
    return {
        **asdict(period.name),
        **{name: getattr(figures, name) for name in (*_OF_A_PERIOD, *_OF_CALIBRATION)},
        "psi": period.psi,
        "psi_reference": period.reference and [*map(iso, period.reference)],
        "class_auc": {name: own.auc for name, own in figures.classes.items()} or None,
        "biased": period.biased,
        "partial": period.partial,
    }


def attributes_as_json(cause: Cause | None) -> Json:
    evidence = (cause and cause.attributes) or Evidence()
    return {
        "attributes": [
            {"attribute": each.attribute, "where": each.rows.label, "share": each.share}
            | {key: value for key, value in asdict(each.rows).items() if key != "label"}
            for each in evidence.carriers
        ],
        "changes": [
            {"attribute": each.attribute, "summary": shift_in_words(each)}
            for each in evidence.changes
        ],
        "profiles": [
            {"attribute": each.attribute, "parts": [*map(asdict, each.parts)]}
            for each in evidence.profiles
        ],
    }


def measures_as_json(episode: Episode) -> Json:
    """What only the episodes of some kinds have."""
    ratios, norm = episode.ratios, episode.ended and episode.ended.new_norm
    return {
        "calibration_ratio": ratios and ratios.since,
        "usual_calibration_ratio": ratios and ratios.usual,
        "accepted_psi": norm and norm.psi,
    }


class Replayed(NamedTuple):
    """What the report of a replay shows that the live page does not."""

    file: str
    notes: list[str]
    timescale: Timescale
    about: dict[str, str]
    rejects: str
    uncounted: str  # how many predictions are in no figure and why, if they are many
    doubts: list[str]
    redact: Callable[[str], str]  # takes out of a sentence what is not for the reader


class View:
    """Turns one status into the page's JSON, with the worst model first."""

    def __init__(self, status: Status, replayed: Replayed | None = None) -> None:
        self._status = status
        self._history = status.snapshot.history
        self._replayed = replayed
        self._timescale = replayed.timescale if replayed else Timescale()
        self._time = self._timescale.number
        self._redact = replayed.redact if replayed else str
        self._findings = status.findings
        self._assessments = sorted(
            map(self._assess, status.snapshot.models), key=attrgetter("rank")
        )

    def as_json(self, detail: str | None = None, seconds_later: float = 0) -> Json:
        """`detail` names the one model whose detail is wanted; by default every model has it."""
        taken_at, clock = self._status.taken_at, self._status.snapshot.clock
        has_age = clock is not None and not (self._replayed or self._status.source.simulated)
        shown = {
            "taken_at": taken_at / SECOND,
            "age": max(taken_at - (clock or 0), 0) / SECOND + seconds_later if has_age else None,
            "findings": [*map(self._finding, self._findings)],
            "timed": self._timescale.timed,
            "pipeline": self._pipeline(),
            "models": [self._model(assessment, detail) for assessment in self._assessments],
        }
        if replayed := self._replayed:
            facts = {"file": replayed.file, "about": replayed.about, "rejects": replayed.rejects}
            shown["replay"] = facts | {
                "uncounted": replayed.uncounted,
                "doubts": [*map(self._redact, replayed.doubts)],
                "notes": [*map(self._redact, replayed.notes)],
            }
        return shown

    def _model(self, assessment: Assessment, detail: str | None) -> Json:
        shown = self._summary(assessment)
        if detail in (None, assessment.model.name):
            shown["detail"] = self._detail(assessment)
        return shown

    def _summary(self, assessment: Assessment) -> Json:
        figures = assessment.window.figures
        summaries = (f.summary for f in assessment.findings if not f.explained_by)
        return {
            "name": assessment.model.name,
            "wait": assessment.stream.name.wait,
            "window": assessment.window.name,
            "auc": figures.auc,
            "lower": figures.lower,
            "upper": figures.upper,
            "band": assessment.window.band,
            "alert": assessment.alert,
            "blind": assessment.model.blind and assessment.model.blind.reason,
            "state": assessment.state,
            "severity": assessment.severity,
            "cause": assessment.cause and self._redact(assessment.cause),
            "opens_on": assessment.opens_on,
            "predictions": assessment.model.counts.predictions,
            "summary": self._redact(assessment.summary(assessment.stream, assessment.window)),
            "warnings": [*map(self._redact, [*summaries, *assessment.remarks])],
            "remarks": [*map(self._redact, assessment.remarks)],
        }

    def _finding(self, finding: Finding) -> Json:
        words = {
            key: self._redact(getattr(finding, key)) for key in ("summary", "advice", "source")
        }
        return asdict(finding) | words | {"since": self._time(finding.since)}

    def _assess(self, model: ModelView) -> Assessment:
        episodes = self._history[model.name].episodes
        clock = self._status.snapshot.clock or 0
        findings = [finding for finding in self._findings if finding.model == model.name]
        return Assessment(model, findings, episodes, clock, self._timescale)

    def _pipeline(self) -> Json:
        snapshot, source = self._status.snapshot, self._status.source
        counts: Json = to_builtins(snapshot.counts)
        last_rejected = counts.pop("last_rejected")
        return counts | {
            "ready": source.ready,
            "simulated": source.simulated,
            "lateness": max(source.lateness.values(), default=0) / SECOND,
            "trouble": source.trouble,
            "lacks_schema": source.lacks_schema,
            "doubts_clock": source.doubts_clock,
            "lag": source.lag,
            "open_transaction": any(partition.open_transaction for partition in source.partitions),
            "clock": self._time(snapshot.clock),
            "clock_lag": source.clock_lag and source.clock_lag / SECOND,
            "gap_ends": self._time(snapshot.gap_ends),
            "rejected": [
                {"reason": reason, "count": count, "meaning": ADVICE[Reason(reason)]}
                | {"last": self._time(last_rejected.get(reason))}
                for reason, count in snapshot.counts.rejected.items()
            ],
        }

    def _detail(self, assessment: Assessment) -> Json:
        model, episodes = assessment.model, assessment.episodes
        return {
            "windows": [
                self._window(assessment, stream, window)
                for stream in model.streams
                for window in stream.windows
            ],
            "alerts": [
                self._episode(assessment, episode) for episode in sorted(episodes, key=began)
            ],
            "periods": [
                self._period(p) for p in self._status.snapshot.periods if p.name.model == model.name
            ],
            "scores": [
                asdict(scores.name)
                | {
                    "alert": scores.alert.state,
                    "psi": scores.psi,
                    "accepted_psi": scores.new_norm and scores.new_norm.psi,
                    "estimated_auc": scores.estimated_auc,
                }
                for scores in model.score_views
            ],
            "pipeline": self._model_pipeline(model),
        }

    def _window(self, assessment: Assessment, stream: StreamView, window: WindowView) -> Json:
        alert, model = stream.drop, assessment.model
        blind = next(wait.blind for wait in model.waits if wait.name == stream.name.wait)
        shown: Json = {
            **asdict(stream.name),
            "window": window.name,
            **asdict(window.figures),
            "band": window.band,
            "alert": state_of(alert),
            "with_total": assessment.falls_with_total(stream),
            "blind": blind.reason if blind and window.biased else None,
            "retired": self._time(stream.retired),
            "shadow_pairs": stream.shadow_pairs,
            "baseline": alert.baseline,
            "usual_lower": window.usual and window.usual[0],
            "usual_upper": window.usual and window.usual[1],
            "classes": {
                name: asdict(figures)
                | {"alert": alert.classes[name].state, "baseline": alert.classes[name].baseline}
                for name, figures in window.figures.classes.items()
            },
            "canary": window.comparison,
        }
        if stream.name.is_total:
            calibration = stream.calibration
            ratios = calibration and calibration.ratios
            shown["summary"] = self._redact(assessment.summary(stream, window))
            shown["curves"] = window.curves
            shown["calibration_alert"] = calibration and calibration.state
            shown["usual_calibration_ratio"] = ratios and ratios.usual
            shown["history"] = self._line(self._history[model.name], stream.name.wait, window.name)
        return shown

    def _line(self, history: History, wait: str, window: str) -> Mapping[str, list[float | None]]:
        line = history.lines.get((wait, window), NO_POINTS)
        columns = dict(zip(COLUMNS, line.round(5).T.tolist(), strict=True))
        return columns | {"time": [self._time(time) for time in line[:, 0].tolist()]}

    def _episode(self, assessment: Assessment, episode: Episode) -> Json:
        gained = gain(episode, assessment.episodes, assessment.full_wait)
        return asdict(episode.stream) | {
            "kind": episode.kind,
            "class": episode.of_class,
            "measure": episode.measure,
            "began_at": self._time(began(episode)),
            "fired_at": self._time(episode.fired.time if episode.fired else None),
            "resolved_at": self._time(episode.resolved_at),
            "ended_at": self._time(episode.ended.time if episode.ended else None),
            "alerted_at": self._time(episode.alerted_at),
            "told": bool(episode.fired and episode.fired.was_told),
            "cleared_at": self._time(episode.cleared_at),
            "gained": gained and gained / SECOND,
            "cause": episode.cause and self._redact(cause_in_words(episode.cause, episode.kind)),
            "baseline": episode.baseline,
            "dropped_auc": episode.dropped_auc,
            **measures_as_json(episode),
            **attributes_as_json(episode.cause),
            "labels": episode.change and self._redact(what_changed(episode.change)),
            "outcome": episode.outcome,
        }

    def _period(self, period: PeriodView) -> Json:
        span = {"start": self._time(period.start), "end": self._time(period.end)}
        return period_as_json(period) | span

    def _model_pipeline(self, model: ModelView) -> Json:
        counts = asdict(model.counts)
        del counts["delays"]
        return counts | {
            "hidden_slices": model.hidden_slices,
            "first_prediction": self._time(model.first_prediction),
            "last_prediction": self._time(model.last_prediction),
            "last_label": self._time(model.last_label),
            "late_share": model.late_share,
            "waits": [
                {"wait": wait.name, "waiting": wait.waiting, "coverage": wait.coverage}
                | asdict(wait.settled)
                for wait in model.waits
            ],
        }
