"""Remembers a sample of ids for good, to tell why labels find no prediction.

A model's n-th prediction is in the sample with a chance of 2,000 in n, by its id's hash. So the
sample grows only with the logarithm of the traffic. Hundreds of young models would still put
nearly every id into it, so among much other traffic a model's first 20,000 get down to one in ten.
"""

from enum import IntEnum

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Keys
from monitor.engine.storage import Changes, Storage, decode, encode
from monitor.stats.arrays import Ints, Mask, Rows

_ALL_UP_TO = 2000
_THINNED = 10
_FOLDER = b"recall/"


class WhyUnmatched(IntEnum):
    """Why a label served nobody."""

    NONE = 0  # The label did serve.
    NOT_SAMPLED = 1
    UNKNOWN_ID = 2
    TOO_LATE = 3
    REPEATED = 4


class Step(IntEnum):
    PREDICTION = 0
    MATCH = 1
    UNMATCHED = 2


EVENT = np.dtype(
    [
        ("place", "<i8"),
        ("step", "i1"),
        ("id", "<u8", 2),
        ("model", "<i8"),
        ("time", "<i8"),
        ("spelling", "<i8"),
        ("is_sure", "?"),  # The id would be in the sample if it had been scored.
    ]
)


class Trace(Struct, array_like=True, gc=False):
    scored: dict[int, int] = field(default_factory=dict)  # by model, when it was last scored
    spelling: int | None = None  # of its latest label


class SampledLabel(Struct, gc=False):
    """A label that told something new of a prediction in the sample."""

    place: int
    model: int
    delay: int  # or 0 unless the prediction had been forgotten


def is_sampled(keys: Keys, numbers: Ints, events: Ints | int = 0) -> Mask:
    """`numbers` are among their models' predictions, and `events` among those of all models."""
    numbers = np.maximum(numbers, np.minimum(events // _THINNED, _THINNED * _ALL_UP_TO))
    return np.less(keys[:, 1] * (numbers + 1.0), _ALL_UP_TO * 2.0**64)


def filled(causes: Rows, last: int) -> Rows:
    """A label that is not in the sample takes the cause of the last one that was."""
    known = np.append(last, causes)
    places = np.where(known != WhyUnmatched.NOT_SAMPLED, np.arange(len(known)), 0)
    return known[np.maximum.accumulate(places)][1:]


class IdSample:
    """Keeps a trace of each sampled id for good, long after the join has forgotten it."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._unsaved: dict[bytes, Trace] = {}

    def follow(self, events: Rows, causes: Rows, has_cause: bool) -> list[SampledLabel]:
        """Go through events in order, and set `causes` at the place of each unmatched label."""
        self._storage.track(_FOLDER.decode(), self)
        events, found = events[np.lexsort((events["step"], events["place"]))], []
        ids = np.ascontiguousarray(events["id"]).view("V16").ravel().tolist()
        names = [_FOLDER + id for id in ids]
        rows = events[["place", "step", "model", "time", "spelling", "is_sure"]].tolist()
        predicted, unmatched = int(Step.PREDICTION), int(Step.UNMATCHED)  # Enums compare slowly.
        for name, stored, row in zip(names, self._storage.read(names), rows, strict=True):
            place, step, model, time, spelling, is_sure = row
            trace, is_unmatched = self._unsaved.get(name), step == unmatched
            if trace is None and stored:
                trace = decode(stored, Trace)
            if trace is None and is_unmatched and not is_sure:
                continue
            trace = self._unsaved[name] = trace or Trace()
            if step == predicted:
                trace.scored[model] = time
                continue
            is_news, trace.spelling = trace.spelling != spelling, spelling
            if is_unmatched and (is_sure or not has_cause):
                cause = WhyUnmatched.TOO_LATE if trace.scored else WhyUnmatched.UNKNOWN_ID
                causes[place], has_cause = cause if is_news else WhyUnmatched.REPEATED, True
            if is_news and is_unmatched:
                found += [SampledLabel(place, n, time - at) for n, at in trace.scored.items()]
            elif is_news and model in trace.scored:
                found.append(SampledLabel(place, model, 0))
        return found

    def save(self, changes: Changes) -> None:
        changes.update({name: encode(trace) for name, trace in self._unsaved.items()})
        self._unsaved = {}
