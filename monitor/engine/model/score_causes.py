"""Names the attributes that changed when a model's scores did, from a sample of its arrivals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.engine.history.sample import Sample, SampleState
from monitor.engine.model.context import ModelContext
from monitor.engine.rows import copied
from monitor.engine.snapshot import AlertChange, StreamName
from monitor.stats.arrays import Ints, Rows


class Turn(NamedTuple):
    """A change of `score_drift`, with the row that brought it."""

    place: int
    version: int  # 0 for the total
    change: AlertChange
    began: int | None  # the shift, by estimate


class ScoreCauses:
    def __init__(self, model: ModelContext, name: str, state: SampleState) -> None:
        self._model, self._is_on = model, bool(model.rules.attributes)
        self._sample = Sample(model.document, name, model.dtype, (), self._is_on, state)
        if not self._is_on:
            self.clear()

    def clear(self) -> None:
        self._sample.clear()

    def explained(
        self, rows: Rows, times: Ints, turns: Sequence[Turn], firing: set[StreamName]
    ) -> Iterator[AlertChange]:
        """Sample the rows, and give the turns' changes. `firing` is as it was before the rows.

        A cause is found from the rows up to its own, so that the batches make no difference.
        """
        attributes = self._model.carried.lookup(rows)(rows) if self._is_on else None
        if attributes is None:
            yield from (turn.change for turn in turns)
            return
        rows, done = copied(rows), 0
        rows["time"] = times
        for turn in (*turns, None):
            end = turn.place + 1 if turn else len(rows)
            self._sample.add(rows[done:end], np.full(end - done, not firing), attributes[done:end])
            done = end
            if turn:
                yield self._with_cause(turn, firing)

    def _with_cause(self, turn: Turn, firing: set[StreamName]) -> AlertChange:
        _, version, change, began = turn
        firing.discard(change.stream)
        if change.after is not AlertState.FIRING:
            return change
        firing.add(change.stream)
        if began is None:
            return change
        cause = self._model.causes.of_shift(self._sample, began, change.time, version)
        return replace(change, cause=cause)
