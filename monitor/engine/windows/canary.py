"""A version's window against the champion's."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.engine.rows import NO_ID, clusters_of, concat
from monitor.engine.settings import ModelRules
from monitor.engine.snapshot import Comparison
from monitor.engine.windows.metrics import PairColumns
from monitor.stats import clusters
from monitor.stats.arrays import Floats, Ints, Rows, chosen
from monitor.stats.bands import FEWEST_OF_A_CLASS
from monitor.stats.clusters import Uncertainty
from monitor.stats.delong import Z_95
from monitor.stats.influence import variance


def compare(canary: Rows, champion: Rows, name: str, rules: ModelRules) -> Comparison | None:
    """None unless both sides have the same classes, and enough of each."""
    if rules.weighted:
        canary, champion = (chosen(rows, rows["weight"] > 0) for rows in (canary, champion))
    if not (len(canary) and len(champion)):
        return None
    sides, overlap = _same_ids(canary, champion), _same_span(canary, champion)
    shared = len(sides[0])
    paired = shared > 0 and 2 * shared >= min(map(len, overlap))
    if not paired:
        sides = overlap
    ours, theirs = (PairColumns.of(rows, rules) for rows in sides)
    counts = [np.bincount(side.labels, minlength=len(rules.class_names)) for side in (ours, theirs)]
    present = counts[0] > 0
    if present.sum() < 2 or (present != (counts[1] > 0)).any():
        return None
    if min(each[present].min() for each in counts) < FEWEST_OF_A_CLASS:
        return None
    first, second = ours.influence(rules), theirs.influence(rules)
    if paired:  # What both get wrong cancels.
        terms = first.rows - second.rows
        spread = _spread(sides[:1], terms, variance(ours.labels, terms), rules)
    else:
        both = variance(ours.labels, first.rows) + variance(theirs.labels, second.rows)
        spread = _spread(sides, np.append(first.rows, -second.rows), both, rules)
    difference, stderr = first.auc - second.auc, math.sqrt(spread.variance)
    reach = Z_95 * math.sqrt(spread.for_interval)
    interval = max(difference - reach, -1), min(difference + reach, 1)
    z = difference / stderr if stderr > 1e-12 else None
    return Comparison(name, paired, len(sides[0]), len(sides[1]), difference, stderr, *interval, z)


def _spread(
    sides: Sequence[Rows], terms: Floats, independent: float, rules: ModelRules
) -> Uncertainty:
    """Both sides go into the same clusters, since they share users and hours."""
    both = concat([*sides])
    alike = clusters_of(both, rules)
    if alike is not None:
        return clusters.of_groups(terms, alike, independent)
    order = both["time"].argsort(kind="stable")
    excess = clusters.excess_of_runs(terms[order], independent)
    return Uncertainty(
        independent, independent + (0 if clusters.is_sorted(sides[0]["score"]) else excess)
    )


def _same_span(first: Rows, second: Rows) -> tuple[Rows, Rows]:
    start = max(first["time"][0], second["time"][0])
    end = min(first["time"][-1], second["time"][-1])
    ours, theirs = (
        rows[(start <= rows["time"]) & (rows["time"] <= end)] for rows in (first, second)
    )
    return ours, theirs


def _same_ids(first: Rows, second: Rows) -> tuple[Rows, Rows]:
    """The rows, side by side, whose id is in each window just once and with the same label."""
    ours, theirs = _lone_ids(first), _lone_ids(second)
    _, here, there = np.intersect1d(first["key"][ours], second["key"][theirs], True, True)
    in_order = ours[here].argsort()
    here, there = ours[here][in_order], theirs[there][in_order]
    agree = first["label"][here] == second["label"][there]
    return first[here[agree]], second[there[agree]]


def _lone_ids(rows: Rows) -> Ints:
    keys, places, counts = np.unique(rows["key"], return_index=True, return_counts=True)
    lone: Ints = places[(counts == 1) & (keys != NO_ID)]
    return lone
