"""`SlidingAUC` beside River's rolling `ROCAUC`, and the memory of a window."""

import time
import tracemalloc
from itertools import product

import numpy as np
from river.metrics import ROCAUC
from river.utils import Rolling

from monitor import SlidingAUC
from tests.support.batches import rows
from tests.support.rig import Rig, micros

BATCH = 10_000


def pairs(count, seed, rate=0.3):
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < rate).astype(int)
    return labels, 1 / (1 + np.exp(-rng.normal(1.5 * labels - 1)))


def weights_of(count, is_weighted):
    return np.random.default_rng(0).lognormal(size=count) if is_weighted else np.ones(count)


def full_windows(size, rate=0.3, is_weighted=False):
    labels, scores = pairs(size, 0, rate)
    weights = weights_of(size, is_weighted)
    ours, river = SlidingAUC(size), Rolling(ROCAUC, window_size=size)
    ours.update_many(labels, scores, sample_weight=weights)
    for row in zip(labels.tolist(), scores.tolist(), weights.tolist(), strict=True):
        river.update(*row)
    assert abs(ours.get() - river.get()) < 1e-9
    return ours, river


def best_of(contenders, count, rate=0.3, is_weighted=False, rounds=5):
    """Microseconds a pair for each. They take turns, and the best round counts."""
    best = [float("inf")] * len(contenders)
    for seed in range(1, rounds + 1):
        labels, scores = pairs(count, seed, rate)
        columns = labels, scores, weights_of(count, is_weighted)
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        for place, work in enumerate(contenders):
            began = time.process_time()
            work(columns, rows)
            best[place] = min(best[place], (time.process_time() - began) / count * 1e6)
    return best


def one_by_one(window, is_weighted):
    def plain(columns, rows):
        for label, score, _ in rows:
            window.update(label, score)
            window.get()

    def ours(columns, rows):
        for label, score, weight in rows:
            window.update(label, score, sample_weight=weight)
            window.get()

    def theirs(columns, rows):
        for label, score, weight in rows:
            window.update(label, score, weight)
            window.get()

    return plain if not is_weighted else ours if isinstance(window, SlidingAUC) else theirs


def single_updates():
    yield "window", "weights", "positives", "µs a pair", "River", "times faster"
    sizes = 1000, 10_000, 100_000, 1_000_000
    for is_weighted, size, rate in product((False, True), sizes, (0.1, 0.3)):
        windows = full_windows(size, rate, is_weighted)
        contenders = [one_by_one(window, is_weighted) for window in windows]
        mine, theirs = best_of(contenders, 50_000, rate, is_weighted)
        assert abs(windows[0].get() - windows[1].get()) < 1e-9
        figures = f"{mine:.1f}", f"{theirs:.1f}", f"{theirs / mine:.2f}"
        yield f"{size:,}", "yes" if is_weighted else "no", f"{rate:.0%}", *figures


def batches():
    yield "window", "µs a pair", "River, never read", "times faster"
    for size in (10_000, 100_000, 1_000_000):
        ours, river = full_windows(size)

        def in_batches(columns, rows, window=ours):
            for start in range(0, len(rows), BATCH):
                window.update_many(*(column[start : start + BATCH] for column in columns[:2]))
                window.get()

        def unread(columns, rows, window=river):
            for label, score, _ in rows:
                window.update(label, score)

        mine, theirs = best_of([in_batches, unread], 200_000, rounds=3)
        yield f"{size:,}", f"{mine:.2f}", f"{theirs:.2f}", f"{theirs / mine:.1f}"


def memory(size=1_000_000):
    yield "a full window of 1M", "bytes a pair"
    labels, scores = pairs(3 * size, 0)
    parts = [slice(start, start + BATCH) for start in range(0, len(labels), BATCH)]

    def in_the_engine():
        rig = Rig(windows=[size])
        for part in parts:
            rig.add(rows(micros(part.start), scores[part], labels[part]))
            if not part.stop % (10 * BATCH):
                rig.engine.snapshot()
        return rig

    def in_the_library():
        window = SlidingAUC(size)
        for part in parts:
            window.update_many(labels[part], scores[part])
        return window

    def updated_singly():
        window = in_the_library()
        window.update(1, 0.5)
        return window

    builders = {
        "in the monitor": in_the_engine,
        "`SlidingAUC`, in batches": in_the_library,
        "`SlidingAUC`, one by one": updated_singly,
    }
    for name, build in builders.items():
        tracemalloc.start()
        held = build()
        yield name, round(tracemalloc.get_traced_memory()[0] / size)
        del held
        tracemalloc.stop()
