"""Where the engine's thread leaves what the HTTP threads show."""

import time
from functools import cached_property

from monitor.outputs.page.view import View
from monitor.outputs.web.families import Families
from monitor.outputs.web.metrics import metric_families
from monitor.status import Status

STUCK_SECONDS = 60.0


class Posting:
    """One status. What is shown of it is worked out once, by the first request that wants it."""

    def __init__(self, status: Status) -> None:
        self.status = status
        self._posted_at = time.monotonic()

    @property
    def age(self) -> float:
        """In seconds."""
        return time.monotonic() - self._posted_at

    @cached_property
    def metrics(self) -> Families:
        return metric_families(self.status)

    @cached_property
    def view(self) -> View:
        return View(self.status)


class StatusHolder:
    """Holds the latest status for the HTTP threads, and tells whether the main loop is stuck."""

    def __init__(self, status: Status, stuck_seconds: float = STUCK_SECONDS) -> None:
        self.posting = Posting(status)
        self.alive_at = time.monotonic()  # when engine and reader were last both seen at work
        self._stuck_seconds = stuck_seconds

    def post(self, status: Status) -> None:
        self.posting = Posting(status)

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self.alive_at > self._stuck_seconds
