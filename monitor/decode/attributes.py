"""Finds the attributes that a model's paths and patterns name, and makes columns of them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from types import NoneType
from typing import Any

import numpy as np

from monitor.decode.fields import column
from monitor.decode.json_text import opened
from monitor.decode.packing import Cells, Packing, Record
from monitor.decode.paths import splits
from monitor.decode.values import LONGEST_NAME, as_text
from monitor.engine.attributes import OWN, Attributes, of_numbers, of_texts
from monitor.engine.batch import DEFAULT_MODEL, Names
from monitor.engine.settings import Settings, is_named, stem_of
from monitor.stats.arrays import grouped
from monitor.stats.attributes.bins import Values

TOO_LARGE = "(too large)"  # This stands for a list, or a text of over LONGEST_NAME characters.
EXACT_INTEGERS = 2**53
_NOTHING: Record = {}

RawColumn = tuple[str, list[Any]]


class AttributeReader:
    """`used` has the paths of the other fields, which no pattern takes."""

    def __init__(self, settings: Settings, used: Collection[str]) -> None:
        self._settings = settings
        self._used = {
            *used,
            *(root for path in used for root, rest in splits(path) if rest[0] == "["),
        }

    def read(
        self, records: Sequence[Record], packing: Packing, model: Names, own: dict[str, Values]
    ) -> Attributes:
        """`model` and the monitor's `own` columns have a value for each row."""
        lists: dict[tuple[str, ...], int] = {}

        def number_of(name: str) -> int:
            rules = self._settings.rules(name or DEFAULT_MODEL)
            return lists.setdefault(rules.attributes, len(lists))

        # Models with one setting may still have different features, unless it names each one.
        settings = model.map(number_of, np.int32)
        has_patterns = any(stem_of(path) != path for paths in lists for path in paths)
        parts, order = [], []
        for _, rows in grouped(model.codes if has_patterns else settings):
            places, own_packing, among = packing.part(rows)
            chosen = (
                records if len(places) == len(records) else [records[n] for n in places.tolist()]
            )
            columns = {
                name: Values(v.numbers[rows], v.codes[rows], v.texts) for name, v in own.items()
            }
            for name, raw in self._found(chosen, [*lists][settings[rows[0]]]).items():
                columns[name] = values_of(own_packing.cells(raw).only(among))
            parts.append(Attributes.of(columns, len(rows)))
            order.append(rows)
        if len(parts) < 2:
            return parts[0] if parts else Attributes.none(0)
        return Attributes.concat(parts)[np.concatenate(order).argsort()]

    def _found(self, records: Sequence[Record], paths: tuple[str, ...]) -> dict[str, list[Any]]:
        """One more than the limit is kept, so that the engine can tell that it was passed."""
        found: dict[str, list[Any]] = {}
        for path in paths:
            is_pattern = stem_of(path) != path
            columns = (
                self._below("", records, path)
                if is_pattern
                else self._at(path, column(path)(records), path)
            )
            for name, values in columns:
                if len(found) > self._settings.limits.attributes:
                    break
                found.setdefault(name, values)
        return found

    def _at(self, name: str, values: list[Any], path: str) -> Iterator[RawColumn]:
        """An object stands for all that is in it."""
        stem, kinds = stem_of(path), set(map(type, values))
        if stem.startswith(f"{name}.") and str in kinds:
            values = [*map(opened, values)]
            kinds = set(map(type, values))
        if dict in kinds:
            objects = (
                values if kinds == {dict} else [v if type(v) is dict else _NOTHING for v in values]
            )
            yield from self._below(f"{name}.", objects, path)
        elif is_named(name, (path,)):
            yield name, values

    def _below(self, prefix: str, objects: Sequence[Record], path: str) -> Iterator[RawColumn]:
        stem = stem_of(path)
        for key in sorted(set[str]().union(*objects), key=str):
            name = f"{prefix}{key}"
            is_near = name.startswith(stem) or stem.startswith(f"{name}.")
            is_envelope = name.startswith("@") and not stem.startswith("@")
            is_fit = as_text(name, LONGEST_NAME) and not name.startswith(OWN)
            if is_near and is_fit and not is_envelope and name not in self._used:
                yield from self._at(name, [*map(dict.get, objects, repeat(key))], path)


def values_of(cells: Cells) -> Values:
    """A number stays one if a float holds it exactly. Anything else is text."""
    values, kinds = cells.values, set(map(type, cells.values))
    if kinds <= {float, int, NoneType}:
        with suppress(OverflowError):
            numbers = np.array(values, np.float64)
            if not (np.abs(numbers) >= EXACT_INTEGERS).any():
                return of_numbers(numbers[cells.of_row])
    if kinds <= {str, bool, NoneType}:
        distinct = Names.of(values)
        return of_texts([*map(text_of, distinct.values)], distinct.codes[cells.of_row])
    numbers = np.array([value if _is_number(value) else None for value in values], np.float64)
    texts = of_texts(
        ["" if _is_number(value) else text_of(value) for value in values], cells.of_row
    )
    return texts._replace(numbers=numbers[cells.of_row])


def text_of(value: Any) -> str:
    if value is None or value != value:
        return ""
    if type(value) in (bool, float):
        return str(value).lower()
    text = as_text(value, LONGEST_NAME)
    return TOO_LARGE if text is None else text


def _is_number(value: Any) -> bool:
    if type(value) is float:
        return abs(value) < np.inf
    return type(value) is int and abs(value) < EXACT_INTEGERS
