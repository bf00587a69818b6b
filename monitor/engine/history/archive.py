"""A model's lines and episodes, which are saved with the state."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.engine.history.episodes import as_told, with_change
from monitor.engine.history.lines import NO_POINTS, extended
from monitor.engine.snapshot import SCORE_DRIFT, AlertChange, Episode
from monitor.engine.storage import Storage
from monitor.stats.arrays import Floats
from monitor.timespan import Span

LineName = tuple[str, str]  # the wait and the window


class Archive:
    """Keeps what the status page shows of a model's past."""

    def __init__(self, storage: Storage, model: int, bounded: bool) -> None:
        self._storage, self._bounded = storage, bounded
        self._lines_key = f"{history_name(model)}/lines"
        self._episodes_key = f"{history_name(model)}/episodes"
        self.lines = dict(storage.load(self._lines_key, list[tuple[LineName, Floats]]) or [])
        self.episodes = storage.load(self._episodes_key, list[Episode]) or []
        self._has_news = True

    def draw(self, name: LineName, point: list[float | None]) -> None:
        if name in self.lines or point[1] is not None:
            self.lines[name] = extended(self.lines.get(name, NO_POINTS), point)
            self._storage.put(self._lines_key, [*self.lines.items()])

    def fit_to(self, waits: Sequence[Span], windows: Sequence[str]) -> None:
        """Follow a change of the config. A new line goes on from one that it replaces."""
        spelled = {wait.micros: wait.text for wait in waits}

        def respelled(wait: str) -> str:
            return spelled.get(Span.parse(wait).micros, wait) if wait else ""

        old = {(respelled(wait), window): line for (wait, window), line in self.lines.items()}
        names = [(wait, window) for wait in ("", *spelled.values()) for window in windows]
        replaced = [name for name in old if name not in names]
        lines = {name: line for name, line in old.items() if name in names}
        for name in names:
            earlier = None if name in lines else _predecessor(name, replaced, [*spelled.values()])
            if earlier:
                lines[name] = old[earlier]
        if lines.keys() != self.lines.keys():
            self.lines = lines
            self._storage.put(self._lines_key, [*lines.items()])
        episodes = [
            replace(episode, stream=replace(episode.stream, wait=respelled(episode.stream.wait)))
            for episode in self.episodes
        ]
        self._keep_episodes(episodes)

    def end_all_but(self, firing: Iterable[Episode], time: int) -> None:
        """End the episodes of alerts that a change of the config has done away with."""
        alerts = {episode.alert for episode in firing}
        for each in [e for e in self.episodes if not e.ended and e.alert not in alerts]:
            ending = AlertChange(
                each.stream,
                each.kind,
                AlertState.FIRING,
                None,
                pair=0,
                time=time,
                of_class=each.of_class,
                dropped_auc=each.dropped_auc,
                change=each.change,
                measure=each.measure,
                told=time,
            )
            self.note(ending)

    def note(self, change: AlertChange) -> None:
        self._keep_episodes(with_change(self.episodes, change, self._bounded))

    def note_told(self, time: int) -> None:
        if self._has_news:
            self._keep_episodes([as_told(episode, time) for episode in self.episodes])
            self._has_news = False

    def scores_drifted(self, start: int, end: int) -> bool:
        return any(
            episode.kind == SCORE_DRIFT and episode.fired and start <= episode.fired.time <= end
            for episode in self.episodes
        )

    def _keep_episodes(self, episodes: list[Episode]) -> None:
        if episodes != self.episodes:
            self.episodes, self._has_news = episodes, True
            self._storage.put(self._episodes_key, episodes)


def _predecessor(name: LineName, replaced: list[LineName], waits: list[str]) -> LineName | None:
    """A line of the same wait, or for the longest wait, one of the longest that is gone."""
    wait, window = name
    candidates = [old for old in replaced if old[0] == wait]
    if not candidates and [wait] == waits[-1:]:
        candidates = [old for old in replaced if old[0] and old[0] not in waits]
        candidates.sort(key=lambda old: (Span.parse(old[0]), old[1] == window), reverse=True)
    return candidates[0] if candidates else None


def history_name(model: int) -> str:
    return f"history/{model}"
