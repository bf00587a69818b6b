"""A stand-in for the Schema Registry's REST API: what serializers and the monitor ask of it."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import parse_qsl, unquote, urlsplit


class Registry:
    def __init__(self, tls=None):
        self.schemas = []  # the id is the place, from 1
        self.subjects = {}  # to the id of each version
        self.lacks = set()  # ids that it denies, as a replica that lags does
        self.reply = None  # a (status, body) for every request
        self.authorization = None  # the header that it demands
        self.serialized = None  # a (status, body) in answer to `format=serialized`, or "ignored"
        self.by_subject = {}  # replies to look-ups of an id that name a subject
        # How it tells an id's context: by its "subject", or on request by "referenceFormat".
        self.tells_context = None
        self.requests = []
        self.headers = None  # of the last request
        self.thawed = Event()  # while clear, requests hang
        self.thawed.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.thawed.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, schema):
        """Gives the schema's id."""
        if schema not in self.schemas:
            self.schemas.append(schema)
        id, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if id not in versions:
            versions.append(id)
        return id

    def answer(self, method, target, authorization, body):
        self.requests.append(target)
        self.thawed.wait()
        if self.reply:
            return self.reply
        if self.authorization not in (None, authorization):
            return 401, {"error_code": 401, "message": f"Unauthorized: {authorization}"}
        url = urlsplit(target)
        query = dict(parse_qsl(url.query))
        serialized = query.get("format") == "serialized" and self.serialized != "ignored"
        if reply := (serialized and self.serialized) or self.by_subject.get(query.get("subject")):
            return reply
        match method, *map(unquote, url.path.split("/")[1:]):
            case "POST", "subjects", subject, *_:
                id = self.register(subject, json.loads(body))
                version = self.subjects[subject].index(id) + 1
                return 200, self._schema(id, True)[1] | {"subject": subject, "version": version}
            case "GET", "schemas", "ids", id:
                return self._by_id(int(id), serialized, query)
            case "GET", "schemas", "guids", guid:
                return self._by_id(uuid.UUID(guid).int, serialized, query)
            case "GET", "subjects", subject, *_ if subject not in self.subjects:
                return 404, {"error_code": 40401, "message": "Subject not found."}
            case "GET", "subjects", subject, "versions":
                return 200, list(range(1, len(self.subjects[subject]) + 1))
            case "GET", "subjects", subject, "versions", version:
                return self._schema(self.subjects[subject][int(version) - 1], serialized)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _by_id(self, id, serialized, query):
        status, schema = self._schema(id, serialized)
        if status != 200 or not self.tells_context:
            return status, schema
        subject = next(name for name, ids in self.subjects.items() if id in ids)
        if self.tells_context == "subject":
            schema["subject"] = subject
        elif query.get("referenceFormat") == "qualified":
            context = subject[: subject.rfind(":") + 1]
            schema["references"] = [
                each if ":" in each["subject"] else each | {"subject": context + each["subject"]}
                for each in schema["references"]
            ]
        return status, schema

    def _schema(self, id, serialized):
        if id in self.lacks or not 0 < id <= len(self.schemas):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        schema = self.schemas[id - 1] | {"id": id, "guid": str(uuid.UUID(int=id))}
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]
        if schema.get("schemaType") == "PROTOBUF" and not serialized:
            schema["schema"] = schema.get("source", 'syntax = "proto3";')
        return 200, schema


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.registry.headers = self.headers
        status, answer = self.server.registry.answer(
            self.command, self.path, self.headers["Authorization"], body
        )
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass
