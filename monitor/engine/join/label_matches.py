"""What a batch's labels meant to the predictions that they served."""

from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch, Kind, Stamp
from monitor.engine.join.matching import FOR_EVERY_MODEL, Classes, Matches, RuleTables, far
from monitor.engine.rows import NO_LABEL
from monitor.stats.arrays import Floats, Ints, Mask, Rows, steps


class LabelMatches(NamedTuple):
    """In the order of the batch. Of the labels seen before their prediction, only the last."""

    places: Ints  # in the batch, of whichever came last
    models: Ints
    rows: Ints  # of the predictions, in their queues
    sources: Ints
    classes: Classes
    before: Classes  # what the prediction's last label had said
    seen: Ints
    predicted: Ints  # the prediction's time
    delays: Ints
    waited: Ints
    far: Mask
    past_wait: Mask
    pace: Floats  # of the join so far, in events a microsecond
    guessed: Mask  # the label's time is not known

    @property
    def news(self) -> Mask:
        return np.not_equal(self.before, self.classes)

    def once_each(self) -> "LabelMatches":
        """A label that serves many scorings stands for its oldest, with the row of its latest."""
        near = self.at(np.flatnonzero(~self.far))
        is_first = steps(near.places, -1) > 0
        return near.at(np.flatnonzero(is_first))._replace(rows=near.rows[np.roll(is_first, -1)])

    def at(self, places: Ints) -> "LabelMatches":
        return (
            self if len(places) == len(self.places) else LabelMatches._make(c[places] for c in self)
        )


def label_matches_of(
    batch: Batch, entries: Rows, places: Ints, matches: Matches, rules: RuleTables, paces: Floats
) -> LabelMatches:
    """`places` has each entry's place in the batch, or -1 for an old one. `paces` go by place."""
    matches = matches.where(matches.classes != NO_LABEL)
    further, outdone = np.zeros((2, len(matches.classes)), bool)
    further[1:] = matches.predictions[1:] == matches.predictions[:-1]
    further[1:] &= np.diff(matches.waited) <= 2 * rules.patience  # or it may have been forgotten
    outdone[:-1] = further[1:] & (matches.labels[1:] < matches.predictions[1:])
    is_early = matches.labels < matches.predictions
    before = np.where(further & ~is_early, np.roll(matches.classes, 1), NO_LABEL)
    booked = np.flatnonzero(~outdone)

    last = np.maximum(matches.predictions, matches.labels)[booked]
    new = np.flatnonzero(places[last] >= 0)
    # By place and then by match, in one sort of plain integers.
    bits = len(last).bit_length()
    new = np.sort(places[last[new]] << bits | new) & ((1 << bits) - 1)
    last, booked = last[new], booked[new]
    return LabelMatches(
        places[last],
        matches.models[booked],
        entries["row"][matches.predictions[booked]],
        entries["row"][matches.labels[booked]],
        matches.classes[booked],
        before[booked],
        entries["seen"][last],
        entries["time"][matches.predictions[booked]],
        matches.delays[booked],
        matches.waited[booked],
        far(matches, rules)[booked],
        matches.past_wait[booked],
        paces[places[last]],
        ((batch.stamp == Stamp.GUESSED) & (batch.kind == Kind.LABEL))[places[last]],
    )


class Opinions(NamedTuple):
    """The labels that a batch has matched, each beside its prediction's label before."""

    models: Ints
    seen: Ints
    sources: Ints
    positive: Mask
    earlier_sources: Ints  # NO_LABEL if there was none, or if either label names its model
    was_positive: Mask

    def at(self, places: Ints) -> "Opinions":
        return self if len(places) == len(self.seen) else Opinions._make(c[places] for c in self)


def opinions_of(entries: Rows, places: Ints, matches: Matches, rules: RuleTables) -> Opinions:
    """`places` has each entry's place in the batch, or -1 for an old one."""
    in_time = np.maximum(matches.delays, matches.waited) <= rules.longest[matches.models]
    matches = matches.where(in_time & (matches.classes != NO_LABEL))
    sources, positive = entries["row"][matches.labels], matches.classes > 0
    for_all = entries["name"][matches.labels] == FOR_EVERY_MODEL
    follows = (steps(matches.predictions, -1) == 0) & for_all & np.roll(for_all, 1)
    earlier_sources = np.where(follows, np.roll(sources, 1), NO_LABEL)
    last = np.maximum(matches.predictions, matches.labels)
    seen = entries["seen"][last]
    opinions = Opinions(
        matches.models, seen, sources, positive, earlier_sources, np.roll(positive, 1)
    )
    return opinions.at(np.flatnonzero(places[last] >= 0))
