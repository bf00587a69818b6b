"""An attribute's values in bins, and the conditions that runs of those bins stand for.

A missing value is a value, and numbers are cut at the earlier rows' quantiles. A text gets a bin
only if many rows share it. It is not put into words if it has an @, or if the attribute's values
are mostly rare, since it may then be a busy user's id or address.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Floats, Ints, Mask

FEWEST_ROWS = 50  # that a value or a condition must have
_LEAST_SHARE = 0.01  # of the earlier or the later rows, for a value to be common
_QUANTILES = [0.002, *np.arange(1, 20) / 20, 0.998]
_AMOUNT = re.compile(r"[$€£]?(-?(?:[1-9]\d{0,2}(?:[,.\s]\d{3})+|\d+))(?:[.,](\d\d?))?\s?[$€£]?")
_MISSING, _RARE = 0, 1
_MOST_GROUPS = 5  # of texts, and of numbers, in a summary


class Values(NamedTuple):
    """One attribute of some rows. A row has a number, a text or neither."""

    numbers: Floats  # NaN for none
    codes: NDArray[np.int32]  # into the texts, of which the first is empty
    texts: list[str]


class Condition(NamedTuple):
    """A run of bins, with both its ends."""

    first: int
    last: int


class Bins:
    """The bins are those of no value, of the rare texts, of each common text, and of the ranges."""

    def __init__(self, name: str, values: Values, weights: Floats, is_earlier: Mask) -> None:
        # Each sample weighs the same, so that a value of the later rows alone can be common.
        shares = weights / np.where(is_earlier, weights @ is_earlier, weights @ ~is_earlier)
        values = _with_numbers_read(values, shares)
        self.name, self._numbers = name, values.numbers
        has_text, has_number = values.codes > 0, ~np.isnan(values.numbers)
        common, is_category = _common(values.codes[has_text], shares[has_text])
        self._texts = [
            text if is_category and "@" not in text else _hidden(rank)
            for rank, text in enumerate((values.texts[code] for code in common.tolist()), 1)
        ]
        self._first_range = _RARE + 1 + len(self._texts)
        of_code = np.full(len(values.texts), _RARE)
        of_code[0], of_code[common] = _MISSING, range(2, self._first_range)
        self.of_row: Ints = of_code[values.codes]
        numbers = values.numbers[has_number]
        self._edges = _edges(numbers, shares[has_number], is_earlier[has_number])
        self.of_row[has_number] = self._first_range + self._edges.searchsorted(numbers, "right")
        self.count = self._first_range + (len(self._edges) + 1 if len(numbers) else 0)
        firsts, lasts = np.triu_indices(self.count - self._first_range)
        singles = [_MISSING, *range(_RARE + 1, self._first_range)]
        self._firsts = np.append(singles, firsts + self._first_range)
        self._lasts = np.append(singles, lasts + self._first_range)

    @property
    def conditions(self) -> int:
        return len(self._firsts)

    def condition(self, number: int) -> Condition:
        return Condition(self._firsts.item(number), self._lasts.item(number))

    def sums(self, terms: Floats, rows: slice = slice(None)) -> Floats:
        """For each condition, the sum of the terms of those rows that meet it."""
        running = np.append(0, np.bincount(self.of_row[rows], terms, self.count).cumsum())
        sums: Floats = running[self._lasts + 1] - running[self._firsts]
        return sums

    def meets(self, condition: Condition) -> Mask:
        return (condition.first <= self.of_row) & (self.of_row <= condition.last)

    def where(self, condition: Condition) -> str:
        """Such as `os=android`, `age is missing` or `500 <= distance < 1000`."""
        if condition.first == _MISSING:
            return f"{self.name} is missing"
        if (value := self._sole_value(condition)) is not None:
            return f"{self.name}={value}"
        low, high = self._bounds(condition)
        if low and high:
            return f"{low[1]} {low[0].replace('>', '<')} {self.name} {' '.join(high)}"
        return f"{self.name} {' '.join(low or high or ['is a number'])}"

    def label(self, condition: Condition) -> str:
        """The same without the attribute's name."""
        if condition.first == _MISSING:
            return "missing"
        if (value := self._sole_value(condition)) is not None:
            return value
        return " and ".join(" ".join(end) for end in self._bounds(condition) if end) or "a number"

    def groups(self, named: Condition) -> Iterator[tuple[str, Mask]]:
        """A few labelled groups of rows that hold all of them. The named condition is one."""
        rows = np.bincount(self.of_row, minlength=self.count)
        texts = sorted(range(_RARE + 1, self._first_range), key=lambda n: -rows[n])
        shown = [n for place, n in enumerate(texts) if place < _MOST_GROUPS or n == named.first]
        ranges = rows[self._first_range :].cumsum()
        even = ranges.searchsorted(np.linspace(0, ranges[-1:].sum(), _MOST_GROUPS + 1)[1:-1])
        cuts = {n for n in (even + self._first_range + 1).tolist() if not named[0] < n <= named[1]}
        cuts |= {self._first_range, self.count, named.first, named.last + 1}
        ends = sorted(cut for cut in cuts if self._first_range <= cut <= self.count)
        conditions = [Condition(first, end - 1) for first, end in pairwise(ends)]
        for condition in (*conditions, *(Condition(n, n) for n in (*shown, _MISSING))):
            yield self.label(condition), self.meets(condition)
        others = [_RARE, *(n for n in texts if n not in shown)]
        yield "other values", np.isin(self.of_row, others)

    def _sole_value(self, condition: Condition) -> str | None:
        if condition.first < self._first_range:
            return self._texts[condition.first - _RARE - 1]
        numbers = self._numbers[self.meets(condition)]
        is_one = len(numbers) >= FEWEST_ROWS and numbers.min() == numbers.max()
        return _plain(numbers.item(0)) if is_one else None

    def _bounds(self, condition: Condition) -> tuple[tuple[str, str] | None, ...]:
        """A comparison and a number for each end that leaves some rows out."""
        first, last = condition
        is_lowest = not np.any((self._first_range <= self.of_row) & (self.of_row < first))
        is_highest = not np.any(self.of_row > last)
        return (
            None
            if is_lowest
            else _bound(self._edges.item(first - self._first_range - 1), ">=", ">"),
            None if is_highest else _bound(self._edges.item(last - self._first_range), "<", "<="),
        )


