"""The memory and disk that the topics' traffic will take, by the rules of docs/performance.md."""

from collections.abc import Iterator, Mapping

from monitor.commands.check.matching import ModelSample
from monitor.commands.check.remarks import Remark, fact, quoted, span, warning
from monitor.engine.rows import pair_dtype, row_dtype
from monitor.engine.settings import Settings, WindowRule
from monitor.timespan import SECOND

_BASE_MEMORY, _BASE_DISK, _MEMORY_OF_A_READER = 350e6, 600e6, 150e6
_MEMORY_OF_A_PAIR, _MEMORY_OF_AN_ID, _DISK_OF_AN_ID = 100, 2, 110
_DISK_OF_A_CELL, _MEMORY_OF_A_COLUMN, _MEMORY_OF_AN_EXPORT = 10, 10e6, 300e6
_EXPORTED = 5  # An id and a time take as much room as so many attributes.
_SAMPLED_ROWS = 50_000
_COPIES_ON_DISK = 2  # A pair is stored twice until compaction has caught up.
_WAITS_OF_AN_ID = 4  # An id is kept for its epoch of two waits, and for the next.


def sizing_remarks(
    models: Mapping[str, ModelSample], rate: float, settings: Settings, readers: int
) -> Iterator[Remark]:
    """`rate` is of all models' predictions, in a microsecond. Each is taken to get a label."""
    sampled = sum(model.predictions for model in models.values())
    most = settings.limits.window_pairs
    memory, disk, cut_short = _BASE_MEMORY + readers * _MEMORY_OF_A_READER, _BASE_DISK, []
    cells = 0
    for name, model in models.items():
        if settings.ignores(name):
            continue
        rules, own_rate = model.rules, rate * model.predictions / sampled
        waiting = own_rate * rules.longest_wait if model.awaiting else 0
        horizons = len(rules.waits) if model.awaiting else 1
        pairs = [horizons * _pairs(window, model, own_rate, most) for window in rules.windows]
        ids, columns = _WAITS_OF_AN_ID * waiting, len(rules.targets)
        memory += _MEMORY_OF_AN_ID * ids + _MEMORY_OF_A_PAIR * columns * sum(pairs)
        disk += _DISK_OF_AN_ID * ids + row_dtype(columns, len(rules.segments)).itemsize * waiting
        disk += _COPIES_ON_DISK * pair_dtype(columns, rules.long_pairs).itemsize * max(pairs)
        carried = len(model.attributes) + settings.exports * (_EXPORTED + len(rules.segments))
        sampled_cells = len(model.attributes) * (1 + horizons) * _SAMPLED_ROWS
        disk += _DISK_OF_A_CELL * _COPIES_ON_DISK * (carried * waiting + sampled_cells)
        cells = max(cells, carried)
        cut_short += [
            warning(
                f"the window of {window.name} of {quoted(name)} will hold only about"
                f" {span(round(most / own_rate))}, at `limits.window_pairs`"
            )
            for window in rules.windows
            if own_rate * (window.span or 0) > most
        ]
    memory += _MEMORY_OF_A_COLUMN * cells + _MEMORY_OF_AN_EXPORT * settings.exports
    yield fact(f"about {_rounded(rate * SECOND)} predictions a second, over up to the last 7 days")
    yield fact(f"allow {_rounded(memory / 1e9)} GB of memory and {_rounded(disk / 1e9)} GB of disk")
    yield from cut_short


def _pairs(window: WindowRule, model: ModelSample, rate: float, most: int) -> float:
    """Each slice has a window of its own, and those of one kind share the traffic."""
    if window.size:
        return window.size * sum(model.slices)
    return sum(min(rate * (window.span or 0), most * count) for count in model.slices)


def _rounded(number: float) -> str:
    """
    >>> _rounded(0.0123), _rounded(12345)
    ('0.012', '12,000')
    """
    return f"{float(f'{number:.2g}'):,.10g}"
