"""The `auc_drop` alert of one slice: its pairs are cut into blocks, and each block is tested."""

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.blocks import GROWTH, SEGMENT_GROWTH, OpenBlock
from monitor.drift.detector import AlertState
from monitor.drift.drop import DropPolicy, DropTest, blocks_of
from monitor.drift.labels.doubts import Doubts, LabelExcuses
from monitor.drift.pool import Pool
from monitor.drift.pyramid import Block
from monitor.drift.usual import USUAL_Z, Usual
from monitor.engine.log import PagedLog
from monitor.engine.rows import cases_of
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
from monitor.engine.storage import Document, decode, fetch
from monitor.engine.windows.group_blocks import GroupBlock
from monitor.stats.arrays import Ints, Mask, Rows, chosen
from monitor.timespan import NEVER


class DropAlertState(Struct):
    blocks: list[OpenBlock] = field(default_factory=list)  # one for each column of scores
    transitions: dict[str, int] = field(default_factory=dict)
    groups: GroupBlock | None = None  # where the last test is of the GAUC


class Baselines(NamedTuple):
    """What an alert measures drops from."""

    policies: list[DropPolicy]  # for each column of scores
    total: "DropAlert | None"  # A version is tested against its model's baselines.
    offset: Callable[[int], float]  # By so much a new normal in the labels has moved a column's.


class ClosedBlock(NamedTuple):
    place: int  # of its last pair, among those that were just added
    column: int  # of its test
    pairs: int  # that the slice had counted by then
    block: Block[Pool]


