"""`replay`, with keywords for flags and tables beside files."""

import codecs
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from inspect import signature
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, structs

from monitor.api.arguments import (
    ConfigSource,
    FilePath,
    config_of,
    converted,
    existing,
    plain,
    value_errors,
)
from monitor.api.report import Report
from monitor.commands.replay.backtest import replay
from monitor.commands.replay.html import replay_with_page
from monitor.commands.replay.paths import inputs_of
from monitor.commands.replay.request import DECIMAL_MARKS, Request
from monitor.config.schema import ModelSection
from monitor.decode.fields import Fields, Scalar
from monitor.engine.history.calendar import UNITS
from monitor.net.urls import Location, location
from monitor.sources.files.frame_table import Frame, is_frame
from monitor.sources.files.table import Spelling
from monitor.sources.files.times import TIME_FORMATS, parse_moment
from monitor.stats.inputs import Time

Rows = FilePath | Frame | Sequence[FilePath | Frame]
Names = str | Sequence[str]


def backtest(
    predictions: Rows,
    labels: Rows | None = None,
    *,
    config: ConfigSource = None,
    id: Names | None = None,
    score: Names | None = None,
    label: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    labels_id: Names | None = None,
    labels_time: str | None = None,
    segment: Names | None = None,
    attribute: Names | None = None,
    positive: Scalar | Sequence[Scalar] | None = None,
    negative: Scalar | Sequence[Scalar] | None = None,
    pending: Scalar | Sequence[Scalar] | None = None,
    classes: Sequence[Scalar] | None = None,
    threshold: float | None = None,
    baseline: float | Sequence[float] | None = None,
    wait: str | timedelta | Sequence[str | timedelta] | None = None,
    missing_label: Literal["ignore", "negative"] | None = None,
    repeats: Literal["first", "each"] | None = None,
    higher_is: Literal["positive", "negative"] | None = None,
    shadow: Names | None = None,
    window: int | str | timedelta | Sequence[int | str | timedelta] | None = None,
    by: Literal["day", "week", "month", "quarter"] | None = None,
    until: str | Time | None = None,
    pairs: FilePath | None = None,
    time_format: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    charts: bool = True,
) -> Report:
    """Run past predictions and labels through the monitor, as `auc-monitor replay` does.

    Each is a path, a dict of arrays, a pandas, Polars or Arrow table, or a list of those. The
    keywords are the command's flags. What cannot be used raises ValueError. A named pandas index
    is a column, and an array of shape (n, k) holds the scores of k classes.

    The page is drawn at once, since the rows may have changed by the time that it is wanted.
    `charts=False` saves that third of the time, and the memory for a day's pairs.

    >>> report = backtest({"p": [0.1, 0.4, 0.35, 0.8], "label": [0, 0, 1, 1]}, score="p")
    >>> report.to_dict()["windows"][0]["auc"]
    0.75
    """
    if by not in (None, *UNITS):
        raise ValueError(f"by must be one of {', '.join(UNITS)}, not {by!r}")
    frames: dict[Location, Frame] = {}
    with value_errors(_KEYWORDS):
        base = config_of(config, {})
        classes = _parts(classes)
        columns = _given(
            id=id,
            score=_parts(score) if (classes or base.classes) and "," in (score or "") else score,
            label=label,
            time=time,
            weight=weight,
            group=group,
        )
        rules = _given(
            segments=segment,
            attributes=attribute,
            positive=positive,
            negative=negative,
            pending=pending,
            classes=classes,
            threshold=threshold,
            alerts=_given(baseline=baseline),
            wait=wait,
            missing_label=missing_label,
            repeats=repeats,
            higher_is=higher_is,
            shadow=shadow,
            windows=window,
        )
        spelling = _spelling(encoding, decimal, time_format)
        request = Request(
            _paths(predictions, "predictions", frames),
            [] if labels is None else _paths(labels, "labels", frames),
            structs.replace(base, windows="all") if base.windows is UNSET else base,
            converted(columns, Fields),
            converted(rules, ModelSection),
            None if until is None else _moment(until, time_format),
            by=by,
            pairs=None if pairs is None else location(os.fspath(pairs)),
            label_columns=converted(_given(id=labels_id, time=labels_time), Fields),
            spelling=spelling,
            frames=frames,
        )
        config_file = existing(config) if isinstance(config, str | os.PathLike) else None
        outcome, page = replay_with_page(request) if charts else (replay(request), None)
        return Report(outcome, page, inputs_of(request, config_file), _KEYWORDS)


_KEYWORDS = frozenset(signature(backtest).parameters)


def _given(**keys: Any) -> Mapping[str, Any]:
    return {key: value for key, value in plain(keys).items() if value not in (None, [])}


def _parts(names: Any) -> Any:
    return names.split(",") if isinstance(names, str) else plain(names)


def _paths(rows: Any, feed: str, frames: dict[Location, Frame]) -> list[Location]:
    """A table is entered in `frames`, under the name that messages call it by."""
    parts = rows if isinstance(rows, list | tuple) and rows else [rows]
    paths: list[Location] = []
    for number, part in enumerate(parts):
        if isinstance(part, str | os.PathLike):
            given = location(os.fspath(part))
            paths.append(existing(given) if isinstance(given, Path) else given)
        elif is_frame(part):
            paths.append(Path(f"{feed}[{number}]" if len(parts) > 1 else f"the table of {feed}"))
            frames[paths[-1]] = part
        else:
            raise TypeError(
                f"{feed} must be a path, a dict of arrays, or a pandas, Polars or Arrow table,"
                f" not {type(part).__name__}"
            )
    return paths


def _spelling(encoding: str | None, decimal: str | None, time_format: str | None) -> Spelling:
    if decimal not in (None, *DECIMAL_MARKS):
        raise ValueError(f"decimal must be 'point' or 'comma', not {decimal!r}")
    if time_format not in (None, *TIME_FORMATS) and "%" not in str(time_format):
        raise ValueError(f"time_format must be {', '.join(TIME_FORMATS)} or a strptime pattern")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"encoding must be a name such as cp1251, not {encoding!r}") from None
    return Spelling(encoding, DECIMAL_MARKS[decimal] if decimal else None, time_format)


def _moment(until: str | Time, format: str | None) -> int:
    if (time := parse_moment(str(plain(until)), format)) is None:
        raise ValueError(f"until must be a datetime, ISO 8601 or an epoch number, not {until!r}")
    return time
