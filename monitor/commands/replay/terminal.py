"""The outcome of a replay as tables and sentences."""

from collections.abc import Iterator
from math import inf

from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.baselines import baselines_in_words
from monitor.commands.replay.report import build_report
from monitor.commands.replay.tables import Cell, table
from monitor.engine.blindness import BlindReason
from monitor.engine.snapshot import (
    AUC_DROP,
    CALIBRATION_DRIFT,
    GAUC,
    ModelView,
    Ratios,
    Snapshot,
    StreamName,
)
from monitor.engine.wording.figures import (
    comparison_in_words,
    describe,
    figures_in_words,
    finding_in_words,
    new_norm_in_words,
    printable,
    ratios_in_words,
    why_no_auc,
)
from monitor.engine.wording.labels import why_blind
from monitor.engine.wording.timescale import Timescale
from monitor.outputs.page.view import Json

_NAMES = StreamName.__struct_fields__
_TIME_OF_DAY = len("T00:00:00Z")
_WHY_WIDER = "rows are alike, or the AUC moved within the window"
_MOST_VERSIONS = 10  # of a model


def report_as_text(outcome: Outcome, width: float = inf) -> str:
    """No cell is squeezed to fit the width."""
    snapshot = outcome.snapshot
    hidden = {
        (m.name, version) for m in snapshot.models for version in _lesser_versions(m, snapshot)
    }

    def is_shown(row: Json) -> bool:
        return (row["model"], row["version"]) not in hidden

    report = build_report(outcome)
    windows = [*filter(is_shown, report["windows"])]
    lines = table(windows, [*_NAMES, "window"], _RANKING | {"band": _band}, width)
    periods = [p | {"period": p["start"][:-_TIME_OF_DAY]} for p in report["periods"] if is_shown(p)]
    if periods:
        lines += _of_periods(periods, width)
    lines += [f"{len(hidden):,} more versions are in --json and --html."] if hidden else []
    if any(window["class_auc"] for window in report["windows"]):
        lines.append("With several classes, the positives are the pairs of the rarest one.")
    lines += ["", *_details(outcome, hidden), *_notes(outcome, report)]
    lines += map(_episode_in_words, filter(is_shown, report["alerts"]))
    lines += [*_findings(snapshot, has_alerts=bool(report["alerts"])), *baselines_in_words(outcome)]
    return "\n".join(lines).rstrip()


def _lesser_versions(model: ModelView, snapshot: Snapshot) -> list[str]:
    """All but a few: those whose AUC dropped, and then the latest."""
    episodes = snapshot.history[model.name].episodes
    dropped = {episode.stream.version for episode in episodes if episode.kind == AUC_DROP}
    began = {s.name.version: s.windows[0].began for s in model.streams if s.name.version}
    return sorted(began, key=lambda name: (name in dropped, began[name]))[:-_MOST_VERSIONS]


def _number(key: str, digits: int = 3) -> Cell:
    return lambda row: "" if row[key] is None else f"{row[key]:.{digits}f}"


def _interval(key: str, digits: int = 3) -> Cell:
    lower, upper = _number(f"{key}lower", digits), _number(f"{key}upper", digits)
    return lambda row: f"{lower(row)} to {upper(row)}" if upper(row) else ""


def _caveats(period: Json) -> str:
    return ", ".join(caveat for caveat in ("biased", "partial") if period[caveat])


def _band(window: Json) -> str:
    band = window["band"] or "early look"
    return f"{band}, retired" if window["retired"] else band


_RANKING: dict[str, Cell] = {
    "positives": lambda row: f"{row['positives']:,}",
    "negatives": lambda row: f"{row['negatives']:,}",
    "AUC": lambda row: _number("auc", 6)(row) or "none",
    "95% interval": _interval(""),
}
_STABILITY: dict[str, Cell] = {"Gini": _number("gini"), "KS": _number("ks"), "PSI": _number("psi")}
_CALIBRATION: dict[str, Cell] = {
    "predicted": _number("mean_score", 4),
    "observed": _number("positive_rate", 4),
    "exact 95%": _interval("positive_rate_", 4),
    "ratio": _number("calibration_ratio", 2),
}


def _of_periods(periods: list[Json], width: float) -> Iterator[str]:
    """Two tables, since one would be too wide for a terminal."""

    def of_class(name: str) -> Cell:
        return lambda row: _number(name)({name: None} | (row["class_auc"] or {}))

    classes = dict.fromkeys(name for period in periods for name in period["class_auc"] or ())
    of_classes = {f"AUC of {printable(name)}": of_class(name) for name in classes}
    for columns in _RANKING | of_classes | {"": _caveats}, _STABILITY | _CALIBRATION:
        yield ""
        yield from table(periods, [*_NAMES, "period"], columns, width)
    totals = (p for p in periods if p["psi_reference"] and not (p["version"] or p["segment"]))
    spans = {" to ".join(day[:-_TIME_OF_DAY] for day in p["psi_reference"]) for p in totals}
    own = "the first period of the same model, version or segment"
    yield f"Each PSI is against {own}. For a total, that is {' or '.join(sorted(spans))}."


def _details(outcome: Outcome, hidden: set[tuple[str, str]]) -> Iterator[str]:
    """What the table has no room for."""
    snapshot, when = outcome.snapshot, Timescale.of(outcome.snapshot, outcome.timed).in_words
    for model in snapshot.models:
        for stream in model.streams:
            for window in stream.windows:
                lines = list(figures_in_words(window.figures)) if stream.name.is_total else []
                if stream.name.is_total and (widened := window.figures.widened):
                    lines.append(f"the interval is {widened:.1f} times as wide: {_WHY_WIDER}")
                if window.comparison and (model.name, stream.name.version) not in hidden:
                    lines.append(comparison_in_words(window.comparison))
                if lines:
                    yield f"{describe(stream.name)}, window {window.name}"
                    yield from (f"  {line}" for line in lines)
        scores = model.score_views[0]
        if scores.psi is not None:
            yield f"Scores of {describe(scores.name)}: PSI {scores.psi:.3f}"
        if scores.new_norm:
            yield f"  {new_norm_in_words(scores.new_norm, when)}"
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
    unit = "pair" if alert["kind"] in (AUC_DROP, CALIBRATION_DRIFT) else "prediction"
    text = f"{alert['kind']} for {describe(name, alert['class'])}"
    text += " within groups" if alert["measure"] == GAUC else ""
    text += f" fired at {unit} {alert['fired_at_pair']:,}"
    if alert["alerted_at"] != alert["fired_at"]:
        text += f" (scored {alert['fired_at']}; someone would have been told {alert['alerted_at']})"
    elif alert["fired_at"]:
        text += f" ({alert['fired_at']})"
    if alert["outcome"] == "resolved":
        text += f" and resolved at {unit} {alert['resolved_at_pair']:,}"
    elif alert["outcome"] == "accepted":
        text += (
            f" and never resolved: its shift, of PSI {alert['accepted_psi']:.2f}, became the norm"
        )
    else:
        text += " and still fires" if alert["outcome"] == "firing" else " and retired while firing"
    if usual := alert["usual_calibration_ratio"]:
        text += f"\n  {ratios_in_words(Ratios(usual, alert['calibration_ratio']))}"
    if why := alert["cause"]["summary"] if alert["cause"] else alert["label_drift"]:
        text += f"\n  {printable(why)}"
    return text
