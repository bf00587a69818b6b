"""Whether `run` could use its state directory and its address on this machine."""

import errno
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.commands.check.remarks import Remark, error, fact, warning
from monitor.engine.engine import Engine
from monitor.engine.settings import Settings
from monitor.engine.storage import StateError
from monitor.net import http
from monitor.state.rocks import RocksStore


def state_remarks(directory: Path, settings: Settings) -> Iterator[Remark]:
    directory = directory.absolute()
    nearest = next(p for p in (directory / "db", *(directory / "db").parents) if os.path.lexists(p))
    if not (os.access(nearest, os.R_OK | os.W_OK | os.X_OK) and nearest.is_dir()):
        yield error(f"state_dir: {nearest} is not a directory that this user can write")
    elif not any(os.path.lexists(directory / name) for name in ("db", "saves")):
        yield fact(f"state_dir: {directory} has no state yet, and can be written")
    else:
        yield from _trial_open(directory, settings)


def _trial_open(directory: Path, settings: Settings) -> Iterator[Remark]:
    """Opens a copy, since the original may be in use, and opening it would write to it."""
    before = _listing(directory)
    with TemporaryDirectory(prefix="auc-monitor-") as scratch:
        try:
            _copy_state(directory, Path(scratch))
            with closing(RocksStore(Path(scratch), durable=False)) as store:
                notes = Engine(settings, store).notes
        except (OSError, StateError) as failure:
            if _listing(directory) == before:
                yield error(f"state_dir: {str(failure).replace(scratch, str(directory))}")
            else:
                yield fact(f"state_dir: {directory} is in use, so it was not examined")
            return
    yield fact(f"state_dir: {directory} has a state to resume from")
    yield from (warning(f"the config changed for {note}") for note in notes)


def _copy_state(directory: Path, copy: Path) -> None:
    """Tables hold the bulk of a state and are never written to, so links to them will do."""
    if (directory / "saves").exists():
        shutil.copyfile(directory / "saves", copy / "saves")
    if (directory / "db").exists():
        (copy / "db").mkdir()
        for path in (directory / "db").iterdir():
            if path.suffix == ".sst":
                (copy / "db" / path.name).symlink_to(path)
            else:
                shutil.copyfile(path, copy / "db" / path.name)


def _listing(directory: Path) -> dict[Path, int]:
    changed = {}
    for path in (directory / "saves", *directory.glob("db/*")):
        with suppress(OSError):
            changed[path] = path.stat().st_mtime_ns
    return changed


def listen_remarks(host: str, port: int) -> Iterator[Remark]:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as failure:
        if failure.errno == errno.EADDRINUSE and _is_a_monitor(host, port):
            yield warning(f"listen: a monitor is running on {host}:{port}; stop it before `run`")
        else:
            yield error(f"listen: cannot listen on {host}:{port}: {failure.strerror}")
    else:
        yield fact(f"listen: {host}:{port} is free")


def _is_a_monitor(host: str, port: int) -> bool:
    with suppress(http.NoReply):
        return b"auc_monitor_" in http.request("GET", f"{http.base_url(host, port)}/metrics")[1]
    return False
