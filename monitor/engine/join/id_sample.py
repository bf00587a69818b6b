"""Remembers a sample of ids for good, to tell why labels find no prediction.

A model's n-th prediction is in the sample with a chance of 2,000 in n, by its id's hash. So the
sample grows only with the logarithm of the traffic.
"""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Keys
from monitor.engine.storage import Changes, Store, decode, encode
from monitor.stats.arrays import Ints, Mask, Rows

_ALL_UP_TO = 2000
_FOLDER = b"recall/"


class WhyUnmatched(IntEnum):
    """Why a label served nobody."""

    NONE = 0  # it served
    NOT_SAMPLED = 1
    UNKNOWN_ID = 2
    TOO_LATE = 3
    REPEATED = 4


class Step(IntEnum):
    PREDICTION = 0
    MATCH = 1
    STRAY = 2


EVENT = np.dtype(
    [
        ("place", "<i8"),
        ("step", "i1"),
        ("id", "<u8", 2),
        ("model", "<i8"),
        ("time", "<i8"),
        ("spelling", "<i8"),
        ("is_sure", "?"),  # a stray whose id would be in the sample if it had been scored
    ]
)


class Trace(Struct, array_like=True, gc=False):
    scored: dict[int, int] = field(default_factory=dict)  # by model, when it last did
    spelling: int | None = None  # of its latest label


class SampledLabel(Struct, gc=False):
    """A label that told something new of a prediction in the sample."""

    place: int
    model: int
    delay: int  # if it came too late to find it, and else 0


def is_sampled(keys: Keys, numbers: Ints) -> Mask:
    return np.less(keys[:, 1] * (numbers + 1.0), _ALL_UP_TO * 2.0**64)


def filled(strays: Rows, last: int) -> Rows:
    """A label that is not in the sample takes the cause of the last one that was."""
    known = np.append(last, strays)
    places = np.where(known != WhyUnmatched.NOT_SAMPLED, np.arange(len(known)), 0)
    return known[np.maximum.accumulate(places)][1:]


class IdSample:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: dict[bytes, Trace] = {}

    def follow(self, events: Rows, strays: Rows, has_cause: bool) -> Iterator[SampledLabel]:
        """Go through events in order, and set the cause of each stray, by its place."""
        events = events[np.lexsort((events["step"], events["place"]))]
        names = [
            _FOLDER + id for id in np.ascontiguousarray(events["id"]).view("V16").ravel().tolist()
        ]
        facts = events[["place", "step", "model", "time", "spelling", "is_sure"]].tolist()
        predicted, strayed = int(Step.PREDICTION), int(Step.STRAY)  # enums are slow to compare
        for name, stored, fact in zip(names, self._store.read(names), facts, strict=True):
            place, step, model, time, spelling, is_sure = fact
            trace, is_stray = self._unsaved.get(name), step == strayed
            if trace is None and stored:
                trace = decode(stored, Trace)
            if trace is None and is_stray and not is_sure:
                continue
            trace = self._unsaved[name] = trace or Trace()
            if step == predicted:
                trace.scored[model] = time
                continue
            is_news, trace.spelling = trace.spelling != spelling, spelling
            if is_stray and (is_sure or not has_cause):
                cause = WhyUnmatched.TOO_LATE if trace.scored else WhyUnmatched.UNKNOWN_ID
                strays[place], has_cause = cause if is_news else WhyUnmatched.REPEATED, True
            for serial, scored in trace.scored.items() if is_news else ():
                if is_stray or serial == model:
                    yield SampledLabel(place, serial, (time - scored) * is_stray)

    def save(self, changes: Changes) -> None:
        changes.update({name: encode(trace) for name, trace in self._unsaved.items()})
        self._unsaved = {}
