"""A sample of a stream's rows that is finest for the latest, from which causes are found."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.engine.attribute_log import AttributeLog
from monitor.engine.attributes import CLUSTER, OWN, Attributes
from monitor.engine.log import PagedLog
from monitor.engine.rows import SliceKey, are_served, concat
from monitor.engine.storage import Document, Extent
from monitor.stats.arrays import Floats, Ints, Mask, Rows
from monitor.timespan import NEVER

_RING, _STRIDE, _LEVELS = 4000, 4, 8
_REFERENCE = 1500  # rows of the rarer class, from before a change
_COLUMNS = "time", "label", "score", "weight", "slices"
_MOST_RETIRED = 50


class SampleState(Struct):
    layout: tuple[int, tuple[str, ...]] = 0, ()  # the columns of slices, and their fields
    rows: list[int] = field(default_factory=lambda: [0, 0])  # so far: the first class, the others
    rings: dict[int, Extent] = field(default_factory=dict)
    retired: dict[int, SliceKey] = field(default_factory=dict)  # the latest, whose rows may be here
    attributes: dict[int, Extent] = field(default_factory=dict)  # of the rings' rows


class Drawn(NamedTuple):
    """Some sampled rows in time order, each weighted by the rows that it stands for."""

    rows: Rows
    weights: Floats
    attributes: Attributes

    def where(self, chosen: Mask | Ints) -> "Drawn":
        return Drawn(self.rows[chosen], self.weights[chosen], self.attributes[chosen])


class Sample:
    """The first class and the others each have rings: of every row, of every fourth, and so on."""

    def __init__(
        self,
        owner: Document[Any],
        name: str,
        row: np.dtype[Any],
        fields: tuple[str, ...],
        has_attributes: bool,
        state: SampleState,
    ) -> None:
        columns = [(column, row[column]) for column in _COLUMNS]
        self._dtype = np.dtype([*columns, ("healthy", "?")])
        self._owner, self._name, self._state = owner, f"{name}/sample", state
        self._has_attributes = has_attributes
        self._rings: dict[int, PagedLog] = {}
        self._attributes: dict[int, AttributeLog] = {}
        layout = row["slices"].shape[0], fields
        if state.layout != layout:
            state.layout = layout
            self.clear()
        if state.attributes and not has_attributes:
            owner.storage.erase(f"{self._name}/attributes")
            state.attributes = {}
        for number in state.rings:
            self._open(number)

    @property
    def retired(self) -> dict[int, SliceKey]:
        return self._state.retired

    def add(self, rows: Rows, healthy: Mask, attributes: Attributes | None) -> None:
        """Nothing is kept until a row has a version, a segment or attributes."""
        state, wanted = self._state, ~rows["biased"] & (rows["weight"] > 0) & are_served(rows)
        if not (self._rings or self._has_attributes):
            if not rows["slices"].any():
                return
            wanted[: rows["slices"].any(axis=1).argmax()] = False
        if attributes is not None and self._has_attributes:
            attributes = _without_export(attributes)
        for side, of_side in enumerate((rows["label"] == 0, rows["label"] != 0)):
            places, before = np.flatnonzero(wanted & of_side), state.rows[side]
            state.rows[side] += len(places)
            for level in range(_LEVELS):
                stride, number = _STRIDE**level, 2 * level + side
                own = places[-before % stride :: stride][-_RING:]
                if not len(own):
                    break
                self._extend(number, rows.take(own), healthy[own])
                if attributes is not None and self._has_attributes:
                    self._attributes[number].extend(attributes[own].compact())
                    self._attributes[number].drop_before(self._rings[number].start)

    def note_retired(self, number: int, name: SliceKey) -> None:
        self._state.retired = dict([*self._state.retired.items(), (number, name)][-_MOST_RETIRED:])

    def clear(self) -> None:
        state = self._state
        if state.rings:
            self._owner.storage.erase(self._name)
        state.rows, state.rings, state.attributes = [0, 0], {}, {}
        self._rings, self._attributes = {}, {}

    def reference_start(self, end: int) -> int:
        """From when there are enough healthy rows of each class before a time."""
        starts = []
        for rings in filter(None, map(self._of_side, (0, 1))):
            every = (self._rings[number].all_rows() for number in rings)
            earlier = (rows["time"][rows["healthy"] & (rows["time"] < end)] for rows in every)
            starts.append(
                next((t.item(-_REFERENCE) for t in earlier if len(t) >= _REFERENCE), -NEVER)
            )
        return int(min(starts, default=-NEVER))

    def draw(self, start: int, end: int = NEVER) -> Drawn | None:
        """From each side's finest ring that reaches back far enough. With an end, if healthy."""
        parts: list[Drawn] = []
        for side in (0, 1):
            for level, number in enumerate(self._of_side(side)):
                ring, log = self._rings[number], self._attributes.get(number)
                rows = ring.all_rows()
                if len(rows) < _RING or rows["time"][0] <= start or level == _LEVELS - 1:
                    among = (start <= rows["time"]) & (rows["time"] < end)
                    own = log.rows(ring.start, ring.end) if log else Attributes.none(len(rows))
                    whole = Drawn(rows, rows["weight"] * _STRIDE**level, own)
                    parts.append(whole.where(among & (rows["healthy"] | (end == NEVER))))
                    break
        if not any(len(part.rows) for part in parts):
            return None
        packed, weights, attributes = zip(*parts, strict=True)
        drawn = Drawn(concat([*packed]), np.concatenate(weights), Attributes.concat(attributes))
        # The classes are mixed evenly among rows of one time.
        turns = np.concatenate([np.linspace(0, 1, len(part.rows)) for part in parts])
        return drawn.where(np.lexsort((turns, drawn.rows["time"])))

    def _open(self, number: int) -> None:
        state, owner = self._state, self._owner
        extent = state.rings.setdefault(number, Extent())
        self._rings[number] = PagedLog(owner, f"{self._name}/{number}", self._dtype, extent)
        if self._has_attributes:
            extent = state.attributes.setdefault(number, Extent(extent.end, extent.end))
            name = f"{self._name}/attributes/{number}"
            self._attributes[number] = AttributeLog(owner, name, extent)

    def _extend(self, number: int, rows: Rows, healthy: Mask) -> None:
        if number not in self._rings:
            self._open(number)
        kept, ring = np.empty(len(rows), self._dtype), self._rings[number]
        for column in _COLUMNS:
            kept[column] = rows[column]
        kept["healthy"] = healthy
        ring.extend(kept)
        ring.drop_before(ring.end - _RING)

    def _of_side(self, side: int) -> list[int]:
        """The numbers of its rings, the finest first."""
        return [number for number in sorted(self._rings) if number % 2 == side]


def _without_export(attributes: Attributes) -> Attributes:
    """A sample outlasts the export of its rows, so it must not hold their ids."""
    names = attributes.names
    kept = [name for name in names if name == CLUSTER or not name.startswith(OWN)]
    return attributes if kept == names else Attributes.of(attributes.columns(kept), len(attributes))
