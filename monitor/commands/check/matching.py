"""Joins labels to a sample of predictions by the engine's own rule, but with no end to the wait.

That shows delays far beyond the configured wait.

An id that is scored again after the sample makes its labels look slow.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from monitor.engine.batch import EVERY_MODEL, Batch, Keys, Kind, Names
from monitor.engine.join.matching import match, recurring, repeats, rules_of
from monitor.engine.join.records import LABEL, Records, distinct, entries_of
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import ModelRules, Settings, is_named
from monitor.stats.arrays import Ints, grouped
from monitor.timespan import NEVER

_ENDLESS = NEVER // 4
_ROWS_FOR_ATTRIBUTES = 2000
_MOST_PAIRS = 1_000_000  # Labels are matched in parts, since each pairs with all of its id's rows.

Ids = Mapping[int, str]  # as `Decoder.ids` gives them


@dataclass(slots=True)
class Awaiting:
    """A prediction that waits for its label."""

    time: int
    scores: list[float]
    # Each class has the delay of its first label.
    delays: dict[int, int] = field(default_factory=dict)
    # Each source has the delay and the class of its first label within the wait.
    opinions: dict[str, tuple[int, int]] = field(default_factory=dict)

    def note(self, source: str, of_class: int, delay: int, is_opinion: bool) -> None:
        self.delays[of_class] = min(delay, self.delays.get(of_class, delay))
        if is_opinion:
            self.opinions[source] = min((delay, of_class), self.opinions.get(source, (NEVER, 0)))


@dataclass
class ModelSample:
    """What the sample holds of one model: its predictions, their labels, and its repeated ids."""

    rules: ModelRules
    predictions: int
    slices: list[int]  # This counts the total, then each field's segments, then the versions.
    attributes: list[str]
    awaiting: list[Awaiting]
    joined: Counter[int]  # by class
    # The rest are about repeats of a version and id.
    duplicates: int
    conflicting: int  # with another score
    rescored: int  # after the wait, and so counted anew
    repeated_id: str


class Matching:
    """Takes all the sampled predictions first, and then labels in any order, keeping no label."""

    def __init__(self, settings: Settings, predictions: Batch, ids: Ids) -> None:
        self.labels = self.matched = 0
        self._unmatched: tuple[Keys, Callable[[], Ids]] = predictions.id[:0], dict
        self._spellings = {label: number for number, label in enumerate(settings.known_labels)}
        batch = predictions[predictions.time.argsort(kind="stable")]
        served = {n: (name, settings.rules(name)) for n, name in enumerate(batch.model.values, 1)}
        serials = batch.model.codes.astype(np.int64) + 1
        self._rules = rules = rules_of(served, [*self._spellings], _ENDLESS, timed=True)
        endless = np.full_like(rules.longest, _ENDLESS)
        self._endless = rules._replace(longest=endless, repeat_within=endless)

        records, places = self._records(batch, serials)
        again, repeated, conflicting = np.zeros((3, len(batch)), bool)
        by_id = self._endless._replace(each=np.zeros_like(rules.each))
        again[places[repeats(records, by_id)[0]]] = True
        # A model with no wait counts every repeat, however far apart they are.
        within = np.where((rules.longest > 0) | rules.each, rules.repeat_within, _ENDLESS)
        later, earlier = repeats(records, rules._replace(repeat_within=within))
        scores = np.nan_to_num(batch.score)[places]
        repeated[places[later]] = True
        conflicting[places[later]] = (scores[later] != scores[earlier]).any(axis=1)

        waits = (batch.kind == Kind.PREDICTION) & ~repeated
        self._waiting, self._serials = batch[waits], serials[waits]
        self._awaiting = [*map(Awaiting, self._waiting.time.tolist(), self._waiting.score.tolist())]
        self.awaited_id = _first_id(self._waiting.id, ids)
        most_of_an_id = np.unique(self._waiting.id[:, 0], return_counts=True)[1].max(initial=1)
        self._labels_at_once = max(1, _MOST_PAIRS // int(most_of_an_id))
        awaiting_at = waits.cumsum() - 1
        duplicate, rescored = repeated & ~conflicting, again & ~repeated
        self.models: dict[str, ModelSample] = {}
        for serial, rows in grouped(serials):
            name, own = served[serial]
            kinds = [(batch.segment(f), settings.limits.segment_values) for f in own.segments]
            kinds.append((batch.version, settings.limits.versions))
            joined = batch.label[rows[batch.kind[rows] == Kind.JOINED]].tolist()
            self.models[name] = ModelSample(
                own,
                predictions=len(rows),
                slices=[1, *(min(_named(column[rows]), most) for column, most in kinds)],
                attributes=_attributes(batch[rows[:_ROWS_FOR_ATTRIBUTES]], own),
                awaiting=[self._awaiting[at] for at in awaiting_at[rows[waits[rows]]]],
                joined=Counter(own.labels.get(label, NO_LABEL) for label in joined),
                duplicates=int(duplicate[rows].sum()),
                conflicting=int(conflicting[rows].sum()),
                rescored=int(rescored[rows].sum()),
                repeated_id=_first_id(batch.id[rows[again[rows]]], ids),
            )

    @property
    def unmatched_id(self) -> str:
        keys, ids = self._unmatched
        return _first_id(keys, ids())

    def add_labels(self, labels: Batch, ids: Callable[[], Ids]) -> None:
        """`ids` is called only if one is to be shown, since it parses the messages again."""
        for start in range(0, len(labels), self._labels_at_once):
            self._match(labels[start : start + self._labels_at_once], ids)

    def _match(self, labels: Batch, ids: Callable[[], Ids]) -> None:
        asked = np.flatnonzero(np.isin(self._waiting.id[:, 0], labels.id[:, 0]))
        serials = np.append(self._serials[asked], np.full(len(labels), LABEL))
        records, places = self._records(Batch.concat([self._waiting[asked], labels]), serials)
        records.entries["strict"][recurring(records, self._endless)] = True
        found = match(records, self._endless)
        in_reach = found.delays >= -self._rules.longest[found.models]
        found = found.where(in_reach & (found.classes != NO_LABEL))
        label_rows = places[found.labels] - len(asked)
        in_time = found.delays <= self._rules.longest[found.models]
        # Where every scoring counts, an outcome after the wait is not for this one.
        applies = in_time | ~self._rules.each[found.models]
        is_opinion = in_time & labels.model.map(EVERY_MODEL.__eq__, bool)[label_rows]
        for prediction, source, of_class, delay, opinion in zip(
            asked[places[found.predictions[applies]]].tolist(),
            labels.source[label_rows[applies]].tolist(),
            found.classes[applies].tolist(),
            found.delays[applies].tolist(),
            is_opinion[applies].tolist(),
            strict=True,
        ):
            self._awaiting[prediction].note(source, of_class, delay, opinion)
        unmatched = np.delete(np.arange(len(labels)), label_rows)
        self.labels += len(labels)
        self.matched += len(labels) - len(unmatched)
        if len(unmatched):
            self._unmatched = labels.id[unmatched], ids

    def _records(self, batch: Batch, serials: Ints) -> tuple[Records, Ints]:
        """Give the records and places of the rows with an id, as if each came at its own time."""
        places = np.flatnonzero(batch.id[:, 0])
        places = places[batch.time[places].argsort(kind="stable")]
        _, order, owners = distinct(batch.id[places])
        entries = entries_of(replace(batch, watermark=batch.time), serials, self._spellings)
        return Records(owners, entries.take(places[order])), places[order]


def _first_id(keys: Keys, ids: Ids) -> str:
    return ids[keys.item(0)] if len(keys) else ""


def _attributes(batch: Batch, rules: ModelRules) -> list[str]:
    """Those that some of these rows have a value for."""
    carried = batch.carried()
    columns = carried.columns(name for name in carried.names if is_named(name, rules.attributes))
    return [
        n for n, values in columns.items() if values.codes.any() or (values.numbers < np.inf).any()
    ]


def _named(column: Names) -> int:
    return len(set(column.tolist()) - {""})
