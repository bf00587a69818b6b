"""What a batch's labels meant to the predictions that they served."""

from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch, Kind, Stamp
from monitor.engine.join.matching import Classes, Matches, Rules, far
from monitor.engine.rows import NO_LABEL
from monitor.stats.arrays import Floats, Ints, Mask, Rows


class Labelling(NamedTuple):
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
    further: Ints  # how many labels beyond its prediction's first it stands for
    changes: Ints  # and how many of those contradicted the one before

    @property
    def news(self) -> Mask:
        return np.not_equal(self.before, self.classes)

    def at(self, places: Ints) -> "Labelling":
        return self if len(places) == len(self.places) else Labelling._make(c[places] for c in self)


def labelling_of(
    batch: Batch, entries: Rows, places: Ints, matches: Matches, rules: Rules, paces: Floats
) -> Labelling:
    """`places` has each entry's place in the batch, or -1 for an old one. `paces` go by place."""
    matches = matches.where(matches.classes != NO_LABEL)
    further, changes, outdone = np.zeros((3, len(matches.classes)), bool)
    further[1:] = matches.predictions[1:] == matches.predictions[:-1]
    further[1:] &= np.diff(matches.waited) <= 2 * rules.patience  # or it may have been forgotten
    changes[1:] = further[1:] & (matches.classes[1:] != matches.classes[:-1])
    outdone[:-1] = further[1:] & (matches.labels[1:] < matches.predictions[1:])
    is_early = matches.labels < matches.predictions
    before = np.where(further & ~is_early, np.roll(matches.classes, 1), NO_LABEL)
    booked = np.flatnonzero(~outdone)
    counts = [np.diff(mask.cumsum()[booked], prepend=0) for mask in (further, changes)]

    last = np.maximum(matches.predictions, matches.labels)[booked]
    new = np.flatnonzero(places[last] >= 0)
    # By place and then by match, in one sort of plain integers.
    bits = len(last).bit_length()
    new = np.sort(places[last[new]] << bits | new) & ((1 << bits) - 1)
    last, booked = last[new], booked[new]
    models, delays, waited = matches.models[booked], matches.delays[booked], matches.waited[booked]
    return Labelling(
        places[last],
        models,
        entries["row"][matches.predictions[booked]],
        entries["row"][matches.labels[booked]],
        matches.classes[booked],
        before[booked],
        entries["seen"][last],
        entries["time"][matches.predictions[booked]],
        delays,
        waited,
        far(delays, waited, rules.longest[models], rules.patience),
        matches.past_wait[booked],
        paces[places[last]],
        ((batch.stamp == Stamp.GUESSED) & (batch.kind == Kind.LABEL))[places[last]],
        *(count[new] for count in counts),
    )
