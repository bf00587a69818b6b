"""The counted pairs as Parquet, read back by Arrow."""

import json
import re
from pathlib import Path
from random import Random

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from monitor import Monitor, backtest
from monitor.config.schema import ExportSection
from monitor.outputs.export.exporter import Exporter
from monitor.timespan import MINUTE
from tests.support.oracle import count_by_the_rule
from tests.support.phones import broken, phones, records
from tests.support.rig import START, Rig, micros
from tests.support.traffic import apart

COLUMNS = ["id", "model", "version", "time", "score", "label", "label_delay", "wait"]


def read(path):
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    return [row for file in files for row in pq.ParquetFile(file).read().to_pylist()]


def exported(tmp_path, scored, labels=None, **config):
    with Monitor(export={"path": tmp_path / "pairs"}, **config) as monitor:
        monitor.add(scored, labels, time=START + 10**6)
    return read(tmp_path / "pairs"), monitor.status()


def test_each_pair_is_written_once_however_the_monitor_is_killed(tmp_path):
    rng, section = Random(0), ExportSection(path=str(tmp_path))
    events = apart(records(phones(count=12_000)), lambda _: rng.choice([None, 5, 70, 700, 4000]))
    config = {"wait": ["1m", "1h"], "attributes": "os", "export": {"path": section.path}}
    rig, done, now = Rig(**config), 0, 0
    exporter = Exporter(rig.store, section)
    rig.save = lambda: None  # The engine is saved only with the pairs that it has given.
    while done < len(events):
        end, now = done + rng.randint(1, 600), now + rng.choice([0, 20 * MINUTE])
        rig.feed(events[done:end], until=200_000 if end >= len(events) else None)
        changes, rig.pairs = exporter.take_changes(rig.pairs, now) | rig.engine.take_changes(), []
        steps = rng.choice([0, 1, 2, 3, 3, 3])  # that are done before a kill
        if steps > 0:
            rig.store.write(changes)
            done = end
        if steps > 1:
            exporter.send()
        if steps < 3:
            exporter.close()
            rig._open()
            exporter = Exporter(rig.store, section)
    exporter.finish(rig.store.write)
    rows = sorted(read(tmp_path), key=lambda row: row["time"])
    assert [(r["id"], r["score"], r["label"], r["os"]) for r in rows] == [
        (p["id"], p["score"], label, p["os"])
        for p, label in count_by_the_rule(events, 200_000, 3600)
    ]
    assert {(row["label_delay"], row["wait"]) for row in rows} == {
        (5, "1h"),
        (70, "1h"),
        (700, "1h"),
    }
    assert not [key for key in rig.store.values if key.startswith(b"export/")]


def test_a_quiet_model_makes_a_file_every_quarter_of_an_hour(tmp_path):
    rig = Rig(export={"path": str(tmp_path)})
    exporter = Exporter(rig.store, ExportSection(path=str(tmp_path)))
    for event in records(phones(count=360)):
        pairs, rig.pairs = rig.feed([event]).pairs, []
        rig.store.write(exporter.take_changes(pairs, micros(event["time"])))
        exporter.send()
    exporter.finish(rig.store.write)
    assert len(read(tmp_path)) == 360 and len([*tmp_path.rglob("*.parquet")]) in (2, 3, 4)


