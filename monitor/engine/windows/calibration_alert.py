"""The `calibration_drift` alert of a horizon's total."""

from typing import Any

from msgspec import Struct, field

from monitor.drift.calibration import CalibrationTest, OpenSums, RatioPolicy, terms_of
from monitor.drift.detector import AlertState
from monitor.drift.labels.doubts import LabelExcuses
from monitor.engine.labels.drift_monitor import LabelDriftMonitor
from monitor.engine.rows import chances_of
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import (
    CALIBRATION_DRIFT,
    AlertChange,
    AlertView,
    Ratios,
    StreamName,
    overall,
)
from monitor.engine.storage import Document
from monitor.engine.windows.drop_alert import ClosedBlock
from monitor.stats.arrays import Floats, Rows


class CalibrationState(Struct):
    sums: list[OpenSums] = field(default_factory=list)  # one for each column of scores
    transitions: dict[str, int] = field(default_factory=dict)
    pairs: int = 0
    last_time: int = 0
    has_new_labels: bool = False  # A change in the labels has become their new normal.


class CalibrationAlert:
    """Has a test for each column of scores, and fires while any of them does.

    Call `add` with some pairs, `weigh` with each block that they close, and then `finish`.
    """

    def __init__(
        self,
        owner: Document[Any],
        key: str,
        name: StreamName,
        rules: ModelRules,
        timed: bool,
        labels: LabelDriftMonitor,
        state: CalibrationState,
    ) -> None:
        self._name, self._rules, self._labels, self._state = name, rules, labels, state
        self._policy = RatioPolicy(rules.calibration_tolerance, timed)
        self._classes = rules.classes or (None,)
        state.sums = state.sums or [OpenSums() for _ in rules.targets]
        stored = owner.storage.load(key, list[CalibrationTest])
        self.tests = stored or [CalibrationTest() for _ in rules.targets]
        self._stored_tests = Document(owner.storage, key, self.tests)
        for test in self.tests:
            test.adopt(self._policy)
        self._terms: list[Floats] = []  # of the latest pairs, by column
        self._taken: list[int] = []

    @property
    def state(self) -> AlertState:
        return overall(test.state for test in self.tests)

    def add(self, pairs: Rows) -> list[AlertChange]:
        """Labels that have a new normal give a new usual ratio, so the alert may start afresh."""
        columns = range(len(self.tests))
        has_new_labels, endings = any(map(self._labels.accepted, columns)), []
        if has_new_labels != self._state.has_new_labels:
            self._state.has_new_labels, endings = has_new_labels, self.restart()
        weights, chances = ~pairs["biased"] * 1.0, chances_of(pairs["score"], self._rules)
        weights = weights * pairs["weight"] if self._rules.weighted else weights
        self._terms = [
            terms_of(pairs["label"] == target, chances[:, column], weights)
            for column, target in enumerate(self._rules.targets)
        ]
        self._taken = [0 for _ in columns]
        return endings

    def weigh(self, closed: ClosedBlock, place: int) -> AlertChange | None:
        """`place` is that of the block's last pair, among those that were added."""
        column, chunk, state = closed.column, closed.block.chunk, self._state
        self._take(column, place + 1)
        block = state.sums[column].close(closed.block)
        if not block:
            return None
        test = self.tests[column]
        before, evidence = test.state, test.evidence
        state.pairs, state.last_time = closed.pairs, chunk.ended
        self._stored_tests.touch()
        doubts = LabelExcuses(() if state.has_new_labels else self._labels.doubts[column], False)
        change = None
        if evidence and doubts.touch(*evidence):  # Lost labels show only later.
            change = self._change(column, before, None)
            test.withdraw()
        elif not doubts.touch(chunk.began, chunk.ended):
            has_changed = test.observe(block, self._policy)
            change = self._change(column, before, test.state) if has_changed else None
        elif not evidence:
            test.interrupt()
        if change:
            self._count_transition(overall(before if t is test else t.state for t in self.tests))
        return change

    def finish(self) -> None:
        for column, terms in enumerate(self._terms):
            self._take(column, terms.shape[1])
        self._terms = []

    def restart(self) -> list[AlertChange]:
        endings, was = self.endings(AlertState.WARMING_UP), self.state
        self.tests[:] = [CalibrationTest() for _ in self.tests]
        self._state.sums = [OpenSums() for _ in self.tests]
        self._stored_tests.touch()
        self._count_transition(was)
        return endings

    def endings(self, after: AlertState | None) -> list[AlertChange]:
        """The changes that would end the tests that fire. `after` is None if the total is gone."""
        firing = (n for n, test in enumerate(self.tests) if test.state is AlertState.FIRING)
        return [self._change(column, AlertState.FIRING, after) for column in firing]

    def view(self) -> AlertView:
        """With several classes, the ratios are those of the class that moved most."""
        views = [self._view_of(test) for test in self.tests]
        worst = max(views, key=lambda view: view.ratios.factor if view.ratios else 0)
        return AlertView(
            CALIBRATION_DRIFT,
            self.state,
            transitions=dict(self._state.transitions),
            drop_began=worst.drop_began,
            ratios=worst.ratios,
            classes={name: view for name, view in zip(self._classes, views, strict=True) if name},
        )

    def _view_of(self, test: CalibrationTest) -> AlertView:
        if test.state is AlertState.FIRING:
            ratios = self._ratios(test)
            return AlertView(CALIBRATION_DRIFT, test.state, drop_began=test.began, ratios=ratios)
        usual = test.usual_ratio
        return AlertView(CALIBRATION_DRIFT, test.state, ratios=Ratios(usual) if usual else None)

    def _ratios(self, test: CalibrationTest) -> Ratios | None:
        usual = test.usual_ratio
        return Ratios(usual, test.ratio(self._policy)) if usual else None

    def _take(self, column: int, end: int) -> None:
        self._state.sums[column].add(self._terms[column][:, self._taken[column] : end])
        self._taken[column] = end

    def _count_transition(self, was: AlertState) -> None:
        if self.state is not was:
            self._state.transitions[self.state] = self._state.transitions.get(self.state, 0) + 1

    def _change(self, column: int, before: AlertState, after: AlertState | None) -> AlertChange:
        return AlertChange(
            self._name,
            CALIBRATION_DRIFT,
            before,
            after,
            self._state.pairs,
            self._state.last_time,
            of_class=self._classes[column],
            drop_began=self.tests[column].began,
            ratios=self._ratios(self.tests[column]),
        )
