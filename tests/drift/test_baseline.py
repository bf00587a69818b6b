"""The baseline over a model's life."""

from statistics import median

import pytest
from numpy.random import default_rng

from benchmarks.alerts import days, untidy
from benchmarks.alerts.days import Life
from benchmarks.alerts.streams import AUC, RATE, plain, stepped
from benchmarks.alerts.watching import TIMED, alarms, blocks_of, episodes
from monitor.drift.detector import AlertState
from monitor.drift.drop import DropTest
from monitor.timespan import DAY, SECOND


def test_a_slow_decay_under_daily_retraining_pages():
    [day] = Life(default_rng(0), days.DECAYING).pages
    assert 7 < day < 15


def test_a_bad_release_pages_and_its_rollback_resolves():
    life = Life(default_rng(0), days.ROLLED_BACK)
    [fired], [resolved] = life.pages, life.days(AlertState.FIRING)
    assert 5 < fired < 6 and 8 < resolved < 11
    assert life.days(AlertState.HEALTHY, version="2")
    assert not life.days(AlertState.HEALTHY, version="1")
    assert life.baselines[7] == pytest.approx(AUC, abs=0.01)


def test_a_canary_on_another_score_scale_is_no_drop():
    life = Life(default_rng(0), days.CANARY)
    assert life.rig.figures().auc < 0.75
    assert {change.after for change in life.rig.alerts} == {AlertState.HEALTHY}


def test_a_better_month_becomes_the_baseline():
    life = Life(default_rng(0), days.IMPROVED)
    assert life.baselines[12] == pytest.approx(AUC, abs=0.015)
    assert life.baselines[32] == pytest.approx(0.9, abs=0.01)
    [day] = life.pages
    assert day > 34


def test_a_week_that_is_too_good_does_not_when_young():
    assert not Life(default_rng(0), days.LEAKED).pages


@pytest.mark.parametrize(("before", "leaked"), [(10, 0.95), (35, 0.99), (35, 0.88)])
def test_nor_does_it_later_or_blunt_the_alert(before, leaked):
    steps = (AUC, before), (leaked, 8), (AUC, 20), (0.78, 2)
    pairs = stepped(default_rng(0), RATE, *((auc, n * days.DAILY) for auc, n in steps))
    [fired] = alarms(blocks_of(pairs, DAY // days.DAILY), TIMED)
    assert fired > (before + 28) * days.DAILY


@pytest.mark.parametrize("dated_alike", [True, False])
def test_the_baseline_follows_a_model_that_improves_over_years(dated_alike):
    weeks = [days.weeks_to_see_a_relapse(default_rng(seed), dated_alike) for seed in range(8)]
    assert min(weeks) > 0 and max(weeks) < 52


def test_nor_does_a_good_hour_after_a_long_pause():
    test, rng = DropTest(), default_rng(0)
    episodes(blocks_of(plain(rng, AUC, 0.3, 200_000), SECOND), TIMED, test)
    episodes(blocks_of(plain(rng, 0.95, 0.3, 3600), SECOND, first=30 * DAY // SECOND), TIMED, test)
    assert test.baseline(TIMED) == pytest.approx(AUC, abs=0.003)


@pytest.mark.parametrize(("auc", "fires"), [(0.842, False), (0.7, True)])
def test_a_final_baseline_never_falls(auc, fires):
    test, rng, step = DropTest(), default_rng(0), DAY // 4000
    episodes(blocks_of(plain(rng, AUC, 0.3, 200_000), step), TIMED, test)
    before = test.baseline(TIMED)
    later = blocks_of(plain(rng, auc, RATE, 1_200_000), step, first=200_000)
    assert [e.resolved for e in episodes(later, TIMED, test)] == [None] * fires
    assert test.baseline(TIMED) == before == pytest.approx(AUC, abs=0.004)


@pytest.mark.parametrize("name", ["daily", "weekends"])
def test_a_cycle_is_taken_out_so_that_a_small_drop_shows_soon(name):
    delays = []
    for rng in map(default_rng, range(100, 105)):
        stream = untidy.SIMULATED[name](rng)
        fired = alarms(blocks_of(stream.broken(rng, 0.05), stream.step), TIMED)
        delays.append(next(fired) - stream.fault)
    assert 0 < min(delays) <= median(delays) <= 25_000


@pytest.mark.parametrize("hour", [0, 6, 12, 21])
def test_a_daily_cycle_does_not_page_from_whatever_hour_it_is_first_seen(hour):
    assert not days.cycle_pages(default_rng(hour), hour, swing=0.04, each_second=3)
