"""A window: the newest part of a stream's pairs, with its rank counts."""

import math
from bisect import bisect_left

from monitor.engine.settings import ModelRules, WindowRule
from monitor.engine.snapshot import Figures
from monitor.stats import delong
from monitor.stats.fifo import Fifo
from monitor.stats.ranks import RankCounts


class Window:
    def __init__(self, rule: WindowRule, pairs: Fifo, rules: ModelRules) -> None:
        self.rule = rule
        self.start = self.end = pairs.start
        self._pairs = pairs
        self._rules = rules
        self._ranks = RankCounts()
        self._figures: Figures | None = None

    @property
    def is_far_behind(self) -> bool:
        """Sliding costs a pass over the window, so between snapshots it waits for many pairs."""
        return self._pairs.end - self.end > max(4096, (self.end - self.start) // 8)

    def slide(self, until: int) -> None:
        """Move up to the newest pair. `until` is the prediction time counted so far."""
        pairs, start = self._pairs, self.start
        if self.rule.size:
            start = max(start, pairs.end - self.rule.size)
        elif self.rule.span:
            start += bisect_left(pairs.rows(start, pairs.end)["time"], until - self.rule.span)
        if (start, pairs.end) == (self.start, self.end):
            return
        gone = pairs.rows(self.start, min(start, self.end))
        come = pairs.rows(max(start, self.end), pairs.end)
        self._ranks.remove_many(gone["label"] == 1, gone["score"])
        self._ranks.add_many(come["label"] == 1, come["score"])
        self.start, self.end, self._figures = start, pairs.end, None

    def figures(self) -> Figures:
        if self._figures is None:
            ranks = self._ranks
            variance = delong.variance(*ranks.sorted_scores())
            lower, upper = delong.interval(ranks.auc, variance, ranks.positives, ranks.negatives)
            self._figures = Figures(
                ranks.positives,
                ranks.negatives,
                *(None if math.isnan(x) else x for x in (ranks.auc, variance**0.5, lower, upper)),
            )
        return self._figures
