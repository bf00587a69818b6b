"""Writes the deployment files that are derived from others: `make deploy-files`."""

from pathlib import Path
from textwrap import indent

from deploy.grafana.dashboard import dashboard_json
from deploy.prometheus.finding_rules import with_finding_rules
from deploy.prometheus.operator_config import alertmanager_config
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
    rules = with_finding_rules((HERE / "prometheus" / "rules.yml").read_text())
    routes = (HERE / "prometheus" / "alertmanager.yml").read_text()
    return {
        HERE / "prometheus" / "rules.yml": rules,
        HERE / "grafana" / "dashboards" / "auc-monitor.json": dashboard_json(),
        # Kustomize cannot put a plain YAML file inside a resource.
        HERE / "kubernetes" / "prometheusrule.yaml": _RULE_HEAD + indent(rules, "  "),
        HERE / "kubernetes" / "alertmanagerconfig.yaml": alertmanager_config(routes),
        HERE / "flink" / "job.sql": flink_sql(Plan.of(load_config(HERE / "flink" / "join.yaml"))),
    }


if __name__ == "__main__":
    for path, text in derived_files().items():
        path.write_text(text)
