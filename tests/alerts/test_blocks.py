import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.alerts.blocks import OpenBlock
from monitor.engine.storage import decode, encode


def fill(positive, scores, versions, cuts=()):
    """The blocks of a stream that is stored and loaded at each cut."""
    block, found, times = OpenBlock(), [], np.arange(len(scores))
    for part in np.split(times, cuts):
        closed = block.fill(positive[part], scores[part], versions[part], part)
        found += [(part[last], each) for last, each in closed]
        block = decode(encode(block), OpenBlock)
    return found


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
def test_a_block_ends_with_25_of_its_rarer_class_and_has_their_auc(rate):
    rng = np.random.default_rng(0)
    positive = rng.random(2000) < rate
    scores = (rng.normal(size=2000) + positive).round()
    blocks, start = fill(positive, scores, np.zeros(2000, int)), 0
    assert len(blocks) >= 3
    for last, block in blocks:
        labels = positive[start : last + 1]
        assert np.bincount(labels).min() == 25 > np.bincount(labels[:-1]).min()
        assert block.loss == pytest.approx(1 - roc_auc_score(labels, scores[start : last + 1]))
        assert block.noise == pytest.approx((1 / np.bincount(labels)).sum())
        assert (block.pairs, block.began, block.ended) == (len(labels), start, last)
        start = last + 1


@pytest.mark.parametrize("rate", [0.003, 0.3])
def test_batches_and_restarts_change_no_block(rate):
    rng = np.random.default_rng(1)
    stream = rng.random(30_000) < rate, rng.normal(size=30_000), rng.integers(3, size=30_000)
    whole = fill(*stream)
    assert whole
    assert fill(*stream, cuts=np.sort(rng.integers(30_000, size=500))) == whole


def test_scores_are_compared_within_their_version():
    positive, versions = np.tile([False, True], 25), np.repeat([1, 2], [24, 26])
    [(_, block)] = fill(positive, positive + 10.0 * versions, versions)
    assert block.loss == 0


def test_memory_is_bounded_while_one_class_stays_away():
    block, rows = OpenBlock(), np.arange(100_000)
    for _ in range(5):
        assert not list(block.fill(rows < 0, rows / len(rows), rows * 0, rows))
    assert len(encode(block)) < 40_000
    few = rows[:25]
    [(_, closed)] = block.fill(few >= 0, np.full(25, 0.8), few * 0, few)
    assert (closed.pairs, closed.loss) == (500_025, pytest.approx(0.2, abs=0.01))
