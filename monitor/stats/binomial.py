"""The exact 95% interval of a share (Clopper and Pearson 1934)."""

import math
from functools import lru_cache

import numpy as np

from monitor.stats.delong import Z_95

_LOG_TAIL = math.log(0.025)
_MOST_STEPS = 50


@lru_cache(maxsize=4096)  # A sliding window comes back to the same counts.
def exact_interval(hits: int, trials: int) -> tuple[float, float]:
    """
    >>> [round(end, 4) for end in exact_interval(3, 20)]
    [0.0321, 0.3789]
    """
    low, high = _lowest_odds(hits, trials), _lowest_odds(trials - hits, trials)
    return low / (1 + low), 1 / (1 + high)


def _lowest_odds(hits: int, trials: int) -> float:
    """The odds at which so many hits or more have a chance of 2.5%, by Newton's method.

    The tail is summed as multiples of its first term. The terms fall like a bell curve, so ten
    deviations of them are enough.
    """
    if not hits:
        return 0.0
    misses = trials - hits
    beyond = np.arange(min(misses, int(10 * math.sqrt(min(hits, misses))) + 50))
    log_ways = np.log((misses - beyond) / (hits + 1 + beyond)).cumsum()
    log_choose = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    logit = math.log(hits / (misses + 1)) - Z_95 * math.sqrt(1 / hits + 1 / (misses + 1))
    for _ in range(_MOST_STEPS):
        odds, multiple = math.exp(logit), 1 + np.exp(log_ways + (beyond + 1) * logit).sum()
        log_first = log_choose - hits * math.log1p(1 / odds) - misses * math.log1p(odds)
        step = (_LOG_TAIL - log_first - math.log(multiple)) * multiple * (1 + odds) / hits
        logit += step
        if abs(step) < 1e-8:
            break
    return math.exp(logit)
