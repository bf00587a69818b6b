"""The command that writes the join as a Flink job."""

from pathlib import Path

import click
import msgspec

from monitor.config.load import load_config
from monitor.config.rules import blaming
from monitor.config.schema import ConfigError, TopicName
from monitor.flink.job import IDLE_AFTER, OUTPUT_TOPIC, flink_sql
from monitor.flink.plan import Plan
from monitor.timespan import SECOND, Span


@click.command("flink-sql")
@click.option("--config", required=True, type=Path, metavar="FILE", help="The YAML config.")
@click.option(
    "--output-topic",
    default=OUTPUT_TOPIC,
    show_default=True,
    metavar="TOPIC",
    help="Where the joined pairs go. Each job needs its own.",
)
@click.option(
    "--idle-after",
    default=IDLE_AFTER.text,
    show_default=True,
    metavar="SPAN",
    help="How long a silent partition holds the job's clock.",
)
@click.option(
    "--kafka-property",
    "properties",
    multiple=True,
    metavar="KEY=VALUE",
    help="A setting of Kafka's Java clients. It is written into the SQL as given.",
)
def flink_sql_command(
    config: Path, output_topic: str, idle_after: str, properties: tuple[str, ...]
) -> None:
    """Print a Flink SQL job that does the join across a cluster."""
    with blaming("--output-topic"):
        msgspec.convert(output_topic, TopicName)
    with blaming("--idle-after"):
        idle = Span.parse(idle_after)
        if idle.micros < SECOND:
            raise ValueError("it must be 1s at least")
    if not all("=" in setting for setting in properties):
        raise ConfigError("--kafka-property: give KEY=VALUE")
    java = dict(setting.split("=", 1) for setting in properties).items()
    click.echo(flink_sql(Plan.of(load_config(config)), output_topic, idle, java), nl=False)
