"""Counted pairs on their way to the streams."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_64_intdigest

from monitor.stats.arrays import Ints, Rows

TOTAL = 0  # the group of every pair
NO_ID = xxh3_64_intdigest(b"")


def pair_dtype(columns: int) -> np.dtype[Any]:
    """`key` is 64 bits of the id: enough to find the rows that two versions both scored.

    `biased` marks a pair that was counted while labels were late or silent.
    """
    fields = [("time", "<i8"), ("key", "<u8"), ("label", "<i2"), ("biased", "?")]
    return np.dtype([*fields, ("score", "<f8", (columns,))])


class Pairs(NamedTuple):
    rows: Rows
    versions: Ints
    members: dict[int, Ints]  # for each group, the indices of its rows


class PairBuffer:
    def __init__(self, columns: int) -> None:
        self._dtype = pair_dtype(columns)
        self._chunks: list[Rows] = []
        self._codes: list[Ints] = []
        self._code_of: dict[tuple[int, ...], int] = {}  # a number for each set of groups

    def __bool__(self) -> bool:
        return bool(self._chunks)

    def add(
        self,
        times: ArrayLike,
        ids: Sequence[str],
        labels: ArrayLike,
        scores: ArrayLike,
        groups: Sequence[tuple[int, ...]],
    ) -> None:
        """Add the rows that have a label. One time, or one set of groups, may stand for all."""
        rows = np.empty(len(ids), self._dtype)
        rows["time"], rows["label"] = times, labels
        rows["score"] = np.reshape(scores, rows["score"].shape)
        keys = map(xxh3_64_intdigest, map(str.encode, ids))
        rows["key"] = np.fromiter(keys, np.uint64, len(ids)) if any(ids) else NO_ID
        code_of = self._code_of
        for distinct in dict.fromkeys(groups):
            code_of.setdefault(distinct, len(code_of))
        codes = np.broadcast_to(np.fromiter(map(code_of.__getitem__, groups), np.int64), len(ids))
        if (labelled := rows["label"] >= 0).any():
            self._chunks.append(rows if labelled.all() else rows[labelled])
            self._codes.append(codes[labelled])
        elif not self._chunks:
            code_of.clear()

    def take(self) -> Pairs:
        rows, codes = np.concatenate(self._chunks), np.concatenate(self._codes)
        codes_with: dict[int, list[int]] = defaultdict(list)
        for groups, code in self._code_of.items():
            for group in filter(None, groups):
                codes_with[group].append(code)
        members = {TOTAL: np.arange(len(rows))}
        for group, own in codes_with.items():
            belongs = np.zeros(len(self._code_of), bool)
            belongs[own] = True
            if len(indices := np.flatnonzero(belongs[codes])):
                members[group] = indices
        versions = np.array([groups[0] for groups in self._code_of], np.int64)[codes]
        self._chunks, self._codes, self._code_of = [], [], {}
        return Pairs(rows, versions, members)
