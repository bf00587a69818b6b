"""Which rows carry a fall: those that meet a condition on one attribute, or on two.

Each row has a loss, and the mean loss is what has risen. An attribute that drives the score is a
trap here, since some of its values lose more than others even when all rows get worse alike. So the
earlier rows are made worse alike, in several ways, until they match the later ones. A condition's
excess is how much more its rows lose than the rest, beyond the most that they do in any of those.

The best condition is then tested against a threshold that allows for all that were tried, and with
a variance that allows for rows which come in clusters.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, Mask
from monitor.stats.attributes.bins import FEWEST_ROWS, Bins, Condition
from monitor.stats.attribution import SlicedPairs

_PRIOR_ROWS = 20  # Rows that were too few to tell are taken to have been like the others.
_LEAST_EXCESS = 0.1  # over all its rows, as a share of the fall
_LEAST_SHARE = 0.3
_FEW = 10  # The test of a suspect allows for so many tries.
_UNTRIED = 1.0
_PARENTS = 3  # The best few attributes are each tried with a second condition.
_SHARPER, _KEPT = 1.15, 0.85  # A second one must raise the merit so, and keep so much of the share.
_MOST = 3


class Clause(NamedTuple):
    bins: Bins
    number: int  # of the condition

    @property
    def condition(self) -> Condition:
        return self.bins.condition(self.number)


class Subgroup(NamedTuple):
    clauses: tuple[Clause, ...]
    rows: Mask  # the earlier ones, and then the later
    excess: float = 0.0
    merit: float = 0.0  # by which subgroups are compared: a z, if all rows had the same variance
    share: float = 0.0  # of the fall, that goes away without these rows


class _Losses(NamedTuple):
    """Those of one sample's rows, less their mean. The weights add up to 1."""

    rows: slice
    weights: Floats
    losses: Floats

    @classmethod
    def of(cls, rows: slice, weights: Floats, losses: Floats) -> "_Losses":
        weights = weights / weights.sum()
        return cls(rows, weights, losses - weights @ losses)

    def gap(self, share: Floats, total: Floats) -> Floats:
        """The mean loss of some rows less that of the rest, from their weight and their sum."""
        prior = _PRIOR_ROWS * float(self.weights @ self.weights)
        return total / (share + prior) + total / (1 - share + prior)

    def error(self, meets: Mask, clusters: Ints) -> float:
        """The variance of that gap."""
        inside, prior = meets[self.rows], _PRIOR_ROWS * float(self.weights @ self.weights)
        terms = np.zeros(len(inside))
        for side, sign in ((inside, 1), (~inside, -1)):
            weights = self.weights * side / (self.weights @ side + prior)
            terms += sign * weights * (self.losses - weights @ self.losses)
        sums = np.bincount(clusters[self.rows], terms)
        return float(max(sums @ sums, terms @ terms))


def carriers(
    before: SlicedPairs,
    since: SlicedPairs,
    attributes: Sequence[Bins],
    suspects: Sequence[Clause],
    clusters: Ints,
) -> Iterator[Subgroup]:
    """The best first. Each is found among the rows that the earlier ones have left.

    The `suspects` were chosen without the labels, so their test need not allow for a search.
    """
    left = np.ones(len(clusters), bool)
    fall = _fall(before, since, left)
    for _ in range(_MOST):
        if not _fall(before, since, left) > _LEAST_SHARE * fall > 0:
            return
        found = _Search(before, since, left, clusters, fall).best(attributes, suspects)
        if not found:
            return
        yield found
        left &= ~found.rows


def _fall(before: SlicedPairs, since: SlicedPairs, rows: Mask) -> float:
    return before.area_of(rows[: len(before)]).auc - since.area_of(rows[len(before) :]).auc


class _Search:
    """Among the rows that are `left`. Shares are of the whole `fall`."""

    def __init__(
        self, before: SlicedPairs, since: SlicedPairs, left: Mask, clusters: Ints, fall: float
    ) -> None:
        self._samples, self._left, self._clusters = (before, since), left, clusters
        self._fall = fall
        earlier, later = slice(len(before)), slice(len(before), None)
        since = since.only(left[later])
        before = before.only(left[earlier]).balanced_as(since)
        self._since = _Losses.of(later, since.given_weights, since.losses())
        self._alike = [
            _Losses.of(earlier, before.given_weights, losses)
            for losses in before.losses_if_alike(since.area(since.weights).auc)
        ]

    def best(self, attributes: Sequence[Bins], suspects: Sequence[Clause]) -> Subgroup | None:
        every, tried = Subgroup((), self._left), sum(bins.conditions for bins in attributes)
        singles = _by_merit(self._narrowed(every, bins) for bins in attributes)[:_PARENTS]
        confirmed = [self._confirmed(each, tried) for each in singles]
        confirmed += [self._confirmed(self._narrowed(every, *each), _FEW) for each in suspects]
        best = next(iter(_by_merit(confirmed)), None)
        pairs = _by_merit(
            self._narrowed(parent, bins)
            for parent in singles
            for bins in attributes
            if bins is not parent.clauses[0].bins
        )
        if not pairs or pairs[0].merit < _SHARPER * singles[0].merit:
            return best
        pair = self._confirmed(pairs[0], tried * tried)
        return pair if pair and (not best or pair.share >= _KEPT * best.share) else best

    def _narrowed(self, parent: Subgroup, bins: Bins, only: int | None = None) -> Subgroup | None:
        """The parent's rows that also meet a condition on an attribute: this one, or the best."""

        def gaps(of: _Losses) -> tuple[Floats, Floats]:
            weights = of.weights * parent.rows[of.rows]
            share = bins.sums(weights, of.rows)
            return share, of.gap(share, bins.sums(weights * of.losses, of.rows))

        share, gap = gaps(self._since)
        # Where the ways of getting worse differ, one that was not tried may differ more.
        alike = np.array([gaps(each)[1] for each in self._alike])
        excess = gap - alike.max(axis=0) - _UNTRIED * np.ptp(alike, axis=0)
        later = self._since.rows
        rows = bins.sums(parent.rows[later].astype(float), later)
        is_fit = np.minimum(rows, self._left[later].sum() - rows) >= FEWEST_ROWS
        is_fit &= share * excess >= _LEAST_EXCESS * self._fall
        merits = excess * np.sqrt((share * (1 - share)).clip(0)) * is_fit
        number = int(merits.argmax()) if only is None else only
        if not is_fit[number]:
            return None
        meets = parent.rows & bins.meets(bins.condition(number))
        clauses = *parent.clauses, Clause(bins, number)
        return Subgroup(clauses, meets, excess.item(number), merits.item(number))

    def _confirmed(self, found: Subgroup | None, tried: int) -> Subgroup | None:
        """With its share, unless that is small, or the best of so many tries could be chance."""
        if not found:
            return None
        errors = [each.error(found.rows, self._clusters) for each in (self._since, *self._alike)]
        if found.excess**2 < 2 * math.log(tried) * (errors[0] + max(errors[1:])):
            return None
        gone = _fall(*self._samples, self._left) - _fall(*self._samples, self._left & ~found.rows)
        share = min(gone / self._fall, 1.0)
        return found._replace(share=share) if share >= _LEAST_SHARE else None


def _by_merit(found: Iterable[Subgroup | None]) -> list[Subgroup]:
    return sorted(filter(None, found), key=lambda each: -each.merit)
