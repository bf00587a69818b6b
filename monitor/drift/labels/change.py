"""Which labels are missing, in terms that a person can act on."""

import numpy as np
from msgspec import Struct

from monitor.drift.labels.table import DELAY_EDGES, DELAY_RANGES
from monitor.stats.arrays import Floats

_MOST, _HARDLY_ANY = 0.8, 0.02


class LabelChange(Struct, frozen=True):
    """A field is left empty where the missing labels are not of one class, source or delay."""

    since: int
    usual: float = 0.0  # the share of predictions that have such a label
    now: float = 0.0
    of_class: str = ""
    delays: tuple[int | None, int | None] = None, None
    source: str = ""


def change_of(
    usual: Floats, kept: Floats, since: int, classes: tuple[str, str], sources: list[str]
) -> LabelChange:
    """`usual` has each kind's share of the predictions, and `kept` how much of it is left."""
    usual, kept = (kinds[1:].reshape(-1, DELAY_RANGES, 2) for kinds in (usual, kept))
    # Each class has the same say, or the rare one would never be named.
    weights = usual / np.maximum(usual.sum(axis=(0, 1)), 1e-12)
    lacking = weights * (1 - kept) ** 2
    source, of_class = _only(lacking.sum(axis=(1, 2))), _only(lacking.sum(axis=(0, 1)))
    by_delay = lacking.sum(axis=(0, 2)).cumsum()
    tail = (1 - _MOST) / 2
    low, high = by_delay.searchsorted(by_delay[-1] * np.array([tail, 1 - tail])).tolist()
    chosen = source, slice(low, high + 1), of_class
    within = (weights * kept)[chosen].sum()
    outside = (weights * kept)[source, :, of_class].sum() - within
    if outside < max(_HARDLY_ANY, within / 2):  # The delays do not set the missing labels apart.
        low, high, chosen = 0, DELAY_RANGES - 1, (source, slice(None), of_class)
    edges = None, *DELAY_EDGES, None
    return LabelChange(
        since,
        float(usual[chosen].sum()),
        float((usual * kept)[chosen].sum()),
        classes[of_class] if isinstance(of_class, int) else "",
        (edges[low], edges[high + 1]),
        sources[source] if isinstance(source, int) and 1 < len(usual) <= len(sources) else "",
    )


def _only(lacking: Floats) -> int | slice:
    """The one place that has most of the lack, or else every place."""
    return int(lacking.argmax()) if lacking.max() > _MOST * lacking.sum() else slice(None)
