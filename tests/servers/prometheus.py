"""A real Prometheus for a test."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from tests.servers.process import Server, free_port, http_get, need


def _program(name):
    """The one in the directory PROMETHEUS_BIN if that is set, and never another in its place."""
    if directory := os.environ.get("PROMETHEUS_BIN"):
        return need(Path(directory, name), "make test-deploy")
    return need(name, "apt-get install prometheus")


def promtool(*arguments, **options):
    command = [_program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def scraping(*addresses):
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [{"job_name": "auc-monitor", "static_configs": [{"targets": addresses}]}],
    }


class Prometheus(Server):
    def __init__(self, directory, config):
        self.address = f"127.0.0.1:{free_port()}"
        (directory / "prometheus.yml").write_text(json.dumps(config))
        command = [
            _program("prometheus"),
            f"--config.file={directory / 'prometheus.yml'}",
            f"--storage.tsdb.path={directory / 'tsdb'}",
            f"--web.listen-address={self.address}",
        ]
        super().__init__(command, directory / "prometheus.log")

    def api(self, path, parameters):
        status, text = http_get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]

    def query(self, promql):
        """A list of (labels, value)."""
        found = self.api("query", {"query": promql})["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def values(self, promql):
        return [value for _, value in self.query(promql)]
