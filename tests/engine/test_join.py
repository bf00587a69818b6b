"""The join against a plain reading of the counting rule, however it is batched or restarted."""

import math
import random

import pytest
from msgspec.structs import replace

from tests.support.oracle import count_by_the_rule, count_each_scoring, is_served, pair_count_auc
from tests.support.rig import Rig, feed_in_pieces
from tests.support.traffic import apart, in_time_order, joined

WAITS = {"a": [5, 20], "b": [8]}


def tangle(rng):
    """Few ids and coarse times, so that repeats, corrections and ties with deadlines abound."""
    events, time, ids = [], 0, rng.choice([3, 15, 60])
    for _ in range(700):
        time += rng.choice([0, 0, 0, 1, 1, 2]) + (rng.random() < 0.01) * rng.choice([15, 45])
        event = {"time": time, "id": str(rng.randrange(ids))}
        if rng.random() < 0.45:
            event |= {"score": rng.randrange(8) / 8, "model": rng.choice("ab")}
            event |= rng.choice([{}, {"version": "1"}, {"version": "2"}])
            event |= rng.choice([{}, {"country": "DE"}, {"country": "FR"}])
        else:
            event |= {"label": rng.choice([0, 0, 1, 1, None])}
            event |= rng.choice([{}, {}, {"model": "a"}, {"model": "b"}])
        events.append(event)
    return events


@pytest.mark.parametrize("seed", range(40))
def test_counts_follow_the_rule(seed):
    rng = random.Random(seed)
    events, missing = tangle(rng), rng.choice([None, 0])
    end = events[-1]["time"] + rng.choice([0, 1, 7, 100])
    rig = Rig(
        models={name: {"wait": [f"{w}s" for w in waits]} for name, waits in WAITS.items()},
        missing_label="ignore" if missing is None else "negative",
        windows=[10_000, 25, "60s"],
        segments=["country"],
    )
    feed_in_pieces(rig, events, end, rng)
    checked = 0
    for stream in rig.engine.snapshot().streams:
        name, wait = stream.name, int(stream.name.wait[:-1])
        longest = WAITS[name.model][-1]
        every = count_by_the_rule(events, math.inf, longest, missing=0)
        standing = [prediction for prediction, _ in every if prediction["model"] == name.model]
        counted = [
            (prediction, label)
            for prediction, label in count_by_the_rule(events, end, wait, longest, missing)
            if prediction["model"] == name.model
            and (name.version or is_served(prediction, standing, wait, longest))
            and name.version in ("", prediction.get("version"))
            and name.segment in ("", f"country={prediction.get('country') or '(none)'}")
        ]
        recent = [pair for pair in counted if pair[0]["time"] >= end - wait - 60]
        for window, pairs in zip(stream.windows, (counted, counted[-25:], recent), strict=True):
            expected = pair_count_auc([(label, p["score"]) for p, label in pairs])
            positives = sum(label for _, label in pairs)
            assert (window.figures.positives, window.figures.pairs) == (positives, len(pairs))
            assert window.figures.auc == (None if math.isnan(expected) else expected)
            checked += len(pairs)
    assert checked > 100


@pytest.mark.parametrize("seed", range(20))
def test_each_scoring_counts_with_the_latest_label_that_follows_it(seed):
    rng = random.Random(seed)
    events, missing = tangle(rng), rng.choice([None, 0])
    if seed % 2:  # A label then mostly repeats the one before.
        events = [e if "score" in e else e | {"label": int(rng.random() < 0.1)} for e in events]
    events = [{key: e[key] for key in e if key != "version"} for e in events]
    end = events[-1]["time"] + rng.choice([0, 1, 7, 100])
    rig = Rig(
        wait=["5s", "20s"],
        repeats="each",
        models={"b": {"repeats": "first"}},
        missing_label="ignore" if missing is None else "negative",
    )
    feed_in_pieces(rig, events, end, rng)
    for wait in 5, 20:
        for model, counted in (
            ("a", count_each_scoring(events, end, wait, missing)),
            ("b", count_by_the_rule(events, end, wait, 20, missing)),
        ):
            pairs = [(label, p["score"]) for p, label in counted if p["model"] == model]
            figures, expected = rig.figures(model=model, wait=f"{wait}s"), pair_count_auc(pairs)
            assert figures.pairs == len(pairs) > 5
            assert figures.auc == (None if math.isnan(expected) else expected)


def undated(snapshot):
    """A finding keeps the time that it had in the first snapshot to show it."""
    return replace(snapshot, findings=[replace(each, since=0) for each in snapshot.findings])


