"""Files and the export on a real S3 server."""

import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.servers.monitor import COMMAND
from tests.servers.seaweed import Seaweed
from tests.support.phones import phones
from tests.support.sending import now_ms

ROWS = pd.DataFrame(phones(count=3000))
AUC = pytest.approx(roc_auc_score(ROWS["label"], ROWS["score"]), abs=1e-12)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        with server.start().process:
            for country, rows in ROWS.groupby("country"):
                content = rows.drop(columns=["label", "country"]).to_parquet()
                server.files.pipe(f"bucket/scores/country={country}/part 0.parquet", content)
            server.files.pipe("bucket/scores/_SUCCESS", b"done")
            server.files.pipe(
                "bucket/labels-1.csv", ROWS[["id", "time", "label"]].to_csv().encode()
            )
            yield server


def command(*words, **environment):
    words = [str(word) for word in (COMMAND, *words)]
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)


def test_replay_reads_folders_and_patterns_and_writes_its_pairs(s3, tmp_path):
    files = "s3://bucket/scores", "--labels", "s3://bucket/labels-*.csv", "--segment", "country"
    outputs = "--pairs", "s3://bucket/out.parquet", "--html", tmp_path / "report.html", "--json"
    result = command("replay", *files, *outputs)
    windows = json.loads(result.stdout or result.stderr)["windows"]
    assert (windows[0]["auc"], len(windows)) == (AUC, 4)
    pairs = pd.read_parquet(io.BytesIO(s3.files.cat("bucket/out.parquet")))
    assert pairs[["id", "country"]].values.tolist() == ROWS[["id", "country"]].values.tolist()


def test_backtest_and_import_read_urls(s3, tmp_path):
    files = "s3://bucket/scores/", "s3://bucket/labels-1.csv"
    code = f"import monitor; print(monitor.backtest{files}.to_dict()['windows'][0]['auc'])"
    assert float(subprocess.check_output([sys.executable, "-c", code])) == AUC
    config = {"kafka": {"bootstrap_servers": "127.0.0.1:1"}, "predictions": {"topic": "a"}}
    config |= {"labels": {"topic": "b"}, "wait": "5s", "state_dir": str(tmp_path / "state")}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    result = command("import", files[0], "--labels", files[1], "--config", tmp_path / "config.yaml")
    assert result.returncode == 0 and "3,000" in result.stdout, result.stderr


def test_trouble_is_named_without_a_secret(s3):
    for url, environment, said in (
        ("s3://bucket/p.parquet", {}, "there is no file s3://bucket/p.parquet"),
        (
            "s3://bucket/labels-1.csv",
            {"AWS_SECRET_ACCESS_KEY": "sesame"},
            "cannot read s3://bucket",
        ),
        (f"{s3.environment['AWS_ENDPOINT_URL']}/bucket/probe?Signature=sesame", {}, "cannot read"),
        ("nowhere://bucket/p.csv", {}, "cannot read nowhere://bucket/p.csv"),
    ):
        result = command("replay", url, **environment)
        assert result.returncode == 1 and said in result.stderr, result.stderr
        assert "sesame" not in result.stderr and "Traceback" not in result.stderr


def test_the_export_waits_out_a_store_that_refuses_it(s3, kafka, monitors):
    topic, start = kafka.topic("pairs"), now_ms() - 10**6
    events = ROWS.drop(columns="time").to_dict("records")
    kafka.send([(topic, 0, start + n, event) for n, event in enumerate(events)])
    monitor = monitors(kafka, topic, export={"path": "s3://bucket/pairs"})
    monitor.start(env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert monitor.caught_up().value("pairs_unwritten") == len(ROWS)
    assert monitor.process.terminate() == 0 and "3,000 pairs wait in the state" in monitor.log
    monitor.start().caught_up()
    assert monitor.process.terminate() == 0
    [window] = json.loads(command("replay", "s3://bucket/pairs", "--json").stdout)["windows"]
    assert (window["auc"], window["positives"] + window["negatives"]) == (AUC, len(ROWS))
