import os
import signal
import time
from pathlib import Path

from tests.servers.process import wait_for


def test_a_killed_reader_is_replaced_and_one_without_its_monitor_ends(kafka, monitors):
    topic = kafka.topic("pairs", 2)

    def send_and_count(total):
        kafka.send((topic, n % 2, None, {"score": n, "label": n % 2}) for n in range(100))
        scrape = monitor.scrape_after(time.time() * 1000)
        assert scrape.total("pairs_total") == total

    monitor = monitors(kafka, topic).start()
    send_and_count(100)
    os.kill(monitor.process.children[0], signal.SIGKILL)
    send_and_count(200)

    [reader] = monitor.process.children
    monitor.process.popen.kill()

    def has_ended():
        try:
            return "State:\tZ" in Path(f"/proc/{reader}/status").read_text()
        except OSError:
            return True

    wait_for(has_ended, "the reader to end")
