"""What a level of AUC means, in a word."""

from bisect import bisect_right
from collections.abc import Sequence

UNKNOWN = "unknown"
BANDS = ("inverted", "random", "poor", "fair", "good", "excellent", "suspicious")
DEFAULT_EDGES = (0.45, 0.6, 0.7, 0.8, 0.9, 0.98)  # where each band after the first begins
FEWEST_OF_A_CLASS = 10


def band(auc: float | None, rarest_class: int, edges: Sequence[float] = DEFAULT_EDGES) -> str:
    if auc is None or rarest_class < FEWEST_OF_A_CLASS:
        return UNKNOWN
    return BANDS[bisect_right(edges, auc)]
