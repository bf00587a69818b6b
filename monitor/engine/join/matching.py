"""The counting rule: which predictions stand, and which label each is counted with.

All of it follows from the times in an id's record. So it gives the same answer when a label comes,
at the deadline, or after a restart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.engine.batch import EVERY_MODEL, name_hash
from monitor.engine.join.records import LABEL, Records, spans
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import LONGEST_HOLD, ModelRules
from monitor.stats.arrays import Ints, Mask
from monitor.timespan import NEVER

Classes = NDArray[np.int16]

MOST_PER_ID = 1000  # predictions, and labels, that one id may have at a time
_EVERY_MODEL = name_hash(EVERY_MODEL)


class Rules(NamedTuple):
    """Tables with a row for each model's serial. A model that is gone has a wait of -1."""

    names: NDArray[np.uint64]
    waits: Ints  # a column for each of its horizons
    longest: Ints
    classes: Classes  # a column for each spelling of a label
    patience: int  # the longest wait of all: for so long a label is kept for predictions to come


class Matches(NamedTuple):
    """Each label with each prediction that it serves, by prediction and then in the order seen."""

    predictions: Ints  # places among the entries
    labels: Ints
    models: Ints
    classes: Classes  # NO_LABEL where the model cannot read the label
    delays: Ints  # by their own times
    waited: Ints  # by the watermark
    past_wait: Mask  # by a time that says when the label was known, and not when it was sent
    excused: Mask  # late, but for a prediction that was held for it

    def where(self, chosen: Mask) -> "Matches":
        places = np.flatnonzero(chosen)
        return self if len(places) == len(chosen) else Matches._make(c[places] for c in self)


def rules_of(
    models: dict[int, tuple[str, ModelRules]], spellings: list[str], patience: int
) -> Rules:
    size = max(models, default=0) + 1
    names, longest = np.zeros(size, np.uint64), np.full(size, -1)
    waits = np.full((size, max((len(rules.waits) for _, rules in models.values()), default=0)), -1)
    classes = np.full((size, len(spellings)), NO_LABEL, np.int16)
    for serial, (name, rules) in models.items():
        names[serial], longest[serial] = name_hash(name), rules.longest_wait
        waits[serial, : len(rules.waits)] = [wait.micros for wait in rules.waits]
        classes[serial] = [rules.labels.get(spelling, NO_LABEL) for spelling in spellings]
    return Rules(names, waits, longest, classes, patience)


def repeats(records: Records, rules: Rules) -> tuple[Ints, Ints]:
    """The predictions that come within the wait of the last one that stood, and that one.

    Only predictions of the same model and version are compared.
    """
    places, series = _series(records)
    if not len(places):
        return places, places
    entries = records.entries.take(places)
    # Complex numbers sort by their real part first, which keeps each series apart.
    times = np.maximum.accumulate(series + 1j * (entries["time"] - entries["time"].min()))
    following = times.searchsorted(times + 1j * rules.longest[entries["model"]].clip(0), "right")
    firsts = np.diff(series, prepend=-1, append=-1) != 0
    stands, latest = np.zeros(len(places), bool), np.flatnonzero(firsts[:-1])
    while len(latest):
        stands[latest] = True
        latest = following[latest]
        latest = latest[~firsts[latest]]
    return places[~stands], places[stands][stands.cumsum()[~stands] - 1]


def crowding(records: Records, standing: Mask, rules: Rules) -> Ints:
    """The predictions for which their id has no room."""
    places = np.flatnonzero(standing & (records.entries["model"] != LABEL))
    later, earlier = places[MOST_PER_ID:], places[:-MOST_PER_ID]
    same_id = records.owners[later] == records.owners[earlier]
    later, earlier, seen = later[same_id], earlier[same_id], records.entries["seen"]
    crowded: Ints = later[seen[later] - seen[earlier] <= 2 * rules.patience]
    return crowded


def recurring(records: Records, rules: Rules) -> Ints:
    """The predictions that must not take an earlier label, which would be their predecessor's."""
    places, series = _series(records)
    entries = records.entries.take(places)
    soon = np.diff(entries["time"]) <= 2 * rules.longest[entries["model"][1:]]
    return places[1 + np.flatnonzero(soon & (series[1:] == series[:-1]))]


