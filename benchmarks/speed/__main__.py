"""`make bench`: prints the tables of docs/performance.md."""

import argparse
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from benchmarks.speed import commands, engine, forms, peers, replay, service, windows, workloads
from benchmarks.tables import show
from tests.servers.cluster import Cluster
from tests.servers.registry import Registry

BACKLOGS = ("join", "quix", "forms", "attributes", "partitions", "packed", "wide", "large")
PARTS = ("windows", "replay", "engine", *BACKLOGS, "scrape", "trickle", "commands")
WINDOW = 100_000


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="bench-") as directory:
        yield Path(directory)


def through_kafka(cluster, parts, waiting):
    yield "work", "a second", "ratio", "the engine alone could", "memory", "disk", "restart"

    def monitor(backlog, **config):
        with scratch() as directory:
            config = {"windows": [WINDOW]} | config
            return service.read_backlog(cluster, backlog, directory, **config)

    def row(name, backlog, run, beside, beside_rate):
        count, unit = (backlog.messages, "messages") if backlog.labels else (backlog.pairs, "pairs")
        return (
            name,
            f"{count / run.seconds:,.0f} {unit}",
            f"{count / run.seconds / beside_rate:.2f} x {beside}",
            "" if run.restart else f"{count / run.engine:,.0f}",
            f"{run.memory / 1e6:.0f} MB",
            f"{run.disk / 1e6:.0f} MB",
            f"{run.restart:.1f} s" if run.restart else "",
        )

    def peer(name, rate, ratio=""):
        return name, f"{rate:,.0f} messages", ratio, "", "", "", ""

    backlog = workloads.to_join(cluster, waiting)
    loops, joins, quixes = [], [], []
    for _ in range(3):  # in turns, since a machine's speed drifts
        loops.append(peers.bare_loop(cluster, backlog))
        if {"join", "quix", "forms", "attributes", "large"} & parts:
            joins.append(monitor(backlog))
        if "quix" in parts:
            with scratch() as directory:
                quixes.append(peers.quix_and_river(cluster, backlog, directory, WINDOW))
    bare = backlog.messages / median(loops)
    yield peer("bare kafka-python loop", bare)
    if joins:
        plain = sorted(joins, key=lambda run: run.seconds)[1]
        rate = backlog.messages / plain.seconds
        yield row(f"join, {waiting:,} waiting", backlog, plain, "bare", bare)
    if quixes:
        quix = backlog.messages / median(quixes)
        yield peer("Quix Streams and River", quix, f"the join is {rate / quix:.1f} x this")
    if "join" in parts:
        raw = workloads.to_join(cluster, waiting, form=forms.PLAIN._replace(codec="none"))
        its_bare = raw.messages / peers.bare_loop(cluster, raw)
        yield peer("bare loop, uncompressed", its_bare)
        yield row("join, uncompressed", raw, monitor(raw), "that", its_bare)
        run = monitor(backlog, segments=list(workloads.SEGMENTS), windows=[WINDOW, 10_000])
        yield row("three segment fields, two windows", backlog, run, "join", rate)
        run = monitor(backlog, windows=[waiting])
        yield row(f"a window of {waiting:,}", backlog, run, "bare", bare)
        yield row("two readers", backlog, monitor(backlog, readers=2), "join", rate)
    if "forms" in parts:
        with closing(Registry()) as registry:
            for name, form in forms.others(registry):
                other = workloads.to_join(cluster, waiting, form=form)
                run = monitor(other, schema_registry={"url": registry.url})
                yield row(name, other, run, "join", rate)
    if "attributes" in parts:
        wide = workloads.to_join(cluster, waiting, form=forms.WITH_FEATURES)
        yield row("twenty features that are not read", wide, monitor(wide), "join", rate)
        yield row("twenty attributes", wide, monitor(wide, attributes="features.*"), "join", rate)
        with scratch() as pairs:
            yield row(
                "export", backlog, monitor(backlog, export={"path": str(pairs)}), "join", rate
            )
    if "partitions" in parts:
        # With few messages to a partition, the cost of each partition shows most.
        spread = workloads.to_join(cluster, 3 * waiting // 8, partitions=500)
        its_bare = spread.messages / peers.bare_loop(cluster, spread)
        yield peer("bare loop on 1,000 partitions", its_bare)
        yield row("join on 1,000 partitions", spread, monitor(spread), "that", its_bare)
    if "packed" in parts:
        for name, with_ids in (("packed, joined", False), ("packed, joined, with ids", True)):
            rows = workloads.packed(cluster, waiting // 100, with_ids)
            yield row(name, rows, monitor(rows), "bare", bare)
    if "wide" in parts:  # the window that a minute of a Flink job's output needs
        rows, size = workloads.packed(cluster, 45_000, with_ids=True), 30_000_000
        run = monitor(rows, windows=[size])
        yield row(f"packed, with ids, a window of {size:,}", rows, run, "bare", bare)
    if "large" in parts:
        large = workloads.to_join(cluster, 10 * waiting)
        run = monitor(large, restart=True)
        yield row(f"{large.pairs:,} waiting", large, run, "join", rate)
        of_one = large.messages / run.seconds
        large = workloads.to_join(cluster, 10 * waiting, form=forms.MANY_MODELS)
        yield row(f"the same for {forms.MODELS} models", large, monitor(large), "that", of_one)


def scraping(cluster, singles):
    yield "", "median scrape", "oldest snapshot"
    with scratch() as directory:
        count, loaded, idle = service.scrapes(
            cluster, workloads.many_models(cluster, singles), directory
        )
    yield f"{count:,} windows, idle", f"{idle[0]:.2f} s", f"{idle[1]:.1f} s"
    yield (
        "under full load",
        f"{loaded[0]:.2f} s, {loaded[0] / idle[0]:.1f} x idle",
        f"{loaded[1]:.1f} s",
    )


def trickling(cluster, models=200):
    yield "work", "of one core", "oldest snapshot"
    with scratch() as directory:
        share, oldest = service.trickle(cluster, directory, models)
    work = f"{models} models, a prediction and a label a second each"
    yield work, f"{share:.0%}", f"{oldest:.1f} s"


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--waiting", type=int, default=800_000, help="predictions in the join")
    parser.add_argument("--rows", type=int, default=2_000_000, help="in replay's files")
    options = parser.parse_args()
    parts = set(options.only)
    # These come first, since a child's peak memory starts from its parent's.
    for traffic in (replay.QUIET, replay.BUSY) if "replay" in parts else ():
        with scratch() as directory:
            table = replay.beside_peer(directory, options.rows, traffic)
            show(f"Replay of {options.rows:,} rows, {traffic.name}", table)
    if "windows" in parts:
        show("Update and read after every pair", windows.single_updates())
        show("Batches of 10,000, read after each", windows.batches())
        show("Memory", windows.memory())
    if "engine" in parts:
        with scratch() as directory:
            show("The durable engine alone", engine.alone(directory, options.waiting))
    if not (parts := parts - {"windows", "replay", "engine"}):
        return
    with scratch() as directory:
        cluster = Cluster(directory)
        try:
            cluster.start()
            if parts.intersection(BACKLOGS):
                show("Kafka to /metrics", through_kafka(cluster, parts, options.waiting))
            if "scrape" in parts:
                show("Scrapes", scraping(cluster, options.waiting))
            if "trickle" in parts:
                show("A trickle", trickling(cluster))
            if "commands" in parts:
                with scratch() as files:
                    show("Commands", commands.commands(cluster, files))
                    show("Pages", commands.pages(cluster, files))
        finally:
            cluster.kill()


if __name__ == "__main__":
    main()
