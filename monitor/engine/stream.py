"""A stream: the pairs of a total, a version or a segment value at one wait."""

from statistics import fmean

from msgspec import Struct, field

from monitor.alerts.baseline import Baseline, Policy
from monitor.alerts.blocks import Block
from monitor.alerts.drop import AlertState
from monitor.alerts.watch import Watch
from monitor.engine.paged import erase_log, load_rows, save_rows
from monitor.engine.pairs import pair_dtype
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import AUC_DROP, AlertChange, AlertView, StreamName, overall
from monitor.engine.storage import Changes, Extent, Store, decode, encode, fetch
from monitor.engine.window import Window
from monitor.stats.arrays import Rows


class StreamState(Struct):
    watches: list[Watch]  # one for each column of scores
    pairs: Extent = field(default_factory=Extent)
    transitions: dict[str, int] = field(default_factory=dict)


class Stream:
    """`total` is given for a version, which is tested against its model's baselines."""

    def __init__(
        self,
        store: Store,
        key: str,
        name: StreamName,
        rules: ModelRules,
        policies: list[Policy],
        total: "Stream | None",
        state: StreamState | None,
    ) -> None:
        self.name = name
        self.state = state or StreamState([Watch() for _ in rules.targets])
        self.unsaved = True
        self.pairs = load_rows(store, key, pair_dtype(len(rules.targets)), self.state.pairs)
        self.windows = [Window(rule, self.pairs, rules) for rule in rules.windows]
        self._key = key
        self._classes = rules.classes or (None,)
        self._policies = policies
        self._total = total

    @property
    def alert_state(self) -> AlertState:
        return overall(watch.test.state for watch in self.state.watches)

    def add(self, rows: Rows, until: int) -> None:
        self.pairs.extend(rows)
        self.unsaved = True
        if any(window.is_far_behind for window in self.windows):
            self.slide(until)

    def slide(self, until: int) -> None:
        for window in self.windows:
            window.slide(until)
        start = min(window.start for window in self.windows)
        if start > self.pairs.start:
            self.pairs.drop_before(start)
            self.unsaved = True

    def weigh(self, column: int, block: Block, pair: int) -> AlertChange | None:
        watch, transitions = self.state.watches[column], self.state.transitions
        before, overall_before = watch.test.state, self.alert_state
        if not watch.observe(block, self._policies[column], self._borrowed(column)):
            return None
        if self.alert_state is not overall_before:
            transitions[self.alert_state] = transitions.get(self.alert_state, 0) + 1
        view = self._view(column, block.ended)
        facts = self._classes[column], view.baseline, view.drop_began, view.dropped_auc
        return AlertChange(self.name, AUC_DROP, before, view.state, pair, block.ended, *facts)

    def alert(self, now: int, held: bool) -> AlertView:
        """With several classes, it fires while any does, and its figures are their means."""
        views = [self._view(column, now) for column in range(len(self._classes))]
        armed = [view for view in views if view.baseline is not None]
        firing = [view for view in views if view.state is AlertState.FIRING]
        return AlertView(
            kind=AUC_DROP,
            state=self.alert_state,
            held=held,
            transitions=dict(self.state.transitions),
            baseline=fmean(view.baseline or 0 for view in armed) if armed else None,
            detectable_drop=max(filter(None, (v.detectable_drop for v in views)), default=None),
            drop_began=min((view.drop_began or 0 for view in firing), default=None),
            dropped_auc=(
                fmean(v.baseline or 0 if v.dropped_auc is None else v.dropped_auc for v in armed)
                if firing
                else None
            ),
            classes={name: view for name, view in zip(self._classes, views, strict=True) if name},
        )

    def save(self, changes: Changes) -> None:
        if self.unsaved:
            save_rows(self._key, self.pairs, self.state.pairs, changes)
            changes[self._key.encode()] = encode(self.state)
            self.unsaved = False

    def retire(self, changes: Changes) -> list[AlertChange]:
        erase_log(self._key, self.state.pairs, changes)
        return self._endings(None)

    def restart_alerts(self) -> list[AlertChange]:
        endings, again = self._endings(AlertState.WARMING_UP), AlertState.WARMING_UP
        if self.alert_state is not again:
            self.state.transitions[again] = self.state.transitions.get(again, 0) + 1
        self.state.watches = [Watch() for _ in self.state.watches]
        return endings

    def _endings(self, after: AlertState | None) -> list[AlertChange]:
        firing, pair = AlertState.FIRING, self.pairs.end
        return [
            AlertChange(self.name, AUC_DROP, firing, after, pair, watch.test.last_time, name)
            for name, watch in zip(self._classes, self.state.watches, strict=True)
            if watch.test.state is firing
        ]

    def _borrowed(self, column: int) -> Baseline | None:
        return self._total.state.watches[column].baseline if self._total else None

    def _view(self, column: int, now: int) -> AlertView:
        watch, policy = self.state.watches[column], self._policies[column]
        test = watch.test
        reference = (self._borrowed(column) or watch.baseline).reference(policy)
        if reference is None:
            return AlertView(AUC_DROP, test.state)
        firing = test.state is AlertState.FIRING
        return AlertView(
            AUC_DROP,
            test.state,
            baseline=policy.given or 1 - reference.loss,
            detectable_drop=(
                test.detectable_drop(reference, policy.tolerance, now) if policy.timed else None
            ),
            drop_began=test.cause.began if firing else None,
            dropped_auc=test.dropped_auc if firing else None,
        )


def stored_state(store: Store, key: str) -> StreamState:
    return decode(fetch(store, key.encode()), StreamState)
