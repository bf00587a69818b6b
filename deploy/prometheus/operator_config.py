"""Alertmanager's routes and inhibit rules, as the Prometheus Operator's AlertmanagerConfig."""

import re
from io import StringIO
from typing import Any

from ruamel.yaml import YAML

_HEAD = """\
# Written by `make deploy-files` from deploy/prometheus/alertmanager.yml.
# The operator confines it to alerts whose `namespace` label is this resource's namespace.
# Give the receivers somewhere to send with the patch in kustomization.yaml.
"""
# The operator would otherwise hand this route every alert of the namespace.
_OURS = 'job=~"auc-monitor.*"'

# A field that is not listed raises, so that it cannot be lost unnoticed.
_SPELLINGS = {
    "receiver": "receiver",
    "routes": "routes",
    "matchers": "matchers",
    "continue": "continue",
    "group_by": "groupBy",
    "group_wait": "groupWait",
    "group_interval": "groupInterval",
    "repeat_interval": "repeatInterval",
    "source_matchers": "sourceMatch",
    "target_matchers": "targetMatch",
    "equal": "equal",
}


def alertmanager_config(text: str) -> str:
    config = YAML(typ="safe", pure=True).load(text)
    resource = {
        "apiVersion": "monitoring.coreos.com/v1alpha1",
        "kind": "AlertmanagerConfig",
        "metadata": {"name": "auc-monitor"},
        "spec": {
            "route": _respelled({"matchers": [_OURS]} | config["route"]),
            "inhibitRules": [_respelled(rule) for rule in config["inhibit_rules"]],
            # The operator takes credentials from Secrets, so only the names carry over.
            "receivers": [{"name": receiver["name"]} for receiver in config["receivers"]],
        },
    }
    writer, written = YAML(), StringIO()
    writer.default_flow_style, writer.width = None, 200
    writer.indent(sequence=4, offset=2)
    writer.dump(resource, written)
    return _HEAD + written.getvalue()


def _respelled(section: dict[str, Any]) -> dict[str, Any]:
    fields = {}
    for name, value in section.items():
        if name == "routes":
            value = [_respelled(route) for route in value]
        elif name.endswith("matchers"):
            value = [_matcher(text) for text in value]
        fields[_SPELLINGS[name]] = value
    return fields


def _matcher(text: str) -> dict[str, str]:
    match = re.fullmatch(r'(\w+)(=|!=|=~|!~)"([^"\\]*)"', text)
    if not match:
        raise ValueError(f'write the matcher {text} as name="value", without escapes')
    return {"name": match[1], "matchType": match[2], "value": match[3]}
