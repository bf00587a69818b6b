"""The Compose stack and the manifests, as their own tools read them. No container is run."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from deploy.generate import derived_files
from monitor.config.load import load_config
from monitor.config.run_config import RunConfig
from monitor.config.schema import ConfigError
from tests.servers.process import ROOT, need
from tests.servers.prometheus import promtool
from tests.support.stack import DEPLOY, read_yaml

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
CONFIG = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])[-1]
WORKDIR = re.findall(r"^WORKDIR (.*)", DOCKERFILE, re.MULTILINE)[-1]


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.setenv("PATH", str(ROOT / ".cache" / "deploy-tools" / "bin"), prepend=os.pathsep)

    def run(program, *arguments):
        command = [need(program, "make deploy-tools"), *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    return run


@pytest.fixture
def services(tool):
    text = tool("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    return json.loads(text)["services"]


@pytest.fixture
def manifests(tool):
    return by_kind(tool("kustomize", "build", DEPLOY / "kubernetes"))


def by_kind(text):
    # Kustomize unquotes a lone =, which Kubernetes reads as text and Python's loaders refuse.
    documents = YAML(typ="safe").load_all(text.replace("matchType: =\n", "matchType: '='\n"))
    return {document["kind"]: document for document in documents}


def mounted(service, path):
    """The repository's file that a container sees at a path."""
    [file] = [
        Path(volume["source"]) / Path(path).relative_to(volume["target"])
        for volume in service["volumes"]
        if Path(path).is_relative_to(volume["target"])
    ]
    assert file.exists()
    return file


def test_the_derived_files_are_up_to_date():
    stale = [path.name for path, text in derived_files().items() if path.read_text() != text]
    assert not stale, "run `make deploy-files`"


def test_the_image_has_its_sources_and_is_not_run_as_root():
    copied = [w for line in re.findall(r"^COPY ([^-].*) ", DOCKERFILE, re.M) for w in line.split()]
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert sorted(copied) == let_in
    assert all((ROOT / name).exists() for name in copied)
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[-1]) > 0


def test_compose_publishes_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_stacks_configs_load_and_find_each_other(services):
    def address(name):
        return f"{name}:{services[name]['ports'][0]['target']}"

    config = load_config(mounted(services["monitor"], CONFIG))
    assert RunConfig.of(config).listen == ("0.0.0.0", services["monitor"]["ports"][0]["target"])
    assert WORKDIR in [volume["target"] for volume in services["monitor"]["volumes"]]
    broker = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].partition("://")[2]
    assert config.kafka.bootstrap_servers == services["demo"]["command"][-1] == broker

    file = mounted(services["prometheus"], "/etc/prometheus/prometheus.yml")
    promtool("check", "config", "--lint-fatal", file)
    prometheus = read_yaml(file)
    assert prometheus["scrape_configs"][0]["static_configs"] == [{"targets": [address("monitor")]}]
    [alerting] = prometheus["alerting"]["alertmanagers"]
    assert alerting["static_configs"] == [{"targets": [address("alertmanager")]}]

    file = mounted(services["alertmanager"], "/etc/alertmanager/alertmanager.yml")
    amtool = need("amtool", "apt-get install prometheus-alertmanager")
    subprocess.run([amtool, "check-config", file], check=True)

    grafana, provisioning = services["grafana"], "/etc/grafana/provisioning"
    sources = read_yaml(mounted(grafana, f"{provisioning}/datasources/prometheus.yaml"))
    assert urlsplit(sources["datasources"][0]["url"]).netloc == address("prometheus")
    providers = read_yaml(mounted(grafana, f"{provisioning}/dashboards/auc-monitor.yaml"))
    home = mounted(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home.parent == mounted(grafana, providers["providers"][0]["options"]["path"])


def test_the_prometheus_rule_is_the_rules_file(manifests):
    assert manifests["PrometheusRule"]["spec"] == read_yaml(DEPLOY / "prometheus" / "rules.yml")


def test_the_alertmanager_config_says_what_alertmanagers_file_says_of_our_alerts_alone(manifests):
    def converted(value):
        """Back to Alertmanager's own spelling."""
        if isinstance(value, list):
            return [converted(each) for each in value]
        if not isinstance(value, dict):
            return value
        if "matchType" in value:
            return '{name}{matchType}"{value}"'.format(**value)
        return {
            re.sub("([A-Z])", r"_\1", name.replace("Match", "Matchers")).lower(): converted(field)
            for name, field in value.items()
        }

    config = converted(manifests["AlertmanagerConfig"]["spec"])
    assert config["route"].pop("matchers") == ['job=~"auc-monitor.*"']
    assert config == read_yaml(DEPLOY / "prometheus" / "alertmanager.yml")


def test_the_pods_config_loads_once_it_has_a_wait(manifests, tmp_path, monkeypatch):
    file = tmp_path / "config.yaml"
    file.write_text(manifests["ConfigMap"]["data"][Path(CONFIG).name])
    with pytest.raises(ConfigError, match="WAIT"):
        load_config(file)
    monkeypatch.setenv("WAIT", "2h")
    pod = manifests["StatefulSet"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    port = container["ports"][0]["containerPort"]
    assert RunConfig.of(load_config(file)).listen == ("0.0.0.0", port)
    assert pod["volumes"][0]["configMap"]["name"] == manifests["ConfigMap"]["metadata"]["name"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    [claim] = manifests["StatefulSet"]["spec"]["volumeClaimTemplates"]
    assert mounts == {"config": str(Path(CONFIG).parent), claim["metadata"]["name"]: WORKDIR}


def test_a_label_of_ones_own_changes_nothing_that_is_immutable(manifests, tool, tmp_path):
    file = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "own") / "kustomization.yaml"
    file.write_text(file.read_text().replace("pairs: {", "pairs: {release: prometheus, "))
    labelled = by_kind(tool("kustomize", "build", file.parent))
    assert labelled["StatefulSet"]["spec"] == manifests["StatefulSet"]["spec"]
    for kind in ("ServiceMonitor", "PrometheusRule", "AlertmanagerConfig"):
        assert labelled[kind]["metadata"]["labels"]["release"] == "prometheus"


def test_prometheus_finds_every_pod_even_while_it_catches_up(manifests):
    pod, service = manifests["StatefulSet"]["spec"]["template"], manifests["Service"]
    scrape, [container] = manifests["ServiceMonitor"]["spec"], pod["spec"]["containers"]
    assert scrape["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    [port] = service["spec"]["ports"]
    assert scrape["endpoints"][0]["port"] == port["name"]
    assert port["targetPort"] == container["ports"][0]["name"]
    assert service["spec"]["publishNotReadyAddresses"]


def test_a_replica_that_is_behind_is_unready_but_is_not_restarted(manifests):
    spec = manifests["StatefulSet"]["spec"]
    [container] = spec["template"]["spec"]["containers"]
    paths = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness")]
    assert paths == ["/healthz"] * 2
    readiness = container["readinessProbe"]
    assert readiness["httpGet"]["path"] == "/readyz"
    # Having caught up once is enough for a rollout to go on.
    assert readiness["periodSeconds"] * readiness["failureThreshold"] > spec["minReadySeconds"]
