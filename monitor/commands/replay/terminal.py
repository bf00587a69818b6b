"""The outcome of a replay as tables and sentences."""

from collections.abc import Callable, Iterator
from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.baselines import baselines_in_words
from monitor.commands.replay.report import build_report
from monitor.engine.blindness import BlindReason
from monitor.engine.snapshot import AUC_DROP, GAUC, ModelView, Snapshot, StreamName
from monitor.engine.wording.figures import (
    comparison_in_words,
    describe,
    figures_in_words,
    finding_in_words,
    printable,
    why_no_auc,
)
from monitor.engine.wording.labels import why_blind
from monitor.outputs.page.view import Json

_TIME_OF_DAY = len("T00:00:00Z")
_MOST_VERSIONS = 10  # of a model


def print_report(outcome: Outcome, console: Console) -> None:
    snapshot = outcome.snapshot
    hidden = {
        (m.name, version) for m in snapshot.models for version in _lesser_versions(m, snapshot)
    }

    def is_shown(row: Json) -> bool:
        return (row["model"], row["version"]) not in hidden

    report = build_report(outcome)
    console.print(_table([*filter(is_shown, report["windows"])], "window", "band", _band))
    periods = [p | {"period": p["start"][:-_TIME_OF_DAY]} for p in report["periods"] if is_shown(p)]
    if periods:
        console.print()
        console.print(_table(periods, "period", "", _caveats))
    lines = [f"{len(hidden):,} more versions are in --json and --html."] if hidden else []
    if any(window["class_auc"] for window in report["windows"]):
        lines.append("With several classes, the positives are the pairs of the rarest one.")
    lines += ["", *_details(snapshot, hidden), *_notes(outcome, report)]
    lines += map(_episode_in_words, filter(is_shown, report["alerts"]))
    lines += [*_findings(snapshot, has_alerts=bool(report["alerts"])), *baselines_in_words(outcome)]
    for line in lines:
        console.print(Text(line), soft_wrap=True)


def _lesser_versions(model: ModelView, snapshot: Snapshot) -> list[str]:
    """All but a few: those whose AUC dropped, and then the latest."""
    episodes = snapshot.history[model.name].episodes
    dropped = {episode.stream.version for episode in episodes if episode.kind == AUC_DROP}
    began = {s.name.version: s.windows[0].began for s in model.streams if s.name.version}
    return sorted(began, key=lambda name: (name in dropped, began[name]))[:-_MOST_VERSIONS]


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
    classes = [*dict.fromkeys(name for row in windows for name in row["class_auc"] or ())]
    classes = classes if span == "period" else []
    for name in classes:
        table.add_column(Text(f"AUC of {printable(name)}"), justify="right")
    table.add_column(last, no_wrap=True)
    for window in windows:
        defined = window["auc"] is not None
        table.add_row(
            *(Text(printable(window[key]), overflow="fold") for key in names),
            f"{window['positives']:,}",
            f"{window['negatives']:,}",
            f"{window['auc']:.6f}" if defined else "none",
            f"{window['lower']:.3f} to {window['upper']:.3f}" if defined else "",
            *(_fixed((window["class_auc"] or {}).get(name)) for name in classes),
            remark(window),
        )
    return table


def _fixed(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _details(snapshot: Snapshot, hidden: set[tuple[str, str]]) -> Iterator[str]:
    """What the table has no room for."""
    for model in snapshot.models:
        for stream in model.streams:
            for window in stream.windows:
                lines = list(figures_in_words(window.figures)) if stream.name.is_total else []
                if stream.name.is_total and (widened := window.figures.widened):
                    lines.append(f"the interval is {widened:.1f} times as wide, as rows are alike")
                if window.comparison and (model.name, stream.name.version) not in hidden:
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
    notes = [", ".join(counted), *(f"  {example}" for example in outcome.bad_rows), *outcome.notes]
    for model in outcome.snapshot.models:
        if why := why_no_auc(model, outcome.snapshot.clock or 0):
            notes.append(f"No AUC for model {model.name!r}: {why}")
        if model.blind and model.blind.reason is BlindReason.RECOVERING:
            notes.append(f"Model {model.name!r} has no band. {why_blind(model.waits[-1])}")
    return notes


def _findings(snapshot: Snapshot, has_alerts: bool) -> list[str]:
    found = [f"  {finding_in_words(each)}" for each in snapshot.findings if not each.explained_by]
    return (
        ["", "Findings at the end:", *found] if found else [] if has_alerts else ["No alert fired."]
    )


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
