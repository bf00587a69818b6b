"""The baseline to put in the config, so that alerts are armed from the first pair."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.notes import INVERTED_BELOW, main_total, measured_aucs
from monitor.engine.batch import DEFAULT_MODEL
from monitor.engine.blindness import BlindReason
from monitor.engine.snapshot import AUC_DROP, ModelView


class SuggestedBaseline(NamedTuple):
    model: str
    baseline: float | list[float]  # a list has one for each class
    rough: bool  # only a window's AUC, since the alert has not learned its own


def baselines(outcome: Outcome) -> list[SuggestedBaseline]:
    if outcome.doubts:
        return []
    return [baseline for baseline in map(_baseline, outcome.snapshot.models) if baseline]


def _baseline(model: ModelView) -> SuggestedBaseline | None:
    if model.blind and model.blind.reason is BlindReason.CLASHING_SOURCES:
        return None
    total = main_total(model)  # Early looks learn their own baselines.
    alert = next(alert for alert in total.alerts if alert.kind == AUC_DROP)
    areas = [view.baseline for view in alert.classes.values() or [alert]]
    rough = not all(areas)
    if rough and not model.blind:
        areas = measured_aucs(total)
    known = [round(area, 4) for area in areas if area]
    if len(known) < len(areas) or min(known) < INVERTED_BELOW:
        return None
    return SuggestedBaseline(model.name, known if len(known) > 1 else known[0], rough)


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
        if rough:
            line += "  # rough: too few pairs to learn one, so this is the AUC above"
        yield line
