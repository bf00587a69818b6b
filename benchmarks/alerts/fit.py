"""Fits the numbers of monitor/drift/tuning.py again, by one pass of a coordinate search."""

from dataclasses import fields
from statistics import geometric_mean
from typing import NamedTuple

import click
from numpy.random import default_rng

from benchmarks.alerts import untidy
from benchmarks.alerts.watching import TIMED, alarms, blocks_of
from benchmarks.tables import show
from monitor.drift.tuning import TUNING

NAMES = [field.name for field in fields(TUNING)]
_STEPS = 0.8, 1.25
_DROP = 0.1
_LEAST_GAIN = 0.03  # of the delay. Less would be fitted to chance.
_HELD_OUT_SEEDS = 1_000_000


class Run(NamedTuple):
    healthy: list
    broken: list
    fault: int  # the index of a pair
    length: int


class Result(NamedTuple):
    false_alarms: int
    delay: float  # in pairs; a drop that is missed counts as the rest of its stream

    def beats(self, other: "Result") -> bool:
        is_sooner = self.delay < (1 - _LEAST_GAIN) * other.delay
        if self.false_alarms == other.false_alarms:
            return is_sooner
        return self.false_alarms < other.false_alarms and self.delay <= other.delay


def simulate(first_seed: int, count: int) -> list[Run]:
    makers = untidy.SIMULATED | (untidy.REAL if untidy.DATA.exists() else {})
    runs = []
    for make in makers.values():
        for seed in range(first_seed, first_seed + count):
            stream = make(rng := default_rng(seed))
            healthy, broken = stream.pairs, stream.broken(rng, _DROP)
            blocks = ([*blocks_of(pairs, stream.step)] for pairs in (healthy, broken))
            runs.append(Run(*blocks, stream.fault, len(healthy.scores)))
    return runs


def measure(runs: list[Run]) -> Result:
    delays = []
    for run in runs:
        fired = (pair for pair in alarms(run.broken, TIMED) if pair > run.fault)
        delays.append(next(fired, run.length) - run.fault)
    return Result(sum(any(alarms(run.healthy, TIMED)) for run in runs), geometric_mean(delays))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--runs", default=40, show_default=True, help="Runs of each stream.")
def main(names: tuple[str, ...], runs: int) -> None:
    """Fit the named numbers, or all of them. One that does not bear on firing stays as it is.

    With few runs no false alarm shows, and every limit would seem too wide.
    """
    fitted, held_out = simulate(0, runs), simulate(_HELD_OUT_SEEDS, runs)
    best = measure(fitted)
    before = [("before", "fitted", *best), ("before", "held out", *measure(held_out))]
    numbers = [("number", "was", "is")]
    for name in names or NAMES:
        was = kept = getattr(TUNING, name)
        for step in _STEPS:
            setattr(TUNING, name, was * step)
            if (result := measure(fitted)).beats(best):
                best, kept = result, was * step
        setattr(TUNING, name, kept)
        numbers.append((name, f"{was:.3g}", f"{kept:.3g}"))
    after = [("after", "fitted", *best), ("after", "held out", *measure(held_out))]
    show("The numbers", numbers)
    results = [(*row[:3], f"{row[3]:,.0f}") for row in (*before, *after)]
    show(f"{len(fitted)} runs each", [("", "streams", "false alarms", "delay in pairs"), *results])


main()
