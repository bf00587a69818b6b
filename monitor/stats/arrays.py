"""Array types, and small operations on them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = NDArray[Any]  # a structured array


def steps(values: Ints, before: int) -> Ints:
    """`np.diff` with `prepend`, at a tenth of its cost for a few values."""
    found = values - before
    found[1:] = values[1:] - values[:-1]
    return found


def bins_of(values: Rows, edges: Rows) -> NDArray[np.uint8]:
    """How many of a few edges lie below each value.

    Comparing with all of them takes an eighth of the time of a search, whose branches are guesses.
    """
    is_below = np.less.outer(edges, np.ascontiguousarray(values))
    bins: NDArray[np.uint8] = np.add.reduce(is_below.view(np.uint8), dtype=np.uint8)
    return bins


def how_many(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def chosen(rows: Rows, mask: Mask) -> Rows:
    """The rows themselves if all are chosen. For packed rows, `compress` is the quick way."""
    return rows if np.count_nonzero(mask) == len(mask) else rows.compress(mask)


def grouped(codes: NDArray[np.signedinteger[Any]]) -> Iterator[tuple[int, Ints]]:
    """Each code, with the places at which it stands."""
    if not len(codes):
        return
    if not np.count_nonzero(codes != codes[0]):
        yield codes.item(0), np.arange(len(codes))
        return
    low, high = int(codes.min()), int(codes.max())
    # Small integers are sorted by radix.
    order = (codes - low).astype(np.min_scalar_type(high - low)).argsort(kind="stable")
    ordered = codes[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(codes)]
    for start, end in pairwise(edges):
        yield ordered.item(start), order[start:end]
