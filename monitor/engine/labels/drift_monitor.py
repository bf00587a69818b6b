"""Runs `label_drift` on one horizon's predictions as they fall due, wherever they were joined."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.drift.detector import AlertState
from monitor.drift.labels.change import LabelChange
from monitor.drift.labels.doubts import Doubts, effects_at
from monitor.drift.labels.label_drift import LabelDrift, LabelRules, Tables, Trouble
from monitor.drift.labels.table import kinds_of
from monitor.engine.rows import are_served, cases_of
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import LABEL_DRIFT, AlertChange, AlertView, StreamName
from monitor.engine.storage import Document, Storage
from monitor.stats.arrays import Ints, Rows, chosen

_LEAST_TOLERANCE = 0.01  # An effect is not known more finely.


class LabelDriftMonitorState(Struct):
    tests: list[LabelDrift] = field(default_factory=list)  # one for each column of scores
    transitions: dict[str, int] = field(default_factory=dict)
    predictions: int = 0
    assumes: bool = False  # An earlier join takes no label for a negative.


class _Judgement(NamedTuple):
    """What one test says, from some row on."""

    is_armed: bool
    trouble: Trouble | None
    doubts: Doubts  # without those from before it was last restarted

    @classmethod
    def of(cls, test: LabelDrift) -> "_Judgement":
        doubts = tuple(doubt for doubt in test.doubts if doubt.end > test.normal_from)
        return cls(test.is_armed, test.trouble, doubts)


class _Turn(NamedTuple):
    place: int
    column: int
    judgement: _Judgement


class LabelDriftMonitor:
    """Weighs the labels of due predictions, and gives the rows back in stretches.

    Its `trouble`, `doubts` and `change` are always those of the stretch that it last gave.
    """

    def __init__(
        self,
        storage: Storage,
        key: str,
        name: StreamName,
        rules: ModelRules,
        sources: Collection[str],
        state: LabelDriftMonitorState,
        announce: Callable[[Iterable[AlertChange]], None],
    ) -> None:
        self._name, self._rules, self._sources = name, rules, sources
        self._state, self._announce = state, announce
        state.tests = state.tests or [LabelDrift() for _ in self._rules.targets]
        tables = storage.load(key, list[Tables]) or [Tables() for _ in state.tests]
        self._tables = Document(storage, key, tables)
        self._judgements = [*map(_Judgement.of, state.tests)]

    @property
    def missing_is_negative(self) -> bool:
        return self._rules.missing_is_negative or self._state.assumes

    def note_assumed_negatives(self) -> None:
        self._state.assumes = True

    @property
    def trouble(self) -> Trouble | None:
        """The gravest that has not become the new normal."""
        troubles = (t for _, t, _ in self._judgements if t and t.accepted is None)
        return max(troubles, key=lambda t: (t.hides_drops, abs(t.effect)), default=None)

    @property
    def change(self) -> LabelChange | None:
        trouble = self.trouble
        return trouble.change if trouble else None

    @property
    def doubts(self) -> list[Doubts]:
        """For each column of scores."""
        return [judgement.doubts for judgement in self._judgements]

    def accepted(self, column: int) -> float:
        """The effect of a new normal. The baseline is shown with it, and has it only meanwhile."""
        trouble = self._judgements[column].trouble
        return (trouble and trouble.accepted) or 0.0

    def biases(self, times: Ints, ever: bool = False) -> bool:
        """Whether the AUC of pairs of these times could be off by more than the tolerance.

        With `ever`, that is so even if the change has since become the new normal.
        """
        every = [doubts for column, doubts in enumerate(self.doubts) if not self.accepted(column)]
        if ever:
            every = [test.doubts for test in self._state.tests]
        effects = (effects_at(doubts, times).mean() for doubts in every if doubts and len(times))
        return any(abs(effect) > self._tolerance for effect in effects)

    def stretches(self, rows: Rows) -> Iterator[Rows]:
        """The rows, cut where the judgement changes."""
        start, before, is_served = 0, self._state.predictions, are_served(rows)
        served, places = chosen(rows, is_served), np.flatnonzero(is_served)
        self._state.predictions += len(served)
        turns = [t for column in range(len(self._judgements)) for t in self._turns(served, column)]
        for count, column, judgement in sorted(turns, key=lambda turn: turn[:2]):
            place = places.item(count - 1) + 1
            if judgement.trouble != self._judgements[column].trouble:
                yield rows[start:place]
                start = place
            was = self._view()
            self._judgements[column] = judgement
            self._tell(was, before + count, rows["time"].item(place - 1))
        if start < len(rows):
            yield rows[start:]

    def restart(self, time: int) -> None:
        """What is usual is learned afresh, and no earlier pair is in doubt any more."""
        state, was = self._state, self._view()
        for test in state.tests:
            test.end_trouble(time)
        state.tests = [LabelDrift(doubts=test.doubts, normal_from=time) for test in state.tests]
        self._tables.value = [Tables() for _ in state.tests]
        self._tables.touch()
        self._judgements = [*map(_Judgement.of, state.tests)]
        self._tell(was, state.predictions, time)

    def alert(self) -> AlertView:
        (state, change), transitions = self._view(), dict(self._state.transitions)
        return AlertView(LABEL_DRIFT, state, transitions=transitions, change=change)

    @property
    def _tolerance(self) -> float:
        return max(self._rules.tolerance, _LEAST_TOLERANCE)

    def _turns(self, rows: Rows, column: int) -> Iterator[_Turn]:
        model, test, tables = self._rules, self._state.tests[column], self._tables.value[column]
        target, done = model.targets[column], 0
        names = ("other" if model.classes else "negative", model.class_names[target])
        rules = LabelRules(
            self.missing_is_negative, self._tolerance, model.band_edges[1], names, [*self._sources]
        )
        kinds = kinds_of(rows["origin"], rows["label"] == target)
        scores, times = map(np.ascontiguousarray, (rows["score"][:, column], rows["time"]))
        ids = cases_of(rows, model)
        while done < len(rows):
            rest = kinds[done:], scores[done:], times[done:], None if ids is None else ids[done:]
            taken, block = test.block.fill(*rest, test.block_rows)
            done += taken
            if block:
                before = test.is_armed, test.trouble
                test.observe(block, tables, rules)
                self._tables.touch()
                if before != (test.is_armed, test.trouble):
                    yield _Turn(done, column, _Judgement.of(test))

    def _view(self) -> tuple[AlertState, LabelChange | None]:
        if change := self.change:
            return AlertState.FIRING, change
        is_armed = any(judgement.is_armed for judgement in self._judgements)
        return AlertState.HEALTHY if is_armed else AlertState.WARMING_UP, None

    def _tell(self, was: tuple[AlertState, LabelChange | None], count: int, time: int) -> None:
        (before, old), (after, new) = was, self._view()
        if after is not before:
            self._state.transitions[after] = self._state.transitions.get(after, 0) + 1
            if old or new:
                change = AlertChange(
                    self._name, LABEL_DRIFT, before, after, count, time, change=new or old
                )
                self._announce([change])
