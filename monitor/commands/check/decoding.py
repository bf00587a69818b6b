"""How one topic's messages decode."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from monitor.commands.check.remarks import (
    Level,
    Remark,
    counted,
    error,
    fact,
    portion,
    quoted,
    span,
    warning,
)
from monitor.commands.check.shapes import Shapes
from monitor.config.run_config import Topic
from monitor.decode.advice import ADVICE
from monitor.decode.decoder import Message, Unavailable
from monitor.decode.fields import getter
from monitor.decode.values import Rejected
from monitor.engine.batch import Batch, Feed, Kind, Reason
from monitor.sources.kafka.poll import Partition
from monitor.stats.arrays import Ints, grouped
from monitor.timespan import iso

_EXAMPLES_A_KIND = 3
_MOST_FIELDS = 20
_YEAR_9000 = 221_845_392_000_000_000
_KINDS = {Kind.PREDICTION: "prediction", Kind.JOINED: "joined pair", Kind.LABEL: "label"}
_KINDS |= {Kind.LATE: "late label"}
_TYPES = {str: "text", int: "number", float: "number", bool: "boolean", type(None): "null"}


class Decoding:
    """Counts what one topic's messages decode to, with examples of rows and of rejects."""

    def __init__(self, topic: Topic) -> None:
        self.messages = 0
        self._topic = topic
        self._empty = 0
        self._rows: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._rejects: Counter[Reason] = Counter()
        self._advice: dict[Reason, str] = {}
        self._first_reject: dict[Reason, str] = {}
        self._shapes = Shapes(topic.decoder)
        self._ungrouped = 0

    def note(
        self, partition: Partition, messages: Sequence[Message], batch: Batch, rows: Ints
    ) -> None:
        """`rows` says how many rows of the batch each message gave."""
        self.messages += len(messages)
        self._empty += int((rows == 0).sum())
        message_of = np.arange(len(messages)).repeat(rows)
        self._shapes.note([*map(self._first_record, messages[: self._shapes.room])], batch)
        if batch.group is not None:
            self._ungrouped += int(((batch.group == 0) & (batch.kind <= Kind.JOINED)).sum())
        rejects = np.flatnonzero(batch.kind == Kind.REJECT)
        for code, places in grouped(batch.label.codes[rejects]):
            reason, message = (
                Reason(batch.label.values[code]),
                messages[message_of[rejects[places[0]]]],
            )
            self._rejects[reason] += len(places)
            if reason not in self._first_reject:
                content = self._content(message, reason)
                self._first_reject[reason] = _place(partition, message) + content
                wrapped = self._shapes.wrapped(self._first_record(message), reason)
                self._advice[reason] = wrapped or ADVICE[reason]
        for kind, name in _KINDS.items():
            places = np.flatnonzero(batch.kind == kind)
            self._rows += Counter({name: len(places)})
            examples = self._examples.setdefault(name, [])
            firsts = places[np.diff(message_of[places], prepend=-1) > 0]  # one of each message
            for row in firsts[: _EXAMPLES_A_KIND - len(examples)]:
                message, count = messages[message_of[row]], rows[message_of[row]]
                values = _values(batch[row : row + 1], self._topic.decoder.ids([message]))
                packed = f" (one of {count:,} rows)" if count > 1 else ""
                examples.append(f"{_place(partition, message)}: {name} {values}{packed}")

    @property
    def predictions_a_message(self) -> float:
        rows = self._rows[_KINDS[Kind.PREDICTION]] + self._rows[_KINDS[Kind.JOINED]]
        return rows / max(self.messages, 1)

    def remarks(self) -> Iterator[Remark]:
        decoded, rejected = self._rows.total(), self._rejects.total()
        if decoded:
            yield fact(f"decoded: {', '.join(counted(n, kind) for kind, n in self._rows.items())}")
        yield from (fact(f"  {line}") for lines in self._examples.values() for line in lines)
        filtered = any(selection.where for selection in self._topic.decoder.selections)
        if self._empty:
            why = "by `where`, or " if filtered else ""
            why += "for an empty label or list"
            yield fact(f"skipped {why}: {portion(self._empty, self.messages, 'message')}")
        for reason, count in self._rejects.most_common():
            share = portion(count, decoded + rejected, "row")
            yield warning(f"rejected as {reason}: {share}; {self._advice[reason]}")
            yield fact(f"  for example {self._first_reject[reason]}")
        if self._ungrouped:
            share = portion(self._ungrouped, decoded - self._rows["label"], "prediction")
            yield warning(f"no group: {share}; compare `fields.group` with the messages")
        yield from self._shapes.remarks()
        yield from self._failures(decoded, rejected)

    def _first_record(self, message: Message) -> Any:
        with suppress(Rejected, Unavailable):
            value = message.value and self._topic.decoder.parse(message.value, message.headers)
            return value[0] if type(value) is list and value else value

    def _failures(self, decoded: int, rejected: int) -> Iterator[Remark]:
        of_predictions = Feed.PREDICTIONS in self._topic.feeds
        if rejected and not decoded:
            yield error("nothing decodes; compare `fields` with the messages")
        elif self.messages and not decoded:
            # The labels that a filter looks for may just be rare.
            level = Level.ERROR if of_predictions else Level.WARNING
            yield Remark(level, "every sampled message is skipped")
        elif rejected and of_predictions and decoded == self._rows["label"]:
            yield error("labels decode, but no prediction does")
        elif self._rejects[Reason.UNKNOWN_LABEL] and decoded == self._rows["prediction"]:
            yield error("predictions decode, but no label does")

    def _content(self, message: Message, reason: Reason) -> str:
        """Name a message's fields. The only value that is shown is an unknown label."""
        decoder, value = self._topic.decoder, self._first_record(message)
        if type(value) is not dict:
            start = (message.value or b"")[:1]
            return f", whose first byte is {start!r}" if start else ""
        if reason is Reason.UNKNOWN_LABEL:
            for selection in decoder.selections:
                if (label := getter(selection.fields.label or "label")(value, None)) is not None:
                    return f", with the label {quoted(label)}"
        fields = [f"{path} ({kind})" for path, kind in islice(_fields(value), _MOST_FIELDS + 1)]
        if len(fields) > _MOST_FIELDS:
            fields[-1] = "..."
        fields += [f"@headers.{name[:60]}" for name, _ in message.headers[:_MOST_FIELDS]]
        lacking = " or ".join(dict.fromkeys(self._shapes.lacking(value, reason)))
        content = f", which has {', '.join(fields) or 'no fields'}"
        return f"{content}, but no {lacking}" if lacking else content


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """
    >>> list(_fields({"out": [{"p": 0.5}], "ids": ["a", "b"]}))
    [('out[0].p', 'number'), ('ids', 'array of 2')]
    """
    if type(value) is dict:
        for name, item in value.items():
            yield from _fields(item, f"{path}{'.' if path else ''}{str(name)[:60]}")
    elif type(value) is not list:
        yield path, _TYPES.get(type(value), type(value).__name__)
    elif value and type(value[0]) is dict:
        yield from _fields(value[0], f"{path}[0]")
    else:
        yield path, f"array of {len(value):,}"


def _place(partition: Partition, message: Message) -> str:
    return f"partition {partition.number}, offset {message.offset}"


def _values(row: Batch, ids: dict[int, str]) -> str:
    scores, time = row.score[np.isfinite(row.score)].tolist(), row.time.item()
    values = {
        "id": ids.get(row.id.item(0), ""),
        "score": scores[0] if len(scores) == 1 else tuple(scores),
        **{name: getattr(row, name).tolist()[0] for name in ("label", "model", "version")},
        "segments": tuple(names.tolist()[0] for names in row.segments.values()),
    }
    if row.kind.item() in (Kind.LABEL, Kind.LATE):
        del values["segments"]
    shown = [f"{name}={quoted(value)}" for name, value in values.items() if value not in ("", ())]
    if row.weight is not None and row.kind.item() <= Kind.JOINED:
        shown.append(f"weight={row.weight.item():g}")
    if row.delay.item() >= 0:
        shown.append(f"label_delay={span(row.delay.item())}")
    return " ".join([*shown, f"time={iso(time) if 0 <= time < _YEAR_9000 else '?'}"])
