"""Blocks and their pools, against scikit-learn."""

from functools import reduce

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.drift.blocks import GROWTH, OpenBlock
from monitor.drift.drop import DropPolicy, auc_at, blocks_of
from monitor.drift.growth import Growth
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Pyramid, pooled
from monitor.engine.storage import decode, encode

POLICY = DropPolicy(0.01, None, timed=False)


def fill(positive, scores, versions, cuts=(), growth=GROWTH):
    """The blocks of a stream that is stored and loaded at each cut."""
    block, found, times = OpenBlock(growth), [], np.arange(len(scores))
    for part in np.split(times, cuts):
        closed = blocks_of(block, positive[part], scores[part], versions[part], part)
        found += [(int(part[last]), each) for last, each in closed]
        block = decode(encode(block), OpenBlock)
    return found


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_a_block_ends_with_25_of_its_rarer_class_and_has_their_auc(rate):
    rng = np.random.default_rng(0)
    positive = rng.random(2000) < rate
    scores = (rng.normal(size=2000) + positive).round()
    blocks, start = fill(positive, scores, np.zeros(2000, int)), 0
    assert len(blocks) >= 3
    for last, block in blocks:
        labels, chunk = positive[start : last + 1], block.chunk
        assert np.bincount(labels).min() == 25 > np.bincount(labels[:-1]).min()
        assert auc_at(chunk.value) == pytest.approx(roc_auc_score(labels, scores[start : last + 1]))
        assert (block.rows, chunk.began, chunk.ended) == (len(labels), start, last)
        start = last + 1


@pytest.mark.parametrize("rate", [0.003, 0.3])
@pytest.mark.parametrize("growth", [GROWTH, Growth(300, 1000, 700), Growth(300, 1000, 90)])
def test_batches_and_restarts_change_no_block(rate, growth):
    rng = np.random.default_rng(1)
    versions = np.append(np.zeros(15_000, int), rng.integers(3, size=15_000))
    stream = rng.random(30_000) < rate, rng.normal(size=30_000), versions
    whole = fill(*stream, growth=growth)
    assert whole
    cuts = np.sort(rng.integers(30_000, size=500))
    assert encode(fill(*stream, cuts, growth)) == encode(whole)


@pytest.mark.parametrize("levels", [None, 3, 10])
@pytest.mark.parametrize(("rate", "signal"), [(0.005, 1), (0.3, 0.3), (0.3, 4)])
def test_a_long_stream_pools_to_its_exact_auc_within_a_thousandth(rate, signal, levels):
    rng = np.random.default_rng(2)
    of_user = rng.normal(size=1000).repeat(200)
    positive = rng.random(200_000) < rate * np.exp(of_user - 0.5)
    scores = of_user + rng.normal(signal * positive)
    scores = np.floor(scores.argsort().argsort() * levels / 200_000) if levels else scores
    pyramid, blocks = Pyramid(), fill(positive, scores, np.zeros(200_000, int))
    for _, block in blocks:
        pyramid.add(block.chunk, POLICY)
    end = blocks[-1][0] + 1
    assert pooled(pyramid.chunks, POLICY).measure()[0] == pytest.approx(
        roc_auc_score(positive[:end], scores[:end]), abs=0.001
    )


def test_scores_are_compared_within_their_version():
    positive, versions = np.tile([False, True], 25), np.repeat([1, 2], [24, 26])
    [(_, block)] = fill(positive, positive + 10.0 * versions, versions)
    assert auc_at(block.chunk.value) == 1


def test_a_pool_of_many_versions_stays_small_and_keeps_their_aucs():
    positive = np.tile([False, True], 50)
    pools = [
        Pool.of(positive, positive * (1.0 if version % 4 else -1.0), np.full(100, version))
        for version in range(1000)
    ]
    whole = reduce(Pool.merge, pools)
    assert (len(whole.versions), whole.measure()[0]) == (20, pytest.approx(0.75))


def test_memory_is_bounded_while_one_class_stays_away():
    block, rows = OpenBlock(), np.arange(100_000)
    scores = np.random.default_rng(0).random(len(rows))
    for _ in range(5):
        assert not list(blocks_of(block, rows < 0, scores, rows * 0, rows))
    assert len(encode(block)) < 60_000
    few = rows[:25]
    [(_, closed)] = blocks_of(block, few >= 0, np.full(25, 0.8), few * 0, few)
    assert (closed.rows, auc_at(closed.chunk.value)) == (500_025, pytest.approx(0.8, abs=0.03))
