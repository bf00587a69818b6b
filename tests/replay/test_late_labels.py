"""Exports whose labels come after the wait, as some always do."""

import numpy as np
import pytest

from monitor import Monitor, backtest

START, DAY = 1_700_000_000, 86_400


def export(days, a_day, delays, falls=np.inf):
    """Predictions, and all of their labels, however long those took."""
    rng, count = np.random.default_rng(0), days * a_day
    times, labels = np.sort(rng.uniform(0, days, count)), (rng.random(count) < 0.2).astype(int)
    scores = rng.normal(labels * np.where(times < falls, 1.45, 0.6))
    ids, waited = np.arange(count), delays(rng, count)
    predictions = {"id": ids, "time": START + times * DAY, "score": scores}
    return predictions, {"id": ids, "time": START + (times + waited) * DAY, "label": labels}, waited


def test_a_year_with_all_its_labels_keeps_its_band_and_its_last_drop():
    *tables, delays = export(365, 500, lambda rng, n: rng.exponential(6, n), falls=351)
    report = backtest(*tables, wait="30d", window=5000).to_dict()
    assert (report["blind"], report["windows"][0]["band"]) == ([], "poor")
    assert [alert["kind"] for alert in report["alerts"]] == ["auc_drop"]
    counts = report["counts"]
    assert counts["late_labels"] == ((delays > 30) & (delays <= 60)).sum()
    assert 0 < counts["unmatched_labels"] <= (delays > 60).sum()
    assert "over twice the wait" in report["notes"][-1] and "Ids are text" not in str(report)


@pytest.mark.parametrize(("share", "is_blind"), [(0.02, False), (0.3, True)])
def test_labels_that_all_come_after_the_last_prediction_are_a_share_of_all(share, is_blind):
    *tables, _ = export(4, 1000, lambda rng, n: np.where(rng.random(n) < share, 9, 0.1))
    report = backtest(*tables, wait="1d").to_dict()
    assert [each["reason"] for each in report["blind"]] == ["late_labels"] * is_blind


def test_a_files_times_are_stated_so_no_pause_excuses_them():
    predictions, labels, _ = export(20, 1000, lambda rng, n: np.full(n, 0.01))
    paused = (labels["time"] > START + 10 * DAY) & (labels["time"] < START + 11.5 * DAY)
    labels["time"][paused] = START + 11.5 * DAY
    late = (labels["time"] - predictions["time"] > DAY).sum()
    assert backtest(predictions, labels, wait="1d").to_dict()["counts"]["late_labels"] == late > 400


@pytest.mark.parametrize(("stated", "counted"), [(False, 300), (True, 200)])
def test_from_python_a_backfill_counts_unless_it_states_late_times(stated, counted):
    def hour(number):
        return START + 3600 * number

    def labels(hours, now):
        rows = [{"id": f"{h}-{n}", "label": n % 2} for h in hours for n in range(25)]
        return [row | {"time": hour(now)} for row in rows] if stated else rows

    with Monitor(wait="2h") as monitor:
        for now in range(12):
            rows = [{"id": f"{now}-{n}", "score": n} for n in range(25)]
            told = labels([now] if now < 6 else [], now)
            monitor.add(rows, told or None, time=hour(now))
        monitor.add(labels=labels(range(6, 12), 12), time=hour(12))
        monitor.add(time=hour(15))
        [pairs] = (
            m.samples[0].value
            for m in monitor.collect()
            if m.name.endswith("_pairs") and m.type == "counter"
        )
    assert pairs == counted
