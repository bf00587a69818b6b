"""`make bench-labels`: the feeds of tests/support/feeds.py, for the figures in docs/alerts.md."""

import argparse
from multiprocessing import Pool

from benchmarks.tables import show
from tests.support.feeds import BROKEN, DAYS, FAULT_BEGINS, FAULTS, HEALTHY, watch

STEP = 2  # days between looks


def measure(name, fault, seed):
    outcome = watch((HEALTHY | BROKEN)[name], fault, seed, STEP)
    fired = [day for state, day in outcome.drops if state == "firing"]
    return {
        "lost": outcome.lost,
        "blind": len(outcome.blind_days) * STEP / DAYS,
        "differs": outcome.drops != outcome.joined_drops,
        "told": any(change.after == "firing" for change in outcome.rig.label_alerts),
        "false": any(day < FAULT_BEGINS or not fault for day in fired),
        "fooled": any(day < FAULT_BEGINS or not fault for _, day in outcome.joined_drops),
        "caught": any(day >= FAULT_BEGINS for day in fired),
    }


def count(runs, key):
    return f"{sum(run[key] for run in runs)} of {len(runs)}"


def healthy(pool, seeds):
    yield "feed", "pairs lost", "time without a band, at most", "`label_drift`", "other alerts"
    for name in HEALTHY:
        runs = pool.starmap(measure, [(name, f, seed) for f in ("", *FAULTS) for seed in seeds])
        lost, blind = sum(abs(run["lost"]) for run in runs), max(run["blind"] for run in runs)
        yield name, lost, f"{blind:.1%}", count(runs, "told"), count(runs, "differs")


def broken(pool, seeds):
    yield "feed", "`label_drift`", "false drops", "as joined rows", "a collapse fires"
    for name in BROKEN:
        runs = pool.starmap(measure, [(name, "", seed) for seed in seeds])
        collapses = pool.starmap(measure, [(name, "collapse", seed) for seed in seeds])
        found = (count(runs, key) for key in ("told", "false", "fooled"))
        yield name, *found, count(collapses, "caught")


def main():
    parser = argparse.ArgumentParser(prog="make bench-labels", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    with Pool() as pool:
        show("Healthy feeds", healthy(pool, seeds))
        show("Broken feeds", broken(pool, seeds))


if __name__ == "__main__":
    main()
