"""deploy/Dockerfile, built by buildah on a stand-in for its base, and run in a chroot."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers.process import ROOT, Process, free_port, http_get, need, wait_for
from tests.support.scrape import Scrape

TOOLS, BASE = ROOT / ".cache" / "buildah", ROOT / ".cache" / "base-image"
DOCKERFILE = ROOT / "deploy" / "Dockerfile"
USER = 10001


class Buildah:
    """It keeps its images in a directory of its own, and pulls none."""

    def __init__(self, directory):
        self.command = [
            need(TOOLS / "bin" / "buildah", "make test-deploy"),
            "--storage-driver=vfs",
            f"--root={directory / 'storage'}",
            f"--runroot={directory / 'run'}",
        ]
        self.environment = os.environ | {
            "BUILDAH_ISOLATION": "chroot",
            "CONTAINERS_HELPER_BINARY_DIR": str(TOOLS / "debian" / "usr" / "lib" / "podman"),
        }
        self.policy = f"--signature-policy={TOOLS / 'etc' / 'containers' / 'policy.json'}"
        # By default it asks for higher limits than a sandbox may have.
        self.options = [self.policy, "--pull=never"]
        for name, kind in ("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC):
            most = resource.getrlimit(kind)[1]
            self.options.append(f"--ulimit={name}={most}:{most}")

    def __call__(self, *arguments):
        command = [*self.command, *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


def pip_settings():
    """Where this machine's pip looks for packages, and whom it trusts."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    wanted = r"^\S+\.(index-url|extra-index-url|trusted-host|cert)='(.*)'$"
    # The environment's settings are listed first, and win.
    return dict(reversed(re.findall(wanted, listed, re.MULTILINE)))


def commit_base(buildah, directory):
    """Debian's Python, under the name that the Dockerfile asks for."""
    [name] = set(re.findall(r"^FROM (\S+)", DOCKERFILE.read_text(), re.MULTILINE))
    container = buildah("from", *buildah.options, "scratch")
    buildah("copy", container, BASE / "root", "/")
    settings = pip_settings()
    buildah(
        "copy", container, settings.get("cert", "/etc/ssl/certs/ca-certificates.crt"), "/ca.pem"
    )
    lines = [f"{key} = {value}\n" for key, value in (settings | {"cert": "/ca.pem"}).items()]
    (directory / "pip.conf").write_text("".join(["[global]\n", *lines]))
    buildah("copy", container, directory / "pip.conf", "/etc/pip.conf")
    buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
    version = buildah("run", container, "python", "--version")
    assert version.startswith(f"Python {re.search(r'python:([.0-9]+)', name)[1]}.")
    buildah("commit", buildah.policy, "--rm", container, name)


@pytest.fixture
def buildah(tmp_path):
    if os.geteuid() or not (BASE / "installed").exists():
        give_up = pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip
        give_up("the base image is missing or cannot be used: run make test-deploy as root")
    yield Buildah(tmp_path)
    shutil.rmtree(tmp_path / "storage", ignore_errors=True)  # It takes gigabytes.


def descendants(pid):
    listed = Path(f"/proc/{pid}/task").glob("*/children")
    for child in [int(word) for file in listed for word in file.read_text().split()]:
        yield child
        yield from descendants(child)


def test_the_image_counts_from_kafka_as_its_own_user_and_saves_its_state(buildah, kafka, tmp_path):
    commit_base(buildah, tmp_path)
    buildah("build", *buildah.options, f"--file={DOCKERFILE}", "--tag=auc-monitor", ROOT)
    image = json.loads(buildah("inspect", "--type=image", "auc-monitor"))["OCIv1"]["config"]
    container = buildah("from", *buildah.options, "auc-monitor")

    topic, address = kafka.topic("scored"), f"127.0.0.1:{free_port()}"
    kafka.send([(topic, 0, None, {"label": [0, 0, 1, 1], "score": [0.1, 0.4, 0.35, 0.8]})])
    config = {
        "kafka": {"bootstrap_servers": kafka.address, "readers": 1},
        "predictions": {"topic": topic},
        "listen": address,
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    buildah("copy", "--chmod=644", container, tmp_path / "config.yaml", image["Cmd"][-1])

    # `buildah run` takes the image's user, directory and environment, but not its command.
    command = [*buildah.command, "run", container, "--", *image["Entrypoint"], *image["Cmd"]]
    with Process(command, tmp_path / "monitor.log", env=buildah.environment) as running:

        def counted():
            assert running.popen.poll() is None, running.output
            scrape = Scrape(http_get(f"http://{address}/metrics")[1])
            return scrape.sum("pairs_total") and scrape

        assert wait_for(counted, lambda: running.output, 120).total("auc") == 0.75
        monitor = next(
            pid
            for pid in descendants(running.popen.pid)
            if Path(f"/proc/{pid}/comm").read_text() == "auc-monitor\n"
        )
        assert Path(f"/proc/{monitor}").stat().st_uid == USER
        os.kill(monitor, signal.SIGTERM)
        assert running.popen.wait(30) == 0
        assert "Saved and stopped" in running.output

    state = Path(buildah("mount", container) + image["WorkingDir"], "state")
    assert (state / "saves").stat().st_uid == (state / "db" / "CURRENT").stat().st_uid == USER

    # The monitor imports these only when a config asks for them.
    extras = "import botocore, fastavro, google.protobuf, grpc_tools.protoc, python_calamine, s3fs"
    buildah("run", container, "--", "python", "-c", extras)
