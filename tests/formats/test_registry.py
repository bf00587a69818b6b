"""What the monitor makes of each answer of the registry, and of its silence."""

import json
import ssl
import struct
import sys
from contextlib import closing
from uuid import UUID

import pytest
import trustme

from monitor.config.schema import ConfigError
from monitor.decode.decoder import Pending, Unavailable
from monitor.decode.formats import registry as client
from monitor.decode.formats.schemas import Schemas
from monitor.decode.values import Rejected
from tests.servers.process import free_port
from tests.servers.registry import Registry
from tests.support.serializers import TOPIC, decoded, decoder_of, once_fetched, record

SCHEMA = {"schema": json.dumps(record(score="double"))}
SECRET = "hunter2-secret"
NOISE = 0x7A3F0000


class Asker:
    """A topic's schemas, with a patience of 30 s on a clock that the test moves."""

    def __init__(self, url, **section):
        self.now = 0
        registry = client.Registry(client.RegistrySection(url=url, **section))
        self.schemas = Schemas(registry, TOPIC, 30, clock=lambda: self.now)

    def ask(self, id, after=0):
        """Gives "found", "rejected" or the trouble, once any look-up that is due has ended."""
        self.now += after
        for _ in range(2):
            try:
                self.schemas.reader_for(id)
                return "found"
            except Rejected:
                return "rejected"
            except Unavailable as why:
                trouble = str(why)
            with self.schemas._looking:
                pass
        return trouble


@pytest.fixture
def asker(registry):
    registry.register(f"{TOPIC}-value", SCHEMA)
    return Asker(registry.url)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((500, {"error_code": 50001}), "is failing (HTTP 500)"),
        ((429, b""), "is failing (HTTP 429)"),
        ((403, {"error_code": 40301}), "refused the credentials (HTTP 403)"),
        ((404, {"error_code": 404}), "check `url`"),
        ((404, b"<html>"), "check `url`"),
        ((302, b""), "check `url`"),
        ((200, b"<html>"), "check `url`"),
        ((200, {"schema": "{"}), "cannot be read"),
        ((200, {"schema": "", "schemaType": "XML"}), "its type is not"),
    ],
)
def test_no_failure_rejects_however_long_it_lasts(registry, asker, reply, words):
    registry.reply = reply
    for _ in range(4):
        assert words in asker.ask(1, after=20)
        assert words in asker.ask(NOISE)
    registry.reply = None
    assert asker.ask(1, after=1) == "found"


def test_a_known_schema_needs_no_registry(registry, asker):
    assert asker.ask(1) == "found"
    registry.reply = 503, b""
    assert asker.ask(1, after=10**6) == "found"


def test_a_hanging_registry_hangs_nothing_and_is_asked_once(registry, asker):
    registry.thawed.clear()
    for id in [1, 2, 3] * 100:
        with pytest.raises(Pending):
            asker.schemas.reader_for(id)
    registry.thawed.set()
    once_fetched(lambda: asker.schemas.reader_for(1))
    assert set(registry.requests) == {"/schemas/ids/1?subject=events-value"}


def test_a_lagging_replica_is_given_time(registry, asker):
    registry.lacks = {1}
    assert "given time" in asker.ask(1)
    assert "given time" in asker.ask(1, after=29)
    registry.lacks = set()
    assert asker.ask(1, after=1) == "found"


def test_an_unknown_id_is_rejected_after_patience_until_it_is_registered(registry, asker):
    assert "given time" in asker.ask(2)
    assert asker.ask(2, after=30) == "rejected"
    asked = len(registry.requests)
    assert {asker.ask(2) for _ in range(100)} == {"rejected"}
    assert len(registry.requests) == asked
    assert asker.ask(2, after=5) == "rejected"
    assert "given time" in asker.ask(2, after=3600)  # by now it may be a new schema's
    registry.register("other", {"schema": '"long"'})
    assert asker.ask(2, after=1) == "found"


