"""From the columns of a batch to a model's packed rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.drift.labels.table import delay_ranges
from monitor.engine.batch import ASSUMED, Batch, Stamp
from monitor.engine.rows import NO_ID, NO_LABEL
from monitor.engine.settings import NEGATIVE, ModelRules
from monitor.stats.arrays import Floats, Ints, Mask, Rows, how_many


def packed(batch: Batch, slices: Sequence[Rows], rules: ModelRules, dtype: np.dtype[Any]) -> Rows:
    """`slices` has a column for the version and one for each segment field."""
    rows = np.zeros(len(batch), dtype)
    rows["time"], rows["seen"] = batch.time, batch.watermark
    rows["key"], rows["key_2"] = np.where(batch.id[:, 0], batch.id[:, 0], NO_ID), batch.id[:, 1]
    rows["label"] = classes_of(batch, rules)
    rows["weight"] = 1 if batch.weight is None else _tamed(batch.weight)
    rows["group"] = 0 if batch.group is None else batch.group
    rows["biased"] = batch.stamp == Stamp.GUESSED
    rows["score"] = batch.score[:, : len(rules.targets)]
    for column, numbers in enumerate(slices):
        rows["slices"][:, column] = np.maximum(numbers, 0)
    return rows


def classes_of(batch: Batch, rules: ModelRules) -> Rows:
    return batch.label.map(lambda label: rules.labels.get(label, NO_LABEL), np.int16)


def set_origins(joined: Rows, delays: Ints, rules: ModelRules) -> Mask:
    """For rows that came already joined. Gives those that had no label, and pass for negatives."""
    assumed: Mask = (delays == ASSUMED) & (joined["label"] == NEGATIVE) & (not rules.classes)
    joined["origin"] = delay_ranges(delays) if how_many(delays > 0) else 0
    joined["origin"][assumed | (joined["label"] == NO_LABEL)] = NO_LABEL
    return assumed


def _tamed(weights: Floats) -> Floats:
    """So that no sum of their squares overflows."""
    return np.where(weights > 0, weights.clip(1e-100, 1e100), 0)