@pytest.mark.parametrize("seed", range(6))
def test_batches_and_restarts_change_nothing(seed):
    """Every figure, count and alert, through a release, a drop, late labels and an outage."""
    rng = random.Random(seed)
    pairs = [
        *joined(rng, 3000, 0.9, 0, 2, version="1"),
        *joined(rng, 1500, 0.6, 6000, 2, version="2"),
        *joined(rng, 1500, 0.9, 6001, 2, version="1"),
        *joined(rng, 2500, 0.9, 9000, 2, version="3"),
        *joined(rng, 500, 0.9, 14000, 2, version="1"),
    ]

    def delay(pair):
        if 10_000 < pair["time"] < 10_800:
            return None
        return rng.uniform(0, 90 if 3000 < pair["time"] < 3500 else 25)

    events = apart([pair | {"country": rng.choice("AB")} for pair in pairs], delay)
    config = {"wait": ["20s", "60s"], "windows": [300, "10m"], "segments": ["country"]}
    config["missing_label"] = ["ignore", "negative"][seed % 2]
    whole = Rig(**config).feed(events, until=15_100)
    pieces = feed_in_pieces(Rig(**config), events, 15_100, rng, longest=700)
    assert undated(pieces.engine.snapshot()) == undated(whole.engine.snapshot())
    assert sorted(map(repr, pieces.alerts)) == sorted(map(repr, whole.alerts))
    assert sorted(map(repr, pieces.score_alerts)) == sorted(map(repr, whole.score_alerts))
    assert any(change.after == "firing" for change in whole.alerts)


def test_the_rule_is_unbiased_where_counting_by_arrival_is_not():
    """High scores are reviewed at once, frauds are charged back in days, the rest clear at 30."""
    rng, day = random.Random(1), 86_400
    pairs = joined(rng, 12_000, 0.855, step=300, positive_rate=0.05)
    events = apart(pairs, lambda p: 3600 if p["score"] > 2 else day * (10 if p["label"] else 30))
    rig = Rig(wait="32d").feed([e for e in events if e["time"] < 20 * day])
    assert rig.figures().auc is None
    rig.feed([e for e in events if e["time"] >= 20 * day], until=80 * day)
    assert rig.figures().auc == pair_count_auc([(p["label"], p["score"]) for p in pairs[-10_000:]])


def test_what_each_label_meant_is_counted():
    def label(time, id, value):
        return {"time": time, "id": id, "label": value}

    predictions = [{"time": 100, "id": id, "score": 0.5} for id in "abcd"]
    repeats = [{"time": 101, "id": "a", "score": 0.5}, {"time": 101, "id": "b", "score": 0.6}]
    labels = [label(95, "a", 1), label(103, "b", 1), label(104, "b", 1), label(105, "b", 0)]
    labels += [label(115, "c", 0), label(116, "nobody", 1), label(90, "of old", 1)]
    scrape = Rig(wait="10s").feed(in_time_order(predictions + repeats + labels), 200).scrape()
    for outcome in ("early", "timely", "repeated", "corrected", "late"):
        assert scrape.value("labels_total", outcome=outcome) == 1
    assert scrape.value("duplicates_total", score="same") == 1
    assert scrape.value("duplicates_total", score="different") == 1
    assert scrape.value("unmatched_labels_total", cause="unknown_id") == 1
    assert scrape.value("unmatched_labels_total", cause="before_history") == 1
    assert scrape.value("label_coverage_ratio") == 0.5
    assert scrape.value("label_delay_seconds_sum", **{"class": "negative"}) == 5 + 15


def test_each_model_reads_a_label_by_its_own_spellings():
    rig = Rig(wait="10s", models={"a": {"positive": "x"}, "b": {"negative": "x"}, "c": {}})
    predictions = [{"time": 0, "id": "1", "score": 0.5, "model": model} for model in "abc"]
    rig.feed([*predictions, {"time": 1, "id": "1", "label": "X "}], until=20)
    counts = [(rig.figures(model=m).positives, rig.figures(model=m).negatives) for m in "abc"]
    assert counts == [(1, 0), (0, 1), (0, 0)]


def test_a_label_that_never_stops_changing_still_counts_as_of_each_deadline():
    flips = [{"time": t / 10, "id": "a", "label": t % 2} for t in range(1, 300)]
    rig = Rig(wait=["5.1s", "20s"]).feed([{"time": 0, "id": "a", "score": 0.5}, *flips], until=30)
    assert (rig.figures(wait="5.1s").positives, rig.figures(wait="20s").negatives) == (1, 1)
