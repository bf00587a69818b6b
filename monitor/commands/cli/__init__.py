"""The `auc-monitor` command."""

import gc
import signal
import sys
from pkgutil import resolve_name
from typing import Any

import click

from monitor.config.schema import ConfigError
from monitor.engine.storage import StateError
from monitor.outputs.export import ExportError
from monitor.sources.files.table import InputError

_COMMANDS = {
    "check": "check:check_command",
    "demo": "serve:demo_command",
    "flink-sql": "flink:flink_sql_command",
    "import": "importing:import_command",
    "init": "init:init_command",
    "replay": "replay:replay_command",
    "run": "serve:run_command",
}


class _Commands(click.Group):
    """Imports only the command that is run: `replay` needs no Kafka, and `run` no DuckDB."""

    def list_commands(self, context: click.Context) -> list[str]:
        return [*_COMMANDS]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return resolve_name(f"{__name__}.{_COMMANDS[name]}") if name in _COMMANDS else None

    def invoke(self, context: click.Context) -> Any:
        # Imports and batches make a great many small objects, and few cycles to look for.
        gc.set_threshold(200_000)
        # Exiting by an exception lets temporary files be removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(context)
        except (ConfigError, ExportError, InputError, StateError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="auc-monitor")
def main() -> None:
    """Exact, live AUC of production models: Kafka in, Prometheus out."""
