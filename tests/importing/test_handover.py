"""Files, and then a real broker. Times are in milliseconds."""

import random

import pytest
from sklearn.metrics import roc_auc_score

from tests.support.oracle import count_by_the_rule
from tests.support.sending import HOUR, MINUTE, now_ms
from tests.support.traffic import apart, in_time_order, joined

RULES = {"wait": "1h", "windows": [100_000], "missing_label": "negative"}


class World:
    """Twenty hours of predictions that are all due by now. Positives get a label within 50m."""

    def __init__(self, kafka, monitors):
        rng, self.start, self.kafka = random.Random(0), now_ms() - 21 * HOUR, kafka
        self.pairs = joined(rng, 18_000, 0.8, self.start, 4000)
        self.events = apart(
            self.pairs, lambda p: rng.randrange(50 * MINUTE) if p["label"] else None
        )
        self.topics = kafka.topic("predictions", 2), kafka.topic("labels")
        self.monitor = monitors(kafka, *self.topics, **RULES)

    def at(self, hour):
        return self.start + int(hour * HOUR)

    def between(self, key, start, end=99):
        return [e for e in self.events if key in e and self.at(start) <= e["time"] < self.at(end)]

    def send(self, predictions_from, labels_from):
        made, told = self.between("score", predictions_from), self.between("label", labels_from)
        self.kafka.send((self.topics[0], n % 2, e["time"], e) for n, e in enumerate(made))
        self.kafka.send((self.topics[1], 0, e["time"], e) for e in told)

    def counted(self):
        return count_by_the_rule(self.events, now_ms(), HOUR, missing=0)


@pytest.fixture
def world(kafka, monitors):
    return World(kafka, monitors)


def assert_counts(scrape, counted):
    expected = roc_auc_score([label for _, label in counted], [p["score"] for p, _ in counted])
    assert scrape.total("pairs_total") == len(counted)
    assert scrape.total("auc") == pytest.approx(expected, abs=1e-12)


def assert_quiet(monitor, scrape):
    """An earlier start may have warned, rightly, of a broker that the test had frozen."""
    assert "WARNING" not in monitor.log.rpartition("Saved and stopped")[2]
    assert scrape.sum("drift") == scrape.sum("gaps_total") == scrape.sum("duplicates_total") == 0
    assert (
        scrape.sum("unmatched_labels_total") == scrape.sum("labels_total", outcome="repeated") == 0
    )


@pytest.mark.parametrize(("labels_end", "topics_begin"), [(15, 10), (13.5, 10), (17, 10), (15, 15)])
def test_each_pair_counts_once_wherever_the_files_end(world, importing, labels_end, topics_begin):
    made, told = world.between("score", 0, 15), world.between("label", 0, labels_end)
    importing(world.monitor.config, made, labels=told)
    world.send(topics_begin, topics_begin)
    with world.kafka.frozen():
        first = world.monitor.start().scrape()
        line = world.monitor.detail()["windows"][0]["history"]
        world.monitor.stop()
    clock = min(made[-1]["time"], told[-1]["time"])
    assert_counts(first, count_by_the_rule(world.events, clock, HOUR, missing=0))
    assert len(line["time"]) > 50
    assert line["time"][0] * 1000 < world.at(0.5) < world.at(12) < line["time"][-1] * 1000
    assert first.total("baseline_auc") == pytest.approx(0.8, abs=0.02)
    assert first.total("usual_auc_lower") < first.total("auc") < first.total("usual_auc_upper")
    done = world.monitor.start().caught_up()
    assert_counts(done, world.counted())
    assert_quiet(world.monitor, done)


def test_joined_files_lead_into_topics_that_are_apart(world, importing):
    labels = {e["id"]: "fraud" for e in world.between("label", 0, 15)}
    rows = [row | {"label": labels.get(row["id"], "")} for row in world.between("score", 0, 15)]
    importing(world.monitor.config, rows, "--positive", "fraud")
    world.send(10, 10)
    assert_counts(world.monitor.start().caught_up(), world.counted())
    assert "WARNING" not in world.monitor.log


