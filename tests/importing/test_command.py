import json
import os
import random
import signal
from contextlib import closing

import duckdb
import pytest

from monitor.config.load import load_config
from monitor.config.run_config import RunConfig
from monitor.state.rocks import RocksStore
from tests.servers.monitor import COMMAND
from tests.servers.process import Process, wait_for
from tests.support.rig import START, Rig, micros
from tests.support.traffic import apart, in_time_order, joined

ROWS = joined(random.Random(0), 100, 0.8, START)
APART = {"labels": {"topic": "labels"}, "wait": "1m"}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def config(state):
    kafka = {"bootstrap_servers": "127.0.0.1:1"}
    return {"kafka": kafka, "predictions": {"topic": "scores"}, "state_dir": str(state)}


@pytest.mark.parametrize("is_rescored", [False, True])
def test_the_state_goes_on_as_if_it_had_seen_every_event(
    importing, config, state, monkeypatch, is_rescored
):
    monkeypatch.setattr("monitor.sources.files.batches.BATCH", 700)
    for name, size in {"_MOST_IN_MEMORY": 300, "_PAGES": 3, "_ENTRIES": 100}.items():
        monkeypatch.setattr(f"monitor.state.scratch.{name}", size)
    rng, rules = random.Random(1), {"wait": ["1m", "10m"], "segments": ["country"]}
    pairs = [pair | {"country": rng.choice("ab")} for pair in joined(rng, 9000, 0.8)]
    events = apart(pairs, lambda _: rng.randrange(-20, 700) + 0.5)
    if is_rescored:
        rules |= {"repeats": "each", "higher_is": "negative"}
        events = [event | {"id": int(event["id"][1:]) % 150} for event in events]
        scored = [event | {"version": "1"} for event in events if "score" in event]
        copies = [event | {"version": "2", "score": rng.random()} for event in scored]
        events = in_time_order([*scored, *copies, *(e for e in events if "label" in e)])
    past = [event for event in events if event["time"] < 6000]
    dated = [event | {"time": START + event["time"]} for event in past]
    made, told = ([event for event in dated if key in event] for key in ("score", "label"))
    importing(config | APART | rules, made, labels=told)

    whole = Rig(topic="labels", **rules).feed(events)
    with closing(RocksStore(state)) as store:
        imported = Rig(store, "labels", **rules)
        assert not imported.engine.notes
        imported.feed(events[len(past) :])
        assert list(imported.engine.snapshot().streams) == list(whole.engine.snapshot().streams)
        assert imported.model().counts == whole.model().counts


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("id", ["n", "name", ["name", "n"]])
def test_waiting_predictions_have_the_keys_of_live_ones(cli, config, state, tmp_path, format, id):
    rows = f"""
        SELECT n, 'é' || n AS name, {START} + n AS time, n / 9 AS score,
            if(n = 0, 0, NULL) AS label"""
    duckdb.execute(f"COPY ({rows} FROM range(9) t(n)) TO '{tmp_path}/rows.{format}'")
    sections = {"predictions": {"topic": "p", "fields": {"id": id}}, "wait": "1m"}
    sections["labels"] = {"topic": "l", "fields": {"id": id}}
    (path := tmp_path / "config.yaml").write_text(json.dumps(config | sections))
    assert cli("import", tmp_path / f"rows.{format}", "--config", path).exit_code == 0

    decoder = RunConfig.of(load_config(path)).topics["l"].decoder
    labels = [{"n": n, "name": f"é{n}", "label": n > 4} for n in range(1, 9)]
    with closing(RocksStore(state)) as store:
        rig = Rig(store, wait="1m").add(decoder.from_values(labels, [micros(30)] * 8), until=99)
        assert (rig.stream().pairs, rig.figures().auc) == (9, 1)


def test_a_state_that_is_in_use_or_not_empty_is_left_alone(importing, config, state):
    importing(config, ROWS)
    with closing(RocksStore(state)):
        assert "another process is using" in importing(config, ROWS, status=1)
    assert "is not empty" in importing(config, ROWS[:10], status=1)
    with closing(RocksStore(state)) as store:
        assert Rig(store).stream().pairs == len(ROWS)


@pytest.mark.parametrize(
    ("keys", "rows", "labels", "words"),
    [
        ({}, [{"score": 0.1, "label": 1}], [], "an import needs times"),
        ({}, [ROWS[0] | {"score": "high"}], [], "has no usable row"),
        ({}, [ROWS[0] | {"time": "2200-01-01"}], [], "yet to come"),
        ({}, [ROWS[0] | {"id": 1}], [{"id": 1, "label": 1, "time": START}], "needs a `wait`"),
        ({"ignore_models": ["*"]}, ROWS, [], "leave no model"),
        ({"segments": ["country"]}, ROWS, [], "the config's `segments`"),
        (APART, ROWS, [], "has no ids"),
        (APART | {"wait": ["1s", "1m"]}, [ROWS[0] | {"id": 1}], [], "when each label came"),
    ],
)
def test_a_refusal_leaves_no_state(importing, config, state, keys, rows, labels, words):
    assert words in importing(config | keys, rows, status=1, **{"labels": labels} if labels else {})
    assert not state.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_import_leaves_no_state(importing, config, state, tmp_path, number):
    (path := tmp_path / "config.yaml").write_text(json.dumps(config))
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    process = Process([COMMAND, "import", pipe, "--config", path], tmp_path / "log")
    wait_for(state.exists, "the import to begin")
    with pipe.open("w"):
        process.signal(number)
        assert process.popen.wait(30)
    assert not list(state.glob("*"))
    assert "Imported" in importing(config, ROWS)


def test_a_failure_while_saving_leaves_no_state(importing, config, state, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    state.mkdir()
    monkeypatch.setattr("monitor.state.scratch.SortedIndex.contents", fail)
    assert "No space left" in importing(config, ROWS, status=1)
    assert not list(state.iterdir())


def test_files_are_read_and_doubted_as_by_replay(importing, config):
    rows = [
        {"date": "05NOV2023", "time": f"10:{n:02}:00", "score": n % 2, "label": "ft"[n % 2]}
        for n in range(20)
    ]
    assert "is a time of day" in importing(config, rows, status=1)
    said = importing(config, rows, "--time", "date,time")
    assert "AUC 1.000" in said
    assert "at 2023-11-05T10:19:00Z" in said
    assert "Every score is 0 or 1" in said
