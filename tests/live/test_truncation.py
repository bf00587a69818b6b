"""A broker that loses the end of its logs in a crash, and comes back in a new leader epoch."""

import os
import signal
import time

import pytest

from tests.servers.cluster import Cluster
from tests.support.sending import now_ms, outcomes, pairs, positives, predicted

CUT_BACK = "the log was cut back to offset 10"
WAIT = 15_000
SLOW_CHECK = """
from kafka.consumer.fetcher import Fetcher

ask = Fetcher._send_offset_for_leader_epoch_request

async def ask_slowly(fetcher, *given):
    await fetcher._net.sleep(3)
    return await ask(fetcher, *given)

Fetcher._send_offset_for_leader_epoch_request = ask_slowly
"""


@pytest.fixture
def broker(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster.start()
    cluster.kill()


def counts(monitor):
    scrape = monitor.caught_up()
    return scrape.total("pairs_total"), scrape.sum("gaps_total", feed="predictions")


def test_a_log_that_was_cut_back_and_has_grown_again_is_a_gap(broker, monitors):
    """The monitors share one crash, since a broker takes long to come back."""
    cut, whole, predictions, labels = map(broker.create, ("cut", "whole", "predictions", "labels"))
    broker.send(pairs(cut, 10) + pairs(whole, 30) + positives(labels, "other"))
    kept = {file: file.stat().st_size for topic in (cut, labels) for file in broker.segments(topic)}
    broker.send(pairs(cut, 20) + positives(labels, "another"))
    running, stopped, unharmed = (monitors(broker, topic).start() for topic in (cut, cut, whole))
    assert counts(running) == counts(stopped) == counts(unharmed) == (30, 0)
    stopped.stop()
    stopped.start().caught_up()  # A fetch that brings nothing must not forget the epoch.
    stopped.stop()
    unharmed.stop()
    joining = monitors(broker, predictions, labels, wait=f"{WAIT}ms", missing_label="negative")
    joining.start()
    broker.send(predicted(predictions, "waiting", made := now_ms()))
    assert outcomes(joining.caught_up()) == (0, 0, 0)
    joining.stop()
    broker.send(positives(labels, "waiting", made))

    broker.kill()
    running.wait_for_log("Cannot read from Kafka")
    running.process.signal(signal.SIGSTOP)
    for file, size in kept.items():
        os.truncate(file, size)
    broker.start()
    time.sleep(max(0, made + WAIT + 2000 - now_ms()) / 1000)
    # The labels end exactly where the monitor left them, so it seems to have read them all.
    broker.send(pairs(cut, 50) + pairs(whole, 50) + positives(labels, "later"))
    running.process.signal(signal.SIGCONT)

    joining._customize(SLOW_CHECK)  # No prediction may fall due while the answer is awaited.
    found = {
        "running": counts(running),
        "stopped": counts(stopped.start()),
        "unharmed": counts(unharmed.start()),
        "joining": outcomes(joining.start().caught_up()),
    }
    assert found == {
        "running": (80, 1),
        "stopped": (80, 1),
        "unharmed": (80, 0),
        "joining": (0, 0, 30),
    }
    assert all(CUT_BACK in monitor.log for monitor in (running, stopped, joining))
    stopped.stop()
    assert stopped.start().caught_up().total("pairs_total") == 80
    assert stopped.log.count(CUT_BACK) == 1