@pytest.mark.parametrize(("predictions_end", "predictions_begin"), [(12, 10), (12, 16), (10, 16)])
def test_a_hole_is_a_known_gap(world, importing, predictions_end, predictions_begin):
    made, told = world.between("score", 0, predictions_end), world.between("label", 0, 12)
    importing(world.monitor.config, made, labels=told)
    world.send(predictions_begin, 16)
    done = world.monitor.start().caught_up()
    assert done.value("gaps_total", feed="labels") == 1
    assert done.value("gaps_total", feed="predictions") == (predictions_begin > predictions_end)
    assert "the imported labels end at" in world.monitor.log

    def is_known(time):
        return not world.at(predictions_end) <= time < world.at(predictions_begin)

    known = [(p["time"], label) for p, label in world.counted() if is_known(p["time"])]
    safe = [label for time, label in known if not world.at(11) < time < world.at(16)]
    left_out = done.value("predictions_settled_total", outcome="in_gap")
    assert done.total("pairs_total") + left_out == len(known)
    assert left_out <= len(known) - len(safe)
    assert done.total("positives") >= sum(safe)
    # Each prediction that lost its label and still counted would be one negative too many.
    share = done.total("positives") / done.total("pairs_total")
    assert share == pytest.approx(sum(safe) / len(safe), abs=0.003)


@pytest.mark.parametrize("ids", ["", "file", "topic", "file topic"])
def test_joined_events_that_share_the_last_instant(kafka, monitors, importing, ids):
    rng, start, topic = random.Random(1), now_ms() - HOUR, kafka.topic("joined", 2)
    rows = joined(rng, 3000, 0.8)
    rows = [
        r | {"time": start + n // 100 * 2 * MINUTE, "score": round(r["score"], 1)}
        for n, r in enumerate(rows)
    ]
    named = [row | {"id": f"p{n}"} for n, row in enumerate(rows)]
    monitor = monitors(kafka, topic)
    importing(monitor.config, (named if "file" in ids else rows)[:2050])
    # With ids on both sides, the two need not agree on the time.
    sent, skew = (named if "topic" in ids else rows)[1000:], 900 * (ids == "file topic")
    messages = [(topic, n % 2, row["time"] + skew, row) for n, row in enumerate(sent)]
    kafka.send(messages[:1030])
    monitor.start().caught_up()
    monitor.stop()  # within the instant
    kafka.send(messages[1030:])
    done = monitor.start().caught_up()
    assert done.total("pairs_total") == len(rows)
    assert done.total("positives") == sum(row["label"] for row in rows)
    assert_counts(done, [(row, row["label"]) for row in rows])


def test_only_an_incident_that_goes_on_fires(kafka, monitors, importing):
    rng, start = random.Random(2), now_ms() - 3 * HOUR
    rows = [
        row
        for model, levels in {"over": (0.85, 0.7, 0.85), "on": (0.85, 0.85, 0.7)}.items()
        for hour, auc in enumerate(levels)
        for row in joined(rng, 9000, auc, start + hour * HOUR, 400, model=model)
    ]
    monitor = monitors(kafka, kafka.topic("joined"))
    said = importing(monitor.config, in_time_order(rows))
    assert "Firing: auc_drop for model 'on'" in said
    assert "Firing: auc_drop for model 'over'" not in said
    done = monitor.start().caught_up()
    assert done.total("alert_transitions_total", model="over", kind="auc_drop", state="firing") == 1
    assert [done.total("drift", model=m, kind="auc_drop") for m in ("over", "on")] == [0, 1]
    assert "auc_drop" in [episode["kind"] for episode in monitor.detail("over")["alerts"]]
    assert not any(word in monitor.log for word in ("Firing", "Resolved", "Armed", "changed"))
