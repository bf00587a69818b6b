"""Runs a reader and its decoding in a process of its own.

Fetching and decoding cost more than all the counting, and in threads they would take turns. A
process can also be killed at once, whatever the network is doing.
"""

import gc
import pickle
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from select import select
from threading import Thread
from typing import Any, NamedTuple

from monitor.config.run_config import RunConfig
from monitor.config.schema import Config, ConfigError
from monitor.sources.kafka.backlog import Backlogs
from monitor.sources.kafka.clients import Clients
from monitor.sources.kafka.poll import Cursor, Fetched, Partition, PollRequest, PollResult, Survey
from monitor.sources.kafka.reader import Reader, Share
from monitor.sources.kafka.watchdog import Watchdog, send_pulse
from monitor.sources.wall_clock import WallClock


class Assignment(NamedTuple):
    """What a new process needs in order to read its share of the partitions."""

    config: Config
    share: Share
    cursors: dict[Partition, Cursor]


class ReaderProcess:
    """The parent's end of one reading process.

    If the process dies or hangs, another goes on from the last rows that it delivered.
    """

    def __init__(self, assignment: Assignment, round_seconds: float) -> None:
        self._assignment = assignment
        self._round_seconds = round_seconds
        self._closed = self._is_assigned = False
        self._start()

    def ask(self, request: PollRequest, clock: WallClock) -> None:
        """The clock goes along, so that the reader believes the same time as the monitor."""
        with suppress(OSError), self._watchdog.waiting():  # `answer` finds it dead
            if not self._is_assigned:
                _send(self._socket, self._assignment)
                self._is_assigned = True
            _send(self._socket, (request, clock))

    def answer(self) -> PollResult:
        try:
            with self._watchdog.waiting():
                result: PollResult = _receive(self._socket)
        except (EOFError, OSError):
            self._socket.close()
            trouble = f"a reading process ended: status {self._process.wait()}"
            if self._watchdog.has_killed:
                trouble = "a reading process hung, and was killed"
            time.sleep(1)
            if not self._closed:
                self._start()
            return PollResult(Survey(reachable=False, trouble=trouble))
        if result.survey.surveyed:
            cursors = {p: delivery.cursor for p, delivery in result.deliveries.items()}
            self._assignment = self._assignment._replace(cursors=cursors)
        return result

    def close(self) -> None:
        self._closed = True
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair()
        pulse, their_pulse = socket.socketpair()
        self._is_assigned = False
        with theirs, their_pulse:
            # -P keeps the working directory off the import path. Secrets go by the socket alone.
            code = f"from {__name__} import main; main({their_pulse.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=theirs.fileno(),
                pass_fds=[their_pulse.fileno()],
            )
        self._watchdog = Watchdog(self._process, pulse, self._round_seconds)


def main(pulse: int) -> None:
    # A signal to the whole group is the parent's to act on. A reader ends when its parent does.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(200_000)  # Messages are a great many small objects, with no cycles.
    Thread(target=send_pulse, args=[pulse], name="pulse", daemon=True).start()
    with suppress(EOFError, OSError):
        _serve(socket.socket(fileno=sys.stdin.fileno()))


def _serve(parent: socket.socket) -> None:
    config, share, cursors = _receive(parent)
    run_config, clients = _set_up(config, parent)
    positions = {partition: cursor.position for partition, cursor in cursors.items()}
    reader = Reader(clients, share, positions, run_config.kafka.start == "latest")
    backlogs = Backlogs(run_config.topics, cursors, share.readers)
    while True:
        request, clock = _receive(parent)
        backlogs.note_held(request.held)
        fetched = reader.read(request, backlogs.begun, backlogs.full)
        if fetched.survey.surveyed:
            _send(parent, backlogs.decode(fetched, clock.now()))
        else:
            _send(parent, PollResult(fetched.survey))
        # In a backlog, read on while the engine counts and saves.
        while _is_amid_a_backlog(fetched) and not select([parent], [], [], 0)[0]:
            ahead = replace(request, now=clock.now(), is_behind=True)
            fetched = reader.read(ahead, None, backlogs.full)
            backlogs.decode_ahead(fetched, clock.now())


def _is_amid_a_backlog(fetched: Fetched) -> bool:
    return bool(fetched.messages.keys() - fetched.confirmed.keys())


def _set_up(config: Config, parent: socket.socket) -> tuple[RunConfig, Clients]:
    """A certificate's file may have gone since the monitor began. Rounds fail until it is back."""
    while True:
        try:
            run_config = RunConfig.of(config)
            return run_config, Clients(run_config.kafka)
        except ConfigError as error:
            _receive(parent)
            time.sleep(1)
            _send(parent, PollResult(Survey(reachable=False, trouble=str(error))))


def _send(peer: socket.socket, value: Any) -> None:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    peer.sendall(len(data).to_bytes(8))
    peer.sendall(data)


def _receive(peer: socket.socket) -> Any:
    return pickle.loads(_exactly(peer, int.from_bytes(_exactly(peer, 8))))


def _exactly(peer: socket.socket, size: int) -> bytes:
    """Receive in one call if possible, since after each one this thread waits for the GIL.

    `multiprocessing.connection` reads a socket buffer at a time, which is ten times slower here.
    """
    data = b""
    while len(data) < size:
        if not (more := peer.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += more
    return data
