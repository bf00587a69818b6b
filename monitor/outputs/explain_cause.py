"""Why an AUC fell, in one sentence."""

from monitor.engine.snapshot import Cause
from monitor.outputs.explain_labels import what_changed

_MOST_NAMED, _WORTH_NAMING = 3, 0.25


def cause_in_words(cause: Cause) -> str:
    """
    >>> cause_in_words(Cause([("country=BR", 0.93)], {"country": 0.04}, score_drift=True))
    'country=BR carries 93% of the drop, and it began with a drift of the scores.'
    """
    carriers = [(name, share) for name, share in cause.segments if share >= _WORTH_NAMING]
    parts: list[str] = []
    for name, share in carriers[:_MOST_NAMED]:
        parts.append(f"{name} {share:.0%}" if parts else f"{name} carries {share:.0%} of the drop")
    field, mix = max(cause.mix.items(), key=lambda each: each[1], default=("", 0.0))
    if mix >= _WORTH_NAMING:
        change = (
            f"{mix:.0%} of {'it' if parts else 'the drop'} is only a change in the mix of {field}"
        )
        parts.append(change if parts or cause.segments else f"{change}, with no segment worse")
    if not parts:
        parts = [
            "No one version or segment carries the drop"
            if cause.compared
            else "There are no versions or segments to locate the drop in"
        ]
    events = []
    if cause.release:
        events.append(f"the release of version {cause.release}")
    if cause.score_drift:
        events.append("a drift of the scores")
    if cause.labels:
        events.append(f"a change in the labels ({what_changed(cause.labels)})")
    began = f"it began with {' and '.join(events)}" if events else ""
    return f"{', '.join(parts)}, and {began or 'no release or drift began with it'}."
