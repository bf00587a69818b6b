"""Every path into some records, with the values that it leads to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from monitor.decode.fields import column
from monitor.decode.json_text import opened
from monitor.decode.packing import Record
from monitor.decode.paths import HEADERS, is_plain
from monitor.decode.values import LONGEST_ID, plain_text

_FOR_PATHS, _MOST_PATHS, _DEEPEST = 500, 500, 8
_FEW_VALUES = 30
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ].*|1[5-9]\d{8}(\d{3}){0,3}(\.\d+)?")
_NUMBERS_IN_CSV = re.compile(r"[^\n]*,\s*[-+.\de]+\s*|[-+.\de]+\s+")


class Field:
    def __init__(self, path: str, records: Sequence[Record]) -> None:
        self.path, self._records = path, records
        names = re.sub(r"\[.*?\]", "", path.removeprefix(f"{HEADERS}.")).split(".")
        self.name_words, self.words = words_of(names[-1]), words_of(" ".join(names))

    @cached_property
    def values(self) -> list[Any]:
        """One for each record, or None."""
        return column(self.path)(self._records)

    @cached_property
    def texts(self) -> Counter[str]:
        """How often each text, number or boolean occurs, alone or in a list."""
        every = (each for v in self.values for each in (v if type(v) is list else [v]))
        texts = Counter(plain_text(value, LONGEST_ID) for value in every)
        del texts[""]
        return texts

    @property
    def is_category(self) -> bool:
        return 0 < len(self.texts) <= min(_FEW_VALUES, max(self.texts.total() // 3, 2))

    @property
    def uniqueness(self) -> float:
        return len(self.texts) / max(self.texts.total(), 1)

    @cached_property
    def is_time(self) -> bool:
        """A long number may be an id, and then its name says so."""
        firsts = [*self.texts][:20]
        return bool(firsts) and all(map(_TIME.fullmatch, firsts)) and "id" not in self.name_words

    @property
    def is_in_envelope(self) -> bool:
        return self.path.startswith("@")


class Survey:
    """`fields` are in the order of the messages. A row's old image in a change is left out."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        some = records[:: len(records) // _FOR_PATHS + 1]
        paths = [path for path in _paths("", some, 0) if not path.startswith("before.")]
        self.fields = [Field(path, records) for path in paths[:_MOST_PATHS]]

    def __getitem__(self, path: str) -> Field:
        known = (field for field in self.fields if field.path == path)
        return next(known, None) or Field(path, self.records)

    def split(self, chosen: Iterable[bool]) -> tuple["Survey", "Survey"]:
        marked = [*zip(self.records, chosen, strict=True)]
        others = [record for record, is_chosen in marked if not is_chosen]
        own = Survey([record for record, is_chosen in marked if is_chosen]) if others else self
        return own, Survey(others)


def words_of(name: str) -> frozenset[str]:
    """
    >>> sorted(words_of("pCvr_scores"))
    ['cvr', 'p', 'score']
    """
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)
    return frozenset(re.sub(r"(?<=\w[^su])s$", "", word.lower()) for word in words)


def _paths(path: str, values: Sequence[Any], depth: int) -> Iterator[str]:
    """Objects and lists are paths too, since scores come in both."""
    if path:
        yield path
    if depth == _DEEPEST:
        return
    values = [*map(opened, values)]
    objects = [value for value in values if type(value) is dict]
    for key in [*dict.fromkeys(key for each in objects for key in each)][:_MOST_PATHS]:
        if type(key) is str and key and (is_plain(key) or path in ("", HEADERS)):
            inner = [each[key] for each in objects if key in each]
            yield from _paths(f"{path}.{key}" if path else key, inner, depth + 1)
    lists = [value for value in values if type(value) is list and dict in map(type, value)]
    if lists:
        step = "[0]" if max(map(len, lists)) == 1 else "[*]"
        inside = _paths(path + step, [item for each in lists for item in each], depth + 1)
        yield from (each for each in inside if each != f"{path}[*]")
    if any(type(value) is str and _NUMBERS_IN_CSV.fullmatch(value[-200:]) for value in values[:20]):
        yield f"{path}[-1]"
