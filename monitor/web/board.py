"""Where the engine's thread leaves what the HTTP threads show."""

import time
from functools import cached_property

from monitor.status import Status
from monitor.web.metrics import render_metrics

STUCK_SECONDS = 60.0


class Posting:
    """One status. It is rendered at most once, by the first request that wants it."""

    def __init__(self, status: Status) -> None:
        self.status = status

    @cached_property
    def metrics(self) -> bytes:
        return render_metrics(self.status)


class Board:
    def __init__(self, status: Status, stuck_seconds: float = STUCK_SECONDS) -> None:
        self.posting = Posting(status)
        self.alive_at = time.monotonic()  # when engine and reader were last both seen at work
        self._stuck_seconds = stuck_seconds

    def post(self, status: Status) -> None:
        self.posting = Posting(status)

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self.alive_at > self._stuck_seconds
