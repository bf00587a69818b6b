import pytest

from monitor import SlidingAUC, auc
from monitor.stats.bands import band


def window_of(labels, scores):
    window = SlidingAUC()
    window.update_many(labels, scores)
    return window


@pytest.mark.parametrize(
    ("file", "label", "positive", "score", "area", "variance"),
    [
        ("asah.csv", "outcome", "Poor", "wfns", 0.823678861788618, 0.00146991470882363),
        ("asah.csv", "outcome", "Poor", "s100b", 0.731368563685637, 0.00266868245717244),
        ("asah.csv", "outcome", "Poor", "ndka", 0.611957994579946, 0.0031908105493913),
        ("two_class_example.csv", "truth", "Class1", "Class1", 0.939313857389967, None),
        ("rocr_hiv.csv", "label", "1", "svm", 0.9034605781234994, None),
        ("rocr_hiv.csv", "label", "1", "nn", 0.8627967444540479, None),
    ],
)
def test_published_values(public_rows, file, label, positive, score, area, variance):
    rows = public_rows(file)
    labels, scores = [r[label] == positive for r in rows], [float(r[score]) for r in rows]
    window = window_of(labels, scores)
    assert window.get() == pytest.approx(area, abs=1e-14)
    assert auc(labels, scores) == auc(labels, scores, "trapezoid") == window.get()
    assert variance is None or window.stderr() ** 2 == pytest.approx(variance, rel=1e-12)


def test_hanley_and_mcneils_ratings(public_rows):
    rows = public_rows("hanley_mcneil_1982.csv")
    window = window_of([int(r["abnormal"]) for r in rows], [int(r["rating"]) for r in rows])
    assert (round(window.get(), 7), round(window.stderr(), 4)) == (0.8931711, 0.0307)


def test_delongs_variance_by_hand():
    # Placements: positives 1/2 and 1, negatives 1 and 1/2. Each has a sample variance of 1/8.
    assert window_of([0, 1, 0, 1], [1, 2, 3, 4]).stderr() ** 2 == pytest.approx(1 / 16 + 1 / 16)


@pytest.mark.parametrize("each", [1, 10, 1000])
def test_the_interval_keeps_a_width_at_either_end(each):
    labels = [0] * each + [1] * each
    lower, upper = window_of(labels, range(2 * each)).interval()
    assert 0 < lower < upper == 1
    assert window_of(labels[::-1], range(2 * each)).interval() == pytest.approx((0, 1 - lower))


@pytest.mark.parametrize(
    ("area", "name"),
    [
        (0.449, "inverted"),
        (0.45, "random"),
        (0.6, "poor"),
        (0.7, "fair"),
        (0.8, "good"),
        (0.9, "excellent"),
        (0.979, "excellent"),
        (0.98, "suspicious"),
    ],
)
def test_bands_include_their_lower_end(area, name):
    assert (band(area, 10), band(area, 9)) == (name, "unknown")
