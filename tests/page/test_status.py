"""`/api/status`: what is said of each model, and what is remembered."""

import json
import re
from datetime import UTC, datetime
from random import Random

import pytest
from sklearn.metrics import roc_auc_score

from tests.servers.process import http_get
from tests.support.rig import START, Rig
from tests.support.traffic import apart, in_time_order, joined


def status(site, query=""):
    return json.loads(http_get(f"{site.url}api/status{query}")[1])


def breaking(rng, **fields):
    """An AUC of 0.9 that falls to 0.7 after 4,000 seconds."""
    return joined(rng, 4000, 0.9, **fields) + joined(rng, 3000, 0.7, start=4000, **fields)


def test_models_come_worst_first(serve):
    rng = Random(1)
    levels = {"fine": 0.9, "weak": 0.65, "leaky": 0.995, "flipped": 0.2}
    events = breaking(rng, model="broken") + joined(rng, 1, 0.8, start=6999, model="new")
    for name, auc in levels.items():
        events += joined(rng, 500, auc, start=6500, model=name)
    site = serve(Rig()).feed(in_time_order(events))
    names = [model["name"] for model in status(site)["models"]]
    assert names == ["broken", "flipped", "leaky", "weak", "fine", "new"]
    detailed = [m["name"] for m in status(site, "?detail=weak")["models"] if "detail" in m]
    assert detailed == ["weak"]


def test_the_sentence_and_the_line_date_a_drop_by_prediction_time(serve):
    pairs = breaking(Random(2))
    site = serve(Rig(wait="30m", windows=[500], alerts={"baseline": 0.9}))
    [model] = status(site.feed(apart(pairs, lambda _: 5), until=8800, step=200))["models"]
    auc = roc_auc_score(*zip(*((p["label"], p["score"]) for p in pairs[-500:]), strict=True))
    share, drop, since = re.match(
        r"A random positive outranks a random negative (\d+%) of the time;"
        r" down (\S+) since (.*?) UTC",
        model["summary"],
    ).groups()
    [alert] = [a for a in model["detail"]["alerts"] if a["kind"] == "auc_drop"]
    assert share == f"{auc:.0%}"
    assert float(drop) == pytest.approx(0.2, abs=0.04)
    assert alert["began_at"] == pytest.approx(START + 4000, abs=500)
    assert since == f"{datetime.fromtimestamp(alert['began_at'], UTC):%F %H:%M}"
    line = model["detail"]["windows"][0]["history"]
    points = [(time - START, auc) for time, auc in zip(line["time"], line["auc"], strict=True)]
    assert min(auc for time, auc in points if 1000 < time < 4000) > 0.85
    assert max(auc for time, auc in points if time > 4500) < 0.8
    assert points[-1] == (6999, pytest.approx(auc, abs=1e-5))


def test_an_early_look_stands_in_until_the_longest_wait_is_over(serve):
    events = apart(joined(Random(3), 300, 0.8), lambda _: 5)
    [model] = status(serve(Rig(wait=["1m", "1d"])).feed(events))["models"]
    assert (model["wait"], model["band"]) == ("1m", None)
    assert model["summary"].endswith("of the time in the early look after 1m.")


def test_late_labels_and_a_silent_model_do_not_pass_for_healthy(serve):
    events = apart(joined(Random(4), 3000, 0.8), lambda pair: 90 if pair["time"] % 3 else 5)
    site = serve(Rig(wait="1m")).feed(events)
    [model] = status(site)["models"]
    assert model["alert"] == "held"
    assert "missed the wait of 1m" in model["warnings"][0]
    [model] = status(site.feed([], until=2999 + 4 * 3600))["models"]
    assert "It has made no prediction for 4h, far longer than usual." in model["warnings"]


def test_an_alert_from_before_a_restart_is_shown_and_can_end(serve):
    rng = Random(5)
    site = serve(Rig(alerts={"baseline": 0.9}).feed(breaking(rng)).restart())

    def drops():
        return [a for a in status(site)["models"][0]["detail"]["alerts"] if a["kind"] == "auc_drop"]

    [alert] = drops()
    assert (alert["fired_at"] > alert["began_at"], alert["resolved_at"]) == (True, None)
    assert alert["began_at"] == pytest.approx(START + 4000, abs=500)
    site.feed(joined(rng, 8000, 0.93, start=7000))
    [alert] = drops()
    assert alert["resolved_at"] > START + 7000


def test_a_window_that_has_emptied_has_no_auc_now_and_not_yet(serve):
    site = serve(Rig(windows=["1h"])).feed(joined(Random(0), 300, 0.8), until=20_000)
    assert status(site)["models"][0]["summary"].startswith("No AUC now: its pairs are older")
