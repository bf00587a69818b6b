"""Figures in plain words."""

from monitor.engine.snapshot import ModelView, StreamName
from monitor.timespan import rounded_up

_SLACK = 1.05


def describe(name: StreamName) -> str:
    parts = {"model": name.model, "version": name.version, "segment": name.segment}
    text = ", ".join(f"{part} {value!r}" for part, value in parts.items() if value)
    return f"{text} (wait {name.wait})" if name.wait else text


def why_biased(model: ModelView) -> str:
    return (
        f"Model {model.name!r}: {model.late_share:.0%} of recent labels missed the wait of"
        f" {model.waits[-1].name}, so its AUC is biased, its band is unknown and its alerts hold."
        f" A wait of {rounded_up(int(model.longest_delay * _SLACK))} would do."
    )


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
        missing = "negative" if fullest.positives else "positive"
        reasons.append(f"{fullest.pairs:,} pairs are counted, but no {missing}")
    elif settled.labelled or settled.assumed_negative:
        reasons.append("its pairs are older than its windows")
    elif settled.unlabelled:
        reasons.append(f"none of {settled.unlabelled:,} predictions had a label in time")
    elif settled.in_gap:
        reasons.append(f"{settled.in_gap:,} predictions were left out for a gap in the labels")
    if wait.next_deadline is not None:
        which = "next" if reasons else "first"
        due = rounded_up(wait.next_deadline - clock)
        reasons.append(f"{wait.waiting:,} predictions are waiting; the {which} is counted in {due}")
    return "; ".join(reasons)
