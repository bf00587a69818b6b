"""The source's part of a checkpoint, which is saved in the same write as the engine's state."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from monitor.engine.batch import Feed, Kind
from monitor.engine.storage import Changes, Store, decode, encode
from monitor.sources.kafka.poll import Partition, Position
from monitor.sources.watermark import LatenessLearner
from monitor.stats.arrays import how_many

_POSITIONS, _TIMINGS = b"positions", b"timings"
_RECENT_MESSAGES = 100_000


class Density(Struct):
    """How many events of each feed the recent messages held, which sizes a loss."""

    messages: float = 0
    events: dict[Feed, float] = field(default_factory=dict)

    def note(self, messages: int, kinds: NDArray[np.int8]) -> None:
        kept = (1 - 1 / _RECENT_MESSAGES) ** messages
        self.messages = self.messages * kept + messages
        of_feed = {Feed.PREDICTIONS: kinds <= Kind.JOINED, Feed.LABELS: kinds == Kind.LABEL}
        for feed, rows in of_feed.items():
            self.events[feed] = self.events.get(feed, 0) * kept + how_many(rows)


class Timing(Struct):
    """What a partition's records before its position have shown."""

    arrival: int = 0
    learner: LatenessLearner = field(default_factory=LatenessLearner)
    density: Density = field(default_factory=Density)


class Timings(Struct):
    """What the merge has learned about time, which a restart must not forget."""

    partitions: dict[Partition, Timing] = field(default_factory=dict)
    # Until the first catching up: events from before the first message are history, and not late.
    history_until: int = 0
    proven_time: int = 0  # This is the latest wall time that was believed.


def load_positions(store: Store) -> dict[Partition, Position]:
    [stored] = store.read([_POSITIONS])
    return dict(decode(stored, list[tuple[Partition, Position]])) if stored else {}


def position_changes(positions: Mapping[Partition, Position]) -> Changes:
    return {_POSITIONS: encode(list(positions.items()))}


def load_timings(store: Store) -> Timings:
    [stored] = store.read([_TIMINGS])
    return decode(stored, Timings) if stored else Timings()


def timing_changes(timings: Timings) -> Changes:
    return {_TIMINGS: encode(timings)}
