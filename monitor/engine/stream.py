"""A stream: the pairs of a total, a version or a segment value at one wait."""

import numpy as np
from msgspec import Struct, field

from monitor.alerts.baseline import Baseline, Policy
from monitor.alerts.blocks import Block
from monitor.alerts.drop import AlertState
from monitor.alerts.watch import Watch
from monitor.engine.pairs import PAIR
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import AUC_DROP, AlertChange, AlertView, StreamName
from monitor.engine.storage import (
    PAGE_ROWS,
    Changes,
    Store,
    decode,
    encode,
    fetch,
    page_key,
    pages,
)
from monitor.engine.timeline import Extent
from monitor.engine.window import Window
from monitor.stats.arrays import Rows
from monitor.stats.fifo import Fifo


class StreamState(Struct):
    pairs: Extent = field(default_factory=Extent)
    watch: Watch = field(default_factory=Watch)
    transitions: dict[str, int] = field(default_factory=dict)


class Stream:
    def __init__(self, key: str, name: StreamName, rules: ModelRules, state: StreamState) -> None:
        self.name = name
        self.state = state
        self.unsaved = True
        self.pairs = Fifo(PAIR, state.pairs.start)
        self.windows = [Window(rule, self.pairs, rules) for rule in rules.windows]
        self._key = key

    @classmethod
    def load(cls, store: Store, key: str, name: StreamName, rules: ModelRules) -> "Stream":
        state = stored_state(store, key)
        stream = cls(key, name, rules, state)
        for page in pages(state.pairs.start, state.pairs.end):
            if stream.pairs.end < state.pairs.end:
                rows = np.frombuffer(fetch(store, page_key(key, page)), PAIR)
                held = min(state.pairs.end, (page + 1) * PAGE_ROWS) - stream.pairs.end
                stream.pairs.extend(rows[-held:])
        return stream

    def add(self, rows: Rows, until: int) -> None:
        self.pairs.extend(rows)
        self.unsaved = True
        if any(window.is_far_behind for window in self.windows):
            self.slide(until)

    def slide(self, until: int) -> None:
        for window in self.windows:
            window.slide(until)
        start = min(window.start for window in self.windows)
        if start > self.pairs.start:
            self.pairs.drop_before(start)
            self.unsaved = True

    def weigh(
        self, block: Block, pair: int, policy: Policy, borrowed: Baseline | None
    ) -> AlertChange | None:
        watch = self.state.watch
        before = watch.test.state
        if not watch.observe(block, policy, borrowed):
            return None
        after, transitions = watch.test.state, self.state.transitions
        transitions[after] = transitions.get(after, 0) + 1
        view = self.alert(policy, borrowed, block.ended, held=False)
        facts = view.baseline, view.drop_began, view.dropped_auc
        return AlertChange(self.name, AUC_DROP, before, after, pair, block.ended, *facts)

    def alert(self, policy: Policy, borrowed: Baseline | None, now: int, held: bool) -> AlertView:
        test = self.state.watch.test
        reference = (borrowed or self.state.watch.baseline).reference(policy)
        firing = test.state is AlertState.FIRING
        return AlertView(
            kind=AUC_DROP,
            state=test.state,
            held=held,
            transitions=dict(self.state.transitions),
            baseline=reference and (policy.given or 1 - reference.loss),
            detectable_drop=(
                test.detectable_drop(reference, policy.tolerance, now)
                if reference and policy.timed
                else None
            ),
            drop_began=test.cause.began if firing else None,
            dropped_auc=test.dropped_auc if firing else None,
        )

    def save(self, changes: Changes) -> None:
        """Write the pages that have grown and delete those that every window has left."""
        if not self.unsaved:
            return
        saved, start, end = self.state.pairs, self.pairs.start, self.pairs.end
        for page in pages(saved.start, saved.end):
            if page >= start // PAGE_ROWS:
                break
            changes[page_key(self._key, page)] = None
        if end > saved.end:
            for page in pages(max(saved.end, start), end):
                first, last = max(page * PAGE_ROWS, start), min((page + 1) * PAGE_ROWS, end)
                changes[page_key(self._key, page)] = self.pairs.rows(first, last).tobytes()
        self.state.pairs = Extent(start, end)
        changes[self._key.encode()] = encode(self.state)
        self.unsaved = False


def stored_state(store: Store, key: str) -> StreamState:
    return decode(fetch(store, key.encode()), StreamState)


def erase_stream(key: str, state: StreamState, changes: Changes) -> None:
    changes[key.encode()] = None
    for page in pages(state.pairs.start, state.pairs.end):
        changes[page_key(key, page)] = None
