"""`make soak`: prints the figures of docs/performance.md, and exits with 1 if the run fails."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.soak import reference, usage
from benchmarks.soak.brokers import running_brokers
from benchmarks.soak.clock import Clock
from benchmarks.soak.flights import PAUSES, WAIT, Flights
from benchmarks.soak.run import LATENESS, READERS, Failure, Soak
from benchmarks.tables import show
from tests.servers.monitor import Monitor

CONFIG = {
    "predictions": {"topic": "predictions", "fields": {"time": "time"}},
    "labels": {"topic": "labels"},
    "wait": f"{WAIT // 10**6}s",
    "lateness": f"{LATENESS // 10**6}s",
    "windows": reference.WINDOWS,
    "segments": ["origin"],
    "attributes": ["carrier"],
}


def summary(soak, failovers, scrape, seconds):
    yield "what", "how many"
    yield "predictions", int(scrape.value("predictions_total"))
    yield "pairs counted", int(scrape.total("pairs_total"))
    for victim, count in soak.kills.most_common():
        yield f"kills: {victim}", count
    yield "broker failovers", failovers
    yield "label pauses", f"{PAUSES}, with a hold seen in {len(soak.held)}"
    yield "scrapes equal to the reference", soak.compared
    yield "drops among them, of the total and the airports", len(soak.drops)
    yield "seconds", round(seconds)


def soak_in(directory, options):
    began = time.monotonic()
    for_labels, for_brokers, for_kills = np.random.default_rng(options.seed).spawn(3)
    flights = Flights(options.data, for_labels)
    with running_brokers(directory, for_brokers) as brokers:
        kafka = {"kafka": {"bootstrap_servers": brokers.addresses, "readers": READERS}}
        monitor = Monitor(
            directory / "monitor", kafka | CONFIG | {"export": {"path": str(directory / "pairs")}}
        )
        soak = Soak(flights, brokers, monitor, Clock(directory / "clock"), for_kills)
        try:
            scrape = soak.run(options.kills, options.calm)
        finally:
            if monitor.process:
                monitor.process.kill()
    if wrong := reference.export_differences(flights, directory / "pairs"):
        raise Failure("\n".join(wrong))
    show("The run", summary(soak, brokers.failovers, scrape, time.monotonic() - began))
    show("Memory and disk", usage.table(soak.samples))
    if "Traceback" in monitor.log:
        raise Failure("the monitor's log has a traceback")
    if grown := list(usage.growth(soak.samples)):
        raise Failure("\n".join(grown))


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="10 at least (default: 200)")
    parser.add_argument("--calm", type=float, default=0.2, help="the year's share without kills")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/flights.parquet"))
    options = parser.parse_args()
    if options.kills < 10:
        parser.error("--kills must be 10 at least")
    if not 0.01 <= options.calm <= 0.9:
        parser.error("--calm must be from 0.01 to 0.9")
    if not options.data.is_file():
        parser.error(f"{options.data} is missing; name the flights with --data")
    directory = Path(tempfile.mkdtemp(prefix="soak-"))
    print(f"The logs and the state are in {directory}, and stay if the run fails.", flush=True)
    try:
        soak_in(directory, options)
    except Failure as failure:
        sys.exit(f"\nFailed: {failure}")
    shutil.rmtree(directory)
    print("\nPassed")


main()
