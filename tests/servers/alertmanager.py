"""A real Alertmanager for a test, and a webhook that keeps what it is sent."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from tests.servers.process import Server, free_port, http_get, need


class Alertmanager(Server):
    def __init__(self, directory, config):
        self.address = f"127.0.0.1:{free_port()}"
        (directory / "alertmanager.yml").write_text(json.dumps(config))
        command = [
            need("prometheus-alertmanager", "apt-get install prometheus-alertmanager"),
            f"--config.file={directory / 'alertmanager.yml'}",
            f"--storage.path={directory / 'alertmanager'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]
        super().__init__(command, directory / "alertmanager.log")

    def inhibited(self):
        alerts = json.loads(http_get(f"http://{self.address}/api/v2/alerts")[1])
        return {alert["labels"]["alertname"] for alert in alerts if alert["status"]["inhibitedBy"]}


@contextmanager
def webhook(answers=()):
    """Gives its URL and the posts that it has taken. It first fails with each of `answers`."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not answers:
                received.append(post)
            self.send_response(answers.pop(0) if answers else 200)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()