def _common(values: NDArray[Any], shares: Floats) -> tuple[NDArray[Any], bool]:
    """The values that many rows share, the commonest first, and whether most rows have one."""
    distinct, places, rows = np.unique(values, return_inverse=True, return_counts=True)
    sums = np.bincount(places, shares, len(distinct))
    is_common = (rows >= FEWEST_ROWS) & (sums >= _LEAST_SHARE)
    order = np.argsort(-sums[is_common], kind="stable")
    return distinct[is_common][order], bool(sums @ is_common >= sums.sum() / 2)


def _hidden(rank: int) -> str:
    return "(its most common value)" if rank == 1 else f"(its common value no. {rank})"


def _with_numbers_read(values: Values, shares: Floats) -> Values:
    """Amounts are often sent as text, which shows in that they are all rare and all numbers."""
    has_text = values.codes > 0
    if _common(values.codes[has_text], shares[has_text])[1]:
        return values
    used, numbers = np.unique(values.codes[has_text]), np.zeros(len(values.texts))
    try:
        numbers[used] = [_amount(values.texts[code]) for code in used.tolist()]
    except ValueError:
        return values
    is_read = has_text & np.isfinite(numbers[values.codes])
    numbers = np.where(is_read, numbers[values.codes], values.numbers)
    return Values(numbers, np.where(is_read, 0, values.codes), values.texts)


def _amount(text: str) -> float:
    """
    >>> [_amount(text) for text in ("1.032", "$1,032.93", "1.032,93 €", "-7,5")]
    [1.032, 1032.93, 1032.93, -7.5]
    """
    try:
        return float(text)
    except ValueError:
        if not (parts := _AMOUNT.fullmatch(text)):
            raise
    return float(re.sub(r"[,.\s]", "", parts[1]) + f".{parts[2] or 0}")


def _edges(numbers: Floats, shares: Floats, is_earlier: Mask) -> Floats:
    """Each begins a bin. A common number has a bin of its own."""
    if not len(numbers):
        return np.empty(0)
    common, is_category = _common(numbers, shares)
    # Among rare numbers, a short one that is common is a default and a long one an id.
    common = np.array([n for n in common.tolist() if is_category or float(f"{n:.4g}") == n])
    basis = is_earlier if np.count_nonzero(is_earlier) >= FEWEST_ROWS else np.ones_like(is_earlier)
    quantiles = np.quantile(
        numbers[basis], _QUANTILES, method="inverted_cdf", weights=shares[basis]
    )
    cuts = np.unique([*_rounded(np.unique(quantiles)), *common, *np.nextafter(common, math.inf)])
    # Of several edges with no row between them, the last is kept.
    below = np.sort(numbers).searchsorted(cuts)
    return cuts[(below > 0) & (np.diff(below, append=len(numbers)) > 0)]


def _rounded(quantiles: Floats) -> Iterator[float]:
    """To the digits that tell each from its neighbours, so that none gives a row's value away."""
    gaps = np.diff(quantiles).tolist()
    sides = [math.inf, *gaps], [*gaps, math.inf]
    for quantile, *around in zip(quantiles.tolist(), *sides, strict=True):
        if min(around) < math.inf:
            yield round(quantile, -math.floor(math.log10(min(around))))


def _bound(edge: float, at: str, after: str) -> tuple[str, str]:
    """An edge that is just after a common number is told by that number."""
    before = math.nextafter(edge, -math.inf)
    return (after, _plain(before)) if len(repr(before)) < len(repr(edge)) else (at, _plain(edge))


def _plain(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")
