"""A monitor that is killed again and again, beside a replica that is left alone."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from sklearn.metrics import roc_auc_score

from tests.servers.cluster import encoded
from tests.support.oracle import count_by_the_rule
from tests.support.sending import now_ms
from tests.support.traffic import in_time_order, scored

WAIT = 2_000_000  # µs, as are the events' times
OF_THE_MOMENT = (
    "clock_",
    "snapshot_",
    "config_last_reload",
    "finding_info",  # Each replica renews the figures in its summaries in its own time.
    "labels_silent",
    "alert_held",
    "detectable_drop",
    "predictions_overdue",
)


class Traffic:
    """Timely events: packed predictions with a time for each row, labels, and some rubbish."""

    def __init__(self, kafka):
        self.predictions, self.labels = kafka.topic("predictions", 3), kafka.topic("labels", 3)
        self.events, self.rejects = [], Counter()
        self.auc, self.stop = 0.85, Event()
        self._kafka, self._rng, self._due = kafka, random.Random(0), []

    def run(self):
        """A transaction is open until each round is sent, so no stall can make an event late."""
        with (
            self._kafka.producer() as producer,
            self._kafka.transaction([(self.labels, 2, None, [])]) as gate,
            self._kafka.transaction([]) as next_gate,
        ):
            last = now_ms() * 1000
            while not self.stop.is_set() or self._due:
                time.sleep(0.02)
                next_gate.send(self.labels, b"[]", partition=2).get()
                now = now_ms() * 1000
                if not self.stop.is_set():
                    self._predict(producer, last, now)
                self._label(producer, now)
                producer.flush()
                gate.commit_transaction()
                gate.begin_transaction()
                last, gate, next_gate = now, next_gate, gate
            gate.commit_transaction()

    def _predict(self, producer, since, now):
        rng, rows = self._rng, []
        for moment in sorted(rng.sample(range(since, now), 80)):
            label, score = scored(rng, self.auc)
            row = {"id": f"p{moment}", "time": moment}
            rows.append(row | {"score": round(score, 2), "country": rng.choice("AB")})
            delay = rng.randrange(WAIT) + WAIT * (rng.random() < 0.01)
            self._due.append(row | {"time": moment + delay, "label": label})
        self.events += rows
        packed = {key: [row[key] for row in rows] for key in rows[0]}
        for key, value in {"id": "bad", "time": now, "score": "high", "country": "A"}.items():
            packed[key].insert(40, value)
        for value in (packed, b"{"):
            producer.send(self.predictions, encoded(value), partition=rng.randrange(3))
        self.rejects.update(["bad_score", "not_json"])

    def _label(self, producer, now):
        due = in_time_order(label for label in self._due if label["time"] < now)
        self._due = [label for label in self._due if label["time"] >= now]
        self.events += due
        producer.send(self.labels, encoded(due), partition=self._rng.randrange(2))


def lasting(scrape):
    return {
        (sample.name, *sorted(sample.labels.items())): sample.value
        for sample in scrape.samples
        if not sample.name.removeprefix("auc_monitor_").startswith(OF_THE_MOMENT)
    }


def test_twenty_kills_and_a_sigterm_change_nothing(kafka, monitors):
    rng, traffic = random.Random(1), Traffic(kafka)
    sections = [
        {"topic": topic, "fields": {"time": "time"}}
        for topic in (traffic.predictions, traffic.labels)
    ]
    config = {"wait": ["1s", "2s"], "windows": [3000, "1h"], "segments": "country"}
    victim, twin = (monitors(kafka, *sections, **config).start() for _ in range(2))
    total = {"wait": "2s", "kind": "auc_drop"}
    with ThreadPoolExecutor() as pool:
        producing = pool.submit(traffic.run)
        try:
            for kill in range(20):
                if kill == 14:
                    twin.scrape_when(lambda s: s.total("baseline_auc", wait="2s"), "a baseline")
                    traffic.auc = 0.55
                if kill % 5:  # the others come as it starts
                    victim.scrape_when(lambda s: s.select("lag_messages"), "it to be reading")
                time.sleep(rng.random())
                victim.process.kill()
                victim.launch()
            twin.scrape_when(lambda s: s.total("drift", **total), "the alert")
            victim.scrape_when(lambda s: s.value("ready"), "it to catch up")
            victim.stop()
            victim.start()
        finally:
            traffic.stop.set()
        producing.result()

    end = max(event["time"] for event in traffic.events) + 2 * WAIT
    ours, theirs = victim.scrape_after(end / 1000), twin.scrape_after(end / 1000)
    assert lasting(ours) == lasting(theirs)
    assert ours.total("alert_transitions_total", state="firing", **total) == 1
    assert ours.sum("restamped_total") == 0
    assert {r: ours.value("rejects_total", reason=r) for r in traffic.rejects} == traffic.rejects
    counted = count_by_the_rule(in_time_order(traffic.events), end, WAIT)
    assert ours.total("pairs_total", wait="2s") == len(counted)
    expected = roc_auc_score([label for _, label in counted], [p["score"] for p, _ in counted])
    assert ours.total("auc", wait="2s", window="1h") == pytest.approx(expected, abs=1e-12)
