"""Format 1's alerts, which weighed the mean AUC of small blocks."""

from statistics import fmean, median
from typing import Any

import numpy as np

from monitor.drift.blocks import OpenBlock
from monitor.drift.detector import AlertState, Detector
from monitor.drift.drop import DropPolicy, DropTest, Pace, angle, auc_at, blocks_of
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Block, Chunk, Pyramid, S, pooled
from monitor.drift.score_drift import BINS, STEP, ScoreDrift, ScoreHistogram, ShiftPolicy
from monitor.drift.usual import FEWEST_BLOCKS, Baseline, Policy
from monitor.engine.storage import Changes, Store, decode, encode, fetch
from monitor.state.format_1.layouts import stored_pairs
from monitor.stats.arrays import Floats, Rows

Old = dict[str, Any]

_OLD_WARM_UP = 20  # blocks


def of_slice(store: Store, name: str, meaning: Old) -> Changes:
    stream = decode(fetch(store, name.encode()), Old)
    watches = stream.pop("watches")
    pairs = stored_pairs(store, name, len(watches), **stream["pairs"])
    policy = DropPolicy(meaning["tolerance"], None, timed=True)
    tests = [
        _drop_test(watch, pairs[~pairs["biased"]], column, bool(meaning["classes"]), policy)
        for column, watch in enumerate(watches)
    ]
    stream["blocks"] = [OpenBlock() for _ in tests]
    return {name.encode(): encode(stream), f"{name}/alerts".encode(): encode(tests)}


def _drop_test(old: Old, pairs: Rows, column: int, classes: bool, policy: DropPolicy) -> DropTest:
    """Today's test learns from the window's healthy pairs, and takes the old level and state."""
    was, detector = old["test"], Detector[Pool]()
    began, now = was["cause"]["began"], was["last_time"]
    firing = was["state"] == AlertState.FIRING
    if firing:
        pairs = pairs[pairs["time"] < began]
    positive = pairs["label"] == (column if classes else 1)
    versions = np.zeros(len(pairs), np.int64)
    closed = blocks_of(OpenBlock(), positive, pairs["score"][:, column], versions, pairs["time"])
    blocks = [block for _, block in closed]
    for block in blocks:
        _learn(detector, block, policy)
    count, loss, noise, _ = old["baseline"]["learned"]
    baseline = None
    if count >= _OLD_WARM_UP:
        baseline = Baseline(angle(1 - loss / count), count, old["baseline"]["complete"])
        # Where neighbouring rows are alike, the old level is not the pooled AUC.
        gap = _gap(blocks, policy) if len(blocks) >= _OLD_WARM_UP else 0.0
        if abs(gap) > policy.tolerated:
            baseline = Baseline(angle(auc_at(baseline.value) + gap), FEWEST_BLOCKS, False)
    if was["blocks"] and not blocks:  # a stand-in, so that it has limits by which to resolve
        level = baseline.value if baseline else angle(0.5)
        stand_in = Chunk(Pool({}), level, now, now, 0.065 / 12.5)
        _learn(detector, Block(stand_in, was["pairs"] // was["blocks"]), policy)
    # The limits are worked out when it is opened, with the settings then in force.
    detector.usual.baseline, detector.usual.drafts, detector.usual.limits = baseline, [], None
    detector.state = AlertState(was["state"])
    # The window's pairs have no versions, so no baseline is made of them.
    detector.pyramid = Pyramid()
    detector.usual.interrupt()
    if firing:
        count, loss, noise, _ = np.add(was["cause"]["run"], was["since_firing"]).tolist()
        since = Pool({}, 1 - loss / count, count * count / noise)
        detector.fire(Chunk(since, policy.measure(since), began, now), int(count))
    return DropTest(detector, Pace(blocks[0].chunk.began if blocks else now, now, len(blocks)))


def _gap(blocks: list[Block[Pool]], policy: DropPolicy) -> float:
    """The pooled AUC less the blocks' mean, by the median third, in case scores change scale."""
    size = len(blocks) // 3
    thirds = ([b.chunk for b in blocks[n * size : (n + 1) * size]] for n in range(3))
    return median(
        pooled(chunks, policy).measure()[0] - fmean(auc_at(chunk.value) for chunk in chunks)
        for chunks in thirds
    )


def of_scores(old: Old) -> ScoreDrift:
    drift = ScoreDrift(AlertState(old["state"]), old["since"], run=old["run"])
    spreads = old["spreads"]
    if not spreads:
        drift.steps = old["varied"] // STEP
        return drift

    def counts(key: str) -> Floats:
        padded = [np.pad(s[key], (0, BINS - len(s[key]))) for s in spreads]
        return np.concatenate(padded, dtype=np.float64)

    edges = [np.array(spread["edges"]) for spread in spreads]
    drift.spread, drift.steps = (
        ScoreHistogram(edges, counts("baseline"), old["began"]),
        len(spreads[0]["steps"]),
    )
    if drift.state is AlertState.FIRING:
        policy, recent, time = ShiftPolicy(drift.spread, True), counts("recent"), drift.since
        _learn(drift.detector, Block(Chunk(0 * recent, 0.3, time, time, 0.5 / STEP), STEP), policy)
        drift.detector.fire(Chunk(recent, policy.measure(recent), time, time), drift.steps)
    return drift


def _learn(detector: Detector[S], block: Block[S], policy: Policy[S]) -> None:
    closed = detector.pyramid.add(block.chunk, policy)
    detector.usual.learn(block, closed, detector.pyramid, policy)
