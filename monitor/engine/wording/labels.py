"""Why a model is blind, and how its labels have changed, in plain words."""

import json
from collections.abc import Callable, Iterable, Mapping

from monitor.drift.labels.change import LabelChange
from monitor.engine.blindness import Blindness, BlindReason
from monitor.engine.snapshot import WaitView
from monitor.timespan import iso, rounded_up

When = Callable[[int], str]

_STOPPED = 0.1  # Labels have stopped when they fall to this share of the usual.

RESCORED_ADVICE = (
    "If an outcome is for every scoring that it follows, set `repeats: each` (`--repeats each` for"
    " files). If each scoring has a label of its own, add what tells them apart to the id on both"
    " sides: `fields: {id: [account, month]}` (`--id account,month`). To count only the first, set"
    " `repeats: first`."
)
_ITS_MODEL = "ITS_MODEL"
_WHY = {
    BlindReason.RECURRING_IDS: (
        "Many of its ids are scored again with another score, and those scorings are not counted."
    ),
    BlindReason.UNMATCHED_IDS: "Labels come, but none has found one of its predictions.",
    BlindReason.NO_LABELS: "None of its predictions has had a label.",
    BlindReason.OVERTAKEN: (
        "Many events were in time by their own clocks, but reached Kafka after their deadline had"
        " passed. Its AUC is biased until those pairs have left the window."
    ),
    BlindReason.GUESSED_TIMES: (
        "Many of its events are stamped in the future, so it is not known which labels came in"
        " time."
    ),
    BlindReason.RECOVERING: (
        "Pairs from when its labels were in trouble bias the AUC until they have left the window."
    ),
}
_ADVICE = {
    BlindReason.RECURRING_IDS: RESCORED_ADVICE,
    BlindReason.UNMATCHED_IDS: "Compare the ids of the two feeds, and any `model` on the labels.",
    BlindReason.NO_LABELS: "Check their topic. If none will come, add it to `ignore_models`.",
    BlindReason.LABELS_OVERDUE: "Restart the job that sends them, and have it send what it missed.",
    BlindReason.LABELS_MISSING: "Check the job that sends them. If they flow again, wait.",
    BlindReason.LABEL_DRIFT: "Check their job. If the change is meant, set `alerts.learn_from`.",
    BlindReason.LATE_LABELS: "Make the labels quicker, or lengthen `wait`.",
    BlindReason.OVERTAKEN: "After one outage, wait. If that is usual, raise `lateness`.",
    BlindReason.GUESSED_TIMES: "Mend the producer's clock, or its time zone or unit.",
}


def why_blind(wait: WaitView, when: When = iso) -> str:
    """Say why there is no band, or give "" if nothing stands in the way."""
    if (blindness := wait.blind) is None:
        return ""
    labels = f"Its labels from {blindness.source!r}" if blindness.source else "Its labels"
    since = when(blindness.since) if blindness.since else ""
    match blindness:
        case Blindness(reason=BlindReason.LABELS_OVERDUE, until=int(until)):
            return (
                f"{labels} are overdue since {since}. Predictions that fall due are held until"
                f" they come; from {when(until)} the oldest are let go without them."
            )
        case Blindness(reason=BlindReason.LABELS_MISSING):
            since = since and f" since {since}"
            return (
                f"{labels} are missing{since}, so the predictions that now fall due are not judged."
            )
        case Blindness(change=LabelChange() as change):
            outcome = (
                "The drop alert goes on, and allows for that"
                if blindness.sees_drops
                else "The pairs that are left may not show a drop"
            )
            return f"Its labels have changed: {change_in_words(change, when)}. {outcome}."
        case Blindness(reason=BlindReason.CLASHING_SOURCES):
            return clash_in_words(blindness.sources)
        case Blindness(reason=BlindReason.LATE_LABELS):
            return late_in_words(blindness, wait.name, "recent labels")
        case Blindness(reason=BlindReason.STALLED):
            return f"It has made no prediction since {since}, so its windows have stopped moving."
    return _WHY[blindness.reason]


def blindness_advice(blindness: Blindness) -> str:
    if blindness.reason is BlindReason.CLASHING_SOURCES:
        return clash_advice(dict.fromkeys(blindness.sources))
    return _ADVICE.get(blindness.reason, "")


def clash_in_words(sources: Iterable[str]) -> str:
    return (
        f"The labels from {' and '.join(map(repr, sources))} disagree about the same ids as often"
        " as chance would, so those ids stand for different things."
    )


def clash_advice(owners: Mapping[str, str | None]) -> str:
    """`owners` has the model that each source's labels are for, where that is known."""
    sections = []
    for source, owner in owners.items():
        topic, model = json.dumps(source), json.dumps(owner) if owner else _ITS_MODEL
        sections.append(f"{{topic: {topic}, fields: {{model: {{constant: {model}}}}}}}")
    return (
        f"Say which model each is for: `labels: [{', '.join(sections)}]`, or in a file, a column"
        " `model`. The predictions must name their models too."
    )


def late_in_words(late: Blindness, wait: str, labels: str) -> str:
    missed = f"the wait of {wait}" if wait else "the wait"
    return (
        f"{late.share:.0%} of {labels} missed {missed}."
        f" A wait of {late.sufficient_wait.text} would do."
    )


def change_in_words(change: LabelChange, when: When = iso) -> str:
    """
    >>> change_in_words(LabelChange(0, 0.2, 0.1, "positive"))
    "'positive' labels have thinned (from 20% to 10% of predictions) since 1970-01-01T00:00:00Z"
    """
    return f"{what_changed(change)} since {when(change.since)}"


def what_changed(change: LabelChange) -> str:
    words = [repr(change.of_class), "labels"] if change.of_class else ["labels"]
    if change.source:
        words.append(f"from {change.source!r}")
    low, high = (delay and rounded_up(delay) for delay in change.delays)
    if low or high:
        took = f"{low} to {high}" if low and high else f"over {low}" if low else f"up to {high}"
        words.append(f"that take {took}")
    if change.now <= _STOPPED * change.usual:
        words.append("have stopped")
    else:
        words.append("have thinned" if change.now < change.usual else "have grown")
    if change.usual:
        words.append(f"(from {_percent(change.usual)} to {_percent(change.now)} of predictions)")
    return " ".join(words)


def _percent(share: float) -> str:
    return f"{round(100 * share, 0 if share >= 0.1 else 2 if share < 0.01 else 1):g}%"
