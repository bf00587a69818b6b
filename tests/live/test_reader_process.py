import os
import signal
import time
from pathlib import Path

import pytest

from monitor.config.schema import KafkaSection
from monitor.sources.kafka.readers import reader_count
from tests.servers.process import wait_for
from tests.support.certificates import Authority


def test_the_engine_keeps_a_core_and_up_to_three_others_read(monkeypatch):
    def readers_on(cores, **section):
        monkeypatch.setattr("monitor.sources.kafka.readers.usable_cores", lambda: cores)
        return reader_count(KafkaSection(bootstrap_servers="unused", **section))

    assert [readers_on(cores) for cores in (1, 2, 3, 4, 5, 64)] == [1, 1, 2, 3, 3, 3]
    assert readers_on(2, readers=8) == 8


@pytest.mark.parametrize("readers", [1, 3])
def test_a_killed_reader_is_replaced_and_one_without_its_monitor_ends(kafka, monitors, readers):
    topic = kafka.topic("pairs", 2)

    def send_and_count(total):
        kafka.send((topic, n % 2, None, {"score": n, "label": n % 2}) for n in range(100))
        scrape = monitor.scrape_after(time.time() * 1000)
        assert scrape.total("pairs_total") == total

    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["readers"] = readers
    monitor.start()
    send_and_count(100)
    os.kill(monitor.process.children[0], signal.SIGKILL)
    send_and_count(200)

    children = monitor.process.children
    assert len(children) == readers
    monitor.process.popen.kill()

    def has_ended(reader):
        try:
            return "State:\tZ" in Path(f"/proc/{reader}/status").read_text()
        except OSError:
            return True

    wait_for(lambda: all(map(has_ended, children)), "the readers to end")


def test_a_restart_may_change_the_readers_and_a_new_partition_is_read_whole(kafka, monitors):
    topic, partitions, total = kafka.topic("pairs", 1), 1, 0
    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["start"] = "latest"
    for readers in 3, 2:
        monitor.config["kafka"]["readers"] = readers
        monitor.start().caught_up()
        with kafka.admin() as admin:  # the first goes to a reader that had none of the topic
            admin.create_partitions({topic: (partitions := partitions + 2)})
        kafka.send((topic, n % partitions, None, {"score": n, "label": n % 2}) for n in range(90))
        assert monitor.caught_up().total("pairs_total") == (total := total + 90)
        monitor.stop()


def test_a_new_reader_names_a_certificate_that_has_gone_and_waits_for_it(kafka, monitors, tmp_path):
    authority = Path(Authority(tmp_path, "registry").certificate)
    registry = {"url": "https://127.0.0.1:1", "ssl_cafile": str(authority)}
    topic = {"topic": kafka.topic("pairs"), "format": "avro"}
    monitor = monitors(kafka, topic, schema_registry=registry).start()
    monitor.caught_up()
    aside = authority.rename(tmp_path / "aside")
    os.kill(monitor.process.children[0], signal.SIGKILL)
    monitor.wait_for_log("ssl_cafile")
    aside.rename(authority)
    monitor.caught_up()
    assert "Traceback" not in monitor.log
