"""The flags for reading files, which `replay` and `import` share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from monitor.commands.replay.request import DECIMAL_MARKS, Request
from monitor.config.schema import Config, ModelSection
from monitor.decode.fields import Fields
from monitor.net.urls import location
from monitor.sources.files.table import STDIN, Spelling
from monitor.sources.files.times import TIME_FORMATS, parse_moment


def _until(text: str | None, format: str | None) -> int | None:
    if text is None:
        return None
    if (time := parse_moment(text, format)) is None:
        raise click.BadParameter(
            "give a time such as 2024-03-31T18:00, or an epoch number", param_hint="--until"
        )
    return time


def _once(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> str | None:
    if len(set(texts)) > 1:
        raise click.BadParameter(f"it takes one value, and was given {' and '.join(texts)}")
    return next(iter(texts), None)


def _single(flag: str, help: str, metavar: str = "COL") -> Callable[[Any], Any]:
    """An option whose repeats are refused, where click would keep the last."""
    return click.option(flag, metavar=metavar, help=help, multiple=True, callback=_once)


def _time_format(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and text not in TIME_FORMATS and "%" not in text:
        raise click.BadParameter(f"give {', '.join(TIME_FORMATS)} or a pattern such as %Y%m%d")
    return text


def _encoding(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        " ".encode(text or "utf-8")
    except LookupError:
        raise click.BadParameter("give a name such as utf-8, cp1251 or shift_jis") from None
    return text


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    console = Console(stderr=True)
    step = TextColumn("{task.description}", markup=False)
    columns = step, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1.001)  # a finished task would stop the clock
        yield lambda step, share: bar.update(task, description=step, completed=share)


_FLAGS = (
    click.argument("files", metavar="FILE...", type=location, nargs=-1, required=True),
    click.option(
        "--labels",
        type=location,
        metavar="FILE",
        multiple=True,
        help="A file of labels, joined by id.",
    ),
    click.option(
        "--id", metavar="COL", multiple=True, help="A,B for a composite id.  [default: id]"
    ),
    _single("--score", "With --classes, A,B,C.  [default: score]"),
    _single("--label", "[default: label]"),
    _single("--time", "A,B for a date and a time of day.  [default: time or timestamp]"),
    _single("--weight", "Each prediction's sample weight."),
    _single("--group", "What rows belong together by, such as a user."),
    click.option(
        "--labels-id",
        metavar="COL",
        multiple=True,
        help="In the file of labels.  [default: as --id]",
    ),
    _single("--labels-time", "In the file of labels.  [default: as --time]"),
    click.option("--positive", metavar="V", multiple=True, help="A label that means positive."),
    click.option("--negative", metavar="V", multiple=True, help="A label that means negative."),
    click.option("--pending", metavar="V", multiple=True, help="A label that means none yet."),
    _single("--until", "[default: the last event]", "TIME"),
    click.option(
        "--time-format",
        metavar="FORMAT",
        callback=_time_format,
        help=f"Where times are ambiguous: {', '.join(TIME_FORMATS)}, or a strptime pattern.",
    ),
    click.option(
        "--decimal", type=click.Choice([*DECIMAL_MARKS]), help="Where 1,234 is ambiguous."
    ),
    click.option("--encoding", callback=_encoding, help="[default: UTF-8, UTF-16 or Windows-1252]"),
)


def file_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


@contextmanager
def requested(config: Config, flags: dict[str, Any]) -> Iterator[Request]:
    """Flags that are not for reading override the config's keys of the same names."""
    files, labels = flags.pop("files"), flags.pop("labels")
    if [*files, *labels].count(STDIN) > 1:
        raise click.UsageError("only one of the files can be standard input")
    spelling = Spelling(
        flags.pop("encoding"), DECIMAL_MARKS.get(flags.pop("decimal")), flags.pop("time_format")
    )
    until = _until(flags.pop("until"), spelling.time_format)
    label_columns = Fields(id=flags.pop("labels_id") or None, time=flags.pop("labels_time"))
    if (flags.get("classes") or config.classes) and "," in (flags["score"] or ""):
        flags["score"] = tuple(flags["score"].split(","))
    flags["id"] = flags["id"] or None
    named = "id", "score", "label", "time", "weight", "group"
    columns = Fields(**{name: flags.pop(name) for name in named})
    given: dict[str, Any] = {
        k: list(v) if type(v) is tuple else v for k, v in flags.items() if v not in (None, ())
    }
    with _progress() as on_progress:
        yield Request(
            files,
            labels,
            config,
            columns,
            ModelSection(**given),
            until,
            label_columns=label_columns,
            spelling=spelling,
            on_progress=on_progress,
        )


def forgiving_output() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # The encoding may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
