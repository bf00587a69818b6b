"""Why a model got worse, and what to do about it, in one sentence each."""

from monitor.engine.snapshot import AUC_DROP, Cause
from monitor.engine.wording.labels import what_changed

_MOST_NAMED, _WORTH_NAMING = 3, 0.25


def carriers(cause: Cause) -> dict[str, float]:
    """The segments and versions that are worth naming, with their shares."""
    return {name: share for name, share in cause.segments[:_MOST_NAMED] if share >= _WORTH_NAMING}


def advice_on(cause: Cause | None, kind: str = AUC_DROP) -> str:
    """Give "" where the cause suggests nothing in particular."""
    if cause is None:
        return ""
    carrier = next(iter(carriers(cause)), "")
    if carrier.startswith("version=") or (cause.release and not carrier):
        return f"Roll back version {carrier.removeprefix('version=') or cause.release}."
    if carrier:
        return f"Check the features of the rows with {carrier}."
    if kind == AUC_DROP and max(cause.mix.values(), default=0) >= _WORTH_NAMING:
        return "Find out why there is more hard traffic. A rollback will not help."
    if cause.score_drift:
        return "Look for a feature that went empty or stale, or changed its unit."
    return ""


def cause_in_words(cause: Cause, kind: str = AUC_DROP) -> str:
    """
    >>> cause_in_words(Cause([("country=BR", 0.93)], {"country": 0.04}, score_drift=True))
    'country=BR carries 93% of the drop, and it began with a drift of the scores.'
    """
    drop, parts = "the drop" if kind == AUC_DROP else "the change", list[str]()
    for name, share in carriers(cause).items():
        parts.append(f"{name} {share:.0%}" if parts else f"{name} carries {share:.0%} of {drop}")
    field, mix = max(cause.mix.items(), key=lambda each: each[1], default=("", 0.0))
    if mix >= _WORTH_NAMING:
        change = f"{mix:.0%} of {'it' if parts else drop} is only a change in the mix of {field}"
        parts.append(change if parts or cause.segments else f"{change}, with no segment worse")
    if not parts:
        parts = [
            f"No one version or segment carries {drop}"
            if cause.compared
            else f"There are no versions or segments to locate {drop} in"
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
