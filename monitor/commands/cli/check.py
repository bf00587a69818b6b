"""`auc-monitor check`."""

from collections import Counter
from pathlib import Path

import click

from monitor.commands.check.chapters import chapters
from monitor.commands.check.remarks import Level, counted
from monitor.commands.check.sampler import Budget
from monitor.config.load import load_config
from monitor.config.run_config import RunConfig
from monitor.engine.wording.figures import printable

_PREFIXES = {
    Level.FACT: "",
    Level.WARNING: click.style("warning: ", fg="yellow", bold=True),
    Level.ERROR: click.style("error: ", fg="red", bold=True),
}


@click.command("check")
@click.option("--config", required=True, type=Path, metavar="FILE", help="The YAML config.")
@click.option("--offline", is_flag=True, help="Check the file alone.")
@click.option("--notify", is_flag=True, help="Send a test message to each webhook of `notify`.")
@click.option(
    "--seconds",
    default=Budget.label_seconds,
    show_default=True,
    type=click.IntRange(1, 86_400),
    metavar="N",
    help="How long to read labels at most. Longer shows longer delays on a large topic.",
)
def check_command(config: Path, offline: bool, notify: bool, seconds: int) -> None:
    """Show what `run` would make of a config and its topics, changing nothing."""
    run_config = RunConfig.of(load_config(config))
    levels: Counter[Level] = Counter()
    for title, remarks in chapters(run_config, Budget(label_seconds=seconds), offline, notify):
        click.secho(printable(title), bold=True)
        for level, text in remarks:
            levels[level] += 1
            click.echo(f"  {_PREFIXES[level]}{printable(text)}")
        click.echo()
    warnings = counted(levels[Level.WARNING], "warning")
    if errors := levels[Level.ERROR]:
        click.echo(f"`run` would not work: {counted(errors, 'error')}, {warnings}.")
        raise SystemExit(1)
    click.echo(f"{'The file is valid' if offline else 'Ready to run'}, with {warnings}.")
