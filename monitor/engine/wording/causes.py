"""Why a model got worse, and what to do about it, in plain words."""

from monitor.engine.snapshot import AUC_DROP, SCORE_DRIFT, Cause
from monitor.engine.wording.labels import what_changed
from monitor.stats.attributes.comparison import Carrier, Change, Evidence

_MOST_NAMED, _WORTH_NAMING = 3, 0.25
_HINT = "Set `attributes` to look for the cause among other fields."


def carriers(cause: Cause) -> dict[str, float]:
    """The segments and versions that are worth naming, with their shares."""
    return {name: share for name, share in cause.segments[:_MOST_NAMED] if share >= _WORTH_NAMING}


def advice_on(cause: Cause | None, kind: str = AUC_DROP) -> str:
    """Give "" where the cause suggests nothing in particular."""
    if cause is None:
        return ""
    evidence, carrier = cause.attributes or Evidence(), next(iter(carriers(cause)), "")
    if carrier.startswith("version=") or (cause.release and not carrier):
        return f"Roll back version {carrier.removeprefix('version=') or cause.release}."
    if carrier := _leading_rows(cause):
        return f"Check the features of the rows {carrier}."
    if kind == AUC_DROP and max(cause.mix.values(), default=0) >= _WORTH_NAMING:
        return "Find out why there is more hard traffic. A rollback will not help."
    if evidence.changes:
        return f"Find out why {evidence.changes[0].attribute} has changed."
    if cause.score_drift:
        return "Look for a feature that went empty or stale, or changed its unit."
    return ""


def cause_in_words(cause: Cause, kind: str = AUC_DROP) -> str:
    """
    >>> cause_in_words(Cause([("country=BR", 0.93)], {"country": 0.04}, score_drift=True))
    'country=BR carries 93% of the drop, and it began with a drift of the scores.'
    """
    evidence = cause.attributes or Evidence()
    changes = "; ".join(
        f"{change.attribute} is {shift_in_words(change)}"
        for change in evidence.changes[:_MOST_NAMED]
    )
    if kind == SCORE_DRIFT:
        return f"With it, {changes}." if changes else "No attribute changed with it."
    drop = "the drop" if kind == AUC_DROP else "the change"
    rows = [_carrier_in_words(each, drop, kind) for each in evidence.carriers]
    sentences = [*rows, _of_slices(cause, drop, is_alone=not rows)]
    if changes:
        sentences.append(f"Since it began, {changes}.")
    if cause.attributes is None and not (carriers(cause) or cause.release or _mix(cause)):
        sentences.append(_HINT)
    return " ".join(filter(None, sentences))


def shift_in_words(change: Change) -> str:
    """Such as "missing in 31% of rows, up from 1%"."""
    rows = change.rows
    way = "up" if rows.traffic > rows.traffic_before else "down"
    return f"{rows.label} in {rows.traffic:.0%} of rows, {way} from {rows.traffic_before:.0%}"


def _carrier_in_words(carrier: Carrier, drop: str, kind: str) -> str:
    rows = carrier.rows
    text = f"The rows where {rows.label} carry {carrier.share:.0%} of {drop}:"
    text += f" they are {rows.traffic:.0%} of the traffic"
    figure, form = ("AUC", ".2f") if kind == AUC_DROP else ("predicted over observed", ".3g")
    if rows.since is None:
        return f"{text}."
    if rows.before is None:
        return f"{text}, and their {figure} is about {rows.since:{form}}."
    change = f"from about {rows.before:{form}} to {rows.since:{form}}"
    return f"{text}, and their {figure} went {change}."


def _leading_rows(cause: Cause) -> str:
    """A segment and an attribute may both carry a drop. The sharper one goes first."""
    found = {f"with {name}": share for name, share in carriers(cause).items()}
    for carrier in cause.attributes.carriers if cause.attributes else ():
        found[f"where {carrier.rows.label}"] = carrier.share
    return max(found, key=found.__getitem__, default="")


def _mix(cause: Cause) -> tuple[str, float] | None:
    field, mix = max(cause.mix.items(), key=lambda each: each[1], default=("", 0.0))
    return (field, mix) if mix >= _WORTH_NAMING else None


def _of_slices(cause: Cause, drop: str, is_alone: bool) -> str:
    """What the versions, the segments and the timing say. If nothing, that is said only `alone`."""
    parts = list[str]()
    for name, share in carriers(cause).items():
        parts.append(f"{name} {share:.0%}" if parts else f"{name} carries {share:.0%} of {drop}")
    if mix := _mix(cause):
        change = (
            f"{mix[1]:.0%} of {'it' if parts else drop} is only a change in the mix of {mix[0]}"
        )
        parts.append(change if parts or cause.segments else f"{change}, with no segment worse")
    events = []
    if cause.release:
        events.append(f"the release of version {cause.release}")
    if cause.score_drift:
        events.append("a drift of the scores")
    if cause.labels:
        events.append(f"a change in the labels ({what_changed(cause.labels)})")
    began = f"began with {' and '.join(events)}" if events else ""
    if not (parts or is_alone):
        return began and f"It {began}."
    if not parts and cause.attributes is not None:
        parts = [f"No one version, segment or attribute carries {drop}"]
    elif not parts:
        parts = [
            f"No one version or segment carries {drop}"
            if cause.compared
            else f"There are no versions or segments to locate {drop} in"
        ]
    timing = f"it {began}" if began else "no release or drift began with it"
    return f"{', '.join(parts)}, and {timing}."
