"""How the engine's times are shown."""

from typing import NamedTuple

from monitor.engine.snapshot import Snapshot
from monitor.timespan import DAY, SECOND, iso


class Timescale(NamedTuple):
    """Seconds since the epoch, or row numbers in a replay whose times only stand for an order."""

    row_zero: int | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, timed: bool) -> "Timescale":
        first = min((model.first_prediction for model in snapshot.models), default=0)
        return cls(None if timed else first - 1)

    @property
    def timed(self) -> bool:
        return self.row_zero is None

    def number(self, time: float | None) -> float | None:
        if time is None:
            return None
        return time / SECOND if self.row_zero is None else time - self.row_zero

    def in_words(self, time: int, now: int | None = None) -> str:
        """The day is left out if it is that of `now`.

        >>> Timescale().in_words(51_000 * SECOND, now=0), Timescale().in_words(0, now=DAY)
        ('14:10 UTC', '1970-01-01 00:00 UTC')
        """
        if self.row_zero is not None:
            return f"row {time - self.row_zero:,}"
        day, minute = iso(time)[:16].split("T")
        is_today = now is not None and time // DAY == now // DAY
        return f"{minute} UTC" if is_today else f"{day} {minute} UTC"