class DropAlert:
    """Has a test for each column of scores and, in a total with groups, a last one for the GAUC.

    The alert fires while any of them does.
    """

    def __init__(
        self,
        owner: Document[Any],
        name: StreamName,
        rules: ModelRules,
        pairs: PagedLog,
        baselines: Baselines,
    ) -> None:
        self._state: DropAlertState = owner.value
        self._owner, self._name, self._rules, self._pairs = owner, name, rules, pairs
        self._columns = len(rules.targets)
        self._classes = (*(rules.classes or [None]), None)
        self._total, self._offset = baselines.total, baselines.offset
        self._dropped: dict[int, float | None] = {}  # by column, since the last pair
        # The tests are stored apart, since they are large and change only when a block closes.
        key, is_stored = f"{owner.name}/alerts", bool(self._state.blocks)
        self._tests = (
            decode(fetch(owner.storage, key.encode()), list[DropTest]) if is_stored else []
        )
        self._stored_tests = Document(owner.storage, key, self._tests)
        if not is_stored:
            self._start()
        self._fit_to_groups()
        policies = baselines.policies
        self._policies = [*policies, policies[0]._replace(baseline=None)][: len(self._tests)]
        for test, policy in zip(self._tests, self._policies, strict=True):
            test.adopt(policy)

    @property
    def state(self) -> AlertState:
        return overall(test.state for test in self._tests)

    @property
    def first_needed(self) -> int:
        """The number of the first pair that the slice must still keep for it."""
        return self._state.groups.start if self._state.groups else NEVER

    @property
    def baseline(self) -> float | None:
        """With several classes, the mean of theirs."""
        known = [*filter(None, map(self.baseline_of, range(self._columns)))]
        return fmean(known) if known else None

    def baseline_of(self, column: int) -> float | None:
        healthy = self._tests[column].baseline(self._policies[column], self._borrowed(column))
        return healthy and healthy + self._offset(column % self._columns)

    def drop_began(self, column: int) -> int | None:
        """By estimate, while a test fires."""
        test = self._tests[column]
        return test.began if test.state is AlertState.FIRING else None

    def add(self, pairs: Rows, versions: Ints) -> Iterator[ClosedBlock]:
        """Take the pairs that the slice has just logged, and give the blocks to `weigh`."""
        self._dropped.clear()
        before = self._pairs.end - len(pairs)
        if self._state.groups:
            for end, block in self._state.groups.close(self._pairs, self._rules):
                yield ClosedBlock(end - before - 1, self._columns, end, block)
        trusted = self._are_trusted(pairs)
        places = np.flatnonzero(trusted)
        for last, column, block in self._cut(chosen(pairs, trusted), chosen(versions, trusted)):
            yield ClosedBlock(places.item(last), column, before + places.item(last) + 1, block)

    def weigh(self, closed: ClosedBlock, doubts: Doubts = ()) -> AlertChange | None:
        _, column, pairs, block = closed
        test = self._tests[column]
        before = test.state
        self._stored_tests.touch()
        excuses = LabelExcuses(doubts, may_raise=not self._name.segment) if doubts else None
        if not test.observe(block, self._policies[column], self._borrowed(column), excuses):
            return None
        self._count_transition(overall(before if t is test else t.state for t in self._tests))
        return AlertChange(
            self._name,
            AUC_DROP,
            before,
            test.state,
            pair=pairs,
            time=block.chunk.ended,
            of_class=self._classes[column],
            baseline=self.baseline_of(column),
            drop_began=test.began,
            dropped_auc=test.dropped_auc(),
            measure=self._measure(column),
        )

    def learn_again(self, since: int, version: int) -> Iterator[AlertChange]:
        """From the pairs that the slice's windows still hold."""
        pairs = self._pairs.all_rows()
        pairs = pairs[(pairs["time"] >= since) & self._are_trusted(pairs)]
        before = self._pairs.end - len(pairs)
        for last, column, block in self._cut(pairs, np.full(len(pairs), version)):
            if change := self.weigh(ClosedBlock(last, column, before + last + 1, block)):
                yield change

    def restart(self) -> list[AlertChange]:
        endings, was = self.endings(AlertState.WARMING_UP), self.state
        self._start()
        self._fit_to_groups()
        self._count_transition(was)
        return endings

    def endings(self, after: AlertState | None) -> list[AlertChange]:
        """The changes that would end the tests that fire. `after` is None if the slice is gone."""
        return [
            AlertChange(
                self._name,
                AUC_DROP,
                AlertState.FIRING,
                after,
                pair=self._pairs.end,
                time=test.pace.last,
                of_class=self._classes[column],
                dropped_auc=self._dropped_auc(column),
                measure=self._measure(column),
            )
            for column, test in enumerate(self._tests)
            if test.state is AlertState.FIRING and test.pace
        ]

    def usual_range(self, window: WindowMetrics) -> tuple[float, float] | None:
        """The ordinary AUCs of such a window. With several classes, the means of theirs."""
        columns = range(self._columns)
        found = [self._tests[n].usual_range(window.pairs, self._borrowed(n)) for n in columns]
        if None in found:
            return None
        lowers, uppers = zip(*filter(None, found), strict=True)
        moved = fmean(map(self._offset, columns))
        lower, upper = fmean(lowers) + moved, fmean(uppers) + moved
        if self._rules.counts_each and window.stderr:  # Its pairs may be of only a few ids.
            middle, reach = (lower + upper) / 2, USUAL_Z * window.stderr
            return max(min(lower, middle - reach), 0), min(max(upper, middle + reach), 1)
        return lower, upper

    def view(self, now: int, held: bool) -> AlertView:
        """With several classes, the figures are the means of theirs."""
        views = [self._view_of(column, now) for column in range(self._columns)]
        firing = [view for view in views if view.state is AlertState.FIRING]
        areas = [
            view.baseline if view.dropped_auc is None else view.dropped_auc
            for view in views
            if view.baseline is not None
        ]
        return AlertView(
            kind=AUC_DROP,
            state=self.state,
            held=held,
            transitions=dict(self._state.transitions),
            baseline=self.baseline,
            detectable_drop=max(filter(None, (v.detectable_drop for v in views)), default=None),
            drop_began=min((view.drop_began or 0 for view in firing), default=None),
            dropped_auc=fmean(areas) if firing else None,
            classes={name: view for name, view in zip(self._classes, views, strict=False) if name},
            gauc=self._view_of(self._columns, now) if self._state.groups else None,
        )

    def _start(self) -> None:
        growth = SEGMENT_GROWTH if self._name.segment else GROWTH
        self._state.blocks = [OpenBlock(growth) for _ in range(self._columns)]
        self._state.groups = None
        self._tests[:] = [DropTest() for _ in range(self._columns)]
        self._touch()

    def _fit_to_groups(self) -> None:
        """A field for groups may have been named or dropped since the alert was stored."""
        wants_groups = self._rules.grouped and self._name.is_total
        if wants_groups and not self._state.groups:
            self._state.groups = GroupBlock(self._pairs.end)
            self._tests.append(DropTest())
            self._touch()
        elif self._state.groups and not wants_groups:
            self._state.groups = None
            self._tests.pop()
            self._touch()

    def _touch(self) -> None:
        self._owner.touch()
        self._stored_tests.touch()

    def _count_transition(self, was: AlertState) -> None:
        if self.state is not was:
            self._state.transitions[self.state] = self._state.transitions.get(self.state, 0) + 1

    def _are_trusted(self, pairs: Rows) -> Mask:
        trusted: Mask = ~pairs["biased"]
        return trusted & (pairs["weight"] > 0) if self._rules.weighted else trusted

    def _cut(self, pairs: Rows, versions: Ints) -> Iterator[tuple[int, int, Block[Pool]]]:
        """Each block that closes, after the place of its last pair and its column."""
        weights = pairs["weight"] if self._rules.weighted else None
        times, cases = pairs["time"], cases_of(pairs, self._rules)
        for column, target in enumerate(self._rules.targets):
            positive, scores = pairs["label"] == target, pairs["score"][:, column]
            block = self._state.blocks[column]
            for last, closed in blocks_of(block, positive, scores, versions, times, weights, cases):
                yield last, column, closed

    def _measure(self, column: int) -> str:
        return GAUC if column == self._columns else AUC

    def _borrowed(self, column: int) -> Usual | None:
        return self._total._tests[column].usual if self._total else None

    def _dropped_auc(self, column: int) -> float | None:
        if column not in self._dropped:
            unfinished = self._state.blocks[column] if column < self._columns else None
            self._dropped[column] = self._tests[column].dropped_auc(unfinished)
        return self._dropped[column]

    def _view_of(self, column: int, now: int) -> AlertView:
        test, is_timed = self._tests[column], self._policies[column].timed
        return AlertView(
            AUC_DROP,
            test.state,
            baseline=self.baseline_of(column),
            detectable_drop=test.detectable_drop(now, self._borrowed(column)) if is_timed else None,
            drop_began=self.drop_began(column),
            dropped_auc=self._dropped_auc(column) if test.state is AlertState.FIRING else None,
        )
