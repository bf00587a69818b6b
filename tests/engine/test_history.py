"""The lines and episodes that are kept with the state, and the causes of drops."""

import math
import random
from statistics import NormalDist

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.drift.detector import AlertState
from monitor.engine.history.episodes import MOST_ENDED, with_change
from monitor.engine.history.lines import MOST_POINTS, NO_POINTS, extended
from monitor.engine.snapshot import AlertChange, StreamName
from monitor.engine.wording.causes import cause_in_words
from monitor.timespan import DAY, MINUTE, iso
from tests.support.batches import rows
from tests.support.rig import Rig, micros
from tests.support.traffic import apart, joined

COUNT, BREAKS = 120_000, 80_000
TIMES = micros(0) + np.arange(COUNT) * MINUTE // 2
IS_LATER = np.arange(COUNT) >= BREAKS


def history(rig, model="default"):
    return rig.engine.snapshot().history[model]


def drops(rig):
    return [e for e in history(rig).episodes if e.kind == "auc_drop" and e.stream.is_total]


def traffic(rng, areas, **fields):
    labels = rng.random(COUNT) < 0.2
    shifts = np.array([math.sqrt(2) * NormalDist().inv_cdf(area) for area in np.unique(areas)])
    shift = shifts[np.unique(areas, return_inverse=True)[1]]
    return rows(TIMES, rng.normal((labels - 0.5) * shift), labels, **fields)


def test_a_backlog_draws_its_whole_line_and_a_restart_keeps_it():
    batch = traffic(np.random.default_rng(0), np.where(IS_LATER, 0.6, 0.85))
    rig = Rig(windows=[1000])
    rig.engine.follow(TIMES.item(-1), TIMES.item(0))
    [line] = history(rig.add(batch)).lines.values()
    assert 100 < len(line) <= MOST_POINTS and line[-1, 0] == TIMES[-1]
    for time, auc in line[5::20, :2]:
        window = slice(max(TIMES.searchsorted(time) - 999, 0), TIMES.searchsorted(time) + 1)
        assert auc == pytest.approx(roc_auc_score(batch.label.codes[window], batch.score[window]))
    before = drops(rig)
    rig.restart().engine.follow(0, 0)
    np.testing.assert_array_equal(history(rig).lines["", "1000"], line)
    assert drops(rig) == before and [episode.outcome for episode in before] == ["firing"]


def test_a_watermark_that_leaps_to_the_present_does_not_make_the_backlog_fine():
    rig = Rig(windows=[1000])
    rig.engine.add(rows(TIMES[:1], np.zeros(1), np.zeros(1, bool)))
    rig.engine.follow(TIMES.item(-1), TIMES.item(-1))
    assert 100 < (TIMES[-1] - TIMES[0]) // rig.engine.chart_step <= MOST_POINTS


def test_days_that_are_counted_at_once_take_no_more_points_than_a_line_has():
    rig = Rig(windows=[1000])
    rig.engine.follow(0, 0)
    rig.add(traffic(np.random.default_rng(0), np.full(COUNT, 0.85))[:5000])
    [points] = rig.engine.snapshot().history["default"].lines.values()
    assert 100 < len(points) <= MOST_POINTS
    assert np.diff(points[:, 0]).max() < (TIMES[4999] - TIMES[0]) / 50


def test_the_line_does_not_depend_on_batches_and_stops_with_the_pairs():
    events = apart(joined(random.Random(0), 3000, 0.8), lambda pair: 5)
    lines = []
    for size in (len(events), 70):
        rig = Rig(wait="1m", windows=[200, "5m"])
        rig.engine.chart_step = 100_000_000
        for start in range(0, len(events), size):
            history(rig.feed(events[start : start + size]))
        lines.append(history(rig.feed(until=10_000)).lines)
    np.testing.assert_equal(*lines)
    assert [line[-1, 0] for line in lines[0].values()] == [micros(2999)] * 2


def test_thinning_bounds_the_line_and_keeps_a_short_dip_for_years():
    line = NO_POINTS
    for hour in range(20_000):
        line = extended(line, [hour, hour != 777, *[None] * 6])
        assert len(line) <= MOST_POINTS
    assert line[line[:, 1] == 0, 0].tolist() == [777]
    assert (line[0, 0], line[-1, 0]) == (0, 19_999)
    assert (line[:, 0] > 19_999 - 60).sum() >= 30


