"""The period table that a validator files, against scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from monitor import backtest
from monitor.stats.binomial import exact_interval


@pytest.fixture(scope="module")
def loans():
    rng, month = np.random.default_rng(0), np.arange(24_000) // 4000
    chances = expit(rng.normal(-3.6 + 0.15 * month, 1))
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(24_000) * 650, "s"),
            "score": chances,
            "label": (rng.random(24_000) < 1.3 * chances).astype(int),
            "grade": np.array([*"ABC"])[np.digitize(chances, [0.02, 0.06])],
            "w": rng.integers(1, 5, 24_000),
        }
    )


def psi(then, now, weights=(None, None)):
    edges = np.quantile(then, np.arange(1, 10) / 10, method="inverted_cdf", weights=weights[0])
    p, q = (
        np.bincount(np.digitize(scores, edges, right=True), own, 10)
        for scores, own in zip((then, now), weights, strict=True)
    )
    return stats.entropy(p, q) + stats.entropy(q, p)


def test_each_figure_of_each_period_and_grade(loans):
    periods = backtest(loans, by="month", segment="grade").to_dict()["periods"]
    assert len(periods) == 24
    for period in periods:
        own = loans[("grade=" + loans.grade).str.startswith(period["segment"])]
        rows = own[own.time.dt.strftime("%Y-%m") == period["start"][:7]]
        exact = stats.binomtest(rows.label.sum(), len(rows)).proportion_ci()
        classes = (rows.score[rows.label == label] for label in (0, 1))
        expected = {
            "gini": 2 * roc_auc_score(rows.label, rows.score) - 1,
            "ks": stats.ks_2samp(*classes, method="asymp").statistic,
            "psi": psi(own.score[own.time < "2025-02"], rows.score),
            "mean_score": rows.score.mean(),
            "positive_rate": rows.label.mean(),
            "positive_rate_lower": exact.low,
            "positive_rate_upper": exact.high,
            "calibration_ratio": rows.score.sum() / rows.label.sum(),
            "calibration_ratio_lower": rows.score.mean() / exact.high,
            "calibration_ratio_upper": rows.score.mean() / exact.low,
        }
        assert {key: period[key] for key in expected} == pytest.approx(expected)
        assert period["psi_reference"] == ["2025-01-01T00:00:00Z", "2025-02-01T00:00:00Z"]


def test_the_terminal_has_them_too(loans):
    report = backtest(loans, by="month")
    last = report.to_dict()["periods"][-1]
    row = f"{last['gini']:.3f} {last['ks']:.3f} {last['psi']:.3f} {last['mean_score']:.4f}"
    assert row in " ".join(repr(report).split())
    assert "For a total, that is 2025-01-01 to 2025-02-01." in repr(report)


def test_with_weights_and_for_a_score_of_the_negative_class(loans):
    flipped = loans.assign(score=1 - loans.score)
    report = backtest(flipped, by="quarter", weight="w", higher_is="negative").to_dict()
    [window], rate = report["windows"], np.average(loans.label, weights=loans.w)
    loss = log_loss(loans.label, loans.score, sample_weight=loans.w)
    assert window["normalized_entropy"] == pytest.approx(loss / stats.entropy([rate, 1 - rate]))
    assert window["calibration_ratio"] == pytest.approx(
        loans.score @ loans.w / (loans.label @ loans.w)
    )
    first, second = loans[loans.time < "2025-04"], loans[loans.time >= "2025-04"]
    expected = psi(first.score, second.score, (first.w, second.w))
    assert report["periods"][1]["psi"] == pytest.approx(expected, rel=0.01)


def test_small_first_periods_are_pooled_into_the_reference(loans):
    periods = backtest(loans[:2000], by="day").to_dict()["periods"]
    assert {tuple(p["psi_reference"]) for p in periods} == {
        ("2025-01-01T00:00:00Z", "2025-01-04T00:00:00Z")
    }


def test_the_bins_by_quantile_hold_a_tenth_each(loans):
    [window] = backtest(loans[:10_000]).to_dict()["windows"]
    assert window["reliability"][0]["pairs"] > 8500
    tenths = loans[:10_000].groupby(pd.qcut(loans.score[:10_000], 10), observed=True).label.mean()
    assert [bin["pairs"] for bin in window["reliability_by_quantile"]] == [1000] * 10
    rates = [bin["positive_rate"] for bin in window["reliability_by_quantile"]]
    assert rates == pytest.approx(tenths.tolist())


@pytest.mark.parametrize("trials", [1, 2, 7, 100, 12_345, 30_000_000])
def test_the_exact_interval_is_scipy_s(trials):
    for hits in {0, 1, min(3, trials), trials // 50, trials // 2, trials - 1, trials}:
        low = stats.beta.ppf(0.025, hits, trials - hits + 1) if hits else 0
        high = stats.beta.ppf(0.975, hits + 1, trials - hits) if hits < trials else 1
        assert exact_interval(hits, trials) == pytest.approx((low, high), rel=1e-6)
