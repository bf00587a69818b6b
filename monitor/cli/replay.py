"""The flags of `replay`."""

import json
from pathlib import Path
from typing import Any

import click
from msgspec import UNSET, structs
from rich.console import Console

from monitor.config.load import load_config
from monitor.config.schema import AlertsSection, Config, ModelSection
from monitor.decode.fields import Fields
from monitor.decode.values import Rejected, parse_time
from monitor.replay.backtest import Request, replay
from monitor.replay.html import replay_to_html
from monitor.replay.report import build_report, print_report

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _time(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_time(text)
    except Rejected:
        raise click.BadParameter("give an ISO 8601 time or an epoch number") from None


def _listing(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(text.split(",")) if text else ()


def _areas(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    parts = _listing(context, option, text)
    return list(
        click.Tuple([click.FloatRange(0, 1, min_open=True)] * len(parts))(parts, option, context)
    )


@click.command("replay")
@click.argument("file", type=_FILE)
@click.option("--labels", type=_FILE, help="A second file with the labels, joined by id.")
@click.option("--config", type=_FILE, help="Take fields and rules from a config; flags win.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the charts and alerts as one self-contained page.",
)
@click.option("--id", metavar="COL", help="[default: id]")
@click.option("--score", metavar="COL", help="With --classes, A,B,C.  [default: score]")
@click.option("--label", metavar="COL", help="[default: label]")
@click.option("--time", metavar="COL", help="[default: time or timestamp, else row order]")
@click.option("--segment", "segments", metavar="COL", multiple=True, help="Split by this column.")
@click.option("--positive", metavar="V", multiple=True, help="A label that means positive.")
@click.option("--negative", metavar="V", multiple=True, help="A label that means negative.")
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
@click.option("--until", metavar="TIME", callback=_time, help="[default: the last event]")
@click.option("--window", "windows", metavar="N|SPAN|all", multiple=True, help="[default: all]")
def replay_command(
    file: Path,
    labels: Path | None,
    config: Path | None,
    as_json: bool,
    html: Path | None,
    until: int | None,
    baseline: list[float],
    **flags: Any,
) -> None:
    """Run past predictions and labels from files through the monitor."""
    if flags["classes"] and "," in (flags["score"] or ""):
        flags["score"] = tuple(flags["score"].split(","))
    columns = Fields(**{name: flags.pop(name) for name in ("id", "score", "label", "time")})
    given: dict[str, Any] = {
        k: list(v) if type(v) is tuple else v for k, v in flags.items() if v not in (None, ())
    }
    overrides = ModelSection(alerts=AlertsSection(baseline=baseline or UNSET), **given)
    base = load_config(config) if config else Config()
    if base.windows is UNSET:
        base = structs.replace(base, windows="all")
    request = Request(file, labels, base, columns, overrides, until)
    outcome = replay_to_html(request, html) if html else replay(request)
    if as_json:
        click.echo(json.dumps(build_report(outcome), indent=2, allow_nan=False))
    else:
        print_report(
            outcome, Console(highlight=False, width=None if Console().is_terminal else 200)
        )
