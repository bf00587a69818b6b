"""What is wrong with the monitor itself, which the engine cannot see."""

from collections import deque
from collections.abc import Iterator

from monitor.engine.findings import kinds
from monitor.engine.snapshot import Finding
from monitor.status import LITTLE_BEHIND, Loading, SourceStatus
from monitor.timespan import MINUTE

_TREND_OVER, _LEAST_GAIN = 10 * MINUTE, 0.1


class OwnFindings:
    """A monitor that gains on its backlog needs nobody, so this keeps the recent lags."""

    def __init__(self, now: int) -> None:
        self._current_at = now
        self._lags: deque[tuple[int, int]] = deque()

    def at(self, now: int, source: SourceStatus, loading: Loading) -> Iterator[Finding]:
        is_gaining = self._is_gaining(now, source.clock_lag or 0)
        if source.is_current:
            self._current_at = now
        elif now - self._current_at >= LITTLE_BEHIND and not is_gaining:
            what = f"cannot {source.obstacle}" if source.trouble else "is not keeping up with Kafka"
            yield kinds.LAGGING.found("", self._current_at, f"The monitor {what}.")
        if loading.refused_at:
            summary = "The monitor refused its new config."
            yield kinds.RELOAD_FAILED.found("", loading.refused_at, summary)

    def _is_gaining(self, now: int, lag: int) -> bool:
        self._lags.append((now, lag))
        while self._lags[0][0] < now - _TREND_OVER:
            self._lags.popleft()
        then, old_lag = self._lags[0]
        return old_lag - lag > _LEAST_GAIN * (now - then)