def test_a_replay_of_the_export_gives_the_live_figures(tmp_path):
    table, rng = phones(count=20_000), np.random.default_rng(0)
    table = broken(table, table["os"] == "web")
    table |= {"w": rng.integers(1, 4, 20_000), "user": rng.integers(900, size=20_000)}
    table["version"] = np.where(rng.random(20_000) < 0.2, "2", "1")
    positive = table["label"] == 1
    labels = {"id": table["id"][positive], "label": table["label"][positive]}
    labels["time"] = table["time"][positive] + 60
    del table["label"]
    fields = {"fields": {"weight": "w", "group": "user"}}
    rules = {"wait": "5m", "missing_label": "negative", "segments": "country", "windows": [3000]}
    rows, status = exported(tmp_path, table, labels, predictions=fields, attributes="os", **rules)
    assert [*rows[0]] == [*COLUMNS, "weight", "group", "country", "os"]
    assert [row["group"] for row in rows] == table["user"].astype(str).tolist()
    assert [row["label_delay"] for row in rows] == [60 if each else None for each in positive]
    assert [file.name for file in sorted((tmp_path / "pairs/default").iterdir())] == [
        f"2023-11-{day}" for day in (14, 15, 16, 17)
    ]
    flags = {"weight": "weight", "group": "group", "window": 3000, "attribute": "os"}
    report = backtest(tmp_path / "pairs", segment="country", **flags).to_dict()
    live = status["models"][0]["detail"]

    def figures(windows):
        keys = "positives", "negatives", "auc", "lower", "gauc"
        return {(w["version"], w["segment"], key): w[key] for w in windows for key in keys}

    assert figures(report["windows"]) == pytest.approx(figures(live["windows"]), abs=1e-12)
    causes = [alert["cause"]["summary"] for alert in report["alerts"] if alert["cause"]]
    assert causes and causes == [alert["cause"] for alert in live["alerts"] if alert["cause"]]


def test_rows_that_came_joined_are_not_taken_for_assumed_negatives(tmp_path):
    rows, _ = exported(tmp_path, phones(count=2000), higher_is="negative")
    assert [row["score"] for row in rows] == phones(count=2000)["score"].tolist()
    assert {(row["label_delay"], row["wait"], row["version"]) for row in rows} == {(None,) * 3}
    outcome = backtest(tmp_path / "pairs")._outcome
    assert outcome.snapshot.models[0].waits[0].settled.labelled == 2000


def test_odd_names_and_values_arrive_as_they_were(tmp_path):
    values = [1.5, "007", True, None, 2**60, [1, 2], "x" * 300, "é'\"\n", float("inf")]
    events = [
        {"id": n, "score": n, "label": n % 2, "model": "../a b/'", "f": {"Score": 1, 'a"b': value}}
        | {"Score": n, "wait": "long"}
        for n, value in enumerate(values)
    ]
    rows, _ = exported(tmp_path, events, attributes=["f.a*", "Score", "wait"])
    spelled = [
        "1.5",
        "007",
        "true",
        None,
        str(2**60),
        "(too large)",
        "(too large)",
        "é'\"\n",
        "inf",
    ]
    assert [row['f.a"b'] for row in rows] == spelled
    assert (rows[3]["Score_"], rows[3]["wait_"], rows[3]["id"]) == (3, "long", "3")
    assert [path.name for path in tmp_path.iterdir()] == ["pairs"]
    assert backtest(tmp_path / "pairs").to_dict()["windows"][0]["model"] == "../a b/'"


def test_packed_rows_of_several_models_keep_their_own_attributes(tmp_path):
    packed = {"id": [1, 2, 3], "score": [1, 2, 3], "label": [0, 1, 1], "model": ["a", "b", "a"]}
    events = [
        packed | {"f": {"x": [10, 20, 30], "y": "all"}},
        {"id": 4, "score": 4, "label": 0, "model": "b", "f": json.dumps({"x": 40})},
        {"id": 5, "score": 5, "label": 0, "model": "c", "f": {"x": 50}},
    ]
    rows, _ = exported(tmp_path, events, attributes="f.*", models={"c": {"attributes": []}})
    assert {row["id"]: (row.get("f.x"), row.get("f.y")) for row in rows} == {
        **{str(n): (10 * n, "all") for n in (1, 2, 3)},
        "4": (40, None),
        "5": (None, None),
    }


def test_several_classes(tmp_path):
    rng = np.random.default_rng(0)
    scores, labels = rng.dirichlet([1, 1, 1], 300).tolist(), rng.choice([*"abc"], 300).tolist()
    events = [{"score": own, "label": label} for own, label in zip(scores, labels, strict=True)]
    rows, status = exported(tmp_path, events, classes=[*"abc"])
    assert [{"score": row["score"], "label": row["label"]} for row in rows] == events
    again = backtest(tmp_path / "pairs", classes="a,b,c").to_dict()["windows"][0]
    assert again["auc"] == status["models"][0]["auc"]


