"""The outcome of a replay, as plain values and as a table."""

from collections import Counter
from collections.abc import Callable, Iterator
from io import StringIO

from msgspec import to_builtins
from msgspec.structs import asdict
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.baselines import baselines, baselines_in_words
from monitor.engine.snapshot import (
    AUC_DROP,
    GAUC,
    Cause,
    PeriodView,
    Snapshot,
    StreamName,
    StreamView,
    WindowView,
)
from monitor.outputs.explain import (
    comparison_in_words,
    describe,
    figures_in_words,
    why_no_auc,
)
from monitor.outputs.explain_cause import cause_in_words
from monitor.outputs.explain_labels import change_in_words, late_labels_note, why_blind
from monitor.outputs.page.view import Json
from monitor.timespan import iso

_OF_A_PERIOD = ("positives", "negatives", "auc", "lower", "upper", "gauc")
_TIME_OF_DAY = len("T00:00:00Z")


def build_report(outcome: Outcome) -> Json:
    snapshot = outcome.snapshot
    return {
        "windows": [_window(s, window) for s in snapshot.streams for window in s.windows],
        "periods": [_period(period) for period in snapshot.periods],
        "scores": [
            asdict(scores.name) | {"psi": scores.psi, "estimated_auc": scores.estimated_auc}
            for model in snapshot.models
            for scores in model.score_views
        ],
        "alerts": _episodes(outcome),
        "blind": [
            {"model": model.name, "reason": model.blind.reason, "why": why_blind(model)}
            for model in snapshot.models
            if model.blind
        ],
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
    figures = {key: getattr(period.figures, key) for key in _OF_A_PERIOD}
    span = {"start": iso(period.start), "end": iso(period.end)}
    return (
        asdict(period.name) | span | figures | {"biased": period.biased, "partial": period.partial}
    )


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
            if episode.ended and episode.ended.after
            else None,
            "began_at": when(episode.began),
            "fired_at": when(episode.fired.time if episode.fired else None),
            "resolved_at": when(episode.resolved_at),
            "alerted_at": when(episode.alerted_at),
            "cleared_at": when(episode.cleared_at),
            "outcome": episode.outcome,
            "baseline_auc": episode.baseline,
            "dropped_auc": episode.dropped_auc,
            "label_drift": episode.change and change_in_words(episode.change),
            "cause": episode.cause and _cause(episode.cause),
        }
        for episode in sorted(episodes, key=lambda e: e.fired.time if e.fired else 0)
    ]


def _cause(cause: Cause) -> Json:
    return {
        "segments": [{"segment": name, "share": share} for name, share in cause.segments],
        "mix": cause.mix,
        "release": cause.release or None,
        "score_drift": cause.score_drift,
        "label_drift": cause.labels is not None,
        "summary": cause_in_words(cause),
    }


def counts_of(outcome: Outcome) -> Json:
    engine = outcome.snapshot.counts
    counts = Counter(dict.fromkeys(("pairs", "waiting", "unlabelled", "in_gap"), 0))
    for model in outcome.snapshot.models:
        # Early looks count the same predictions again.
        full_waits = [wait for wait in model.waits if wait.length in (0, model.waits[-1].length)]
        for wait in full_waits:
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


def print_report(outcome: Outcome, console: Console) -> None:
    report = build_report(outcome)
    console.print(_table(report["windows"], "window", "band", _band))
    periods = [p | {"period": p["start"][:-_TIME_OF_DAY]} for p in report["periods"]]
    if periods:
        console.print()
        console.print(_table(periods, "period", "", _caveats))
    for line in (*_notes(outcome, report), *baselines_in_words(outcome)):
        console.print(Text(line), soft_wrap=True)


def report_as_text(outcome: Outcome) -> str:
    text = StringIO()
    print_report(outcome, Console(file=text, width=200, force_jupyter=False, force_terminal=False))
    return text.getvalue().rstrip()


def _caveats(period: Json) -> str:
    return ", ".join(caveat for caveat in ("biased", "partial") if period[caveat])


def _band(window: Json) -> str:
    band = window["band"] or "early look"
    return f"{band}, retired" if window["retired"] else band


def _table(windows: list[Json], span: str, last: str, remark: Callable[[Json], str]) -> Table:
    names = [key for key in (*StreamName.__struct_fields__, span) if any(w[key] for w in windows)]
    table = Table(*names, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("positives", "negatives", "AUC", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(last, no_wrap=True)
    for window in windows:
        defined = window["auc"] is not None
        table.add_row(
            *(Text(printable(window[key]), overflow="fold") for key in names),
            f"{window['positives']:,}",
            f"{window['negatives']:,}",
            f"{window['auc']:.6f}" if defined else "none",
            f"{window['lower']:.3f} to {window['upper']:.3f}" if defined else "",
            remark(window),
        )
    return table


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _details(snapshot: Snapshot) -> Iterator[str]:
    """What the table has no room for."""
    for model in snapshot.models:
        for stream in model.streams:
            for window in stream.windows:
                lines = list(figures_in_words(window.figures)) if stream.name.is_total else []
                if stream.name.is_total and (widened := window.figures.widened):
                    lines.append(f"the interval is {widened:.1f} times as wide, as rows are alike")
                if window.comparison:
                    lines.append(comparison_in_words(window.comparison))
                if lines:
                    yield f"{describe(stream.name)}, window {window.name}"
                    yield from (f"  {line}" for line in lines)
        scores = model.score_views[0]
        if scores.psi is not None:
            yield f"Scores of {describe(scores.name)}: PSI {scores.psi:.3f}"
        if scores.estimated_auc is not None:
            yield f"  estimated AUC of the latest scores {scores.estimated_auc:.3f}"
    yield ""


def _notes(outcome: Outcome, report: Json) -> list[str]:
    counted = [
        f"{count:,} {name.replace('_', ' ')}"
        for name, count in report["counts"].items()
        if name == "pairs" or (isinstance(count, int) and count)
    ]
    notes = [
        "",
        *_details(outcome.snapshot),
        ", ".join(counted),
        *(f"  {example}" for example in outcome.bad_rows),
        *outcome.notes,
    ]
    for model in outcome.snapshot.models:
        if why := why_no_auc(model, outcome.snapshot.clock or 0):
            notes.append(f"No AUC for model {model.name!r}: {why}")
        if model.blind:
            notes.append(f"Model {model.name!r} has no band. {why_blind(model)}")
        if late := late_labels_note(model):
            notes.append(f"Model {model.name!r}: {late}")
    notes += map(_episode_in_words, report["alerts"])
    return notes if report["alerts"] else [*notes, "No alert fired."]


def _episode_in_words(alert: Json) -> str:
    name = StreamName(alert["model"], alert["version"], alert["segment"], alert["wait"])
    unit = "pair" if alert["kind"] == AUC_DROP else "prediction"
    text = f"{alert['kind']} for {describe(name, alert['class'])}"
    text += " within groups" if alert["measure"] == GAUC else ""
    text += f" fired at {unit} {alert['fired_at_pair']:,}"
    if alert["alerted_at"] != alert["fired_at"]:
        text += f" (scored {alert['fired_at']}; someone would have been told {alert['alerted_at']})"
    elif alert["fired_at"]:
        text += f" ({alert['fired_at']})"
    if alert["outcome"] == "resolved":
        text += f" and resolved at {unit} {alert['resolved_at_pair']:,}"
    else:
        text += " and still fires" if alert["outcome"] == "firing" else " and retired while firing"
    if why := alert["cause"]["summary"] if alert["cause"] else alert["label_drift"]:
        text += f"\n  {printable(why)}"
    return text
