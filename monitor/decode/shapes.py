"""Shapes that decode without a reject, and yet may not mean what they are read as.

No single message can show these, so they are judged from a sample, by `replay` and `check`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from monitor.decode.fields import column
from monitor.decode.json_text import opened
from monitor.decode.scores import by_name, class_of, is_one_hot
from monitor.engine.settings import POSITIVE, ModelRules
from monitor.stats.arrays import Floats

_FEWEST_RECORDS = 4
_WIDEST = 20  # One row may have so many labels. More are taken for a batch.
_FEWEST_SCORES = 8
_FEWEST_NEAR_TIES = 10
_NEAR_TIE = 0.8  # In a near tie, the second score is at least this share of the first.
_SENTINELS = {0, -1, -9, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 10))}


class RecordSample:
    """Some records of one feed, in which to look for lists that are likely to be misread."""

    def __init__(self, records: Sequence[Any], id: str, score: str, label: str) -> None:
        self._records, self._score, self._label = records, score, label
        found = [[*map(opened, column(path)(records))] for path in (id, score, label)]
        rows = [row for row in zip(*found, strict=True) if row[1] is not None]
        self._ids, self._scores, self._labels = ([row[n] for row in rows] for n in range(3))

    @property
    def is_one_hot_pair(self) -> bool:
        """Whether each record is one row of a softmax over two classes."""
        return self._width == 2 and all(
            is_one_hot(label) and abs(sum(score) - 1) < 0.002
            for score, label in zip(self._scores, self._labels, strict=True)
        )

    def doubts(self, rules: ModelRules) -> Iterator[str]:
        width = self._width
        if width and not rules.classes:
            shape, remedy = "multi-label", "pick one class"
            if all(map(is_one_hot, self._labels)):
                shape, remedy = "one-hot", "name its classes, or pick one class"
            yield (
                f"The labels look {shape}: each record has {width} scores, {width} labels and no"
                f" array of ids, and so counts as {width} packed rows. If it is one row,"
                f" {remedy} with paths such as {self._score}[1] and {self._label}[1]."
            )
        if self._order_varies(rules):
            yield (
                f"{self._score} goes by position, but the list is not in the order of the classes,"
                " which varies from row to row. Give the list itself as the score, and name the"
                " positive class or all the classes."
            )
        if self._is_best_first():
            yield (
                f"The scores in {self._score} are always in falling order, as if each list were"
                " sorted best first, and so not in the order of the classes. Write the scores in"
                " one order of the classes, or by their names."
            )

    @property
    def _width(self) -> int:
        """The length that all scores and labels share, or 0 if there is none or ids explain it."""
        arrays = (*self._scores, *self._labels)
        if len(self._scores) < _FEWEST_RECORDS or list in map(type, self._ids):
            return 0
        if {*map(type, arrays)} != {list} or len({*map(len, arrays)}) > 1:
            return 0
        width = len(arrays[0])
        is_flat = all(type(number) in (int, float) for row in self._scores for number in row)
        return width if is_flat and 1 < width <= _WIDEST else 0

    def _order_varies(self, rules: ModelRules) -> bool:
        if not (path := re.fullmatch(r"(.+)\[(\*|-?\d+)\]\.(\w+)", self._score)):
            return False
        if self._label.startswith(path[1]) or list in map(type, (*self._ids, *self._labels)):
            return False  # The list is of rows.
        lists = map(opened, column(path[1])(self._records))
        orders = {tuple(by_name(entries, path[3])) for entries in lists} - {()}
        known = {class_of(name, rules) for order in orders for name in order}
        by_names = path[2] == "*" and POSITIVE in known and min(map(len, orders)) > 1
        return len(orders) > 1 and not by_names

    def _is_best_first(self) -> bool:
        """Lists also fall when the first class always wins. But then few come near a tie, and a
        list of the classes' names beside them keeps one order."""
        if list in map(type, (*self._ids, *self._labels)) or "[*]." in self._score:
            return False  # The lists are of rows, or their entries have names.
        path = re.sub(r"\[-?\d+\]$", "", self._score)
        lists = [own for own in map(opened, column(path)(self._records)) if own is not None]
        if len(lists) < _FEWEST_SCORES or not all(map(_is_falling, lists)):
            return False
        near_ties = {own[0] for own in lists if own[0] > own[1] >= _NEAR_TIE * own[0]}
        return len(near_ties) >= _FEWEST_NEAR_TIES or self._names_vary(path, len(lists[0]))

    def _names_vary(self, path: str, width: int) -> bool:
        """Whether a field beside this one always lists the same names, in several orders."""
        parent = path.rpartition(".")[0]
        holders = map(opened, column(parent)(self._records)) if parent else self._records
        orders: dict[str, set[tuple[str, ...]]] = {}
        for holder in (holder for holder in holders if type(holder) is dict):
            for key, value in holder.items():
                if type(value) is list and [*map(type, value)] == [str] * width:
                    orders.setdefault(key, set()).add(tuple(value))
        return any(len(seen) > len({*map(frozenset, seen)}) == 1 for seen in orders.values())


