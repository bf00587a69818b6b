"""Draws up the list of findings for each snapshot, and remembers since when each has stood."""

from collections.abc import Callable, Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.engine.findings import kinds
from monitor.engine.findings.of_models import ModelReview
from monitor.engine.findings.of_traffic import Reading, traffic_findings, with_reading
from monitor.engine.settings import Settings
from monitor.engine.snapshot import Finding, ModelView, Snapshot
from monitor.engine.storage import Document, Storage
from monitor.engine.wording.timescale import Timescale
from monitor.timespan import MINUTE

_KEY = "findings"


class ReviewState(Struct):
    findings: dict[str, Finding] = field(default_factory=dict)  # by key
    unwatched: dict[str, int] = field(default_factory=dict)  # since when, by model
    readings: list[Reading] = field(default_factory=list)


class Review:
    """Looks over the models and the traffic. A backtest has no present, and so no recent traffic.

    `read` gives the counters, and dates them as it is told.
    """

    def __init__(
        self, storage: Storage, settings: Settings, read: Callable[[int], Reading]
    ) -> None:
        self._state = storage.load(_KEY, ReviewState) or ReviewState()
        self._document = Document(storage, _KEY, self._state)
        self._settings, self._read = settings, read

    def note_time(self, time: int) -> None:
        """Call before the events from this time on are counted."""
        readings = self._state.readings
        if self._settings.live and not (readings and 0 <= time - readings[-1].time < MINUTE):
            earlier = [each for each in readings if each.time < time]
            self._state.readings = with_reading(earlier, self._read(time))
            self._document.touch()

    def findings(self, snapshot: Snapshot) -> list[Finding]:
        state, clock = self._state, snapshot.clock or 0
        before, unwatched = state.findings, dict(state.unwatched)
        models = [model for model in snapshot.models if not model.is_retired]
        found = [*self._of_models(snapshot, models)]
        if self._settings.live:
            found += traffic_findings(state.readings, self._read(clock), models)
        state.findings = {f.key: replace(f, since=before.get(f.key, f).since) for f in found}
        if state.findings.keys() != before.keys() or state.unwatched != unwatched:
            self._document.touch()
        return kinds.worst_first(state.findings.values())

    def _of_models(self, snapshot: Snapshot, models: list[ModelView]) -> Iterator[Finding]:
        state, clock = self._state, snapshot.clock or 0
        when = Timescale.of(snapshot, self._settings.timed).in_words
        has_any_label = any(model.last_label for model in snapshot.models)
        unwatched, state.unwatched = state.unwatched, {}
        for model in models:
            episodes = snapshot.history[model.name].episodes
            review = ModelReview(model, episodes, clock, when, state.findings)
            found = [*review.findings(has_any_label)]
            yield from found
            # A dead feed has paged already, and must not page again as it catches up.
            is_dead = any(finding.name == kinds.LABELS_STOPPED.name for finding in found)
            has_paged = kinds.BLIND_FOR_HOURS.found(model.name, 0, "").key in state.findings
            if review.is_unwatched and (has_paged or not is_dead):
                since = state.unwatched[model.name] = unwatched.get(model.name, clock)
                yield from review.of_long_blindness(since)
