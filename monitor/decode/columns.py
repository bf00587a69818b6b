"""Raw values to typed columns. `values` says what each spelling means; a column that holds only
the usual types is converted whole. Where a value can be bad, a mask of the bad rows comes too."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import md5
from itertools import chain
from operator import attrgetter
from types import NoneType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.decode.json_text import unwrapped
from monitor.decode.packing import Cells
from monitor.decode.scores import comparable, parse_scores
from monitor.decode.values import (
    EPOCH_UNITS,
    ID_SEPARATOR,
    LONGEST_ID,
    UUID_LENGTH,
    Rejected,
    folded_id,
    parse_group,
    parse_id,
    parse_label,
    parse_number,
    parse_time,
)
from monitor.engine.batch import ASSUMED, DEFAULT_MODEL, UNSTATED, Keys, Names, Reason, keys_of
from monitor.engine.settings import ModelRules, Settings
from monitor.stats.arrays import Floats, Ints, Mask
from monitor.timespan import DAY, EPOCH, SECOND

ABSENT = object()  # This marks a field that is not there, as against one that is empty.
# Plain spellings have no padding, so no model knows these two.
NO_FIELD, UNREADABLE = " absent", " unreadable"
LONGEST_DELAY = 10**10  # seconds
# A value of these types equals no value of another type.
_UNMISTAKABLE: set[type] = {str, NoneType, object}

Groups = NDArray[np.uint64]
T = TypeVar("T")


def id_column(cells: Cells, keys: Callable[[list[str]], Keys] = keys_of) -> tuple[Keys, Mask]:
    texts, bad = _id_texts(cells.values)
    return keys(texts)[cells.of_row], bad[cells.of_row]


def composite_ids(parts: Sequence[Cells]) -> Cells:
    """Each row's parts as one text. A row that lacks any of them has no id."""
    texts, faults = [], []
    for cells in parts:
        own, bad = _id_texts(cells.values)
        texts.append(Cells(own, cells.of_row).for_each_row())
        faults.append(bad[cells.of_row])
    ids: list[Any] = [
        ID_SEPARATOR.join(row) if all(row) else "" for row in zip(*texts, strict=True)
    ]
    for row in np.flatnonzero(np.any(faults, axis=0)):
        ids[row] = Reason.BAD_ID  # A reason is not plain text, so the id is rejected.
    return Cells(ids, slice(None))


def _id_texts(values: list[Any]) -> tuple[list[str], Mask]:
    kinds = set(map(type, values))
    if kinds == {int} and max(map(int.bit_length, values)) <= LONGEST_ID:
        values, kinds = [*map(str, values)], {str}
    if kinds != {str}:
        return _each(parse_id, values, "")
    longest, whole = max(map(len, values)), "".join(values)
    if longest > LONGEST_ID or not whole.isascii():
        return _each(parse_id, values, "")
    if longest >= UUID_LENGTH and whole != whole.lower():
        values = [*map(folded_id, values)]
    return values, np.zeros(len(values), bool)


def group_column(cells: Cells) -> Groups:
    """Hash groups with MD5, which DuckDB has too, since a file's must match a topic's."""
    distinct, codes = _distinct(cells)
    digests = (
        md5(text.encode(), usedforsecurity=False).digest()[:8] if text else bytes(8)
        for text in map(parse_group, distinct)
    )
    groups: Groups = np.frombuffer(b"".join(digests), "<u8")[codes]
    return groups


def number_column(cells: Cells) -> Floats:
    """A cell that holds no number gives NaN."""
    if set(map(type, cells.values)) <= {float, int, NoneType}:
        with suppress(OverflowError):
            return np.array(cells.values, np.float64)[cells.of_row]
    return np.array(_each(parse_number, cells.values, np.nan)[0], np.float64)[cells.of_row]


def name_column(cells: Cells, parse: Callable[[Any], str]) -> tuple[Names, Mask]:
    distinct, codes = _distinct(cells)
    texts, bad = _each(parse, distinct, "")
    return Names.of(texts)[codes], bad[codes]


def label_column(cells: Cells) -> Names:
    distinct, codes = _distinct(cells)
    return Names.of(_each(_label, distinct, UNREADABLE)[0])[codes]


def _label(value: Any) -> str:
    if value is ABSENT:
        return NO_FIELD
    return parse_label(unwrapped(value) if type(value) is list else value)


