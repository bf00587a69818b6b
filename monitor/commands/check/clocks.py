"""How the times on one topic compare with Kafka's timestamps and with this machine's clock."""

from collections import deque
from collections.abc import Iterator

from monitor.commands.check.remarks import Remark, counted, fact, portion, quantile, span, warning
from monitor.engine.batch import Stamp
from monitor.sources.watermark import MOST_LATENESS, live_bounds
from monitor.stats.arrays import Ints

_MOST_KEPT = 20_000
_REPLACED = "and would take the time of their arrival"


class Clocks:
    """Gathers the times of one topic's messages, to report clock skew and lateness."""

    def __init__(self, lateness: int, learns_lateness: bool) -> None:
        self._lateness, self._learns = lateness, learns_lateness
        self._messages = self._ancient = self._ahead = self._furthest_ahead = 0
        self._before_timestamp: deque[int] = deque(maxlen=_MOST_KEPT)
        self._before_reading: deque[int] = deque(maxlen=_MOST_KEPT)

    def note(self, times: Ints, timestamps: Ints, latest: Ints, watched_at: int | None) -> None:
        """Take, for each message, its own time, its timestamp, and the latest time possible.

        `watched_at` is when they were read, if that was as they arrived.
        """
        stamps = live_bounds(latest).stamps(times)
        ahead, dated = stamps == Stamp.FUTURE, stamps != Stamp.PAST
        self._messages += len(times)
        self._ancient += int((~dated).sum())
        self._ahead += int(ahead.sum())
        self._furthest_ahead = int((times - latest)[ahead].max(initial=self._furthest_ahead))
        self._before_timestamp += (timestamps - times)[dated].tolist()
        if watched_at is not None:
            self._before_reading += (watched_at - times[dated]).tolist()

    def remarks(self) -> Iterator[Remark]:
        if self._ancient:
            yield warning(
                f"{portion(self._ancient, self._messages, 'message')} are dated before 2000,"
                f" {_REPLACED}; see `fields.time`"
            )
        if self._ahead:
            yield warning(
                f"clock skew: {portion(self._ahead, self._messages, 'message')} are ahead of this"
                " machine's clock or of the Kafka timestamps, by up to"
                f" {span(self._furthest_ahead)} more than is allowed, {_REPLACED}"
            )
        if any(self._before_timestamp):
            yield from self._compare(sorted(self._before_timestamp), "their Kafka timestamps")
        if self._before_reading:
            watched = counted(len(self._before_reading), "new message")
            yield from self._compare(
                sorted(self._before_reading), f"this machine's clock, in {watched}"
            )
        elif self._messages:
            yield fact("clock skew: no new message came, so a slow producer clock cannot be seen")

    def _compare(self, lags: list[int], reference: str) -> Iterator[Remark]:
        low, median, high = (_offset(quantile(lags, percent)) for percent in (1, 50, 99))
        yield fact(f"clock skew: times are {median} ({low} to {high}) against {reference}")
        slowest = quantile(lags, 99)
        if slowest <= self._lateness:
            return
        late = f"events reach Kafka up to {span(slowest)} after their time"
        if self._learns and slowest <= MOST_LATENESS:
            yield fact(f"{late}; `run` learns that lateness, and its figures come as much later")
            return
        allowed = f"learned up to {span(MOST_LATENESS)}" if self._learns else span(self._lateness)
        yield warning(
            f"{late}, and `lateness` is {allowed}. Read live, labels could come after their"
            " prediction is counted; raise `lateness`, or set the producer's clock"
        )


def _offset(lag: int) -> str:
    return f"{span(abs(lag))} {'behind' if lag >= 0 else 'ahead'}"
