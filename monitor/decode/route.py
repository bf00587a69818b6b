"""A route: one kind of record on a topic, and how its fields become the columns of a batch."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.decode import columns
from monitor.decode.admission import admitted, rejected, renamed
from monitor.decode.attributes import AttributeReader
from monitor.decode.columns import ABSENT, NO_FIELD, UNREADABLE
from monitor.decode.fields import (
    ONLY_WHEN_NAMED,
    Fields,
    FieldSource,
    Where,
    column,
    matcher,
    paths_of,
)
from monitor.decode.packing import Cells, Packing, Record
from monitor.decode.scores import InOrder, by_name, is_one_hot
from monitor.decode.values import (
    LONGEST_ID,
    LONGEST_NAME,
    as_text,
    parse_name,
    parse_segment,
    plain_text,
)
from monitor.engine.attributes import GROUP, ID, of_ids
from monitor.engine.batch import (
    DEFAULT_MODEL,
    UNSTATED,
    Batch,
    Feed,
    Keys,
    Kind,
    Names,
    Reason,
    keys_of,
)
from monitor.engine.settings import Settings
from monitor.stats.arrays import Ints, Mask
from monitor.stats.attributes.bins import Values

_NEVER_ATTRIBUTES = "id", "label", "missed_wait"  # for a pattern, even if no field reads them


class FieldColumns(NamedTuple):
    """The raw values of a route's records, by field."""

    id_parts: list[list[Any]]
    fields: dict[str, list[Any]]
    segments: dict[str, list[Any]]
    packing: Packing
    # These two lists are empty if no record states a delay.
    delays: list[Any]
    missed_wait: list[bool]
    records: Sequence[Record]


class Steps(NamedTuple):
    """The steps of decoding that a reader of files does in its own way, or puts off."""

    keys: Callable[[list[str]], Keys] = keys_of
    time_column: Callable[[Cells], tuple[Ints, Mask]] = columns.time_column
    admitted: Callable[[Batch, Settings], Batch] = admitted


