"""What passes between the join and the models. Neither knows more of the other than this."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch, Keys
from monitor.engine.join.holds import Hold
from monitor.engine.join.label_matches import LabelMatches, Opinions
from monitor.engine.join.shadows import Ranks, Shadowed
from monitor.engine.periods import Period
from monitor.engine.rows import NO_LABEL
from monitor.engine.tally import Tally
from monitor.stats.arrays import Ints, Mask


class Repeats(NamedTuple):
    """Predictions that do not count, since their id has one already."""

    seen: Ints
    has_other_score: Mask


class ModelEvents(NamedTuple):
    """What one batch brings one model."""

    batch: Batch
    places: Ints  # of its predictions that count, and of its rows that came already joined
    sources: Sequence[str]  # The labels name theirs by its place here.
    labels: LabelMatches | None
    opinions: Opinions | None
    repeats: Repeats | None


class JoinPolicy(NamedTuple):
    """What the join needs to know of a model in order to choose its labels."""

    holds: Sequence[Hold]
    ranks: Ranks


JoinPolicies = Mapping[int, JoinPolicy]  # by the model's serial


class ChosenLabels(NamedTuple):
    """Each has a row for a prediction and a column for a wait, with NO_LABEL where none counts."""

    classes: Ints
    sources: Ints
    delays: Ints

    @classmethod
    def none(cls, predictions: int, waits: int) -> "ChosenLabels":
        return cls._make(np.full((len(cls._fields), predictions, waits), NO_LABEL))

    def at(self, places: Ints) -> "ChosenLabels":
        if len(places) == len(self.classes):
            return self
        return ChosenLabels._make(column.take(places, axis=0) for column in self)


class Choices(NamedTuple):
    """How some of a model's waiting predictions would be counted, as things stand."""

    rows: Ints  # in its queue
    labels: ChosenLabels
    shadowed: Shadowed | None
    sources: Sequence[str]


class Decided(NamedTuple):
    """What one batch has changed. Each part goes by the serial of its model."""

    choices: dict[int, Choices]
    last_unreadable: dict[int, int]  # when its id last had a label that only other models can read
    sampled: list[tuple[int, int, int]]  # a serial, a time, and the label's delay if it expired


class JoinFacts(NamedTuple):
    """What a model may read of the join when its predictions fall due."""

    choose_again: Callable[[int, JoinPolicy, int, Keys], Choices]  # for rows from before a restart
    sources: Sequence[str]
    unmatched_times: list[Period]  # of the labels that found no prediction
    overtaken: Tally  # labels that came too far behind the watermark to find one
