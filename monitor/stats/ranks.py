"""The Mann-Whitney statistic of a changing set of scores."""

import numpy as np

from monitor.stats.arrays import Floats, Mask
from monitor.stats.exact import share
from monitor.stats.ranking import Ranking, doubled_wins
from monitor.stats.sorted_scores import SortedScores


class RankCounts:
    """Each class's scores in sorted order, and the doubled U between them.

    A score that comes or goes changes U by its rank in the other class. The scores live in
    sorted lists while they change one at a time and in arrays while they change in batches;
    going from one to the other costs a pass.
    """

    def __init__(self) -> None:
        self.doubled_u = 0
        self.positives = 0
        self.negatives = 0
        self._arrays = [np.empty(0), np.empty(0)]  # negatives, positives
        self._lists: list[SortedScores] = []

    @property
    def auc(self) -> float:
        return share(self.doubled_u, self.positives, self.negatives)

    @property
    def in_lists(self) -> bool:
        return bool(self._lists)

    def sorted_scores(self) -> tuple[Floats, Floats]:
        """The positives' scores and the negatives'. Later changes leave these arrays alone."""
        negatives, positives = [scores.to_array() for scores in self._lists] or self._arrays
        return positives, negatives

    def ranking(self) -> Ranking:
        return Ranking.of(*self.sorted_scores())

    def change(self, positive: bool, score: float, sign: int) -> None:
        """Add a score (+1) or remove one (-1). Calls are most of the cost, so this makes few."""
        if not self._lists:
            self._lists, self._arrays = [SortedScores(held) for held in self._arrays], []
        negatives, positives = self._lists
        if positive:
            self.doubled_u += sign * positives.change(score, sign, negatives)
            self.positives += sign
        else:
            self.doubled_u += sign * (2 * self.positives - negatives.change(score, sign, positives))
            self.negatives += sign

    def add_many(self, positive: Mask, scores: Floats) -> None:
        for side, chosen in ((True, positive), (False, ~positive)):
            batch = np.sort(scores[chosen])
            held = self._count_many(side, batch, 1)
            self._arrays[side] = np.concatenate([held, batch])
            self._arrays[side].sort(kind="stable")  # This only has to merge the two runs.

    def remove_many(self, positive: Mask, scores: Floats) -> None:
        for side, chosen in ((True, positive), (False, ~positive)):
            batch = np.sort(scores[chosen])
            held = self._count_many(side, batch, -1)
            # Ties all find the same place, so each is moved on past the one before it.
            steps = np.arange(len(batch))
            places = np.maximum.accumulate(held.searchsorted(batch) - steps) + steps
            self._arrays[side] = np.delete(held, places)

    def _count_many(self, positive: bool, batch: Floats, sign: int) -> Floats:
        if self._lists:
            self._arrays, self._lists = list(reversed(self.sorted_scores())), []
        wins = int(doubled_wins(batch, self._arrays[not positive]).sum())
        if positive:
            self.doubled_u += sign * wins
            self.positives += sign * len(batch)
        else:
            self.doubled_u += sign * (2 * self.positives * len(batch) - wins)
            self.negatives += sign * len(batch)
        return self._arrays[positive]
