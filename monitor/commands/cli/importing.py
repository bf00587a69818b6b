"""The flags of `import`."""

from pathlib import Path
from typing import Any

import click

from monitor.commands.cli.files import file_flags, forgiving_output, requested
from monitor.commands.importing.history import import_history
from monitor.commands.importing.summary import summary
from monitor.config.load import load_config
from monitor.config.run_config import RunConfig


@click.command("import")
@click.option("--config", required=True, type=Path, metavar="FILE", help="The config of `run`.")
@file_flags
def import_command(config: Path, **flags: Any) -> None:
    """Start a new state_dir from files of past predictions and labels.

    The files are read as by `replay`, and counted by the config's rules. `run` goes on from there.
    """
    run_config = RunConfig.of(load_config(config))
    with requested(run_config.config, flags) as request:
        imported = import_history(request, run_config)
    forgiving_output()
    click.echo("\n".join([f"Imported into {run_config.state_dir}.", *summary(imported)]))
