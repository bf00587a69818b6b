"""`init` against a real broker, and what it prints of the connection."""

import json
from contextlib import closing

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext
from sklearn.metrics import roc_auc_score

from monitor.commands.init.connection import connection
from monitor.commands.init.text import as_yaml
from tests.servers.registry import Registry
from tests.support.messages import ROWS, SCORES, TRUTH, loaded
from tests.support.sending import now_ms

FIELDS = [{"name": "ref", "type": "string"}, {"name": "p_default", "type": "double"}]
SCHEMA = json.dumps({"type": "record", "name": "Scored", "fields": FIELDS})


def test_the_draft_of_an_avro_topic_runs_unedited(kafka, cli, monitors):
    scores, truth, start = kafka.topic("scores", 3), kafka.topic("truth", 2), now_ms() - 10**8
    with closing(Registry()) as registry:
        avro = AvroSerializer(SchemaRegistryClient({"url": registry.url}), SCHEMA)
        messages = []
        for n, (score, label) in ROWS:
            value = avro(
                {"ref": f"r{n}", "p_default": score}, SerializationContext(scores, "value")
            )
            told = {"loan": {"ref": f"r{n}"}, "outcome": "bad" if label else "good"}
            messages += [(scores, n % 3, start + n, value), (truth, n % 2, start + 10**6 + n, told)]
        kafka.send(messages)
        words = "--bootstrap-servers", kafka.address, "--predictions", scores, "--labels", truth
        result = cli("init", *words, "--schema-registry", registry.url)
        assert result.exit_code == 0, result.output
        monitor = monitors(kafka, scores)
        own = f"listen: {monitor.address}\nstate_dir: {monitor.directory / 'state'}\n"
        monitor._config_text = lambda: result.stdout + own
        scrape = monitor.start().caught_up()
    assert scrape.total("auc") == pytest.approx(roc_auc_score(TRUTH, SCORES), abs=1e-12)


def test_a_topic_that_is_missing_or_empty_is_named(kafka, cli):
    for topic, said in (("nowhere", "nowhere"), (kafka.topic("empty"), "has no messages")):
        result = cli("init", "--bootstrap-servers", kafka.address, "--predictions", topic)
        assert (result.exit_code, result.stdout) == (1, "") and said in result.stderr


def test_no_secret_is_printed(tmp_path, monkeypatch):
    monkeypatch.setenv("USER_NAME", "sesame-1")
    monkeypatch.setenv("KEY", "sesame-2")
    (file := tmp_path / "connect.yaml").write_text("""
        kafka:
          bootstrap_servers: [a:1, b:2]
          options:
            security_protocol: SASL_SSL
            sasl_plain_username: ${USER_NAME}
            sasl_plain_password: sesame-3
            ssl_password: ${UNSET:-sesame-4}
            sasl_oauth_token_provider: {token_url: "https://a/t", client_secret: "${KEY}"}
        schema_registry: {url: "https://me:sesame-5@a", headers: {x-key: sesame-6}, token: 1234567}
        notify: {url: "https://a/sesame-7"}
    """)
    config, shown = connection(file, None, None)
    text = as_yaml(shown)
    assert "sesame" not in text and "1234567" not in text
    secrets = {
        "KAFKA_SASL_PLAIN_PASSWORD": "sesame-3",
        "KAFKA_SSL_PASSWORD": "sesame-4",
        "SCHEMA_REGISTRY_URL": "https://me:sesame-5@a",
        "SCHEMA_REGISTRY_X_KEY": "sesame-6",
        "SCHEMA_REGISTRY_TOKEN": "1234567",
    }
    for name, secret in secrets.items():
        monkeypatch.setenv(name, secret)
    assert loaded(text) == config
