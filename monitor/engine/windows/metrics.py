"""The figures of a window. They take a pass, so they are worked out only when they are shown."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.engine.rows import chances_of, clusters_of
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import ClassMetrics, WindowMetrics
from monitor.stats import calibration, clusters, delong, influence, thresholds
from monitor.stats.arrays import Floats, Ints, Rows, chosen
from monitor.stats.classes import one_vs_one
from monitor.stats.clusters import Uncertainty
from monitor.stats.groups import group_areas
from monitor.stats.ranking import Ranking, Side

_NOTABLY_WIDER = 1.2
_USUAL_THRESHOLD = 0.5  # for probabilities
_MOST_IN_RUNS = 50_000  # rows; of more, evenly spaced ones stand in


class PairColumns(NamedTuple):
    """Pairs as columns, without those that weigh nothing."""

    labels: Ints
    scores: Floats
    weights: Floats | None
    groups: Rows | None
    clusters: Rows | None  # of the rows that are alike: their groups, or else their recurring ids

    @classmethod
    def of(cls, pairs: Rows, rules: ModelRules) -> "PairColumns":
        pairs = chosen(pairs, pairs["weight"] > 0) if rules.weighted else pairs
        weights = np.ascontiguousarray(pairs["weight"]) if rules.weighted else None
        alike = clusters_of(pairs, rules)
        groups = alike if rules.grouped else None
        labels, scores = pairs["label"].astype(np.int64), np.ascontiguousarray(pairs["score"])
        return cls(labels, scores, weights, groups, alike)

    def sides(self, rules: ModelRules) -> list[tuple[Side, Side]]:
        def side(column: Floats, own: Rows) -> Side:
            return Side.of(column[own], None if self.weights is None else self.weights[own])

        return [
            (side(column, self.labels == target), side(column, self.labels != target))
            for target, column in zip(rules.targets, self.scores.T, strict=True)
        ]

    def influence(self, rules: ModelRules) -> influence.Influence:
        return influence.influence(self.labels, self.scores, rules.targets, self.weights)


def defined(value: float) -> float | None:
    return value if math.isfinite(value) else None


def of_pairs(pairs: Rows, rules: ModelRules) -> WindowMetrics:
    return of_sides(PairColumns.of(pairs, rules).sides(rules), pairs, rules)


def of_sides(sides: Sequence[tuple[Side, Side]], pairs: Rows, rules: ModelRules) -> WindowMetrics:
    """`sides` has each target's members and rivals. Counts are of rows, whatever they weigh."""
    rankings = [Ranking.between(*each) for each in sides]
    found: dict[str, Any] = {}
    if rules.classes:
        counts = np.bincount(pairs["label"], minlength=len(rules.classes)).tolist()
        each = zip(rules.classes, counts, rankings, strict=True)
        found["classes"] = {
            name: ClassMetrics(n, defined(ranking.auc)) for name, n, ranking in each
        }
    if rankings[0].positives.total or rankings[0].negatives.total:
        found |= (
            _of_several_classes(rankings, pairs, rules)
            if rules.classes
            else _of_two_classes(rankings[0], rules)
        )
    if ranked := _ranked(rankings):
        found["average_precision"] = fmean(map(thresholds.average_precision, ranked))
        found |= _of_groups(pairs, rules) if rules.grouped else {}
    return replace(area_of(rankings, pairs, rules), **found)


def area_of(rankings: Sequence[Ranking], pairs: Rows, rules: ModelRules) -> WindowMetrics:
    """Only the counts, the AUC and how sure that is, at a fraction of the cost of all figures."""
    if rules.classes:
        # The rarest class present stands as the positives, since it sets how sure the figures are.
        positives = min(filter(None, np.bincount(pairs["label"]).tolist()), default=0)
    elif rules.weighted:
        positives = int(np.count_nonzero(pairs["label"]))
    else:
        positives = len(rankings[0].below)
    ranked = _ranked(rankings)
    found = _of_ranks(ranked, pairs, rules) if ranked else {}
    return WindowMetrics(positives, len(pairs) - positives, **found)


def _ranked(rankings: Sequence[Ranking]) -> list[Ranking]:
    """Those of the classes that have both members and rivals."""
    return [each for each in rankings if each.positives.total and each.negatives.total]


