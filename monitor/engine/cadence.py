"""The rhythm of a model's predictions, to tell a nightly job from one that has stopped."""

from statistics import median_high

from msgspec import Struct, field

from monitor.stats.arrays import Ints, how_many, steps
from monitor.timespan import DAY, HOUR, SECOND

_FAR_LONGER = 4
_NIGHT, _LONG_WEEKEND = 4 * HOUR, 3 * DAY
_DAYS_KEPT = 7
_LEARNING = 2 * DAY  # in which every gap is an ordinary one
_BLINK = 10 * SECOND  # a gap that is always ordinary


def patience_with(usual_gap: int) -> int:
    """How long a silence may last before someone is told. What rests at night rests at weekends."""
    weekend = usual_gap + _LONG_WEEKEND if usual_gap >= _NIGHT else 0
    return max(_FAR_LONGER * usual_gap, weekend)


class Cadence(Struct):
    first: int
    last: int
    day_began: int
    longest_today: int = 0
    ordinary_today: int = 0  # the longest gap today that was no outage
    longest_by_day: list[int] = field(default_factory=list)

    @classmethod
    def starting(cls, time: int) -> "Cadence":
        return cls(time, time, time)

    @property
    def usual_gap(self) -> int:
        """The longest gap of a typical day."""
        return max(self.ordinary_today, median_high(self.longest_by_day or [0]))

    @property
    def patience(self) -> int:
        return patience_with(self.usual_gap)

    def tick(self, times: Ints) -> None:
        """Take some events. Only a day's first gap and its longer ones change anything."""
        gaps, place = steps(times, self.last), 0
        while place < len(times):
            day_ends = max(int(times.searchsorted(self.day_began + DAY)), place)
            longer = gaps[place:day_ends] > self.ordinary_today
            place = place + int(longer.argmax()) if how_many(longer) else day_ends
            if place < len(times):
                self._note(times.item(place), gaps.item(place))
                place += 1
        self.last = times.item(-1) if len(times) else self.last

    def rewind(self, time: int) -> None:
        self.first, self.last = min(self.first, time), min(self.last, time)
        self.day_began = min(self.day_began, time)

    def _note(self, time: int, gap: int) -> None:
        ordinary = time - gap - self.first < _LEARNING or gap <= max(self.patience, _BLINK)
        if time - self.day_began >= DAY:
            self.longest_by_day = [*self.longest_by_day, self.longest_today][-_DAYS_KEPT:]
            self.day_began, self.longest_today, self.ordinary_today = time, 0, 0
        self.longest_today = max(self.longest_today, gap)
        if ordinary:
            self.ordinary_today = gap
