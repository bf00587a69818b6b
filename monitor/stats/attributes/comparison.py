"""Two samples' attributes side by side: who carries a fall, what has changed, and a summary."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field

from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.attributes.bins import FEWEST_ROWS, Bins, Values
from monitor.stats.attributes.carriers import Clause, Subgroup, carriers
from monitor.stats.attributes.shifts import Traffic
from monitor.stats.attribution import SlicedPairs

_MOST_CHANGES, _MOST_PROFILES = 5, 3
_FEWEST_EARLIER = 4 * FEWEST_ROWS


class Part(Struct, frozen=True):
    """Some of the rows: their share of the traffic, and their AUC or their calibration ratio."""

    label: str
    traffic_before: float
    traffic: float
    before: float | None = None
    since: float | None = None


class Carrier(Struct, frozen=True):
    attribute: str  # that of the first condition
    share: float  # of the fall
    rows: Part


class Change(Struct, frozen=True):
    attribute: str
    rows: Part  # those whose share has changed most


class Profile(Struct, frozen=True):
    attribute: str
    parts: list[Part]


class Evidence(Struct, frozen=True):
    """Each list has the weightiest first."""

    carriers: list[Carrier] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)  # of the leading attributes


class Comparison:
    """The first `earlier` rows are from before a change, in time order. The rest are since."""

    def __init__(
        self,
        attributes: Mapping[str, Values],
        weights: Floats,
        earlier: int,
        pairs: tuple[SlicedPairs, SlicedPairs] | None = None,
    ) -> None:
        """`pairs` has the same rows with their labels, if those are known."""
        self._weights, self._pairs = weights, pairs
        self._sides = slice(earlier), slice(earlier, None)
        self._traffic: dict[Bins, Traffic] = {}
        if earlier >= _FEWEST_EARLIER and len(weights) - earlier >= FEWEST_ROWS:
            is_earlier = np.arange(len(weights)) < earlier
            for name, values in sorted(attributes.items()):
                bins = Bins(name, values, weights, is_earlier)
                self._traffic[bins] = Traffic(bins, weights, earlier)

    def evidence(self, clusters: Floats | None = None) -> Evidence:
        """Rows are taken to be alike if they have the same cluster, or else are neighbours."""
        shifts = {bins: shift for bins, each in self._traffic.items() if (shift := each.shift())}
        largest = sorted(shifts, key=lambda bins: -shifts[bins].size)[:_MOST_CHANGES]
        changed = [Clause(bins, shifts[bins].number) for bins in largest]
        steady = [bins for bins, traffic in self._traffic.items() if not traffic.is_restless]
        found = []
        if self._pairs and steady:
            found = [*carriers(*self._pairs, steady, changed, self._alike(clusters))]
        leading: dict[Bins, Clause] = {}
        for clause in (*(clause for each in found for clause in each.clauses), *changed):
            leading.setdefault(clause.bins, clause)
        return Evidence(
            [*map(self._carrier, found)],
            [*map(self._change, changed)],
            [*map(self._profile, leading.values())][:_MOST_PROFILES],
        )

    def _alike(self, clusters: Floats | None) -> Ints:
        places = np.arange(len(self._weights))
        neighbours = places // math.isqrt(len(places))
        if clusters is not None:
            neighbours = np.where(clusters > 0, -clusters, neighbours)
        return np.unique(neighbours, return_inverse=True)[1]

    def _carrier(self, found: Subgroup) -> Carrier:
        where = " and ".join(each.bins.where(each.condition) for each in found.clauses)
        name = found.clauses[0].bins.name
        return Carrier(name, round(found.share, 2), self._part(where, found.rows))

    def _change(self, clause: Clause) -> Change:
        bins, condition = clause.bins, clause.condition
        return Change(bins.name, self._part(bins.label(condition), bins.meets(condition)))

    def _profile(self, clause: Clause) -> Profile:
        groups = clause.bins.groups(clause.condition)
        parts = [self._part(label, rows) for label, rows in groups if rows.any()]
        return Profile(clause.bins.name, parts)

    def _part(self, label: str, rows: Mask) -> Part:
        weights = self._weights
        before, since = (float(np.average(rows[s], weights=weights[s])) for s in self._sides)
        samples = zip(self._pairs or (), self._sides, strict=False)
        figures = (sample.figure_of(rows[side]) for sample, side in samples)
        return Part(label, round(before, 4), round(since, 4), *figures)
