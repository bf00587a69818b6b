"""From Kafka to a webhook, with the shipped rules and routing at a minute to the second."""

import json
import random
import re
from urllib.request import Request

import pytest

from tests.servers.alertmanager import Alertmanager, webhook
from tests.servers.process import http_get, wait_for
from tests.servers.prometheus import Prometheus
from tests.support.stack import alertmanager_config, prometheus_config
from tests.support.traffic import scored


def test_one_page_for_a_collapse_and_then_its_resolution(kafka, monitors, tmp_path):
    rng, topic = random.Random(0), kafka.topic("scored")

    def traffic(count, auc):
        labels, scores = zip(*(scored(rng, auc) for _ in range(count)), strict=True)
        message = {"model": "fraud", "version": "7", "label": labels, "score": scores}
        kafka.send([(topic, 0, None, message)])

    replicas = [monitors(kafka, topic, windows=[2000, 3000]).start() for _ in range(2)]
    addresses = [replica.address for replica in replicas]
    with (
        webhook() as (url, received),
        Alertmanager(tmp_path, alertmanager_config(url)) as alertmanager,
        Prometheus(
            tmp_path, prometheus_config(tmp_path, addresses, alertmanager.address)
        ) as prometheus,
    ):

        def await_query(promql, values):
            wait_for(lambda: prometheus.values(promql) == values, promql)

        def about_the_model():
            return [note for note in received if "model" in note["groupLabels"]]

        traffic(10_000, 0.85)
        await_query("instance:auc_monitor_current:bool == 1", [1, 1])
        traffic(4000, 0.5)
        [page] = wait_for(about_the_model, "the page")
        [alert] = page["alerts"]
        assert (page["receiver"], page["status"]) == ("pages", "firing")
        summary = alert["annotations"]["summary"]
        assert re.match(r"The AUC of fraud dropped from 0\.8\d+ to 0\.[45]\d+\. ", summary)
        assert "began with" in summary
        muted = {"ModelNoBetterThanRandom", "ModelSliceAUCDropped", "ModelSliceNoBetterThanRandom"}
        wait_for(lambda: alertmanager.inhibited() >= muted, "the other alerts to be inhibited")

        standing = 'ALERTS_FOR_STATE{alertname="ModelAUCDropped"}'
        active_since = prometheus.values(standing)
        for replica in replicas:
            replica.process.terminate()
        await_query('ALERTS{alertname="AUCMonitorDown", alertstate="firing"}', [1])
        replicas[0].start()
        await_query("instance:auc_monitor_current:bool == 1", [1])
        assert prometheus.values(standing) == active_since

        traffic(10_000, 0.85)
        wait_for(lambda: about_the_model()[1:], "the resolution")
        await_query('ALERTS{model="fraud"}', [])
    assert [(note["receiver"], note["status"]) for note in about_the_model()] == [
        ("pages", "firing"),
        ("pages", "resolved"),
    ]


@pytest.mark.parametrize("first", ["ModelLabelsStopped", "ModelBlindForHours"])
def test_a_dead_feed_is_one_page_for_all_its_models(first, tmp_path):
    alerts = [
        {"labels": {"alertname": name, "severity": severity, "job": "auc-monitor", "model": model}}
        for name, severity, model in [
            (first, "critical", "fraud"),
            (first, "critical", "clicks"),
            ("ModelLabelsStopped", "critical", "fraud"),
            ("ModelLabelsStopped", "critical", "clicks"),
            ("ModelAUCUndefined", "warning", "fraud"),
            ("ModelBlind", "warning", "fraud"),
            ("ModelLabelDrift", "warning", "clicks"),
            ("ModelAUCUndefined", "warning", "churn"),
        ]
    ]
    with webhook() as (url, received):
        config = alertmanager_config(url)
        config["route"]["group_wait"] = "3s"
        with Alertmanager(tmp_path, config) as alertmanager:
            headers = {"Content-Type": "application/json"}
            address = f"http://{alertmanager.address}/api/v2/alerts"
            assert http_get(Request(address, json.dumps(alerts).encode(), headers))[0] == 200
            wait_for(lambda: len(received) >= 2, "a page and a warning")
    sent = [(n["receiver"], sorted(a["labels"]["model"] for a in n["alerts"])) for n in received]
    assert sorted(sent) == [("pages", ["clicks", "fraud"]), ("warnings", ["churn"])]
