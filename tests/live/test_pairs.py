"""Rescored accounts, a shadow and clashing topics, on a real broker. Times are in milliseconds."""

import random
import re

import pytest
from ruamel.yaml import YAML
from sklearn.metrics import roc_auc_score

from tests.support.oracle import count_each_scoring
from tests.support.sending import HOUR, MINUTE, now_ms
from tests.support.traffic import scored

TOTAL = {"version": "", "segment": ""}


def test_points_that_are_scored_again_and_again_beside_a_shadow(kafka, monitors, check):
    rng, start, events = random.Random(0), now_ms() - 9 * HOUR, []
    for account in range(100):
        is_bad, risk = scored(rng, 0.8)
        for time in range(start + account, start + 5 * HOUR, 30 * MINUTE):
            points = round(600 - 40 * risk + rng.gauss(0, 10))
            events.append({"id": account, "time": time, "score": points, "version": "old"})
        label = {"id": account, "time": start + rng.randrange(5 * HOUR)}
        events.append(label | {"label": 1 if is_bad else None})
    scores, outcomes = kafka.topic("scores"), kafka.topic("outcomes")
    events.sort(key=lambda event: event["time"])
    kafka.send(
        (scores, 0, made["time"], message)
        for made in events
        if "score" in made
        for message in (made, made | {"version": "new", "score": rng.random()}, made)
    )
    labels = (e | {"label": e["label"] or "PENDING"} for e in events if "label" in e)
    kafka.send((outcomes, 0, label["time"], label) for label in labels)

    rules = {"wait": "2h", "missing_label": "negative", "pending": "PENDING", "segments": "country"}
    monitor = monitors(kafka, scores, outcomes, higher_is="negative", **rules)
    assert "`repeats: each`" in " ".join(check(monitor.config).split())
    monitor.config["repeats"] = "each"
    assert "no band" not in " ".join(check(monitor.config).split())
    scrape = monitor.start().caught_up()
    counted = count_each_scoring(events, now_ms(), 2 * HOUR, missing=0)
    auc = roc_auc_score([label for _, label in counted], [-p["score"] for p, _ in counted])
    assert scrape.total("pairs_total") == len(counted) == 1000
    assert scrape.total("auc") == pytest.approx(auc, abs=1e-12)
    assert scrape.value("pairs_total", segment="country=(none)") == 1000
    assert scrape.value("shadow_pairs_total", version="new") == 1000
    assert scrape.sum("blind") == scrape.sum("rejected_total") == 0


def test_the_lines_that_check_gives_separate_two_teams(kafka, monitors, check):
    rng, start, scores = random.Random(1), now_ms() - HOUR, kafka.topic("scores")
    topics, expected, made = [kafka.topic("a"), kafka.topic("b")], {}, []
    for model, topic in zip(("fraud", "churn"), topics, strict=True):
        pairs = [scored(rng, 0.889) for _ in range(1000)]
        made += [{"id": n, "score": score, "model": model} for n, (_, score) in enumerate(pairs)]
        told = ({"id": n, "label": label} for n, (label, _) in enumerate(pairs))
        kafka.send((topic, 0, start + MINUTE + message["id"], message) for message in told)
        expected[model] = roc_auc_score(*zip(*pairs, strict=True))
    kafka.send((scores, 0, start, message) for message in made)

    clashing = monitors(kafka, scores, {"topic": topics}, wait="5m")
    said = " ".join(check(clashing.config).split())
    assert "disagree about the same ids" in said
    assert clashing.start().caught_up().sum("blind", reason="clashing_sources") == 2
    clashing.wait_for_log("Say which model each is for")

    mended = monitors(kafka, scores, wait="5m")
    mended.config |= YAML(typ="safe").load(re.search("`(labels: .*?)`", said)[1])
    scrape = mended.start().caught_up()
    assert scrape.sum("blind") == 0
    for model, auc in expected.items():
        assert scrape.value("auc", model=model, **TOTAL) == pytest.approx(auc, abs=1e-12)