def time_column(cells: Cells) -> tuple[Ints, Mask]:
    values, kinds = cells.values, set(map(type, cells.values))
    if kinds == {str} and {text[4:5] for text in values} == {"-"}:
        with suppress(ValueError, TypeError):  # Some are odd, or only some have a zone.
            times = _iso_times(values)[cells.of_row]
            return times, np.zeros(len(times), bool)
    if kinds == {int} and min(values) >= 0 and max(values) < 1 << 63:
        numbers = np.array(values, np.int64)[cells.of_row]
        coarse = [(bound, nanos // 1000) for bound, nanos in EPOCH_UNITS if nanos >= 1000]
        times = np.select(
            [numbers < bound for bound, _ in coarse],
            [numbers * micros for _, micros in coarse],
            numbers // 1000,
        )
        return times, np.zeros(len(times), bool)
    distinct, codes = _distinct(cells)
    parsed, bad = _each(parse_time, distinct, 0)
    return np.array(parsed, np.int64)[codes], bad[codes]


def _iso_times(texts: list[str]) -> Ints:
    moments = [*map(datetime.fromisoformat, texts)]
    epoch = EPOCH if moments[0].tzinfo else EPOCH.replace(tzinfo=None)
    since = [moment - epoch for moment in moments]
    days, seconds, micros = (
        np.fromiter(map(attrgetter(part), since), np.int64, len(since))
        for part in ("days", "seconds", "microseconds")
    )
    return days * DAY + seconds * SECOND + micros


def delay_column(cells: Cells) -> Ints:
    """From seconds to microseconds. Null is ASSUMED, and anything else but a number UNSTATED."""
    values = cells.values
    seconds = number_column(Cells(values, slice(None)))
    readable = np.abs(seconds) < LONGEST_DELAY
    micros = (np.where(readable, seconds, 0).clip(0) * SECOND).round().astype(np.int64)
    delays: Ints = np.where(readable, micros, UNSTATED)
    delays[[value is None for value in values]] = ASSUMED
    return delays[cells.of_row]


def score_column(cells: Cells, model: Names, settings: Settings) -> tuple[Floats, Mask]:
    """A bad score is NaN. The mask shows the rows that have classes where their model has none."""
    values = cells.for_each_row()
    by_classes: dict[tuple[str, ...], tuple[int, ModelRules]] = {}

    def group(name: str) -> int:
        rules = settings.rules(name or DEFAULT_MODEL)
        return by_classes.setdefault(rules.classes, (len(by_classes), rules))[0]

    groups = model.map(group, np.int32)
    scores = np.full((len(values), max([1, *map(len, by_classes)])), np.nan)
    needs_classes = np.zeros(len(values), bool)
    for number, rules in by_classes.values():
        rows = np.flatnonzero(groups == number)
        own = values if len(rows) == len(values) else [values[row] for row in rows.tolist()]
        scores[rows, : len(rules.targets)], needs_classes[rows] = _scores(own, rules)
    return scores, needs_classes


def _scores(values: list[Any], rules: ModelRules) -> tuple[Floats, Mask]:
    width, needs_classes = len(rules.targets), np.zeros(len(values), bool)
    numbers, kinds, lengths = values, set(map(type, values)), {1}
    if kinds == {list}:
        numbers, lengths = [*chain.from_iterable(values)], set(map(len, values))
        kinds = set(map(type, numbers))
    if kinds <= {float, int} and lengths in ({width}, {len(rules.class_names)}):
        with suppress(OverflowError):
            table = np.array(numbers, np.float64).reshape(len(values), *lengths)
            if (np.abs(table) < 1e300).all():  # Beyond lie NaN, infinity and absurd integers.
                return comparable(table)[:, -width:], needs_classes
    table = np.full((len(values), len(rules.class_names)), np.nan)
    alone = np.zeros(len(values), bool)
    for row, value in enumerate(values):
        try:
            table[row] = parsed = parse_scores(value, rules)
            alone[row] = len(parsed) == 1
        except Rejected as rejected:
            needs_classes[row] = rejected.reason is Reason.NEEDS_CLASSES
    return np.where(alone[:, None], table, comparable(table))[:, -width:], needs_classes


def _distinct(cells: Cells) -> tuple[list[Any], Ints]:
    """The values that need parsing, and each row's place among them."""
    values = cells.values
    alike = bool(values) and values.count(values[0]) == len(values)
    kinds = {str} if alike and type(values[0]) in _UNMISTAKABLE else set(map(type, values))
    # A dict cannot hold arrays, and would take True, 1 and 1.0 for one value.
    if kinds - _UNMISTAKABLE not in (set(), {int}, {float}, {bool}):
        return values, np.arange(len(values))[cells.of_row]
    if alike:
        return values[:1], np.zeros(len(values), np.int64)[cells.of_row]
    if kinds == {int}:
        with suppress(ValueError):  # Labels are mostly small numbers, which are their own codes.
            small = np.frombuffer(bytes(values), np.uint8)
            is_used = np.bincount(small) > 0
            return np.flatnonzero(is_used).tolist(), (is_used.cumsum() - 1)[small[cells.of_row]]
    names = Names.of(values)
    return names.values, names.codes[cells.of_row].astype(np.int64)


def _each(parse: Callable[[Any], T], values: list[Any], instead: T) -> tuple[list[T], Mask]:
    parsed, bad = [], np.zeros(len(values), bool)
    for value in values:
        try:
            parsed.append(parse(value))
        except Rejected:
            bad[len(parsed)] = True
            parsed.append(instead)
    return parsed, bad
