"""Counted pairs in the form in which they are handed over."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.engine.attributes import CLUSTER, ID, TIME, Attributes, of_numbers, of_texts
from monitor.engine.rows import NO_LABEL, SliceKey, oriented, versions_of
from monitor.engine.settings import ModelRules
from monitor.stats.arrays import Rows
from monitor.timespan import SECOND

# These follow the monitor's own columns in `attributes.py`. Each class has a column of scores.
VERSION, SCORE, LABEL, DELAY, WAIT, WEIGHT = (
    " version",
    " score ",
    " label",
    " delay",
    " wait",
    " weight",
)


class CountedPairs(NamedTuple):
    model: str
    columns: Attributes


def as_exported(
    pairs: Rows,
    carried: Attributes,
    rules: ModelRules,
    names: Mapping[int, SliceKey],
    wait: str | None,
) -> Attributes:
    """A pair that was admitted before the export began has only what its packed row holds.

    `wait` is None for rows that came already joined.
    """
    columns = carried.columns([ID, TIME, *(name for name in carried.names if name != CLUSTER)])
    columns[TIME] = of_numbers(
        np.where(np.isnan(columns[TIME].numbers), pairs["time"], columns[TIME].numbers)
    )
    numbers, places = np.unique(versions_of(pairs), return_inverse=True)
    columns[VERSION] = of_texts([names.get(n, SliceKey()).version for n in numbers], places)
    for place, scores in enumerate(oriented(pairs, rules)["score"].T):
        columns[f"{SCORE}{place}"] = of_numbers(scores)
    labels = pairs["label"]
    columns[LABEL] = of_texts(rules.classes, labels) if rules.classes else of_numbers(labels)
    # A label that came before its prediction has a delay below 0, which only the join can state.
    has_delay = pairs["delay"] >= 0 if wait is None else pairs["origin"] != NO_LABEL
    columns[DELAY] = of_numbers(np.where(has_delay, pairs["delay"] / SECOND, np.nan))
    columns[WAIT] = of_texts([wait or ""], np.zeros(len(pairs), np.int32))
    if rules.weighted:
        columns[WEIGHT] = of_numbers(pairs["weight"])
    return Attributes.of(columns, len(pairs))
