"""`auc-monitor init`."""

from pathlib import Path

import click

from monitor.commands.check.sampler import Budget
from monitor.commands.init.connection import connection
from monitor.commands.init.draft import draft
from monitor.commands.init.sample import sampled
from monitor.commands.init.text import as_yaml

_HEAD = (
    "# Drafted from a sample of the topics. Read it, and then try it with `auc-monitor check`.\n"
)


@click.command("init")
@click.option("--bootstrap-servers", metavar="HOST:PORT")
@click.option("--predictions", required=True, metavar="TOPIC")
@click.option(
    "--labels", metavar="TOPIC", multiple=True, help="[default: in the predictions' topic]"
)
@click.option("--schema-registry", metavar="URL", help="For Avro and Protobuf.")
@click.option(
    "--config",
    type=Path,
    metavar="FILE",
    help="Connect by this config's `kafka` and `schema_registry`, as for TLS and SASL.",
)
@click.option(
    "--seconds",
    default=Budget.label_seconds,
    show_default=True,
    type=click.IntRange(1, 86_400),
    metavar="N",
    help="How long to read each topic at most.",
)
def init_command(
    bootstrap_servers: str | None,
    predictions: str,
    labels: tuple[str, ...],
    schema_registry: str | None,
    config: Path | None,
    seconds: int,
) -> None:
    """Sample the topics, and print a config for them. This changes nothing."""
    settings, shown = connection(config, bootstrap_servers, schema_registry)
    first, *others = sampled(settings, [*dict.fromkeys([predictions, *labels])], seconds)
    click.echo(_HEAD + as_yaml(shown | draft(first, others)), nl=False)
