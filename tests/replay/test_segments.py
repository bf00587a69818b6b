"""A backtest has every segment, and a drop in any of them has its cause."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor import backtest

DAY, START, ROWS = 86400, 1_704_067_200, 60_000  # from the first day of 2024
DAYS = np.linspace(0, 240, ROWS, endpoint=False)


def replayed(countries, is_broken):
    rng = np.random.default_rng(0)
    truth = rng.random(ROWS) < 0.3
    scores = rng.normal(1.5 * (truth & ~is_broken))
    rows = {"score": scores, "label": truth, "time": START + DAYS * DAY, "country": countries}
    return backtest(rows, segment="country").to_dict(), truth, scores


def cause(report):
    total = (a for a in report["alerts"] if a["kind"] == "auc_drop" and not a["segment"])
    return next(total)["cause"]


def test_rows_without_a_value_are_a_segment():
    countries = np.random.default_rng(1).choice(["BR", "DE", ""], ROWS)
    report, truth, scores = replayed(countries, (countries == "") & (DAYS > 150))
    [window] = (w for w in report["windows"] if w["segment"] == "country=(none)")
    assert window["auc"] == pytest.approx(
        roc_auc_score(*(x[countries == ""] for x in (truth, scores)))
    )
    assert cause(report)["segments"][0]["segment"] == "country=(none)"


@pytest.mark.parametrize("breaks", [150, 160, 200])
def test_a_busy_newcomer_among_many_values_carries_its_own_drop(breaks):
    rng = np.random.default_rng(1)
    is_new = (DAYS > 150) & (rng.random(ROWS) < 0.25)
    countries = np.where(is_new, "new", rng.integers(0, 120, ROWS).astype(str))
    report, truth, scores = replayed(countries, is_new & (breaks < DAYS))
    aucs = {w["segment"]: w["auc"] for w in report["windows"] if w["segment"]}
    assert len(aucs) == 121
    assert aucs["country=new"] == pytest.approx(roc_auc_score(truth[is_new], scores[is_new]))
    carrier = cause(report)["segments"][0]
    assert carrier["segment"] == "country=new" and carrier["share"] > 0.8


def test_too_many_values_are_refused_unless_the_limit_is_raised():
    rows = {"score": np.arange(1001) % 7, "label": np.arange(1001) % 2, "user": np.arange(1001)}
    with pytest.raises(ValueError, match="user has 1,001 values, and a replay takes 1,000"):
        backtest(rows, segment="user")
    report = backtest(rows, segment="user", config={"limits": {"segment_values": 1001}})
    assert len(report.to_dict()["windows"]) == 1002