def test_a_registry_that_does_not_know_the_topic_is_not_believed(registry):
    asker = Asker(registry.url)
    for _ in range(4):
        assert "may be the wrong registry" in asker.ask(2, after=20)
    assert asker.ask(registry.register("named.by.Record", SCHEMA)) == "found"
    assert asker.ask(2, after=1) == "rejected"


def test_noise_is_rejected_at_once_and_with_few_look_ups(registry, asker):
    assert asker.ask(1) == "found"
    assert {asker.ask(NOISE + n) for n in range(1000)} == {"rejected"}
    assert len(registry.requests) == 3


def test_skipped_ids(registry):
    section = {"url": registry.url, "skip_ids": [7, "00000000-0000-0000-0000-000000000009"]}
    decoder = decoder_of("avro", schema_registry=section)
    header = "__value_schema_id", b"\x01" + (9).to_bytes(16)
    assert decoded(decoder, b"\0\0\0\0\x07x") == ["unknown_schema"]
    assert decoded(decoder, b"x", headers=[header]) == ["unknown_schema"]
    assert not registry.requests


def test_the_cache_is_bounded(registry, asker, monkeypatch):
    monkeypatch.setattr("monitor.decode.formats.schemas.MOST_SCHEMAS", 2)
    for type in ("int", "long"):
        registry.register(type, {"schema": json.dumps(type)})
    assert [asker.ask(id) for id in (1, 2, 3, 3, 2, 1)] == ["found"] * 6
    assert [request.partition("?")[0][-1] for request in registry.requests] == list("1231")


def test_a_missing_reference_holds(registry, asker):
    reference = {"name": "Key", "subject": "key", "version": 1}
    id = registry.register("other", {"schema": '"Key"', "references": [reference]})
    assert "lacks its reference, 'key' version 1" in asker.ask(id)


@pytest.mark.parametrize("by_guid", [False, True])
@pytest.mark.parametrize("way", ["subject", "referenceFormat"])
def test_a_reference_is_read_in_its_parents_context(registry, way, by_guid):
    def register(subject, *referred):
        references = [{"name": name, "subject": name, "version": 1} for name in referred]
        return registry.register(subject, {"schema": f"of {subject}", "references": references})

    for decoy in "key", "part", "unit", ":.shop:unit":
        register(decoy)
    register(":.shop:part")
    register(":.shop:key", "part")
    register(":.shared:unit")
    register(":.shared:money", "unit")
    id = register(":.shop:events-value", "key", ":.shared:money")
    registry.tells_context = way
    ours = client.Registry(client.RegistrySection(url=registry.url))
    assert ours.imports(ours.schema(UUID(int=id) if by_guid else id, "events-value")) == {
        "part": "of :.shop:part",
        "key": "of :.shop:key",
        "unit": "of :.shared:unit",
        ":.shared:money": "of :.shared:money",
    }


def test_an_id_is_read_in_the_context_of_the_topics_subject(registry):
    registry.register("of-the-default-context", {"schema": '"string"'})
    registry.register("too", {"schema": '"string"', "version": 2})
    registry.by_subject = {"events-value": (200, SCHEMA), "events-key": (200, {"schema": '"int"'})}
    decoder = decoder_of("avro", registry, {"id": "@key", "label": {"constant": 1}})
    [row] = decoded(decoder, b"\0\0\0\0\1" + struct.pack("<d", 0.25), key=b"\0\0\0\0\2\x0e")
    assert (row.id, row.score) == ("7", 0.25)


@pytest.mark.parametrize("reply", [(404, {"error_code": 40401}), (403, {"error_code": 40301})])
def test_a_subject_need_not_be_named_after_the_topic(registry, reply):
    registry.by_subject = {"events-value": reply}
    assert Asker(registry.url).ask(registry.register("named.by.Record", SCHEMA)) == "found"


