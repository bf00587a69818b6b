"""Attributes and the export, on a real broker."""

import shutil

import pyarrow.parquet as pq

from tests.support.phones import broken, phones, records
from tests.support.sending import now_ms


def send(kafka, count):
    table, topics = phones(count=count), (kafka.topic("predictions", 3), kafka.topic("labels", 2))
    start, messages = now_ms() - 10**4 * (count + 100), []
    for event in records(broken(table, table["os"] == "android")):
        time, label = start + 1000 * event.pop("time"), event.pop("label")
        device = {"device": {"os": event.pop("os"), "age": event.pop("age")}}
        messages.append((topics[0], len(messages) % 3, time, event | device))
        messages.append((topics[1], time % 2, time + 5000, {"id": event["id"], "label": label}))
    kafka.send(messages)
    return topics


def test_the_cause_is_in_the_metrics_and_the_log_and_no_id_is_stored(kafka, monitors, check):
    monitor = monitors(kafka, *send(kafka, 12_000), wait="1m", attributes=["device.*", "ammount"])
    said = check(monitor.config)
    assert "2 attributes: 'device.age', 'device.os'" in said and "names 'ammount'" in said
    monitor.start().caught_up()
    sentence = "The rows where device.os=android carry"
    assert f'cause="{sentence}' in monitor.get("/metrics")[1] and sentence in monitor.log
    monitor.stop()
    files = [path for path in (monitor.directory / "state").rglob("*") if path.is_file()]
    assert not any(b"request-" in file.read_bytes() for file in files)


def test_a_full_disk_stops_it_and_loses_nothing(kafka, monitors, tmp_path):
    folder = tmp_path / "pairs"
    monitor = monitors(kafka, *send(kafka, 3000), wait="1m", export={"path": str(folder)}).start()
    monitor.caught_up()
    shutil.rmtree(folder)
    folder.touch()  # Nothing can be written there now.
    assert monitor.process.terminate(timeout=10) == 1
    assert "cannot write the pairs to" in monitor.log and "Traceback" not in monitor.log
    assert "export.path: cannot write in" in monitor.failure()
    folder.unlink()
    monitor.start().caught_up()
    monitor.stop()
    assert sorted(pq.read_table(folder)["id"].to_pylist()) == sorted(phones(count=3000)["id"])
