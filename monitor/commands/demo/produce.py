"""The simulation into Kafka, in real time, for trying `run`."""

import logging
import time
from contextlib import closing
from threading import Event

import msgspec

from monitor.commands.demo.simulation import Script, Simulation
from monitor.config.schema import ConfigError, KafkaSection
from monitor.engine.batch import Feed
from monitor.sources.kafka.clients import Clients
from monitor.timespan import MILLISECOND, MINUTE, SECOND

log = logging.getLogger(__name__)

_SCRIPT = Script(
    per_second=500,
    slowest_label=5 * SECOND,
    breaks_at=3 * MINUTE,
    recovers_at=9 * MINUTE,
    repeats_at=20 * MINUTE,
)
_PARTITIONS = 3


def produce_demo(bootstrap_servers: str, stop: Event) -> None:
    clients = Clients(KafkaSection(bootstrap_servers=bootstrap_servers))
    try:
        with closing(clients.admin()) as admin:
            missing = {feed.value for feed in Feed} - set(admin.list_topics())
            if missing:
                topics = {name: {"num_partitions": _PARTITIONS} for name in missing}
                admin.create_topics(topics, wait_for_metadata=True)
        producer = clients.producer()
    except Exception as error:  # noqa: BLE001 - any failure is explained to the user
        raise ConfigError(
            f"cannot use Kafka at {bootstrap_servers}: {clients.explain(error)}"
        ) from None
    log.info("Producing to the topics predictions and labels. Ctrl-C stops the demo.")
    log.info("The model is healthy. It breaks after 3 minutes and is repaired after 9.")
    simulation, broken = Simulation(_SCRIPT, time.time_ns() // 1000), False
    while not stop.wait(0.1):
        now = time.time_ns() // 1000
        for at, feed, value in simulation.until(now):
            producer.send(feed.value, msgspec.json.encode(value), timestamp_ms=at // MILLISECOND)
        if simulation.is_broken(now) != broken:
            broken = not broken
            log.info("The model %s.", "breaks" if broken else "is repaired")
    producer.close(timeout=3)