def test_flapping_segments_do_not_push_out_the_episodes_of_the_total():
    episodes, states = [], (AlertState.HEALTHY, AlertState.FIRING)
    for time in range(0, 1000, 2):
        name = StreamName("m", "", "country=DE" * bool(time), "")
        episodes = with_change(episodes, AlertChange(name, "auc_drop", *states, 0, time), True)
        ending = AlertChange(name, "auc_drop", *reversed(states), 0, time + 1)
        episodes = with_change(episodes, ending, True)
    total, *segments = episodes
    assert (total.stream.segment, total.fired.time, total.ended.time) == ("", 0, 1)
    assert (len(segments), segments[-1].fired.time) == (MOST_ENDED, 998)


def world(seed, fault):
    rng = np.random.default_rng(seed)
    countries = np.array(["BR", "DE", "FR", "JP", "US"])
    country = countries[rng.integers(5, size=COUNT)]
    device = np.array(["app", "web"])[rng.integers(2, size=COUNT)]
    version, areas = np.full(COUNT, "7"), np.full(COUNT, 0.88)
    if fault == "country":
        areas[IS_LATER & (country == "BR")] = 0.5
    elif fault in ("canary", "release"):
        version[IS_LATER & (rng.random(COUNT) < (0.4 if fault == "canary" else 1))] = "8"
        areas[version == "8"] = 0.68
    elif fault == "mix":
        country[IS_LATER & (rng.random(COUNT) < 0.5)] = "BR"
        areas[country == "BR"] = 0.65
    else:
        areas[IS_LATER] = 0.78
    return traffic(rng, areas, version=version, country=country, device=device)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("fault", "carrier", "words"),
    [
        ("country", "country=BR", "country=BR carries"),
        ("canary", "version=8", "it began with the release of version 8"),
        ("release", "version=8", "it began with the release of version 8"),
        ("mix", None, "is only a change in the mix of country, with no segment worse"),
        ("everywhere", None, "No one version or segment carries the drop"),
    ],
)
def test_a_drop_comes_with_its_cause(seed, fault, carrier, words):
    rig = Rig(segments=["country", "device"]).add(world(seed, fault))
    [episode] = drops(rig)
    for cause in (episode.fired.cause, episode.cause):
        assert [name for name, share in cause.segments if share > 0.7] == [carrier] * bool(carrier)
        assert (cause.mix["country"] > 0.7, cause.mix["device"] < 0.2) == (fault == "mix", True)
    assert words in cause_in_words(episode.cause)
    assert rig.scrape().value("drop_cause_info", cause=cause_in_words(episode.cause)) == 1


def test_the_cause_does_not_depend_on_batches_or_restarts():
    batch, cut = world(0, "country"), Rig(segments=["country"])
    for start in range(0, COUNT, 7000):
        cut.add(batch[start : start + 7000]).restart()
    assert history(cut) == history(Rig(segments=["country"]).add(batch))


def test_a_drift_of_the_scores_that_began_with_a_drop_is_named():
    batch = world(0, "everywhere")
    batch.score[IS_LATER] += 2
    [episode] = drops(Rig().add(batch))
    assert "it began with a drift of the scores" in cause_in_words(episode.cause)


def test_learn_from_accepts_a_new_level_for_one_model_and_keeps_history():
    rig, rng = Rig(), np.random.default_rng(0)
    rig.engine.chart_step = DAY
    both = [traffic(rng, np.where(IS_LATER, 0.7, 0.85), model=name) for name in ("default", "b")]
    for start in range(0, COUNT, 20_000):
        merged = type(both[0]).concat([batch[start : start + 20_000] for batch in both])
        rig.add(merged)
    other, points = rig.stream("b").alerts[0], len(history(rig).lines["", "10000"])
    rig.restart(models={"default": {"alerts": {"learn_from": iso(int(TIMES[BREAKS]))}}})
    alert = rig.stream().alerts[0]
    assert (alert.state, alert.baseline) == ("healthy", pytest.approx(0.7, abs=0.02))
    assert rig.stream("b").alerts[0] == other and other.state == "firing"
    assert [episode.outcome for episode in drops(rig)] == ["resolved"]
    assert len(history(rig).lines["", "10000"]) >= points - 1
