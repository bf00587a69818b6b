"""kafka-python's clients, set up so that they neither skip data nor hang."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net.compat import KafkaNetClient
from kafka.serializer import Deserializer

from monitor.config.schema import ConfigError, KafkaSection
from monitor.decode.json_text import LARGEST_MESSAGE

_OVERSIZE = bytes(LARGEST_MESSAGE + 1)


class _ShedOversize(Deserializer):  # type: ignore[misc]
    """Values that will be rejected for their size share one stand-in, so they cannot pile up."""

    def deserialize(self, topic: str, headers: object, data: bytes | None) -> bytes | None:
        return _OVERSIZE if data and len(data) > LARGEST_MESSAGE else data


_TUNING = {
    "client_id": "auc-monitor",
    "bootstrap_timeout_ms": 3000,
    "request_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 1000,
    "fetch_max_wait_ms": 100,  # a resumed partition waits this long behind an idle one
    "fetch_max_bytes": 8 << 20,
    "metrics_enabled": False,
}
# The counting depends on these, so the config cannot change them.
_FIXED = {
    "group_id": None,
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "allow_auto_create_topics": False,
    "isolation_level": "read_committed",
    "key_deserializer": None,
    "value_deserializer": _ShedOversize(),
}
_SECRET_OPTION = re.compile("password|secret|token|proxy")
_NO_CAUSE = re.compile("not ready|Bootstrap failed|blocking the event loop")


class Clients(logging.Handler):
    """Makes clients, and listens to kafka-python's log: it often names a cause only there."""

    def __init__(self, section: KafkaSection) -> None:
        super().__init__(logging.WARNING)
        for number, (name, value) in enumerate(section.options.items(), 1):
            if name in _FIXED or name in ("bootstrap_servers", "kafka_client"):
                raise ConfigError(f"kafka.options.{name} is set by the monitor itself")
            if name not in KafkaConsumer.DEFAULT_CONFIG:
                # A missing space or an unquoted comma makes a password into a key with no value.
                key = f"number {number}, which has no value" if value is None else f"`{name}`"
                raise ConfigError(f"kafka.options: unknown key {key}")
        self._options = _TUNING | dict(_typed(section.options)) | _FIXED
        self._options["bootstrap_servers"] = section.bootstrap_servers
        self._secrets = [
            part
            for name, value in section.options.items()
            if value and _SECRET_OPTION.search(name)
            for part in (str(value), *re.findall(r"://[^:/]*:(.+)@", str(value)))
        ]
        self._complaint = ""
        logger = logging.getLogger("kafka")
        logger.handlers, logger.propagate = [self], False
        logger.setLevel(logging.WARNING)

    def consumer(self) -> KafkaConsumer:
        return self._connect(KafkaConsumer)

    def admin(self) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient)

    def producer(self) -> KafkaProducer:
        return self._connect(KafkaProducer)

    def emit(self, record: logging.LogRecord) -> None:
        """Keeps the first complaint, since later ones only say that time ran out."""
        if not self._complaint and not _NO_CAUSE.search(message := record.getMessage()):
            self._complaint = re.sub(r" \(backoff .*", "", message)

    def explain(self, error: Exception) -> str:
        """One line on why a call failed, with no secret in it."""
        text = (
            str(error) if type(error).__name__ in str(error) else f"{type(error).__name__}: {error}"
        )
        if complaint := self._complaint:
            text, self._complaint = f"{text}; {complaint}", ""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def _connect(self, kind: Any) -> Any:
        # A client that fails to bootstrap leaves its I/O thread running, unless we close it.
        networks = []

        def network(**options: Any) -> KafkaNetClient:
            networks.append(KafkaNetClient(**options))
            if kind is KafkaConsumer:
                # kafka-python 3.0.13 drops this option, and would recreate a deleted topic.
                networks[-1].cluster.config["allow_auto_create_topics"] = False
            return networks[-1]

        self._complaint = ""
        options = {key: value for key, value in self._options.items() if key in kind.DEFAULT_CONFIG}
        try:
            return kind(**options, kafka_client=network)
        except Exception:
            for unfinished in networks:
                unfinished.close()
            raise


def close(client: Any) -> None:
    """Close a client, if there is one, that may be in any state."""
    if client is not None:
        with suppress(Exception):
            client.close()


def _typed(options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Values from the environment are text, and YAML reads some passwords as numbers."""
    for name, value in options.items():
        default = KafkaConsumer.DEFAULT_CONFIG[name]
        if isinstance(default, int | float):
            try:
                value = msgspec.convert(value, type(default), strict=False)
            except msgspec.ValidationError:
                raise ConfigError(
                    f"kafka.options.{name}: expected {type(default).__name__}"
                ) from None
        elif name.startswith(("sasl_", "ssl_")) and isinstance(value, int):
            value = str(value)
        yield name, value
