"""Which versions and segments a snapshot shows, so that its cost is bounded.

The others are counted and tested all the same. Only their windows' figures are not worked out.
"""

from bisect import bisect_right
from collections.abc import Collection

from monitor.drift.detector import AlertState
from monitor.engine.model.model import Model


def fair_share(models: Collection[Model], windows: int) -> int:
    """The most windows that each model may show, so that together they show no more than given."""
    wanted = [len(model.slice_registry.names) * _windows_each(model) for model in models]
    if sum(wanted) <= windows:
        return windows
    return bisect_right(range(windows), windows, key=lambda n: sum(min(n, w) for w in wanted)) - 1


def foremost(model: Model, slices: dict[int, int | None], windows: int) -> dict[int, int | None]:
    """Those that fire, then versions from the oldest, then the segments with the most pairs."""

    def rank(number: int) -> tuple[bool, bool, int, int]:
        found = [*filter(None, (h.slices.by_number.get(number) for h in model.horizons.shown))]
        fires = any(each.alert.state is AlertState.FIRING for each in found)
        is_segment = bool(model.slice_registry.names[number].segment)
        pairs = sum(each.pairs.end for each in found) if is_segment else 0
        return not fires, is_segment, -pairs, number

    room = max(windows // _windows_each(model), 1)
    return (
        slices if len(slices) <= room else {n: slices[n] for n in sorted(slices, key=rank)[:room]}
    )


def _windows_each(model: Model) -> int:
    return len(model.horizons.shown) * len(model.rules.windows)
