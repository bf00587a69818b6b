"""A throwaway single-node Kafka: `python tests/servers/broker.py PORT [DIRECTORY [SETTING...]]`.

It needs only the standard library, Java 17 and Maven. With a directory, the data outlives it.
It imports nothing from `tests`, since the user's Python may have another package of that name.
"""

import fcntl
import hashlib
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parent.parent / ".cache"
INSTALL = "apt-get install default-jre-headless maven"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
CLUSTER_ID = "YXVjLW1vbml0b3ItdGVzdA"

SETTINGS = """\
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
controller.quorum.bootstrap.servers=127.0.0.1:{controller}
log.dirs={data}
log.retention.ms=-1
log.cleaner.backoff.ms=1000
log.cleaner.dedupe.buffer.size=4194304
log.message.timestamp.after.max.ms=9223372036854775807
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
"""


def jars(name="kafka"):
    """The folder of all that the `pom.xml` of that name depends on."""
    pom = HERE / name / "pom.xml"
    directory = CACHE / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            print(f"Fetching {name.title()}'s jars", flush=True)
            draft = directory.with_suffix(".new")
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={draft}"]
            subprocess.run(["mvn", "-B", "-q", "-f", pom, COPY_JARS, *options], check=True)
            draft.rename(directory)
    return directory


def serve(port, directory, extra_settings=()):
    settings = directory / "server.properties"
    text = SETTINGS.format(port=port, controller=port + 1, data=directory / "data")
    settings.write_text(text + "\n".join(extra_settings))
    java = [*JAVA, "-cp", f"{jars()}/*"]
    if not (directory / "data").exists():
        storage = ["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID]
        storage += [] if "process.roles=broker" in extra_settings else ["--standalone"]
        subprocess.run([*java, *storage, "-c", settings], check=True, stdout=subprocess.DEVNULL)
    broker = subprocess.Popen([*java, "kafka.Kafka", settings])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: broker.terminate())
    print(f"Kafka is starting on 127.0.0.1:{port}. Ctrl-C stops it.", flush=True)
    status = broker.wait()
    return 0 if status in (128 + signal.SIGINT, 128 + signal.SIGTERM) else status


def main(port, directory=None, *extra_settings):
    if not (shutil.which("java") and shutil.which("mvn")):
        return f"Kafka needs Java 17 and Maven: {INSTALL}"
    if directory:
        return serve(int(port), Path(directory), extra_settings)
    with tempfile.TemporaryDirectory(prefix="kafka-") as scratch:
        return serve(int(port), Path(scratch))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