def _is_falling(scores: Any) -> bool:
    if type(scores) is not list or len(scores) < 2 or {*map(type, scores)} - {int, float}:
        return False
    return scores == sorted(scores, reverse=True)


def score_doubts(scores: Floats) -> Iterator[str]:
    """The scores are those of one model with two classes."""
    if len(scores) < _FEWEST_SCORES:
        return
    least, greatest = scores.min(), scores.max()
    if 0.5 <= least < greatest <= 1:
        yield (
            "Every score is 0.5 or more, as if it were the confidence of the predicted class."
            " An AUC needs the score of the positive class, whichever class was predicted."
        )
    if (least, greatest) == (0, 1) and not np.any((scores > 0) & (scores < 1)):
        yield (
            "Every score is 0 or 1, as if it were the predicted class, and so the AUC is that of"
            " one threshold. Give the probability or score that the class was decided by."
        )
    if (least < 0 or greatest > 1) and {least, greatest} & _SENTINELS:
        yield from _sentinel_doubts(scores)


def _sentinel_doubts(scores: Floats) -> Iterator[str]:
    """A sentinel is a customary number that recurs, far outside the range of the true scores."""
    is_suspect = np.isin(scores, [*_SENTINELS])
    others = np.unique(scores[~is_suspect])
    if len(others) < _FEWEST_SCORES:
        return
    # Few scores may show only a small part of their range.
    margin = (others[-1] - others[0]) * max(0.5, 40 / len(others))
    for value, count in zip(*np.unique(scores[is_suspect], return_counts=True), strict=True):
        is_far = not others[0] - margin <= value <= others[-1] + margin
        # Beside probabilities that are all high or all low, 0 is only another probability.
        if is_far and count > 1 and not (value == 0 and others[-1] <= 1):
            yield (
                f"The score {value:.0f} ({count:,} of them) may stand for no score, since the"
                f" others run from {others[0]:g} to {others[-1]:g}. If so, leave those rows out."
            )


def label_doubts(spellings: dict[str, int], rules: ModelRules) -> Iterator[str]:
    """`spellings` has how often each label was seen."""
    if (
        all(text in spellings and text in rules.labels for text in ("0", "-1"))
        and not rules.classes
    ):
        yield (
            f"The labels have both 0 and -1, and the {spellings['-1']:,} of -1 count as negative."
            " If one of them means no label, name the positive and the negative class."
        )
    unknown = spellings.keys() - rules.labels.keys() - rules.pending
    if soft := sum(spellings[text] for text in unknown if re.fullmatch(r"0?[.,]\d+", text)):
        yield (
            f"Labels between 0 and 1 ({soft:,} of them) are left out, and the AUC of the clear"
            " cases alone is too high. Round soft labels to 0 and 1 first."
        )
