import math
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor import SlidingAUC, auc
from monitor.stats import buckets, ends
from tests.support.oracle import pair_count_auc


def same(a, b):
    return a == b or (math.isnan(a) and math.isnan(b))


def random_pairs(rng, count):
    levels, rate = rng.choice([1, 2, 5, 10**9]), rng.choice([0, 0.1, 0.5, 1])
    return [(int(rng.random() < rate), rng.randrange(levels) / 3 - 0.5) for _ in range(count)]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("size", [1, 2, 7, 150, None])
def test_any_mix_of_updates_matches_a_pair_count(monkeypatch, seed, size):
    monkeypatch.setattr(ends, "_FEWEST_STEPS", 1000 if seed % 2 else 1)
    rng, window, seen = random.Random(seed), SlidingAUC(size), []
    for _ in range(40 if size else 12):
        pairs = random_pairs(rng, rng.choice([0, 1, 1, 3, 20, 160 if size else 30]))
        if rng.random() < 0.5:
            window.update_many([y for y, _ in pairs], [s for _, s in pairs])
        else:
            for pair in pairs:
                window.update(*pair)
        seen += pairs
        held = seen[-size:] if size else seen
        assert same(window.get(), pair_count_auc(held))
        assert (len(window), window.positives) == (len(held), sum(y for y, _ in held))


@pytest.mark.parametrize("seed", range(20))
def test_a_time_window_matches_a_pair_count(monkeypatch, seed):
    monkeypatch.setattr(ends, "_FEWEST_STEPS", 1000 if seed % 2 else 1)
    rng, window, seen, now = random.Random(seed), SlidingAUC(span=30), [], 0
    for _ in range(40):
        rows = []
        for pair in random_pairs(rng, rng.choice([1, 3, 60])):
            now += rng.choice([0, 0, 0, 0, 1])
            rows.append((*pair, now))
        if rng.random() < 0.5:
            window.update_many(*zip(*rows, strict=True))
        else:
            for row in rows:
                window.update(*row)
        if rng.random() < 0.3:
            now += rng.choice([1, 15, 30])
            window.advance(now)
        seen += rows
        assert same(window.get(), pair_count_auc([(y, s) for y, s, t in seen if t > now - 30]))


@pytest.mark.parametrize("levels", [3, 100, 10**9])
def test_weighted_updates_stay_right_as_buckets_split(monkeypatch, levels):
    monkeypatch.setattr(buckets, "_FEWEST_IN_BUCKET", 2)
    monkeypatch.setattr(buckets, "_MOST_IN_LISTS", 50 if levels > 100 else 10**6)
    rng, window, seen = random.Random(levels), SlidingAUC(2000), []
    for step in range(9000):
        score = rng.randrange(levels) / levels + step // 700 / 2
        seen.append((rng.randrange(2), score, rng.choice([0, 0.3, 1, 20])))
        window.update(*seen[-1][:2], sample_weight=seen[-1][2])
        found = window.get()
        if step % 450 == 449:
            labels, scores, weights = zip(*seen[-2000:], strict=True)
            expected = roc_auc_score(labels, scores, sample_weight=weights)
            assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("fewest_steps", [1, 1000])
@pytest.mark.parametrize("levels", [3, 100, 10**9])
def test_single_updates_stay_exact_as_the_ends_move(monkeypatch, levels, fewest_steps):
    monkeypatch.setattr(ends, "_FEWEST_STEPS", fewest_steps)
    rng, window, seen = random.Random(levels), SlidingAUC(600), []
    for step in range(3000):
        seen.append((rng.randrange(2), rng.randrange(levels) / levels + step // 700 / 2))
        window.update(*seen[-1])
        if step % 250 == 249:
            assert window.get() == pair_count_auc(seen[-600:])
    in_one_batch = SlidingAUC()
    in_one_batch.update_many(*zip(*seen[-600:], strict=True))
    assert window.stderr() == in_one_batch.stderr()


@pytest.mark.parametrize("method", ["rank", "trapezoid"])
@pytest.mark.parametrize("seed", range(40))
def test_both_methods_match_a_pair_count(seed, method):
    pairs = random_pairs(random.Random(seed), seed * 3)
    assert same(auc([y for y, _ in pairs], [s for _, s in pairs], method), pair_count_auc(pairs))


def test_a_large_window_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.random(300_000) < 0.1
    scores = (rng.normal(size=len(labels)) + labels).round(2)
    window = SlidingAUC(100_000)
    for part in np.array_split(np.arange(len(labels)), 37):
        window.update_many(labels[part], scores[part])
    expected = roc_auc_score(labels[-100_000:], scores[-100_000:])
    assert window.get() == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize(
    ("label", "score"), [(2, 0.5), ("1", 0.5), (None, 0.5), (1, math.nan), (0, math.inf)]
)
def test_a_bad_pair_is_refused_and_changes_nothing(label, score):
    window = SlidingAUC(2)
    window.update_many([0, 1], [0.1, 0.9])
    with pytest.raises(ValueError, match="must be"):
        window.update(label, score)
    with pytest.raises(ValueError, match="must be"):
        window.update_many([1, label], [0.0, score])
    assert (window.get(), len(window)) == (1.0, 2)


def test_a_time_window_refuses_missing_and_backward_times():
    window = SlidingAUC(span=10)
    window.update(1, 0.5, time=100)
    for update in (
        lambda: window.update(0, 0.1),
        lambda: window.update(0, 0.1, time=99),
        lambda: window.update_many([0, 0], [0.1, 0.2], [102, 101]),
    ):
        with pytest.raises(ValueError, match="needs a finite time"):
            update()
    assert len(window) == 1
