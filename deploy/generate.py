"""Writes the deployment files that are derived from others: `make deploy-files`."""

from pathlib import Path
from textwrap import indent

from deploy.grafana.dashboard import dashboard_json
from monitor.config.load import load_config
from monitor.flink.job import flink_sql
from monitor.flink.plan import Plan

HERE = Path(__file__).parent

_RULE_HEAD = """\
# Written by `make deploy-files` from deploy/prometheus/rules.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: auc-monitor
spec:
"""


def derived_files() -> dict[Path, str]:
    # Kustomize cannot put a plain YAML file inside a resource.
    rules = indent((HERE / "prometheus" / "rules.yml").read_text(), "  ")
    return {
        HERE / "grafana" / "dashboards" / "auc-monitor.json": dashboard_json(),
        HERE / "kubernetes" / "prometheusrule.yaml": _RULE_HEAD + rules,
        HERE / "flink" / "job.sql": flink_sql(Plan.of(load_config(HERE / "flink" / "join.yaml"))),
    }


if __name__ == "__main__":
    for path, text in derived_files().items():
        path.write_text(text)
