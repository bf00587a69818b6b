"""Tokens for SASL OAUTHBEARER, by OAuth 2's client credentials grant (RFC 6749, section 4.4).

Credentials go by HTTP Basic, percent-encoded or, if that is refused, plain. A token without
`expires_in` is taken to last a minute.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Lock
from typing import Annotated, NamedTuple
from urllib.parse import quote

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider
from msgspec import Meta, Struct, field

from monitor.config.schema import ConfigError, Section
from monitor.net import http
from monitor.net.background import in_background
from monitor.net.tls import tls_context

# A token is renewed at this share of its life, since kafka-python logs in again from 0.85.
_RENEW_AT = 0.75
_RETRY_SECONDS = 5
_SOCKET_SECONDS = 30
_REFUSALS = (400, 401, 403)


class OAuthSection(Section):
    """The config's `kafka.options.sasl_oauth_token_provider`."""

    # A user name or a password in the URL would be quoted by errors.
    token_url: Annotated[str, Meta(pattern=r"^https?://[^\s/@]+(/[!-~]*)?\Z")]
    client_id: str | int
    client_secret: str | int
    scope: str | None = None
    audience: str | None = None
    cafile: str | None = None
    extensions: dict[str, str] = field(default_factory=dict)


class TokenError(Exception):
    """There is no token to log in with. The message quotes neither the secret nor a token."""


class _Grant(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
    # A life that is not stated is assumed to be short.
    expires_in: Annotated[float, Meta(gt=0)] = 60


class _TokenRefusal(Struct):
    error: Annotated[str, Meta(pattern=r"^(invalid|unauthorized|unsupported|access)_[a-z_]+\Z")]


class _Token(NamedTuple):
    text: str
    issued: float
    life: float


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    """One token serves every connection, and outlasts an outage of the endpoint while it can."""

    def __init__(self, section: OAuthSection, clock: Callable[[], float] = time.monotonic) -> None:
        self._section = section
        self._clock = clock
        try:
            self._tls = tls_context({"ssl_cafile": section.cafile})
        except ValueError as error:
            problem = str(error).removeprefix("ssl_")
            raise ConfigError(f"kafka.options.sasl_oauth_token_provider.{problem}") from None
        self._lock = Lock()
        self._token = _Token("", clock(), 0)
        self._request: Future[_Token] | None = None
        self._ask_at = clock()
        self._failure = ""
        # The standard has the login percent-encoded. Many servers take it only as it is, which is
        # how Kafka's Java client sends it by default. The spelling that last worked comes first.
        plain = str(section.client_id), str(section.client_secret)
        self._logins = [*dict.fromkeys([(quote(plain[0], ""), quote(plain[1], "")), plain])]

    def token(self, patience: float = 2) -> str:
        """kafka-python calls this on its I/O thread, so by default it does not wait long."""
        with self._lock:
            if self._request is None and self._clock() >= self._ask_at:
                self._request = in_background(self._fetch, "token")
            request = self._request
        if request:
            with suppress(TimeoutError):
                request.exception(patience)
        with self._lock:
            if self._request and self._request.done():
                self._take(self._request)
            if self._clock() < self._token.issued + self._token.life:
                return self._token.text
            why = "does not answer" if self._request else self._failure
        raise TokenError(f"the OAuth token endpoint {why}")

    def extensions(self) -> dict[str, str]:
        return self._section.extensions

    def refused(self) -> None:
        """A broker refused the token. It may have been revoked, so it is replaced early."""
        with self._lock:
            self._ask_at = min(self._ask_at, self._token.issued + 60)

    def _take(self, request: Future[_Token]) -> None:
        self._request = None
        try:
            self._token = token = request.result()
            self._ask_at = token.issued + _RENEW_AT * token.life
            self._failure = "is so slow that its tokens expire on the way"
        except TokenError as error:
            self._ask_at, self._failure = self._clock() + _RETRY_SECONDS, str(error)

    def _fetch(self) -> _Token:
        issued, refusals = self._clock(), []
        for login in self._logins:
            status, body = self._post(login)
            if status == 200:
                self._logins = sorted(self._logins, key=lambda other: other != login)
                return _token_in(body, issued)
            if status not in _REFUSALS:
                raise TokenError(_why_not(status, body))
            refusals.append(_why_not(status, body))
        # The wrong spelling is always an invalid client, so any other reason is the true one.
        raise TokenError(min(refusals, key=lambda why: why.endswith("invalid_client")))

    def _post(self, login: tuple[str, str]) -> tuple[int, bytes]:
        section = self._section
        form = {"scope": section.scope, "audience": section.audience}
        try:
            return http.request(
                "POST",
                section.token_url,
                tls=self._tls,
                proxy=http.proxy_for(section.token_url),
                seconds=_SOCKET_SECONDS,
                auth=login,
                headers={"Accept": "application/json"},
                data={"grant_type": "client_credentials"} | {k: v for k, v in form.items() if v},
            )
        except http.NoReply as why:
            raise TokenError(str(why)) from None


def _token_in(body: bytes, issued: float) -> _Token:
    try:
        grant = msgspec.json.decode(body, type=_Grant, strict=False)
    except ValueError:
        raise TokenError("gives a reply that is not a token") from None
    return _Token(grant.access_token, issued, grant.expires_in)


def _why_not(status: int, body: bytes) -> str:
    """Only a standard error code is taken from the body, which may echo the request."""
    detail = f"HTTP {status}"
    with suppress(ValueError):
        detail += f", {msgspec.json.decode(body, type=_TokenRefusal).error}"
    if 300 <= status < 400:
        return f"redirects, and the secret goes to `token_url` alone: {detail}"
    if status in _REFUSALS:
        return f"refused the credentials or the scope: {detail}"
    return f"fails: {detail}"