def _of_two_classes(ranking: Ranking, rules: ModelRules) -> dict[str, Any]:
    positives, negatives = ranking.positives, ranking.negatives
    total = positives.total + negatives.total
    found: dict[str, Any] = {
        "positive_rate": positives.total / total,
        "majority_accuracy": max(positives.total, negatives.total) / total,
    }
    if positives.total and negatives.total:
        found["ks"] = thresholds.kolmogorov_smirnov(ranking)
    high, low = (s._replace(scores=chances_of(s.scores, rules)) for s in (positives, negatives))
    if calibrated := calibration.of_two_classes(high, low):
        found |= calibrated._asdict() | calibration.ratio(high, low, calibrated.log_loss)._asdict()
    sign = -1 if rules.higher_is_negative else 1
    threshold = _USUAL_THRESHOLD if rules.threshold is None and calibrated else rules.threshold
    if threshold is not None:
        decided = thresholds.decisions(positives, negatives, sign * threshold)._asdict()
        found |= {"threshold": threshold} | {name: defined(x) for name, x in decided.items()}
    return found


def _of_several_classes(
    rankings: Sequence[Ranking], pairs: Rows, rules: ModelRules
) -> dict[str, Any]:
    labels, scores, weights, *_ = PairColumns.of(pairs, rules)
    totals = [ranking.positives.total for ranking in rankings]
    calibrated = calibration.of_several_classes(labels, scores, weights)
    return {
        "accuracy": float(np.average(scores.argmax(axis=1) == labels, weights=weights)),
        "majority_accuracy": max(totals) / sum(totals),
        "ovo_auc": defined(one_vs_one(labels, scores, weights)),
    } | (calibrated._asdict() if calibrated else {})


def _of_ranks(rankings: Sequence[Ranking], pairs: Rows, rules: ModelRules) -> dict[str, Any]:
    auc = fmean(ranking.auc for ranking in rankings)
    rarest = min(rankings, key=lambda ranking: ranking.positives.effective_size)
    sizes = rarest.positives.effective_size, rarest.negatives.effective_size
    spread, independent = _spread(rankings[0], pairs, rules)
    lower, upper = delong.interval(auc, spread.for_interval, *sizes)
    return {
        "auc": auc,
        "stderr": defined(math.sqrt(spread.variance)),
        "lower": lower,
        "upper": upper,
        "widened": _widening(spread.for_interval, independent),
        "gini": 2 * auc - 1,
    }


def _of_groups(pairs: Rows, rules: ModelRules) -> dict[str, Any]:
    labels, scores, weights, groups, _ = PairColumns.of(pairs, rules)
    assert groups is not None
    within = group_areas(labels, scores, rules.targets, groups, weights)
    total = len(labels) if weights is None else float(weights.sum())
    return {
        "gauc": within.mean if len(within.areas) else None,
        "gauc_coverage": min(float(within.sizes.sum()) / total, 1.0),
    }


def _spread(ranking: Ranking, pairs: Rows, rules: ModelRules) -> tuple[Uncertainty, float]:
    """By clusters, or else DeLong's, with an interval that widens for rows in runs.

    Also gives the variance that independent rows would have.
    """
    needs_all = bool(rules.classes) or rules.weighted or rules.grouped or rules.counts_each
    if not needs_all and len(pairs) < clusters.FEWEST_ROWS:
        variance = delong.variance(ranking)
        return Uncertainty(variance, variance), variance
    sample = PairColumns.of(
        pairs if needs_all else pairs[:: len(pairs) // _MOST_IN_RUNS + 1], rules
    )
    terms = sample.influence(rules).rows
    of_sample = influence.variance(sample.labels, terms)
    if sample.clusters is not None:
        return clusters.of_groups(terms, sample.clusters, of_sample), of_sample
    variance = of_sample if needs_all else delong.variance(ranking)
    excess = clusters.excess_of_runs(terms, of_sample)
    if excess and clusters.is_sorted(sample.scores):
        excess = 0
    return Uncertainty(variance, variance + excess), variance


def _widening(variance: float, independent: float) -> float | None:
    factor = math.sqrt(variance / independent) if independent > 0 else 1
    return factor if factor >= _NOTABLY_WIDER else None
