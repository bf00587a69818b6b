"""`auc-monitor replay` beside DuckDB and scikit-learn, each as a whole process."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

WINDOW, WAIT_SECONDS = 100_000, 600
SEGMENTS = {"country": 20, "device": 3, "channel": 5}
CLASSES = "abcd"

WRITE = """
import sys, duckdb
for statement in sys.argv[1:]:
    duckdb.execute("SET enable_progress_bar = false; " + statement)
"""
PEER = """
import sys, duckdb
from sklearn.metrics import roc_auc_score
duckdb.execute("SET enable_progress_bar = false")
rows = duckdb.execute(sys.argv[1]).fetchnumpy()
print(roc_auc_score(rows["label"], rows["score"]))
"""


class Run(NamedTuple):
    seconds: float
    memory: int
    output: bytes


class Traffic(NamedTuple):
    """A label comes within five minutes of its prediction, so within the wait."""

    name: str
    step_ms: int
    positives: float


QUIET = Traffic("one every 3 s, 7% positives", 3000, 0.07)
BUSY = Traffic("100 a second, 50% positives", 10, 0.5)


def beside_peer(directory, rows, traffic):
    yield "work", "format", "time", "peer's time", "ratio", "memory", "peer's memory"
    write_files(directory, rows, traffic)
    for format in ("csv", "parquet"):
        for name, ours, beside, theirs in _comparisons(directory, format, rows, traffic):
            is_peer = beside == "peer"
            yield (
                name,
                format,
                f"{ours.seconds:.1f} s",
                f"{theirs.seconds:.1f} s" * is_peer,
                f"{ours.seconds / theirs.seconds:.2f} x {beside}",
                f"{ours.memory / 1e6:.0f} MB",
                f"{theirs.memory / 1e6:.0f} MB" * is_peer,
            )


def _comparisons(directory, format, rows, traffic):
    def file(name):
        return directory / f"{name}.{format}"

    def replay(*words):
        return ["-m", "monitor", "replay", *words, "--window", WINDOW, "--json"]

    def joining(predictions, labels):
        end = 1_700_000_000 + rows * traffic.step_ms // 1000 + WAIT_SECONDS
        return (
            file(predictions),
            "--labels",
            file(labels),
            "--wait",
            f"{WAIT_SECONDS}s",
            "--until",
            end,
        )

    join = f"""
        SELECT score, label FROM '{file("predictions")}' p JOIN '{file("labels")}' l
        ON p.id = l.id AND l.time <= p.time + INTERVAL {WAIT_SECONDS} SECOND"""
    segments = [word for field in SEGMENTS for word in ("--segment", field)]
    attributes = [word for field in SEGMENTS for word in ("--attribute", field)]
    pairs = "--pairs", directory / "pairs.parquet"
    html, classes = ("--html", directory / "report.html"), ("--classes", ",".join(CLASSES))
    for name, query, plain, with_segments, with_classes in (
        (
            "joined rows",
            f"SELECT score, label FROM '{file('joined')}'",
            *([file(name)] for name in ("joined", "joined-segments", "joined-classes")),
        ),
        (
            "`--labels` and `--wait`",
            join,
            joining("predictions", "labels"),
            joining("predictions-segments", "labels"),
            joining("predictions-classes", "labels-classes"),
        ),
    ):
        # In turns, since a machine's speed drifts. A long run evens that out by itself.
        count = 3 if rows < 5_000_000 else 1
        turns = [(run(replay(*plain)), run(["-c", PEER, query])) for _ in range(count)]
        ours, peer = (sorted(runs)[count // 2] for runs in zip(*turns, strict=True))
        report = json.loads(ours.output)
        assert report["counts"]["pairs"] == rows, report["counts"]
        assert abs(report["windows"][0]["auc"] - float(peer.output)) < 0.01
        yield name, ours, "peer", peer
        yield "the same with `--html`", run(replay(*plain, *html)), "plain", ours
        yield "the same with `--pairs`", run(replay(*plain, *pairs)), "plain", ours
        yield "with three segment fields", run(replay(*with_segments, *segments)), "plain", ours
        yield "with three attributes", run(replay(*with_segments, *attributes)), "plain", ours
        yield "with four classes", run(replay(*with_classes, *classes)), "plain", ours


def write_files(directory, rows, traffic=QUIET):
    def uniform(salt):
        return f"(hash(n * 16 + {salt}) / 2 ** 64)"

    segments = ", ".join(
        f"'{field}-' || floor({uniform(salt)} * {values})::INT AS {field}"
        for salt, (field, values) in enumerate(SEGMENTS.items(), 4)
    )
    class_scores = ", ".join(
        f"({uniform(salt)} + (class = '{name}')::INT / 2) / 2.5 AS {name}"
        for salt, name in enumerate(CLASSES, 8)
    )
    events = f"""CREATE VIEW events AS SELECT
        'request-' || n AS id,
        make_timestamp(1700000000000000 + n * {1000 * traffic.step_ms}) AS time,
        time + to_milliseconds(({uniform(0)} * 300000)::INT) AS labelled,
        {2 * traffic.positives} * {uniform(1)} AS score,
        ({uniform(2)} < score)::INT AS label,
        '{CLASSES}'[1 + floor({uniform(3)} * {len(CLASSES)})::INT] AS class,
        {segments}, {class_scores}
        FROM range({rows}) t(n)"""
    fields, scores = ", ".join(SEGMENTS), ", ".join(CLASSES)
    queries = {
        "joined": "id, time, score, label FROM events",
        "joined-segments": f"id, time, score, label, {fields} FROM events",
        "joined-classes": f"id, time, {scores}, class AS label FROM events",
        "predictions": "id, time, score FROM events",
        "predictions-segments": f"id, time, score, {fields} FROM events",
        "predictions-classes": f"id, time, {scores} FROM events",
        "labels": "id, labelled AS time, label FROM events ORDER BY labelled",
        "labels-classes": "id, labelled AS time, class AS label FROM events ORDER BY labelled",
    }
    copies = [
        f"COPY (SELECT {query}) TO '{directory / name}.{format}'"
        for name, query in queries.items()
        for format in ("csv", "parquet")
    ]
    run(["-c", WRITE, events, *copies])  # a child's peak memory starts from its parent's


def run(words):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024, output)
