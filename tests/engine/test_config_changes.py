"""A restart under other settings keeps what is still valid, and says what is not."""

import random

import pytest

from monitor.engine.batch import GapKind
from monitor.timespan import SECOND
from tests.support.oracle import count_by_the_rule, pair_count_auc
from tests.support.rig import Rig
from tests.support.traffic import apart, joined

CUT, END = 3000, 5000


@pytest.fixture
def events():
    rng = random.Random(0)
    pairs = [p | {"country": rng.choice("AB"), "os": "x"} for p in joined(rng, 4000, 0.85)]
    return apart(pairs, lambda _: rng.uniform(0, 50))


@pytest.fixture
def rig(events):
    rig = Rig(wait="1m", windows=[500], segments=["country"])
    return rig.feed([e for e in events if e["time"] < CUT], until=CUT)


def finish(rig, events):
    return rig.feed([e for e in events if e["time"] >= CUT], until=END)


def auc_of(counted):
    return pair_count_auc([(label, prediction["score"]) for prediction, label in counted])


def test_the_same_config_spelled_otherwise_changes_nothing(rig):
    figures = rig.figures()
    rig.restart(wait="60s", positive="YES", negative=0)
    assert (rig.engine.notes, rig.figures()) == ([], figures)


def test_a_new_window_starts_from_the_pairs_held(rig, events):
    baseline = rig.stream().alerts[0].baseline
    rig.restart(windows=[100, 2000])
    counted = count_by_the_rule(events, CUT, 60)
    assert rig.figures(0).auc == auc_of(counted[-100:])
    assert rig.figures(1).auc == auc_of(counted[-500:])
    assert rig.stream().alerts[0].baseline == baseline
    assert "the window 2000 starts afresh" in rig.engine.notes[1]


@pytest.mark.parametrize("wait", [20, 300])
def test_a_new_wait_counts_every_waiting_prediction_by_its_own_rule(rig, events, wait):
    finish(rig.restart(wait=f"{wait}s", windows=[10_000]), events)
    counted = [pair for pair in count_by_the_rule(events, END, wait) if pair[0]["time"] >= CUT - 60]
    assert (rig.figures().pairs, rig.figures().auc) == (len(counted), auc_of(counted))
    assert [stream.name.wait for stream in rig.model().streams] == [f"{wait}s"] * 3
    assert any(f"the wait of {wait}s starts afresh" in note for note in rig.engine.notes)


def test_an_added_early_look_leaves_the_longest_wait_alone(rig, events):
    finish(rig.restart(wait=["20s", "1m"]), events)
    assert rig.stream() == Rig(wait="1m", windows=[500]).feed(events, END).stream()


def test_segments_come_and_go(rig, events):
    finish(rig.restart(segments=["os"]), events)
    pairs = {stream.name.segment: stream.pairs for stream in rig.model().streams}
    assert pairs == {"": 4000, "os=x": 1000}


def test_reversed_labels_never_mix_with_the_old_pairs(rig, events):
    finish(rig.restart(positive=0, negative=1, windows=[10_000]), events)
    counted = [pair for pair in count_by_the_rule(events, END, 60) if pair[0]["time"] >= CUT - 60]
    assert rig.figures().pairs == len(counted)
    assert rig.figures().auc == pytest.approx(1 - auc_of(counted), abs=1e-15)
    assert "labels are read differently" in rig.engine.notes[0]


def test_a_label_rejected_under_the_old_spellings_does_not_become_a_negative():
    rig = Rig(wait="1m", missing_label="negative")
    rig.feed([{"time": 0, "id": "a", "score": 0.9}, {"time": 1, "id": "a", "label": "fraud"}])
    rig.restart(positive="fraud").feed([{"time": 2, "id": "b", "score": 0.1}], until=100)
    assert (rig.model().waits[0].settled.in_gap, rig.figures().negatives) == (1, 1)


def test_setting_a_baseline_accepts_a_drop():
    rng = random.Random(0)
    pairs = joined(rng, 4000, 0.9, country="A") + joined(rng, 2000, 0.7, 4000, country="A")
    rig = Rig(segments=["country"]).feed(pairs)
    assert [stream.alerts[0].state for stream in rig.model().streams] == ["firing", "firing"]
    assert rig.restart(alerts={"tolerance": 0.02}).stream().alerts[0].state == "firing"
    rig.restart(alerts={"baseline": 0.7}).feed(joined(rng, 4000, 0.7, 6000, country="A"))
    total, segment = (stream.alerts[0] for stream in rig.model().streams)
    assert (total.state, total.baseline, segment.state) == ("healthy", 0.7, "healthy")
    assert [change.after for change in rig.alerts if change.stream.is_total] == [
        *("healthy", "firing", "warming_up", "healthy")
    ]
    assert total.transitions == {"healthy": 2, "firing": 1, "warming_up": 1}
    assert segment.baseline == pytest.approx(0.7, abs=0.04)


