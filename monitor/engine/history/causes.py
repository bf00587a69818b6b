"""Says why a model got worse, by comparing the sampled rows of a change with those before it."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from monitor.engine.attributes import CLUSTER, Attributes
from monitor.engine.history.sample import Drawn, Sample
from monitor.engine.rows import SliceKey, versions_of
from monitor.engine.settings import is_named
from monitor.engine.snapshot import Cause
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.attributes.comparison import Comparison, Evidence
from monitor.stats.attribution import Attribution, SlicedPairs

_LEAST_SHARE, _MOST_NAMED = 0.05, 10
_TIMES_AS_LONG = 6  # A shift of the scores is set against so long a time before it.


class Fall(NamedTuple):
    """What is to be explained: a figure of one column of scores that has fallen."""

    began: int
    column: int
    target: int
    baseline: float
    sample: Callable[[Mask, Floats, Floats, Ints], SlicedPairs] = SlicedPairs  # has the figure

    def pairs(self, drawn: Drawn) -> SlicedPairs:
        rows = drawn.rows
        positive, scores = rows["label"] == self.target, rows["score"][:, self.column]
        return self.sample(positive, scores, drawn.weights, rows["slices"].astype(np.int64))


class Causes(NamedTuple):
    """What a model has to find causes among."""

    fields: tuple[str, ...]  # of its segments
    names: Mapping[int, SliceKey]
    asked_at: Mapping[str, int]  # since when each pattern of attributes has been kept
    most_attributes: int

    def of_fall(self, sample: Sample, fall: Fall, now: int) -> Cause:
        end = _surely_before(fall.began, now)
        earlier, later = sample.draw(sample.reference_start(end), end), sample.draw(fall.began)
        if not later:
            return Cause()
        before = earlier and fall.pairs(earlier)
        found = Attribution(before, fall.pairs(later), fall.baseline)
        compared = bool(later.rows["slices"].any())
        evidence = self._evidence(earlier, later, fall)
        if not found.drop > 0:
            return Cause(compared=compared, attributes=evidence)
        names = {**sample.retired, **self.names}
        columns = range(1, 1 + len(self.fields))
        shares = [*found.of_versions(), *(share for n in columns for share in found.of_values(n))]
        carriers = [
            (names[number].segment or f"version={names[number].version}", round(share, 2))
            for number, share in sorted(shares, key=lambda each: -each[1])
            if share >= _LEAST_SHARE and number in names
        ]
        mix = {self.fields[n - 1]: round(found.of_mix(n), 2) for n in columns if before}
        release = next((names[v].version for v in found.new_versions() if v in names), "")
        return Cause(carriers[:_MOST_NAMED], mix, release, compared=compared, attributes=evidence)

    def of_shift(self, sample: Sample, began: int, now: int, version: int) -> Cause:
        """Of the scores of one version, or with 0 of all."""
        end = _surely_before(began, now)
        start = min(sample.reference_start(end), end - _TIMES_AS_LONG * (now - began))
        earlier, later = sample.draw(start, end), sample.draw(began)
        if version and earlier and later:
            earlier, later = (d.where(versions_of(d.rows) == version) for d in (earlier, later))
        return Cause(attributes=self._evidence(earlier, later))

    def _evidence(
        self, earlier: Drawn | None, later: Drawn | None, fall: Fall | None = None
    ) -> Evidence | None:
        """An attribute that was asked for too lately would only seem to have appeared."""
        if not self.asked_at:
            return None
        if not (earlier and later and len(earlier.rows)):
            return Evidence()
        times = earlier.rows["time"]
        known = {p: time for p, time in self.asked_at.items() if time <= times[len(times) // 2]}
        earlier = earlier.where(times >= max(known.values(), default=0))
        both = Attributes.concat([earlier.attributes, later.attributes]).with_distinct_texts()
        layouts = Counter(both.layout.tolist()).most_common()
        names = dict.fromkeys(name for number, _ in layouts for name in both.layouts[number])
        wanted = [name for name in names if is_named(name, tuple(known))][: self.most_attributes]
        comparison = Comparison(
            both.columns(wanted),
            np.concatenate([earlier.weights, later.weights]),
            len(earlier.rows),
            fall and (fall.pairs(earlier), fall.pairs(later)),
        )
        return comparison.evidence(both.columns([CLUSTER])[CLUSTER].numbers)


def _surely_before(began: int, now: int) -> int:
    """A change may have begun a little before its estimated start."""
    return began - (now - began) // 2
