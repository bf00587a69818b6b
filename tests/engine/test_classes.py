import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from tests.servers.prometheus import promtool
from tests.support.rig import Rig
from tests.support.traffic import apart

CLASSES = ["low", "medium", "high"]


def sample(rng, count, skill=(1.5, 1.5, 1.5), shares=(0.5, 0.3, 0.2)):
    labels = rng.choice(3, count, p=shares)
    return labels, softmax(rng.normal(size=(count, 3)) + np.eye(3)[labels] * skill, axis=1)


def events(labels, scores, start=0):
    return [
        {"time": start + n, "label": CLASSES[label], "score": row}
        for n, (label, row) in enumerate(zip(labels, scores.tolist(), strict=True))
    ]


def test_joined_by_id_and_across_a_restart_it_matches_scikit_learn():
    labels, scores = sample(np.random.default_rng(0), 2000)
    stream = apart(events(labels, scores), lambda _: 5)
    for event in stream[::3]:
        if "score" in event:
            event["score"] = dict(sorted(zip(map(str.upper, CLASSES), event["score"], strict=True)))
    rig = Rig(classes=CLASSES, wait="1m", windows=[1500]).feed(stream[:2500]).restart()
    scrape = rig.feed(stream[2500:], until=3000).scrape()
    y, s = labels[-1500:], scores[-1500:]
    expected = {
        "auc": metrics.roc_auc_score(y, s, multi_class="ovr"),
        "ovo_auc": metrics.roc_auc_score(y, s, multi_class="ovo"),
        "average_precision": metrics.average_precision_score(y, s),
        "accuracy": metrics.accuracy_score(y, s.argmax(axis=1)),
        "log_loss": metrics.log_loss(y, s),
        "brier_score": metrics.brier_score_loss(y, s),
    }
    assert {name: scrape.total(name) for name in expected} == pytest.approx(expected, abs=1e-12)
    by_class = [scrape.total("class_auc", **{"class": name}) for name in CLASSES]
    assert by_class == pytest.approx(metrics.roc_auc_score(y, s, multi_class="ovr", average=None))
    assert scrape.total("band", band="excellent") == 1
    promtool("check", "metrics", input=scrape.text)


def test_the_standard_error_is_the_spread_of_the_macro_auc():
    rng = np.random.default_rng(0)
    found = [Rig(classes=CLASSES).feed(events(*sample(rng, 200))).figures() for _ in range(300)]
    assert np.mean([f.stderr for f in found]) == pytest.approx(
        np.std([f.auc for f in found]), rel=0.1
    )


def test_a_missing_class_is_shown_as_missing_and_left_out():
    labels, scores = sample(np.random.default_rng(0), 500, shares=(0.5, 0, 0.5))
    scrape = Rig(classes=CLASSES).feed(events(labels, scores)).scrape()
    present = np.mean([metrics.roc_auc_score(labels == n, scores[:, n]) for n in (0, 2)])
    assert (scrape.total("auc"), scrape.total("ovo_auc")) == pytest.approx((present, present))
    assert scrape.total("class_pairs", **{"class": "medium"}) == 0
    assert scrape.total("class_auc", **{"class": "medium"}) is None


def test_the_alert_names_the_class():
    rng = np.random.default_rng(0)
    labels, scores = sample(rng, 9000)
    scores[6000:, 2] = rng.random(3000)
    rig = Rig(classes=CLASSES).feed(events(labels, scores))
    assert [change.of_class for change in rig.alerts if change.after == "firing"] == ["high"]
    scrape = rig.scrape()
    assert scrape.total("drift", kind="auc_drop") == 1
    assert [sample.value for sample in scrape.select("class_drift")] == [0, 0, 1]
    assert scrape.total("dropped_auc") < scrape.total("baseline_auc") - 0.08


@pytest.mark.parametrize(
    ("classes", "score", "reason"),
    [
        ([], [0.2, 0.3, 0.5], "needs_classes"),
        ([], {"low": 0.5, "high": 0.5}, "needs_classes"),
        (CLASSES, 0.5, "bad_score"),
        (CLASSES, [0.5, 0.5], "bad_score"),
        (CLASSES, {"low": 0.2, "medium": 0.3, "other": 0.5}, "bad_score"),
    ],
)
def test_scores_of_the_wrong_shape_are_rejected(classes, score, reason):
    rig = Rig(classes=classes, wait="1m").feed([{"time": 0, "id": "a", "score": score}])
    assert rig.engine.snapshot().counts.rejected == {reason: 1}


def test_other_classes_start_the_model_afresh():
    stream = apart(events(*sample(np.random.default_rng(0), 100)), lambda _: 5)
    rig = Rig(classes=CLASSES, wait="1m").feed(stream).restart(classes=CLASSES[::-1])
    assert "its classes changed" in rig.engine.notes[0]
    assert not rig.feed(until=1000).engine.snapshot().models


@pytest.mark.parametrize("scores", [[], ["--score", "vf,f,m,l"]])
def test_yardsticks_four_class_example(replay, public_data, scores):
    flags = ["--label", "obs", "--classes", "VF,F,M,L", *scores]
    [window] = replay(public_data / "hpc_cv.csv", *flags)["windows"]
    assert window["auc"] == pytest.approx(0.8692636277122696, abs=1e-14)
    assert window["ovo_auc"] == pytest.approx(0.8288674724037483, abs=1e-14)
    assert list(window["class_auc"]) == ["VF", "F", "M", "L"]


def test_the_last_five_folds_of_that_example(replay, public_data, public_rows):
    size = sum(row["Resample"] > "Fold05" for row in public_rows("hpc_cv.csv"))
    flags = ["--label", "obs", "--classes", "VF,F,M,L", "--window", size]
    [window] = replay(public_data / "hpc_cv.csv", *flags)["windows"]
    assert window["ovo_auc"] == pytest.approx(0.827387699597311, abs=1e-14)