def test_an_ignored_model_leaves_nothing_behind(rig, events):
    finish(rig.restart(ignore_models=["def*"]), events).feed(until=2 * END).save()
    assert not rig.engine.snapshot().models
    left = {key for key in rig.store.values if not key.startswith((b"unmatched/", b"recall/"))}
    assert left == {b"engine", b"findings"}
    assert rig.scrape().value("ignored_total") == 1000


def test_models_split_across_monitors_count_as_they_would_in_one(events):
    stream = [e | {"model": model} for e in events for model in ("ads-1", "fraud")]
    whole = Rig(wait="1m").feed(stream, END).engine.snapshot()
    parts = [
        Rig(wait="1m", **{key: ["ads-*"]}).feed(stream, END).engine.snapshot()
        for key in ("only_models", "ignore_models")
    ]
    assert [part.models for part in parts] == [[model] for model in whole.models]
    assert [(part.counts.ignored, part.counts.unmatched_labels) for part in parts] == [
        (8000, 0)
    ] * 2


def test_a_firing_wait_that_becomes_an_early_look_starts_afresh(events):
    rig = Rig(wait="1m", alerts={"baseline": 0.99}).feed([e for e in events if e["time"] < CUT])
    assert rig.stream().alerts[0].state == "firing"
    assert rig.restart(wait=["1m", "1h"]).stream(wait="1m").alerts[0].state == "warming_up"


def test_a_label_that_only_another_model_could_read_does_not_become_a_negative():
    rig = Rig(wait="1m", missing_label="negative", models={"other": {"positive": "fraud"}})
    rig.feed([{"time": 0, "id": "a", "score": 0.9}, {"time": 1, "id": "a", "label": "fraud"}])
    rig.restart(positive="fraud").feed(until=100)
    assert (rig.model().waits[0].settled.in_gap, rig.figures().pairs) == (1, 0)


def test_a_new_labels_topic_costs_only_the_models_that_had_no_labels(rig, events):
    rig.restart(missing_label="negative").feed(
        [{"time": CUT, "id": "x", "score": 1, "model": "new"}]
    )
    finish(rig.gap(CUT, kind=GapKind.NEW_TOPIC), events)
    assert [rig.model(name).waits[0].settled.in_gap for name in ("default", "new")] == [0, 1]


@pytest.mark.parametrize("classes", ["abcd", "cba"])
def test_rows_ahead_of_the_watermark_are_not_counted_under_other_classes(classes):
    rig = Rig(classes=[*"abc"], models={"binary": {"classes": [*"xy"]}})
    ahead = [{"time": 10, "score": [0.6, 0.3, 0.1], "label": "a"}]
    ahead.append({"time": 10, "model": "binary", "score": [0.6, 0.4], "label": "x"})
    rig.feed(ahead, until=6).restart(classes=[*classes]).restart().feed(until=20)
    assert [(stream.name.model, stream.pairs) for stream in rig.engine.snapshot().streams] == [
        ("binary", 1)
    ]


def test_rows_ahead_of_the_watermark_go_with_the_last_wait():
    ahead = [{"time": 10, "id": "a", "score": 0.5}, {"time": 10, "id": "a", "label": 1}]
    ahead.append({"time": 10, "score": 0.5, "label": 0})
    rig = Rig(wait="1m").feed(ahead, until=6).restart(wait=None).feed(until=20)
    assert (rig.model().counts.predictions, rig.figures().negatives) == (1, 1)


@pytest.fixture
def broken():
    rng = random.Random(1)
    pairs = joined(rng, 5000, 0.9) + joined(rng, 2000, 0.5, 5000)
    rig = Rig(wait="1m", windows=[500])
    rig.engine.chart_step = 100 * SECOND
    return rig.feed(apart(pairs, lambda _: 5), until=7100)


def history(rig):
    return rig.engine.snapshot().history["default"]


@pytest.mark.parametrize(
    ("change", "wait", "outcome"),
    [
        ({"wait": "2m"}, "1m", "retired"),
        ({"missing_label": "negative"}, "1m", "retired"),
        ({"wait": "60s"}, "60s", "firing"),
        ({"windows": [100]}, "1m", "firing"),
    ],
)
def test_an_episode_ends_only_if_its_alert_starts_afresh(broken, change, wait, outcome):
    episodes = history(broken.restart(**change).restart()).episodes
    drops = [(e.stream.wait, e.outcome) for e in episodes if e.kind == "auc_drop"]
    assert drops == [(wait, outcome)]


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"windows": ["1h"]}, ("1m", "1h")),
        ({"wait": "60s"}, ("60s", "500")),
        ({"wait": ["10s", "2m"], "windows": [100]}, ("2m", "100")),
    ],
)
def test_a_new_line_goes_on_from_the_one_that_it_replaces(broken, change, line):
    before = history(broken).lines["1m", "500"]
    lines = history(broken.restart(**change).restart()).lines
    assert [*lines] == [line]
    assert len(before) > 50
    assert lines[line][:, :2].tolist() == before[:, :2].tolist()
