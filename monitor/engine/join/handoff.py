"""What passes between the join and the models. Neither knows more of the other than this."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch, Keys
from monitor.engine.join.holds import Hold
from monitor.engine.join.label_matches import LabelMatches, Opinions
from monitor.engine.join.shadows import Ranks, Shadowed
from monitor.engine.periods import Period
from monitor.engine.tally import Tally
from monitor.stats.arrays import Ints, Mask, Rows

# NO_LABEL stands in every field where a prediction has none.
CHOSEN_LABEL = np.dtype(
    [("label", "i1"), ("delay_range", "i1"), ("source", "<i4"), ("delay", "<i8")]
)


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


class Choices(NamedTuple):
    """How some of a model's waiting predictions would be counted, as things stand."""

    rows: Ints  # in its queue
    labels: Rows  # for each of them a CHOSEN_LABEL, with a column for each wait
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