def match(records: Records, rules: Rules) -> Matches:
    """The records must hold no repeats. Some matches may be `far`."""
    ours, theirs = _candidates(records, rules)
    prediction, label = records.entries.take(ours), records.entries.take(theirs)
    models = prediction["model"].astype(np.int64)
    wait = rules.longest[models]
    delays, waited = label["time"] - prediction["time"], label["seen"] - prediction["seen"]
    serves = (label["name"] == _EVERY_MODEL) | (label["name"] == rules.names[models])
    serves &= (delays >= -wait) & (waited >= -rules.patience)
    serves &= (delays <= 2 * wait + LONGEST_HOLD) & (waited <= 2 * rules.patience + LONGEST_HOLD)
    places, series = _series(records)
    if len(places):
        # An id that is scored again and again: each label is for the prediction before it.
        time, again = records.entries["time"], np.flatnonzero(series[1:] == series[:-1])
        following = np.full(len(time), len(time))
        following[places[again]] = places[again + 1]
        following = following[ours]
        serves &= (theirs < following) | (time[theirs] < time.take(following, mode="clip"))
        serves &= waited <= _reach(records, rules)[ours]
    serves &= ~(prediction["strict"] & ((delays < 0) | (delays == 0) & (theirs < ours)))
    classes = rules.classes[models, label["value"]]
    past_wait = (delays > wait) & (label["strict"] | (label["time"] < label["seen"]))
    excused = np.zeros(len(ours), bool)
    return Matches(ours, theirs, models, classes, delays, waited, past_wait, excused).where(serves)


def far(delays: Ints, waited: Ints, wait: Ints | int, patience: int) -> Mask:
    """Whether labels are so late that their predictions are forgotten, unless they are held."""
    return (delays > 2 * wait) | (waited > 2 * patience)


def deciding(matches: Matches, rules: Rules) -> list[Ints]:
    """For each horizon, the matches that predictions are counted with.

    That is the latest label that is within the wait on either side, and came before the count.
    Only the longest wait holds predictions for labels that are overdue.
    """
    order = np.arange(len(matches.delays))
    same = matches.predictions[1:] == matches.predictions[:-1]
    if (same & (matches.delays[1:] < matches.delays[:-1])).any():
        order = np.lexsort((matches.delays, matches.predictions))
    distance = np.maximum(np.abs(matches.delays), matches.waited)
    distance[matches.excused] = rules.longest[matches.models[matches.excused]]
    distance[matches.classes == NO_LABEL] = NEVER
    found = []
    for waits in rules.waits.T:
        in_time = order[(distance <= waits[matches.models])[order]]
        found.append(in_time[np.diff(matches.predictions[in_time], append=-1) != 0])
    return found


def _series(records: Records) -> tuple[Ints, Ints]:
    """The predictions that share their id, each with a number for its id, model and version."""
    places = np.flatnonzero(records.entries["model"])
    owners = records.owners[places]
    same = np.zeros(len(places) + 1, bool)
    same[1:-1] = owners[1:] == owners[:-1]
    places = places[same[1:] | same[:-1]]
    entries = records.entries.take(places)
    parts = entries["name"].view(np.int64), entries["model"], records.owners[places]
    order = np.lexsort(parts)
    changes = np.logical_or.reduce([np.diff(part[order], prepend=-1) != 0 for part in parts])
    return places[order], changes.cumsum()


def _reach(records: Records, rules: Rules) -> Ints:
    """How long after each prediction a label may be seen and serve it."""
    reach = np.full(len(records.owners), 2 * rules.patience + LONGEST_HOLD)
    places, series = _series(records)
    again, seen = np.flatnonzero(series[1:] == series[:-1]), records.entries["seen"][places]
    until_next = (seen[again + 1] - seen[again]).clip(2 * rules.patience, reach[:1])
    reach[places[again]] = until_next
    return reach


def _candidates(records: Records, rules: Rules) -> tuple[Ints, Ints]:
    """Each prediction beside each label of its id."""
    is_label, owners = records.entries["model"] == LABEL, records.owners
    ours, theirs = np.flatnonzero(~is_label), np.flatnonzero(is_label)
    each = np.bincount(owners[theirs], minlength=owners[-1] + 1 if len(owners) else 0)
    counts = each[owners[ours]]
    starts = each.cumsum()[owners[ours]] - counts
    if counts.sum() > 4 * len(owners):  # some id recurs, so look only at the labels nearby
        order = owners + 1j * records.entries["seen"]
        starts = order[theirs].searchsorted(order[ours] - 1j * rules.patience)
        ends = order[theirs].searchsorted(order[ours] + 1j * _reach(records, rules)[ours], "right")
        counts = ends - starts
    of_prediction, of_label = spans(starts, counts)
    return ours[of_prediction], theirs[of_label]
