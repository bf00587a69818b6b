"""The baseline over a model's life."""

import pytest
from numpy.random import default_rng

from benchmarks.alerts import days
from benchmarks.alerts.days import Life, Release
from benchmarks.alerts.streams import AUC, RATE, plain, stepped
from benchmarks.alerts.watching import TIMED, blocks_of, episodes
from monitor.alerts.drop import AlertState
from monitor.alerts.watch import Watch
from monitor.timespan import DAY, HOUR, SECOND


def baseline(watch):
    return 1 - watch.baseline.reference(TIMED).loss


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


def test_a_better_week_becomes_the_baseline():
    life = Life(default_rng(0), days.IMPROVED)
    assert life.baselines[6] == pytest.approx(AUC, abs=0.01)
    assert life.baselines[12] == pytest.approx(0.9, abs=0.005)
    [day] = life.pages
    assert day > 13


def test_three_better_days_do_not():
    story = [[Release("1")]] * 8 + [[Release("2", 0.9)]] * 3 + [[Release("3")]] * 3
    assert not Life(default_rng(0), story).pages


def test_nor_does_a_good_hour_after_a_long_pause():
    watch, rng = Watch(), default_rng(0)
    episodes(blocks_of(plain(rng, AUC, 0.3, 200_000), SECOND, watch.block), TIMED, watch)
    before = baseline(watch)
    later = blocks_of(plain(rng, 0.95, 0.3, 3600), SECOND, watch.block, 30 * DAY // SECOND)
    episodes(later, TIMED, watch)
    assert baseline(watch) == before


@pytest.mark.parametrize(("auc", "fires"), [(0.842, False), (0.7, True)])
def test_a_learned_baseline_never_falls(auc, fires):
    watch, rng, step = Watch(), default_rng(0), DAY // 40_000
    episodes(blocks_of(plain(rng, AUC, 0.3, 160_000), step, watch.block), TIMED, watch)
    before = baseline(watch)
    month = blocks_of(plain(rng, auc, RATE, 1_200_000), step, watch.block, 160_000)
    assert [e.resolved for e in episodes(month, TIMED, watch)] == [None] * fires
    assert baseline(watch) == before == pytest.approx(AUC, abs=0.004)


@pytest.mark.parametrize("hour", [0, 6, 12, 21])
def test_a_daily_cycle_within_the_tolerance_does_not_page(hour):
    assert not days.cycle_pages(default_rng(hour), hour, swing=0.01, each_second=5)


def test_a_wider_cycle_does():
    assert days.cycle_pages(default_rng(0), 0, swing=0.03, each_second=5)


@pytest.mark.parametrize(("hours", "fires"), [(1, True), (12, False), (72, True)])
def test_the_tolerance_doubles_while_a_young_baseline_could_mistake_a_cycle(hours, fires):
    pairs = stepped(default_rng(0), 0.3, (AUC, 200_000), (AUC - 0.02, 100_000))
    assert bool(episodes(blocks_of(pairs, hours * HOUR // 200_000), TIMED)) == fires
