"""A slice: the pairs of a total, a version or a segment value at one wait."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
from msgspec import Struct, field

from monitor.drift.blocks import GROWTH, SEGMENT_GROWTH, OpenBlock
from monitor.drift.detector import AlertState
from monitor.drift.drop import DropPolicy, DropTest, blocks_of
from monitor.drift.labels.doubts import Doubts, LabelExcuses
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Block
from monitor.drift.usual import USUAL_Z, Usual
from monitor.engine.log import load_rows, save_rows
from monitor.engine.rows import cases_of, pair_dtype, pairs_of
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import (
    AUC,
    AUC_DROP,
    GAUC,
    AlertChange,
    AlertView,
    StreamName,
    WindowMetrics,
    overall,
)
from monitor.engine.storage import Changes, Extent, Store, decode, encode, erase, fetch
from monitor.engine.windows.group_blocks import GroupBlock
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Ints, Mask, Rows, chosen
from monitor.stats.fifo import Fifo


class SliceState(Struct):
    blocks: list[OpenBlock]  # one for each column of scores
    pairs: Extent = field(default_factory=Extent)
    transitions: dict[str, int] = field(default_factory=dict)
    long_pairs: bool = False
    shadow_pairs: int = 0  # of a version, that are not in the total
    groups: GroupBlock | None = None  # where the last test is of the GAUC


class Slice:
    """It is new unless it has a `store` to be read from.

    `total` is given for a version, which is tested against its model's baselines. `accepted` gives,
    for a column of scores, how far a new normal in the labels has moved the baseline.
    """

    def __init__(
        self,
        store: Store | None,
        key: str,
        name: StreamName,
        rules: ModelRules,
        policies: list[DropPolicy],
        total: "Slice | None",
        window_pairs: int,
        accepted: Callable[[int], float],
    ) -> None:
        self._accepted = accepted
        self.name = name
        columns, growth = len(rules.targets), SEGMENT_GROWTH if name.segment else GROWTH
        self.state = SliceState([OpenBlock(growth) for _ in range(columns)])
        self.tests = [DropTest() for _ in range(columns)]
        self.unsaved = self._tests_unsaved = not store
        if store:
            self.state = decode(fetch(store, key.encode()), SliceState)
            self.tests = decode(fetch(store, _tests_key(key)), list[DropTest])
            self.pairs = load_rows(
                store, key, pair_dtype(columns, self.state.long_pairs), self.state.pairs
            )
        else:
            self.pairs = Fifo(pair_dtype(columns))
        self._key, self._rules = key, rules
        self._fit_to_rules()
        self.windows = [Window(rule, self.pairs, rules, window_pairs) for rule in rules.windows]
        self._classes = (*(rules.classes or [None]), None)
        self._targets = rules.targets
        policies = [*policies, policies[0]._replace(baseline=None)][: len(self.tests)]
        self._policies = policies
        self._total = total
        self._dropped: dict[int, float | None] = {}  # by column, since the last pair
        for test, policy in zip(self.tests, policies, strict=True):
            test.detector.usual.adopt(policy)

    @property
    def alert_state(self) -> AlertState:
        return overall(test.state for test in self.tests)

    @property
    def pooled_state(self) -> AlertState:
        return overall(test.state for test in self.tests[: len(self._targets)])

    @property
    def last_time(self) -> int | None:
        """Of its latest pair, if a window holds that."""
        pairs = self.pairs
        return pairs.rows(pairs.end - 1, pairs.end)["time"].item() if len(pairs) else None

    @property
    def baseline(self) -> float | None:
        """With several classes, the mean of theirs."""
        known = [*filter(None, map(self.baseline_of, range(len(self._targets))))]
        return fmean(known) if known else None

    def baseline_of(self, column: int) -> float | None:
        healthy = self.tests[column].baseline(self._policies[column], self._borrowed(column))
        return healthy and healthy + self._accepted(column % len(self._targets))

    def add(
        self, pairs: Rows, versions: Ints, until: int
    ) -> Iterator[tuple[int, int, int, Block[Pool]]]:
        """Gives the blocks to `weigh`: each after its last pair's place, its column and number."""
        counted = self.pairs.end
        self.pairs.extend(pairs)
        self._dropped.clear()
        self.unsaved = True
        for window in self.windows:
            window.skip(until)
        self._drop_unheld()
        if groups := self.state.groups:
            for end, closed in groups.close(self.pairs, self._rules):
                yield end - counted - 1, len(self._targets), end, closed
        places = np.flatnonzero(trusted := ~pairs["biased"] & self._weighs(pairs))
        for last, column, closed in self._blocks(chosen(pairs, trusted), chosen(versions, trusted)):
            yield places.item(last), column, counted + places.item(last) + 1, closed

    def learn_again(self, since: int, version: int) -> Iterator[AlertChange]:
        """From the pairs that its windows still hold."""
        pairs = self.pairs.rows(self.pairs.start, self.pairs.end)
        pairs = pairs[(pairs["time"] >= since) & self._weighs(pairs)]
        for last, column, block in self._blocks(pairs, np.full(len(pairs), version)):
            if change := self.weigh(column, block, self.pairs.end - len(pairs) + last + 1):
                yield change

    def _fit_to_rules(self) -> None:
        """A field for weights or groups may have been named or dropped since it was stored."""
        state, rules, old = self.state, self._rules, self.pairs
        if state.long_pairs != rules.long_pairs:
            pairs = pairs_of(old.rows(old.start, old.end), rules.long_pairs)
            self.pairs = Fifo(pairs.dtype, old.start)
            self.pairs.extend(pairs)
            state.long_pairs, state.pairs.end, self.unsaved = rules.long_pairs, old.start, True
        if bool(state.groups) != (rules.grouped and self.name.is_total):
            state.groups = None if state.groups else GroupBlock(old.end)
            self.tests = [*self.tests[: len(rules.targets)], *[DropTest()] * bool(state.groups)]
            self.unsaved = self._tests_unsaved = True

    def _weighs(self, pairs: Rows) -> Mask | bool:
        return np.greater(pairs["weight"], 0) if self._rules.weighted else True

    def _blocks(self, pairs: Rows, versions: Ints) -> Iterator[tuple[int, int, Block[Pool]]]:
        for column, (target, block) in enumerate(
            zip(self._targets, self.state.blocks, strict=True)
        ):
            columns = pairs["label"] == target, pairs["score"][:, column], versions, pairs["time"]
            weights = pairs["weight"] if self._rules.weighted else None
            ids = cases_of(pairs, self._rules)
            for last, closed in blocks_of(block, *columns, weights, ids):
                yield last, column, closed

    def slide(self, until: int) -> None:
        for window in self.windows:
            window.slide(until)
        self._drop_unheld()

    def _drop_unheld(self) -> None:
        start = min(window.start for window in self.windows)
        start = min(start, self.state.groups.start) if self.state.groups else start
        if start > self.pairs.start:
            self.pairs.drop_before(start)
            self.unsaved = True

    def weigh(
        self, column: int, block: Block[Pool], pair: int, doubts: Doubts = ()
    ) -> AlertChange | None:
        test, policy, borrowed = self.tests[column], self._policies[column], self._borrowed(column)
        before, self._tests_unsaved = test.state, True
        excuses = LabelExcuses(doubts, may_raise=not self.name.segment) if doubts else None
        if not test.observe(block, policy, borrowed, excuses):
            return None
        others = [other.state for other in self.tests if other is not test]
        if (state := self.alert_state) is not overall([before, *others]):
            self.state.transitions[state] = self.state.transitions.get(state, 0) + 1
        facts = (
            self._classes[column],
            self.baseline_of(column),
            test.began,
            test.dropped_auc(),
        )
        alert = self.name, AUC_DROP, before, test.state, pair, block.chunk.ended
        return AlertChange(*alert, *facts, measure=self._measure(column))

    def usual_range(self, window: WindowMetrics) -> tuple[float, float] | None:
        """With several classes, the means of theirs."""
        found = [
            test.usual_range(window.pairs, self._borrowed(n))
            for n, test in enumerate(self.tests[: len(self._targets)])
        ]
        if None in found:
            return None
        lowers, uppers = zip(*filter(None, found), strict=True)
        moved = fmean(map(self._accepted, range(len(self._targets))))
        lower, upper = fmean(lowers) + moved, fmean(uppers) + moved
        if self._rules.counts_each and window.stderr:  # Its pairs may be of only a few ids.
            middle, reach = (lower + upper) / 2, USUAL_Z * window.stderr
            return max(min(lower, middle - reach), 0), min(max(upper, middle + reach), 1)
        return lower, upper

    def alert(self, now: int, held: bool) -> AlertView:
        """With several classes, it fires while any does, and its figures are their means."""
        views = [self._view(column, now) for column in range(len(self._targets))]
        gauc = self._view(len(views), now) if self.state.groups else None
        armed = [view for view in views if view.baseline is not None]
        firing = [view for view in views if view.state is AlertState.FIRING]
        return AlertView(
            kind=AUC_DROP,
            state=self.alert_state,
            held=held,
            transitions=dict(self.state.transitions),
            baseline=self.baseline,
            detectable_drop=max(filter(None, (v.detectable_drop for v in views)), default=None),
            drop_began=min((view.drop_began or 0 for view in firing), default=None),
            dropped_auc=(
                fmean(v.baseline or 0 if v.dropped_auc is None else v.dropped_auc for v in armed)
                if firing
                else None
            ),
            classes={name: view for name, view in zip(self._classes, views, strict=False) if name},
            gauc=gauc,
        )

    def save(self, changes: Changes) -> None:
        if self.unsaved:
            save_rows(self._key, self.pairs, self.state.pairs, changes)
            changes[self._key.encode()] = encode(self.state)
            self.unsaved = False
        if self._tests_unsaved:
            changes[_tests_key(self._key)] = encode(self.tests)
            self._tests_unsaved = False

    def retire(self, changes: Changes) -> list[AlertChange]:
        erase(self._key, changes)
        return self.endings(None)

    def restart_alerts(self) -> list[AlertChange]:
        endings, again = self.endings(AlertState.WARMING_UP), AlertState.WARMING_UP
        if self.alert_state is not again:
            self.state.transitions[again] = self.state.transitions.get(again, 0) + 1
        self.state.blocks = [OpenBlock(block.growth) for block in self.state.blocks]
        self.tests = [DropTest() for _ in self.tests]
        self.state.groups = self.state.groups and GroupBlock(self.pairs.end)
        self.unsaved = self._tests_unsaved = True
        return endings

    def endings(self, after: AlertState | None) -> list[AlertChange]:
        firing, pair = AlertState.FIRING, self.pairs.end
        return [
            AlertChange(
                *(self.name, AUC_DROP, firing, after, pair, test.pace.last, self._classes[column]),
                dropped_auc=self._dropped_auc(column),
                measure=self._measure(column),
            )
            for column, test in enumerate(self.tests)
            if test.state is firing and test.pace
        ]

    def _measure(self, column: int) -> str:
        return GAUC if column == len(self._targets) else AUC

    def _borrowed(self, column: int) -> Usual | None:
        return self._total.tests[column].detector.usual if self._total else None

    def _dropped_auc(self, column: int) -> float | None:
        if column not in self._dropped:
            unfinished = self.state.blocks[column] if column < len(self._targets) else None
            self._dropped[column] = self.tests[column].dropped_auc(unfinished)
        return self._dropped[column]

    def _view(self, column: int, now: int) -> AlertView:
        test, policy, borrowed = self.tests[column], self._policies[column], self._borrowed(column)
        firing = test.state is AlertState.FIRING
        return AlertView(
            AUC_DROP,
            test.state,
            baseline=self.baseline_of(column),
            detectable_drop=test.detectable_drop(now, borrowed) if policy.timed else None,
            drop_began=test.began if firing else None,
            dropped_auc=self._dropped_auc(column) if firing else None,
        )


def _tests_key(key: str) -> bytes:
    """They are stored apart, since they are larger and change only when a block closes."""
    return f"{key}/alerts".encode()
