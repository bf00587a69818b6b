"""Which models are monitored: new names are let in up to a limit, and idle ones make room."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Batch, Gap, Kind, Names
from monitor.engine.counts import Counts
from monitor.engine.history.export import CountedPairs
from monitor.engine.join.records import LABEL, LEFT_OUT
from monitor.engine.model import reconcile
from monitor.engine.model.model import Model
from monitor.engine.model.state import ModelState, model_name
from monitor.engine.settings import Settings
from monitor.engine.snapshot import AlertChange
from monitor.engine.storage import Storage, decode, fetch
from monitor.stats.arrays import Ints, how_many
from monitor.timespan import NEVER

_UNKNOWN, _IGNORED = -1, -2  # in the place of a serial


class RegistryState(Struct):
    models: dict[str, int] = field(default_factory=dict)  # name to serial
    last_serial: int = 0
    gaps: list[tuple[int, Gap]] = field(default_factory=list)  # in the labels, after their starts
    last_unknown_label: int | None = None
    counts: Counts = field(default_factory=Counts)


class ModelRegistry:
    """Opens a model for each name that predicts, and finds it by its serial."""

    def __init__(
        self,
        settings: Settings,
        storage: Storage,
        state: RegistryState,
        announce: Callable[[AlertChange], None],
        export: Callable[[CountedPairs], None],
        chart_step: Callable[[], int],
    ) -> None:
        self._settings, self._storage, self._state = settings, storage, state
        self._outlets = announce, export, chart_step
        self.by_serial: dict[int, Model] = {}
        self.notes: list[str] = []  # on what starts afresh because the settings changed
        for name, serial in list(state.models.items()):
            self._reopen(name, decode(fetch(storage, model_name(serial).encode()), ModelState))

    def __iter__(self) -> Iterator[Model]:
        return iter(self.by_serial.values())

    def open_new(self, batch: Batch, settled: int) -> int:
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
            may_get_room = shut_out[seen[shut_out] >= soonest]
            if len(may_get_room):
                return int(seen.searchsorted(seen[may_get_room[0]]))
        return len(batch)

    def serials(self, batch: Batch) -> Ints:
        """Each row's model, LABEL or LEFT_OUT. Those that are left out are counted."""
        serials, counts = self._look_up(batch.model), self._state.counts
        serials[(batch.kind == Kind.LABEL) & (serials != _IGNORED)] = LABEL
        counts.ignored += how_many(serials == _IGNORED)
        counts.model_overflow += how_many(serials == _UNKNOWN)
        return np.maximum(serials, LEFT_OUT)

    def queue_ends(self) -> Ints:
        """The row that each model's next prediction will get, by its serial."""
        ends = np.zeros(max(self.by_serial, default=0) + 1, np.int64)
        ends[[*self.by_serial]] = [model.waiting.end for model in self]
        return ends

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
        reconcile.erase_model(model.state, self._storage)
        del self.by_serial[model.serial], self._state.models[model.name]
        self._state.counts.models_retired += 1
        return True

    def _begin(self, name: str, time: int) -> None:
        state, settings = self._state, self._settings
        state.last_serial += 1
        new = ModelState.new(state.last_serial, settings.rules(name), settings, time)
        model = self._open(name, new)
        for start, gap in state.gaps:
            model.note_gap(gap, start, 0)

    def _open(self, name: str, state: ModelState) -> Model:
        model = Model(self._storage, name, self._settings, state, *self._outlets)
        self.by_serial[state.serial], self._state.models[name] = model, state.serial
        return model

    def _reopen(self, name: str, state: ModelState) -> None:
        settings, unknown = self._settings, self._state.last_unknown_label
        if why := reconcile.why_it_goes(name, state, settings):
            notes = [why]
            reconcile.erase_model(state, self._storage)
            del self._state.models[name]
        else:
            notes = list(reconcile.refit_horizons(name, state, settings, unknown, self._storage))
            notes += reconcile.refit_slices(self._open(name, state))
        self.notes += [f"model {name!r}: {note}" for note in notes]
