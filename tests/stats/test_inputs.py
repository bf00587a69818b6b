"""`SlidingAUC` and `auc` with what callers really hold."""

import copy
import math
import pickle
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import datasets, evaluate, linear_model, metrics, preprocessing
from sklearn.metrics import roc_auc_score

from monitor import SlidingAUC, auc


def sample(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < 0.3).astype(int)
    return labels, (rng.normal(size=count) + labels).round(2), rng.lognormal(size=count)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
@pytest.mark.parametrize("shape", [{"size": 30}, {"span": 30}, {}])
def test_a_copy_made_at_any_moment_goes_on_alike(clone, shape):
    labels, scores, weights = sample(200)
    weights[:100] = 1
    window, copied = SlidingAUC(**shape), SlidingAUC(**shape)
    for i in range(0, 200, 4):
        copied, part = clone(copied), slice(i, i + 4)
        for each in (window, copied):
            if i % 12:
                each.update(labels[i], scores[i], i, weights[i])
            else:
                each.update_many(labels[part], scores[part], i, weights[part])
        np.testing.assert_equal((copied.get(), len(copied)), (window.get(), len(window)))


_TIMES = np.datetime64("2026-03-01T00:00:00") + np.arange(300) * np.timedelta64(18, "s")


@pytest.mark.parametrize("span", [3600, timedelta(hours=1), np.timedelta64(1, "h")])
@pytest.mark.parametrize(
    "times",
    [
        *(_TIMES.astype(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")),
        _TIMES.tolist(),
        [t.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=9))) for t in _TIMES.tolist()],
        pd.Series(_TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pl.Series(_TIMES.astype("M8[us]")),
        _TIMES.astype(int),
    ],
)
def test_times_of_any_kind_keep_the_same_pairs(times, span):
    labels, scores, _ = sample(300)
    at_once, singly = SlidingAUC(span=span), SlidingAUC(span=span)
    at_once.update_many(labels, scores, times)
    for row in zip(labels, scores, times, strict=True):
        singly.update(*row)
    for window in (at_once, singly):
        assert (len(window), window.get()) == (200, auc(labels[100:], scores[100:]))
        window.advance(datetime(2026, 3, 1, 2))
        assert len(window) == 99
        window.advance(datetime(2026, 3, 1, 2, 3, tzinfo=UTC).timestamp())
        assert len(window) == 89
        window.advance(date(2026, 3, 2))
        assert len(window) == 0


def test_the_edge_of_a_span_is_exact_for_datetimes():
    window = SlidingAUC(span=timedelta(milliseconds=70))
    for step in range(200):
        window.update(1, 0.5, np.datetime64("2026-03-01", "ns") + step * 10**7)
        assert len(window) == min(step + 1, 7)


@pytest.mark.parametrize("time", [None, pd.NaT, pd.NA, np.datetime64("NaT", "s"), "noon", math.inf])
def test_a_missing_time_is_refused(time):
    window = SlidingAUC(span=10)
    with pytest.raises(ValueError, match="needs a finite time"):
        window.update(1, 0.5, time)
    with pytest.raises(ValueError, match="needs a finite time"):
        window.update_many([1], [0.5], [time])
    assert len(window) == 0


def test_the_worked_example_of_weights():
    columns = [1, 0, 1, 0, 0], [0.9, 0.7, 0.4, 0.4, 0.95]
    weights, at_once, singly = [1, 3, 4, 2, 0], SlidingAUC(), SlidingAUC()
    at_once.update_many(*columns, sample_weight=weights)
    for label, score, weight in zip(*columns, weights, strict=True):
        singly.update(label, score, sample_weight=weight)
    assert [auc(*columns, weights), at_once.get(), singly.get()] == pytest.approx([0.36] * 3)


@pytest.mark.parametrize("size", [3, 40, 1000])
@pytest.mark.parametrize("spread", [1, 20])
def test_weights_of_any_size_leave_no_error_behind(size, spread):
    labels, scores, weights = sample(6000, size)
    weights = weights**spread * (np.arange(6000) % 7 > 0)
    window = SlidingAUC(size)
    for end in range(1, 6001):
        window.update(labels[end - 1], scores[end - 1], sample_weight=weights[end - 1])
        found, held = window.get(), slice(max(end - size, 0), end)
        if end % 61 == 0 and len(set(labels[held][weights[held] > 0])) < 2:
            assert math.isnan(found)
        elif end % 61 == 0:
            expected = roc_auc_score(labels[held], scores[held], sample_weight=weights[held])
            assert found == pytest.approx(expected, abs=1e-11)


