import pytest
from ruamel.yaml import YAML

from monitor.config import schema
from monitor.config.load import load_config
from monitor.config.run_config import RunConfig
from tests.servers.process import ROOT

BASE = "kafka: {bootstrap_servers: '127.0.0.1:1'}\npredictions: {topic: p}\n"


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "config.yaml"
        path.write_text(text, encoding)
        return path

    return write


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("labels: {topic: l}", "needs `wait`"),
        ("wiat: 5m", "unknown key `wiat`"),
        ("labels: {topic: l, fields: {lable: y}}", "unknown key `lable` - at `labels.fields`"),
        ("models: {a: {state_dir: x}}", "unknown key `state_dir`"),
        (
            "models: {fraud: {missing_label: negatve}}",
            "'negatve' is not one of the choices: ignore, negative"
            " - at `models.fraud.missing_label`",
        ),
        (
            "models: {a: {alerts: {baseline: atuo}}}",
            "a number, auto - at `models.a.alerts",
        ),
        ("labels: {topic: l, format: csv}", "choices: json, connect_json, avro, protobuf, json_"),
        ("pending: open\nnegative: Open", "pending: 'Open' is also named as a class"),
        ("wait: 300", "wait: '300' is not a span"),
        ("models: {a: {wait: 0s}}", "models.a.wait: a wait must be longer"),
        ("wait: 1m\nwait: 2m", 'line 4: found duplicate key "wait"'),
        ("windows: [0]", "windows: a window cannot be empty"),
        ("windows: all", "for replay only"),
        ("alerts: {baseline: 85}", "alerts.baseline"),
        ("bands: {good: 0.95}", "good (0.95) must begin below excellent (0.9)"),
        ("bands: {great: 0.95}", "unknown key `great`"),
        ("positive: a\nnegative: A", "cannot be both"),
        ("classes: [a, A]", "classes: name from 2 to 100 classes, each once"),
        ("classes: [a, b]\nmissing_label: negative", "no negative one"),
        ("classes: [a, b]\nalerts: {baseline: 0.9}", "an AUC for each class, in the order a, b"),
        ("positive: 0", "name both classes"),
        ("listen: nowhere", "listen: 'nowhere' is not an address"),
        ("state_dir: ${NOT_SET_ANYWHERE}", "${NOT_SET_ANYWHERE}, which is not set"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(cli, file, text, complaint):
    result = cli("run", "--config", file(BASE + text))
    assert result.exit_code == 1
    assert complaint in result.output


@pytest.mark.parametrize("tag", ["int", "float", "bool"])
def test_a_value_that_does_not_fit_its_tag_is_not_quoted(cli, file, tag):
    result = cli("run", "--config", file(BASE + f"state_dir: !!{tag} hunter2"))
    assert result.exit_code == 1
    assert "line 3: the value does not fit its type" in result.output
    assert "hunter2" not in result.output


def test_a_model_overrides_only_the_keys_that_it_names(file):
    text = """
wait: 5m
windows: [100, 1h]
alerts: {baseline: 0.9, tolerance: 0.02}
models:
  clicks: {wait: [1h, 1m], missing_label: negative, alerts: {baseline: auto}}
"""
    settings = RunConfig.of(load_config(file(BASE + text))).settings
    clicks, other = settings.rules("clicks"), settings.rules("other")
    assert [wait.text for wait in clicks.waits] == ["1m", "1h"]
    assert (clicks.baselines, clicks.tolerance, clicks.windows) == ((), 0.02, other.windows)
    assert (other.baselines, other.missing_is_negative) == ((0.9,), False)


def test_a_variable_is_text_and_never_yaml(file, monkeypatch):
    monkeypatch.setenv("PLACE", "a: {b} #c")
    monkeypatch.setenv("BASELINE", "0.8")
    config = load_config(file("state_dir: ${PLACE}/$${X}\nalerts:\n  baseline: ${BASELINE}"))
    assert (config.state_dir, config.alerts.baseline) == ("a: {b} #c/${X}", 0.8)


def test_an_empty_variable_takes_the_fallback_as_in_a_shell(file, monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    assert load_config(file("state_dir: a${EMPTY}/${EMPTY:-b}")).state_dir == "a/b"


@pytest.mark.parametrize("text", ["1_000", "0x1F", "1.10", "1e3", "+12", "true", ".inf"])
def test_secrets_and_names_stay_as_written(file, text):
    config = load_config(
        file(f"""
kafka: {{bootstrap_servers: k, options: {{sasl_plain_password: {text}, request_timeout_ms: 9_000}}}}
schema_registry: {{url: "https://r", username: {text}, password: {text}, token: null}}
only_models: [{text}]
windows: [10_000]
""")
    )
    assert config.kafka.options == {"sasl_plain_password": text, "request_timeout_ms": 9000}
    registry = config.schema_registry
    assert (registry.username, registry.password, registry.token) == (text, text, None)
    assert (config.only_models, config.windows) == ([text], [10_000])


def test_a_constant_stays_as_written(file):
    config = load_config(file("predictions: {topic: t, fields: {version: {constant: 1.10}}}"))
    assert config.predictions.fields.version.constant == "1.10"


@pytest.mark.parametrize(
    "typo",
    [
        "options: {sasl_plain_password=hunter2: x}",
        "options: {sasl_plain_password hunter2: x}",
        "sasl_plain_password=hunter2: x",
        "options: {password=hunter2: x, password=hunter2: x}",
        "options: {sasl_plain_password: 'ab${hunter2}'}",
        "options: {sasl_plain_password: 'ab${file:hunter2}'}",
        "options: {proxy_url: 'socks5://me:${hunter2}@127.0.0.1'}",
    ],
)
def test_a_typo_does_not_echo_a_password(cli, file, typo):
    config = file(f"kafka: {{bootstrap_servers: k, {typo}}}\npredictions: {{topic: p}}")
    result = cli("check", "--offline", "--config", config)
    assert result.exit_code == 1
    assert "hunter2" not in result.output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(file, encoding):
    assert load_config(file("wait: 5m\r\npositive: sí\r\n", encoding)).positive == "sí"


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_the_examples_are_valid(path):
    assert RunConfig.of(load_config(path)).topics


def test_the_reference_has_every_key():
    reference = YAML(typ="safe").load(ROOT / "config" / "reference.yaml")
    sections = {
        schema.Config: reference,
        schema.KafkaSection: reference["kafka"],
        schema.RegistrySection: reference["schema_registry"],
        schema.TopicSection: reference["predictions"],
        schema.Fields: reference["predictions"]["fields"],
        schema.AlertsSection: reference["alerts"],
        schema.LimitsSection: reference["limits"],
    }
    for section, keys in sections.items():
        assert set(section.__struct_fields__) == set(keys)
