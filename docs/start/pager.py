"""Stands in for Slack: prints each message that is posted to 127.0.0.1:9631."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(message["text"], flush=True)
        self.send_response_only(200)
        self.end_headers()


HTTPServer(("127.0.0.1", 9631), Pager).serve_forever()
