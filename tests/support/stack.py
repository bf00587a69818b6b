"""The shipped deployment files, and the same with addresses and a pace that suit a test."""

import json
import re

from ruamel.yaml import YAML

from tests.servers.process import ROOT

DEPLOY = ROOT / "deploy"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def read_yaml(path):
    return YAML(typ="safe", pure=True).load(path)


def hurried(name):
    """A file of deploy/prometheus in which every minute is a second."""

    def shorten(match):
        return f"{int(match[1]) * _SECONDS[match[2]] * 1000 // 60}ms"

    text = (DEPLOY / "prometheus" / name).read_text()
    return YAML(typ="safe", pure=True).load(re.sub(r"\b(\d+)([smhd])\b", shorten, text))


def prometheus_config(directory, monitors, alertmanager):
    config = hurried("prometheus.yml")
    config["global"]["scrape_interval"] = "1s"  # it is the timeout too
    config["scrape_configs"][0]["static_configs"][0]["targets"] = monitors
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
    for name in config["rule_files"]:
        (directory / name).write_text(json.dumps(hurried(name)))
    return config


def alertmanager_config(webhook):
    config = hurried("alertmanager.yml")
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": webhook}]
    return config
