"""Figures in plain words."""

from collections.abc import Callable, Iterator

from monitor.engine.snapshot import (
    AlertView,
    Comparison,
    Episode,
    Finding,
    ModelView,
    NewNorm,
    Ratios,
    StreamName,
    WindowMetrics,
)
from monitor.timespan import iso, rounded_up


def describe(name: StreamName, of_class: str | None = None) -> str:
    parts = {
        "model": name.model,
        "version": name.version,
        "segment": name.segment,
        "class": of_class,
    }
    text = ", ".join(f"{part} {value!r}" for part, value in parts.items() if value)
    return f"{text} (wait {name.wait})" if name.wait else text


def slice_name(name: StreamName) -> str:
    return name.segment or f"version {name.version}"


def depth(drop: AlertView | Episode) -> float:
    return (drop.baseline or 0) - (drop.dropped_auc or 0)


def why_no_auc(model: ModelView, clock: int) -> str:
    """What a model is waiting for, or "" once some window of its total has an AUC."""
    windows = [
        w.figures for stream in model.streams if stream.name.is_total for w in stream.windows
    ]
    if any(window.auc is not None for window in windows):
        return ""
    wait = min(model.waits, key=lambda wait: (wait.next_deadline is None, wait.next_deadline))
    settled, reasons = wait.settled, []
    fullest = max(windows, key=lambda window: window.pairs)
    if fullest.pairs:
        missing = (
            "second class" if fullest.classes else "negative" if fullest.positives else "positive"
        )
        reasons.append(f"{fullest.pairs:,} pairs are counted, but no {missing}")
    elif wait.in_burst:
        reasons.append(f"{wait.in_burst:,} pairs of a batch are held until it has ended")
    elif settled.labelled or settled.assumed_negative:
        reasons.append("its pairs are older than its windows")
    elif settled.unlabelled:
        reasons.append(f"none of {settled.unlabelled:,} predictions had a label in time")
    elif settled.in_gap:
        reasons.append(f"{settled.in_gap:,} predictions were left out for want of labels")
    if wait.next_deadline is not None:
        which = "next" if reasons else "first"
        due = rounded_up(wait.next_deadline - clock)
        reasons.append(f"{wait.waiting:,} predictions are waiting; the {which} is counted in {due}")
    return "; ".join(reasons)


def auc_in_words(figures: WindowMetrics) -> str:
    """
    >>> auc_in_words(WindowMetrics(10, 10, auc=0.9996))
    'A random positive outranks a random negative over 99% of the time'
    """
    auc = figures.auc or 0
    share = "over 99%" if 0.99 < auc < 1 else "under 1%" if 0 < auc < 0.01 else f"{auc:.0%}"
    if figures.classes:
        return f"On average, a random member of a class outranks a non-member {share} of the time"
    return f"A random positive outranks a random negative {share} of the time"


def drop_in_words(alert: AlertView, when: Callable[[int], str]) -> str:
    """Describe a firing alert by the part that fell furthest, if it has classes or groups."""
    parts = {f"class {name!r} is ": view for name, view in alert.classes.items()} or {"": alert}
    if alert.gauc:
        parts["within groups it is "] = alert.gauc
    firing = ((subject, view) for subject, view in parts.items() if view.drop_began is not None)
    subject, worst = max(firing, key=lambda item: depth(item[1]))
    since = when(worst.drop_began or 0)
    return (
        f"{subject}down {depth(worst):.2f} since {since}"
        f" ({worst.dropped_auc:.3f} since then, against a baseline of {worst.baseline:.3f})"
    )


def fall_in_words(alert: AlertView) -> str:
    """With classes, name those that fell, since the mean over all would understate it."""
    parts = {f"in class {name} ": view for name, view in alert.classes.items()} or {"": alert}
    return ", and ".join(
        f"{where}from {view.baseline:.3f} to {view.dropped_auc:.3f}"
        for where, view in sorted(parts.items(), key=lambda part: -depth(part[1]))
        if view.dropped_auc is not None
    )


def ratios_in_words(ratios: Ratios | None) -> str:
    """
    >>> ratios_in_words(Ratios(0.98, 1.52))
    'predicted over observed is 1.52, where 0.98 is usual'
    """
    if not (ratios and ratios.since):
        return ""
    return f"predicted over observed is {ratios.since:.3g}, where {ratios.usual:.3g} is usual"


def new_norm_in_words(norm: NewNorm, when: Callable[[int], str] = iso) -> str:
    return (
        f"Its scores had shifted for good, by a PSI of {norm.psi:.2f}. That became the norm at"
        f" {when(norm.time)}, and later PSIs are against it."
    )


def printable(text: str) -> str:
    """Text from events must not steer a terminal, or begin a line of its own."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def finding_in_words(finding: Finding) -> str:
    more = f"{finding.explained_by} explains it." if finding.explained_by else finding.advice
    return printable(f"{finding.name} ({finding.severity}): {finding.summary} {more}")


def figures_in_words(figures: WindowMetrics) -> Iterator[str]:
    def listing(*named: tuple[str, float | None]) -> str:
        return ", ".join(f"{name} {value:.3f}" for name, value in named if value is not None)

    classes = ", ".join(
        f"{name!r} " + (f"{c.auc:.3f}" if c.auc is not None else "alone" if c.pairs else "missing")
        for name, c in figures.classes.items()
    )
    lines = {
        "AUC by class": classes,
        "within groups": listing(("GAUC", figures.gauc), ("covering", figures.gauc_coverage)),
        "ranking": listing(
            ("one-vs-one AUC", figures.ovo_auc),
            ("average precision", figures.average_precision),
            ("positive rate", figures.positive_rate),
            ("Gini", figures.gini),
            ("KS", figures.ks),
        ),
        "by the top score" if classes else f"at threshold {figures.threshold}": listing(
            ("precision", figures.precision),
            ("recall", figures.recall),
            ("accuracy", figures.accuracy),
            (
                "majority-class accuracy",
                None if figures.accuracy is None else figures.majority_accuracy,
            ),
        ),
        "calibration": listing(
            ("predicted over observed", figures.calibration_ratio),
            ("normalised entropy", figures.normalized_entropy),
            ("Brier score", figures.brier),
            ("log loss", figures.log_loss),
            ("expected error", figures.calibration_error),
        ),
    }
    return (f"{subject}: {text}" for subject, text in lines.items() if text)


def comparison_in_words(comparison: Comparison) -> str:
    how = f"paired on {comparison.pairs:,} ids" if comparison.paired else "unpaired"
    return (
        f"AUC {comparison.difference:+.3f} ({comparison.lower:+.3f} to {comparison.upper:+.3f})"
        f" against version {comparison.champion!r}, {how}"
    )
