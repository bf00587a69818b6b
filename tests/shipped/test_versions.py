"""The versions that Compose names, against those that are tested."""

import json
import os
import re
import subprocess

import pytest

from tests.servers.grafana_data import PACKAGES
from tests.servers.process import ROOT, need
from tests.support.dashboard import DASHBOARD
from tests.support.stack import DEPLOY, read_yaml

SERVICES = read_yaml(DEPLOY / "compose.yaml")["services"]


def version_of(service):
    return SERVICES[service]["image"].rpartition(":")[2].removeprefix("v")


def test_the_grafana_of_compose_knows_the_dashboards_schema():
    if not PACKAGES.exists():
        give_up = pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip
        give_up("Grafana's packages are missing: make test-deploy")
    schema = PACKAGES / "@grafana" / "schema"
    assert json.loads((schema / "package.json").read_text())["version"] == version_of("grafana")
    script = "require(process.argv[1]).defaultDashboard.schemaVersion"
    newest = subprocess.check_output([need("node", "apt-get install npm"), "-p", script, schema])
    assert DASHBOARD["schemaVersion"] <= int(newest)


def test_the_later_prometheus_is_of_the_major_version_that_compose_names():
    promtool = need(
        ROOT / ".cache" / "prometheus-3" / "usr" / "bin" / "promtool", "make test-deploy"
    )
    said = subprocess.check_output([promtool, "--version"], text=True)
    assert re.search(r"version (\d+)\.", said)[1] == version_of("prometheus").partition(".")[0]
