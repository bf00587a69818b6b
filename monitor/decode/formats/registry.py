"""The Schema Registry's REST API. Every call here blocks on the network.

Schemas are looked up under `<topic>-value` or `<topic>-key`, and references in their parent's
context.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult, quote, urlencode, urlsplit

import msgspec
from msgspec import Meta, Struct

from monitor.decode.formats.framing import SchemaId
from monitor.net import http
from monitor.net.tls import tls_context

_MOST_REFERENCES = 200
_HEADER = re.compile(r"[\w-]+\n[!-~]([ -~]*[!-~])?", re.ASCII)
_CONTEXT = re.compile(r":\.[^:]*:")  # A subject outside the default context is like :.name:subject.
# These mean no such subject, version or schema. A wrong path gives a plain 404.
_NOT_FOUND_CODES = (40401, 40402, 40403)


class RegistrySection(Struct, forbid_unknown_fields=True, kw_only=True):
    """The config's `schema_registry`."""

    url: str | Annotated[list[str], Meta(min_length=1)]
    username: str | None = None
    password: str | None = None
    token: str | None = None
    token_file: str | None = None
    headers: dict[str, str | int] = {}
    ssl_cafile: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile: str | None = None
    ssl_password: str | None = None
    patience: str | int = "1m"
    skip_ids: list[int | str] = []


class Reference(Struct):
    name: str
    subject: str
    version: int


class Schema(Struct, rename={"text": "schema", "type": "schemaType"}):
    """A schema as the registry serves it."""

    text: str
    type: str = "AVRO"
    references: list[Reference] | None = None
    subject: str | None = None


class _Refusal(Struct):
    error_code: int


class RegistryError(Exception):
    """The registry gave no usable answer. The message says why, and holds no secret."""


class Registry:
    """Fetches schemas and their references, from the first of the registry's URLs to answer."""

    def __init__(self, section: RegistrySection) -> None:
        """Raises ValueError for settings that cannot work."""
        urls = [section.url] if isinstance(section.url, str) else section.url
        self._urls = [_checked(url) for url in urls]
        ways = [section.username, section.token, section.token_file]
        if sum(map(bool, ways)) > 1:
            raise ValueError("give only one of `username`, `token` and `token_file`")
        if section.password and not section.username:
            raise ValueError("`password` needs `username`")
        self._headers = {name.title(): str(value) for name, value in section.headers.items()}
        if not all(_HEADER.fullmatch(f"{name}\n{value}") for name, value in self._headers.items()):
            raise ValueError("each of `headers` needs a plain name, and one line of ASCII")
        self._section = section
        self._tls = tls_context(msgspec.structs.asdict(section))

    def schema(self, id: SchemaId, subject: str) -> Schema | None:
        """None if the registry says that it has no such schema.

        Each context has its own ids, and the likely subject tells which context is meant.
        """
        if not isinstance(id, int):
            return self._by_id(f"schemas/guids/{id}")
        path = f"schemas/ids/{id}"
        return self._by_id(path, subject=subject) or self._by_id(path)

    def imports(self, schema: Schema) -> dict[str, str]:
        """The text of all that a schema refers to, by name, each after its own references."""
        found: dict[str, str] = {}
        seen: set[str] = set()

        def follow(schema: Schema) -> None:
            for name, subject, version in map(msgspec.structs.astuple, schema.references or ()):
                if name in seen:
                    continue
                seen.add(name)
                if len(seen) > _MOST_REFERENCES:
                    raise RegistryError(f"it has over {_MOST_REFERENCES} references")
                subject = _in_context_of(schema.subject, subject)
                path = f"subjects/{quote(subject, safe='')}/versions/{version}"
                if (referred := self._schema(path, deleted="true")) is None:
                    raise RegistryError(
                        f"the schema registry lacks its reference, {subject!r} version {version}"
                    )
                referred.subject = referred.subject or subject
                follow(referred)
                found[name] = referred.text

        follow(schema)
        return found

    def has_subject(self, subject: str) -> bool:
        return self._get(f"subjects/{quote(subject, safe='')}/versions", {}, list[int]) is not None

    def _by_id(self, path: str, **query: str) -> Schema | None:
        schema = self._schema(path, **query)
        if schema and schema.references and not schema.subject:
            # Only the registry knows this schema's context, so it has to qualify the references.
            return self._schema(path, **query, referenceFormat="qualified")
        return schema

    def _schema(self, path: str, **query: str) -> Schema | None:
        schema: Schema | None = self._get(path, query, Schema)
        if schema and schema.type == "PROTOBUF" and not is_descriptor(schema.text):
            # A descriptor needs no compiler. Registries that have none fail in all sorts of ways.
            with suppress(RegistryError, UnicodeDecodeError):
                serialized = self._get(path, query | {"format": "serialized"}, Schema)
                if serialized and is_descriptor(serialized.text):
                    schema.text = serialized.text
        return schema

    def _get(self, path: str, query: dict[str, str], answer: Any) -> Any:
        """Ask each URL in turn. The answer is None only if all say that there is no such thing."""
        failure, target = None, f"{path}?{urlencode(query)}".removesuffix("?")
        for url in self._urls:
            try:
                status, body = self._request(url, target)
                if status == 403 and "subject" in query:  # The subject was only a guess.
                    continue
                if (found := _understood(status, body, answer)) is not None:
                    return found
            except (http.NoReply, RegistryError) as error:
                failure = f"the schema registry at {url.netloc} {error}"
        if failure:
            raise RegistryError(failure)
        return None

    def _request(self, url: SplitResult, path: str) -> tuple[int, bytes]:
        section = self._section
        headers = {
            "Accept": "application/vnd.schemaregistry.v1+json, application/json"
        } | self._headers
        if token := self._token():
            headers["Authorization"] = f"Bearer {token}"
        return http.request(
            "GET",
            f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}/{path}",
            tls=self._tls,
            auth=(section.username, section.password or "") if section.username else None,
            headers=headers,
        )

    def _token(self) -> str:
        section = self._section
        token = section.token or ""
        # The file is read each time, since tokens expire and their files are renewed.
        if section.token_file:
            try:
                token = Path(section.token_file).read_text(errors="replace")
            except OSError as error:
                raise RegistryError(f"was not asked: token_file: {error.strerror}") from None
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            raise RegistryError("was not asked: the token is not one line of ASCII")
        return token


def is_descriptor(text: str) -> bool:
    """Whether a Protobuf schema is a descriptor in base64, and not .proto text."""
    return re.fullmatch("[A-Za-z0-9+/]+=*", text) is not None


def _in_context_of(parent: str | None, subject: str) -> str:
    """A reference that names no context means that of the schema which has it."""
    context = _CONTEXT.match(parent or "")
    return context[0] + subject if context and not _CONTEXT.match(subject) else subject


def _understood(status: int, body: bytes, answer: Any) -> Any:
    if status in (401, 403):
        raise RegistryError(f"refused the credentials (HTTP {status})")
    if status == 429 or status >= 500:
        raise RegistryError(f"is failing (HTTP {status})")
    try:
        if status == 200:
            return msgspec.json.decode(body, type=answer)
        if msgspec.json.decode(body, type=_Refusal).error_code in _NOT_FOUND_CODES:
            return None
    except msgspec.DecodeError:
        pass
    raise RegistryError(f"does not answer as a registry does (HTTP {status}); check `url`")


def _checked(text: str) -> SplitResult:
    if "@" in text:
        raise ValueError("give credentials as `username` and `password`, not in `url`")
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError("`url` must be like https://registry:8081")
