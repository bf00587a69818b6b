"""Puts a point on each window's line whenever the pairs have moved on by a step of event time."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec import Struct, field

from monitor.engine.history.archive import Archive, LineName
from monitor.engine.history.lines import MOST_POINTS
from monitor.engine.snapshot import WindowMetrics
from monitor.engine.windows.slice import Slice
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Ints, steps
from monitor.timespan import NEVER

# A point takes a pass over its window, which must first have changed: a large one by a tenth.
_LEAST_CHANGE, _LARGE_WINDOW, _CHANGE_OF_LARGE = 0.02, 50_000, 0.1


class ChartState(Struct):
    last_time: int = NEVER  # of the latest pair, until it is on the lines
    drawn: dict[str, int] = field(default_factory=dict)  # by window, the pairs at its last point


class Chart:
    """Draws the lines of one total's windows into the archive."""

    def __init__(
        self,
        archive: Archive,
        step: Callable[[], int],
        state: ChartState,
        is_biased: Callable[[Window], bool],
    ) -> None:
        self._archive = archive
        self._step = step
        self._state = state
        self._is_biased = is_biased

    def cuts(self, times: Ints) -> list[int]:
        """The places among some pairs before which a step is over."""
        step = self._step()
        if not (step and len(times)):
            return []
        before = min(self._state.last_time, times.item(0)) // step
        cuts: list[int] = np.flatnonzero(steps(times // step, before)).tolist()
        # A hold may let days go at once, with far more steps than a line has points.
        return cuts[:: len(cuts) // MOST_POINTS + 1]

    def note(self, time: int) -> None:
        self._state.last_time = time

    def is_due(self, until: int) -> bool:
        step = self._step()
        return bool(step) and until // step > self._state.last_time // step

    def points(self, total: Slice) -> Iterator[Callable[[], None]]:
        """Measures the windows now. Each call draws, with the alert's levels as they are then."""
        time, self._state.last_time = self._state.last_time, NEVER
        if time == NEVER:
            return
        areas: dict[int, WindowMetrics] = {}  # by the first pair, which young windows share
        for window in total.windows:
            new = total.pairs.end - self._state.drawn.get(window.rule.name, 0)
            size = total.pairs.end - window.first_at(time)
            if 0 <= new < max(size * _LEAST_CHANGE, (size - _LARGE_WINDOW) * _CHANGE_OF_LARGE):
                continue
            self._state.drawn[window.rule.name] = total.pairs.end
            window.slide(time)
            area = areas[window.start] = areas.get(window.start) or window.area()
            name = total.name.wait, window.rule.name
            yield partial(self._draw, name, total, time, area, self._is_biased(window))

    def tips(self, total: Slice) -> Iterator[tuple[LineName, list[float | None]]]:
        """The latest figures, which are not on the lines yet. The windows must have been slid."""
        time = total.last_time
        if time is None or not self._step():
            return
        for window in total.windows:
            if window.figures().auc is not None:
                point = _point(total, time, window.figures(), self._is_biased(window))
                yield (total.name.wait, window.rule.name), point

    def _draw(
        self, name: LineName, total: Slice, time: int, figures: WindowMetrics, biased: bool
    ) -> None:
        self._archive.draw(name, _point(total, time, figures, biased))


def _point(total: Slice, time: int, figures: WindowMetrics, biased: bool) -> list[float | None]:
    usual = total.alert.usual_range(figures) or (None, None)
    return [time, figures.auc, figures.lower, figures.upper, total.alert.baseline, *usual, biased]