class Route:
    """Claims the records of one feed, unpacks their fields, and makes a batch of them."""

    def __init__(
        self,
        settings: Settings,
        feed: Feed,
        fields: Fields,
        where: Where,
        labels_apart: bool,
        steps: Steps,
        source: str,
    ) -> None:
        self._source = source
        self._steps = steps
        self.is_filtered = bool(where)
        self.matches = matcher(where)
        self._settings = settings
        self._of_labels = feed is Feed.LABELS
        # Where labels have a source of their own, a prediction's `label` is as likely to be the
        # predicted class, which would score a perfect AUC.
        self._distrusts_label = labels_apart and settings.longest_wait and fields.label is None
        self._row_suffix = fields.id.row_suffix if isinstance(fields.id, FieldSource) else None

        names = ["label", "model"]
        if fields.time is not None:
            names.append("time")
        segments: list[str] = []
        if not self._of_labels:
            names += ["score", "version", *(n for n in ONLY_WHEN_NAMED if getattr(fields, n))]
            segments = sorted({name for rules in settings.all_rules for name in rules.segments})
        sources = {name: getattr(fields, name) or name for name in names}
        delay = fields.label_delay or "label_delay"
        read = *fields.id_parts, *sources.values(), delay
        self.paths = [*where, *segments, *(path for field in read for path in paths_of(field))]
        self._attributes = None
        if settings.carries and not self._of_labels:
            self._attributes = AttributeReader(settings, [*self.paths, *_NEVER_ATTRIBUTES])
            self.paths += [path for rules in settings.all_rules for path in rules.attributes]
        self._delays = column(delay, ABSENT)
        self._id_parts = [*map(column, fields.id_parts)]
        self._fields = {n: column(s, ABSENT if n == "label" else None) for n, s in sources.items()}
        self._has_classes = any(rules.classes for rules in settings.all_rules)
        self._entries = None  # A score such as output[*].score names a list and a key.
        if starred := re.fullmatch(r"(.+\[\*\])\.(\w+)", "".join(paths_of(sources.get("score")))):
            self._entries = column(starred[1]), starred[2]
        self._segments = {segment: column(segment) for segment in segments}

    def claims(self, records: Sequence[Record]) -> list[bool]:
        """Claim the records that pass the filter, or with no filter those with the feed's field."""
        if self.is_filtered:
            return [*map(self.matches, records)]
        if self._of_labels:
            return [label is not ABSENT for label in self._fields["label"](records)]
        return [score is not None and score != "" for score in self._fields["score"](records)]

    def unpack(self, records: Sequence[Record]) -> FieldColumns:
        fields = {name: get(records) for name, get in self._fields.items()}
        parts = [get(records) for get in self._id_parts]
        leads = ids = parts[0] if len(parts) == 1 else [*map(_lead, *parts)]
        if self._has_classes and self._row_suffix is None and list in map(type, fields["label"]):
            scores = fields.get("score") or [[] for _ in records]
            fields["label"] = [*map(self._hot_class, fields["label"], ids, scores, fields["model"])]
        if not all(ids):
            pairs = zip(ids, fields["label"], strict=True)
            leads = [label if id is None else id for id, label in pairs]
        if self._row_suffix is not None:
            rows = fields["label" if self._of_labels else "score"]
            leads = [
                (own if type(own) is list else [own]) if as_text(id, LONGEST_ID) else lead
                for id, own, lead in zip(ids, rows, leads, strict=True)
            ]
        delays, missed = self._delays(records), []
        if delays.count(ABSENT) == len(delays):
            delays = []
        else:
            scores = fields.get("score") or [None] * len(records)
            missed = [*map(_missed_wait, records, delays, scores)]
            leads = [
                delay if is_late and type(delay) is list else lead
                for delay, is_late, lead in zip(delays, missed, leads, strict=True)
            ]
        if self._entries:
            entries, key = self._entries
            fields["score"] = [
                score if type(lead) is list else InOrder(by_name(own, key)) or score
                for score, own, lead in zip(fields["score"], entries(records), leads, strict=True)
            ]
        segments = {name: get(records) for name, get in self._segments.items()}
        packing = Packing(leads, [*parts, *fields.values()])
        return FieldColumns(parts, fields, segments, packing, delays, missed, records)

    def _hot_class(self, label: Any, id: Any, score: Any, model: Any) -> Any:
        """The class that a one-hot label stands for. Packed rows would have more ids or scores."""
        classes = self._settings.rules(as_text(model, LONGEST_NAME) or DEFAULT_MODEL).classes
        is_packed = type(id) is list or (type(score) is list and {list, dict} & {*map(type, score)})
        if is_packed or not is_one_hot(label) or len(label) != len(classes):
            return label
        return classes[label.index(1)]

    def ids(self, table: FieldColumns) -> Cells:
        if len(table.id_parts) > 1:
            return columns.composite_ids([*map(table.packing.cells, table.id_parts)])
        [ids] = table.id_parts
        if (suffix := self._row_suffix) is not None:
            counts = table.packing.counts.tolist()
            ids = [_numbered(id, suffix, count) for id, count in zip(ids, counts, strict=True)]
        return table.packing.cells(ids)

    def rows(self, table: FieldColumns, times: Ints) -> Batch:
        """`times` are the records' own. A row with several faults is rejected for the first."""
        fields, cells = table.fields, table.packing.cells
        id, bad_id = columns.id_column(self.ids(table), self._steps.keys)
        label = columns.label_column(cells(fields["label"]))
        model, bad_name = columns.name_column(cells(fields["model"]), parse_name)
        time, bad_time = times.repeat(table.packing.counts), np.zeros(len(id), bool)
        if "time" in fields:
            time, bad_time = self._steps.time_column(cells(fields["time"]))
        has_id, unlabelled = id[:, 0] != 0, label.map(NO_FIELD.__eq__, bool)
        delay, late = np.full(len(id), UNSTATED), np.zeros(len(id), bool)
        if table.delays:
            delay = columns.delay_column(cells(table.delays))
            late = np.repeat(table.missed_wait, table.packing.counts)
            bad_time = bad_time | (late & (delay < 0))
            label = renamed(label, late & unlabelled, "")

        if self._of_labels:
            bad_name &= late | (has_id & label.map(lambda text: text not in ("", UNREADABLE), bool))
            batch = Batch.of(
                np.where(late, np.int8(Kind.LATE), np.int8(Kind.LABEL)),
                time,
                id=id,
                label=label,
                model=model,
                source=renamed(Names.all(self._source, len(id)), late, ""),
                delay=np.where(late, delay, UNSTATED),
                stated=np.ones(len(id), bool) if "time" in fields else None,
            )
            batch = rejected(batch, unlabelled & ~late, Reason.NO_LABEL)
            batch = rejected(batch, bad_name, Reason.BAD_NAME)
            batch = self._steps.admitted(batch, self._settings)
            return rejected(batch, bad_time, Reason.BAD_TIME)

        if self._distrusts_label:
            unlabelled |= has_id
        kind = np.where(unlabelled, np.int8(Kind.PREDICTION), np.int8(Kind.JOINED))
        kind[late] = Kind.LATE
        unlabelled &= ~late
        version, bad_version = columns.name_column(cells(fields["version"]), parse_name)
        score, needs_classes = columns.score_column(cells(fields["score"]), model, self._settings)
        batch = Batch.of(
            kind,
            time,
            id=id,
            score=score,
            label=renamed(label, unlabelled, ""),
            model=model,
            version=version,
            delay=np.where(unlabelled, UNSTATED, delay),
            segments={
                name: columns.name_column(cells(values), parse_segment)[0]
                for name, values in table.segments.items()
            },
            weight=columns.number_column(cells(fields["weight"])) if "weight" in fields else None,
            group=columns.group_column(cells(fields["group"])) if "group" in fields else None,
            attributes=self._attributes
            and self._attributes.read(table.records, table.packing, model, self._for_export(table)),
        )
        batch = rejected(batch, bad_id, Reason.BAD_ID)
        batch = rejected(batch, bad_name | bad_version, Reason.BAD_NAME)
        batch = rejected(batch, bad_time, Reason.BAD_TIME)
        batch = rejected(batch, needs_classes, Reason.NEEDS_CLASSES)
        return self._steps.admitted(batch, self._settings)

    def _for_export(self, table: FieldColumns) -> dict[str, Values]:
        """The texts of which a batch has only hashes."""
        if not self._settings.exports:
            return {}
        named = {ID: self.ids(table)}
        if "group" in table.fields:
            named[GROUP] = table.packing.cells(table.fields["group"])
        return {
            name: of_ids([plain_text(value, LONGEST_ID) for value in cells.values], cells.of_row)
            for name, cells in named.items()
        }


