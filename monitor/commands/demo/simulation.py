"""A fraud model that works, breaks and recovers, over and over. Its labels come late."""

import heapq
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

from monitor.engine.batch import Feed
from monitor.timespan import SECOND

HEALTHY_AUC, BROKEN_AUC = 0.86, 0.68
_POSITIVE_RATE = 0.2
_LABELLED = 0.97
_COUNTRIES = ("DE", "FR", "US", "US")


@dataclass(frozen=True)
class Script:
    """The pace of a simulation, and when in each cycle its model breaks and recovers."""

    per_second: int
    slowest_label: int
    breaks_at: int
    recovers_at: int
    repeats_at: int


class SimulatedMessage(NamedTuple):
    time: int
    feed: Feed
    value: dict[str, Any]


class Simulation:
    """Makes the predictions of a script, and their labels, as the messages of two feeds."""

    def __init__(self, script: Script, start: int, seed: int | None = None) -> None:
        self._script = script
        self._start = start
        self._random = random.Random(seed)
        self._predictions = 0
        self._labels: list[tuple[int, str, int]] = []

    def is_broken(self, time: int) -> bool:
        script = self._script
        return script.breaks_at <= (time - self._start) % script.repeats_at < script.recovers_at

    def until(self, end: int) -> Iterator[SimulatedMessage]:
        """The messages before `end` that have not been given yet, in time order."""
        while True:
            time = self._start + self._predictions * SECOND // self._script.per_second
            while self._labels and self._labels[0][0] < min(time, end):
                due, id, label = heapq.heappop(self._labels)
                yield SimulatedMessage(due, Feed.LABELS, {"id": id, "label": label})
            if time >= end:
                return
            yield SimulatedMessage(time, Feed.PREDICTIONS, self._predict(time))

    def _predict(self, time: int) -> dict[str, Any]:
        chance = self._random
        self._predictions += 1
        id, positive = f"{chance.getrandbits(64):016x}", chance.random() < _POSITIVE_RATE
        # The model trusts its healthy separation, so its scores are calibrated until it breaks.
        believed = _separation(HEALTHY_AUC)
        actual = _separation(BROKEN_AUC) if self.is_broken(time) else believed
        signal = chance.gauss(actual * (positive - _POSITIVE_RATE) + believed * _POSITIVE_RATE)
        log_odds = believed * (signal - believed / 2) + math.log(
            _POSITIVE_RATE / (1 - _POSITIVE_RATE)
        )
        if chance.random() < _LABELLED:
            # Fraud is reported sooner than the rest is cleared.
            delay = self._script.slowest_label * chance.uniform(0.05, 0.5 if positive else 1)
            heapq.heappush(self._labels, (time + int(delay), id, int(positive)))
        return {
            "id": id,
            "score": round(1 / (1 + math.exp(-log_odds)), 6),
            "model": "fraud",
            "version": "7",
            "country": chance.choice(_COUNTRIES),
        }


def _separation(auc: float) -> float:
    """The distance between two unit normal distributions that gives this AUC."""
    return math.sqrt(2) * NormalDist().inv_cdf(auc)
