"""The figures beside the AUC, against scikit-learn, SciPy and published values."""

import random

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.calibration import calibration_curve

from tests.servers.prometheus import promtool
from tests.support.rig import Rig
from tests.support.traffic import joined


def rig_of(labels, scores, **config):
    rows = zip(np.asarray(labels).tolist(), np.asarray(scores).tolist(), strict=True)
    return Rig(**config).feed([{"time": 0, "label": label, "score": s} for label, s in rows])


@pytest.mark.parametrize("digits", [1, 2, 12])
@pytest.mark.parametrize("shift", [-2, 0, 1.5])
def test_a_sliding_window_matches_scikit_learn(shift, digits):
    rng = np.random.default_rng(digits)
    labels = (rng.random(3000) < 0.1).astype(int)
    scores = (1 / (1 + np.exp(-2 * rng.normal(shift * labels - 0.5)))).round(digits)
    scrape = rig_of(labels, scores, windows=[1000], threshold=0.3).scrape()
    y, s = labels[-1000:], scores[-1000:]
    expected = {
        "gini": 2 * metrics.roc_auc_score(y, s) - 1,
        "ks": ks_2samp(s[y == 1], s[y == 0], method="asymp").statistic,
        "average_precision": metrics.average_precision_score(y, s),
        "positive_ratio": y.mean(),
        "precision": metrics.precision_score(y, s >= 0.3),
        "recall": metrics.recall_score(y, s >= 0.3),
        "accuracy": metrics.accuracy_score(y, s >= 0.3),
        "majority_accuracy": metrics.accuracy_score(y, 0 * y),
        "brier_score": metrics.brier_score_loss(y, s),
        "log_loss": metrics.log_loss(y, s),
    }
    assert {name: scrape.total(name) for name in expected} == pytest.approx(expected, abs=1e-12)


def test_reliability_matches_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 4, 2000)
    labels = (rng.random(2000) < scores**2).astype(int)
    figures = rig_of(labels, scores).figures()
    rates, means = calibration_curve(labels, scores, n_bins=10)
    assert [b.positive_rate for b in figures.reliability] == pytest.approx(rates)
    assert [b.mean_score for b in figures.reliability] == pytest.approx(means)
    counts = np.histogram(scores, 10, (0, 1))[0]
    error = np.average(abs(rates - means), weights=counts[counts > 0])
    assert figures.calibration_error == pytest.approx(error)


def test_a_bin_includes_its_lower_edge_and_the_last_includes_one():
    bins = rig_of([0, 0, 1, 1], [0.0, 0.3, 0.9, 1.0]).figures().reliability
    assert [(b.lower, b.pairs) for b in bins] == [(0.0, 1), (0.3, 1), (0.9, 2)]


def test_scores_that_are_not_probabilities_have_no_calibration_and_no_default_threshold():
    scrape = rig_of([0, 1, 1], [-0.5, 0.2, 3]).scrape()
    for name in ("brier_score", "log_loss", "calibration_error", "reliability_pairs", "accuracy"):
        assert not scrape.select(name)
    assert rig_of([0, 1, 1], [-0.5, 0.2, 3], threshold=0).figures().accuracy == 1


def test_precision_is_undefined_when_nothing_is_flagged():
    figures = rig_of([0, 1], [0.1, 0.2]).figures()
    assert (figures.precision, figures.recall) == (None, 0)


def test_the_curves_are_points_of_the_exact_ones():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 2000)
    scores = rng.normal(labels).round(2)
    curves = rig_of(labels, scores).stream().windows[0].curves["positive"]
    exact = metrics.roc_curve(labels, scores, drop_intermediate=False)
    drawn = (curves.false_positive_rate, curves.recall, curves.thresholds)
    assert set(zip(*drawn, strict=True)) <= set(zip(*exact, strict=True))
    assert curves.positives == np.histogram(scores[labels == 1], curves.histogram_edges)[0].tolist()


def test_yardsticks_two_class_example(replay, public_data):
    flags = ["--label", "truth", "--positive", "Class1", "--score", "Class1"]
    [window] = replay(public_data / "two_class_example.csv", *flags)["windows"]
    assert window["average_precision"] == pytest.approx(0.9465570239988341, abs=1e-14)
    assert window["log_loss"] == pytest.approx(0.3283096498853139, abs=1e-14)
    assert round(window["brier"], 8) == 0.10561859


def test_a_broken_segment_warns_under_a_good_total():
    rng = random.Random(0)
    healthy = joined(rng, 60_000, 0.85, step=5, country="US")
    small = joined(rng, 3000, 0.85, step=70, country="DE") + joined(
        rng, 1200, 0.5, 210_000, 70, country="DE"
    )
    rig = Rig(segments=["country"], windows=[500]).feed(
        sorted(healthy + small, key=lambda e: e["time"])
    )
    scrape = rig.scrape()
    drift = {s.labels["segment"]: s.value for s in scrape.select("drift", kind="auc_drop")}
    assert drift == {"": 0, "country=DE": 1, "country=US": 0}
    expected = metrics.roc_auc_score(
        *zip(*((p["label"], p["score"]) for p in small[-500:]), strict=True)
    )
    assert scrape.value("auc", segment="country=DE") == pytest.approx(expected, abs=1e-12)
    promtool("check", "metrics", input=scrape.text)
