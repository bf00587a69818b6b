"""Finds the `where` that picks one kind of message out of a topic."""

from typing import Any

from monitor.commands.init import vocabulary
from monitor.commands.init.survey import Survey
from monitor.decode.fields import matcher

_MOST_CONDITIONS, _MOST_VALUES = 4, 5
_ROW_CHANGES = ["c", "u", "r"]  # Debezium's, whether or not the sample has all three

Filter = dict[str, Any]


def filter_for(own: Survey, others: Survey) -> Filter:
    """It names only kinds of message and absent fields, which later traffic will not outgrow."""
    conditions: list[Filter] = []
    for field in own.fields:
        if field.path == "op" and field.texts.keys() <= {*_ROW_CHANGES}:
            conditions.append({"op": _ROW_CHANGES})
        elif field.name_words & vocabulary.KINDS and 0 < len(field.texts) <= _MOST_VALUES:
            conditions.append({field.path: one_or_all([*field.texts])})
        elif field.name_words == {"shape"}:
            width = own[f"{field.path}[1]"]
            conditions.append({width.path: 2 if "2" in width.texts else [1, None]})
    conditions += [{field.path: None} for field in others.fields]
    fitting = [each for each in conditions if all(map(matcher(each), own.records))]
    where: Filter = {}
    left = others.records
    for _ in range(_MOST_CONDITIONS):
        best = min(fitting, key=lambda each: sum(map(matcher(each), left)), default={})
        passed = [*filter(matcher(best), left)]
        if len(passed) < len(left):
            where, left = where | best, passed
    return where


def one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
