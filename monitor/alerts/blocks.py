"""Cuts a stream of pairs into the disjoint blocks that the drop test weighs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.stats.arrays import Floats, Ints, Mask, Rows
from monitor.stats.exact import doubled_wins

OF_EACH_CLASS = 25
_MOST_KEPT = 2048
_NOT_YET = 2**62
_CASE = np.dtype([("score", "<f8"), ("version", "<i8")])


class Block(NamedTuple):
    loss: float  # 1 - AUC
    noise: float  # 1/positives + 1/negatives, to which the loss's variance is proportional
    pairs: int
    began: int
    ended: int


class _Side(Struct):
    """One class of the open block, thinned evenly once it is large, which bounds its memory."""

    seen: int = 0
    kept: bytes = b""

    def extend(self, cases: Rows) -> None:
        before, stride = _stride(self.seen), _stride(self.seen + len(cases))
        if stride != before:
            self.kept = np.frombuffer(self.kept, _CASE)[:: stride // before].tobytes()
        self.kept += cases[-self.seen % stride :: stride].tobytes()
        self.seen += len(cases)

    def full_at(self, places: Ints) -> int:
        """Which of the coming cases' places brings this class to its number; -1 if it is there."""
        missing = OF_EACH_CLASS - self.seen
        if missing <= 0:
            return -1
        return int(places[missing - 1]) if missing <= len(places) else _NOT_YET

    def close(self, last_cases: Rows) -> Rows:
        if not self.seen and len(last_cases) <= _MOST_KEPT:
            return last_cases  # the whole block came in one batch, so nothing needs copying
        self.extend(last_cases)
        cases = np.frombuffer(self.kept, _CASE)
        self.seen, self.kept = 0, b""
        return cases


class OpenBlock(Struct):
    positives: _Side = field(default_factory=_Side)
    negatives: _Side = field(default_factory=_Side)
    began: int | None = None

    def fill(
        self, positive: Mask, scores: Floats, versions: Ints, times: Ints
    ) -> Iterator[tuple[int, Block]]:
        """Add pairs, and yield each block that closes with the index of its last pair."""
        cases = np.empty(len(scores), _CASE)
        cases["score"], cases["version"] = scores, versions
        high_at, low_at = np.flatnonzero(positive), np.flatnonzero(~positive)
        highs, lows = cases.take(high_at), cases.take(low_at)
        start = high = low = 0  # how many pairs, positives and negatives are used up
        while start < len(cases):
            began = int(times[start]) if self.began is None else self.began
            last = max(self.positives.full_at(high_at[high:]), self.negatives.full_at(low_at[low:]))
            if last == _NOT_YET:
                self.positives.extend(highs[high:])
                self.negatives.extend(lows[low:])
                self.began = began
                return
            high_end = int(high_at.searchsorted(last, "right"))
            low_end = last + 1 - high_end
            pairs = self.positives.seen + self.negatives.seen + last + 1 - start
            lost, weight = _compare(
                self.positives.close(highs[high:high_end]), self.negatives.close(lows[low:low_end])
            )
            start, high, low, self.began = last + 1, high_end, low_end, None
            if weight:
                yield last, Block(lost / weight, 1 / weight, pairs, began, int(times[last]))


def _stride(seen: int) -> int:
    return 1 << (max(seen - 1, 0) // _MOST_KEPT).bit_length()


def _compare(positives: Rows, negatives: Rows) -> tuple[float, float]:
    """Weighted loss and total weight, pair by pair within each version: scales may differ."""
    lost = weight = 0.0
    for version in sorted(set(positives["version"].tolist())):
        high = positives["score"][positives["version"] == version]
        low = negatives["score"][negatives["version"] == version]
        low.sort()
        pairs, size = len(high) * len(low), len(high) + len(low)
        lost += (pairs - sum(doubled_wins(high, low).tolist()) / 2) / size
        weight += pairs / size
    return lost, weight
