"""A real Kafka for a test, started as `make broker` starts it."""

import json
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.servers import broker
from tests.servers.process import Process, free_port, need, wait_for


class Cluster:
    def __init__(self, directory, settings=()):
        need("java", broker.INSTALL)
        need("mvn", broker.INSTALL)
        self.port = free_port(2)
        self.address = f"127.0.0.1:{self.port}"
        self._directory = directory
        self.settings = settings
        self._process = None

    def start(self):
        return self.launch().ready()

    def launch(self):
        command = [sys.executable, broker.__file__, self.port, self._directory]
        log = self._directory / "broker.log"
        self._process = Process([*command, *self.settings], log)
        return self

    def ready(self):
        wait_for(self._listens, lambda: f"Kafka to start\n{self._process.output}", timeout=300)
        with self.admin() as admin:
            admin.list_topics()
        return self

    def kill(self):
        if self._process:
            self._process.kill()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers on them."""
        self._process.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.signal(signal.SIGCONT)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address))

    def producer(self, **options):
        return closing(KafkaProducer(bootstrap_servers=self.address, linger_ms=20, **options))

    def topic(self, prefix, partitions=1, **options):
        """A new topic, under a name that no other test uses."""
        return self.create(f"{prefix}-{uuid.uuid4().hex[:8]}", partitions, **options)

    def create(self, name, partitions=1, **options):
        with self.admin() as admin:
            topic = {"num_partitions": partitions} | options
            admin.create_topics({name: topic})
            admin.wait_for_topics([name], timeout_ms=120_000)  # hundreds of partitions are slow
        return name

    def delete(self, name):
        with self.admin() as admin:
            admin.delete_topics([name])
            wait_for(lambda: name not in admin.list_topics(), f"{name} to go")

    def trim(self, topic, offset, partition=0):
        """Delete the records before an offset, as retention does."""
        with self.admin() as admin:
            admin.delete_records({TopicPartition(topic, partition): offset})

    def segments(self, topic, partition=0):
        """The files of a partition's log."""
        return sorted((self._directory / "data" / f"{topic}-{partition}").glob("*.log"))

    def set_quota(self, client_id, bytes_a_second):
        tool = [*broker.JAVA, "-cp", f"{broker.jars()}/*", "kafka.admin.ConfigCommand"]
        quota = ["--alter", "--add-config", f"consumer_byte_rate={bytes_a_second}"]
        command = [*tool, "--bootstrap-server", self.address, "--client", client_id, *quota]
        subprocess.run(command, check=True)

    @contextmanager
    def transaction(self, messages):
        """Send messages in a transaction, and give the producer that is to commit or abort it."""
        with self.producer(transactional_id=uuid.uuid4().hex) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            _send(producer, messages)
            yield producer

    def send(self, messages, **options):
        """Send (topic, partition, time in ms, value). Either number may be None."""
        with self.producer(**options) as producer:
            _send(producer, messages)

    def read(self, topic, isolation="read_committed"):
        """The JSON messages of a topic of one partition."""
        partition, messages = TopicPartition(topic, 0), []
        options = {"isolation_level": isolation, "enable_auto_commit": False}
        with closing(KafkaConsumer(bootstrap_servers=self.address, **options)) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, 0)
            end = consumer.end_offsets([partition])[partition]
            while consumer.position(partition) < end:
                polled = consumer.poll(200).get(partition, [])
                messages += [record.value and json.loads(record.value) for record in polled]
        return messages

    def _listens(self):
        assert self._process.popen.poll() is None, self._process.output
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def _send(producer, messages):
    sent = [
        producer.send(topic, encoded(value), key=b"", partition=number, timestamp_ms=time)
        for topic, number, time, value in messages
    ]
    producer.flush()
    assert all(future.succeeded() for future in sent)


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
