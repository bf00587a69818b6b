"""All but `run` works without the parts of Python that Windows lacks."""

import subprocess
import sys

WITHOUT_UNIX = """
import mmap, os, signal, sys

sys.modules["fcntl"] = None
del os.pread, signal.SIGHUP, mmap.MADV_DONTNEED

from monitor import Monitor, backtest
from monitor.commands.cli import main
from monitor.state import scratch

scratch._MOST_IN_MEMORY = 10
scores = {"id": range(99), "time": range(1_700_000_000, 1_700_000_099), "score": range(99)}
labels = scores | {"label": [n > 50 for n in range(99)], "score": [None] * 99}
assert backtest(scores, labels, wait="9s").to_dict()["windows"][0]["auc"] == 1
with Monitor() as monitor:
    monitor.add(scores | {"label": labels["label"]})
    assert monitor.status()["models"][0]["auc"] == 1
for name in main.list_commands(None):
    main([name, "--help"], standalone_mode=False)
"""


def test_the_python_interface_and_every_command_load():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_UNIX], text=True)
    assert "demo" in printed and "replay" in printed