def test_millions_of_weighted_pairs_match_scikit_learn():
    labels, scores, weights = sample(2_000_000)
    window = SlidingAUC(50_000)
    for part in np.array_split(np.arange(len(labels)), 40):
        window.update_many(labels[part], scores[part], sample_weight=weights[part])
    held = slice(-50_000, None)
    expected = roc_auc_score(labels[held], scores[held], sample_weight=weights[held])
    assert window.get() == pytest.approx(expected, abs=1e-11)


def test_equal_weights_change_neither_the_error_nor_the_interval():
    labels, scores, _ = sample(300)
    plain, weighted = SlidingAUC(), SlidingAUC()
    plain.update_many(labels, scores)
    weighted.update_many(labels, scores, sample_weight=np.full(300, 1e200))
    assert weighted.stderr() == pytest.approx(plain.stderr())
    assert weighted.interval() == pytest.approx(plain.interval())


def test_the_weighted_interval_covers_the_truth():
    truth, covered = (1 + math.erf(0.5)) / 2, 0
    for seed in range(300):
        labels, scores, weights = sample(600, seed)
        window = SlidingAUC()
        window.update_many(labels, scores, sample_weight=weights)
        lower, upper = window.interval()
        covered += lower <= truth <= upper
    assert 0.91 < covered / 300 < 0.99


def test_columns_of_shape_n_by_1_are_taken():
    labels, scores, weights = sample(50)
    columns = labels[:, None], scores[:, None]
    at_once, singly = SlidingAUC(), SlidingAUC()
    at_once.update_many(*columns)
    for pair in zip(*columns, strict=True):
        singly.update(*pair)
    assert auc(*columns) == at_once.get() == singly.get() == auc(labels, scores)
    assert auc(*columns, weights[:, None]) == auc(labels, scores, weights)
    with pytest.raises(ValueError, match=r"shape \(n,\) or \(n, 1\), not \(50, 2\)"):
        auc(labels, np.hstack(columns))


@pytest.mark.parametrize(
    ("label", "score", "weight", "blamed"),
    [
        *((bad, 0.5, 1, "label") for bad in (None, pd.NA, math.nan)),
        *((1, bad, 1, "score") for bad in (None, pd.NA, "high", {}, {"spam": 1.0})),
        *((1, 0.5, bad, "weight") for bad in (pd.NA, -1, math.nan, math.inf)),
    ],
)
def test_what_is_missing_is_refused(label, score, weight, blamed):
    window = SlidingAUC()
    for call in (
        lambda: window.update(label, score, sample_weight=weight),
        lambda: window.update_many([0, label], [0.1, score], sample_weight=[1, weight]),
        lambda: auc(pd.Series([0, label]), pd.Series([0.1, score]), pd.Series([1, weight])),
    ):
        with pytest.raises(ValueError, match=f"a {blamed} must be"):
            call()
    assert len(window) == 0


def test_labels_that_mix_zero_and_minus_one_are_refused():
    window = SlidingAUC()
    window.update_many([1, -1], [0.9, 0.1])
    for call in (
        lambda: auc([1, 0, -1], [0.1, 0.2, 0.3]),
        lambda: window.update(0, 0.5),
        lambda: window.update_many([1, False], [0.5, 0.5]),
    ):
        with pytest.raises(ValueError, match="all 0 or all -1"):
            call()
    assert (len(window), window.get()) == (2, 1.0)


@pytest.mark.parametrize("delay", [None, 10])
def test_it_is_a_metric_for_river(delay, capsys):
    def model():
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()

    data, ours = datasets.Phishing(), SlidingAUC(500)
    evaluate.progressive_val_score(data, model(), ours, delay=delay, print_every=1000)
    assert "[1,000] SlidingAUC: 0.9" in capsys.readouterr().out
    stream = evaluate.iter_progressive_val_score(
        datasets.Phishing(), model(), metrics.ROCAUC(), delay=delay, yield_predictions=True
    )
    scores = [step["Prediction"].get(True, 0) for step in stream][-500:]
    truth = [label for _, label in datasets.Phishing()][-500:]
    assert ours.get() == pytest.approx(roc_auc_score(truth, scores), abs=1e-9)
