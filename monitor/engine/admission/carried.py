"""Keeps a model's attributes, and what its export needs, from admission until they are counted.

A packed row has only its number in this log, so the queues that it passes stay narrow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct, field

from monitor.engine.attribute_log import AttributeLog
from monitor.engine.attributes import (
    CLUSTER,
    GROUP,
    ID,
    SEGMENT,
    TIME,
    Attributes,
    of_numbers,
    of_texts,
)
from monitor.engine.batch import Batch
from monitor.engine.rows import clusters_of
from monitor.engine.settings import ModelRules, Settings, is_named
from monitor.engine.storage import Document, Extent
from monitor.stats.arrays import Rows

Lookup = Callable[[Rows], Attributes | None]

_EXACT_BITS = np.uint64(64 - 52)  # A hash is shifted so that a float holds it.


class CarriedState(Struct):
    rows: Extent = field(default_factory=Extent)
    asked_at: dict[str, int] = field(default_factory=dict)  # by pattern
    has_numbered: bool = False  # Once rows have had numbers, they keep the room for them.

    def adopt(self, rules: ModelRules, settings: Settings, now: int) -> None:
        self.asked_at = {pattern: self.asked_at.get(pattern, now) for pattern in rules.attributes}
        self.has_numbered |= bool(rules.attributes) or settings.exports


class Carried:
    def __init__(
        self,
        owner: Document[Any],
        name: str,
        state: CarriedState,
        rules: ModelRules,
        settings: Settings,
    ) -> None:
        self._state, self._rules, self._settings = state, rules, settings
        self._log = AttributeLog(owner, name, state.rows)
        self._is_on = bool(rules.attributes) or settings.exports
        if not self._is_on:
            self._log.drop_before(self._log.end)

    @property
    def is_empty(self) -> bool:
        return not len(self._log)

    @property
    def in_memory(self) -> int:
        return self._log.unsaved

    def admit(self, batch: Batch, rows: Rows) -> bool:
        """Number the batch's packed rows. Says whether it has more attributes than the limit."""
        if not self._state.has_numbered:
            return False
        rows["number"], rows["is_carried"] = self._log.end, self._is_on
        rows["delay"] = batch.delay
        if not self._is_on:
            return False
        rows["number"] += np.arange(len(rows))
        rules, most = self._rules, self._settings.limits.attributes
        given = batch.carried()
        names = [name for name in given.names if is_named(name, rules.attributes)]
        own = [ID, *([GROUP] if rules.grouped else [])] if self._settings.exports else []
        columns = given.columns([*own, *names[:most]])
        if self._settings.exports:
            columns[TIME] = of_numbers(batch.time)
            for name in rules.segments:
                segment = batch.segment(name)
                columns[SEGMENT + name] = of_texts(segment.values, segment.codes)
        if rules.attributes and (clusters := clusters_of(rows, rules)) is not None:
            columns[CLUSTER] = of_numbers((clusters >> _EXACT_BITS).astype(np.int64))
        self._log.extend(Attributes.of(columns, len(rows)))
        return len(names) > most

    def lookup(self, rows: Rows) -> Lookup:
        """Read the attributes of these rows once, to be asked for any of them."""
        if not self._is_on:
            return lambda _: None
        numbers = rows["number"][rows["is_carried"]]
        first, end = (int(numbers.min()), int(numbers.max()) + 1) if len(numbers) else (0, 0)
        found = self._log.rows(first, end)
        found = found if len(found) else Attributes.none(1)

        def attributes_of(rows: Rows) -> Attributes:
            own = found[np.where(rows["is_carried"], rows["number"] - first, 0)]
            own.places[~rows["is_carried"]] = -1
            return own

        return attributes_of

    def keep_for(self, oldest: list[Rows]) -> None:
        """Forget all that is older than the rows at the heads of the model's queues."""
        numbers = (head["number"].item(0) for head in oldest if len(head))
        self._log.drop_before(min(numbers, default=self._log.end))
