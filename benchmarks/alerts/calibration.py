"""False alarms and delays of `calibration_drift`."""

import math
from collections.abc import Iterator
from statistics import median

import numpy as np
from numpy.random import default_rng

from benchmarks.alerts import untidy
from benchmarks.alerts.streams import Pairs
from benchmarks.alerts.watching import TIMED, alarms, blocks_of
from benchmarks.tables import Table, count
from monitor.drift.calibration import CalibrationTest, OpenSums, RatioPolicy, terms_of
from monitor.drift.detector import AlertState
from monitor.engine.settings import ModelRules

POLICY = RatioPolicy(ModelRules().calibration_tolerance, timed=True)
_FACTORS = {"scores ÷ 1.5": 1 / 1.5, "scores ÷ 2": 1 / 2, "scores ÷ 3": 1 / 3}
_FAULTY_RUNS = 15


def calibration_alarms(pairs: Pairs, blocks: list) -> Iterator[int]:
    test, sums, start = CalibrationTest(), OpenSums(), 0
    terms = terms_of(*pairs, None)
    for last, of_pairs in blocks:
        sums.add(terms[:, start : last + 1])
        start, block = last + 1, sums.close(of_pairs)
        if block and test.observe(block, POLICY) and test.state is AlertState.FIRING:
            yield last


def on_real_streams(seed: int, runs: int) -> Table:
    yield "stream", "`calibration_drift`", "`auc_drop`", *_FACTORS
    for name, make in untidy.REAL.items() if untidy.DATA.exists() else ():
        false, drops, delays = [], [], {fault: [] for fault in _FACTORS}
        for run in range(runs):
            stream = make(default_rng(seed + run))
            blocks = [*blocks_of(stream.pairs, stream.step)]
            false.append(any(calibration_alarms(stream.pairs, blocks)))
            drops.append(any(alarms(blocks, TIMED)))
            for fault, factor in _FACTORS.items() if run < _FAULTY_RUNS else ():
                positive, scores = stream.pairs
                scores = scores * np.where(np.arange(len(scores)) < stream.fault, 1, factor)
                fired = calibration_alarms(Pairs(positive, scores), blocks)
                after = (pair - stream.fault for pair in fired if pair >= stream.fault)
                delays[fault].append(next(after, math.inf))
        waited = (f"{median(each) / 1000:.1f}".replace("inf", "missed") for each in delays.values())
        yield name, count(false), count(drops), *waited
