"""Results as Markdown, ready for the docs."""

from collections.abc import Iterable, Sequence

import numpy as np

Table = Iterable[Sequence[object]]  # the first row is the head


def show(title: str, table: Table) -> None:
    print(f"\n## {title}\n")
    for number, row in enumerate(table):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if not number:
            print("|---" * len(row) + "|")


def count(outcomes: Sequence[object]) -> str:
    return f"{sum(map(bool, outcomes))} of {len(outcomes)}"


def spread(values: Sequence[float], unit: float = 1, digits: int = 1) -> str:
    """The median, and the range of the middle 90%."""
    if not values:
        return "none"
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95]) / unit
    return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
