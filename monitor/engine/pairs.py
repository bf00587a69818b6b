"""Counted pairs on their way to the streams."""

from collections import defaultdict
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from monitor.engine.events import Score
from monitor.stats.arrays import Ints, Rows

TOTAL = 0  # the group of every pair


def pair_dtype(columns: int) -> np.dtype[Any]:
    return np.dtype(
        [("time", "<i8"), ("key", "<u8"), ("label", "<i2"), ("score", "<f8", (columns,))]
    )


def id_key(id: str) -> int:
    """64 bits of an id, enough to find the rows that two versions both scored."""
    return int.from_bytes(blake2b(id.encode(), digest_size=8).digest(), "little")


class Pairs(NamedTuple):
    rows: Rows
    versions: Ints
    members: dict[int, Ints]  # for each group, the indices of its rows


class PairBuffer:
    def __init__(self, columns: int) -> None:
        self._dtype = pair_dtype(columns)
        self._rows: list[tuple[int, int, int, Score]] = []
        self._groups: list[tuple[int, ...]] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, time: int, id: str, label: int, score: Score, groups: tuple[int, ...]) -> None:
        self._rows.append((time, id_key(id) if id and groups[0] else 0, label, score))
        self._groups.append(groups)

    def take(self) -> Pairs:
        members: dict[int, list[int]] = defaultdict(list)
        for index, groups in enumerate(self._groups):
            for group in groups:
                if group:
                    members[group].append(index)
        pairs = Pairs(
            np.array(self._rows, self._dtype),
            np.array([groups[0] for groups in self._groups], np.int64),
            {TOTAL: np.arange(len(self)), **{g: np.array(at) for g, at in members.items()}},
        )
        self._rows, self._groups = [], []
        return pairs
