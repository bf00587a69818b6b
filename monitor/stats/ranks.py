"""The Mann-Whitney statistic of a changing set of scores."""

import numpy as np

from monitor.stats.arrays import Floats, Mask
from monitor.stats.ranking import doubled_wins

_NONE = np.empty(0)


class RankCounts:
    """Each class's scores in sorted order, and the doubled U between them.

    Scores come and go in batches, and change U by their ranks in the other class.
    """

    def __init__(
        self, positives: Floats = _NONE, negatives: Floats = _NONE, doubled_u: int = 0
    ) -> None:
        self.doubled_u, self.positives, self.negatives = doubled_u, len(positives), len(negatives)
        self._arrays = [negatives, positives]

    def sorted_scores(self) -> tuple[Floats, Floats]:
        """The positives' scores and the negatives'. Later changes leave these arrays alone."""
        negatives, positives = self._arrays
        return positives, negatives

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
        wins = int(doubled_wins(batch, self._arrays[not positive]).sum())
        if positive:
            self.doubled_u += sign * wins
            self.positives += sign * len(batch)
        else:
            self.doubled_u += sign * (2 * self.positives * len(batch) - wins)
            self.negatives += sign * len(batch)
        return self._arrays[positive]
