"""What the parts of a model need to know of it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from monitor.engine.admission.carried import Carried
from monitor.engine.history.archive import Archive
from monitor.engine.history.causes import Causes
from monitor.engine.history.export import CountedPairs
from monitor.engine.rows import SliceKey
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import AlertChange
from monitor.engine.storage import Document


class ModelContext(NamedTuple):
    """The same for every horizon and slice of a model."""

    document: Document[Any]  # the model's state, which holds those of its parts
    serial: int
    name: str
    rules: ModelRules
    timed: bool
    live: bool
    by: str | None  # the periods that a backtest is to be told in
    window_pairs: int
    dtype: np.dtype[Any]  # of its rows
    slice_names: Mapping[int, SliceKey]
    sources: Collection[str]  # of its labels, in the order of their first ones
    archive: Archive
    carried: Carried
    causes: Causes
    export: Callable[[CountedPairs], None] | None
    chart_step: Callable[[], int]
    announce: Callable[[Iterable[AlertChange]], None]
