"""The counting rule: which predictions stand, and which label each is counted with.

Everything follows from the times in an id's record. So the answer is the same when a label comes,
at the deadline, or after a restart.

Under `repeats: each`, a redelivery has the same score, and a time within a minute of the first, or
within a thousandth of the wait if that is shorter.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.engine.batch import EVERY_MODEL, name_hash
from monitor.engine.join.records import LABEL, Records, spans
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import LONGEST_HOLD, ModelRules
from monitor.stats.arrays import Ints, Mask, Rows, how_many, steps
from monitor.timespan import MINUTE

Classes = NDArray[np.int16]

MOST_PER_ID = 1000  # predictions, and labels, that one id may have at a time
MOST_SCORINGS = 5000  # the same, of predictions under `repeats: each`
FOR_EVERY_MODEL = name_hash(EVERY_MODEL)


class RuleTables(NamedTuple):
    """Tables with a row for each model's serial. A model that is gone has a wait of -1."""

    names: NDArray[np.uint64]
    waits: Ints  # a column for each of its horizons
    longest: Ints
    each: Mask  # Every scoring of an id counts.
    repeat_within: Ints  # For so long after a prediction, another of its series is a repeat.
    classes: Classes  # a column for each spelling of a label
    longest_of_all: int  # For so long a label is kept for predictions to come.


class Matches(NamedTuple):
    """Each label with each prediction that it serves, by prediction and then in the order seen."""

    predictions: Ints  # places among the entries
    labels: Ints
    models: Ints
    classes: Classes  # NO_LABEL where the model cannot read the label
    delays: Ints  # by their own times
    waited: Ints  # by the watermark
    inexcusable: Mask  # The label is past the wait by a time that says when it became known.
    excused: Mask  # late, but for a prediction that was held for it

    def where(self, chosen: Mask) -> "Matches":
        places = np.flatnonzero(chosen)
        return self if len(places) == len(chosen) else Matches._make(c[places] for c in self)


