"""What the Flink job costs for each prediction: `make bench-flink`.

Two equal loads go through one job. The first warms it up, and the second is timed, along with
clearing the first's state.
"""

import json
import os
import random
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from monitor.config.schema import Config
from monitor.flink.job import flink_sql
from monitor.flink.plan import Plan
from tests.servers.cluster import Cluster
from tests.servers.flink import FlinkJob
from tests.support.sending import HOUR, MINUTE, now_ms

COUNT = 50_000
A_MILLISECOND = 20  # predictions, by their timestamps
JAVA = "-Xmx2g -XX:+UseParallelGC -XX:-UseDynamicNumberOfCompilerThreads"


def load(began):
    """A label for each prediction, and last a message that takes the clock past their wait."""
    rng = random.Random(began)
    for n in range(COUNT):
        id, time = str(uuid.UUID(int=rng.getrandbits(128))), began + n // A_MILLISECOND
        made = {"id": id, "score": rng.random(), "model": "fraud", "version": "7"}
        yield "predictions", n % 2, time, made | {"country": rng.choice(["DE", "FR", "US"])}
        yield "labels", n % 2, time + 1000, {"id": id, "label": rng.randrange(2)}
    for topic in ("predictions", "labels"):
        yield from ((topic, partition, began + 2 * MINUTE, {}) for partition in range(2))


def cpu_seconds(pid):
    """Of a Java process, less its compilers, which a long run would not notice."""

    def used(task):
        fields = (task / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    process = Path(f"/proc/{pid}")
    compilers = [t for t in process.glob("task/*") if "Compiler" in (t / "comm").read_text()]
    return used(process) - sum(map(used, compilers))


def measure(kafka, directory):
    topics = {name: {"topic": kafka.create(name, 2)} for name in ("predictions", "labels")}
    config = {"kafka": {"bootstrap_servers": kafka.address}, "wait": "1m", "segments": "country"}
    plan, began = Plan.of(msgspec.convert(config | topics, Config)), now_ms() - HOUR
    with FlinkJob(directory, flink_sql(plan, kafka.create("joined")), JAVA) as job:

        def pairs():
            return sum(len(message["id"]) for message in kafka.read("joined"))

        job.start(**{"taskmanager.memory.managed.size": "2g"})  # for RocksDB
        kafka.send(load(began))
        job.wait(lambda: pairs() == COUNT, "the first load", timeout=900)
        state = sum(file.stat().st_size for file in directory.glob("checkpoints/*/*/*"))
        before = cpu_seconds(job.process.popen.pid)
        kafka.send(load(began + 10 * MINUTE))
        job.wait(lambda: pairs() == 2 * COUNT, "the second load", timeout=900)
        seconds = cpu_seconds(job.process.popen.pid) - before
    output = len(json.dumps(kafka.read("joined"), separators=(",", ":")))
    print(f"{COUNT / seconds:,.0f} predictions, each with a label, for a second of CPU time")
    print(f"{state / COUNT:,.0f} bytes of checkpoint for each")
    print(f"{output / COUNT / 2:,.0f} bytes of output for each")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        kafka = Cluster(Path(scratch))
        try:
            measure(kafka.start(), Path(scratch))
        finally:
            kafka.kill()
