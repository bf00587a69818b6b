"""Writes counted pairs as one Parquet file, which appears whole or not at all.

With several classes, `score` is a list and `label` a name. `label_delay` is empty for an assumed
negative.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import duckdb
import numpy as np

from monitor.engine.attributes import GROUP, ID, OWN, SEGMENT, TIME
from monitor.engine.history.export import DELAY, LABEL, SCORE, VERSION, WAIT, WEIGHT
from monitor.net.urls import Location, Url
from monitor.outputs.export import ExportError
from monitor.sources.files.sql import literal, quoted
from monitor.stats.attributes.bins import Values


def write_pairs(
    model: str,
    columns: Mapping[str, Values],
    file: Location,
    compression: Literal["zstd", "snappy"] = "zstd",
) -> None:
    arrays: dict[str, Any] = {}

    def sql(name: str, as_text: bool = False) -> str:
        """An attribute that has any text is all text."""
        numbers, codes, texts = columns[name]
        place = len(arrays)
        arrays[f"n{place}"] = numbers
        number = f"nullif(n{place}, 'nan')"
        spelled = f"regexp_replace({number}::VARCHAR, '[.]0$', '')"
        if not codes.any():
            return spelled if as_text else number
        arrays[f"t{place}"] = np.array(texts, object)[codes]
        return f"coalesce(nullif(t{place}::VARCHAR, ''), {spelled})"

    scores = [sql(name) for name in columns if name.startswith(SCORE)]
    selected = {
        "id": sql(ID, as_text=True),
        "model": literal(model),
        "version": sql(VERSION, as_text=True),
        "time": f"make_timestamptz({sql(TIME)}::BIGINT)",
        "score": scores[0] if len(scores) == 1 else f"[{', '.join(scores)}]",
        "label": f"{sql(LABEL)}::TINYINT" if len(scores) == 1 else sql(LABEL),
        "label_delay": sql(DELAY),
        "wait": sql(WAIT, as_text=True),
    }
    if WEIGHT in columns:
        selected["weight"] = sql(WEIGHT)
    if GROUP in columns:
        selected["group"] = sql(GROUP, as_text=True)
    for name in (name for name in columns if name.startswith(SEGMENT)):
        selected[_unused(name.removeprefix(SEGMENT), selected)] = sql(name, as_text=True)
    for name in columns:
        if not name.startswith(OWN) and SEGMENT + name not in columns:
            selected[_unused(name, selected)] = sql(name)
    listed = ", ".join(f"{value} AS {quoted(name)}" for name, value in selected.items())
    with _writing(file) as (database, draft):
        database.register("pairs", arrays)
        rows = database.sql(f"SELECT {listed} FROM pairs")
        rows.write_parquet(str(draft), compression=compression)


def join_files(parts: Sequence[Path], file: Location) -> None:
    """One file with the rows of all of these, and every column that any of them has."""
    with _writing(file) as (database, draft):
        database.execute("SET threads = 2")  # Each further one would hold a row group more.
        rows = database.read_parquet(
            [*map(str, parts)], union_by_name=True, hive_partitioning=False
        )
        rows.write_parquet(str(draft), compression="zstd")


def _unused(name: str, taken: Mapping[str, str]) -> str:
    """A field that has the name of another column, in any case, gains an underscore."""
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name


@contextmanager
def _writing(file: Location) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    try:
        with (
            _uploaded(file) if isinstance(file, Url) else _renamed(file) as draft,
            duckdb.connect(config={"threads": 1, "autoload_known_extensions": False}) as database,
        ):
            database.execute("SET enable_progress_bar = false")
            yield database, draft
    except (OSError, duckdb.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise ExportError(f"cannot write the pairs to {file}: {cause}") from None


@contextmanager
def _uploaded(url: Url) -> Iterator[Path]:
    with TemporaryDirectory(prefix="auc-monitor-") as folder:
        yield (draft := Path(folder, "pairs"))
        url.upload(draft)


@contextmanager
def _renamed(file: Path) -> Iterator[Path]:
    """Readers of folders pass over the draft, since its name begins with a dot."""
    draft = file.with_name(f".{file.name}.draft")
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # The new name must outlast a power cut too.
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
