"""Rows that come in runs, and an AUC that wanders. The figures are those of docs/alerts.md."""

import duckdb
import numpy as np
import pytest
from numpy.random import default_rng
from sklearn.metrics import roc_auc_score

from benchmarks.alerts import untidy
from benchmarks.alerts.streams import plain
from benchmarks.alerts.watching import LEARNED, TIMED, alarms, blocks_of, episodes, given
from monitor.drift.blocks import OpenBlock
from monitor.drift.drop import DropTest
from monitor.drift.growth import Growth
from monitor.drift.tuning import TUNING
from monitor.engine.storage import encode
from monitor.timespan import DAY
from tests.support.batches import rows
from tests.support.rig import Rig


def of_kind(report, kind):
    return [alert for alert in report["alerts"] if alert["kind"] == kind]


@pytest.mark.parametrize("name", untidy.REAL)
def test_steady_years_of_real_data_seldom_page(name, public_data):
    streams = [untidy.REAL[name](default_rng(seed)) for seed in range(100, 106)]
    for stream in streams:
        blocks = list(blocks_of(stream.pairs, stream.step))
        assert episodes(blocks, TIMED) == episodes(blocks, given(stream.auc, TIMED)) == []


@pytest.mark.parametrize(("name", "within"), [("flights", 11_000), ("electricity", 8000)])
def test_a_drop_of_a_tenth_in_real_data_is_one_episode(name, within, public_data):
    delays = []
    for rng in map(default_rng, range(100, 105)):
        stream = untidy.REAL[name](rng)
        [episode] = episodes(blocks_of(stream.broken(rng, 0.1), stream.step), TIMED)
        assert episode.resolved is None
        delays.append(episode.fired - stream.fault)
    assert 0 < min(delays) <= np.median(delays) <= within


@pytest.mark.parametrize("name", ["rescaled", "daily", "weekends", "users"])
def test_cycles_and_runs_do_not_page(name):
    stream = untidy.SIMULATED[name](default_rng(100))
    blocks = list(blocks_of(stream.pairs, stream.step))
    assert episodes(blocks, TIMED) == episodes(blocks, given(stream.auc, TIMED)) == []


