"""What callers of `auc` and `SlidingAUC` pass in, checked."""

import math
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.stats.arrays import Floats, Mask

Time = float | date | np.datetime64
Duration = float | timedelta | np.timedelta64

BAD_TIME = "a time window needs a finite time with each pair, never earlier than the one before"
_BAD_LABEL = "a label must be 1 or True for a positive, and 0, -1 or False for a negative"
_MIXED_LABELS = (
    "the labels of the negatives must be all 0 or all -1; if -1 means unlabelled, leave those out"
)
_BAD_SCORE = "a score must be a finite number"
_BAD_WEIGHT = "a weight must be a finite number from 0 up"
_EPOCH = datetime(1970, 1, 1)
_MICROS = 1e6


def checked_labels(y_true: Any, negative: int | None = None) -> tuple[Mask, int | None]:
    """Which are positive, and how a negative is written, if any so far has shown it."""
    labels = _column(y_true, "labels", _BAD_LABEL)
    try:
        positive = labels == 1
        others = labels[~positive]
        zeros, minus_ones = np.count_nonzero(others == 0), np.count_nonzero(others == -1)
    except (TypeError, ValueError):  # pandas' NA is neither equal nor unequal
        raise ValueError(_BAD_LABEL) from None
    if zeros + minus_ones < len(others):
        raise ValueError(_BAD_LABEL)
    written = {0 if zeros else None, -1 if minus_ones else None, negative} - {None}
    if len(written) > 1:
        raise ValueError(_MIXED_LABELS)
    return positive, next(iter(written), None)


def checked_scores(y_score: Any, count: int) -> Floats:
    return _finite(_column(y_score, "scores", _BAD_SCORE, count), _BAD_SCORE)


def checked_weights(sample_weight: Any, count: int) -> Floats:
    weights = _finite(_column(sample_weight, "weights", _BAD_WEIGHT, count), _BAD_WEIGHT)
    if (weights < 0).any():
        raise ValueError(_BAD_WEIGHT)
    return weights


def one_score(y_score: Any) -> float:
    """Take a number, or probabilities by class, which lack the classes not yet seen."""
    if isinstance(y_score, Mapping) and y_score and y_score.keys() <= {1, 0, -1}:
        y_score = y_score.get(1, 0.0)
    return _one(y_score, _BAD_SCORE)


def one_weight(sample_weight: Any) -> float:
    weight = _one(sample_weight, _BAD_WEIGHT)
    if weight < 0:
        raise ValueError(_BAD_WEIGHT)
    return weight


def one_time(time: Any) -> tuple[float, float]:
    """Give a time in ticks, and the ticks in a second. Microseconds are exact, unlike seconds.

    >>> one_time(1.5), one_time(np.datetime64(1500, "ms")), one_time(timedelta(seconds=1.5))
    ((1.5, 1.0), (1500000.0, 1000000.0), (1500000.0, 1000000.0))
    """
    if type(time) is float and math.isfinite(time):
        return time, 1.0
    if isinstance(time, datetime):
        if time != time:  # pandas' NaT
            raise ValueError(BAD_TIME)
        time = time - (_EPOCH if time.tzinfo is None else _EPOCH.replace(tzinfo=UTC))
    if isinstance(time, timedelta):
        return time / timedelta(microseconds=1), _MICROS
    if isinstance(time, date | np.datetime64 | np.timedelta64):
        ticks, rate = checked_times(np.datetime64(time) if isinstance(time, date) else time, 1)
        return ticks.item(), rate
    return _one(time, BAD_TIME), 1.0


def checked_times(times: Any, count: int) -> tuple[Floats, float]:
    """Like `one_time`. A single time stands for all the pairs."""
    given = _column(times if np.ndim(times) else [times] * count, "times", BAD_TIME, count)
    if given.dtype.kind in "mM":
        whole = given.astype(f"{given.dtype.kind}8[us]")
        if np.isnat(whole).any():
            raise ValueError(BAD_TIME)
        return whole.view(np.int64) + (given - whole) / np.timedelta64(1, "us"), _MICROS
    if given.dtype.kind == "O" and count:
        ticks, rates = np.array([*map(one_time, given)]).T
        return ticks * (rates.max() / rates), rates.max().item()
    return _finite(given, BAD_TIME), 1.0


def _column(values: ArrayLike, name: str, problem: str, count: int | None = None) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(problem)
    column = np.asarray(values)
    if column.shape[1:] == (1,):
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"the {name} must be of shape (n,) or (n, 1), not {column.shape}")
    if count not in (None, len(column)):
        raise ValueError(f"there are {count} labels and {len(column)} {name}")
    return column


def _finite(values: NDArray[Any], problem: str) -> Floats:
    try:
        numbers = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(problem) from None
    if not np.isfinite(numbers).all():
        raise ValueError(problem)
    return numbers


def _one(value: Any, problem: str) -> float:
    try:
        number = float(value.item() if isinstance(value, np.ndarray) else value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(problem) from None
    if not math.isfinite(number):
        raise ValueError(problem)
    return number
