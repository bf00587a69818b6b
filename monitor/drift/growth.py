"""Where a block ends. The tests of the AUC, the labels and the scores all cut by this rule.

A block first takes the rows that its test needs. On a long stream it then goes on growing, so that
a busy model is not tested every 50 rows, but only for so long, so that a quiet one is not kept
waiting.
"""

from typing import NamedTuple

from monitor.stats.arrays import Ints


class Growth(NamedTuple):
    unit: int  # After n times so many rows, a block has n squared.
    most: int
    patience: int  # A block does not wait longer than this for more rows than it needs.

    def rows(self, before: int) -> int:
        return min((before // self.unit) ** 2, self.most)


def block_end(needed: int, grown: int, deadline: int, times: Ints) -> int:
    """How many of the rows with these times belong to the open block. That may be more than all.

    The block is complete after `needed` of them, and full grown after `grown`.
    """
    if grown <= needed:
        return needed
    return max(needed, min(grown, int(times.searchsorted(deadline)) + 1))
