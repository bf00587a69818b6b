"""`auc-monitor flink-sql`, as far as it can be judged without Flink."""

import json
import re

import msgspec
import pytest

from monitor.config.load import load_config
from monitor.config.run_config import RunConfig
from monitor.config.schema import Config, ConfigError
from monitor.flink.plan import Plan
from tests.servers.process import ROOT

EXAMPLE = ROOT / "deploy" / "flink"
PLAIN = {
    "kafka": {"bootstrap_servers": "kafka:9092"},
    "predictions": {"topic": "predictions"},
    "labels": {"topic": "labels"},
    "wait": "5m",
}


@pytest.fixture
def flink_sql(cli, tmp_path):
    def run(*options, **keys):
        (tmp_path / "config.yaml").write_text(json.dumps(PLAIN | keys))
        return cli("flink-sql", "--config", tmp_path / "config.yaml", *options)

    return run


def predictions(**keys):
    return {"predictions": {"topic": "predictions", **keys}}


def test_the_example_is_what_the_command_prints_and_its_monitor_fits(cli):
    job = cli("flink-sql", "--config", EXAMPLE / "join.yaml").stdout
    assert job == (EXAMPLE / "job.sql").read_text(), "run `make deploy-files`"
    monitor = RunConfig.of(load_config(EXAMPLE / "monitor.yaml"))
    assert list(monitor.topics) == re.findall(r"'topic' = '(.*)'", job)[-1:]
    assert monitor.settings.default.segments == ("country",)
    assert not monitor.settings.longest_wait
    assert monitor.settings.rules("clicks").missing_is_negative


@pytest.mark.parametrize(
    ("named", "keys"),
    [
        ("wait:", {"wait": ["1m", "1h"]}),
        ("wait:", {"wait": "500d"}),
        ("wait:", {"wait": "1.5ms"}),
        ("`wait`", {"wait": [], "labels": None}),
        ("pending:", {"pending": ["open"]}),
        ("repeats:", {"repeats": "each"}),
        ("classes:", {"classes": ["a", "b", "c"]}),
        ("models.a.classes:", {"models": {"a": {"classes": ["a", "b"]}}}),
        ("models.a.wait:", {"models": {"a": {"wait": "1h"}}}),
        ("models.a.positive", {"models": {"a": {"positive": "fraud"}}}),
        ("ignore_models:", {"ignore_models": ["v[12]"]}),
        ("only_models:", {"only_models": ["v[12]"]}),
        ("segments:", {"segments": "label"}),
        ("segments:", {"segments": "a` STRING); DROP TABLE `b"}),
        ("segments:", {"segments": "missed_wait"}),
        ("predictions.fields.label_delay:", predictions(fields={"label_delay": "took"})),
        ("fields.id has 1 part", predictions(fields={"id": ["account", "month"]})),
        ("predictions.fields.time:", predictions(fields={"time": "at"})),
        ("predictions.fields.label:", predictions(fields={"label": "truth"})),
        ("predictions.fields.id:", predictions(fields={"id": "@key"})),
        ("predictions.fields.id:", predictions(fields={"id": "rows[*].id"})),
        ("predictions.fields.score:", predictions(fields={"score": ["a", "b"]})),
        ("fields.id.row_suffix:", predictions(fields={"id": {"path": "id", "row_suffix": "-"}})),
        ("predictions.format:", predictions(format="connect_json")),
        ("predictions.where:", predictions(where={"@headers.type": "response"})),
        ("labels:", {"labels": [{"topic": "a"}, {"topic": "b"}]}),
        ("labels.topic:", {"labels": {"topic": ["predictions", "labels"]}}),
    ],
)
def test_what_the_job_cannot_honour_is_refused_by_name(flink_sql, named, keys):
    result = flink_sql(**keys)
    assert (result.exit_code, result.stdout) == (1, "")
    assert named in result.stderr


def test_a_key_that_the_config_gains_is_refused():
    class Later(Config):
        novelty: int = 0

    Plan.of(msgspec.convert(PLAIN, Later))
    with pytest.raises(ConfigError, match="novelty: not supported"):
        Plan.of(msgspec.convert(PLAIN | {"novelty": 1}, Later))


def test_the_monitors_own_keys_leave_the_job_as_it_is(flink_sql):
    own = {"windows": ["1h"], "alerts": {"baseline": 0.8}, "threshold": 0.3}
    own |= {"higher_is": "negative", "shadow": ["next"], "repeats": "first"}
    result = flink_sql(**own, models={"a": own, "b": None}, listen=":1", limits={"models": 2})
    assert (result.exit_code, result.stdout) == (0, flink_sql().stdout)


def test_client_settings_get_in_only_when_asked_for(flink_sql):
    refused = flink_sql(kafka=PLAIN["kafka"] | {"options": {"sasl_plain_password": "hunter2"}})
    assert "kafka.options" in refused.stderr
    assert "hunter2" not in refused.output
    job = flink_sql("--kafka-property", "client.rack=it's=a").stdout
    assert job.count("'properties.client.rack' = 'it''s=a'") == 3


@pytest.mark.parametrize(
    "options",
    [
        ("--output-topic", "labels"),
        ("--output-topic", "a;b"),
        ("--idle-after", "0s"),
        ("--kafka-property", "acks"),
    ],
)
def test_bad_options_are_named(flink_sql, options):
    result = flink_sql(*options)
    assert result.exit_code == 1
    assert options[0] in result.stderr
