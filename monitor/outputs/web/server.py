"""A read-only HTTP server.

A connection that is silent for 10 seconds is dropped. With 32 requests waiting, all but the probes
get 503.
"""

import gzip
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Semaphore, Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qs, parse_qsl

import msgspec
from msgspec.structs import replace
from prometheus_client.exposition import choose_encoder, gzip_accepted

from monitor.config.schema import ConfigError
from monitor.net.http import base_url
from monitor.outputs.page.document import document
from monitor.outputs.web.exposition import exposition
from monitor.outputs.web.families import Families
from monitor.outputs.web.metrics import metric_families
from monitor.outputs.web.status_holder import StatusHolder

_MOST_CONNECTIONS = 128  # Each connection takes a thread, and a descriptor that the state may need.
_MOST_RENDERING = 32
_PROBES = "/healthz", "/readyz"


class Reply(NamedTuple):
    body: bytes
    status: HTTPStatus = HTTPStatus.OK
    headers: Sequence[tuple[str, str]] = (("Content-Type", "text/plain; charset=utf-8"),)


def route(holder: StatusHolder, target: str, accept: str = "", accept_encoding: str = "") -> Reply:
    path, _, query = target.partition("?")
    posting = holder.posting
    source = posting.status.source
    match path:
        case "/":
            return Reply(document(), headers=[("Content-Type", "text/html; charset=utf-8")])
        case "/api/status":
            detail = dict(parse_qsl(query, keep_blank_values=True)).get("detail")
            shown = posting.view.as_json(detail, posting.age) | {"stuck": holder.is_stuck}
            return Reply(msgspec.json.encode(shown), headers=[("Content-Type", "application/json")])
        case "/metrics":
            families = posting.metrics
            if holder.is_stuck:  # The last status may still say that the source is ready.
                unready = replace(source, ready=False, was_ready=False)
                families = metric_families(replace(posting.status, source=unready))
            return _scrape(families, query, accept, accept_encoding)
        case "/healthz" | "/readyz" if holder.is_stuck:
            return Reply(b"the consumer is stuck\n", HTTPStatus.SERVICE_UNAVAILABLE)
        case "/readyz" if not source.ready:
            slowed = ", under a Kafka quota" if source.throttled else ""
            why = source.trouble or f"catching up: {source.lag:,} messages to go{slowed}"
            return Reply(f"{why}\n".encode(), HTTPStatus.SERVICE_UNAVAILABLE)
        case "/healthz" | "/readyz":
            return Reply(b"ok\n")
    return Reply(b"try /, /api/status, /metrics, /healthz or /readyz\n", HTTPStatus.NOT_FOUND)


@lru_cache(maxsize=1)  # Slow readers share one body.
def _scrape(families: Families, query: str, accept: str, accept_encoding: str) -> Reply:
    content_type = choose_encoder(accept)[1]
    is_open_metrics = content_type.startswith("application/openmetrics-text")
    body = exposition(families, is_open_metrics, parse_qs(query).get("name[]", ()))
    headers = [("Content-Type", content_type)]
    if gzip_accepted(accept_encoding):
        return Reply(gzip.compress(body, 1), headers=[*headers, ("Content-Encoding", "gzip")])
    return Reply(body, headers=headers)


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = 10  # a client that stalls gives its thread back

    def do_GET(self) -> None:
        accepted = (self.headers.get(name, "") for name in ("Accept", "Accept-Encoding"))
        reply = self.server.answer(self.path, *accepted)
        self.send_response(reply.status)
        for name, value in reply.headers:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def handle(self) -> None:
        with suppress(OSError):  # the client left, or was dropped
            super().handle()

    def log_message(self, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    """Answers each request in a thread of its own.

    When the server is full, the oldest connection makes room, so slow clients keep nobody out.
    """

    request_queue_size = socket.SOMAXCONN

    def __init__(self, address: tuple[str, int], holder: StatusHolder) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._holder = holder
        self._connections: list[socket.socket] = []
        self._places, self._turn = Semaphore(_MOST_RENDERING), Lock()
        super().__init__(address, _Handler)

    def answer(self, target: str, *accepted: str) -> Reply:
        """Answer probes at once and the rest in turn, since they would only slow each other."""
        if target.startswith(_PROBES):
            return route(self._holder, target)
        if not self._places.acquire(blocking=False):
            return Reply(b"too many requests at once\n", HTTPStatus.SERVICE_UNAVAILABLE)
        try:
            with self._turn:
                return route(self._holder, target, *accepted)
        finally:
            self._places.release()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections = [each for each in self._connections if each.fileno() >= 0]
        if len(self._connections) >= _MOST_CONNECTIONS:
            with suppress(OSError):  # The connection has just ended.
                self._connections.pop(0).shutdown(socket.SHUT_RDWR)
        self._connections.append(request)
        super().process_request(request, client_address)


@contextmanager
def serving(holder: StatusHolder, address: tuple[str, int]) -> Iterator[str]:
    """Serve in the background, and give the server's URL."""
    host, port = address
    try:
        server = _Server(address, holder)
    except OSError as error:
        raise ConfigError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
    try:
        yield base_url(host, server.server_port)
    finally:
        server.shutdown()
        server.server_close()
