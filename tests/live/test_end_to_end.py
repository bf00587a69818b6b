"""The installed command between a real Kafka and a real Prometheus."""

import json
import random
import time

import pytest
from sklearn.metrics import roc_auc_score

from tests.servers.monitor import COMMAND
from tests.servers.process import ROOT, Process, free_port, http_get, wait_for
from tests.servers.prometheus import Prometheus, promtool, scraping
from tests.support.scrape import Scrape
from tests.support.traffic import scored


def test_from_kafka_to_a_promql_query(kafka, monitors, tmp_path):
    rng = random.Random(0)
    predictions, labels = kafka.topic("predictions", 3), kafka.topic("labels", 4)

    def traffic(name, count, auc):
        pairs = [(f"{name}{n}", *scored(rng, auc)) for n in range(count)]
        made = [
            {"id": id, "score": round(s, 3), "model": "fraud", "version": "7"} for id, _, s in pairs
        ]
        told = [{"id": id, "label": label} for id, label, _ in rng.sample(pairs, count)]
        kafka.send((predictions, rng.randrange(3), None, message) for message in made)
        time.sleep(1)
        kafka.send((labels, rng.randrange(4), None, message) for message in told)
        return roc_auc_score([label for _, label, _ in pairs], [m["score"] for m in made])

    monitor = monitors(kafka, predictions, labels, wait="15s").start()
    with Prometheus(tmp_path, scraping(monitor.address)) as prometheus:
        total = '{model="fraud", version="", segment=""}'
        expected = traffic("healthy", 6000, 0.85)
        monitor.wait(
            lambda: "predictions are waiting; the first is counted in" in monitor.log, "a hint"
        )
        pairs = f"auc_monitor_positives{total} + auc_monitor_negatives{total}"
        monitor.wait(lambda: prometheus.values(pairs) == [6000], "every pair")
        assert prometheus.values(f"auc_monitor_auc{total}") == [pytest.approx(expected, abs=1e-12)]
        assert prometheus.query(f"auc_monitor_band{total} == 1")[0][0]["band"] == "good"
        drift = 'auc_monitor_drift{model="fraud", kind="auc_drop"}'
        assert prometheus.values(drift) == [0, 0]

        traffic("broken", 2000, 0.55)
        monitor.wait(lambda: prometheus.values(drift) == [1, 1], "the total and version to drift")
    promtool("check", "metrics", input=monitor.scrape().text)
    assert monitor.get("/readyz") == monitor.get("/healthz") == (200, "ok\n")
    assert monitor.log.count("Firing: auc_drop for model 'fraud' (wait 15s)") == 1
    [model] = json.loads(monitor.get("/api/status")[1])["models"]
    assert ("auc_drop", "") in [(a["kind"], a["version"]) for a in model["detail"]["alerts"]]


def test_the_car_loan_data_through_kafka(kafka, monitors, public_rows):
    predictions, labels = kafka.topic("predictions"), kafka.topic("labels")
    start = time.time_ns() // 10**6 - 600_000
    for topic, file, delay in (
        (predictions, "car_loan_predictions.csv", 0),
        (labels, "car_loan_labels.csv", 30_000),
    ):
        kafka.send((topic, 0, start + delay + n, row) for n, row in enumerate(public_rows(file)))
    monitor = monitors(kafka, predictions, labels, wait="1m", windows=[5000]).start()
    scrape = monitor.scrape_after(start + 200_000, timeout=120)
    assert (scrape.total("pairs_total"), round(scrape.total("auc"), 6)) == (100_000, 0.957556)


def test_the_minimal_config_reads_the_demos_events(kafka, tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA_BOOTSTRAP_SERVERS", kafka.address)
    address, config = f"127.0.0.1:{free_port()}", tmp_path / "minimal.yaml"
    config.write_text((ROOT / "config" / "minimal.yaml").read_text() + f"listen: {address}\n")
    with (
        Process([COMMAND, "demo", "--bootstrap-servers", kafka.address], tmp_path / "demo.log"),
        Process([COMMAND, "run", "--config", config], tmp_path / "run.log", cwd=tmp_path) as run,
    ):

        def scrape():
            return Scrape(http_get(f"http://{address}/metrics")[1])

        wait_for(lambda: (scrape().total("pairs_total") or 0) > 2000, lambda: run.output)
        assert scrape().total("auc") == pytest.approx(0.86, abs=0.06)