def test_more_headers(registry):
    headers = {"target-sr-cluster": "lsrc-1", "Confluent-Identity-Pool-Id": "pool-2"}
    asker = Asker(registry.url, token=SECRET, headers=headers)
    assert asker.ask(registry.register("any", SCHEMA)) == "found"
    assert {name: registry.headers[name] for name in headers} == headers


def test_several_urls(registry):
    registry.register(f"{TOPIC}-value", SCHEMA)
    with closing(Registry()) as lagging:
        asker = Asker([f"http://127.0.0.1:{free_port()}", lagging.url, registry.url])
        assert asker.ask(1) == "found"
        assert "cannot be reached (Connection refused)" in asker.ask(2)


@pytest.mark.parametrize(
    ("section", "header"),
    [
        ({"username": "me", "password": SECRET}, "Basic bWU6aHVudGVyMi1zZWNyZXQ="),
        ({"token": SECRET}, f"Bearer {SECRET}"),
    ],
)
def test_credentials(registry, section, header):
    registry.register("any", SCHEMA)
    asker, registry.authorization = Asker(registry.url, **section), "another"
    assert asker.ask(1) == (
        f"topic events needs schema 1: the schema registry at {registry.url[7:]} refused the"
        " credentials (HTTP 401)"
    )
    registry.authorization = header
    assert asker.ask(1, after=1) == "found"


def test_a_token_file_is_read_again(registry, tmp_path):
    registry.register("any", SCHEMA)
    file, registry.authorization = tmp_path / "token", "Bearer new"
    asker = Asker(registry.url, token_file=str(file))
    assert "token_file: No such file" in asker.ask(1)
    file.write_text(f"{SECRET}\nmore")
    assert asker.ask(1, after=1).endswith("the token is not one line of ASCII")
    file.write_text("new\n")
    assert asker.ask(1, after=1) == "found"


def test_tls_and_client_certificates(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    trusted, own = str(tmp_path / "ca.pem"), str(tmp_path / "client.pem")
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("monitor.test").private_key_and_cert_chain_pem.write_to_path(own)
    with closing(Registry(tls)) as registry:
        registry.register("any", SCHEMA)
        assert "certificate that is not trusted" in Asker(registry.url).ask(1)
        assert "client certificate" in Asker(registry.url, ssl_cafile=trusted).ask(1)
        assert Asker(registry.url, ssl_cafile=trusted, ssl_certfile=own).ask(1) == "found"


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        (None, "needs a `schema_registry` section"),
        ({"url": "127.0.0.1:1"}, "`url` must be like"),
        ({"url": f"http://me:{SECRET}@127.0.0.1:1"}, "not in `url`"),
        ({"username": "me", "token": SECRET}, "only one of"),
        ({"password": SECRET}, "needs `username`"),
        (
            {"ssl_cafile": "absent.pem"},
            "schema_registry: ssl_cafile: cannot read the file: No such",
        ),
        ({"headers": {"key": f"{SECRET}\nmore"}}, "one line of ASCII"),
        ({"patience": "soon"}, "schema_registry.patience"),
        ({"skip_ids": ["x"]}, "schema_registry.skip_ids"),
    ],
)
def test_bad_settings(section, complaint):
    with pytest.raises(ConfigError, match=complaint) as caught:
        decoder_of("avro", schema_registry=section and {"url": "http://127.0.0.1:1"} | section)
    assert SECRET not in str(caught.value)


def test_the_sections_of_a_topic_must_agree():
    with pytest.raises(ConfigError, match="has the formats json and json_schema"):
        decoder_of("json_schema", labels={"topic": TOPIC}, wait="1m")


def test_a_missing_extra_gives_the_command(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "monitor.decode.formats.avro", raising=False)
    with pytest.raises(ConfigError, match=r"pip install '/path/to/auc-monitor\[avro\]'"):
        decoder_of("avro", registry)
