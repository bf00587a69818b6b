"""Finds the id: the paths whose values meet across the topics."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from monitor.commands.init import vocabulary
from monitor.commands.init.survey import Field, Survey
from monitor.decode.values import folded_id, plain_text

_NUMBERED_ROW = re.compile(r"(.+)([-_:#/.])\d{1,6}")
_PLAUSIBLE = 0.45  # of the best one's merit
_MOSTLY_UNIQUE = 0.8


class Link(NamedTuple):
    ours: Field  # of the predictions
    theirs: Field
    suffix: str | None  # This parts the label's id from the number of a request's row.
    merit: float


def links(predictions: list[Field], labels: Survey) -> list[Link]:
    """The plausible ones, the likeliest first. Copies of one id, as in a key, are given once."""
    ours = {field: {*map(folded_id, field.texts)} for field in predictions if _may_be_id(field)}
    found = [
        Link(field, theirs, suffix, _merit(field, theirs, len(ids & own)))
        for theirs in filter(_may_be_id, labels.fields)
        for suffix, ids in _spellings(theirs)
        for field, own in ours.items()
        if not ids.isdisjoint(own)
    ]
    found.sort(
        key=lambda link: (-link.merit, link.theirs.is_in_envelope + link.ours.is_in_envelope)
    )
    distinct: list[Link] = []
    for link in (link for link in found if link.merit >= _PLAUSIBLE * found[0].merit):
        if not any(_are_alike(link, other) for other in distinct):
            distinct.append(link)
    return distinct


def second_part(link: Link, predictions: Survey, labels: Survey) -> tuple[str, str] | None:
    """A field of both topics that tells the scorings of a recurring id apart, such as a month."""
    for ours in predictions.fields:
        for theirs in (each for each in labels.fields if each.name_words == ours.name_words):
            is_a_version = ours.words & (vocabulary.MODELS | vocabulary.VERSIONS)
            if tells_apart(ours, link.ours) and not is_a_version:
                own, other = _with(link.ours, ours), _with(link.theirs, theirs)
                if 2 * len(own & other) >= min(len(own), len(other)):
                    return ours.path, theirs.path
    return None


def tells_apart(part: Field, id: Field) -> bool:
    """The ids recur, but hardly with the same value of this field."""
    recurs = id.uniqueness < _MOSTLY_UNIQUE
    return recurs and len(_with(id, part)) >= _MOSTLY_UNIQUE * len(part.values)


def _with(id: Field, part: Field) -> set[tuple[str, str]]:
    return {*zip(map(plain_text, id.values), map(plain_text, part.values), strict=True)}


def _may_be_id(field: Field) -> bool:
    is_measure = any(re.fullmatch(r"-?\d+\.\d+(e-?\d+)?", text) for text in [*field.texts][:20])
    return len(field.texts) > 2 and not (field.is_category or field.is_time or is_measure)


def _spellings(field: Field) -> Iterator[tuple[str | None, set[str]]]:
    yield None, {*map(folded_id, field.texts)}
    rows = [*map(_NUMBERED_ROW.fullmatch, field.texts)]
    if rows[0] and all(rows):
        yield rows[0][2], {folded_id(row[1]) for row in rows if row}


def _merit(ours: Field, theirs: Field, shared: int) -> float:
    """Serial numbers meet by chance, unless their names agree. A user has several predictions."""
    are_serial = all(text.isdecimal() and len(text) < 10 for text in [*theirs.texts][:20])
    names_agree = ours.name_words == theirs.name_words or (ours.words & theirs.words) - {"id"}
    merit = shared * ours.uniqueness * (0.5 if are_serial and not names_agree else 1)
    if are_serial and ours.name_words == theirs.name_words == {"id"}:
        merit *= 0.95  # Each table may have a key of its own.
    merit *= 0.8 if ours.name_words & vocabulary.OWNERS else 1
    return merit * (1 if ours.is_in_envelope or "id" in ours.words | theirs.words else 0.9)


def _are_alike(first: Link, second: Link) -> bool:
    fields = (first.ours, second.ours), (first.theirs, second.theirs)
    return all(_texts(one) == _texts(other) for one, other in fields)


def _texts(field: Field) -> list[str]:
    return [plain_text(value) or repr(value) for value in field.values[:100]]
