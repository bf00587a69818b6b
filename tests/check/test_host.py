import os
import shutil
import socket
from contextlib import closing

import pytest

from monitor.commands.check.host import listen_remarks, state_remarks
from monitor.commands.check.remarks import Level
from monitor.config.rules import build_settings
from monitor.config.schema import Config
from monitor.state.rocks import FORMAT, RocksStore
from tests.support.rig import Rig


def examine(directory, **config):
    return list(state_remarks(directory, build_settings(Config(**config))))


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def state(tmp_path):
    with closing(RocksStore(tmp_path / "state")) as store:
        Rig(store, wait="1h").feed([{"id": "a", "score": 1, "time": 0}]).save()
    return tmp_path / "state"


def test_a_new_directory_is_not_made(tmp_path):
    [(level, text)] = examine(tmp_path / "new" / "state")
    assert (level, "has no state yet" in text) == (Level.FACT, True)
    assert not list(tmp_path.iterdir())


def test_a_file_in_the_way_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    assert [level for level, _ in examine(tmp_path / "file" / "state")] == [Level.ERROR]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_a_read_only_directory_is_an_error(tmp_path):
    (tmp_path / "locked").mkdir(mode=0o500)
    assert [level for level, _ in examine(tmp_path / "locked" / "state")] == [Level.ERROR]


def test_a_state_that_is_open_is_examined_and_left_as_it_was(state):
    with closing(RocksStore(state)):
        before = contents(state)
        assert [level for level, _ in examine(state, wait="1h")] == [Level.FACT]
        _, changed = examine(state, wait="1h", classes=["a", "b", "c"])
        assert changed.text.startswith("the config changed for model 'default'")
        assert contents(state) == before


def test_a_state_that_run_would_refuse_is_an_error(state):
    with closing(RocksStore(state)) as store:
        store.write({b"format": b"%d" % (FORMAT + 1)})
    [(level, text)] = examine(state)
    assert (level, f"the state in {state} has format" in text) == (Level.ERROR, True)
    shutil.rmtree(state / "db")
    [(level, text)] = examine(state)
    assert (level, f"{state}/db is missing" in text) == (Level.ERROR, True)


def test_a_port_that_another_program_holds_is_an_error():
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        [(level, text)] = listen_remarks(*other.getsockname())
    assert (level, "already in use" in text) == (Level.ERROR, True)
