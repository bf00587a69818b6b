"""The flags of `replay`."""

import json
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import click
from msgspec import UNSET, structs
from rich.console import Console

from monitor.commands.cli.files import file_flags, forgiving_output, requested
from monitor.commands.replay.backtest import replay
from monitor.commands.replay.html import replay_to_html
from monitor.commands.replay.report import build_report
from monitor.commands.replay.terminal import report_as_text
from monitor.config.load import load_config
from monitor.config.schema import AlertsSection, Config
from monitor.engine.history.calendar import UNITS
from monitor.net.urls import Location, location

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _listing(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(text.split(",")) if text else ()


def _areas(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    area = click.FloatRange(0, 1, min_open=True)
    return [area(part, option, context) for part in _listing(context, option, text)]


@click.command("replay")
@file_flags
@click.option("--config", type=_FILE, help="Take fields and rules from a config; flags win.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the charts and alerts as one self-contained page.",
)
@click.option(
    "--pairs",
    type=location,
    metavar="FILE",
    help="Also write the counted pairs as a Parquet file.",
)
@click.option("--segment", "segments", metavar="COL", multiple=True, help="Split by this column.")
@click.option(
    "--attribute",
    "attributes",
    metavar="COL",
    multiple=True,
    help="Look for a drop's cause in this column. '*' is all the other columns.",
)
@click.option("--classes", metavar="A,B,C", callback=_listing, help="For several classes.")
@click.option("--threshold", type=float, metavar="SCORE", help="[default: 0.5 for probabilities]")
@click.option(
    "--baseline",
    metavar="AUC",
    callback=_areas,
    help="Measure drops from this AUC instead of learning it. With --classes, one for each.",
)
@click.option("--wait", metavar="SPAN", multiple=True, help="[default: every label counts]")
@click.option("--missing-label", type=click.Choice(["ignore", "negative"]))
@click.option(
    "--repeats",
    type=click.Choice(["first", "each"]),
    help="Which scorings of one id count.  [default: first]",
)
@click.option(
    "--higher-is",
    type=click.Choice(["positive", "negative"]),
    help="The class that a higher score stands for.  [default: positive]",
)
@click.option("--shadow", metavar="VERSION", multiple=True, help="A version that served nobody.")
@click.option("--by", type=click.Choice([*UNITS]), help="Also give the AUC of each such period.")
@click.option("--window", "windows", metavar="N|SPAN|all", multiple=True, help="[default: all]")
def replay_command(
    config: Path | None,
    as_json: bool,
    html: Path | None,
    pairs: Location | None,
    by: str | None,
    baseline: list[float],
    **flags: Any,
) -> None:
    """Run past predictions and labels from files through the monitor.

    A file is CSV, TSV, JSON, Parquet or a workbook, compressed or not. A folder or a pattern
    stands for its files, and `-` is standard input. Any of them may be a URL such as s3://bucket/key.
    """
    base = load_config(config) if config else Config()
    if base.windows is UNSET:
        base = structs.replace(base, windows="all")
    flags["alerts"] = AlertsSection(baseline=baseline or UNSET)
    with requested(base, flags) as request:
        request = replace(request, by=by, pairs=pairs)
        outcome = replay_to_html(request, html, config) if html else replay(request)
    if as_json:
        click.echo(json.dumps(build_report(outcome), indent=2, allow_nan=False))
    else:
        forgiving_output()
        console = Console()
        click.echo(report_as_text(outcome, console.width if console.is_terminal else inf))
