"""The AUC of a sliding window, for use as a library."""

from array import array
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import timedelta
from math import inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from monitor.stats import delong, influence, inputs
from monitor.stats.arrays import Floats, Mask
from monitor.stats.buckets import WeightedBuckets
from monitor.stats.ends import Ends, steps_for
from monitor.stats.exact import weighted_ranking
from monitor.stats.inputs import BAD_TIME, Duration, Time
from monitor.stats.ranking import Ranking
from monitor.stats.ranks import RankCounts

Score = float | Mapping[Any, float]

# A batch under so many pairs, and this share of the window, is cheaper one by one than at once.
_FEW, _SMALL_BATCH = 100, 0.01


class SlidingAUC:
    """The exact AUC of the last `size` pairs, or of the last `span` (seconds, or a timedelta).

    With neither, it keeps every pair. A tied pair earns half.

    >>> window = SlidingAUC(size=4)
    >>> window.update_many([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> window.get()
    0.75
    >>> window.update(0, 0.8)  # pushes out the first pair
    >>> window.get()
    0.375
    """

    # River asks these, and `works_with`, of a metric.
    bigger_is_better = True
    requires_labels = False

    def __init__(self, size: int | None = None, *, span: Duration | None = None) -> None:
        if size is not None and span is not None:
            raise ValueError("give a size or a span, not both")
        if size is not None and (size < 1 or size != int(size)):
            raise ValueError(f"size must be a whole number from 1 up, not {size}")
        if isinstance(span, timedelta | np.timedelta64):
            span = float(np.timedelta64(span) / np.timedelta64(1, "s"))
        if span is not None and not span > 0:
            raise ValueError(f"span must be above 0 seconds, not {span}")
        self.size = None if size is None else int(size)
        self.span = span
        # The pairs are these columns from `_oldest` on. Times and weights are kept only if needed.
        self._positive, self._scores = bytearray(), array("d")
        self._times, self._weights = array("d"), array("d")
        self._oldest = self._count = 0
        self._tidy_at = 0
        self._negative: int | None = None  # 0 or -1, once one has been seen
        self._now = -inf
        self._tick_rate = self._span_ticks = 0.0  # the first time sets them
        # Going from one form of the ranks to the other costs a pass. With weights there are none.
        self._ranks: RankCounts | Ends = RankCounts()
        self._ends: Ends | None = None  # the ranks, while they have that form
        self._steps = 0  # for which the ends still serve
        self._is_weighted = False
        self._area: WeightedBuckets | None = None  # None while it needs counting afresh
        self._are_single = False  # The latest pair came alone, so more may.

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"SlidingAUC: {self.get():.4f}"

    @property
    def positives(self) -> int:
        return self._positive.count(1, self._oldest) if self._is_weighted else self._ranks.positives

    @property
    def negatives(self) -> int:
        return self._count - self.positives

    def works_with(self, model: object) -> bool:
        return hasattr(model, "predict_proba_one") or hasattr(model, "score_one")

    def get(self) -> float:
        """The AUC, or nan until both classes are present."""
        if not self._is_weighted:
            ranks = self._ranks
            pairs = ranks.positives * ranks.negatives
            return ranks.doubled_u / (2 * pairs) if pairs else nan
        if self._area is not None and self._area.room > 0:
            return self._area.auc()
        auc = self._ranking().auc
        self._area = WeightedBuckets(*self._weighted_pairs(), auc) if self._are_single else None
        return auc

    def stderr(self) -> float:
        """DeLong's standard error, or nan with fewer than two of either class. A full pass."""
        return sqrt(self._variance())

    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the AUC. A full pass."""
        ranking = self._ranking()
        sizes = ranking.positives.effective_size, ranking.negatives.effective_size
        return delong.interval(self.get(), self._variance(), *sizes)

    def update(
        self,
        y_true: float,
        y_score: Score | None = None,
        time: Time | None = None,
        sample_weight: float | None = None,
        *,
        y_pred: Score | None = None,
    ) -> None:
        """Add one pair, with its time if this is a time window.

        A score may be a dict of probabilities by class. `y_pred` is River's name for it.
        """
        if type(y_score) is not float or y_score - y_score:  # nan, unless it is finite
            y_score = inputs.one_score(y_pred if y_score is None else y_score)
        negative = self._negative
        try:
            positive = 1 if y_true == 1 else 0 if y_true == negative else None
        except (TypeError, ValueError):
            positive = None
        if positive is None or y_true is None:
            labels, negative = inputs.checked_labels([y_true], negative)
            positive = int(labels.item())
        weight = sample_weight
        if weight is None:
            weight = 1.0
        elif type(weight) is not float or not 0.0 <= weight < inf:
            weight = inputs.one_weight(weight)

        if self.span is not None:
            self.advance(time)  # type: ignore[arg-type]
            self._times.append(self._now)
        oldest, is_full = self._oldest, self._count == self.size
        if weight == 1.0 and not self._is_weighted:
            ends = self._ends if self._steps and self._ends else self._new_ends()
            self._steps -= 1
            ends.add(positive, y_score)
            if is_full:
                ends.remove_oldest(self._positive[oldest], self._scores[oldest])
        else:
            weights, area = self._weights if self._is_weighted else self._weigh(), self._area
            weights.append(weight)
            if area is None or area.room <= 0:
                self._area, self._are_single = None, True
            else:
                area.change(positive, y_score, weight)
                if is_full:
                    area.change(self._positive[oldest], self._scores[oldest], -weights[oldest])
        self._negative = negative
        self._positive.append(positive)
        self._scores.append(y_score)
        if not is_full:
            self._count += 1
        else:
            self._oldest = oldest + 1
            if oldest >= self._tidy_at:
                self._tidy()

    def update_many(
        self,
        y_trues: ArrayLike,
        y_scores: ArrayLike,
        times: ArrayLike | Time | Sequence[Time] | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        """Add pairs in order. If one of them is invalid, none is added."""
        positive, negative = inputs.checked_labels(y_trues, self._negative)
        count = len(positive)
        scores = inputs.checked_scores(y_scores, count)
        weights = None if sample_weight is None else inputs.checked_weights(sample_weight, count)
        if not count:
            return
        if self.span is not None:
            ticks, rate = inputs.checked_times(times, count)
            if self._tick_rate not in (0, rate):
                ticks = ticks * self._tick_rate / rate
            if not (np.diff(ticks, prepend=self._now) >= 0).all():
                raise ValueError(BAD_TIME)
            self._set_time(ticks.item(-1), self._tick_rate or rate)
            self._times.frombytes(ticks.tobytes())
        if self._is_weighted or (weights is not None and (weights != 1).any()):
            self._weigh().frombytes((np.ones(count) if weights is None else weights).tobytes())
            self._area, self._are_single = None, False
        elif ends := self._ends_for(count):
            for own, score in zip(positive.tolist(), scores.tolist(), strict=True):
                ends.add(own, score)
        else:
            self._in_arrays().add_many(positive, scores)
        self._negative = negative
        self._positive += positive.tobytes()
        self._scores.frombytes(scores.tobytes())
        self._count += count
        self._drop(self._expired() if self.size is None else self._count - self.size)

    def advance(self, time: Time) -> None:
        """Let a time window's pairs expire without adding one."""
        if self.span is None:
            raise ValueError("only a time window can advance")
        self._set_time(*inputs.one_time(time))
        if self._count and self._times[self._oldest] <= self._now - self._span_ticks:
            self._drop(self._expired())

    def _set_time(self, ticks: float, rate: float) -> None:
        if rate != self._tick_rate:
            if self._tick_rate:
                ticks = ticks * self._tick_rate / rate
            elif self.span is not None:
                self._tick_rate = rate
                self._span_ticks = self.span if rate == 1 else round(self.span * rate, 3)
        if not self._now <= ticks:
            raise ValueError(BAD_TIME)
        self._now = ticks

    def _expired(self) -> int:
        return bisect_right(self._times, self._now - self._span_ticks, self._oldest) - self._oldest

    def _are_few(self, count: int) -> bool:
        return count <= _FEW + _SMALL_BATCH * self._count

    def _ends_for(self, count: int) -> Ends | None:
        """Take so many steps, if the ranks are in that form and still serve."""
        if count > self._steps or not self._are_few(count):
            return None
        self._steps -= count
        return self._ends

    def _new_ends(self) -> Ends:
        window = self._in_arrays()
        self._steps = steps_for(self._count)
        self._ranks = self._ends = Ends(window, *self._first(self._steps))
        return self._ends

    def _in_arrays(self) -> RankCounts:
        if isinstance(self._ranks, Ends):
            self._ranks, self._ends, self._steps = self._ranks.whole(), None, 0
        return self._ranks

    def _weigh(self) -> "array[float]":
        if not self._is_weighted:
            self._is_weighted, self._weights = True, array("d", [1.0]) * len(self._scores)
            self._ranks, self._ends, self._steps = RankCounts(), None, 0
        return self._weights

    def _weighted_pairs(self) -> tuple[Mask, Floats, Floats]:
        """Give the pairs, without those that weigh nothing."""
        positive, scores = self._first(self._count)
        weights = np.frombuffer(self._weights[self._oldest :])
        return positive[weights > 0], scores[weights > 0], weights[weights > 0]

    def _ranking(self) -> Ranking:
        if self._is_weighted:
            return weighted_ranking(*self._weighted_pairs())
        return Ranking.of(*self._in_arrays().sorted_scores())

    def _variance(self) -> float:
        if not self._is_weighted:
            return delong.variance(self._ranking())
        positive, scores, weights = self._weighted_pairs()
        labels = positive.astype(np.int64)
        terms = influence.influence(labels, scores[:, None], [1], weights).rows
        return influence.variance(labels, terms)

    def _first(self, count: int) -> tuple[Mask, Floats]:
        part = slice(self._oldest, self._oldest + count)
        return np.frombuffer(self._positive[part], np.bool_), np.frombuffer(self._scores[part])

    def _drop(self, count: int) -> None:
        if count <= 0:
            return
        leaving = range(self._oldest, self._oldest + count)
        if ends := self._ends_for(count):
            for n in leaving:
                ends.remove_oldest(self._positive[n], self._scores[n])
        elif self._area and self._are_few(count):
            for n in leaving:
                self._area.change(self._positive[n], self._scores[n], -self._weights[n])
        elif self._is_weighted:
            self._area = None
        else:
            self._in_arrays().remove_many(*self._first(count))
        self._oldest += count
        self._count -= count
        if self._oldest > min(self._tidy_at, self._count):
            self._tidy()

    def _tidy(self) -> None:
        """Free the room of the pairs that have left, which moves those that have not."""
        for column in (self._positive, self._scores, self._times, self._weights):
            del column[: self._oldest]
        self._oldest, self._tidy_at = 0, self._count // 8 + 64
