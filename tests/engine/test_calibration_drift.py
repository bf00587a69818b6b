"""Probabilities that go wrong while the ranking stays."""

import re
from random import Random

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.alerts import untidy
from benchmarks.alerts.calibration import calibration_alarms
from benchmarks.alerts.watching import blocks_of
from monitor.timespan import DAY, HOUR
from tests.support.batches import rows
from tests.support.feeds import BROKEN, DAYS, HEALTHY
from tests.support.payments import Payments, run
from tests.support.rig import Rig, micros

DAILY = 40_000


def clicks(days, seed=0, daily=DAILY):
    """The times, true chances and outcomes of rows of which about 3% are positive."""
    rng, count = np.random.default_rng(seed), int(days * daily)
    chances = expit(rng.normal(-4, 1.1, count))
    return micros(0) + np.arange(count) * (DAY // daily), chances, rng.random(count) < chances


def fired(rig):
    return [change for change in rig.calibration_alerts if change.after == "firing"]


def day(change):
    return (change.time - micros(0)) / DAY


def findings(rig):
    return {f.name: f for f in rig.engine.snapshot().findings if not f.explained_by}


@pytest.mark.parametrize(("factor", "word"), [(1.5, "high"), (1 / 1.5, "low")])
def test_it_fires_within_a_day_under_hourly_versions_and_resolves(factor, word):
    times, chances, labels = clicks(11)
    is_broken = (times >= micros(0) + 6 * DAY) & (times < micros(0) + 8 * DAY)
    scores = np.minimum(chances * np.where(is_broken, factor, 1), 1)
    batch = rows(times, scores, labels, version=times // HOUR)
    rig = Rig().add(batch[: 8 * DAILY]).restart()
    [change] = fired(rig)
    assert 6 < day(change) < 7
    finding = findings(rig)["ModelCalibrationDrift"]
    assert (finding.severity, f"too {word}" in finding.summary) == ("warning", True)
    ratios, since = rig.stream().calibration.ratios, (times >= change.drop_began) & is_broken
    assert ratios.usual == pytest.approx(1, abs=0.05)
    assert ratios.since == pytest.approx(scores[since].sum() / labels[since].sum(), rel=0.03)
    assert rig.scrape().total("drift", kind="calibration_drift") == 1
    assert not rig.add(batch[8 * DAILY :]).scrape().total("drift", kind="calibration_drift")
    assert len(fired(rig)) == 1
    assert not [change for change in rig.alerts if change.after == "firing"]


def test_it_fires_within_two_monthly_batches():
    rng, month = np.random.default_rng(1), np.arange(14 * 8000) // 8000
    chances = expit(rng.normal(-4, 1.1, len(month)))
    labels = rng.random(len(month)) < chances * np.where(month < 12, 1, 1.8)
    rig = Rig().add(rows(micros(0) + month * 30 * DAY, chances, labels)).feed(until=500 * 86_400)
    [change] = fired(rig)
    assert change.pair > 12 * 8000
    assert change.ratios.since < 0.75


def test_a_model_trained_on_resampled_classes_is_quiet():
    times, chances, labels = clicks(15)
    rig = Rig().add(rows(times, 20 * chances / (1 + 19 * chances), labels))
    assert not fired(rig)
    assert rig.scrape().total("usual_calibration_ratio") > 8


@pytest.mark.parametrize("scores", [lambda p: 850 * p, lambda p: np.log(p / (1 - p)) + 4.5])
def test_scores_that_are_no_probabilities_are_ignored(scores):
    times, chances, labels = clicks(6)
    chances[4 * DAILY :] /= 3
    rig = Rig().add(rows(times, scores(chances), labels))
    assert (rig.calibration_alerts, rig.figures().calibration_ratio) == ([], None)


def test_it_names_the_segment_or_the_release():
    times, chances, labels = clicks(8, seed=2)
    rng, is_late = np.random.default_rng(2), times >= micros(0) + 6 * DAY
    country = rng.choice(["BR", "DE", "US"], len(times))
    scores = np.minimum(chances * np.where(is_late & (country == "BR"), 3, 1), 1)
    rig = Rig(segments=["country"]).add(rows(times, scores, labels, country=country))
    summary = findings(rig)["ModelCalibrationDrift"].summary
    assert re.search(r"\. country=BR carries (100|[89]\d)% of the change", summary)
    rig = Rig().add(rows(times, chances / (1 + is_late), labels, version=1 + is_late))
    assert findings(rig)["ModelCalibrationDrift"].advice == "Roll back version 2."


def test_weights_keep_a_change_of_the_sampling_rate_quiet():
    times, chances, labels = clicks(10, seed=3)
    weights = np.where(labels | (times < micros(0) + 6 * DAY), 1.0, 4.0)
    batch = rows(times, chances, labels)
    batch.weight = weights
    batch = batch[np.random.default_rng(3).random(len(times)) < 1 / weights]
    assert not fired(Rig(predictions={"topic": "a", "fields": {"weight": "w"}}).add(batch))
    assert fired(Rig().add(batch))


def test_batches_and_restarts_change_nothing():
    times, chances, labels = clicks(5, seed=4)
    chances[3 * DAILY :] /= 2
    batch, rng, pieces = rows(times, chances, labels), Random(4), Rig()
    cuts = sorted(rng.sample(range(len(times)), 30))
    for start, end in zip([0, *cuts], [*cuts, len(times)], strict=True):
        pieces.add(batch[start:end]).restart()
    whole = Rig().add(batch)
    assert fired(whole) and pieces.calibration_alerts == whole.calibration_alerts
    assert pieces.stream().calibration == whole.stream().calibration


def test_learn_from_accepts_the_new_ratio():
    times, chances, labels = clicks(8, seed=5)
    chances[4 * DAILY :] /= 2
    batch = rows(times, chances, labels)
    rig = Rig().add(batch[: 6 * DAILY]).restart(alerts={"learn_from": "2023-11-20"})
    rig.add(batch[6 * DAILY :])
    episodes = rig.engine.snapshot().history["default"].episodes
    assert [e.outcome for e in episodes if e.kind == "calibration_drift"] == ["resolved"]
    assert rig.stream().calibration.ratios.usual == pytest.approx(0.5, abs=0.05)


def test_each_of_several_classes_is_watched():
    rng, count = np.random.default_rng(6), 60_000
    chances = rng.dirichlet([2, 2, 0.5], count)
    labels = (rng.random((count, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    chances[50_000:, 2] /= 3
    events = [
        {"time": 10 * n, "label": "abc"[label], "score": own}
        for n, (label, own) in enumerate(zip(labels, chances.tolist(), strict=True))
    ]
    rig = Rig(classes=[*"abc"]).feed(events)
    assert [change.of_class for change in fired(rig)] == ["c"]
    assert "for class c have become too low" in findings(rig)["ModelCalibrationDrift"].summary


def as_probabilities(world):
    """The true chances, for a world whose positives score 1.44 higher."""
    world.scores = expit(1.44 * world.scores - 1.44**2 / 2 + np.log(0.1 / 0.9))
    return world


def test_where_only_positives_are_sent_lost_labels_are_one_finding_that_says_so():
    world = Payments(60, a_day=4000, fraud=0.02)
    job = world.job(world.truth, 0.1, 0.9).losing(45, share=0.6)
    rig = Rig(wait="1d", missing_label="negative")
    run(rig, as_probabilities(world).events({"labels": job}), 0, 60, 5)
    [finding] = findings(rig).values()
    assert "lost labels and a fall in the true rate look alike" in finding.summary


@pytest.mark.parametrize("name", [*HEALTHY, *BROKEN])
def test_untidy_labels_are_no_drift_unless_the_true_rate_moves(name):
    feed = (HEALTHY | BROKEN)[name]
    world = feed.world()
    jobs, rig = feed.jobs(world), feed.rig()
    run(rig, as_probabilities(world).events(jobs, feed.one_topic), 0, DAYS, 30)
    is_real = np.ptp(feed.season(world.times)) > 0 or "another scale" in name
    if name in BROKEN:  # It may be the first to notice, and gives way once the labels are blamed.
        assert rig.stream().calibration.state == "healthy"
        assert ("firing", "healthy") not in [(c.before, c.after) for c in rig.calibration_alerts]
    else:
        assert is_real or not fired(rig)


@pytest.mark.parametrize("name", untidy.REAL)
def test_steady_years_of_real_data_are_quiet(name, public_data):
    for seed in range(100, 104):
        stream = untidy.REAL[name](np.random.default_rng(seed))
        assert not any(calibration_alarms(stream.pairs, [*blocks_of(stream.pairs, stream.step)]))
