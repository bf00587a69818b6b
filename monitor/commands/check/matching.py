"""Joins labels to a sample of predictions by the engine's own rule, but with no end to the wait.

So it sees delays far beyond the configured one. It takes all the predictions first, and then
labels in any order, of which it keeps none.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from monitor.engine.batch import Batch, Keys, Kind, Names
from monitor.engine.join.matching import match, recurring, repeats, rules_of
from monitor.engine.join.records import LABEL, Records, distinct, entries_of
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import ModelRules, Settings
from monitor.stats.arrays import Ints, grouped
from monitor.timespan import NEVER

_ENDLESS = NEVER // 4
_MOST_PAIRS = 1_000_000  # of a prediction and a label of its id, at one time

Ids = Mapping[int, str]  # as `Decoder.ids` gives them


@dataclass(slots=True)
class Awaiting:
    """A prediction that waits for its label."""

    time: int
    delays: dict[int, int] = field(default_factory=dict)  # of the first label of each class


@dataclass
class ModelSample:
    rules: ModelRules
    predictions: int
    slices: list[int]  # of each kind: the total, each field's segments, and the versions
    awaiting: list[Awaiting]
    joined: Counter[int]  # by class
    # Repeats of a version and id:
    duplicates: int
    conflicting: int  # with another score
    rescored: int  # after the wait, and so counted anew
    changed: int  # with another score, however long after
    repeated_id: str
    labels_by_id: Counter[int] = field(default_factory=Counter)

    @property
    def relabelled_ids(self) -> int:
        return sum(count > 1 for count in self.labels_by_id.values())


class Matching:
    def __init__(self, settings: Settings, predictions: Batch, ids: Ids) -> None:
        self.labels = self.matched = 0
        self._unmatched: tuple[Keys, Callable[[], Ids]] = predictions.id[:0], dict
        self._spellings = {label: number for number, label in enumerate(settings.known_labels)}
        batch = predictions[predictions.time.argsort(kind="stable")]
        served = {n: (name, settings.rules(name)) for n, name in enumerate(batch.model.values, 1)}
        serials = batch.model.codes.astype(np.int64) + 1
        self._rules = rules = rules_of(served, [*self._spellings], _ENDLESS)
        self._endless = rules._replace(longest=np.full_like(rules.longest, _ENDLESS))

        # A model with no wait counts every repeat, however far apart they are.
        within_wait = rules._replace(longest=np.where(rules.longest > 0, rules.longest, _ENDLESS))
        records, places = self._records(batch, serials)
        scores = np.nan_to_num(batch.score)[places]
        again, changed, repeated, conflicting = np.zeros((4, len(batch)), bool)
        for reach, is_repeat, differs in (
            (self._endless, again, changed),
            (within_wait, repeated, conflicting),
        ):
            later, earlier = repeats(records, reach)
            is_repeat[places[later]] = True
            differs[places[later]] = (scores[later] != scores[earlier]).any(axis=1)

        waits = (batch.kind == Kind.PREDICTION) & ~repeated
        self._waiting, self._serials = batch[waits], serials[waits]
        self._awaiting = [Awaiting(time) for time in self._waiting.time.tolist()]
        self.awaited_id = _first_id(self._waiting.id, ids)
        most_of_an_id = np.unique(self._waiting.id[:, 0], return_counts=True)[1].max(initial=1)
        self._labels_at_once = max(1, _MOST_PAIRS // int(most_of_an_id))
        awaiting_at, duplicate, rescored = (
            waits.cumsum() - 1,
            repeated & ~conflicting,
            again & ~repeated,
        )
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
                awaiting=[self._awaiting[at] for at in awaiting_at[rows[waits[rows]]]],
                joined=Counter(own.labels.get(label, NO_LABEL) for label in joined),
                duplicates=int(duplicate[rows].sum()),
                conflicting=int(conflicting[rows].sum()),
                rescored=int(rescored[rows].sum()),
                changed=int(changed[rows].sum()),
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
        columns = asked[places[found.predictions]], found.classes, found.delays
        for row, of_class, delay in zip(*(column.tolist() for column in columns), strict=True):
            delays = self._awaiting[row].delays
            delays[of_class] = min(delay, delays.get(of_class, delay))
        # A label that serves several versions of a model is one label.
        label_rows = places[found.labels] - len(asked)
        models = self._waiting.model[columns[0]].tolist()
        for name, row in set(zip(models, label_rows.tolist(), strict=True)):
            self.models[name].labels_by_id[labels.id.item(row, 0)] += 1
        unmatched = np.delete(np.arange(len(labels)), label_rows)
        self.labels += len(labels)
        self.matched += len(labels) - len(unmatched)
        if len(unmatched):
            self._unmatched = labels.id[unmatched], ids

    def _records(self, batch: Batch, serials: Ints) -> tuple[Records, Ints]:
        """Of the rows with an id, as if each had come at its own time; and their places."""
        places = np.flatnonzero(batch.id[:, 0])
        places = places[batch.time[places].argsort(kind="stable")]
        _, order, owners = distinct(batch.id[places])
        entries = entries_of(replace(batch, watermark=batch.time), serials, self._spellings)
        return Records(owners, entries.take(places[order])), places[order]


def _first_id(keys: Keys, ids: Ids) -> str:
    return ids[keys.item(0)] if len(keys) else ""


def _named(column: Names) -> int:
    return len(set(column.tolist()) - {""})
