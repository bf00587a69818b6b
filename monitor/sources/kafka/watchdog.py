"""Kills a reading process that hangs, so that it is replaced like one that died.

A healthy round may take as long as the config's time-outs allow, so its length alone would show a
hang late. A thread of the reader therefore sends a pulse, which stops if the process is frozen.

Time is counted in the watchdog's own naps and not by a clock, so that however long the whole
monitor is suspended, it counts as one nap.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import Popen
from threading import Thread

from monitor.config.schema import KafkaSection
from monitor.sources.kafka.options import longest_call

_NAP_SECONDS = 0.5
_SILENT_SECONDS = 20  # The successor has time to answer before /healthz fails.
# A round may take this long for its own work, and have so many calls that all but time out.
_WORK_SECONDS, _TIMEOUTS_IN_A_ROUND = 60, 10


def longest_round(kafka: KafkaSection) -> float:
    """The seconds after which a reader that still has a pulse is taken to be stuck."""
    return _WORK_SECONDS + _TIMEOUTS_IN_A_ROUND * longest_call(kafka)


def send_pulse(descriptor: int) -> None:
    """Run in a thread of the reader, until the monitor is gone."""
    with suppress(OSError), socket.socket(fileno=descriptor) as watchdog:
        while True:
            watchdog.send(b".")
            time.sleep(_NAP_SECONDS)


class Watchdog:
    """Watches one process until it ends. Killing it frees whoever is blocked on its socket."""

    def __init__(self, process: Popen[bytes], pulse: socket.socket, round_seconds: float) -> None:
        self.has_killed = False
        self._process = process
        self._pulse = pulse
        self._round_seconds = round_seconds
        self._awake = 0.0
        self._deadline: float | None = None
        Thread(target=self._watch, name="watchdog", daemon=True).start()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Only the time that the monitor waits for this very reader counts as its round."""
        self._deadline = self._awake + self._round_seconds
        try:
            yield
        finally:
            self._deadline = None

    def _watch(self) -> None:
        silent_at = None  # There is no pulse during the imports, which a low CPU limit makes slow.
        with self._pulse:
            while self._process.poll() is None:
                time.sleep(_NAP_SECONDS)
                self._awake += _NAP_SECONDS
                with suppress(BlockingIOError):
                    self._pulse.recv(4096, socket.MSG_DONTWAIT)
                    silent_at = self._awake + _SILENT_SECONDS
                if any(self._awake > limit for limit in (silent_at, self._deadline) if limit):
                    self.has_killed = True
                    self._process.kill()
