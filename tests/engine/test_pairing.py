"""Ids that name more than one prediction, beside untidy feeds whose ids do not."""

import random

import pytest

from tests.support.rig import Rig
from tests.support.traffic import joined


def run(predictions, labels, **config):
    """`labels` has each topic's. All are sent before the clock moves."""
    rig = Rig(wait="10m", **config).feed(predictions, until=-1)
    for topic, own in labels.items():
        rig.topic = topic
        rig.restart().feed(own, until=-1)
    return rig.feed(until=predictions[-1]["time"] + 700)


def team(rng, model, rate=0.3, count=3000):
    pairs = joined(rng, count, 0.889, step=0.5, positive_rate=rate, model=model)
    scores = [
        {"id": n, "model": model, "time": p["time"], "score": p["score"]}
        for n, p in enumerate(pairs)
    ]
    times = (pair["time"] + rng.uniform(1, 20) + 30 * (1 - pair["label"]) for pair in pairs)
    labels = [{"id": n, "time": next(times), "label": p["label"]} for n, p in enumerate(pairs)]
    return scores, labels


@pytest.mark.parametrize("rates", [(0.3, 0.3), (0.5, 0.05), (0.02, 0.02)])
def test_two_teams_with_ids_from_zero_have_no_band_until_their_labels_name_a_model(rates):
    rng = random.Random(0)
    (ours, our_labels), (theirs, their_labels) = map(team, [rng] * 2, "ab", rates)
    rig = run(ours + theirs, {"fraud": our_labels, "churn": their_labels})
    for model in "ab":
        assert (rig.blind(model), rig.stream(model).windows[0].band) == (
            "clashing_sources",
            "unknown",
        )
    assert '{topic: "churn", fields: {model: {constant: ' in rig.said(model="a")
    named = {"fraud": [e | {"model": "a"} for e in our_labels]}
    named["churn"] = [e | {"model": "b"} for e in their_labels]
    rig = run(ours + theirs, named)
    assert rig.blind("a") is None
    assert rig.figures(model="a").auc == pytest.approx(0.889, abs=0.04)


SECOND_LOOKS = {
    "a copy": lambda rng, label: label,
    "a noisy audit of half": lambda rng, label: (
        label ^ (rng.random() < 0.2) if rng.random() < 0.5 else None
    ),
    "corrections alone": lambda rng, label: 1 - label if rng.random() < 0.3 else None,
    "appeals": lambda rng, label: (
        rng.randrange(2) if rng.random() < (0.6 if label else 0.03) else None
    ),
    "borderline cases": lambda rng, label: rng.randrange(2) if rng.random() < 0.1 else None,
    "chargebacks": lambda rng, label: 1 if rng.random() < 0.05 else None,
}


@pytest.mark.parametrize("rate", [0.4, 0.03])
@pytest.mark.parametrize("look", SECOND_LOOKS)
def test_a_second_source_that_looks_at_the_same_cases_is_no_clash(look, rate):
    rng = random.Random(1)
    scores, labels = team(rng, "a", rate)
    again = [
        e | {"time": e["time"] + 90, "label": SECOND_LOOKS[look](rng, e["label"])} for e in labels
    ]
    assert run(scores, {"first": labels, "second": again}).blind("a") is None


@pytest.mark.parametrize(
    ("share", "repeats", "reason"),
    [(0.1, None, None), (1, None, "recurring_ids"), (1, "first", None), (1, "each", None)],
)
def test_many_rescored_ids_take_the_band_until_the_config_says_which_count(share, repeats, reason):
    rng = random.Random(2)
    scores, labels = team(rng, "a")
    again = [
        e | {"time": e["time"] + 0.7, "score": 1 + e["score"]}
        for e in scores
        if rng.random() < share
    ]
    rig = run(again + scores * 2, {"labels": labels}, repeats=repeats)
    assert rig.blind("a") == reason
    assert not reason or "`repeats: each`" in rig.said(model="a")
    assert rig.figures(model="a").pairs == len(scores) * (2 if repeats == "each" else 1)
