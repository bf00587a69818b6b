"""The service in this process, so that a test can take its steps one at a time."""

import time
from contextlib import ExitStack, closing
from functools import partial
from threading import Event

import msgspec
import pytest

from monitor.commands.run.service import Service
from monitor.config.run_config import RunConfig
from monitor.config.schema import Config
from monitor.outputs.web.server import route
from monitor.outputs.web.status_holder import StatusHolder
from monitor.sources.kafka.clients import Clients
from monitor.sources.kafka.readers import Readers
from monitor.state.rocks import RocksStore
from tests.servers.process import free_port, wait_for
from tests.support.scrape import Scrape
from tests.support.sending import MINUTE, now_ms, predicted

STUCK_SECONDS = 4


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "monitor.commands.run.service.StatusHolder",
        partial(StatusHolder, stuck_seconds=STUCK_SECONDS),
    )
    with ExitStack() as stores:

        def make(address, topic, options=None, **config):
            kafka = {"bootstrap_servers": address, "group": None, "options": options or {}}
            config |= {"kafka": kafka, "predictions": {"topic": topic}, "lateness": "1s"}
            run_config = RunConfig.of(msgspec.convert(config, Config))
            store = stores.enter_context(closing(RocksStore(tmp_path)))
            return stores.enter_context(
                closing(Service(run_config, Clients(run_config.kafka), store))
            )

        yield make


def scrape(service):
    return Scrape(route(service.holder, "/metrics").body.decode())


def health(service):
    return route(service.holder, "/healthz").status


def step_until(service, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        service.step()


def test_neither_ready_nor_the_clock_runs_ahead_of_the_counting(
    kafka, services, monkeypatch, caplog
):
    caplog.set_level("INFO", "monitor")
    monkeypatch.setattr("monitor.engine.engine._ROUND", 1)
    monkeypatch.setattr("monitor.commands.run.service._SHOW_EVERY_SECONDS", 0)
    topic, made, seen = kafka.topic("predictions"), now_ms() - MINUTE, set()
    kafka.send(predicted(topic, "a", made, count=300))
    service = services(kafka.address, topic, wait="1s", missing_label="negative")

    def is_ready():
        shown = scrape(service)
        seen.add(pairs := shown.sum("pairs_total"))
        clock = shown.value("clock_timestamp_seconds") or 0
        assert pairs == 300 or (clock <= made / 1000 + 1 and not shown.value("ready"))
        return shown.value("ready")

    step_until(service, is_ready)
    assert seen - {0, 300}, "no scrape came in the middle of the counting"
    assert "Catching up: 300 messages" in caplog.text


def test_a_stuck_engine_or_reader_turns_health_red(kafka, services, monkeypatch):
    service = services(kafka.address, kafka.topic("pairs"))
    step_until(service, lambda: scrape(service).value("ready"))
    wait_for(lambda: health(service) == 503, "an engine that takes no steps to show")
    assert scrape(service).value("ready") == 0
    step_until(service, lambda: health(service) == 200)
    monkeypatch.setattr(Readers, "read", lambda *_: Event().wait())
    step_until(service, lambda: health(service) == 503)


def test_a_broker_outage_leaves_health_green(services):
    service = services(f"127.0.0.1:{free_port()}", "unread", {"bootstrap_timeout_ms": 200})
    end = time.monotonic() + STUCK_SECONDS + 1
    step_until(service, lambda: time.monotonic() > end or health(service) != 200)
    assert health(service) == 200
    assert b"ECONNREFUSED" in route(service.holder, "/readyz").body