def rules_of(
    models: dict[int, tuple[str, ModelRules]],
    spellings: list[str],
    longest_of_all: int,
    timed: bool,
) -> RuleTables:
    size = max(models, default=0) + 1
    names, longest, each = np.zeros(size, np.uint64), np.full(size, -1), np.zeros(size, bool)
    waits = np.full((size, max((len(rules.waits) for _, rules in models.values()), default=0)), -1)
    classes = np.full((size, len(spellings)), NO_LABEL, np.int16)
    for serial, (name, rules) in models.items():
        names[serial], longest[serial] = name_hash(name), rules.longest_wait
        each[serial] = rules.counts_each
        waits[serial, : len(rules.waits)] = [wait.micros for wait in rules.waits]
        classes[serial] = [rules.labels.get(spelling, NO_LABEL) for spelling in spellings]
    # A message that is sent again may get a new timestamp, but soon after the first.
    resent_within = np.minimum(longest // 1000, MINUTE if timed else 0)
    repeat_within = np.where(each, resent_within, longest).clip(0)
    return RuleTables(names, waits, longest, each, repeat_within, classes, longest_of_all)


def repeats(records: Records, rules: RuleTables) -> tuple[Ints, Ints]:
    """The predictions that repeat the last one that stood, and that one.

    Only predictions of the same model and version are compared, and where every scoring counts,
    only those with the same score.
    """
    places, series = _series(records, by_score=rules.each)
    if not len(places):
        return places, places
    entries = records.entries.take(places)
    times = np.maximum.accumulate(_by_group(series, entries["time"] - entries["time"].min()))
    following = times.searchsorted(times + 1j * rules.repeat_within[entries["model"]], "right")
    firsts = np.diff(series, prepend=-1, append=-1) != 0
    stands, latest = np.zeros(len(places), bool), np.flatnonzero(firsts[:-1])
    while len(latest):
        stands[latest] = True
        latest = following[latest]
        latest = latest[~firsts[latest]]
    return places[~stands], places[stands][stands.cumsum()[~stands] - 1]


def crowding(records: Records, standing: Mask, rules: RuleTables) -> Ints:
    """The predictions for which their id has no room."""
    if not how_many(records.owners[MOST_PER_ID:] == records.owners[:-MOST_PER_ID]):
        return np.empty(0, np.int64)
    models, seen, crowded = records.entries["model"], records.entries["seen"], []
    for each, most in ((False, MOST_PER_ID), (True, MOST_SCORINGS)):
        places = np.flatnonzero(standing & (models != LABEL) & (rules.each[models] == each))
        later, earlier = places[most:], places[:-most]
        same_id = records.owners[later] == records.owners[earlier]
        later, earlier = later[same_id], earlier[same_id]
        crowded.append(later[seen[later] - seen[earlier] <= 2 * rules.longest_of_all])
    return np.concatenate(crowded)


def recurring(records: Records, rules: RuleTables) -> Ints:
    """The predictions that must not take an earlier label, which would be their predecessor's."""
    places, series = _series(records)
    entries = records.entries.take(places)
    soon = np.diff(entries["time"]) <= 2 * rules.longest[entries["model"][1:]]
    return places[1 + np.flatnonzero(soon & (series[1:] == series[:-1]))]


def match(records: Records, rules: RuleTables) -> Matches:
    """The records must hold no repeats. Some matches may be `expired`."""
    ours, theirs = _candidates(records, rules)
    prediction, label = records.entries.take(ours), records.entries.take(theirs)
    models = prediction["model"].astype(np.int64)
    wait = rules.longest[models]
    delays, waited = label["time"] - prediction["time"], label["seen"] - prediction["seen"]
    is_for_model = (label["name"] == FOR_EVERY_MODEL) | (label["name"] == rules.names[models])
    is_too_early = (delays < -wait) | (waited < -rules.longest_of_all)
    is_past_any_hold = delays > 2 * wait + LONGEST_HOLD
    is_past_any_hold |= waited > 2 * rules.longest_of_all + LONGEST_HOLD
    is_for_scoring = np.where(
        rules.each[models], delays >= 0, _is_for_this_scoring(records, rules, ours, theirs)
    )
    # A hold can excuse only a label that was sent late, and not one that became known late.
    has_own_time = label["strict"] | (label["time"] < label["seen"])
    matches = Matches(
        predictions=ours,
        labels=theirs,
        models=models,
        classes=rules.classes[models, label["value"]],
        delays=delays,
        waited=waited,
        inexcusable=(delays > wait) & has_own_time,
        excused=np.zeros(len(ours), bool),
    )
    return matches.where(is_for_model & is_for_scoring & ~is_too_early & ~is_past_any_hold)


def _is_for_this_scoring(records: Records, rules: RuleTables, ours: Ints, theirs: Ints) -> Mask:
    """Where an id is scored again after the wait, each label is for the scoring before it."""
    time, seen = records.entries["time"], records.entries["seen"]
    is_for_it = np.ones(len(ours), bool)
    later = np.flatnonzero(records.entries["strict"][ours])  # These follow an earlier scoring.
    delays = time[theirs[later]] - time[ours[later]]
    is_for_it[later] = (delays > 0) | (delays == 0) & (theirs[later] > ours[later])
    places, series = _series(records)
    if len(places):
        again = np.flatnonzero(series[1:] == series[:-1])
        next_scoring = np.full(len(time), len(time))
        next_scoring[places[again]] = places[again + 1]
        following = next_scoring[ours]
        is_for_it &= (theirs < following) | (time[theirs] < time.take(following, mode="clip"))
        is_for_it &= seen[theirs] - seen[ours] <= _reach(records, rules)[ours]
    return is_for_it


def expired(matches: Matches, rules: RuleTables) -> Mask:
    """Whether labels are too late to mean anything to their predictions, unless those are held.

    Where every scoring counts, an outcome after the wait is not late, but one for later scorings.
    """
    reach = np.where(rules.each, rules.longest, 2 * rules.longest)
    return (matches.delays > reach[matches.models]) | (matches.waited > 2 * rules.longest_of_all)


def deciding(matches: Matches, rules: RuleTables) -> list[Ints]:
    """For each horizon, the matches that predictions are counted with.

    That is the latest label that is within the wait on either side, and came before the count.
    Only the longest wait holds predictions for labels that are overdue.
    """
    order = np.arange(len(matches.delays))
    same = matches.predictions[1:] == matches.predictions[:-1]
    if (same & (matches.delays[1:] < matches.delays[:-1])).any():
        order = np.lexsort((matches.delays, matches.predictions))
    distance = np.maximum(np.abs(matches.delays), matches.waited)
    is_readable = matches.classes != NO_LABEL
    found = []
    for waits in rules.waits.T:
        is_excused = matches.excused & (waits == rules.longest)[matches.models]
        counts = is_readable & ((distance <= waits[matches.models]) | is_excused)
        in_time = order[counts[order]]
        found.append(in_time[np.diff(matches.predictions[in_time], append=-1) != 0])
    return found


def _by_group(groups: Ints, times: Ints) -> Rows:
    """Keys that sort by group and then by time, as complex numbers do. Add 1j times a span."""
    return groups + 1j * times


def _series(records: Records, by_score: Mask | None = None) -> tuple[Ints, Ints]:
    """The predictions that share their id, each with a number for its id, model and version.

    `by_score` marks the models for which a series also has one score.
    """
    places = np.flatnonzero(records.entries["model"])
    owners = records.owners[places]
    same = np.zeros(len(places) + 1, bool)
    same[1:-1] = owners[1:] == owners[:-1]
    places = places[same[1:] | same[:-1]]
    entries = records.entries.take(places)
    parts = [entries["name"].view(np.int64), entries["model"], records.owners[places]]
    if by_score is not None and by_score.any():
        parts.append(np.where(by_score[entries["model"]], entries["value"].astype(np.int64), 0))
    order = np.lexsort(parts)
    changes = np.logical_or.reduce([np.diff(part[order], prepend=-1) != 0 for part in parts])
    return places[order], changes.cumsum()


def _reach(records: Records, rules: RuleTables) -> Ints:
    """How long after each prediction a label may be seen and serve it."""
    reach = np.full(len(records.owners), 2 * rules.longest_of_all + LONGEST_HOLD)
    places, series = _series(records)
    again, seen = np.flatnonzero(series[1:] == series[:-1]), records.entries["seen"][places]
    until_next = (seen[again + 1] - seen[again]).clip(2 * rules.longest_of_all, reach[:1])
    reach[places[again]] = until_next
    return reach


def _candidates(records: Records, rules: RuleTables) -> tuple[Ints, Ints]:
    """Each prediction beside each label of its id that could matter to it."""
    entries, owners = records.entries, records.owners
    is_label = entries["model"] == LABEL
    ours, theirs = np.flatnonzero(~is_label), np.flatnonzero(is_label)
    starts, counts = _labels_of_ids(owners, ours, theirs)
    if rules.each.any():
        # Each of many scorings beside each of many labels would be too much.
        in_order = rules.each[entries["model"][ours]] & (entries["time"] == entries["seen"])[ours]
        of_each = _news_after(records, ours[in_order], theirs)
        ours, starts, counts = ours[~in_order], starts[~in_order], counts[~in_order]
    if counts.sum() > 4 * len(owners):  # Some id recurs, so look only at the labels nearby.
        order = _by_group(owners, entries["seen"])
        starts = order[theirs].searchsorted(order[ours] - 1j * rules.longest_of_all)
        ends = order[theirs].searchsorted(order[ours] + 1j * _reach(records, rules)[ours], "right")
        counts = ends - starts
    of_prediction, of_label = spans(starts, counts)
    if not rules.each.any():
        return ours[of_prediction], theirs[of_label]
    pairs = [(ours[of_prediction], theirs[of_label]), *of_each]
    codes = np.sort(np.concatenate([first * len(owners) + second for first, second in pairs]))
    return np.divmod(codes[steps(codes, -1) > 0], max(len(owners), 1))


def _labels_of_ids(owners: Ints, ours: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    """For each prediction, where its id's labels start among `theirs`, and how many they are."""
    of_id = np.bincount(owners[theirs], minlength=owners[-1] + 1 if len(owners) else 0)
    counts = of_id[owners[ours]]
    return of_id.cumsum()[owners[ours]] - counts, counts


def _news_after(records: Records, ours: Ints, theirs: Ints) -> list[tuple[Ints, Ints]]:
    """Predictions beside the labels of their id, without most of those that repeat the last one.

    Such a label matters only to the scorings since that one, and to the latest before itself.
    """
    owners, labels = records.owners, records.entries.take(theirs)
    is_news = labels["time"] < labels["seen"]
    is_news[1:] |= is_news[:-1]
    for column in (owners[theirs], labels["value"], labels["name"], labels["row"]):
        is_news[1:] |= column[1:] != column[:-1]
    is_news[:1] = True
    of_prediction, of_news = spans(*_labels_of_ids(owners, ours, theirs[is_news]))
    found = [(ours[of_prediction], theirs[is_news][of_news])]
    if len(ours) and len(theirs):
        following = theirs.searchsorted(ours)
        for predictions, beside in (
            (ours, theirs.take(following, mode="clip")),
            (ours, theirs.take(following - 1, mode="clip")),  # a label of the same instant
            (ours.take(ours.searchsorted(theirs) - 1, mode="clip"), theirs),
        ):
            same_id = owners[predictions] == owners[beside]
            found.append((predictions[same_id], beside[same_id]))
    return found
