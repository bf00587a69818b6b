"""A model's horizons, and how far each has got through the predictions that wait."""

from collections.abc import Callable, Iterator, Sequence

from monitor.engine.admission.joined import JoinedQueue
from monitor.engine.admission.waiting import WaitingQueue
from monitor.engine.join.holds import Hold, counted_at, due_before
from monitor.engine.model.context import ModelContext
from monitor.engine.model.horizon import Horizon
from monitor.engine.model.state import ModelState
from monitor.engine.settings import NO_WAIT, Settings
from monitor.timespan import NEVER


class Horizons:
    """One horizon for each wait, and one for rows that come already joined once there are any."""

    def __init__(
        self,
        model: ModelContext,
        state: ModelState,
        settings: Settings,
        waiting: WaitingQueue,
        joined_queue: JoinedQueue,
        holds: Callable[[], Sequence[Hold]],
    ) -> None:
        self._model, self._state, self._settings = model, state, settings
        self._waiting, self._joined_queue, self._holds = waiting, joined_queue, holds
        self.of_waits = [Horizon(model, w, state.horizons[w.micros]) for w in model.rules.waits]
        self.of_joined: Horizon | None = None
        if NO_WAIT.micros in state.horizons:
            self.of_joined = Horizon(model, NO_WAIT, state.horizons[NO_WAIT.micros])

    def __iter__(self) -> Iterator[Horizon]:
        return iter([self.of_joined, *self.of_waits] if self.of_joined else self.of_waits)

    @property
    def main(self) -> Horizon:
        """That of the longest wait, unless all the model's events have come joined.

        A model without a wait gets its one horizon here, if its first row has not yet opened that.
        """
        if self.of_waits and (self._waiting.end or not self.of_joined):
            return self.of_waits[-1]
        return self.open_joined()

    @property
    def shown(self) -> list[Horizon]:
        """A model whose events all come joined has nothing to show under the configured waits."""
        return [self.main] if self.main is self.of_joined else [*self]

    def open_joined(self) -> Horizon:
        if self.of_joined is None:
            state = self._state.add_horizon(NO_WAIT.micros, self._settings)
            self.of_joined = Horizon(self._model, NO_WAIT, state)
        return self.of_joined

    def waiting(self, horizon: Horizon) -> int:
        """How many predictions have not yet fallen due."""
        return 0 if horizon is self.of_joined else self._waiting.end - horizon.state.cursor

    def first_waiting(self, horizon: Horizon) -> int:
        """When the first of those was seen, or NEVER."""
        return NEVER if horizon is self.of_joined else self._waiting.seen_at(horizon.state.cursor)

    def due_before(self, horizon: Horizon, watermark: int) -> int:
        """The predictions that were seen before this time are to be counted."""
        return due_before(self._holds_at(horizon.wait.micros), watermark, horizon.wait.micros)

    def next_deadline(self, horizon: Horizon, watermark: int) -> int | None:
        """Of the first prediction that waits, or if that is held, as the hold now stands."""
        first = self.first_waiting(horizon)
        return None if first == NEVER else first + watermark - self.due_before(horizon, watermark)

    def counted_until(self, horizon: Horizon, watermark: int) -> int:
        if horizon is self.of_joined:
            return min(self._joined_queue.first_seen, watermark)
        return min(self.first_waiting(horizon), watermark - horizon.wait.micros)

    def counted_at(self, predicted: int, wait: str) -> int:
        """When a prediction is counted at the wait of this name, with any hold."""
        [length] = (span.micros for span in self._model.rules.waits if span.text == wait)
        return counted_at(self._holds_at(length), predicted, length)

    def _holds_at(self, wait: int) -> Sequence[Hold]:
        """Only the longest wait keeps predictions for overdue labels. A shorter one never does."""
        return self._holds() if wait == self._model.rules.longest_wait else []
