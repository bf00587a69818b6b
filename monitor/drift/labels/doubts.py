"""The periods in which labels were missing, and what that did to the AUC."""

from typing import NamedTuple

import numpy as np

from monitor.drift.drop import angle, auc_at
from monitor.stats.arrays import Floats, Ints

_ERROR = 0.2  # of an effect. The drop test allows for so much, always in the model's favour.


class Doubt(NamedTuple):
    """The predictions of a period, and the effect of their missing labels on the AUC."""

    start: int
    end: int
    effect: float


Doubts = tuple[Doubt, ...]  # in order, and with no overlap


def ended_at(doubts: Doubts, time: int) -> Doubts:
    return tuple(each._replace(end=min(each.end, time)) for each in doubts if each.start < time)


def effects_at(doubts: Doubts, times: Ints) -> Floats:
    """The times must be in order."""
    effects = np.zeros(len(times))
    for start, end, effect in doubts:
        if len(times) and start <= times[-1] and times[0] < end:
            effects[times.searchsorted(start) : times.searchsorted(end)] = effect
    return effects


class LabelExcuses(NamedTuple):
    """What the drop test is to make of some doubts, as `detector.Excuses` asks."""

    doubts: Doubts
    may_raise: bool  # False for a segment, whose own labels may not be the missing ones

    def touch(self, began: int, ended: int) -> bool:
        return any(start <= ended and began < end for start, end, _ in reversed(self.doubts))

    def rise(self, began: int, ended: int, level: float) -> float:
        effect = 0.0
        for start, end, own in self.doubts:
            if start <= ended and began < end:
                effect += own * (min(end, ended + 1) - max(start, began)) / (ended + 1 - began)
        effect -= _ERROR * abs(effect)
        if not effect or (effect > 0 and not self.may_raise):
            return 0.0
        return angle(auc_at(level) + effect) - level
