"""From a staged table to batches. Names come as codes, so Python sees each only once."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from monitor.decode.admission import rejected
from monitor.decode.scores import comparable
from monitor.engine.batch import DEFAULT_MODEL, Batch, Kind, Names, Reason, keys_of
from monitor.engine.settings import Settings
from monitor.sources.files import attributes
from monitor.sources.files.staging import Staged
from monitor.sources.files.table import Columns
from monitor.sources.files.workspace import Workspace
from monitor.stats.arrays import Ints

BATCH = 61_440  # This is half of one of DuckDB's row groups. More cost memory and gain no speed.
FIRST_ROW = 10**15  # Rows without a time follow this time, a microsecond apart.
_KEY = (
    # The first half is odd, which tells it from the zeros of a row without an id.
    f"(key & {2**64 - 1}::UHUGEINT)::UBIGINT | (key != 0)::UBIGINT AS key0",
    "(key >> 64)::UBIGINT AS key1",
)


def fetched(
    space: Workspace,
    staged: Staged,
    condition: str,
    columns: Columns,
    names: str,
    spell: Mapping[str, Callable[[str], str]],
    keyed: bool,
    live: bool,
    is_text: bool,
) -> Iterator[tuple[Batch, Ints]]:
    """Yield each batch with its rows' numbers. The rows have no ids unless they are `keyed`.

    Ids that may meet those of `live` events are hashed as those are, and others by DuckDB, which
    is quicker. The table `names` has the values of each column of names, and `spell` a function
    for each.
    """
    selected = ["row", "kind", *attributes.selected(staged.attributes)]
    if live:
        selected.append("id")
    elif keyed:
        selected += _KEY
    if columns.time:
        selected.append("time")
    if columns.has("label_delay"):
        selected.append("delay")
    if columns.scores:
        selected.append(r"coalesce(COLUMNS('^score\d+$'), 'nan') AS '\0'")
    if columns.has("weight"):
        selected.append("coalesce(weight, 'nan') AS weight")
    if columns.has("group"):
        selected.append('group_key AS "group"')
    distinct = {}
    for name, function in spell.items():
        texts, code = space.dictionary(name, names)
        distinct[name] = Names.of([*map(function, texts)])
        selected.append(f"{code} AS {name}")
    [(length,)] = space.rows(f"SELECT count(*) FROM {staged.name}")
    done = 0
    for start in range(0, length, BATCH):
        part = staged.relation(f"rowid >= {start} AND rowid < {start + BATCH} AND {condition}")
        arrays = space.arrays(f"SELECT {', '.join(selected)} FROM {_with_keys(part)}")
        rows = arrays["row"]
        given: dict[str, Any] = {name: each[arrays[name]] for name, each in distinct.items()}
        given["segments"] = {f: given.pop(f"segment{n}") for n, f in enumerate(columns.segments)}
        if live:
            given["id"] = keys_of(arrays["id"])
        elif keyed:
            given["id"] = np.column_stack([arrays["key0"], arrays["key1"]])
        given |= {name: arrays[name] for name in ("delay", "weight", "group") if name in arrays}
        if staged.attributes:
            given["attributes"] = attributes.from_arrays(staged.attributes, arrays, is_text)
        if columns.scores:
            given["score"] = np.column_stack([arrays[n] for n in arrays if n.startswith("score")])
        time = arrays["time"] if columns.time else FIRST_ROW + done + np.arange(len(rows))
        done += len(rows)
        if columns.time and keyed:
            given["stated"] = np.ones(len(rows), bool)
        yield Batch.of(arrays["kind"], time, **given), rows


def _with_keys(relation: str) -> str:
    """DuckDB's own hash is faster, but numbered ids of more than eight characters collide in it."""
    return f"(SELECT *, if(id != '', md5_number(id), 0) AS key FROM {relation})"


def fitted_to_classes(batch: Batch, settings: Settings) -> Batch:
    """Several columns of scores are read like an array of them in a message."""
    width, scored = batch.score.shape[1], batch.kind <= Kind.JOINED
    classes = batch.model.map(lambda name: len(settings.rules(name or DEFAULT_MODEL).classes), int)
    if width == 2:
        score = comparable(batch.score)
        return replace(batch, score=np.where(classes[:, None], score, score[:, ::-1]))
    batch = rejected(batch, scored & (classes == 0), Reason.NEEDS_CLASSES)
    return rejected(batch, scored & (classes != width), Reason.BAD_SCORE)
