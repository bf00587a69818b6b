"""Holds, which keep a model's predictions past their deadlines. The join is told of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.engine.settings import LONGEST_HOLD
from monitor.stats.arrays import Ints, Mask

_MOST_HELD = 50_000_000  # events of all models, since the index forgets none during a hold


class Hold(NamedTuple):
    """Keeps predictions uncounted while their labels are overdue."""

    first: int  # The predictions that were seen from this time on are held.
    until: int
    bound: int  # No prediction is held for longer than this.


def longest_hold(pace: float) -> int:
    """The bound is halved until the events of so long fit. `pace` is in events a microsecond."""
    return LONGEST_HOLD >> int(pace * LONGEST_HOLD / _MOST_HELD).bit_length()


def held(holds: Sequence[Hold], predicted: Ints, now: Ints, wait: int) -> Mask:
    """Whether predictions that were seen at some times are still held at others."""
    found = np.zeros(len(now), bool)
    for first, until, bound in holds:
        found |= (predicted >= first) & (now <= until) & (now <= predicted + wait + bound)
    return found


def due_before(holds: Sequence[Hold], now: int, wait: int) -> int:
    """The model's own watermark: the predictions that were seen before it are to be counted."""
    standing = (max(first, now - wait - bound) for first, until, bound in holds if now <= until)
    return min([now - wait, *standing])


def counted_at(holds: Sequence[Hold], predicted: int, wait: int) -> int:
    """The deadline of a prediction, or the end of its hold."""
    ends = (
        min(until, predicted + wait + bound) for first, until, bound in holds if first <= predicted
    )
    return max([predicted + wait, *ends])
