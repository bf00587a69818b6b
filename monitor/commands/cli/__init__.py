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
    "init": ("init:init_command", "Print a config for your topics."),
    "check": ("check:check_command", "Show what `run` would make of a config."),
    "run": ("serve:run_command", "Monitor the models whose events are on Kafka."),
    "replay": ("replay:replay_command", "Run past predictions and labels from files."),
    "import": ("importing:import_command", "Start a new state from files."),
    "demo": ("serve:demo_command", "Watch a simulated model work, break and recover."),
    "flink-sql": ("flink:flink_sql_command", "Print the join as a Flink job."),
}
_OUT_OF_MEMORY = (
    "out of memory. For files, --window and --wait bound it, since without them every pair is kept;"
    " for topics, `windows` and `limits` do"
)


class _Commands(click.Group):
    """Imports only the command that is run: `replay` needs no Kafka, and `run` no DuckDB."""

    def list_commands(self, context: click.Context) -> list[str]:
        return [*_COMMANDS]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return resolve_name(f"{__name__}.{_COMMANDS[name][0]}") if name in _COMMANDS else None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, context: click.Context) -> Any:
        # Imports and batches make a great many small objects, and few cycles to look for.
        gc.set_threshold(200_000)
        # Exiting by an exception lets temporary files be removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(context)
        except (ConfigError, ExportError, InputError, StateError) as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException(_OUT_OF_MEMORY) from None


@click.group(cls=_Commands)
@click.version_option(package_name="auc-monitor")
def main() -> None:
    """Exact, live AUC of production models: Kafka in, Prometheus out."""
