"""An interval join of predictions and labels, by id.

Each id has a record in the index. A batch is joined in two steps:

1. `match` reads the records of its ids and adds its rows to them as entries. `matching` finds the
   repeats, and which prediction each label serves.
2. `decide` chooses the label that each of those predictions would now be counted with, and writes
   the records back.

Between the two, the models see their labels. A label that ends a silence may start a hold, and only
a hold lets a late label count, so the holds are an input of the second step.

The index forgets an entry after twice the longest wait, unless predictions are held for longer.

A prediction that comes behind the watermark gets a full wait from its arrival. One that is over a
wait behind is left out if labels of its time went unmatched.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Batch, Keys, Kind
from monitor.engine.counts import Counts
from monitor.engine.join import matching
from monitor.engine.join.handoff import (
    Choices,
    ChosenLabels,
    Decided,
    JoinFacts,
    JoinPolicies,
    JoinPolicy,
    ModelEvents,
    Repeats,
)
from monitor.engine.join.holds import held
from monitor.engine.join.id_sample import WhyUnmatched
from monitor.engine.join.index import Index, IndexState
from monitor.engine.join.label_matches import label_matches_of, opinions_of
from monitor.engine.join.matching import MOST_PER_ID, Matches, RuleTables
from monitor.engine.join.records import LABEL, LEFT_OUT, OLD, Records, distinct, entries_of
from monitor.engine.join.shadows import shadowed
from monitor.engine.join.unmatched import UnmatchedLabels, UnmatchedState
from monitor.engine.rows import NO_LABEL, concat
from monitor.engine.settings import ENDLESS, ModelRules, Settings
from monitor.engine.storage import Changes, DamagedState, Document
from monitor.stats.arrays import Floats, Ints, Mask, Rows, grouped, how_many
from monitor.timespan import NEVER, SECOND

_NOWHERE = np.empty(0, np.int64)


class JoinState(Struct):
    index: IndexState = field(default_factory=IndexState)
    unmatched: UnmatchedState = field(default_factory=UnmatchedState)
    spellings: list[str] = field(default_factory=list)  # of labels; entries hold their numbers
    sources: list[str] = field(default_factory=lambda: [""])  # likewise
    events: int = 0
    began: int = NEVER


class Matched(NamedTuple):
    """The predictions and labels of a batch between the two steps."""

    batch: Batch
    keys: Keys
    records: Records
    places: Ints  # of each entry in the batch, or OLD
    matches: Matches


class Join:
    """Keeps each id's predictions and labels, and says which label each prediction counts with."""

    def __init__(
        self,
        owner: Document[Any],
        index: Index,
        state: JoinState,
        settings: Settings,
        counts: Counts,
    ) -> None:
        self._state = state
        self._index = index
        self._longest_wait = settings.longest_wait
        self._timed = settings.timed
        self._counts = counts
        state.spellings += sorted(settings.known_labels.difference(state.spellings))
        self._spellings = {spelling: number for number, spelling in enumerate(state.spellings)}
        self._unmatched = UnmatchedLabels(owner, state.unmatched, self._longest_wait, counts)
        self._models: dict[int, tuple[str, ModelRules]] = {}
        self._tables: RuleTables | None = None
        self._oldest = -NEVER  # Nothing that was seen before this is needed.

    @property
    def in_memory(self) -> int:
        return self._index.in_memory + self._unmatched.in_memory

    @property
    def facts(self) -> JoinFacts:
        unmatched = self._state.unmatched
        return JoinFacts(
            self._choose_again, self._state.sources, unmatched.lost, unmatched.overtaken
        )

    def serve(self, models: dict[int, tuple[str, ModelRules]]) -> None:
        """Take the name and the rules of every model, by its serial."""
        if models.keys() != self._models.keys():
            self._models, self._tables = models, None

    def match(
        self, batch: Batch, serials: Ints, queue_ends: Ints
    ) -> tuple[dict[int, ModelEvents], Matched | None]:
        """Gives each model's events, and what `decide` needs unless all rows came already joined.

        `serials` has each row's model, LABEL or LEFT_OUT. `queue_ends` go by serial.
        """
        came_joined = (batch.kind == Kind.JOINED) | (batch.kind == Kind.LATE)
        counting = came_joined & (serials > 0)
        to_join = np.flatnonzero(~came_joined & (serials != LEFT_OUT))
        matched, labels, opinions = None, {}, {}
        repeats: dict[int, Repeats] = {}
        if len(to_join):
            own = batch if len(to_join) == len(batch) else batch[to_join]
            matched, counting[to_join], repeats = self._add(own, serials[to_join], queue_ends)
            entries, places, rules = matched.records.entries, matched.places, self._rules
            found = label_matches_of(own, entries, places, matched.matches, rules, self._paces(own))
            found = found._replace(places=to_join[found.places])
            labels = {serial: found.at(rows) for serial, rows in grouped(found.models)}
            said = opinions_of(entries, places, matched.matches, rules)
            opinions = {serial: said.at(rows) for serial, rows in grouped(said.models)}
        counted = np.flatnonzero(counting)
        predictions = {serial: counted[rows] for serial, rows in grouped(serials[counted])}
        events = {
            serial: ModelEvents(
                batch,
                predictions.get(serial, _NOWHERE),
                self._state.sources,
                labels.get(serial),
                opinions.get(serial),
                repeats.get(serial),
            )
            for serial in {**predictions, **labels, **opinions, **repeats}
        }
        return events, matched

    def decide(self, matched: Matched, policies: JoinPolicies) -> Decided:
        _, keys, records, places, matches = matched
        entries, is_new = records.entries, places != OLD
        matches = self._in_reach(entries, matches, policies)
        is_readable = matches.classes != NO_LABEL
        sampled = self._note_unmatched(matched, matches.where(is_readable))
        deciding = matching.deciding(matches, self._rules)
        needed = _needed(records, [matches.labels[chosen] for chosen in deciding])
        self._index.put(keys, records.where(needed), is_new[needed])

        unreadable = matches.where(~is_readable & is_new[matches.labels])
        seen = entries["seen"][unreadable.labels]
        last_unreadable = {n: int(seen[own].max()) for n, own in grouped(unreadable.models)}
        return Decided(
            self._choices(records, matches, deciding, policies), last_unreadable, sampled
        )

    def expire_labels(self, watermark: int, most: int, policies: JoinPolicies) -> int:
        """Count the labels that have waited for a prediction in vain, and say how many waited."""

        def find(keys: Keys) -> tuple[Rows, Mask]:
            records, matches = self._read(keys, policies)
            return records.entries, _are_matched(
                records, matches.where(matches.classes != NO_LABEL)
            )

        return self._unmatched.expire(watermark, most, find)

    def note_lost_predictions(self, until: int) -> None:
        self._state.unmatched.history_began = until

    def forget(self, watermark: int, first_waiting: int) -> None:
        """Call only once every prediction that is due has been counted."""
        self._oldest = min(watermark - self._longest_wait, first_waiting) - self._longest_wait
        self._index.forget(watermark, watermark - self._oldest)

    def rewind(self, watermark: int, waiting: Iterable[Keys]) -> None:
        """Bring the records of the waiting predictions, and of the labels, back to a time."""
        self._oldest = -NEVER
        keys = distinct(np.concatenate([self._unmatched.rewind(watermark), *waiting]))[0]
        owners, entries = self._find(keys)
        entries = entries.copy()
        for column in ("time", "seen"):
            entries[column] = np.minimum(entries[column], watermark)
        self._index.put(keys, Records(owners, entries), np.ones(len(owners), bool))

    def save(self, changes: Changes) -> None:
        self._index.save(changes)

    @property
    def _rules(self) -> RuleTables:
        if self._tables is None:
            spellings, longest = self._state.spellings, self._longest_wait
            self._tables = matching.rules_of(self._models, spellings, longest, self._timed)
        return self._tables

    def _add(
        self, batch: Batch, serials: Ints, queue_ends: Ints
    ) -> tuple[Matched, Mask, dict[int, Repeats]]:
        """Add rows to their records. Also gives the predictions that count, and the repeats."""
        keys, order, owners = distinct(batch.id)
        fresh = entries_of(batch, serials, self._spellings)
        fresh["row"] = batch.source.map(self._number_of_source, np.int64)
        records, places = _merged(self._find(keys), Records(owners, fresh.take(order)), order)
        kept, repeats = self._without_repeats(records, places != OLD)
        records, places = records.where(kept), places[kept]

        entries, counting = records.entries, np.zeros(len(batch), bool)
        scored = np.flatnonzero((places != OLD) & (entries["model"] != LABEL))
        counting[places[scored]] = True
        entries["row"][scored] = _numbered(serials, counting, queue_ends)[places[scored]]
        entries["strict"][matching.recurring(records, self._rules)] = True
        if self._state.unmatched.history_began == NEVER and counting.any():
            self._state.unmatched.history_began = batch.watermark.item(counting.argmax())
        matches = matching.match(records, self._rules)
        return Matched(batch, keys, records, places, matches), counting, repeats

    def _without_repeats(self, records: Records, is_new: Mask) -> tuple[Mask, dict[int, Repeats]]:
        """Which entries are kept: all but new repeats, and those for which an id has no room."""
        entries, kept = records.entries, np.ones(len(is_new), bool)
        again, originals = matching.repeats(records, self._rules)
        again, originals = again[is_new[again]], originals[is_new[again]]
        kept[again] = False
        crowded = matching.crowding(records, kept, self._rules)
        crowded = crowded[is_new[crowded]]
        kept[crowded] = False
        self._counts.id_overflow += len(crowded)
        seen, differs = (
            entries["seen"][again],
            entries["value"][again] != entries["value"][originals],
        )
        by_model = grouped(entries["model"][again])
        return kept, {serial: Repeats(seen[own], differs[own]) for serial, own in by_model}

    def _paces(self, batch: Batch) -> Floats:
        """Count the rows, and give the events a microsecond so far at each."""
        state = self._state
        state.began = min(state.began, batch.watermark.item(0))
        events = state.events + np.arange(len(batch))
        state.events += len(batch)
        paces: Floats = events / (batch.watermark - state.began).clip(SECOND)
        return paces

    def _note_unmatched(self, matched: Matched, readable: Matches) -> list[tuple[int, int, int]]:
        """Set the new labels that serve nobody aside. Gives `Decided.sampled`."""
        batch, _, records, places, _ = matched
        entries, sampled = records.entries, []
        if self._longest_wait != ENDLESS.micros:
            is_late = readable.waited > self._rules.longest[readable.models]
            self._unmatched.note_late(entries["seen"][readable.labels[is_late]])
            before = self._state.events - len(batch)
            for label in self._unmatched.explain(batch, entries, places, readable, before):
                sampled.append((label.model, batch.watermark.item(label.place), label.delay))
        unmatched = (places != OLD) & (entries["model"] == LABEL) & ~_are_matched(records, readable)
        unexplained = unmatched & (entries["unmatched"] == WhyUnmatched.NONE)
        entries["unmatched"][unexplained] = WhyUnmatched.NOT_SAMPLED
        if unmatched.any():
            self._unmatched.await_predictions(batch[np.sort(places[unmatched])])
        return sampled

    def _choices(
        self, records: Records, matches: Matches, deciding: list[Ints], policies: JoinPolicies
    ) -> dict[int, Choices]:
        entries = records.entries
        is_first = np.diff(matches.predictions, prepend=-1) != 0
        labels = ChosenLabels.none(how_many(is_first), len(deciding))
        of_match = is_first.cumsum() - 1
        for column, chosen in enumerate(deciding):
            own = of_match[chosen]
            labels.classes[:, column][own] = matches.classes[chosen]
            labels.sources[:, column][own] = entries["row"][matches.labels[chosen]]
            labels.delays[:, column][own] = matches.delays[chosen]
        rows = entries["row"][matches.predictions[is_first]]
        labelled = dict(grouped(matches.models[is_first]))
        shadows = shadowed(records, self._rules, lambda serial: policies[serial].ranks)
        choices = {}
        for serial in {**labelled, **shadows}:
            own = labelled.get(serial, _NOWHERE)
            choices[serial] = Choices(
                rows[own], labels.at(own), shadows.get(serial), self._state.sources
            )
        return choices

    def _choose_again(self, model: int, policy: JoinPolicy, first_row: int, keys: Keys) -> Choices:
        """The choices for some rows of a model's queue, read from the records of their ids."""
        records = self._find(distinct(keys)[0])
        records = records.where(np.isin(records.entries["model"], [LABEL, model]))
        rows = records.entries["row"][records.entries["model"] == model]
        if how_many((rows >= first_row) & (rows < first_row + len(keys))) != len(keys):
            raise DamagedState("a waiting prediction is missing")
        policies = {model: policy}
        matches = self._in_reach(records.entries, matching.match(records, self._rules), policies)
        deciding = matching.deciding(matches, self._rules)
        none = Choices(_NOWHERE, ChosenLabels.none(0, len(deciding)), None, ())
        return self._choices(records, matches, deciding, policies).get(model, none)

    def _number_of_source(self, source: str) -> int:
        if source not in self._state.sources:
            self._state.sources.append(source)
        return self._state.sources.index(source)

    def _find(self, keys: Keys) -> Records:
        """Without the entries of models that are gone, and those that nothing can need now."""
        records = self._index.find(keys)
        known = np.isin(records.entries["model"], [LABEL, *self._models], kind="table")
        return records.where(known & (records.entries["seen"] >= self._oldest))

    def _read(self, keys: Keys, policies: JoinPolicies) -> tuple[Records, Matches]:
        records = self._find(distinct(keys)[0])
        matches = matching.match(records, self._rules)
        return records, self._in_reach(records.entries, matches, policies)

    def _in_reach(self, entries: Rows, matches: Matches, policies: JoinPolicies) -> Matches:
        """A hold excuses late labels, and keeps expired ones in reach. Other expired ones go."""
        waits = self._rules.longest[matches.models]
        late = np.flatnonzero(np.maximum(matches.delays, matches.waited) > waits)
        if not len(late):
            return matches
        kept, seen = ~matching.expired(matches, self._rules), entries["seen"]
        for serial, rows in grouped(matches.models[late]):
            own, wait = late[rows], self._rules.longest.item(serial)
            predicted, labelled = seen[matches.predictions[own]], seen[matches.labels[own]]
            own = own[held(policies[serial].holds, predicted, labelled, wait)]
            kept[own] = True
            matches.excused[own] = ~matches.inexcusable[own]
        return matches.where(kept)


def _merged(old: Records, new: Records, places: Ints) -> tuple[Records, Ints]:
    """With each entry's place in the batch, or OLD."""
    if not len(old.owners):
        return new, places
    owners = np.concatenate([old.owners, new.owners])
    order = owners.argsort(kind="stable")
    places = np.concatenate([np.full(len(old.owners), OLD), places])
    return Records(owners[order], concat([old.entries, new.entries]).take(order)), places[order]


def _numbered(serials: Ints, counting: Mask, queue_ends: Ints) -> Ints:
    """The row that each prediction gets in its model's queue."""
    places, rows = np.flatnonzero(counting), np.zeros_like(serials)
    for serial, own in grouped(serials[places]):
        rows[places[own]] = queue_ends[serial] + np.arange(len(own))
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


def _are_matched(records: Records, readable: Matches) -> Mask:
    are_matched = np.zeros(len(records.owners), bool)
    are_matched[readable.labels] = True
    return are_matched
