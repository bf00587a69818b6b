from types import SimpleNamespace
from urllib.parse import unquote_plus

import pytest

from monitor.sources.kafka.oauth import ClientCredentials, OAuthSection, TokenError
from tests.servers.tokens import TokenEndpoint
from tests.support.certificates import Authority

SECRET = "hunter2 +:%&é"
PATIENT = 60


@pytest.fixture
def endpoint():
    with TokenEndpoint("monitor", SECRET) as endpoint:
        yield endpoint


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def provider(endpoint, clock):
    given = {"token_url": endpoint.url, "client_id": "monitor", "client_secret": SECRET}
    return lambda **keys: ClientCredentials(OAuthSection(**given | keys), lambda: clock.now)


def test_a_token_is_reused_and_then_renewed_before_it_expires(endpoint, provider, clock):
    tokens, given = provider(scope="read write"), []
    for clock.now in (0, 2600, 2800, 5000):
        given.append(tokens.token(PATIENT))
    first, second = endpoint.issued
    assert given == [first, first, second, second]
    assert endpoint.forms == [{"grant_type": "client_credentials", "scope": "read write"}] * 2


def test_a_token_outlasts_an_outage_until_it_expires(endpoint, provider, clock):
    tokens = provider()
    first = tokens.token(PATIENT)
    endpoint.reply, clock.now = (503, {}, ""), 3000
    assert [tokens.token(PATIENT), tokens.token(PATIENT)] == [first, first]
    assert len(endpoint.forms) == 2  # a failure is not retried at once
    clock.now = 3600
    with pytest.raises(TokenError, match="HTTP 503"):
        tokens.token(PATIENT)
    endpoint.reply, clock.now = None, 3610
    assert tokens.token(PATIENT) == endpoint.issued[1]


def test_a_token_that_a_broker_refuses_is_replaced_once_a_minute(endpoint, provider, clock):
    tokens = provider()
    for clock.now in range(0, 130, 10):
        tokens.token(PATIENT)
        tokens.refused()
    assert len(endpoint.issued) == 3


def test_a_slow_answer_is_not_waited_for_but_is_used_when_it_comes(endpoint, provider):
    tokens = provider()
    endpoint.answering.clear()
    for _ in range(3):
        with pytest.raises(TokenError, match="does not answer"):
            tokens.token(0.01)
    endpoint.answering.set()
    assert [tokens.token(PATIENT)] == endpoint.issued


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_followed(endpoint, provider, status):
    with TokenEndpoint("monitor", SECRET) as elsewhere:
        endpoint.reply = status, {"Location": elsewhere.url}, ""
        with pytest.raises(TokenError, match="redirects"):
            provider().token(PATIENT)
        assert not elsewhere.forms


def test_a_plain_http_proxy_is_not_shown_the_secret(endpoint, provider, monkeypatch):
    with TokenEndpoint("monitor", SECRET) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert [provider().token(PATIENT)] == endpoint.issued


def test_https_goes_through_the_proxy_unless_the_host_is_exempt(provider, tmp_path, monkeypatch):
    authority = Authority(tmp_path, "authority")
    with (
        TokenEndpoint("monitor", SECRET, authority.issue("endpoint")) as endpoint,
        TokenEndpoint("monitor", SECRET) as proxy,  # which opens no tunnels
    ):
        keys = {"token_url": endpoint.url, "cafile": authority.certificate}
        monkeypatch.setenv("https_proxy", f"me:hunter2@{proxy.url.split('/')[2]}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(TokenError, match=r"cannot be reached \(the proxy refused\)$"):
            provider(**keys).token(PATIENT)
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        assert [provider(**keys).token(PATIENT)] == endpoint.issued


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (None, r"refused the credentials or the scope: HTTP 401, invalid_client$"),
        ((400, {}, {"error": "hunter2"}), "HTTP 400$"),
        ((200, {}, {"token": "hunter2"}), "not a token$"),
        ((200, {}, {"access_token": "hunter2\x01key=value"}), "not a token$"),
    ],
)
def test_a_bad_reply_is_named_and_not_quoted(endpoint, provider, reply, words):
    endpoint.reply = reply
    with pytest.raises(TokenError, match=words) as failure:
        provider(client_secret="hunter2").token(PATIENT)
    assert "hunter2" not in str(failure.value)


def test_the_endpoints_certificate_is_verified(provider, tmp_path):
    authority = Authority(tmp_path, "authority")
    with TokenEndpoint("monitor", SECRET, authority.issue("endpoint")) as endpoint:
        with pytest.raises(TokenError, match="certificate that is not trusted"):
            provider(token_url=endpoint.url).token(PATIENT)
        trusting = provider(token_url=endpoint.url, cafile=authority.certificate)
        assert [trusting.token(PATIENT)] == endpoint.issued


def test_a_server_that_does_not_decode_the_secret_costs_one_refusal(endpoint, provider, clock):
    endpoint.decode, tokens = str, provider()
    given = [tokens.token(PATIENT) for clock.now in (0, 3000, 6000)]
    assert (given, len(endpoint.forms)) == (endpoint.issued, 4)


@pytest.mark.parametrize(("secret", "requests"), [("wrong", 1), ("wrong+", 2)])
def test_a_wrong_secret_is_tried_once_in_each_spelling(endpoint, provider, secret, requests):
    with pytest.raises(TokenError, match="invalid_client"):
        provider(client_secret=secret).token(PATIENT)
    assert len(endpoint.forms) == requests


@pytest.mark.parametrize("decode", [unquote_plus, str])
def test_the_wrong_spelling_does_not_hide_a_refused_scope(endpoint, provider, decode):
    grant, refusal = endpoint.grant, (400, {}, {"error": "invalid_scope"})
    endpoint.decode = decode
    endpoint.grant = lambda login: refusal if login == endpoint.login else grant(login)
    with pytest.raises(TokenError, match="invalid_scope"):
        provider().token(PATIENT)
