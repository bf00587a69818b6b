"""An interval join of predictions and labels, by id.

Each id has a record in the index. A batch is joined in two steps:

1. `match` reads the records of its ids and adds its rows to them as entries. `matching` finds the
   repeats, and which prediction each label serves. The models learn of both.
2. `decide` is given the models' holds. It gives the label that each prediction would now be counted
   with, and writes the records back.

The index forgets an entry after twice the longest wait, unless predictions are held for longer.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.labels.table import delay_ranges
from monitor.engine.batch import Batch, Keys
from monitor.engine.counts import Counts
from monitor.engine.join import matching
from monitor.engine.join.holds import Hold, Holds, held
from monitor.engine.join.id_sample import SampledLabel, WhyUnmatched
from monitor.engine.join.index import Index, IndexState
from monitor.engine.join.label_matches import LabelMatches, Opinions, label_matches_of, opinions_of
from monitor.engine.join.matching import MOST_PER_ID, Matches, RuleTables
from monitor.engine.join.records import LABEL, Records, distinct, entries_of
from monitor.engine.join.shadows import Ranks, Shadowed, shadowed
from monitor.engine.join.unmatched import UnmatchedLabels, UnmatchedState
from monitor.engine.rows import NO_LABEL, concat
from monitor.engine.settings import ENDLESS, ModelRules, Settings
from monitor.engine.storage import Changes, DamagedState, Store
from monitor.stats.arrays import Ints, Mask, Rows, grouped
from monitor.timespan import NEVER, SECOND

CHOSEN_LABEL = np.dtype([("label", "i1"), ("delay_range", "i1"), ("source", "<i4")])


class JoinState(Struct):
    index: IndexState = field(default_factory=IndexState)
    strays: UnmatchedState = field(default_factory=UnmatchedState)
    spellings: list[str] = field(default_factory=list)  # of labels; entries hold their numbers
    sources: list[str] = field(default_factory=lambda: [""])  # likewise
    events: int = 0
    began: int = NEVER


class ChosenLabels(NamedTuple):
    """The labels that predictions would be counted with as things stand, a column a horizon.

    Each is a VERDICT, with NO_LABEL in every field where there is none.
    """

    models: Ints
    rows: Ints
    labels: Rows


class Matched(NamedTuple):
    """The masks have a row for each of the batch's."""

    standing: Mask
    repeated: Mask
    conflicting: Mask  # repeated with another score
    labelling: LabelMatches
    opinions: Opinions
    keys: Keys
    records: Records
    places: Ints  # of each entry in the batch, or -1 for an old one
    matches: Matches


class Decided(NamedTuple):
    verdicts: ChosenLabels
    shadowed: dict[int, Shadowed]  # by model
    unreadable: dict[int, int]  # by model: when its id last had a label that it cannot read
    recalled: list[SampledLabel]


