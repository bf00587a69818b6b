"""Labels that mean "not known yet" are no class and no rejects."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor import backtest
from tests.support.files import csv

RNG = np.random.default_rng(0)
TRUTH, IS_OPEN = RNG.random(400) < 0.3, RNG.random(400) < 0.4
SCORES = RNG.normal(TRUTH).round(4)
AUC = pytest.approx(roc_auc_score(TRUTH[~IS_OPEN], SCORES[~IS_OPEN]))


@pytest.mark.parametrize(
    ("spellings", "flags"),
    [
        (("1", "0", "PENDING"), ["--pending", "pending"]),
        (("1", "0", "-1"), ["--pending", "-1"]),
        (("bad", "good", "open"), ["--positive", "bad", "--pending", "open"]),
    ],
)
def test_they_are_left_out_of_a_joined_file(replay, file, spellings, flags):
    labels = np.where(IS_OPEN, spellings[2], np.where(TRUTH, *spellings[:2]))
    rows = [{"score": s, "label": label} for s, label in zip(SCORES, labels, strict=True)]
    report = replay(file(csv(rows, "score", "label")), *flags)
    assert report["windows"][0]["auc"] == AUC
    assert not report["counts"]["rejected"] and not any(
        "and -1" in note for note in report["notes"]
    )


def test_one_does_not_undo_a_label_and_is_a_models_own():
    ids, start = np.arange(400), 1.7e9
    predictions = {"id": ids, "score": SCORES, "time": start + ids, "model": ["a"] * 400}
    told = ids[~IS_OPEN]
    labels = {
        "id": [*told, *ids],
        "label": [*TRUTH[told].astype(int).astype(str), *["open"] * 400],
        "time": [*(start + told + 10), *(start + ids + 20)],
    }
    config = {"models": {"a": {"pending": "open"}}}
    report = backtest(predictions, labels, config=config, wait="1mo", until=start + 32 * 86400)
    assert report.to_dict()["windows"][0]["auc"] == AUC
    assert not report.to_dict()["counts"]["rejected"]
