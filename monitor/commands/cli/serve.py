"""The commands that run until they are stopped."""

import logging
import signal
import sys
import time
from pathlib import Path
from threading import Event

import click

from monitor.commands.demo.local import run_demo
from monitor.commands.demo.produce import produce_demo
from monitor.commands.run.service import run
from monitor.config.load import load_config
from monitor.config.rules import blaming
from monitor.config.run_config import RunConfig, parse_address
from monitor.config.schema import DEFAULT_LISTEN

_STOPS = signal.SIGINT, signal.SIGTERM


@click.command("run")
@click.option("--config", required=True, type=Path, metavar="FILE", help="The YAML config.")
def run_command(config: Path) -> None:
    """Monitor the models whose events are on Kafka. SIGHUP reloads the config."""
    if sys.platform == "win32":
        raise click.ClickException("`run` needs Linux or macOS; on Windows, use the image or WSL")
    stop, reload = _set_by(*_STOPS), _set_by(signal.SIGHUP)
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", datefmt="%FT%TZ"
    )
    run(lambda: RunConfig.of(load_config(config)), stop, reload)


@click.command("demo")
@click.option("--listen", default=DEFAULT_LISTEN, show_default=True, metavar="ADDR")
@click.option(
    "--bootstrap-servers", metavar="HOST:PORT", help="Only produce the demo's events to this Kafka."
)
def demo_command(listen: str, bootstrap_servers: str | None) -> None:
    """Watch a simulated model work, break and recover. No broker is needed."""
    stop = _set_by(*_STOPS)
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    if bootstrap_servers:
        produce_demo(bootstrap_servers, stop)
        return
    with blaming("--listen"):
        address = parse_address(listen)
    run_demo(address, stop)


def _set_by(*signals: int) -> Event:
    event = Event()
    for number in signals:
        signal.signal(number, lambda *_: event.set())
    return event
