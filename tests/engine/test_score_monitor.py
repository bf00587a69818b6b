"""Score drift and the estimated AUC, which need no new label."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from monitor.engine.batch import Kind
from tests.support.batches import rows
from tests.support.rig import Rig, micros

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "five levels": lambda rng, n: rng.integers(1, 6, n),
    "nearly all zero": lambda rng, n: (rng.random(n) < 0.01) * rng.random(n),
    "nearly all one": lambda rng, n: 1 - (rng.random(n) < 0.03) * rng.random(n),
    "bursts of ten": lambda rng, n: rng.normal(size=n // 10).repeat(10),
    "daily cycle": lambda rng, n: rng.normal(0.1 * np.sin(np.arange(n) / 13_751)),
}


def score(rig, scores, version="", step=1):
    """Add predictions that are never labelled."""
    times = (rig.engine.watermark or micros(0)) + 1 + np.arange(len(scores)) * step * 10**6
    batch = rows(times, scores, version=version)
    batch.kind[:] = Kind.JOINED
    return rig.add(batch)


def states(rig):
    return [(change.after, change.pair) for change in rig.score_alerts]


@pytest.mark.parametrize("shape", SHAPES)
def test_healthy_streams_stay_quiet_from_small_to_large(shape):
    rig = score(Rig(), SHAPES[shape](np.random.default_rng(0), 200_000))
    assert states(rig) == [("healthy", 1000)]


@pytest.mark.parametrize("healthy", [1000, 1050, 30_000])
@pytest.mark.parametrize("constant", [0.0, 9.0])
def test_a_constant_score_fires_at_once_and_resolves(healthy, constant):
    rng = np.random.default_rng(0)
    rig = score(Rig(), [*rng.normal(size=healthy), *[constant] * 200])
    assert rig.scrape().total("drift", kind="score_drift") == 1
    assert score(rig, rng.normal(size=3500)).scrape().total("drift", kind="score_drift") == 0


def test_a_fallback_score_every_night_warns_every_night_for_weeks():
    scores = np.random.default_rng(0).random((30, 10_000))
    scores[:, -300:] = 0.5
    rig = score(Rig(), scores.ravel(), step=8)
    assert [state for state, _ in states(rig)].count("firing") == 30


def test_a_release_that_is_constant_from_the_start_never_becomes_the_baseline():
    rng = np.random.default_rng(0)
    rig = score(score(Rig(), rng.normal(size=2000), "1"), [0.5] * 20_000, "2", step=100)
    assert fired(rig) == [("", 2100), ("2", 1000)]
    assert states(rig)[-1][0] == "firing"
    assert rig.scrape().total("drift", kind="score_drift") == 1


def test_a_shift_fires_before_any_label_with_the_textbook_psi():
    rng = np.random.default_rng(0)
    scores = np.concatenate([rng.normal(size=1000), rng.normal(0.8, size=2000)])
    rig = Rig(wait="30d").add(rows(micros(0) + np.arange(3000) * 10**6, scores, ids=range(3000)))
    edges = [-np.inf, *np.sort(scores[:1000])[99:-1:100] + 1e-12, np.inf]
    then, now = (np.histogram(part, edges)[0] / len(part) for part in np.split(scores, [1000]))
    scrape = rig.restart().scrape()
    assert scrape.total("score_psi") == pytest.approx(
        ((now - then) * np.log(now / then)).sum(), rel=0.01
    )
    assert scrape.total("drift", kind="score_drift", wait="30d") == 1
    assert scrape.total("pairs_total") == 0


def test_a_new_spread_is_accepted_after_a_week():
    rng = np.random.default_rng(0)
    rig = score(Rig(), [*rng.normal(size=3000), *rng.normal(2, size=15_000)], step=60)
    (_, _), (_, fired), (state, accepted) = states(rig)
    assert (state, accepted - fired) == ("healthy", 7 * 24 * 60 + 1020)
    [episode] = rig.restart().engine.snapshot().history["default"].episodes
    assert (episode.outcome, episode.resolved_at) == ("accepted", None)
    assert rig.scrape().total("score_psi") < 0.1 < 2 < rig.scrape().total("score_accepted_psi")


def fired(rig):
    return [(c.stream.version, c.pair) for c in rig.score_alerts if c.after == "firing"]


@pytest.mark.parametrize(
    ("share", "run"),
    [(0.002, 1), (0.05, 1), (0.5, 1), (0.9, 1), (0.002, 20), (0.05, 20), (0.5, 20)],
)
def test_a_canary_on_another_scale_is_no_drift(share, run):
    rng = np.random.default_rng(0)
    is_canary = (rng.random(40_000 // run) < share).repeat(run)
    rig = score(Rig(), rng.random(5000), "1")
    score(rig, rng.random(40_000) * np.where(is_canary, 850, 1), np.where(is_canary, 2, 1))
    assert not fired(rig)


@pytest.mark.parametrize("each", [60, 1700])
def test_a_shift_shows_across_hourly_releases_however_the_rows_are_cut(each):
    scores = np.random.default_rng(0).normal(size=40_000) + (np.arange(40_000) >= 34_000)
    versions, step = np.arange(40_000) // each, 3600 // each
    whole, pieces = score(Rig(), scores, versions, step), Rig()
    for part in np.array_split(np.arange(40_000), 23):
        batch = rows(micros(0) + 1 + part * step * 10**6, scores[part], version=versions[part])
        batch.kind[:] = Kind.JOINED
        pieces.add(batch).restart()
    [(version, pair)] = fired(whole)
    assert version == "" and 34_000 < pair < 36_000
    assert fired(pieces) == fired(whole)
    assert whole.scrape().value("finding", name="ModelScoreDrift") == 1


def test_one_named_version_has_one_episode():
    rng = np.random.default_rng(0)
    rig = score(Rig(), [*rng.normal(size=5000), *rng.normal(1, size=3000)], "1")
    assert [version for version, _ in fired(rig)] == ["1"]


def population(rng, count, mean, spread):
    """Scores that rank as the true chances do, but are no probabilities."""
    risk = rng.normal(mean, spread, count)
    return (rng.random(count) < expit(risk)).astype(int), 600 + 40 * risk


def labelled(labels, scores, start):
    return rows(micros(start) + np.arange(len(scores)) * 10**6, scores, labels)


@pytest.mark.parametrize(("mean", "spread"), [(-2, 2), (-2, 1), (0, 1.2), (-3, 3), (1, 2.5)])
def test_the_estimate_follows_a_shift_in_the_population(mean, spread):
    rng = np.random.default_rng(1)
    rig = Rig().add(labelled(*population(rng, 50_000, -2, 2), 0)).restart()
    labels, scores = population(rng, 200_000, mean, spread)
    estimate = score(rig, scores[:10_000]).scrape().total("estimated_auc")
    assert estimate == pytest.approx(roc_auc_score(labels, scores), abs=0.01)


def test_the_estimate_cannot_see_labels_change_their_meaning():
    rng = np.random.default_rng(0)
    labels, scores = population(rng, 30_000, -2, 2)
    rng.shuffle(labels[20_000:])
    scrape = Rig().add(labelled(labels, scores, 0)).scrape()
    assert scrape.total("auc") < 0.53 < 0.83 < scrape.total("estimated_auc")
