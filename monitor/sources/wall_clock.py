"""The host's clock, which is not believed while it disagrees with the time that has passed."""

import time

from monitor.timespan import MINUTE, SECOND

_DRIFT = 2 * SECOND
# A step ahead would count every waiting prediction too soon, which cannot be undone.
_BELIEVED_AFTER_AHEAD, _BELIEVED_AFTER_BACK = MINUTE, 10 * SECOND


class WallClock:
    """Compares wall time with the monotonic clock, which nobody sets."""

    def __init__(self) -> None:
        self._agreed_at = time.monotonic_ns() // 1000
        self._offset = time.time_ns() // 1000 - self._agreed_at
        self.doubted = 0  # A step of this size has not lasted long enough to be believed.

    def now(self) -> int:
        return time.monotonic_ns() // 1000 + self._offset

    def check(self) -> bool:
        """Follow the host's clock, and say whether that meant taking a step."""
        elapsed = time.monotonic_ns() // 1000
        step = time.time_ns() // 1000 - elapsed - self._offset
        stepped = abs(step) > _DRIFT
        if not self.doubted:
            self._agreed_at = elapsed
        patience = _BELIEVED_AFTER_AHEAD if step > 0 else _BELIEVED_AFTER_BACK
        if stepped and elapsed - self._agreed_at < patience:
            self.doubted = step
            return False
        self.doubted, self._offset = 0, self._offset + step
        return stepped
