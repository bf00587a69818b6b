"""Which models are monitored: new names are let in up to a limit, and idle ones make room."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Batch, Gap, Kind, Names
from monitor.engine.counts import Counts
from monitor.engine.join.join import Join
from monitor.engine.join.records import LABEL
from monitor.engine.model import reconcile
from monitor.engine.model.model import Model
from monitor.engine.model.state import ModelState, model_key
from monitor.engine.settings import Settings
from monitor.engine.snapshot import AlertChange
from monitor.engine.storage import Changes, Store, decode, fetch
from monitor.stats.arrays import Ints, how_many
from monitor.timespan import NEVER

LEFT_OUT = _UNKNOWN = -1  # in the place of a serial
_IGNORED = -2


class RegistryState(Struct):
    models: dict[str, int] = field(default_factory=dict)  # name to serial
    last_serial: int = 0
    gaps: list[tuple[int, Gap]] = field(default_factory=list)  # in the labels, after their starts
    last_unknown_label: int | None = None
    counts: Counts = field(default_factory=Counts)


class ModelRegistry:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        join: Join,
        state: RegistryState,
        announce: Callable[[AlertChange], None],
        chart_step: Callable[[], int],
    ) -> None:
        self._settings, self._store, self._join, self._state = settings, store, join, state
        self._hooks = announce, chart_step
        self.by_serial: dict[int, Model] = {}
        self._erased: Changes = {}
        self.notes: list[str] = []  # on what starts afresh because the settings changed
        for name, serial in list(state.models.items()):
            self._reopen(name, decode(fetch(store, model_key(serial)), ModelState))

    def __iter__(self) -> Iterator[Model]:
        return iter(self.by_serial.values())

    def admit(self, batch: Batch, settled: int) -> int:
        """Open new models in the order of their first predictions. Says how many rows can go on.

        An idle model makes room only once all is counted up to the newcomer's time.
        """
        names, seen, listed = batch.model, batch.watermark, self._settings.models
        new = np.flatnonzero((self._look_up(names) == _UNKNOWN) & (batch.kind != Kind.LABEL))
        has_idle = True
        for first in np.sort(new[np.unique(names.codes[new], return_index=True)[1]]).tolist():
            name = names.values[names.codes[first]]
            if has_idle and seen.item(first) <= settled and name not in listed:
                has_idle = self._has_room or self._make_room(settled)
            if self._has_room or name in listed:
                self._begin(name, seen.item(first))
        if len(new) and not self._has_room:
            soonest = max(min(map(self._idle_from, self)), settled + 1)
            shut_out = new[self._look_up(names[new]) == _UNKNOWN]
            for place in shut_out[seen[shut_out] >= soonest][:1]:
                return int(seen.searchsorted(seen[place]))
        return len(batch)

    def serials(self, batch: Batch) -> Ints:
        """Each row's model, LABEL or LEFT_OUT. Those that are left out are counted."""
        serials, counts = self._look_up(batch.model), self._state.counts
        serials[(batch.kind == Kind.LABEL) & (serials != _IGNORED)] = LABEL
        counts.ignored += how_many(serials == _IGNORED)
        counts.model_overflow += how_many(serials == _UNKNOWN)
        return np.maximum(serials, LEFT_OUT)

    def save(self, changes: Changes) -> None:
        changes.update(self._erased)
        self._erased.clear()
        for model in self:
            model.save(changes)

    @property
    def _has_room(self) -> bool:
        return len(self.by_serial) < self._settings.limits.models

    def _look_up(self, names: Names) -> Ints:
        known, ignores = self._state.models, self._settings.ignores
        return names.map(
            lambda name: known.get(name) or (_IGNORED if name and ignores(name) else _UNKNOWN),
            np.int64,
        )

    def _idle_from(self, model: Model) -> int:
        is_kept = model.name in self._settings.models or not self._settings.live
        return NEVER if is_kept else model.idle_from

    def _make_room(self, now: int) -> bool:
        """Retire the model that has been idle longest, if any is."""
        model = min(self, key=self._idle_from)
        if self._idle_from(model) > now:
            return False
        model.retire()
        reconcile.erase_model(model.state, self._erased)
        del self.by_serial[model.state.serial], self._state.models[model.name]
        self._join.dismiss(model.state.serial)
        self._state.counts.models_retired += 1
        return True

    def _begin(self, name: str, time: int) -> None:
        state, settings = self._state, self._settings
        state.last_serial += 1
        new = ModelState.new(state.last_serial, settings.rules(name), settings, time)
        model = self._open(name, new)
        for start, gap in state.gaps:
            model.health.gaps.note(gap, start, 0)

    def _open(self, name: str, state: ModelState) -> Model:
        model = Model(self._store, self._join, name, self._settings, state, *self._hooks)
        self.by_serial[state.serial], self._state.models[name] = model, state.serial
        self._join.serve(state.serial, name, model.rules, model.roster.ranks)
        return model

    def _reopen(self, name: str, state: ModelState) -> None:
        settings, unknown = self._settings, self._state.last_unknown_label
        if why := reconcile.why_it_goes(name, state, settings):
            notes = [why]
            reconcile.erase_model(state, self._erased)
            del self._state.models[name]
        else:
            notes = list(reconcile.refit_horizons(name, state, settings, unknown, self._erased))
            notes += reconcile.refit_slices(self._open(name, state))
        self.notes += [f"model {name!r}: {note}" for note in notes]