def test_a_fault_that_only_the_pooled_auc_shows_pages():
    stream = untidy.users(default_rng(100))
    pairs, test = stream.blind_to_users(), DropTest()
    [episode] = episodes(blocks_of(pairs, stream.step), TIMED, test)
    assert 0 < episode.fired - stream.fault < 10_000
    assert test.baseline(TIMED) == pytest.approx(stream.auc, abs=0.01)
    since = [column[episode.began // stream.step :] for column in pairs]
    assert test.dropped_auc() == pytest.approx(roc_auc_score(*since), abs=0.002)


def test_a_good_month_of_a_wandering_model_does_not_raise_its_baseline(public_data):
    for seed in (26, 30, 91):  # each draws several of the year's best weeks in a row
        stream, test = untidy.REAL["schedule"](default_rng(seed)), DropTest()
        assert not episodes(blocks_of(stream.pairs, stream.step), TIMED, test)
        assert test.baseline(TIMED) == pytest.approx(stream.auc, abs=0.03)


def test_a_change_of_scale_does_not_lower_the_baseline():
    stream, test = untidy.rescaled(default_rng(100)), DropTest()
    episodes(blocks_of(stream.pairs, stream.step), TIMED, test)
    assert test.baseline(TIMED) == pytest.approx(stream.auc, abs=0.01)


def test_a_new_version_with_small_blocks_is_no_drop_beside_a_total_with_large_ones():
    rng, total, version = default_rng(100), DropTest(), DropTest()
    large = blocks_of(plain(rng, 0.85, 0.5, 1_500_000), 1000, OpenBlock(Growth(1, 1000, DAY)))
    episodes(large, LEARNED, total)
    for auc, fires in ((0.85, False), (0.75, True)):
        for _, block in blocks_of(plain(rng, auc, 0.5, 200_000), 1000):
            version.observe(block, LEARNED, total.detector.usual)
            assert fires or version.state == "healthy"
    assert version.state == "firing"


def test_the_false_alarm_budget_is_in_time(monkeypatch):
    """A busy stream is looked at more often in a year, so each look must be surer."""
    monkeypatch.setattr(TUNING, "unseen_cycle", 0)
    stream, limits = untidy.steady(default_rng(100)), []
    for step in (1000, 1000 * stream.step):
        test = DropTest()
        episodes(blocks_of(stream.pairs, step), TIMED, test)
        limits.append(test.detector.usual.limits.limit(4))
    assert limits[0] > 1.5 * limits[1]


def test_memory_stays_bounded_while_healthy_and_while_firing():
    rng, test, sizes = default_rng(100), DropTest(), []
    stream = untidy.daily_cycle(rng)
    for _, block in blocks_of(stream.broken(rng, 0.2), stream.step):
        test.observe(block, TIMED)
        sizes.append(len(encode(test)))
    assert test.state == "firing"
    assert max(sizes) < 250_000
    assert np.mean(sizes) < 40_000


def test_the_usual_range_holds_real_windows_and_shows_a_drop_before_it_pages(public_data):
    rng, outside, early = default_rng(100), [], []
    for _ in range(4):
        stream, test = untidy.REAL["flights"](rng), DropTest()
        pairs = stream.broken(rng, 0.05)
        for end, block in blocks_of(pairs, stream.step):
            test.observe(block, TIMED)
            if end > 50_000 and test.detector.pyramid.blocks % 20 == 0 and test.state == "healthy":
                level = roc_auc_score(*(column[end - 10_000 : end] for column in pairs))
                is_low = level < test.usual_range(10_000)[0]
                (early if end > stream.fault else outside).append(is_low)
    assert np.mean(outside) < 0.04
    assert any(early)


def test_electricity_has_a_baseline_that_its_windows_had_and_fires_under_it(replay, public_data):
    path = public_data / "electricity.parquet"
    labels, scores = duckdb.read_parquet(str(path)).select("label, score").fetchnumpy().values()
    windows = [
        roc_auc_score(labels[n : n + 10_000], scores[n : n + 10_000])
        for n in range(0, 35_000, 2500)
    ]
    assert np.median(windows) < replay(path)["baselines"][0]["baseline"] < max(windows)
    [alert] = of_kind(replay(path, "--baseline", 0.9), "auc_drop")
    began = (np.datetime64(alert["began_at"][:-1]) - np.datetime64("2020-05-21")).item()
    since = slice(int(began.total_seconds()) // 1800, alert["resolved_at_pair"])
    assert alert["dropped_auc"] == pytest.approx(
        roc_auc_score(labels[since], scores[since]), abs=0.001
    )
    assert alert["dropped_auc"] < 0.85


def test_a_year_of_flights_is_quiet(replay, public_data):
    report = replay(public_data / "flights.parquet")
    assert len(of_kind(report, "auc_drop")) <= 1
    assert len(of_kind(report, "score_drift")) <= 3


def test_a_real_shift_in_the_scores_of_flights_warns_within_days(public_data):
    table = duckdb.read_parquet(str(public_data / "flights.parquet")).limit(90_000)
    times, scores = table.select("epoch_us(time::TIMESTAMP), score::DOUBLE").fetchnumpy().values()
    scores = np.where(np.arange(len(scores)) < 80_000, scores, scores / 2)
    rig = Rig().add(rows(times, scores, np.zeros(len(scores))))
    [fired] = [change.pair for change in rig.score_alerts if change.after == "firing"]
    assert 80_000 < fired < 83_000


def test_a_cycle_too_wide_to_be_allowed_for_stops_paging():
    rng, daily = default_rng(100), 50_000
    hours = np.arange(20 * daily) * 24 // daily % 24
    stream = untidy.binormal(rng, np.where(hours < 16, 0.85, 0.76), daily, rate=0.2)
    days = [pair // daily for pair in alarms(blocks_of(stream.pairs, stream.step), TIMED)]
    assert 0 < len(days) <= 6 and max(days) < 8
