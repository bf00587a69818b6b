"""A track: all the streams of one model at one wait."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.alerts.baseline import Baseline, Policy
from monitor.alerts.drop import AlertState
from monitor.engine.counts import Coverage, Settled
from monitor.engine.pairs import TOTAL, PairBuffer
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import AUC_DROP, AlertChange, StreamName, StreamView, WindowView
from monitor.engine.storage import Changes, Store
from monitor.engine.stream import Stream, StreamState, erase_stream
from monitor.stats.bands import band
from monitor.timespan import Span


class Group(NamedTuple):
    version: str = ""
    segment: str = ""


class TrackState(Struct):
    serial: int
    cursor: int = 0  # the first row of the model's timeline that still waits
    groups: list[int] = field(default_factory=list)
    settled: Settled = field(default_factory=Settled)
    coverage: Coverage = field(default_factory=Coverage)

    def stream_key(self, model: int, group: int) -> str:
        return f"stream/{model}/{self.serial}/{group}"


class Owner(NamedTuple):
    """What a track needs to know of its model."""

    serial: int
    name: str
    rules: ModelRules
    timed: bool
    groups: Mapping[int, Group]
    announce: Callable[[AlertChange], None]


class Track:
    def __init__(self, store: Store, owner: Owner, wait: Span, state: TrackState) -> None:
        self.wait = wait
        self.state = state
        self.buffer = PairBuffer()
        self.is_early_look = 0 < wait.micros < owner.rules.longest_wait
        self._owner = owner
        self._erased: Changes = {}
        self.streams = {
            group: Stream.load(store, self._key(group), self._name(group), owner.rules)
            for group in state.groups
        }
        self._stream(TOTAL)

    def count(self, until: int, holds: Iterable[tuple[int, int]]) -> None:
        """Move the buffered pairs into their streams. Alerts skip pairs whose time is in a hold."""
        if not self.buffer:
            return
        rows, versions, members = self.buffer.take()
        weighed = np.ones(len(rows), bool)
        for start, end in holds:
            weighed[slice(*rows["time"].searchsorted([start, end]))] = False
        blocks = []
        for group, indices in members.items():
            if group != TOTAL and group not in self._owner.groups:
                continue  # of a segment field that the config no longer names
            stream = self._stream(group)
            counted = stream.pairs.end
            stream.add(rows[indices], until)
            places = np.flatnonzero(weighed[indices])
            chosen = indices[places]
            part = rows[chosen]
            for last, block in stream.state.watch.block.fill(
                part["label"] == 1, part["score"], versions[chosen], part["time"]
            ):
                blocks.append((int(chosen[last]), group, counted + int(places[last]) + 1, block))
        # In the order of the pairs, because versions are weighed against the total's baseline.
        for _, group, pair, block in sorted(blocks, key=itemgetter(0, 1)):
            if change := self.streams[group].weigh(block, pair, *self._standard(group)):
                self._owner.announce(change)

    def drop(self, group: int) -> None:
        if stream := self.streams.pop(group, None):
            self.state.groups.remove(group)
            erase_stream(self._key(group), stream.state, self._erased)
            test = stream.state.watch.test
            if test.state is AlertState.FIRING:
                last_pair = stream.pairs.end, test.last_time
                self._owner.announce(
                    AlertChange(stream.name, AUC_DROP, test.state, None, *last_pair)
                )

    def views(self, live: set[int], until: int, biased: bool, held: bool) -> Iterator[StreamView]:
        for group, stream in self.streams.items():
            if group != TOTAL and group not in live:
                continue
            stream.slide(until)
            windows = []
            for window in stream.windows:
                figures = window.figures()
                rarest = 0 if biased else min(figures.positives, figures.negatives)
                level = band(figures.auc, rarest, self._owner.rules.band_edges)
                windows.append(
                    WindowView(window.rule.name, figures, None if self.is_early_look else level)
                )
            alert = stream.alert(*self._standard(group), until, held)
            yield StreamView(stream.name, stream.pairs.end, windows, [alert])

    def save(self, changes: Changes) -> None:
        changes.update(self._erased)
        self._erased.clear()
        for stream in self.streams.values():
            stream.save(changes)

    def _standard(self, group: int) -> tuple[Policy, Baseline | None]:
        """What a group is tested against: a policy, and for a version the total's baseline."""
        name, rules = self.streams[group].name, self._owner.rules
        given = None if name.segment or self.is_early_look else rules.baseline
        borrowed = self.streams[TOTAL].state.watch.baseline if name.version else None
        return Policy(rules.tolerance, given, self._owner.timed), borrowed

    def _stream(self, group: int) -> Stream:
        if group not in self.streams:
            self.streams[group] = Stream(
                self._key(group), self._name(group), self._owner.rules, StreamState()
            )
            self.state.groups.append(group)
        return self.streams[group]

    def _key(self, group: int) -> str:
        return self.state.stream_key(self._owner.serial, group)

    def _name(self, group: int) -> StreamName:
        version, segment = Group() if group == TOTAL else self._owner.groups[group]
        return StreamName(self._owner.name, version, segment, self.wait.text)
