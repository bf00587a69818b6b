"""Finds what a topic says of the outcome: a label, a kind of event, or just that it came."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from monitor.commands.init import vocabulary
from monitor.commands.init.survey import Field, Survey
from monitor.decode.values import parse_label
from monitor.engine.settings import USUAL_LABELS


class Outcome(NamedTuple):
    labels: list[Field]  # the likeliest first; none if each message is a positive
    only: tuple[Field, list[str]] | None = None  # the values that make a message a positive
    passed_over: Sequence[Field] = ()  # flags that seem only to describe a positive event


def outcome_in(survey: Survey, classes: Collection[str], used: Collection[str]) -> Outcome:
    """`classes` are those that the scores name."""
    fields = [field for field in survey.fields if field.is_category and field.path not in used]
    if labels := plausible_labels(fields, classes, 1):
        ids = (field for field in survey.fields if "id" in field.name_words)
        is_an_event = any(is_positive(word) for field in ids for word in field.name_words)
        if is_an_event and all(map(is_a_mere_flag, labels)):
            return Outcome([], passed_over=labels)  # such as is_mobile beside click_id
        return Outcome(labels)
    for field in fields:
        positive = [text for text in field.texts if len(text) > 1 and is_positive(text)]
        if 0 < len(positive) < len(field.texts):
            return Outcome([], (field, positive))
    return Outcome([])


def plausible_labels(fields: list[Field], classes: Collection[str], least: float) -> list[Field]:
    merits = {field: _merit(field, {*map(parse_label, classes)}) for field in fields}
    best = max(merits.values(), default=0)
    found = [field for field, merit in merits.items() if merit >= max(best - 0.5, least)]
    return sorted(found, key=lambda field: -merits[field])


def is_a_mere_flag(field: Field) -> bool:
    """It says yes or no, and its name does not say that this is of the outcome."""
    words = field.name_words - vocabulary.FLAGS
    is_named = words & (vocabulary.LABELS | vocabulary.LIKE_LABELS) or any(map(is_positive, words))
    return not is_named and all(parse_label(text) in USUAL_LABELS for text in field.texts)


def is_positive(text: str) -> bool:
    return bool(vocabulary.POSITIVE.match(parse_label(text)))


def is_negative(text: str) -> bool:
    return bool(vocabulary.NEGATIVE.match(parse_label(text)))


def is_pending(text: str) -> bool:
    return bool(vocabulary.PENDING.match(parse_label(text)))


def _merit(field: Field, classes: set[str]) -> float:
    words = field.name_words
    if words & (vocabulary.VERSIONS | vocabulary.MODELS | vocabulary.PREDICTED):
        return 0
    texts = {parse_label(text) for text in field.texts if not is_pending(text)}
    is_known = all(t in USUAL_LABELS or is_positive(t) or is_negative(t) for t in texts)
    by_values = 3 if texts and texts <= classes else 1.0 * (is_known and len(texts) > 1)
    if words & vocabulary.LABELS:
        return by_values + 2
    if words & vocabulary.LIKE_LABELS or any(map(is_positive, words)):
        return by_values + (len(texts) > 1 and not words & vocabulary.KINDS)
    return by_values
