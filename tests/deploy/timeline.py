"""Scrapes over time, put through `promtool test rules` with the shipped rules."""

import json
import re
from collections import defaultdict
from itertools import groupby

from tests.servers.process import ROOT
from tests.servers.prometheus import promtool
from tests.support.stack import read_yaml

RULES = ROOT / "deploy" / "prometheus" / "rules.yml"
ALERTS = {r["alert"]: r for g in read_yaml(RULES)["groups"] for r in g["rules"] if "alert" in r}
JOB = "auc-monitor"
_READ = {"up", *re.findall(r"\bauc_monitor_\w+", RULES.read_text())}


def selector(name, labels):
    return name + "{" + ",".join(f"{k}={json.dumps(v)}" for k, v in labels.items() if v) + "}"


class Timeline:
    """Times are in minutes. The rules run every `step`, and see a scrape every `scrape_every`."""

    def __init__(self, step=1, scrape_every=1):
        self._step, self._scrape_every = step, scrape_every
        self._series = defaultdict(dict)
        self._queries, self._alerts = [], []
        self.end = 0

    def add(self, minute, samples, instance="a", namespace=""):
        """One scrape's (name, labels, value), which stand for a step. None is a failed scrape."""
        target = {"job": JOB, "instance": instance, "namespace": namespace}
        for name, labels, value in [("up", {}, int(samples is not None)), *(samples or ())]:
            if name in _READ:
                self._series[selector(name, labels | target)][minute] = value
        self.end = max(self.end, minute)

    def fires(self, name, minute, summary, advice=None, **labels):
        """At that time, this is the one alert of that name."""
        rule = ALERTS[name]
        words = {"summary": summary} | ({} if advice is None else {"advice": advice})
        alert = {
            "exp_labels": {"job": JOB, **rule["labels"], **labels},
            "exp_annotations": rule["annotations"] | words,
        }
        self._alerts.append({"eval_time": f"{minute}m", "alertname": name, "exp_alerts": [alert]})
        return self

    def only(self, *names, since=0, state="firing"):
        """These alerts, and no others, were in that state at some time."""
        # Prometheus 3 leaves out a sample at the very start of a range, hence the extra second.
        alerts = f'ALERTS{{alertstate=~"{state}"}}[{self.end - since}m1s]'
        query = f"group by (alertname) (count_over_time({alerts}))"
        return self._expect(query, self.end, {f'{{alertname="{name}"}}': 1 for name in names})

    def never_pages(self):
        """No critical alert is even pending, from the first step on."""
        query = f'count_over_time(ALERTS{{severity="critical"}}[{self.end - self._step}m1s])'
        return self._expect(query, self.end, {})

    def stands(self, name, since):
        """One alert of that name fires in every round from then on."""
        rounds = (self.end - since) // self._step + 1
        alerts = f'ALERTS{{alertname="{name}", alertstate="firing"}}[{self.end - since}m1s]'
        return self._expect(f"max(count_over_time({alerts}))", self.end, {"{}": rounds})

    def check(self, directory):
        case = {
            "interval": f"{self._scrape_every}m",
            "input_series": [
                {"series": name, "values": self._values(values)}
                for name, values in self._series.items()
            ],
            "alert_rule_test": self._alerts,
            "promql_expr_test": self._queries,
        }
        file = {"rule_files": [str(RULES)], "evaluation_interval": f"{self._step}m"}
        (directory / "test.yml").write_text(json.dumps(file | {"tests": [case]}))
        promtool("test", "rules", directory / "test.yml")

    def _expect(self, query, minute, samples):
        expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
        self._queries.append({"expr": query, "eval_time": f"{minute}m", "exp_samples": expected})
        return self

    def _values(self, values):
        minutes = range(0, self.end + 1, self._scrape_every)
        words = []
        for value, run in groupby(values.get(m - m % self._step) for m in minutes):
            more = len(list(run)) - 1
            words += ["stale", *"_" * more] if value is None else [f"{value:f}+0x{more}"]
        return " ".join(words)
