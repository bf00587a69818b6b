"""A model's predictions as packed rows, the form in which they wait, are counted and are stored."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from monitor.engine.batch import name_hash
from monitor.engine.settings import ModelRules
from monitor.stats.arrays import Floats, Ints, Mask, Rows
from monitor.timespan import NEVER

NO_LABEL = -1
NO_ID = name_hash("")
_WAITS_A_CASE = 3
# Its size is odd, so that the width of a stored row shows whether it has this.
_TAIL = [("number", "<i8"), ("delay", "<i8"), ("is_carried", "?")]
TOTAL = 0  # the slice of every pair; among a row's slices, none


class SliceKey(NamedTuple):
    """What the number of a slice stands for. Both are empty for the total."""

    version: str = ""
    segment: str = ""


@cache
def pair_dtype(columns: int, long: bool = False) -> np.dtype[Any]:
    """What windows keep. `key` is half of the id's: enough to find what two versions both scored.

    `biased` marks a pair that was counted while its label could not be trusted. Only the `long`
    form has a weight and a group.
    """
    fields = [("time", "<i8"), ("key", "<u8"), ("label", "<i2"), ("biased", "?")]
    more = [("weight", "<f8"), ("group", "<u8")] if long else []
    return np.dtype([*fields, ("score", "<f8", (columns,)), *more])


def row_dtype(columns: int, segments: int, numbered: bool = False) -> np.dtype[Any]:
    """A pair, and after it what is needed only until it is counted.

    `seen` is the watermark at which it entered the join: its time, unless it came late. `slices`
    has its version's and its segments'. That is last, so that stored rows can be widened. `origin`
    says where its label came from, and how long that took.

    A `numbered` row ends in its place among the carried attributes, and its label's exact delay.
    """
    more = [("origin", "i1"), ("key_2", "<u8"), ("seen", "<i8"), ("slices", "<i4", (1 + segments,))]
    return np.dtype([*pair_dtype(columns, long=True).descr, *more, *(_TAIL if numbered else [])])


def pairs_of(rows: Rows, long: bool) -> Rows:
    """From rows, or from pairs of either form."""
    pair = pair_dtype(rows["score"].shape[1], long)
    if rows.itemsize < pair.itemsize:
        pairs = widened(rows.tobytes(), len(rows), pair).copy()
        pairs["weight"] = 1
        return pairs
    return np.ascontiguousarray(_bytes(rows)[:, : pair.itemsize]).view(pair)[:, 0]


def oriented(rows: Rows, rules: ModelRules) -> Rows:
    """With scores that are higher for the positive class. Negation is exact, and 1 - x is not."""
    if not rules.higher_is_negative:
        return rows
    rows = copied(rows)
    rows["score"] *= -1
    return rows


def chances_of(scores: Floats, rules: ModelRules) -> Floats:
    """Oriented scores as chances of the positive class, if they were probabilities at all."""
    return 1 + scores if rules.higher_is_negative else scores


def ids_of(pairs: Rows) -> Rows:
    """A hash of each pair's id, or 0 if it has none."""
    return np.where(pairs["key"] == NO_ID, 0, pairs["key"])


def clusters_of(pairs: Rows, rules: ModelRules) -> Rows | None:
    """What makes pairs alike: their groups, or else their ids where every scoring counts."""
    if rules.grouped:
        return np.ascontiguousarray(pairs["group"])
    return ids_of(pairs) if rules.counts_each else None


def cases_of(pairs: Rows, rules: ModelRules) -> Rows | None:
    """Where every scoring counts, a hash that the pairs of one id share for a few waits.

    Beyond that the id's outcomes are separate events, as the failures of one machine are.
    """
    if not rules.counts_each:
        return None
    ids, span = ids_of(pairs), (_WAITS_A_CASE * rules.longest_wait) or NEVER
    periods = (pairs["time"] + (ids % np.uint64(span)).astype(np.int64)) // span
    cases: Rows = ids * (2 * periods + 1).astype(np.uint64)
    return cases


def versions_of(rows: Rows) -> Ints:
    """The number of each row's version, which is stored with a minus sign in a shadow's row."""
    versions: Ints = np.abs(rows["slices"][:, 0])
    return versions


def are_served(rows: Rows) -> Mask:
    served: Mask = rows["slices"][:, 0] >= 0
    return served


def with_shadows(rows: Rows, is_shadow: Mask) -> Rows:
    """Marks the rows that count only for their own version. One without a version goes."""
    if not is_shadow.any():
        return rows
    versions = versions_of(rows)
    rows["slices"][is_shadow] = 0
    rows["slices"][is_shadow, 0] = -versions[is_shadow]
    return rows[~is_shadow | (versions > 0)]


def widened(stored: bytes, count: int, dtype: np.dtype[Any]) -> Rows:
    """Rows that may have been stored with fewer fields. The others are zero."""
    if len(stored) == count * dtype.itemsize:
        return np.frombuffer(stored, dtype)
    rows, old = np.zeros(count, dtype), np.frombuffer(stored, np.uint8).reshape(count, -1)
    if "number" in (dtype.names or ()) and (dtype.itemsize - old.shape[1]) % 2 == 0:
        tail = np.dtype(_TAIL).itemsize
        _bytes(rows)[:, -tail:], old = old[:, -tail:], old[:, :-tail]
    _bytes(rows)[:, : old.shape[1]] = old
    return rows


def concat(parts: list[Rows]) -> Rows:
    """As bytes, since numpy would go field by field."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def copied(rows: Rows) -> Rows:
    """As bytes, for the same reason as `concat`."""
    return _bytes(rows).copy().view(rows.dtype)[:, 0]


def _bytes(rows: Rows) -> Rows:
    return rows.view(np.uint8).reshape(len(rows), rows.itemsize)
