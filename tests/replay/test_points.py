"""Scores that are higher for the negative class."""

import json

import numpy as np
import pytest
from sklearn import metrics

from monitor import backtest

RNG = np.random.default_rng(0)
BAD = RNG.random(2000) < 0.2


def test_scorecard_points_rank_the_other_way_and_flag_up_to_the_threshold(file, cli):
    points = np.round(RNG.normal(650 - 50 * BAD, 40))
    rows = file(
        "score,label\n" + "".join(f"{p},{int(b)}\n" for p, b in zip(points, BAD, strict=True))
    )
    assert "--higher-is negative" in " ".join(cli("replay", rows).output.split())
    result = cli("replay", rows, "--higher-is", "negative", "--threshold", "600", "--json")
    [window] = json.loads(result.stdout)["windows"]
    assert window["auc"] == pytest.approx(1 - metrics.roc_auc_score(BAD, points), abs=1e-12)
    assert window["threshold"] == 600
    assert window["recall"] == pytest.approx(metrics.recall_score(BAD, points <= 600))
    assert window["precision"] == pytest.approx(metrics.precision_score(BAD, points <= 600))


def test_the_chance_of_the_negative_class_is_still_calibrated():
    good = 1 / (1 + np.exp(-RNG.normal(1.5 - 2 * BAD, 1)))
    [window] = backtest({"score": good, "label": BAD}, higher_is="negative").to_dict()["windows"]
    assert window["brier"] == pytest.approx(metrics.brier_score_loss(BAD, 1 - good))
    assert window["accuracy"] == pytest.approx(metrics.accuracy_score(BAD, good <= 0.5))
