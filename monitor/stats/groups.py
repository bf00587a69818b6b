"""GAUC: the mean of the AUCs within groups, such as users or requests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask, Rows


class GroupAreas(NamedTuple):
    """The AUCs and sizes of the groups that have both classes."""

    areas: Floats
    sizes: Floats  # their rows' weights, summed

    @property
    def mean(self) -> float:
        return float(self.areas @ (self.sizes / self.sizes.sum()))


def group_areas(
    labels: Ints, scores: Floats, targets: Sequence[int], groups: Rows, weights: Floats | None
) -> GroupAreas:
    """With several classes a group's AUC is the mean of theirs. A group of 0 is none."""
    known = np.flatnonzero(groups)
    if not len(known):
        return GroupAreas(np.empty(0), np.empty(0))
    of_row = np.unique(groups[known], return_inverse=True)[1]
    weights = np.ones(len(known)) if weights is None else weights[known]
    areas = np.array(
        [
            areas_within(labels[known] == target, column[known], of_row, weights)
            for target, column in zip(targets, scores.T, strict=True)
        ]
    )
    sizes = np.bincount(of_row, weights).astype(float)
    mixed = np.flatnonzero(~np.isnan(areas).all(axis=0))
    return GroupAreas(np.nanmean(areas[:, mixed], axis=0), sizes[mixed])


def areas_within(positive: Mask, scores: Floats, groups: Ints, weights: Floats) -> Floats:
    """For each group from 0 up, its AUC or NaN."""
    order = np.lexsort((scores, groups))
    positive, scores = positive[order], scores[order]
    groups, weights = groups[order], weights[order]
    # Weights become shares of their class in their group, so that a long sum loses no digits.
    totals = [np.bincount(groups, weights * side) for side in (~positive, positive)]
    shares = weights / np.where(positive, totals[1][groups], totals[0][groups])
    ties = np.flatnonzero(
        np.append(True, (groups[1:] != groups[:-1]) | (scores[1:] != scores[:-1]))
    )
    high, low = (np.add.reduceat(shares * side, ties) for side in (positive, ~positive))
    passed = low.cumsum() - low
    firsts = np.flatnonzero(np.diff(groups[ties], prepend=-1))
    beaten = passed - passed[firsts][groups[ties]] + low / 2
    areas = np.bincount(groups[ties], high * beaten)
    return np.where((totals[0] > 0) & (totals[1] > 0), areas.clip(0, 1), np.nan)
