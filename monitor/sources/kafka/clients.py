"""kafka-python's clients, set up so that they neither skip data nor hang."""

import logging
import re
import ssl
import time
from collections import deque
from contextlib import ExitStack, closing, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from monitor.config.schema import ConfigError, KafkaSection
from monitor.net.tls import tls_context
from monitor.sources.kafka.causes import REFUSED_LOGIN, find_cause
from monitor.sources.kafka.network import network
from monitor.sources.kafka.oauth import ClientCredentials, TokenError
from monitor.sources.kafka.options import OAUTH, client_options, secrets_in
from monitor.sources.kafka.records import bounded

_NO_CAUSE = re.compile("not ready|Bootstrap failed|blocking the event loop|in the clear")
_CLUTTER = re.compile(r"^<.*?>: |Connection failed: |KafkaConnectionError: | \(_ssl\.c:\d+\)")
_THROTTLE = re.compile(r"throttled by broker \((\d+) ms\)")
# A throttle shows for this long after its end, so that a series of them shows as one.
_THROTTLE_SHOWN_SECONDS = 10


class Clients(logging.Handler):
    """Makes clients, and listens to kafka-python's log: it often names a cause only there."""

    def __init__(self, section: KafkaSection) -> None:
        super().__init__(logging.WARNING)
        self._options = client_options(section)
        self._tokens: ClientCredentials | None = self._options.get(OAUTH)
        self._uses_tls = self._options["security_protocol"].endswith("SSL")
        if self._uses_tls:
            self._tls()  # A bad file is a mistake in the config, not an outage.
        self._complaints: deque[str] = deque(maxlen=100)
        self._throttled_until = 0.0
        logger = logging.getLogger("kafka")
        logger.handlers, logger.propagate = [self], False
        logger.setLevel(logging.WARNING)

    def consumer(self) -> KafkaConsumer:
        return bounded(self._connect(KafkaConsumer))

    def admin(self) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient)

    def producer(self) -> KafkaProducer:
        return self._connect(KafkaProducer)

    @property
    def is_throttled(self) -> bool:
        return time.monotonic() < self._throttled_until

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if throttle := _THROTTLE.search(message):
            until = time.monotonic() + int(throttle[1]) / 1000 + _THROTTLE_SHOWN_SECONDS
            self._throttled_until = max(self._throttled_until, until)
        if not _NO_CAUSE.search(message):
            self._complaints.append(re.sub(r" \(backoff .*", "", message))

    def explain(self, error: Exception) -> str:
        """One line on why a call failed, with no secret in it."""
        if isinstance(error, ConfigError | TokenError):
            return str(error)
        kind = type(error).__name__
        text = str(error) if kind in str(error) else f"{kind}: {error}"
        complaints = list(self._complaints)
        self._complaints.clear()
        if found := find_cause([text, *complaints]):
            cause, complaint = found
            if cause == REFUSED_LOGIN and self._tokens:
                self._tokens.refused()
            detail = _CLUTTER.sub("", complaint)
            return f"{cause}: {self._masked(detail)}"
        # The first complaint, since later ones only say that time ran out.
        return self._masked("; ".join([text, *complaints[:1]]))

    def _tls(self) -> ssl.SSLContext:
        try:
            return tls_context(self._options)
        except ValueError as error:
            raise ConfigError(f"kafka.options.{error}") from None

    def _masked(self, text: str) -> str:
        for secret in secrets_in(self._options):
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def _connect(self, kind: Any) -> Any:
        self._complaints.clear()
        options = {key: value for key, value in self._options.items() if key in kind.DEFAULT_CONFIG}
        # The files are read each time, so that renewed certificates are taken up.
        if self._uses_tls:
            options["ssl_context"] = self._tls()
        # Fetching a token may take longer here than it could on the client's I/O thread.
        if self._tokens:
            self._tokens.token(options["request_timeout_ms"] / 1000)
        # A client that fails to bootstrap leaves its I/O thread running, unless we close it.
        with ExitStack() as unfinished:
            client = kind(
                **options,
                kafka_client=lambda **given: unfinished.enter_context(closing(network(given))),
            )
            unfinished.pop_all()
            return client


def close(client: Any) -> None:
    """Close a client, if there is one, that may be in any state."""
    if client is not None:
        with suppress(Exception):
            client.close()
