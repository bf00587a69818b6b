"""A window: the newest part of a stream's pairs, with its rank counts."""

from bisect import bisect_left

from monitor.engine.log import PagedLog
from monitor.engine.settings import ModelRules, WindowRule
from monitor.engine.snapshot import WindowMetrics
from monitor.engine.tally import MOST_BIASED
from monitor.engine.windows.metrics import PairColumns, area_of, of_sides
from monitor.stats.arrays import Rows
from monitor.stats.curves import Curves, curves
from monitor.stats.ranking import Ranking, Side
from monitor.stats.ranks import RankCounts


class Window:
    """The pairs from `start` to `end` of a slice's log. Its figures are worked out on demand."""

    def __init__(self, rule: WindowRule, pairs: PagedLog, rules: ModelRules, most: int) -> None:
        self.rule = rule
        self.start = self.end = pairs.start
        self._pairs = pairs
        self._most = most
        self._rules = rules
        self._ranks = [RankCounts() for _ in rules.targets]
        self._biased_pairs = 0
        self._figures: WindowMetrics | None = None
        self._curves: dict[str, Curves] | None = None

    @property
    def rows(self) -> Rows:
        return self._pairs.rows(self.start, self.end)

    @property
    def began(self) -> int:
        """The time of its first pair, or 0."""
        first = self._pairs.rows(self.start, min(self.start + 1, self.end))
        return int(first["time"].sum())

    @property
    def is_biased(self) -> bool:
        """Too many of its pairs have times that were guessed."""
        return self._biased_pairs > MOST_BIASED * (self.end - self.start)

    @property
    def is_cut_short(self) -> bool:
        """The window holds as many pairs as a span may, and so less than its span."""
        return bool(self.rule.span) and self.end - self.start >= self._most

    def skip(self, until: int) -> None:
        """Ranks are updated only by `slide`. Once all ranked pairs have left, start empty."""
        start = self.first_at(until)
        if start >= max(self.end, self.start + 1):
            self.start = self.end = start
            self._ranks, self._biased_pairs = [RankCounts() for _ in self._ranks], 0
            self._figures = self._curves = None

    def slide(self, until: int) -> None:
        """Move up to the newest pair. `until` is the prediction time counted so far."""
        pairs, start = self._pairs, self.first_at(until)
        if (start, pairs.end) == (self.start, self.end):
            return
        gone = pairs.rows(self.start, min(start, self.end))
        come = pairs.rows(max(start, self.end), pairs.end)
        if not self._rules.weighted:
            for column, target in enumerate(self._rules.targets):
                self._ranks[column].remove_many(gone["label"] == target, gone["score"][:, column])
                self._ranks[column].add_many(come["label"] == target, come["score"][:, column])
        self._biased_pairs += int(come["biased"].sum() - gone["biased"].sum())
        self.start, self.end = start, pairs.end
        self._figures = self._curves = None

    def first_at(self, until: int) -> int:
        """The number of the pair with which it would start, if it were slid."""
        pairs = self._pairs
        if self.rule.size:
            return max(self.start, pairs.end - self.rule.size)
        if self.rule.span:
            times = pairs.rows(self.start, pairs.end)["time"]
            return max(
                self.start + bisect_left(times, until - self.rule.span), pairs.end - self._most
            )
        return self.start

    def figures(self) -> WindowMetrics:
        if self._figures is None:
            self._figures = of_sides(self._sides(), self.rows, self._rules)
        return self._figures

    def area(self) -> WindowMetrics:
        """At least the figures that a point on its line needs."""
        if self._figures:
            return self._figures
        return area_of([Ranking.between(*each) for each in self._sides()], self.rows, self._rules)

    def curves(self) -> dict[str, Curves]:
        """By the class that is ranked against the rest."""
        if self._curves is None:
            self._curves = {
                self._rules.class_names[target]: curves(*sides)
                for target, sides in zip(self._rules.targets, self._sides(), strict=True)
                if sides[0].total and sides[1].total
            }
            if self._rules.higher_is_negative:
                self._curves = {name: each.mirrored() for name, each in self._curves.items()}
        return self._curves

    def _sides(self) -> list[tuple[Side, Side]]:
        """Weights are summed afresh each time, so that no rounding error can build up."""
        if self._rules.weighted:
            return PairColumns.of(self.rows, self._rules).sides(self._rules)
        scores = (ranks.sorted_scores() for ranks in self._ranks)
        return [(Side(positives), Side(negatives)) for positives, negatives in scores]
