"""The outcome of a replay as plain values, which is what `--json` prints."""

from collections import Counter

from msgspec import to_builtins
from msgspec.structs import asdict

from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.baselines import baselines
from monitor.engine.snapshot import (
    AUC_DROP,
    Cause,
    ModelView,
    PeriodView,
    StreamView,
    WindowView,
)
from monitor.engine.wording.causes import cause_in_words
from monitor.engine.wording.labels import blindness_advice, change_in_words, why_blind
from monitor.outputs.page.view import Json, attributes_as_json, measures_as_json, period_as_json
from monitor.timespan import iso


def build_report(outcome: Outcome) -> Json:
    snapshot = outcome.snapshot
    return {
        "findings": [
            asdict(finding) | {"since": iso(finding.since) if outcome.timed else None}
            for finding in snapshot.findings
        ],
        "windows": [_window(s, window) for s in snapshot.streams for window in s.windows],
        "periods": [_period(period) for period in snapshot.periods],
        "scores": [
            asdict(scores.name)
            | {"psi": scores.psi, "estimated_auc": scores.estimated_auc}
            | {"accepted_psi": scores.new_norm and scores.new_norm.psi}
            for model in snapshot.models
            for scores in model.score_views
        ],
        "alerts": _episodes(outcome),
        "blind": [_blind(model) for model in snapshot.models if model.blind],
        "baselines": [baseline._asdict() for baseline in baselines(outcome)],
        "counts": counts_of(outcome),
        "bad_rows": outcome.bad_rows,
        "notes": outcome.notes,
    }


def _window(stream: StreamView, window: WindowView) -> Json:
    figures = to_builtins(window.figures)
    classes = figures.pop("classes")
    return {
        **asdict(stream.name),
        "retired": stream.retired is not None,
        "shadow_pairs": stream.shadow_pairs,
        "window": window.name,
        **figures,
        "band": window.band,
        "usual_lower": window.usual and window.usual[0],
        "usual_upper": window.usual and window.usual[1],
        "class_auc": {name: of_class["auc"] for name, of_class in classes.items()} or None,
        "class_pairs": {name: of_class["pairs"] for name, of_class in classes.items()} or None,
        "canary": to_builtins(window.comparison),
    }


def _period(period: PeriodView) -> Json:
    return period_as_json(period) | {"start": iso(period.start), "end": iso(period.end)}


def _blind(model: ModelView) -> Json:
    wait = model.waits[-1]
    why = f"{why_blind(wait)} {blindness_advice(wait.blind)}" if wait.blind else ""
    return {"model": model.name, "reason": wait.blind and wait.blind.reason, "why": why.strip()}


def _episodes(outcome: Outcome) -> list[Json]:
    def when(time: int | None) -> str | None:
        return iso(time) if outcome.timed and time is not None else None

    episodes = (e for history in outcome.snapshot.history.values() for e in history.episodes)
    return [
        asdict(episode.stream)
        | {
            "kind": episode.kind,
            "class": episode.of_class,
            "measure": episode.measure if episode.kind == AUC_DROP else None,
            "fired_at_pair": episode.fired and episode.fired.pair,
            "resolved_at_pair": episode.ended.pair
            if episode.ended and episode.resolved_at
            else None,
            "began_at": when(episode.began),
            "fired_at": when(episode.fired.time if episode.fired else None),
            "resolved_at": when(episode.resolved_at),
            "alerted_at": when(episode.alerted_at),
            "cleared_at": when(episode.cleared_at),
            "outcome": episode.outcome,
            "baseline_auc": episode.baseline,
            "dropped_auc": episode.dropped_auc,
            **measures_as_json(episode),
            "label_drift": episode.change and change_in_words(episode.change),
            "cause": episode.cause and _cause(episode.cause, episode.kind),
        }
        for episode in sorted(episodes, key=lambda e: e.fired.time if e.fired else 0)
    ]


def _cause(cause: Cause, kind: str) -> Json:
    return {
        "segments": [{"segment": name, "share": share} for name, share in cause.segments],
        "mix": cause.mix,
        "release": cause.release or None,
        "score_drift": cause.score_drift,
        "label_drift": cause.labels is not None,
        **attributes_as_json(cause),
        "summary": cause_in_words(cause, kind),
    }


def counts_of(outcome: Outcome) -> Json:
    engine = outcome.snapshot.counts
    counts = Counter(dict.fromkeys(("pairs", "waiting", "unlabelled", "in_gap"), 0))
    for model in outcome.snapshot.models:
        for wait in model.full_waits:  # Early looks count the same predictions again.
            counts["pairs"] += wait.settled.labelled + wait.settled.assumed_negative
            counts["waiting"] += wait.waiting
            counts["unlabelled"] += wait.settled.unlabelled
            counts["in_gap"] += wait.settled.in_gap
        counts["duplicates"] += model.counts.duplicates
        counts["conflicting_duplicates"] += model.counts.conflicting_duplicates
        counts["late_labels"] += model.counts.labels.late
        counts["overflow"] += model.counts.version_overflow + model.counts.segment_overflow
    counts["unmatched_labels"] = engine.unmatched_labels + engine.labels_before_history
    counts["unmatched_labels"] += engine.labels_too_late
    counts["overflow"] += engine.model_overflow + engine.id_overflow
    rejects = outcome.rejected
    return {**counts, "rejected": rejects.total(), "rejected_by_reason": dict(rejects)}
