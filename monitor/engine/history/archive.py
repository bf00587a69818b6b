"""A model's lines and episodes, which are saved with the state."""

from collections.abc import Set

from monitor.engine.history.episodes import with_change
from monitor.engine.history.lines import NO_POINTS, extended
from monitor.engine.snapshot import SCORE_DRIFT, AlertChange, Episode
from monitor.engine.storage import Storage
from monitor.stats.arrays import Floats

LineName = tuple[str, str]  # the wait and the window


class Archive:
    """Keeps what the status page shows of a model's past."""

    def __init__(self, storage: Storage, model: int, bounded: bool) -> None:
        self._storage, self._bounded = storage, bounded
        self._lines_key = f"{history_name(model)}/lines"
        self._episodes_key = f"{history_name(model)}/episodes"
        self.lines = dict(storage.load(self._lines_key, list[tuple[LineName, Floats]]) or [])
        self.episodes = storage.load(self._episodes_key, list[Episode]) or []

    def draw(self, name: LineName, point: list[float | None]) -> None:
        if name in self.lines or point[1] is not None:
            self.lines[name] = extended(self.lines.get(name, NO_POINTS), point)
            self._storage.put(self._lines_key, [*self.lines.items()])

    def keep_lines(self, names: Set[LineName]) -> None:
        if self.lines.keys() - names:
            self.lines = {name: line for name, line in self.lines.items() if name in names}
            self._storage.put(self._lines_key, [*self.lines.items()])

    def note(self, change: AlertChange) -> None:
        episodes = with_change(self.episodes, change, self._bounded)
        if episodes is not self.episodes:
            self.episodes = episodes
            self._storage.put(self._episodes_key, episodes)

    def scores_drifted(self, start: int, end: int) -> bool:
        return any(
            episode.kind == SCORE_DRIFT and episode.fired and start <= episode.fired.time <= end
            for episode in self.episodes
        )


def history_name(model: int) -> str:
    return f"history/{model}"
