"""kafka-python's network layer, with the faults of 3.0.13 that matter here put right."""

import time
import traceback
from typing import Any

from kafka.errors import KafkaTimeoutError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector


def network(options: dict[str, Any]) -> KafkaNetClient:
    selector = NetworkSelector(**options)
    manager = _Connections(selector, **options)
    # kafka-python drops this option, and a consumer would recreate a deleted topic.
    if "allow_auto_create_topics" in options:
        manager.cluster.config["allow_auto_create_topics"] = options["allow_auto_create_topics"]
    return KafkaNetClient(selector, manager)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Opens connections within a time limit, and closes those that fail."""

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        # kafka-python would wait for ever on a TLS handshake that is never answered.
        building = self.call_soon(self._open, node, timeout_at)
        timeout_ms = None if timeout_at is None else max(0, timeout_at - time.monotonic()) * 1000
        try:
            transport = await self.wait_for(building, timeout_ms)
        except KafkaTimeoutError:
            raise KafkaTimeoutError(f"no answer from {node.host}:{node.port}") from None
        _keep_last_words(transport)
        return transport

    async def _open(self, node: Any, timeout_at: float | None) -> Any:
        try:
            return await super()._build_transport(node, timeout_at)
        except Exception as error:
            # These frames would keep a failed socket open until the rare garbage collection.
            for failure in filter(None, (error, error.__context__)):
                traceback.clear_frames(failure.__traceback__)
            raise


def _keep_last_words(transport: Any) -> None:
    """kafka-python drops bytes that arrive with a hang-up, which is how a login is refused.

    The hang-up is met again at the next read.
    """
    receive = transport._sock_recv

    def data_first() -> tuple[bytes, Exception | None]:
        data, error = receive()
        return data, None if data else error

    transport._sock_recv = data_first
