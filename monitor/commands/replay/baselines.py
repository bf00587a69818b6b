"""The baseline to put in the config, so that alerts are armed from the first pair."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from monitor.commands.replay.backtest import Outcome
from monitor.engine.batch import DEFAULT_MODEL
from monitor.engine.blindness import BlindReason
from monitor.engine.snapshot import AUC_DROP, ModelView
from monitor.stats.bands import DEFAULT_EDGES

_INVERTED = DEFAULT_EDGES[0]


class SuggestedBaseline(NamedTuple):
    model: str
    baseline: float | list[float]  # a list has one for each class
    rough: bool  # only a window's AUC, since the alert has not learned its own


def baselines(outcome: Outcome) -> list[SuggestedBaseline]:
    models = [] if outcome.doubts else outcome.snapshot.models
    return [baseline for model in models if (baseline := _baseline(model))]


def _baseline(model: ModelView) -> SuggestedBaseline | None:
    if model.blind and model.blind.reason is BlindReason.CLASHING_SOURCES:
        return None
    totals = [stream for stream in model.streams if stream.name.is_total]
    total = totals[-1]  # of the longest wait: early looks learn their own
    alert = next(alert for alert in total.alerts if alert.kind == AUC_DROP)
    learned = [view.baseline for view in alert.classes.values() or [alert]]
    figures = max((window.figures for window in total.windows), key=lambda f: f.pairs)
    measured = [of_class.auc for of_class in figures.classes.values()] or [figures.auc]
    for areas in (learned,) if model.blind else (learned, measured):
        known = [round(area, 4) for area in areas if area]
        if len(known) == len(areas):
            if min(known) < _INVERTED:
                return None
            return SuggestedBaseline(
                model.name, known if len(known) > 1 else known[0], areas is measured
            )
    return None


def baselines_in_words(outcome: Outcome) -> Iterator[str]:
    """A piece of YAML to paste."""
    if outcome.doubts:
        yield from ("", "No baseline is offered while these figures are in doubt.")
    if not (found := baselines(outcome)):
        return
    yield ""
    yield "Baseline for the config:"
    named = [model.name for model in outcome.snapshot.models] != [DEFAULT_MODEL]
    if named:
        yield "  models:"
    for model, baseline, rough in found:
        setting = f"alerts: {{baseline: {baseline}}}"
        line = f"    {json.dumps(model)}: {{{setting}}}" if named else f"  {setting}"
        yield line + "  # rough: too few pairs to learn one, so this is the AUC above" * rough
