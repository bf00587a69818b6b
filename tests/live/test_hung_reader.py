"""A reader that hangs is replaced, and one that is only slow is not."""

import os
import signal
import time
from contextlib import closing

import pytest

from tests.servers.registry import Registry
from tests.support.sending import pairs

HUNG = "a reading process hung"
LIMIT = 4
IMPATIENT = f"""
from monitor.sources.kafka import watchdog

watchdog._SILENT_SECONDS = watchdog._WORK_SECONDS = {LIMIT}
"""
DEADLOCKING = """
from pathlib import Path
from threading import Event

from monitor.sources.kafka.reader import Reader

read, trap = Reader.read, Path(__file__).with_name("trap")

def read_and_hang(*given):
    fetched = read(*given)
    if fetched.messages and trap.exists():
        trap.unlink()
        Event().wait()
    return fetched

Reader.read = read_and_hang
watchdog._TIMEOUTS_IN_A_ROUND = 1
"""


def start(monitor, code=IMPATIENT):
    monitor._customize(code)
    return monitor.start()


def test_a_stopped_reader_is_replaced_before_health_fails(kafka, monitors):
    topic = kafka.topic("pairs", 2)
    both = pairs(topic, 50) + pairs(topic, 50, partition=1)
    kafka.send(both)
    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["readers"] = 2
    assert monitor.start().caught_up().total("pairs_total") == 100
    stopped, other = monitor.process.children
    os.kill(stopped, signal.SIGSTOP)
    kafka.send(both)
    monitor.wait(lambda: HUNG in monitor.log, "the reader to be killed", timeout=45)
    assert monitor.caught_up().total("pairs_total") == 200
    children = monitor.process.children
    assert (len(children), stopped in children, other in children) == (2, False, True)


def test_a_reader_that_lives_but_never_ends_its_round_is_replaced(kafka, monitors):
    topic = kafka.topic("pairs")
    kafka.send(pairs(topic, 50))
    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["options"] = {"request_timeout_ms": 2000}
    start(monitor, IMPATIENT + DEADLOCKING).caught_up()
    (monitor.directory / "trap").touch()
    kafka.send(pairs(topic, 50))
    monitor.wait_for_log(HUNG)
    assert monitor.caught_up().total("pairs_total") == 100


def frozen_broker(kafka, monitor):
    with kafka.frozen():
        time.sleep(2 * LIMIT)


def suspended_group(kafka, monitor):
    monitor.process.signal(signal.SIGSTOP)
    time.sleep(2 * LIMIT)
    monitor.process.signal(signal.SIGCONT)


@pytest.mark.parametrize("delay", [frozen_broker, suspended_group])
def test_a_long_wait_is_no_hang(kafka, monitors, delay):
    topic = kafka.topic("pairs")
    monitor = monitors(kafka, topic)
    monitor.config["kafka"]["options"] = {"request_timeout_ms": 120_000}
    start(monitor).caught_up()
    readers = monitor.process.children
    delay(kafka, monitor)
    kafka.send(pairs(topic, 50))
    assert monitor.caught_up().total("pairs_total") == 50
    assert monitor.process.children == readers


def test_nor_is_a_registry_that_does_not_answer(kafka, monitors):
    topic = kafka.topic("pairs")
    with closing(Registry()) as registry:
        registry.thawed.clear()
        kafka.send([(topic, 0, None, b"\0\0\0\0\1x")])
        section = {"topic": topic, "format": "avro"}
        monitor = start(monitors(kafka, section, schema_registry={"url": registry.url}))
        readers = monitor.wait(lambda: registry.requests and monitor.process.children, "a look-up")
        monitor.wait_for_log("did not answer in 10 s")
        assert monitor.process.children == readers
