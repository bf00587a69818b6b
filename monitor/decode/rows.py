"""One row's values to an event. Each check starts with the usual case, which needs no call."""

from itertools import chain
from math import isfinite
from typing import Any

import numpy as np

from monitor.decode.values import (
    LONGEST_ID,
    LONGEST_NAME,
    Rejected,
    parse_class_scores,
    parse_id,
    parse_label,
    parse_name,
    parse_score,
    parse_segment,
    parse_time,
)
from monitor.engine.events import (
    DEFAULT_MODEL,
    NO_LABEL,
    Joined,
    JoinedRows,
    Label,
    Prediction,
    Reason,
)
from monitor.engine.settings import ModelRules, Settings
from monitor.stats.arrays import Floats

ABSENT = object()  # a label field that is not there, as against one that is empty
_FEWEST_FOR_ARRAYS = 64


class RowParser:
    """The arguments of its methods are a message's raw values."""

    def __init__(self, settings: Settings, has_time: bool, own_label_counts: bool = True) -> None:
        every_rules = (settings.default, *settings.models.values())
        self.segments = sorted({segment for rules in every_rules for segment in rules.segments})
        self._settings = settings
        self._has_time = has_time
        self._own_label_counts = own_label_counts
        self._segment_at = {segment: place for place, segment in enumerate(self.segments)}
        self._known = known = settings.known_labels
        self._spellings: dict[str | int, str] = {text: text for text in known}
        self._spellings |= {n: str(n) for n in range(-1, 100) if str(n) in known}

    def label(self, id: Any, label: Any, time: Any, model: Any) -> Label | None:
        if label is ABSENT:
            raise Rejected(Reason.NO_LABEL)
        if not (type(id) is str and 0 < len(id) <= LONGEST_ID and id.isascii()):
            id = parse_id(id)
            if not id:
                raise Rejected(Reason.BAD_ID)
        value = (type(label) in (int, str) and self._spellings.get(label)) or parse_label(label)
        if not value:
            return None
        model = "" if model is None else parse_name(model)
        if value not in (self._settings.rules(model).labels if model else self._known):
            raise Rejected(Reason.UNKNOWN_LABEL)
        return Label(parse_time(time) if self._has_time else time, id, value, model)

    def prediction(
        self, id: Any, label: Any, time: Any, model: Any, score: Any, version: Any, *others: Any
    ) -> Prediction:
        if not (type(id) is str and len(id) <= LONGEST_ID and id.isascii()):
            id = parse_id(id)
        if not (type(model) is str and 0 < len(model) <= LONGEST_NAME and model.isascii()):
            model = DEFAULT_MODEL if model is None else parse_name(model) or DEFAULT_MODEL
        if not (type(version) is str and len(version) <= LONGEST_NAME and version.isascii()):
            version = "" if version is None else parse_name(version)
        if self._has_time:
            time = parse_time(time)
        rules = self._settings.models.get(model, self._settings.default)
        if rules.classes:
            score = parse_class_scores(score, rules.labels)
        elif not (type(score) is float and isfinite(score)):
            score = parse_score(score)
        segments = self._segments(rules, others) if rules.segments else ()
        if id and not self._own_label_counts:
            label = ABSENT
        if id and rules.waits and label is ABSENT:
            return Prediction(time, id, score, model, version, segments)
        if label is ABSENT:
            raise Rejected(Reason.BAD_ID if rules.waits else Reason.NO_LABEL)
        value = (type(label) in (int, str) and self._spellings.get(label)) or parse_label(label)
        if rules.waits and not value:
            if not id:
                raise Rejected(Reason.BAD_ID)
            return Prediction(time, id, score, model, version, segments)
        if value and value not in rules.labels:
            raise Rejected(Reason.UNKNOWN_LABEL)
        return Joined(time, id, score, model, version, segments, value)

    def joined_rows(
        self, id: Any, label: Any, time: Any, model: Any, score: Any, version: Any, *others: Any
    ) -> JoinedRows | None:
        """A packed, already joined message as arrays, if its rows are all good and differ only
        in id, score and label. Otherwise None, and it is taken row by row."""
        if type(label) is not list or type(score) is not list or len(label) < _FEWEST_FOR_ARRAYS:
            return None
        if list in map(type, (time, model, version, *others)):
            return None
        try:
            # One row of each distinct label goes the usual way, and speaks for the rest.
            if len(set(map(type, label)) - {type(None)}) > 1:
                return None  # a set would take True for 1
            ids = id if type(id) is list else [id] * len(label)
            samples = {
                value: self.prediction(ids[0], value, time, model, score[0], version, *others)
                for value in set(label)
            }
            ids = _checked_ids(ids)
        except (Rejected, TypeError):
            return None
        first = next(iter(samples.values()))
        rules = self._settings.rules(first.model)
        scores = _score_columns(score, rules)
        joined = {value: row for value, row in samples.items() if isinstance(row, Joined)}
        if (
            scores is None
            or len(joined) < len(samples)
            or (self._settings.longest_wait and not _alike(ids))
        ):
            return None
        classes = {value: rules.labels.get(row.label, NO_LABEL) for value, row in joined.items()}
        labels = np.fromiter(map(classes.__getitem__, label), np.int16, len(label))
        return JoinedRows(
            first.time, ids, scores, labels, first.model, first.version, first.segments
        )

    def _segments(self, rules: ModelRules, values: tuple[Any, ...]) -> tuple[str, ...]:
        return tuple([parse_segment(values[self._segment_at[name]]) for name in rules.segments])


def _checked_ids(ids: list[Any]) -> list[str]:
    kinds = set(map(type, ids))
    if kinds == {type(None)}:
        return [""] * len(ids)
    if kinds == {str} and max(map(len, ids)) <= LONGEST_ID and "".join(ids).isascii():
        return ids
    return [parse_id(id) for id in ids]


def _alike(ids: list[str]) -> bool:
    """Whether a row waits can depend on its having an id."""
    return all(ids) or not any(ids)


def _score_columns(scores: list[Any], rules: ModelRules) -> Floats | None:
    width = len(scores[0]) if type(scores[0]) is list else 0
    if width and (set(map(type, scores)) != {list} or set(map(len, scores)) != {width}):
        return None
    numbers = list(chain.from_iterable(scores)) if width else scores
    if not set(map(type, numbers)) <= {float, int}:
        return None
    try:
        columns = np.fromiter(numbers, np.float64, len(numbers)).reshape(len(scores), -1)
    except OverflowError:
        return None
    return columns[:, -len(rules.targets) :] if np.isfinite(columns).all() else None
