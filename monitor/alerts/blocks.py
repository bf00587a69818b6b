"""Cuts a stream of pairs into the disjoint blocks that the drop test weighs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.stats.arrays import Floats, Ints, Mask, Rows
from monitor.stats.exact import doubled_wins

OF_EACH_CLASS = 25
_MOST_KEPT = 2048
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

    def take(self) -> Rows:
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
        sides = [
            (self.positives, np.flatnonzero(positive), cases[positive]),
            (self.negatives, np.flatnonzero(~positive), cases[~positive]),
        ]
        start, taken = 0, [0, 0]
        while start < len(cases):
            if self.began is None:
                self.began = int(times[start])
            last = start
            for (side, indices, _), used in zip(sides, taken, strict=True):
                if side.seen < OF_EACH_CLASS:
                    needed = used + OF_EACH_CLASS - side.seen - 1
                    last = max(last, int(indices[needed]) if needed < len(indices) else len(cases))
            for n, (side, indices, of_class) in enumerate(sides):
                upto = int(indices.searchsorted(last, "right"))
                side.extend(of_class[taken[n] : upto])
                taken[n] = upto
            if last < len(cases):
                pairs = self.positives.seen + self.negatives.seen
                lost, weight = _compare(self.positives.take(), self.negatives.take())
                if weight:
                    yield (
                        last,
                        Block(lost / weight, 1 / weight, pairs, self.began, int(times[last])),
                    )
                self.began = None
            start = last + 1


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
        lost += (pairs - int(doubled_wins(high, low).sum()) / 2) / size
        weight += pairs / size
    return lost, weight
