"""A horizon: one model at one wait, from the predictions that fall due to its slices."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct, field

from monitor.engine.admission.bursts import Bursts, BurstState, Passed
from monitor.engine.attributes import Attributes
from monitor.engine.blindness import Blindness
from monitor.engine.counts import Coverage, Settled
from monitor.engine.history.export import CountedPairs, as_exported
from monitor.engine.labels.drift_monitor import LabelDriftMonitor, LabelDriftMonitorState
from monitor.engine.model.context import ModelContext
from monitor.engine.model.slices import Slices, SlicesState
from monitor.engine.rows import NO_LABEL, TOTAL, are_served
from monitor.engine.settings import ENDLESS, NEGATIVE
from monitor.engine.snapshot import Comparison, StreamName, StreamView, WindowView
from monitor.engine.windows.canary import compare
from monitor.engine.windows.slice import Slice
from monitor.engine.windows.window import Window
from monitor.stats.arrays import Mask, Rows, chosen, how_many
from monitor.stats.bands import band
from monitor.timespan import NEVER, Span


class HorizonState(Struct):
    serial: int
    cursor: int = 0  # the first row of the model's queue that still waits
    bursts: BurstState = field(default_factory=BurstState)
    slices: SlicesState = field(default_factory=SlicesState)
    last_time: int = -NEVER
    settled: Settled = field(default_factory=Settled)
    coverage: Coverage = field(default_factory=Coverage)
    labels: LabelDriftMonitorState = field(default_factory=LabelDriftMonitorState)
    short: Blindness | None = None  # if the last prediction that fell due lacked labels
    learned_from: int | None = None

    def name(self, model: int) -> str:
        return f"stream/{model}/{self.serial}"


class Horizon:
    """Turns the predictions that fall due at one wait into pairs, and hands them to its slices.

    On the way, batch jobs are shuffled and missing labels are weighed.
    """

    def __init__(self, model: ModelContext, wait: Span, state: HorizonState) -> None:
        self.wait = wait
        self.state = state
        self.is_early_look = 0 < wait.micros < model.rules.longest_wait
        self._model = model
        self._name = state.name(model.serial)
        self.bursts = Bursts(model.document, self._name, model.dtype, state.bursts)
        name = StreamName(model.name, "", "", wait.text)
        self.labels = LabelDriftMonitor(
            model.document.storage,
            f"{self._name}/labels",
            name,
            model.rules,
            model.sources,
            state.labels,
            model.announce,
        )
        self.slices = Slices(model, self._name, wait, state.slices, self.is_biased, self.labels)
        self._comparisons: dict[tuple[Window, Window], tuple[object, Comparison | None]] = {}

    def note_due(self, rows: Rows, left_out: Mask, is_shadow: Mask, why: Blindness | None) -> None:
        """Move past rows of the queue. `why` says why the last of them is left out, if it is."""
        state = self.state
        state.cursor, state.short = state.cursor + len(rows), why
        state.settled.in_gap += how_many(left_out & ~is_shadow)
        state.coverage.note((rows["label"] != NO_LABEL)[~left_out & ~is_shadow])

    def count(self, rows: Rows, until: int) -> Iterator[tuple[Passed, Mask]]:
        """Take rows that have fallen due. All that were seen before `until` have now been given.

        Yields the pairs that are counted, and which of them are fit to learn from. The counting
        happens as the caller iterates, so it must take all that is yielded.
        """
        self._model.document.touch()
        if len(rows):  # A row that came late goes into time windows with its neighbours.
            rows["time"] = np.maximum.accumulate(np.maximum(rows["time"], self.state.last_time))
            self.state.last_time = rows["time"].item(-1)
        for due, again in self.bursts.take(rows, until):
            if again:
                self.slices.clear()
                self._comparisons.clear()
                self.labels.restart(due["time"].item(0))
            done, attributes_of = 0, self._model.carried.lookup(due)
            for place, stretch in enumerate(self._stretches(due)):
                pairs = self._paired(stretch, Settled() if again else self.state.settled)
                so_far = min(until, self.bursts.buffered_since)
                done += len(stretch)
                if done < len(due):
                    so_far = min(so_far, due["time"].item(done))
                attributes = attributes_of(pairs)
                fit = self.slices.add(pairs, attributes, so_far)
                if attributes and not (again or self.is_early_look):
                    self._export(pairs, attributes)
                yield Passed(pairs, again and not place), fit

    def restart_alerts(self) -> None:
        for each in self.slices:
            self._model.announce(each.alert.restart())
        self._model.announce(self.slices.calibration.restart())

    def learn_from(self, time: int, version: int | None = None) -> None:
        """Given the one version of all pairs since then, learn from those in the windows too."""
        self.state.learned_from, self.state.short = time, None
        self.labels.restart(time)
        self.restart_alerts()
        if version is not None:
            for each in self.slices:
                self._model.announce(each.alert.learn_again(time, version))

    def rewind(self, watermark: int) -> None:
        self.bursts.rewind(watermark)
        self.state.last_time = min(self.state.last_time, watermark)

    def drop(self, number: int) -> None:
        self.slices.drop(number)
        self._comparisons.clear()

    def slide(self, until: int, shown: dict[int, int | None]) -> None:
        self.slices.slide(min(until, self.bursts.buffered_since), shown)

    def is_biased(self, window: Window) -> bool:
        return window.is_biased or self.labels.biases(window.rows["time"])

    def views(
        self, shown: dict[int, int | None], now: int, biased: list[bool], held: bool
    ) -> list[StreamView]:
        """`shown` has the slices, each with when it retired. `biased` has a verdict a window.

        The windows must have been slid.
        """
        slices = {
            each: shown.get(number)
            for number, each in sorted(self.slices.by_number.items())
            if number == TOTAL or number in shown
        }
        versions = [each for each, retired in slices.items() if each.name.version and not retired]
        versions.sort(key=lambda each: self._model.rules.is_shadow(each.name.version))
        views = []
        for each, retired in slices.items():
            rival = versions[0] if each in versions[1:] else None
            doubts = [doubt and not retired for doubt in biased]
            windows = [self._window_view(each, n, rival, doubt) for n, doubt in enumerate(doubts)]
            alerts = [each.alert.view(now, held)]
            if each.name.is_total:
                alerts += self.labels.alert(), self.slices.calibration.view()
                alerts = [*map(self.slices.with_cause, alerts)]
            shadow_pairs = each.shadow_pairs
            views.append(
                StreamView(each.name, each.pairs.end, windows, alerts, retired, shadow_pairs)
            )
        return sorted(views, key=lambda view: (view.name.segment, view.name.version))

    def _export(self, pairs: Rows, attributes: Attributes) -> None:
        model = self._model
        if model.export:
            wait = self.wait.text if self.wait.micros else None
            columns = as_exported(pairs, attributes, model.rules, model.slice_names, wait)
            model.export(CountedPairs(model.name, columns))

    def _stretches(self, rows: Rows) -> Iterator[Rows]:
        given = self._model.rules.learn_from
        if given and given != self.state.learned_from and how_many(rows["time"] >= given):
            place = int(rows["time"].searchsorted(given))
            yield from self._checked(rows[:place])
            self.learn_from(given)
            rows = rows[place:]
        yield from self._checked(rows)

    def _checked(self, rows: Rows) -> Iterable[Rows]:
        """Rows without times may be in any order, such as by their labels.

        Without a wait, an id's later scorings have less time for an outcome, and so have fewer.
        """
        is_censored = self._model.rules.counts_each and self.wait == ENDLESS
        return self.labels.stretches(rows) if self._model.timed and not is_censored else [rows]

    def _paired(self, rows: Rows, settled: Settled) -> Rows:
        trouble, served = self.labels.trouble, are_served(rows)
        if trouble and not trouble.has_pairs and self.labels.missing_is_negative:
            settled.in_gap += how_many(served)  # They would all pass for negatives.
            return rows[:0]
        was_sent, missing = rows["origin"] != NO_LABEL, rows["label"] == NO_LABEL
        settled.labelled += how_many(was_sent & served)
        if self._model.rules.missing_is_negative:
            rows["label"][missing] = NEGATIVE
            settled.assumed_negative += how_many(~was_sent & served)
            return rows
        settled.unlabelled += how_many(missing & served)
        settled.assumed_negative += how_many(~was_sent & ~missing & served)
        return chosen(rows, ~missing)

    def _window_view(
        self, shown: Slice, place: int, champion: Slice | None, biased: bool
    ) -> WindowView:
        window = shown.windows[place]
        figures, biased = window.figures(), biased or self.is_biased(window)
        rarest = 0 if biased else min(figures.positives, figures.negatives)
        comparison = None
        if champion:
            comparison = self._compare(window, champion.windows[place], champion.name.version)
        return WindowView(
            window.rule.name,
            figures,
            None if self.is_early_look else band(figures.auc, rarest, self._model.rules.band_edges),
            window.curves() if shown.name.is_total else {},
            comparison,
            biased,
            shown.alert.usual_range(figures),
            window.is_cut_short,
            window.began,
        )

    def _compare(self, canary: Window, champion: Window, name: str) -> Comparison | None:
        extent = canary.start, canary.end, champion.start, champion.end
        known_for, comparison = self._comparisons.get((canary, champion), (None, None))
        if known_for != extent:
            comparison = compare(canary.rows, champion.rows, name, self._model.rules)
            self._comparisons[canary, champion] = extent, comparison
        return comparison
