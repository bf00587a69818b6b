"""`auc-monitor run` on a backlog or a trickle, from Kafka to /metrics, with its state durable."""

import os
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from benchmarks.speed import workloads
from tests.servers.monitor import Monitor

_GIVE_UP_SECONDS = 3600


@dataclass
class Run:
    seconds: float = 0  # until every pair showed in /metrics and the predictions were deleted
    engine: float = 0  # the processor seconds of its main thread
    memory: int = 0  # the sum of its processes' peaks
    disk: int = 0  # the most seen
    restart: float = 0  # from a kill with everything waiting, until /metrics answered again


def _values(text, name, labels=""):
    lines = re.findall(rf"^auc_monitor_{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
    return [float(value) for found, value in lines if labels in found]


def _total(text, name):
    return _values(text, name, 'segment="",version=""')


def _engine_seconds(monitor):
    return int(Path(f"/proc/{monitor.process.popen.pid}/schedstat").read_text().split()[0]) / 1e9


def _is_idle(monitor, seconds=0.5):
    """Whether its main thread takes under a quarter of a core."""
    before = _engine_seconds(monitor)
    time.sleep(seconds)
    return _engine_seconds(monitor) - before < seconds / 4


def _processor_seconds(monitor):
    """Of all the threads of all its processes."""
    pids = monitor.process.popen.pid, *monitor.process.children
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def monitor_of(cluster, directory, config, readers="auto"):
    kafka = {"bootstrap_servers": cluster.address, "readers": readers}
    return Monitor(directory, {"kafka": kafka, **config})


def read_backlog(cluster, backlog, directory, restart=False, readers="auto", **config):
    """The time that a restart takes is reported apart, and not counted against the rate."""
    monitor = monitor_of(cluster, directory, backlog.config | config, readers).start()
    run, began = Run(), time.perf_counter()
    try:
        while not run.seconds:
            time.sleep(0.2)
            text, elapsed = monitor.get("/metrics")[1], time.perf_counter() - began
            assert text and elapsed < _GIVE_UP_SECONDS, monitor.log
            run.memory = max(run.memory, 1024 * monitor.process.usage("VmHWM"))
            run.disk = max(run.disk, monitor.disk)
            if (
                restart
                and not run.restart
                and _values(text, "predictions_waiting") == [backlog.pairs]
            ):
                killed = time.perf_counter()
                monitor.process.kill()
                monitor.start()
                run.restart = time.perf_counter() - killed
                began += run.restart
            if sum(_total(text, "pairs_total")) == backlog.pairs and _is_idle(monitor):
                run.seconds, run.engine = elapsed, _engine_seconds(monitor)
    finally:
        monitor.process.kill()
    if backlog.form.has_the_plain_auc:
        # Predictions that share a millisecond may be merged in another order, at the window's edge.
        assert abs(_total(text, "auc")[0] - backlog.auc(config["windows"][0])) < 1e-3
    return run


def scrapes(cluster, backlog, directory):
    """The number of windows, then (seconds, age of the snapshot) under load and when idle."""
    config = {"windows": [1000, 10_000], "segments": ["country"]}
    monitor, loaded, idle = monitor_of(cluster, directory, backlog.config | config).start(), [], []
    deadline = time.monotonic() + _GIVE_UP_SECONDS
    try:
        while len(idle) < 10:
            time.sleep(2)
            asked = time.time()
            text = monitor.get("/metrics")[1]
            assert text and time.monotonic() < deadline, monitor.log
            seen = time.time() - asked, asked - _values(text, "snapshot_timestamp_seconds")[0]
            windows = len(_values(text, "positives"))
            if _values(text, "ready") == [1]:
                idle.append(seen)
            elif windows == 1000:
                loaded.append(seen)
    finally:
        monitor.process.kill()
    return windows, *(
        (statistics.median(s for s, _ in found), max(age for _, age in found))
        for found in (loaded, idle)
    )


def trickle(cluster, directory, models):
    """Its share of a core while it is scraped every 15 s, and the age of its oldest snapshot."""
    topics = [cluster.topic(name, workloads.PARTITIONS) for name in ("predictions", "labels")]
    config = {"predictions": {"topic": topics[0]}, "labels": {"topic": topics[1]}, "wait": "5s"}
    monitor, stop = monitor_of(cluster, directory, config).start(), Event()

    def scrape_after(seconds):
        time.sleep(seconds)
        asked, text = time.time(), monitor.get("/metrics")[1]
        assert _values(text, "ready") == [1], monitor.log
        age = asked - _values(text, "snapshot_timestamp_seconds")[0]
        return sum(_total(text, "pairs_total")), age

    with monitor.process, ThreadPoolExecutor(1) as thread:
        sending = thread.submit(workloads.trickle, cluster, topics, models, stop)
        try:
            before, _ = scrape_after(20)
            began, used = time.monotonic(), _processor_seconds(monitor)
            counted = [scrape_after(15)[0] for _ in range(2)][-1] - before
            used, seconds = _processor_seconds(monitor) - used, time.monotonic() - began
            oldest = max(scrape_after(0.2)[1] for _ in range(40))
        finally:
            stop.set()
        sending.result()
    assert counted > 0.8 * models * seconds, "it did not keep up"
    return used / seconds, oldest
