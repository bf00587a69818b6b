"""Messages to events: single, packed, or in an array."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

from monitor.decode.fields import Fields, getter
from monitor.decode.json_text import parse_json
from monitor.decode.values import (
    Rejected,
    parse_class_scores,
    parse_id,
    parse_label,
    parse_name,
    parse_score,
    parse_segment,
    parse_time,
)
from monitor.engine.events import DEFAULT_MODEL, Event, Joined, Label, Prediction, Reason, Reject
from monitor.engine.settings import Settings

MOST_ROWS = 200_000
_ABSENT = object()


class _Columns:
    """Pulls a message's values out in the order of a row parser's arguments."""

    def __init__(self, fields: Fields, *others: str | tuple[str, ...]) -> None:
        self.has_time = fields.time is not None
        self.label = getter(fields.label or "label")
        self._id = getter(fields.id or "id")
        self._time = getter(fields.time or "time")
        self._others = [getter(path) for path in (fields.model or "model", *others)]

    def __call__(self, message: dict[str, Any], time: int) -> list[Any]:
        values = [
            self._id(message, None),
            self.label(message, _ABSENT),
            self._time(message, None) if self.has_time else time,
        ]
        for get in self._others:
            values.append(get(message, None))
        return values


class Decoder:
    """Decodes the messages of one source, which holds predictions, labels or both."""

    def __init__(
        self,
        settings: Settings,
        predictions: Fields | None,
        labels: Fields | None,
    ) -> None:
        self._settings = settings
        self._has_predictions, self._has_labels = predictions is not None, labels is not None
        fields = predictions or Fields()
        every_rules = (settings.default, *settings.models.values())
        segments = sorted({segment for rules in every_rules for segment in rules.segments})
        self._segment_at = {segment: place for place, segment in enumerate(segments)}
        self._score = getter(fields.score or "score")
        self._predictions = _Columns(
            fields, fields.score or "score", fields.version or "version", *segments
        )
        self._labels = _Columns(labels or Fields())
        # Where labels have a source of their own, a prediction's `label` is as likely to be the
        # predicted class, which would score a perfect AUC.
        self._own_label_counts = self._has_labels or fields.label is not None

    def from_json(self, text: bytes | None, time: int) -> list[Event]:
        if text is None:
            return [Reject(Reason.TOMBSTONE)]
        try:
            return self.from_value(parse_json(text), time)
        except Rejected as rejected:
            return [Reject(rejected.reason)]

    def from_value(self, value: Any, time: int) -> list[Event]:
        """`time` is the message's own, used unless the fields name one."""
        events: list[Event] = []
        if type(value) is not list:
            self._message(value, time, events)
        elif len(value) <= MOST_ROWS:
            for message in value:
                self._message(message, time, events)
                if len(events) > MOST_ROWS:
                    return [Reject(Reason.TOO_LARGE)]
        else:
            events.append(Reject(Reason.TOO_LARGE))
        return events

    def _message(self, message: Any, time: int, events: list[Event]) -> None:
        if type(message) is not dict:
            events.append(Reject(Reason.NOT_AN_EVENT))
            return
        parse: Callable[..., Event | None]
        if self._has_labels and (not self._has_predictions or self._is_label(message)):
            parse, values = self._label, self._labels(message, time)
        else:
            parse, values = self._prediction, self._predictions(message, time)
        lead = values[1] if values[0] is None else values[0]
        if type(lead) is not list:
            rows: Any = (values,)
        elif len(lead) > MOST_ROWS:
            rows = ()
            events.append(Reject(Reason.TOO_LARGE))
        elif any(type(value) is list and len(value) != len(lead) for value in values):
            rows = ()
            events.append(Reject(Reason.RAGGED))
        else:
            rows = zip(*(v if type(v) is list else repeat(v) for v in values), strict=False)
        for row in rows:
            try:
                if event := parse(*row):
                    events.append(event)
            except Rejected as rejected:
                events.append(Reject(rejected.reason))

    def _is_label(self, message: dict[str, Any]) -> bool:
        unscored = self._score(message, None) in (None, "")
        return unscored and self._labels.label(message, _ABSENT) is not _ABSENT

    def _label(self, id: Any, label: Any, time: Any, model: Any) -> Label | None:
        if label is _ABSENT:
            raise Rejected(Reason.NO_LABEL)
        id, value, model = parse_id(id), parse_label(label), parse_name(model)
        if not id:
            raise Rejected(Reason.BAD_ID)
        if not value:
            return None
        if value not in (
            self._settings.rules(model).labels if model else self._settings.known_labels
        ):
            raise Rejected(Reason.UNKNOWN_LABEL)
        return Label(parse_time(time) if self._labels.has_time else time, id, value, model)

    def _prediction(
        self, id: Any, label: Any, time: Any, model: Any, score: Any, version: Any, *others: Any
    ) -> Prediction:
        id = parse_id(id)
        model, version = parse_name(model) or DEFAULT_MODEL, parse_name(version)
        if self._predictions.has_time:
            time = parse_time(time)
        rules = self._settings.rules(model)
        score = parse_class_scores(score, rules.labels) if rules.classes else parse_score(score)
        segments: tuple[str, ...] = ()
        if rules.segments:
            segments = tuple(parse_segment(others[self._segment_at[s]]) for s in rules.segments)
        can_wait = id and rules.waits
        unread = label is _ABSENT or (can_wait and not self._own_label_counts)
        value = "" if unread else parse_label(label)
        if can_wait and not value:
            return Prediction(time, id, score, model, version, segments)
        if rules.waits and not value:
            raise Rejected(Reason.BAD_ID)
        if label is _ABSENT:
            raise Rejected(Reason.NO_LABEL)
        if value and value not in rules.labels:
            raise Rejected(Reason.UNKNOWN_LABEL)
        return Joined(time, id, score, model, version, segments, value)
