"""The installed `auc-monitor run`, as a process."""

import json
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from tests.servers.process import Process, free_port, http_get, wait_for
from tests.support.scrape import Scrape
from tests.support.sending import now_ms

COMMAND = Path(sys.executable).with_name("auc-monitor")

READERS = int(os.environ.get("TEST_READERS", "1"))

_WRONG_CLOCK = """
import time
from pathlib import Path

right, error = time.time_ns, Path(__file__).with_name("clock-error")
time.time_ns = lambda: right() + int(error.read_text()) * 10**6
time.time = lambda: time.time_ns() / 1e9
"""
_HURRIED = """
from monitor import status
from monitor.engine.findings.kinds import KINDS

status.LITTLE_BEHIND //= 60
for kind in KINDS.values():
    vars(kind).update(wait=kind.wait // 60, linger=kind.linger // 60)
"""


class Monitor:
    """`config` may be changed between starts. The log covers every start."""

    def __init__(self, directory, config):
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.address = f"127.0.0.1:{free_port()}"
        self.config = {"listen": self.address, "state_dir": str(directory / "state"), **config}
        self.process = None
        self._environment = None

    def set_clock(self, error_ms):
        """Make wall time wrong in the monitor's processes alone. Call it first before a start."""
        self._customize(_WRONG_CLOCK)
        (draft := self.directory / "draft").write_text(str(error_ms))
        draft.replace(self.directory / "clock-error")
        return self

    def hurry(self):
        """Make each minute that a finding waits a second."""
        self._customize(_HURRIED)
        return self

    def _customize(self, code):
        (self.directory / "sitecustomize.py").write_text(code)
        paths = filter(None, [str(self.directory), os.environ.get("PYTHONPATH")])
        self._environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def launch(self, **options):
        path = self.directory / "config.yaml"
        path.write_text(self._config_text())
        command = [COMMAND, "run", "--config", path]
        options.setdefault("env", self._environment)
        self.process = Process(command, self.directory / "monitor.log", **options)
        return self

    def _config_text(self):
        """Memory and load must not depend on the machine's cores."""
        kafka = {"readers": READERS} | self.config["kafka"]
        return json.dumps(self.config | {"kafka": kafka})

    def start(self, **options):
        self.launch(**options)
        self.wait(lambda: self.get("/healthz")[0], "the monitor to listen")
        return self

    def stop(self):
        """SIGTERM must save and exit in under five seconds."""
        assert self.process.terminate(timeout=5) == 0, self.log
        assert self.log.endswith("Saved and stopped\n")

    def reload(self, text=None):
        """Give the log's line on how it went."""

        def lines():
            return re.findall(r"(?:Reloaded the config|The config was not reloaded).*", self.log)

        before = len(lines())
        (self.directory / "config.yaml").write_text(text or self._config_text())
        self.process.signal(signal.SIGHUP)
        return self.wait(lambda: lines()[before:], "the reload")[0]

    def failure(self, **options):
        """Run it until it gives up, and give its last line."""
        assert self.launch(**options).process.popen.wait(60) == 1, self.log
        assert "Traceback" not in self.log
        return self.log.splitlines()[-1]

    @property
    def log(self):
        return self.process.output

    @property
    def disk(self):
        """The bytes that its state takes."""
        size = 0
        for path in (self.directory / "state").rglob("*"):
            with suppress(FileNotFoundError):  # compacted away
                size += path.stat().st_size
        return size

    def get(self, path):
        return http_get(f"http://{self.address}{path}")

    def scrape(self):
        return Scrape(self.get("/metrics")[1])

    def detail(self, model="default"):
        """What the status page shows of a model."""
        models = json.loads(self.get(f"/api/status?detail={model}")[1])["models"]
        return next(shown["detail"] for shown in models if "detail" in shown)

    def wait(self, condition, what, timeout=60):
        def check():
            assert self.process.popen.poll() is None, f"the monitor exited\n{self.log}"
            return condition()

        return wait_for(check, lambda: f"{what}\n{self.log}", timeout)

    def scrape_when(self, condition, what, timeout=60):
        """The first scrape that meets a condition."""
        return self.wait(lambda: condition(scrape := self.scrape()) and scrape, what, timeout)

    def scrape_after(self, time_ms, timeout=60):
        """The first scrape with the clock past a time and everything due counted."""
        return self.scrape_when(
            lambda s: s.value("ready") and s.value("clock_timestamp_seconds") > time_ms / 1000,
            "the clock to pass",
            timeout,
        )

    def caught_up(self):
        """The first scrape that takes in everything sent so far."""
        return self.scrape_after(now_ms())

    def wait_for_log(self, words):
        self.wait(lambda: words in self.log, f"the log to say {words!r}")
