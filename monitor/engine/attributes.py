"""The attributes of some rows: values that travel with a prediction, and make no series."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from monitor.stats.arrays import Floats, Ints, Mask, grouped
from monitor.stats.attributes.bins import Values

Codes = NDArray[np.int32]

# The monitor's own columns travel in the same way. No attribute's name begins with a space.
OWN = " "
ID, GROUP, TIME, CLUSTER, SEGMENT = " id", " group", " time", " cluster", " segment "


class Attributes(Struct, eq=False):
    """A table of cells, and each row's place in it. Choosing rows copies no cells.

    Models have different attributes, so each line of the table has a layout that names its cells.
    Equal texts may have different codes, since most tables are only passed on, and few ids recur.
    """

    places: Codes  # -1 for a row that has none
    layout: Codes
    layouts: list[tuple[str, ...]]
    numbers: Floats  # NaN where a cell has no number
    codes: Codes  # into the texts; 0 where a cell has no text
    texts: list[str]

    @classmethod
    def none(cls, rows: int) -> "Attributes":
        cells = np.empty((0, 0)), np.empty((0, 0), np.int32)
        return cls(np.full(rows, -1, np.int32), np.empty(0, np.int32), [], *cells, [""])

    @classmethod
    def of(cls, columns: Mapping[str, Values], rows: int) -> "Attributes":
        if not columns:
            return cls.none(rows)
        numbers, codes = np.empty((len(columns), rows)), np.empty((len(columns), rows), np.int32)
        texts, starts = [""], dict[int, int]()
        for place, values in enumerate(columns.values()):
            if id(values.texts) not in starts:  # Columns of one table share their texts.
                starts[id(values.texts)] = len(texts) - 1
                texts += values.texts[1:]
            numbers[place] = values.numbers
            codes[place] = values.codes + starts[id(values.texts)] * (values.codes > 0)
        lines = np.arange(rows, dtype=np.int32), np.zeros(rows, np.int32)
        return cls(*lines, [tuple(columns)], numbers.T.copy(), codes.T.copy(), texts)

    @classmethod
    def concat(cls, parts: Sequence["Attributes"]) -> "Attributes":
        """The new table has only the cells and the texts that the rows need."""
        places = np.concatenate([np.empty(0, np.int32), *(part.places for part in parts)])
        lines = np.count_nonzero(places >= 0)
        places[places >= 0] = np.arange(lines)
        shape = lines, max((part.numbers.shape[1] for part in parts), default=0)
        layout, numbers = np.empty(lines, np.int32), np.full(shape, np.nan)
        codes, start = np.zeros(shape, np.int32), 0
        layouts, texts = dict[tuple[str, ...], int](), [""]
        for part in parts:
            own = part.places[part.places >= 0]
            among, width = slice(start, start + len(own)), slice(part.numbers.shape[1])
            renumbered = [layouts.setdefault(names, len(layouts)) for names in part.layouts]
            layout[among] = np.array(renumbered, np.int32)[part.layout.take(own)]
            numbers[among, width] = part.numbers.take(own, axis=0)
            codes[among, width] = _moved(part.codes.take(own, axis=0), part.texts, texts)
            start = among.stop
        return cls(places, layout, [*layouts], numbers, codes, texts)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice | Ints | Mask) -> "Attributes":
        return replace(self, places=self.places[rows])

    def compact(self) -> "Attributes":
        return Attributes.concat([self])

    def with_distinct_texts(self) -> "Attributes":
        """Rows can then be compared by their codes."""
        distinct = of_texts(self.texts)
        return replace(self, codes=distinct.codes.take(self.codes), texts=distinct.texts)

    @property
    def names(self) -> list[str]:
        """Those that any of the rows has, in the order of their layouts."""
        used = np.flatnonzero(np.bincount(self.layout[self.places[self.places >= 0]]))
        return [*dict.fromkeys(name for n in used.tolist() for name in self.layouts[n])]

    def columns(self, names: Iterable[str]) -> dict[str, Values]:
        """A row that lacks an attribute has no value for it."""
        place_of = {name: place for place, name in enumerate(dict.fromkeys(names))}
        shape = len(place_of), len(self)
        numbers, codes = np.full(shape, np.nan), np.zeros(shape, np.int32)
        rows = np.flatnonzero(self.places >= 0)
        for number, own in grouped(self.layout[self.places[rows]]):
            lines, among = (
                self.places[rows[own]],
                slice(None) if len(own) == len(self) else rows[own],
            )
            cells = self.numbers.take(lines, axis=0), self.codes.take(lines, axis=0)
            for cell, name in enumerate(self.layouts[number]):
                if name in place_of:
                    numbers[place_of[name], among] = cells[0][:, cell]
                    codes[place_of[name], among] = cells[1][:, cell]
        return {name: Values(numbers[n], codes[n], self.texts) for name, n in place_of.items()}


def of_numbers(numbers: Floats | Ints) -> Values:
    return Values(numbers.astype(np.float64, copy=False), np.zeros(len(numbers), np.int32), [""])


def of_texts(texts: Sequence[str], codes: Codes | Ints | slice = slice(None)) -> Values:
    """The texts at these places. An empty one is no value."""
    code_of = {text: code for code, text in enumerate(dict.fromkeys(["", *texts]))}
    own = np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts))[codes]
    return Values(np.full(len(own), np.nan), own, [*code_of])


def of_ids(ids: Iterable[str], codes: Codes | Ints | slice = slice(None)) -> Values:
    """The ids at these places, each with a code of its own even if it is empty or recurs."""
    texts = ["", *ids]
    own = np.arange(1, len(texts), dtype=np.int32)[codes]
    return Values(np.full(len(own), np.nan), own, texts)


def _moved(codes: Codes, source: list[str], target: list[str]) -> Codes:
    """Append the texts that these codes stand for to another list, and give their places in it."""
    is_used = np.zeros(len(source), bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used[1:]) + 1
    places = np.zeros(len(source), np.int32)
    places[used] = len(target) + np.arange(len(used))
    target += map(source.__getitem__, used.tolist())
    return places.take(codes)
