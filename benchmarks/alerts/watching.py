"""Runs the monitor's own alert code over one stream of one version."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.alerts.streams import Pairs
from monitor.alerts.baseline import Policy
from monitor.alerts.blocks import Block, OpenBlock
from monitor.alerts.drop import AlertState
from monitor.alerts.watch import Watch
from monitor.engine.settings import ModelRules

TOLERANCE = ModelRules().tolerance
LEARNED = Policy(TOLERANCE, given=None, timed=False)
TIMED = LEARNED._replace(timed=True)
_BATCH = 50_000

Blocks = Iterable[tuple[int, Block]]  # each with the index of its last pair


class Episode(NamedTuple):
    fired: int  # the index of a pair
    began: int  # the estimated start, as a time
    resolved: int | None = None


def given(auc: float) -> Policy:
    return LEARNED._replace(given=auc)


def blocks_of(
    pairs: Pairs, step: int = 1, block: OpenBlock | None = None, first: int = 0
) -> Iterator[tuple[int, Block]]:
    """The blocks of pairs that come `step` microseconds apart, after `first` earlier pairs."""
    block = block or OpenBlock()
    for start in range(0, len(pairs.scores), _BATCH):
        positive, scores = (column[start : start + _BATCH] for column in pairs)
        times = (first + start + np.arange(len(scores))) * step
        for last, closed in block.fill(positive, scores, np.zeros_like(times), times):
            yield first + start + last, closed


def alarms(blocks: Blocks, policy: Policy) -> Iterator[int]:
    watch = Watch()
    for pair, block in blocks:
        if watch.observe(block, policy) and watch.test.state is AlertState.FIRING:
            yield pair


def episodes(blocks: Blocks, policy: Policy, watch: Watch | None = None) -> list[Episode]:
    watch, found = watch or Watch(), []
    for pair, block in blocks:
        if watch.observe(block, policy):
            if watch.test.state is AlertState.FIRING:
                found.append(Episode(pair, watch.test.cause.began))
            elif found:
                found[-1] = found[-1]._replace(resolved=pair)
    return found
