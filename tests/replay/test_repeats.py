"""Accounts and machines that are scored again and again, whose outcomes have no scoring date."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor import backtest
from tests.support.accounts import DAY, lives, tables, true_labels

MONTH, HOUR = 30 * DAY, 3600
RULES = {"missing_label": "negative", "repeats": "each"}


@pytest.fixture(scope="module")
def loans():
    return tables(*lives(0, 4000, 30, 0.006, 24), MONTH)


def total(report):
    return report.to_dict()["windows"][0]


def drops(report):
    return [alert for alert in report.to_dict()["alerts"] if alert["kind"] == "auc_drop"]


def test_the_default_stops_and_names_the_setting(loans):
    with pytest.raises(ValueError, match="`repeats: each`"):
        backtest(*loans, wait="365d", missing_label="negative")


def test_every_scoring_counts_once_even_if_it_is_delivered_twice(loans):
    predictions, labels = loans
    twice = [{name: np.tile(column, 2) for name, column in table.items()} for table in loans]
    until = int(predictions["time"].max()) + MONTH
    report = backtest(*twice, wait="365d", until=until, **RULES)
    due = predictions["time"] + 365 * DAY <= until
    truth = true_labels(predictions, labels, 365 * DAY)[due]
    window = total(report)
    assert (window["positives"], window["negatives"]) == (truth.sum(), (~truth).sum())
    assert window["auc"] == pytest.approx(
        roc_auc_score(truth, predictions["score"][due]), abs=1e-12
    )
    assert (window["band"], report.to_dict()["alerts"]) == ("fair", [])


def test_points_that_stay_the_same_from_month_to_month_are_no_redelivery(loans):
    predictions, labels = loans
    points = predictions | {"score": np.round(predictions["score"])}
    counts = backtest(points, labels, wait="365d", **RULES).to_dict()["counts"]
    assert counts["pairs"] + counts["waiting"] == len(points["id"])


@pytest.mark.parametrize("has_times", [True, False])
def test_without_a_wait_an_outcome_serves_every_scoring_that_it_follows(has_times):
    predictions = {"id": [1, 2, 1, 2, 1], "score": [5, 1, 6, 2, 0]}
    predictions["time"] = [f"2024-0{month}-01" for month in (1, 1, 2, 2, 4)]
    labels = {"id": [1], "label": [1]} | ({"time": ["2024-03-01"]} if has_times else {})
    assert total(backtest(predictions, labels, **RULES))["positives"] == (2 if has_times else 3)


def test_the_interval_is_as_wide_as_the_ids_make_it():
    """Ten copies of each row say no more than one."""
    rng = np.random.default_rng(1)
    label = rng.random(1000) < 0.3
    once = {"id": np.arange(1000), "label": label, "score": rng.normal(label, 1)}
    often = {name: np.tile(column, 10) for name, column in once.items()}
    plain, clustered = total(backtest(once)), total(backtest(often, repeats="each"))
    assert clustered["stderr"] == pytest.approx(plain["stderr"], rel=0.01)
    assert clustered["lower"] == pytest.approx(plain["lower"], abs=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_failures_with_many_rows_each_raise_no_drop_until_the_model_breaks(seed):
    fleet = lives(seed, 100, 24 * 75, 1 / 24 / 60, 24 * 14, blind_from=24 * 50, returns=True)
    report = backtest(*tables(*fleet, HOUR, start=1_599_955_200), wait="7d", **RULES)
    assert [alert["fired_at"] > "2020-11-02" for alert in drops(report)] == [True]
    assert report.to_dict()["counts"]["in_gap"] == 0


def test_outcomes_that_come_at_the_very_deadline_are_not_taken_for_lost():
    predictions, labels = tables(*lives(0, 4000, 14, 0.012, 24), MONTH)
    month_ends = np.arange("2023-02", "2024-05", dtype="M8[M]").astype("M8[D]") - 1
    predictions["time"] = month_ends[(predictions["time"] - 1_600_000_000) // MONTH].astype(str)
    labels["time"] = month_ends[(labels["time"] - 1_600_000_000) // MONTH + 1].astype(str)
    counts = backtest(predictions, labels, wait="1mo", **RULES).to_dict()["counts"]
    assert counts["pairs"] + counts["waiting"] == len(predictions["id"])


@pytest.mark.parametrize("shift", [0, 3])
def test_a_small_fleet_s_scores_drift_only_by_more_than_its_few_machines_explain(shift):
    drifts = []
    for seed in range(4):
        fleet = lives(seed, 40, 24 * 100, 1 / 24 / 30, 24 * 7, returns=True)
        predictions, labels = tables(*fleet, HOUR)
        predictions["score"][-20_000:] += shift
        alerts = backtest(predictions, labels, wait="3d", **RULES).to_dict()["alerts"]
        drifts.append(any(alert["kind"] == "score_drift" for alert in alerts))
    assert drifts == [bool(shift)] * 4
