"""Says why a model got worse, from a sample of its rows that is finest for the latest."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.engine.log import PagedLog
from monitor.engine.rows import SliceKey, are_served, concat
from monitor.engine.snapshot import Cause
from monitor.engine.storage import Document, Extent
from monitor.stats.arrays import Floats, Ints, Mask, Rows
from monitor.stats.attribution import Attribution, SlicedPairs
from monitor.timespan import NEVER

_RING, _STRIDE, _LEVELS = 4000, 4, 8
_REFERENCE = 1500  # rows of the rarer class, from before the drop
_COLUMNS = "time", "label", "score", "weight", "slices"
_LEAST_SHARE, _MOST_NAMED, _MOST_RETIRED = 0.05, 10, 50


class Fall(NamedTuple):
    """What is to be explained: a figure of one column of scores that has fallen."""

    began: int
    column: int
    target: int
    baseline: float
    sample: Callable[[Mask, Floats, Floats, Ints], SlicedPairs] = SlicedPairs  # has the figure


class SampleState(Struct):
    layout: tuple[int, tuple[str, ...]] = 0, ()  # the columns of slices, and their fields
    rows: list[int] = field(default_factory=lambda: [0, 0])  # so far: the first class, the others
    rings: dict[int, Extent] = field(default_factory=dict)
    retired: dict[int, SliceKey] = field(default_factory=dict)  # the latest, whose rows may be here


class Causes:
    """Keeps a sample of a horizon's rows, and compares those of a drop with those before it.

    The first class and the others each have rings: of every row, of every fourth, and so on.
    """

    def __init__(
        self,
        owner: Document[Any],
        name: str,
        row: np.dtype[Any],
        fields: tuple[str, ...],
        state: SampleState,
    ) -> None:
        columns = [(column, row[column]) for column in _COLUMNS]
        self._dtype = np.dtype([*columns, ("healthy", "?")])
        self._name, self._fields, self._state = f"{name}/sample", fields, state
        self._owner = owner
        self._rings: dict[int, PagedLog] = {}
        layout = row["slices"].shape[0], fields
        if state.layout != layout:
            state.layout = layout
            self.clear()
        for number in state.rings:
            self._open(number)

    def add(self, rows: Rows, healthy: Mask) -> None:
        """Nothing is kept until a row has a version or a segment."""
        state, wanted = self._state, ~rows["biased"] & (rows["weight"] > 0) & are_served(rows)
        if not self._rings:
            if not rows["slices"].any():
                return
            wanted[: rows["slices"].any(axis=1).argmax()] = False
        for side, of_side in enumerate((rows["label"] == 0, rows["label"] != 0)):
            places, before = np.flatnonzero(wanted & of_side), state.rows[side]
            state.rows[side] += len(places)
            for level in range(_LEVELS):
                stride = _STRIDE**level
                own = places[-before % stride :: stride][-_RING:]
                if not len(own):
                    break
                self._extend(2 * level + side, rows.take(own), healthy[own])

    def note_retired(self, number: int, name: SliceKey) -> None:
        self._state.retired = dict([*self._state.retired.items(), (number, name)][-_MOST_RETIRED:])

    def clear(self) -> None:
        if self._state.rings:
            self._owner.storage.erase(self._name)
        self._state.rows, self._state.rings, self._rings = [0, 0], {}, {}

    def explain(self, fall: Fall, now: int, names: Mapping[int, SliceKey]) -> Cause:
        since = self._sample(fall.began, NEVER, fall)
        if not since:
            return Cause()
        # The drop may have begun a little before its estimated start.
        end = fall.began - (now - fall.began) // 2
        before = self._sample(self._reference_start(end), end, fall)
        found = Attribution(before, since, fall.baseline)
        if not found.drop > 0:
            return Cause(compared=True)
        names = {**self._state.retired, **names}
        columns = range(1, 1 + len(self._fields))
        shares = [*found.of_versions(), *(share for n in columns for share in found.of_values(n))]
        carriers = [
            (names[number].segment or f"version={names[number].version}", round(share, 2))
            for number, share in sorted(shares, key=lambda each: -each[1])
            if share >= _LEAST_SHARE and number in names
        ]
        mix = {self._fields[n - 1]: round(found.of_mix(n), 2) for n in columns if before}
        release = next((names[v].version for v in found.new_versions() if v in names), "")
        return Cause(carriers[:_MOST_NAMED], mix, release, compared=True)

    def _open(self, number: int) -> None:
        extent = self._state.rings.setdefault(number, Extent())
        self._rings[number] = PagedLog(self._owner, f"{self._name}/{number}", self._dtype, extent)

    def _extend(self, number: int, rows: Rows, healthy: Mask) -> None:
        if number not in self._rings:
            self._open(number)
        kept, ring = np.empty(len(rows), self._dtype), self._rings[number]
        for column in _COLUMNS:
            kept[column] = rows[column]
        kept["healthy"] = healthy
        ring.extend(kept)
        ring.drop_before(ring.end - _RING)

    def _of_side(self, side: int) -> list[Rows]:
        """The finest ring first."""
        rings = (self._rings[n] for n in sorted(self._rings) if n % 2 == side)
        return [ring.all_rows() for ring in rings]

    def _reference_start(self, end: int) -> int:
        starts = []
        for side in (0, 1):
            earlier = (r["time"][r["healthy"] & (r["time"] < end)] for r in self._of_side(side))
            starts.append(
                next((t.item(-_REFERENCE) for t in earlier if len(t) >= _REFERENCE), -NEVER)
            )
        return int(min(starts))

    def _sample(self, start: int, end: int, fall: Fall) -> SlicedPairs | None:
        """From each side's finest ring that reaches back far enough. Before a drop, if healthy."""
        parts, weights = [], []
        for side in (0, 1):
            for level, ring in enumerate(self._of_side(side)):
                if len(ring) < _RING or ring["time"][0] <= start or level == _LEVELS - 1:
                    among = (start <= ring["time"]) & (ring["time"] < end)
                    parts.append(ring[among & (ring["healthy"] | (end == NEVER))])
                    weights.append(parts[-1]["weight"] * _STRIDE**level)
                    break
        if not any(map(len, parts)):
            return None
        rows = concat(parts)
        positive, scores = rows["label"] == fall.target, rows["score"][:, fall.column]
        return fall.sample(
            positive, scores, np.concatenate(weights), rows["slices"].astype(np.int64)
        )
