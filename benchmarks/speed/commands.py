"""Every command and page, on a small input and a large one. Commands are whole processes."""

import json
import statistics
import time

from benchmarks.speed import replay, service, workloads

SIZES = 1000, 2_000_000
BACKTEST = """
import sys, monitor
monitor.backtest(sys.argv[1], labels=sys.argv[2], wait="10m", charts=sys.argv[3] == "True")
"""
EMBEDDED = """
import sys, duckdb, monitor
columns = duckdb.read_parquet(sys.argv[1]).fetchnumpy()
with monitor.Monitor(windows=[100_000]) as embedded:
    for at in range(0, len(columns["id"]), 10_000):
        embedded.add({name: column[at : at + 10_000] for name, column in columns.items()})
    embedded.status()
"""
PAGES = "/", "/api/status", "/api/status?detail=m0", "/metrics"


def commands(cluster, directory):
    yield "command", *(f"{rows:,} rows" for rows in SIZES)
    columns = [dict(_times(cluster, directory / str(rows), rows)) for rows in SIZES]
    for name in columns[0]:
        yield name, *(f"{column[name]:.2f} s" for column in columns)


def _times(cluster, directory, rows):
    def command(*words):
        return replay.run(["-m", "monitor", *words]).seconds

    directory.mkdir()
    replay.write_files(directory, rows)
    predictions, labels = (directory / f"{name}.parquet" for name in ("predictions", "labels"))
    files = predictions, "--labels", labels
    backlog = workloads.to_join(cluster, rows)
    monitor = service.monitor_of(cluster, directory, backlog.config | {"wait": "10m"})
    (config := directory / "given.yaml").write_text(json.dumps(monitor.config))
    yield "`--version`", command("--version")
    topics = "--predictions", backlog.predictions, "--labels", backlog.labels
    yield "`init`", command("init", "--bootstrap-servers", cluster.address, *topics)
    yield "`check --offline`", command("check", "--config", config, "--offline")
    yield "`check`", command("check", "--config", config)
    yield "`replay`", command("replay", *files, "--wait", "10m")
    yield "`replay --html`", command("replay", *files, "--wait", "10m", "--html", directory / "x")
    for charts in (True, False):
        seconds = replay.run(["-c", BACKTEST, predictions, labels, charts]).seconds
        yield f"`backtest(charts={charts})`", seconds
    seconds = replay.run(["-c", EMBEDDED, directory / "joined.parquet"]).seconds
    yield "`Monitor.add`, 10,000 joined rows at a time", seconds
    yield "`import`", command("import", *files, "--config", config)
    began = time.perf_counter()
    with monitor.start().process:
        yield "`run` on that state, until it answers", time.perf_counter() - began


def pages(cluster, directory):
    sizes = 1, 200
    yield "page", *(f"{5 * models:,} windows" for models in sizes)
    columns = []
    for models in sizes:
        backlog = workloads.many_models(cluster, 0, models)
        config = backlog.config | {"segments": ["country"]}
        monitor = service.monitor_of(cluster, directory / str(models), config)
        with monitor.start().process:
            monitor.scrape_after(time.time() * 1000, timeout=600)
            columns.append([_fetch(monitor, page) for page in PAGES])
    for page, *cells in zip(PAGES, *columns, strict=True):
        yield f"`{page}`", *cells


def _fetch(monitor, page):
    """Each time from a new snapshot, of which nothing has been rendered yet."""
    times = []
    for _ in range(3):
        time.sleep(3)
        began = time.perf_counter()
        status, text = monitor.get(page)
        times.append(time.perf_counter() - began)
        assert status == 200
    return f"{1000 * statistics.median(times):,.0f} ms, {len(text) / 1000:,.0f} kB"
