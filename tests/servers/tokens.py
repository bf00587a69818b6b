"""A stand-in for an OAuth token endpoint. Its tokens are the unsigned ones that Kafka can take."""

import json
import ssl
import time
from base64 import b64decode, urlsafe_b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import parse_qsl, unquote_plus


class TokenEndpoint(ThreadingHTTPServer):
    """`reply` may be set to (status, headers, body). Clearing `answering` makes requests wait."""

    def __init__(self, client_id, secret, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/token"
        self.login = [client_id, secret]
        self.life, self.reply = 3600, None
        self.decode = unquote_plus  # Some servers take the id and the secret as they come.
        self.forms, self.issued = [], []
        self.answering = Event()
        self.answering.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def grant(self, login):
        if login != self.login:
            return 401, {}, {"error": "invalid_client", "error_description": f"not {login}"}
        now = time.time()
        claims = {"sub": login[0], "iat": now - 1, "exp": now + self.life}
        parts = [urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)]
        self.issued.append("".join(f"{part.decode().rstrip('=')}." for part in parts))
        return 200, {}, {"access_token": self.issued[-1], "expires_in": self.life}

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.forms.append(dict(parse_qsl(form)))
        self.server.answering.wait(60)
        basic = b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        login = [self.server.decode(part) for part in basic.split(":", 1)]
        status, headers, body = self.server.reply or self.server.grant(login)
        with suppress(OSError):  # the client gave up
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