def test_a_batch_job_that_is_counted_again_is_written_once(tmp_path):
    table = phones(count=6000)
    table |= {"time": START + 86_400 * (np.arange(6000) // 2000), "score": np.sort(table["score"])}
    rows, _ = exported(tmp_path, table)
    assert sorted((row["id"], row["time"].timestamp()) for row in rows) == sorted(
        zip(table["id"], table["time"], strict=True)
    )


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "semicolons"])
def test_a_replay_writes_its_pairs_from_any_form_of_file(form, tmp_path, replay):
    frame, path = pd.DataFrame(phones(count=3000)), tmp_path / f"scores.{form}"
    frame["app"] = np.resize(["2.9", "2.10", "3.0"], 3000)
    frame.loc[::7, "age"] = np.nan
    scores = frame.drop(columns="label")
    {
        "csv": lambda: scores.to_csv(path, index=False, na_rep="NA"),
        "semicolons": lambda: scores.to_csv(path, index=False, sep=";", decimal=","),
        "parquet": lambda: scores.to_parquet(path),
        "jsonl": lambda: scores.to_json(path, orient="records", lines=True),
    }[form]()
    labels = frame[["id", "label"]].assign(time=frame["time"] + 90)
    labels[::2].sample(frac=1, random_state=0).to_csv(tmp_path / "labels.csv", index=False)
    words = "--labels", tmp_path / "labels.csv", "--wait", "5m", "--until", START + 10**6
    replay(path, *words, "--attribute", "*", "--pairs", tmp_path / "pairs.parquet")
    found, expected = pd.read_parquet(tmp_path / "pairs.parquet"), frame[::2].reset_index(drop=True)
    assert {*found} == {*COLUMNS, *frame} and {*found["label_delay"]} == {90}
    names = [name for name in frame if name != "time"]
    pd.testing.assert_frame_equal(found[names], expected[names], check_dtype=False)


def test_a_backtest_makes_up_no_times(tmp_path):
    table = {"id": [1, 2], "score": [0.2, 0.7]}
    backtest(table, {"id": [2, 1], "label": [1, 0]}, pairs=tmp_path / "pairs.parquet")
    assert [[*row.values()] for row in read(tmp_path / "pairs.parquet")] == [
        ["1", "default", None, None, 0.2, 0, None, None],
        ["2", "default", None, None, 0.7, 1, None, None],
    ]
    assert backtest(tmp_path / "pairs.parquet").to_dict()["windows"][0]["auc"] == 1


def test_what_a_replay_refuses(tmp_path, cli):
    pd.DataFrame(phones(count=50) | {f"f{n}": 1 for n in range(99)}).to_parquet(
        path := tmp_path / "a.parquet"
    )
    for words, said in {
        ("--pairs", path): "would overwrite the input",
        ("--attribute", "oss"): "no column 'oss'",
        ("--attribute", "*"): "over 100 attributes",
    }.items():
        result = cli("replay", path, *words)
        assert result.exit_code == 1 and said in result.output


def test_the_manual_s_query_finds_the_worst_rows(tmp_path, monkeypatch):
    table = phones(count=2000)
    table["time"] = table["time"] - START + 1_772_323_200  # from 2026-03-01
    backtest(table, pairs=tmp_path / "one.parquet")
    (folder := tmp_path / "pairs/fraud/2026-03-01").mkdir(parents=True)
    (tmp_path / "one.parquet").rename(folder / "one.parquet")
    manual = (Path(__file__).parents[2] / "docs/causes.md").read_text()
    monkeypatch.chdir(tmp_path)
    found = duckdb.sql(re.search(r"```sql\n(.*?)```", manual, re.DOTALL)[1]).df()
    positives, negatives = (table["score"][table["label"] == label] for label in (1, 0))
    wrong = [
        (negatives > score).mean() if label else (positives < score).mean()
        for score, label in zip(table["score"], table["label"], strict=True)
    ]
    assert found["misranked"].tolist() == pytest.approx(sorted(wrong)[::-1][: len(found)])
