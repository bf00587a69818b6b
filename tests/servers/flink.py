"""Flink's own SQL client, running a job on a cluster inside itself, on 127.0.0.1."""

import os
import re
import time
from pathlib import Path

from tests.servers.process import Process, wait_for

SETTINGS = {
    "execution.target": "local",
    "table.dml-sync": "true",
    "parallelism.default": 2,
    "taskmanager.numberOfTaskSlots": 2,
    "restart-strategy.type": "none",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "sql-gateway.endpoint.rest.bind-address": "127.0.0.1",
}
QUICK_START = "-Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


class FlinkJob:
    def __init__(self, directory, sql, java_options=QUICK_START):
        self._directory = directory
        self._script = directory / "job.sql"
        self._script.write_text(sql)
        self._java_options = java_options
        self.process = None

    def start(self, checkpoint=None, **settings):
        settings |= SETTINGS | {
            "execution.checkpointing.dir": (self._directory / "checkpoints").as_uri(),
            "io.tmp.dirs": self._directory,
        }
        if checkpoint:
            settings["execution.state-recovery.path"] = checkpoint.as_uri()
        client = Path(os.environ["FLINK_HOME"], "bin", "sql-client.sh")
        command = [client, "-f", self._script, *(f"-D{k}={v}" for k, v in settings.items())]
        environment = {"FLINK_LOG_DIR": str(self._directory), "JVM_ARGS": self._java_options}
        log = self._directory / "client.txt"
        self.process = Process(command, log, env=os.environ | environment, cwd=self._directory)
        return self

    def wait(self, condition, what, timeout=300):
        def check():
            assert self.process.popen.poll() is None, self._causes()
            time.sleep(0.5)  # conditions read whole topics
            return condition()

        return wait_for(check, what, timeout)

    def latest_checkpoint(self):
        complete = [path.parent for path in self._directory.glob("checkpoints/*/chk-*/_metadata")]
        return max(complete, key=lambda path: int(path.name.removeprefix("chk-")))

    def _causes(self):
        log = "".join(path.read_text() for path in self._directory.glob("*.log"))
        causes = dict.fromkeys(re.findall("^Caused by: .*", log, re.MULTILINE))
        return "\n".join([self.process.output[-1000:], *causes])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