class Join:
    def __init__(
        self, store: Store, index: Index, state: JoinState, settings: Settings, counts: Counts
    ) -> None:
        self.state = state
        self._index = index
        self._patience = settings.longest_wait
        state.spellings += sorted(settings.known_labels.difference(state.spellings))
        self._spellings = {spelling: number for number, spelling in enumerate(state.spellings)}
        self._counts = counts
        self._strays = UnmatchedLabels(store, state.strays, self._patience, counts)
        self._models: dict[int, tuple[str, ModelRules]] = {}
        self._ranks: dict[int, Ranks] = {}
        self._timed = settings.timed
        self._tables: RuleTables | None = None
        self._oldest = -NEVER  # nothing that was seen before this is needed

    @property
    def in_memory(self) -> int:
        return self._index.in_memory + self._strays.queue.in_memory

    def serve(self, serial: int, name: str, rules: ModelRules, ranks: Ranks) -> None:
        self._models[serial], self._ranks[serial], self._tables = (name, rules), ranks, None

    def dismiss(self, serial: int) -> None:
        del self._models[serial], self._ranks[serial]
        self._tables = None

    def match(self, batch: Batch, models: Ints, next_rows: Ints) -> Matched:
        """`models` has each row's serial, or LABEL. `next_rows` has each queue's end, by serial."""
        keys, order, owners = distinct(batch.id)
        fresh = entries_of(batch, models, self._spellings)
        fresh["row"] = batch.source.map(self._number_of, np.int64)
        records, places = _merged(self._find(keys), Records(owners, fresh.take(order)), order)
        rules, standing = self._rules, np.ones(len(places), bool)

        repeats, originals = matching.repeats(records, rules)
        repeats, originals = repeats[places[repeats] >= 0], originals[places[repeats] >= 0]
        standing[repeats] = False
        crowded = matching.crowding(records, standing, rules)
        standing[crowded := crowded[places[crowded] >= 0]] = False
        self._counts.id_overflow += len(crowded)
        stands, repeated, conflicting = np.zeros((3, len(batch)), bool)
        repeated[places[repeats]] = True
        scores = records.entries["value"]
        conflicting[places[repeats]] = scores[repeats] != scores[originals]
        records, places = records.where(standing), places[standing]
        entries = records.entries
        scored = np.flatnonzero((places >= 0) & (entries["model"] != LABEL))
        stands[places[scored]] = True
        entries["row"][scored] = _numbered(models, stands, next_rows)[places[scored]]
        entries["strict"][matching.recurring(records, rules)] = True
        if self.state.strays.history_began == NEVER and stands.any():
            self.state.strays.history_began = batch.watermark.item(stands.argmax())
        self.state.began = min(self.state.began, batch.watermark.item(0))
        events = self.state.events + np.arange(len(batch))
        paces = events / (batch.watermark - self.state.began).clip(SECOND)
        self.state.events += len(batch)

        matches = matching.match(records, rules)
        labelling = label_matches_of(batch, entries, places, matches, rules, paces)
        opinions = opinions_of(entries, places, matches, rules)
        return Matched(
            stands, repeated, conflicting, labelling, opinions, keys, records, places, matches
        )

    def decide(self, batch: Batch, matched: Matched, holds: Holds) -> Decided:
        *_, keys, records, places, matches = matched
        entries, new = records.entries, places >= 0
        matches = self._in_reach(entries, matches, holds)
        readable, recalled = matches.where(matches.classes != NO_LABEL), []
        if self._patience != ENDLESS.micros:
            is_late = readable.waited > self._rules.longest[readable.models]
            self._strays.note_late(entries["seen"][readable.labels[is_late]])
            before = self.state.events - len(batch)
            recalled = self._strays.explain(batch, entries, places, readable, before)
        unserved = new & (entries["model"] == LABEL) & ~_served(records, readable)
        entries["unserved"][unserved & (entries["unserved"] == WhyUnmatched.NONE)] = (
            WhyUnmatched.NOT_SAMPLED
        )
        if unserved.any():
            self._strays.await_predictions(batch[np.sort(places[unserved])])
        deciding = matching.deciding(matches, self._rules)
        needed = _needed(records, [matches.labels[chosen] for chosen in deciding])
        self._index.put(keys, records.where(needed), new[needed])
        unread = matches.where((matches.classes == NO_LABEL) & new[matches.labels])
        by_time = np.argsort(seen := entries["seen"][unread.labels])
        return Decided(
            _verdicts(entries, matches, deciding),
            shadowed(records, self._rules, self._ranks.__getitem__),
            dict(zip(unread.models[by_time].tolist(), seen[by_time].tolist(), strict=True)),
            recalled,
        )

    def recall(
        self, model: int, first_row: int, keys: Keys, holds: Sequence[Hold]
    ) -> tuple[Rows, Ints]:
        """The verdicts on some of a model's queued predictions, and their `shadows.leads`."""
        records, matches = self._read(keys, {model: holds})
        entries = records.entries
        verdicts = _verdicts(entries, matches, matching.deciding(matches, self._rules))

        def wanted(models: Ints | int, rows: Ints) -> Mask:
            return np.equal(models, model) & (rows >= first_row) & (rows < first_row + len(keys))

        if wanted(entries["model"], entries["row"]).sum() != len(keys):
            raise DamagedState("a waiting prediction is missing")
        labels = np.full((len(keys), verdicts.labels.shape[1]), NO_LABEL, CHOSEN_LABEL)
        chosen = wanted(verdicts.models, verdicts.rows)
        labels[verdicts.rows[chosen] - first_row] = verdicts.labels[chosen]
        leads = np.full(len(keys), NEVER)
        if found := shadowed(records, self._rules, self._ranks.__getitem__).get(model):
            chosen = wanted(model, found.rows)
            leads[found.rows[chosen] - first_row] = found.leads[chosen]
        return labels, leads

    def expire_labels(self, watermark: int, most: int, holds: Holds) -> int:
        def find(keys: Keys) -> tuple[Rows, Mask]:
            records, matches = self._read(keys, holds)
            return records.entries, _served(records, matches.where(matches.classes != NO_LABEL))

        return self._strays.expire(watermark, most, find)

    def forget(self, watermark: int, first_waiting: int) -> None:
        """Nothing may be due when this is called."""
        self._oldest = min(watermark - self._patience, first_waiting) - self._patience
        self._index.forget(watermark, watermark - self._oldest)

    def rewind(self, watermark: int) -> None:
        self._oldest = -NEVER
        self.restamp(self._strays.queue.rewind(watermark)["id"], watermark)

    def restamp(self, keys: Keys, time: int) -> None:
        """Nothing in these ids' records is later than this any more."""
        owners, entries = self._find(keys := distinct(keys)[0])
        entries = entries.copy()
        for column in ("time", "seen"):
            entries[column] = np.minimum(entries[column], time)
        self._index.put(keys, Records(owners, entries), np.ones(len(owners), bool))

    def save(self, changes: Changes) -> None:
        self._index.save(changes)
        self._strays.save(changes)

    @property
    def _rules(self) -> RuleTables:
        if self._tables is None:
            spellings = self.state.spellings
            self._tables = matching.rules_of(self._models, spellings, self._patience, self._timed)
        return self._tables

    def _number_of(self, source: str) -> int:
        if source not in self.state.sources:
            self.state.sources.append(source)
        return self.state.sources.index(source)

    def _find(self, keys: Keys) -> Records:
        """Without the entries of models that are gone, and those that nothing can need now."""
        records = self._index.find(keys)
        known = np.isin(records.entries["model"], [LABEL, *self._models], kind="table")
        return records.where(known & (records.entries["seen"] >= self._oldest))

    def _read(self, keys: Keys, holds: Holds) -> tuple[Records, Matches]:
        records = self._find(distinct(keys)[0])
        matches = matching.match(records, self._rules)
        return records, self._in_reach(records.entries, matches, holds)

    def _in_reach(self, entries: Rows, matches: Matches, holds: Holds) -> Matches:
        """Without the far labels that no prediction was held for. Late ones may be excused."""
        waits = self._rules.longest[matches.models]
        if not len(late := np.flatnonzero(np.maximum(matches.delays, matches.waited) > waits)):
            return matches
        kept = ~matching.far(matches, self._rules)
        for serial, own in grouped(matches.models[late]):
            own, seen = late[own], entries["seen"]
            times = seen[matches.predictions[own]], seen[matches.labels[own]]
            own = own[held(holds.get(serial, ()), *times, self._rules.longest.item(serial))]
            kept[own], matches.excused[own] = True, ~matches.past_wait[own]
        return matches.where(kept)


