"""False alarms and delays of `auc_drop` and its peers, on the same streams."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice, product
from statistics import median

from numpy.random import Generator

from benchmarks.alerts import peers
from benchmarks.alerts.streams import AUC, FAULT, HEALTHY, RATE, Pairs, stepped
from benchmarks.alerts.watching import LEARNED, TIMED, alarms, blocks_of, given
from benchmarks.tables import Table, count
from monitor.timespan import HOUR

_MODELS = list(product((0.5, 0.05, 0.005), (0.75, 0.85, 0.97)))  # share of positives, AUC
# For each fault: the AUC after it, and for how many pairs an alarm is awaited.
_FAULTS = {
    "-0.02": (0.83, 700_000),
    "-0.05": (0.8, 100_000),
    "-0.10": (0.75, 50_000),
    "to 0.5": (0.5, 20_000),
}

Methods = dict[str, Iterator[int]]


def false_alarms(rng: Generator, runs: int) -> Table:
    """The peers see the usual model alone: with many positives, placements share too few rivals
    to be independent, which would be unfair to ADWIN.
    """
    alarmed: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for scenario, simulate in HEALTHY.items():
        for rate, auc in islice(cycle(_MODELS), runs):
            pairs = simulate(rng, auc, rate)
            methods = _ours(pairs, auc)
            if (rate, auc) == (RATE, AUC):
                methods |= _peers(pairs, auc)
            for method, found in methods.items():
                alarmed[method][scenario].append(next(found, None) is not None)
    yield "method", *HEALTHY
    for method, scenarios in alarmed.items():
        yield method, *map(count, scenarios.values())


def delays(rng: Generator, runs: int) -> Table:
    """Alarms before the fault are ignored, which flatters a method that raises many."""
    waited: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (fault, after), _ in product(_FAULTS.items(), range(runs)):
        start = FAULT + int(rng.integers(5000))  # so that it falls anywhere in a chunk
        pairs = stepped(rng, RATE, (AUC, start), after)
        methods = _ours(pairs, AUC)
        slow = blocks_of(pairs, step=12 * HOUR // FAULT)
        methods["`auc_drop`, learned, 12 hours old"] = alarms(slow, TIMED)
        methods |= _peers(pairs, AUC, start)
        for method, found in methods.items():
            delay = next((pair - start for pair in found if pair >= start), math.inf)
            waited[method][fault].append(delay)
    yield "method", *_FAULTS
    for method, faults in waited.items():
        medians = (median(each) / 1000 for each in faults.values())
        yield method, *("missed" if math.isinf(delay) else f"{delay:.1f}" for delay in medians)


def _peers(pairs: Pairs, auc: float, start: int = 0) -> Methods:
    return {
        "fixed threshold": peers.fixed_threshold(pairs, auc, start),
        "three sigma": peers.three_sigma(pairs),
        "ADWIN": peers.adwin(pairs),
    }


def _ours(pairs: Pairs, auc: float) -> Methods:
    blocks = list(blocks_of(pairs))
    return {
        "`auc_drop`, baseline given": alarms(blocks, given(auc)),
        "`auc_drop`, baseline learned": alarms(blocks, LEARNED),
    }
