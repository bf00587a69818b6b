"""Learns, from the rows that pass, how the files end."""

from collections import Counter
from statistics import median_low

import numpy as np

from monitor.engine.batch import Batch
from monitor.engine.settings import Settings
from monitor.sources.handover import MARGIN, End, Marks, marks_of
from monitor.stats.arrays import Mask
from monitor.timespan import DAY

_RECENT = 28 * DAY


def whole_until(spans: list[tuple[int, int]], wait: int) -> int:
    """Files of labels that run side by side are whole only until the first one ends.

    One that ended over a wait before the rest is taken to have retired.

    >>> whole_until([(0, 30), (31, 60)], 40), whole_until([(0, 50), (1, 60)], 40)
    (60, 50)
    """
    latest = max(last for _, last in spans)
    return min(
        last
        for first, last in spans
        if last >= latest - wait
        and not any(start >= (first + last) // 2 and end > last for start, end in spans)
    )


class Ending:
    """Watches the end of a feed that is whole up to `time`, to tell where a topic takes over."""

    def __init__(self, time: int, settings: Settings) -> None:
        self._settings = settings
        self.marks: list[Marks] = [np.empty(0, np.uint64)]
        self._time = self._last = self._first = time
        self._previous = np.empty(0, np.int64)
        self._rows = 0
        self._pauses: Counter[int] = Counter()  # the longest of each day
        self._has_ids = True

    def note(self, batch: Batch, rows: Mask) -> None:
        batch = batch[rows & (batch.time > self._time - _RECENT)]
        if not len(batch):
            return
        self._last = max(self._last, int(batch.time.max()))
        self.marks.append(marks_of(batch, self._time, self._settings))
        self._has_ids &= bool(batch.id[batch.time >= self._time - MARGIN, 0].all())
        recent = batch.time[batch.time <= self._time]
        self._rows += len(recent)
        self._first = int(recent.min(initial=self._first))
        times = np.sort(np.concatenate([self._previous, recent]))
        self._previous, days, pauses = times[-1:], times[1:] // DAY, np.diff(times)
        self._pauses |= Counter({day: int(pauses[days == day].max()) for day in np.unique(days)})

    def end(self) -> End:
        pause = median_low(self._pauses.values() or [0])
        rate = self._rows / max(self._time - self._first + pause, 1)
        return End(self._time, self._last, pause, rate, self._has_ids)
