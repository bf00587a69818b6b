"""The one path from messages, in any format, to a batch: parse, route, unpack, admit."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from monitor.decode.cloudevents import Headers as Headers
from monitor.decode.cloudevents import in_binary_mode
from monitor.decode.fields import Fields, Where, matcher
from monitor.decode.json_text import parse_json
from monitor.decode.packing import MOST_ROWS, Record
from monitor.decode.paths import HEADERS, KEY
from monitor.decode.route import Route, Steps, routed
from monitor.decode.values import LONGEST_ID, Rejected, as_text, folded_id
from monitor.engine.batch import Batch, Feed, Kind, Names, Reason, keys_of
from monitor.engine.settings import Settings
from monitor.stats.arrays import Ints
from monitor.timespan import MILLISECOND, NEVER

_BYTES_AT_ONCE = 1 << 20  # Once parsed, messages take ten times the room.
_LAST_TIMESTAMP = NEVER // MILLISECOND - 1


class Unavailable(Exception):
    """The message may be good, but cannot be decoded now. It is tried again, never skipped."""


class Pending(Unavailable):
    """Nothing has gone wrong so far: what the message needs is on its way."""


class Format(Protocol):
    """Bytes to plain values: dicts, lists, text, numbers, booleans and None.

    Each method raises `Rejected` for a bad message, and `Unavailable` if it cannot tell yet.
    """

    def value(self, data: bytes, headers: Headers) -> Any: ...

    def key(self, data: bytes, headers: Headers) -> Any: ...


class Json:
    """The format of plain JSON, with no schema."""

    def value(self, data: bytes, headers: Headers) -> Any:
        return parse_json(data)

    def key(self, data: bytes, headers: Headers) -> Any:
        """A key is plain text unless it is a JSON object or string, so 042 keeps its zero."""
        return parse_json(data) if data[:1] in (b"{", b'"') else bytes_as_text(data)


JSON = Json()


class Skipped(NamedTuple):
    """A batch of messages that was too large to open."""

    messages: int | None = None
    last_timestamp: int = -1


class Message(Struct, array_like=True, gc=False):
    """One record of a topic or one line of a file, before it is parsed."""

    offset: int
    timestamp: int  # milliseconds
    value: bytes | None
    key: bytes | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    oversize: bool = False  # The value was too large, and was left behind.
    skipped: Skipped | None = None  # The message stands for this batch.


class Decoded(NamedTuple):
    """The rows of as many messages as could be decoded in one call."""

    batch: Batch
    rows: Ints  # Each message gave so many rows.
    held_by: Unavailable | None  # This keeps the remaining messages from being decoded now.


class Selection(NamedTuple):
    """The messages of a topic that belong to one feed."""

    feed: Feed
    fields: Fields
    where: Where


class Decoder:
    """Decodes the messages of one source, which holds predictions, labels or both."""

    def __init__(
        self,
        settings: Settings,
        predictions: Fields | None = None,
        labels: Fields | None = None,
        *,
        selections: Sequence[Selection] = (),
        format: Format = JSON,
        steps: Steps | None = None,
        source: str = "",
    ) -> None:
        """`source` is the name that its labels carry, such as their topic's."""
        whole = {Feed.PREDICTIONS: predictions, Feed.LABELS: labels}
        chosen = [*(Selection(feed, f, {}) for feed, f in whole.items() if f), *selections]
        # Labels are apart unless they could be on any message here.
        apart = not any(s.feed is Feed.LABELS and not s.where for s in chosen)
        self._routes = [
            Route(settings, feed, fields, where, apart, steps or Steps(), source)
            for feed, fields, where in chosen
        ]
        self._format = format
        self.selections, self.settings = chosen, settings
        self.paths = paths = {path for route in self._routes for path in route.paths}
        self._needs_key = any(path.startswith(KEY) for path in paths)
        self._needs_headers = any(path.startswith(HEADERS) for path in paths)
        self._needs_cloudevents = any(path.startswith(f"{HEADERS}.ce_") for path in paths)
        self._envelope_filters = [
            matcher({path: v for path, v in s.where.items() if path.startswith(HEADERS)})
            for s in chosen
        ]

    def decode(self, messages: Sequence[Message]) -> Decoded:
        """The first messages: up to one that must wait, and to about MOST_ROWS rows or a MiB."""
        values, held_by = self.parsed(messages)
        batch, rows = self._batch(values, timestamps_of(messages[: len(values)]), MOST_ROWS)
        return Decoded(batch, rows, held_by if len(rows) == len(values) else None)

    def from_values(self, values: Sequence[Any], times: Sequence[int] | Ints) -> Batch:
        """Messages that are already parsed. Their times count unless the fields name one."""
        return self._batch(values, np.asarray(times, np.int64), NEVER)[0]

    def ids(self, messages: Sequence[Message]) -> dict[int, str]:
        """The text of their ids, which a batch does not keep, by the first half of each key."""
        records, _, faults = _records(self.parsed(messages)[0])
        texts = []
        for route, _, chosen in routed(self._routes, records, faults):
            for id in route.ids(route.unpack(chosen)).values:
                if text := as_text(id, LONGEST_ID):
                    texts.append(folded_id(text))
        return dict(zip(keys_of(texts)[:, 0].tolist(), texts, strict=True))

    def parse(self, value: bytes, headers: Headers = ()) -> Any:
        """The plain values that the fields are looked for in."""
        data, headers = self._opened(value, headers)
        return self._format.value(data or b"", headers)

    def _opened(self, value: bytes | None, headers: Headers) -> tuple[bytes | None, Headers]:
        return in_binary_mode(value, headers) if self._needs_cloudevents else (value, headers)

    def parsed(self, messages: Sequence[Message]) -> tuple[list[Any], Unavailable | None]:
        """For each message its plain value, or the reason why it has none."""
        values: list[Any] = []
        parse, room = self._format.value, _BYTES_AT_ONCE
        bare = not (self._needs_key or self._needs_headers)
        for message in messages:
            data = message.value
            try:
                values.append(
                    parse(data, message.headers) if bare and data else self._enveloped(message)
                )
            except Rejected as rejected:
                values.append(rejected.reason)
            except Unavailable as why:
                return values, why.with_traceback(None)
            if data:
                room -= len(data)
                if room < 0:
                    break
        return values, None

    def _enveloped(self, message: Message) -> Any:
        """Parse a message, with its key and headers as fields. One that is not for us gives []."""
        if message.oversize:
            return Reason.TOO_LARGE
        envelope: Record = {}
        data, headers = self._opened(message.value, message.headers)
        if self._needs_headers:
            envelope[HEADERS] = {name: v and bytes_as_text(v) for name, v in headers}
            # What the headers rule out may be in any format, so it is not even parsed.
            if not any(matches(envelope) for matches in self._envelope_filters):
                return []
        if self._needs_key and message.key:
            envelope[KEY] = self._format.key(message.key, headers)
        if data is None:
            return Reason.TOMBSTONE if any(r.matches(envelope) for r in self._routes) else []
        value = self._format.value(data, headers)
        for record in value if type(value) is list else [value]:
            if type(record) is dict:
                record.update(envelope)
        return value

    def _batch(self, values: Sequence[Any], times: Ints, most_rows: int) -> tuple[Batch, Ints]:
        """The rows of the first messages, and how many each of them gave."""
        records, message_of, faults = _records(values)
        shares = [
            (route, places, route.unpack(chosen))
            for route, places, chosen in routed(self._routes, records, faults)
        ]
        sizes = np.ones(len(records), np.int64)
        for _, places, table in shares:
            sizes[places] = table.packing.counts.clip(1)
            faults |= {places[place]: reason for place, reason in table.packing.faults.items()}

        # Sizes are known before any row is made, so both limits also bound the memory.
        sizes = np.bincount(message_of, sizes, len(values)).astype(np.int64)
        taken = int(np.searchsorted(sizes.cumsum(), most_rows)) + 1
        if taken < len(values) or sizes.max(initial=0) > MOST_ROWS:
            pairs = zip(values[:taken], sizes, strict=False)
            fitting = [Reason.TOO_LARGE if size > MOST_ROWS else value for value, size in pairs]
            return self._batch(fitting, times, most_rows)

        parts = [route.rows(table, times[message_of[places]]) for route, places, table in shares]
        origins = [places.repeat(table.packing.counts) for _, places, table in shares]
        origins.append(np.array([*faults], np.int64))
        if faults:
            kind = np.full(len(faults), Kind.REJECT, np.int8)
            reasons = Names.of([reason.value for reason in faults.values()])
            parts.append(Batch.of(kind, times[message_of[origins[-1]]], label=reasons))
        batch, record_of = Batch.concat(parts), np.concatenate(origins)
        if len(parts) > 1 or Kind.NOTHING in batch.kind:
            order = record_of.argsort(kind="stable")
            order = order[batch.kind[order] != Kind.NOTHING]
            batch, record_of = batch[order], record_of[order]
        return batch, np.bincount(message_of[record_of], minlength=len(values))


def timestamps_of(messages: Sequence[Message]) -> Ints:
    """Give the timestamps in microseconds, and clip absurd ones so that they cannot overflow."""
    timestamps: Ints = np.array([message.timestamp for message in messages], np.int64)
    return np.clip(timestamps, -_LAST_TIMESTAMP, _LAST_TIMESTAMP) * MILLISECOND


def _records(values: Sequence[Any]) -> tuple[Sequence[Any], Ints, dict[int, Reason]]:
    """A message is a record or an array of them. Gives the records, the message that each is
    from, and by their places those that are no objects."""
    message_of = np.arange(len(values))
    if set(map(type, values)) <= {dict}:
        return values, message_of, {}
    arrays = [value[: MOST_ROWS + 1] if type(value) is list else [value] for value in values]
    records = [record for array in arrays for record in array]
    faults = {
        place: record if type(record) is Reason else Reason.NOT_AN_EVENT
        for place, record in enumerate(records)
        if type(record) is not dict
    }
    return records, message_of.repeat([*map(len, arrays)]), faults


def bytes_as_text(data: bytes) -> str:
    """Bytes that are not UTF-8 stay distinct, so a binary key still works as an id."""
    return data.decode(errors="backslashreplace")