def _merged(old: Records, new: Records, places: Ints) -> tuple[Records, Ints]:
    """With each entry's place in the batch, or -1 for an old one."""
    if not len(old.owners):
        return new, places
    owners = np.concatenate([old.owners, new.owners])
    order = owners.argsort(kind="stable")
    places = np.concatenate([np.full(len(old.owners), -1), places])
    return Records(owners[order], concat([old.entries, new.entries]).take(order)), places[order]


def _numbered(models: Ints, standing: Mask, next_rows: Ints) -> Ints:
    """The row that each prediction gets in its model's queue."""
    places, rows = np.flatnonzero(standing), np.zeros_like(models)
    for serial, own in grouped(models[places]):
        rows[places[own]] = next_rows[serial] + np.arange(len(own))
    return rows


def _needed(records: Records, deciding: Iterable[Ints]) -> Mask:
    """Of an id that is labelled over and over, only the latest labels and those that decide."""
    needed, labels = np.ones(len(records.owners), bool), records.entries["model"] == LABEL
    places = np.flatnonzero(labels)
    earlier, later = places[:-MOST_PER_ID], places[MOST_PER_ID:]
    needed[earlier[records.owners[earlier] == records.owners[later]]] = False
    for chosen in deciding:
        needed[chosen] = True
    return needed


def _served(records: Records, readable: Matches) -> Mask:
    served = np.zeros(len(records.owners), bool)
    served[readable.labels] = True
    return served


def _verdicts(entries: Rows, matches: Matches, deciding: list[Ints]) -> ChosenLabels:
    firsts = np.diff(matches.predictions, prepend=-1) != 0
    labels = np.full((firsts.sum(), len(deciding)), NO_LABEL, CHOSEN_LABEL)
    rows = firsts.cumsum() - 1
    for column, chosen in enumerate(deciding):
        labels["label"][rows[chosen], column] = matches.classes[chosen]
        labels["delay_range"][rows[chosen], column] = delay_ranges(matches.delays[chosen])
        labels["source"][rows[chosen], column] = entries["row"][matches.labels[chosen]]
    return ChosenLabels(matches.models[firsts], entries["row"][matches.predictions[firsts]], labels)