def _numbered(id: Any, suffix: str, rows: int) -> Any:
    """Give each row of a record an id of its own. A missing or bad id stays as it is."""
    text = as_text(id, LONGEST_ID)
    return [f"{text}{suffix}{row}" for row in range(rows)] if text else id


def _missed_wait(record: Record, delay: Any, score: Any) -> bool:
    """Whether a record is word from an earlier join that labels came after their wait."""
    return record.get("missed_wait") is True and delay is not ABSENT and score in (None, "")


def _lead(*parts: Any) -> Any:
    """The part of a composite id that says whether its record is packed."""
    for part in parts:
        if type(part) is list:
            return part
    return None if None in parts else parts[0]


def routed(
    routes: Sequence[Route], records: Sequence[Record], left_out: Collection[int]
) -> Iterator[tuple[Route, Ints, Sequence[Record]]]:
    """Shares the records out, with their places. Each goes to the first route that claims it,
    those with a filter first. The first route without one takes what no route claims."""
    open_routes = [route for route in routes if not route.is_filtered]
    claimants = [route for route in routes if route.is_filtered]
    if len(open_routes) > 1:
        claimants += open_routes
    places = np.delete(np.arange(len(records)), [*left_out])

    def at(places: Ints) -> Sequence[Record]:
        return records if len(places) == len(records) else [records[p] for p in places.tolist()]

    for route in claimants:
        claimed = np.array(route.claims(at(places)), bool)
        if claimed.any():
            yield route, places[claimed], at(places[claimed])
            places = places[~claimed]
    if open_routes and len(places):
        yield open_routes[0], places, at(places)
