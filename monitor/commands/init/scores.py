"""Finds the score by its name and its form. How well it ranks is never looked at."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from monitor.commands.init import vocabulary
from monitor.commands.init.survey import Field, Survey
from monitor.decode.json_text import opened, unwrapped
from monitor.decode.scores import by_name
from monitor.decode.values import Rejected, parse_number

_SAMPLES = 300
_ROUNDING = 0.02
SURE = 2.0  # A score of this merit has both a fitting name and a fitting form.


class Score(NamedTuple):
    path: str
    merit: float
    fits: list[bool]  # for each record
    names: tuple[str, ...]  # of the classes, if it has a score for each by name
    width: int  # how many classes it has scores for, or 1
    is_points: bool


def scores_in(survey: Survey) -> list[Score]:
    """The plausible ones, the likeliest first. A part of one is no score of its own."""
    found = [score for field in survey.fields for score in _readings(field, survey)]
    wholes = tuple(f"{s.path}{mark}" for s in found if s.names for mark in ".[")
    found = [score for score in found if score.merit > 0 and not score.path.startswith(wholes)]
    found.sort(key=lambda score: -score.merit)
    return [score for score in found if score.merit >= found[0].merit - 1]


def _readings(field: Field, survey: Survey) -> Iterator[Score]:
    stem, _, name = field.path.rpartition(".")
    shapes = survey[f"{stem}.shape"].values if name == "data" else []
    if not any(type(shape) is list for shape in shapes):
        yield from _reading(field, [value is not None for value in field.values])
        return
    # A tensor may come flat, and then only its shape tells rows from classes.
    widths = [[*shape, 1, 1][1] if type(shape) is list else 0 for shape in shapes]
    for width, step in ((2, "[1::2]"), (1, "[::1]")):
        yield from _reading(survey[field.path + step], [each == width for each in widths])


def _reading(field: Field, fits: list[bool]) -> Iterator[Score]:
    places = [place for place, is_fit in enumerate(fits) if is_fit]
    values = [opened(field.values[place]) for place in places[:: len(places) // _SAMPLES + 1]]
    rows = [row for value in values for row in _rows(value)]
    good = [row for row in rows if row and not any(map(math.isnan, row.values()))]
    numbers = {number for row in good for number in row.values()}
    if 2 * len(good) <= len(rows) or len(numbers) < 3 or field.is_in_envelope or field.is_time:
        return
    [(keys, _)] = Counter(tuple(sorted(row, key=str)) for row in good).most_common(1)
    are_shares = len(keys) > 1 and all(abs(sum(row.values()) - 1) < _ROUNDING for row in good)
    if not are_shares and (len(keys) > 2 or type(keys[0]) is str):
        return  # Two numbers in a list may still be logits.
    are_chances = min(numbers) >= 0 and max(numbers) <= 1
    are_whole = all(number.is_integer() for number in numbers)
    merit = _by_name(field) + are_chances + are_shares - 0.5 * are_whole
    names = tuple(key for key in keys if type(key) is str)
    yield Score(field.path, merit, fits, names, len(keys), are_whole)


def _by_name(field: Field) -> float:
    if field.name_words & vocabulary.NO_SCORES or field.words & vocabulary.INPUTS:
        return -2
    if field.name_words & vocabulary.SCORES:
        return 2 + (len(field.name_words) == 1) / 2
    return 1.5 if field.words & (vocabulary.SCORES | vocabulary.LIKE_SCORES) else 0


def _rows(value: Any) -> list[dict[str | int, float]]:
    """Each row's scores, by the name or the place of their class."""
    named = by_name(unwrapped(value)) or value
    if type(named) is dict:
        return [{key: _number(item) for key, item in named.items()}]
    if type(value) is not list:
        return [{0: _number(value)}]
    if list in map(type, value):
        return [dict(enumerate(map(_number, row))) for row in value if type(row) is list]
    numbers = [*map(_number, value)]
    is_one_row = len(numbers) > 1 and abs(sum(numbers) - 1) < _ROUNDING / 4
    return [dict(enumerate(numbers))] if is_one_row else [{0: number} for number in numbers]


def _number(value: Any) -> float:
    try:
        return parse_number(value)
    except Rejected:
        return math.nan
