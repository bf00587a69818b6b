"""What a batch's labels meant to the predictions that they served."""

from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch, Kind, Stamp
from monitor.engine.join.matching import FOR_EVERY_MODEL, Classes, Matches, RuleTables, expired
from monitor.engine.join.records import OLD
from monitor.engine.rows import NO_LABEL
from monitor.stats.arrays import Floats, Ints, Mask, Rows, steps


class LabelMatches(NamedTuple):
    """Labels that have met a prediction, in the order of the batch.

    Of the labels that were seen before their prediction, only the last is here.
    """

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
    expired: Mask
    inexcusable: Mask
    pace: Floats  # of the join so far, in events a microsecond
    guessed: Mask  # the label's time is not known

    @property
    def news(self) -> Mask:
        return np.not_equal(self.before, self.classes)

    def once_each(self) -> "LabelMatches":
        """A label that serves many scorings stands for its oldest, with the row of its latest."""
        near = self.at(np.flatnonzero(~self.expired))
        is_first = steps(near.places, -1) > 0
        return near.at(np.flatnonzero(is_first))._replace(rows=near.rows[np.roll(is_first, -1)])

    def at(self, places: Ints) -> "LabelMatches":
        return (
            self if len(places) == len(self.places) else LabelMatches._make(c[places] for c in self)
        )


def label_matches_of(
    batch: Batch, entries: Rows, places: Ints, matches: Matches, rules: RuleTables, paces: Floats
) -> LabelMatches:
    """`places` has each entry's place in the batch, or OLD. `paces` go by place."""
    matches = matches.where(matches.classes != NO_LABEL)
    has_predecessor, is_outdone = np.zeros((2, len(matches.classes)), bool)
    has_predecessor[1:] = matches.predictions[1:] == matches.predictions[:-1]
    # A label from longer ago may have been forgotten, and so must make no difference.
    has_predecessor[1:] &= np.diff(matches.waited) <= 2 * rules.longest_of_all
    is_early = matches.labels < matches.predictions
    is_outdone[:-1] = has_predecessor[1:] & is_early[1:]
    before = np.where(has_predecessor & ~is_early, np.roll(matches.classes, 1), NO_LABEL)
    booked = np.flatnonzero(~is_outdone)

    last = np.maximum(matches.predictions, matches.labels)[booked]
    new = np.flatnonzero(places[last] != OLD)
    # By place and then by match, in one sort of plain integers.
    bits = len(last).bit_length()
    new = np.sort(places[last[new]] << bits | new) & ((1 << bits) - 1)
    last, booked = last[new], booked[new]
    is_guessed = (batch.stamp == Stamp.GUESSED) & (batch.kind == Kind.LABEL)
    return LabelMatches(
        places=places[last],
        models=matches.models[booked],
        rows=entries["row"][matches.predictions[booked]],
        sources=entries["row"][matches.labels[booked]],
        classes=matches.classes[booked],
        before=before[booked],
        seen=entries["seen"][last],
        predicted=entries["time"][matches.predictions[booked]],
        delays=matches.delays[booked],
        waited=matches.waited[booked],
        expired=expired(matches, rules)[booked],
        inexcusable=matches.inexcusable[booked],
        pace=paces[places[last]],
        guessed=is_guessed[places[last]],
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
    """`places` has each entry's place in the batch, or OLD."""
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
    return opinions.at(np.flatnonzero(places[last] != OLD))
