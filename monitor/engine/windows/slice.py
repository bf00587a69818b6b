"""A slice: the pairs of a total, a version or a segment value at one wait."""

from collections.abc import Iterator

from msgspec import field

from monitor.engine.log import PagedLog
from monitor.engine.rows import pair_dtype, pairs_of
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import StreamName
from monitor.engine.storage import Document, Extent, Storage, decode, fetch
from monitor.engine.windows.drop_alert import Baselines, ClosedBlock, DropAlert, DropAlertState
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Ints, Rows


class SliceState(DropAlertState):
    pairs: Extent = field(default_factory=Extent)
    long_pairs: bool = False
    shadow_pairs: int = 0  # of a version, that are not in the total


class Slice:
    """One log of pairs, which its windows share, and the alert that tests them.

    With `keeps_last`, as for a backtest's versions, its time windows stop where it has stopped.
    """

    def __init__(
        self,
        storage: Storage,
        key: str,
        name: StreamName,
        rules: ModelRules,
        baselines: Baselines,
        window_pairs: int,
        is_stored: bool,
        keeps_last: bool,
    ) -> None:
        self.name, self._keeps_last = name, keeps_last
        state = decode(fetch(storage, key.encode()), SliceState) if is_stored else SliceState()
        self._document = Document(storage, key, state)
        dtype = pair_dtype(len(rules.targets), state.long_pairs)
        self.pairs = PagedLog(self._document, key, dtype, state.pairs)
        if state.long_pairs != rules.long_pairs:  # A field for weights or groups has come or gone.
            state.long_pairs = rules.long_pairs
            self.pairs.replace_last(pairs_of(self.pairs.all_rows(), rules.long_pairs))
        self.windows = [Window(rule, self.pairs, rules, window_pairs) for rule in rules.windows]
        self.alert = DropAlert(self._document, name, rules, self.pairs, baselines)

    @property
    def shadow_pairs(self) -> int:
        return self._document.value.shadow_pairs

    @property
    def last_time(self) -> int | None:
        """Of its latest pair, if a window holds that."""
        pairs = self.pairs
        return pairs.rows(pairs.end - 1, pairs.end)["time"].item() if len(pairs) else None

    def add(self, pairs: Rows, versions: Ints, until: int) -> Iterator[ClosedBlock]:
        """Gives the blocks that these pairs complete, for the alert to weigh."""
        self.pairs.extend(pairs)
        if self._keeps_last:
            until = min(until, pairs["time"].item(-1))
        for window in self.windows:
            window.skip(until)
        self._drop_unheld()
        return self.alert.add(pairs, versions)

    def note_shadow_pairs(self, count: int) -> None:
        self._document.value.shadow_pairs += count

    def slide(self, until: int, has_retired: bool) -> None:
        last = self.last_time if self._keeps_last else None
        for window in self.windows:
            has_stopped = last and (has_retired or last < until - (window.rule.span or 0))
            window.slide(last if last and has_stopped else until)
        self._drop_unheld()

    def _drop_unheld(self) -> None:
        self.pairs.drop_before(min(self.alert.first_needed, *(w.start for w in self.windows)))
