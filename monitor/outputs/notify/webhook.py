"""Posts notices to one URL, in order. The URL is a secret, so a webhook is known by its number."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future, wait
from hashlib import sha256
from http import HTTPStatus
from time import monotonic
from typing import Any, NamedTuple

from monitor.config.schema import NotifySection
from monitor.net import http
from monitor.net.background import in_background
from monitor.outputs.notify.messages import Notice, as_json, for_slack

log = logging.getLogger(__name__)

SLACK_PAUSE_SECONDS = 30.0  # What starts meanwhile goes into one message.
_LONGEST_RETRY_SECONDS = 60.0
# These refuse one message, which must not keep back those behind it.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class Attempt(NamedTuple):
    settled: int  # of the first notices: those that were taken, or refused for good
    trouble: str = ""


class Webhook:
    """Has one attempt under way at most, in a thread that nothing waits for."""

    def __init__(self, section: NotifySection, number: int) -> None:
        self.section, self.number = section, number
        self.key = sha256(f"{section.format} {section.url}".encode()).hexdigest()
        self._attempt: Future[Attempt] | None = None
        self._next_at, self._failures = 0.0, 0

    def send(self, notices: Sequence[Notice]) -> None:
        """Start an attempt, if one is due."""
        if notices and not self._attempt and monotonic() >= self._next_at:
            taken = [*notices]
            self._attempt = in_background(lambda: self.post(taken), "webhook")

    def take_settled(self, seconds: float = 0) -> int:
        """Say how many of the notices are done with, if the attempt ends in time."""
        if not self._attempt or wait([self._attempt], seconds).not_done:
            return 0
        settled, trouble = self._attempt.result()
        pause = SLACK_PAUSE_SECONDS if self.section.format == "slack" else 0
        if trouble and settled:
            log.error("Webhook %d %s, so that message is dropped", self.number, trouble)
        elif trouble:
            pause = min(2 ** min(self._failures, 10), _LONGEST_RETRY_SECONDS)
            if not self._failures % 60:
                log.warning("Webhook %d %s. It is tried until it works.", self.number, trouble)
        elif self._failures:
            log.info("Webhook %d works again", self.number)
        self._failures = 0 if settled else self._failures + 1
        self._attempt, self._next_at = None, monotonic() + pause
        return settled

    def post(self, notices: Sequence[Notice]) -> Attempt:
        """Go on until a message fails."""
        if self.section.format == "slack":
            return self._post(for_slack(notices), len(notices))
        for done, notice in enumerate(notices):
            settled, trouble = self._post(as_json(notice), 1)
            if trouble:
                return Attempt(done) if done else Attempt(settled, trouble)
        return Attempt(len(notices))

    def _post(self, message: dict[str, Any], notices: int) -> Attempt:
        url = self.section.url
        try:
            status, _ = http.request("POST", url, proxy=http.proxy_for(url), json=message)
        except http.NoReply as why:
            return Attempt(0, str(why))
        if 200 <= status < 300:
            return Attempt(notices)
        return Attempt(notices if status in _REFUSALS else 0, f"answered HTTP {status}")
