import os
import pty
import random
import subprocess
import sys
import tempfile
from contextlib import suppress

import pytest
from sklearn.metrics import roc_auc_score

from monitor.config.load import load_config


def test_the_report_and_the_table_agree_with_proc(replay, cli, public_data):
    words = [
        public_data / "asah.csv",
        "--label",
        "OUTCOME",
        "--positive",
        "Poor",
        "--score",
        "s100b",
    ]
    report = replay(*words)
    [window] = report["windows"]
    assert (window["window"], window["wait"], window["band"]) == ("all", "", "fair")
    assert [round(window[key], 4) for key in ("auc", "stderr")] == [0.7314, 0.0517]
    assert [round(window[key], 2) for key in ("lower", "upper")] == [0.62, 0.82]
    assert (report["counts"]["pairs"], report["counts"]["rejected"]) == (113, 0)
    assert "0.731369" in cli("replay", *words).stdout


def test_the_car_loan_drop_fires_with_a_tight_tolerance(replay, public_data, file):
    config = file("alerts: {baseline: 0.971, tolerance: 0.0029}", "config.yaml")
    files = [
        public_data / "car_loan_predictions.csv",
        "--labels",
        public_data / "car_loan_labels.csv",
    ]
    report = replay(*files, "--config", config, "--window", 5000)
    assert round(report["windows"][0]["auc"], 6) == 0.957556
    [alert] = [alert for alert in report["alerts"] if alert["kind"] == "auc_drop"]
    assert 75_000 < alert["fired_at_pair"] < 90_000 and alert["resolved_at_pair"] is None


def test_rows_are_sorted_by_time(replay, file):
    rows = file("Timestamp,score,label\n2024-01-03,0.9,1\n2024-01-02,0.1,0\n2024-01-01,0.0,1\n")
    windows = replay(rows, "--window", 2, "--window", "2d", "--window", "all")["windows"]
    assert [window["auc"] for window in windows] == [1, 1, 0.5]


def test_without_a_wait_the_latest_label_counts_whenever_it_came(replay, file):
    predictions = file("id,score,time\n1,0.9,100\n2,0.1,101\n3,0.5,102\n")
    labels = file("id,label,time\n1.0,1,9000000\n2,0,1\n1,0,200\n", "labels.csv")
    report = replay(predictions, "--labels", labels, "--time-format", "epoch")
    assert (report["windows"][0]["auc"], report["counts"]["unlabelled"]) == (1, 1)


def test_one_file_may_hold_predictions_and_label_rows(replay, file):
    rows = file("id,score,label,time\na,0.9,,1\nb,0.1,,2\nc,0.5,,3\na,,1,9\nb,,0,9\nc,NA,0,99\n")
    waited = replay(rows, "--wait", "1m", "--time-format", "epoch")
    assert (waited["counts"]["pairs"], waited["counts"]["late_labels"]) == (2, 1)
    assert replay(rows, "--time-format", "epoch")["counts"]["pairs"] == 3


def test_a_wait_does_not_split_rows_that_are_joined_already(replay, file):
    config = file("wait: 1h\nmissing_label: negative", "config.yaml")
    rows = file("id,score,label,time\na,0.9,1,1\nb,0.1,,2\nc,,1,3\n")
    report = replay(rows, "--config", config, "--time-format", "epoch")
    assert [(window["wait"], window["auc"]) for window in report["windows"]] == [("", 1)]
    assert report["counts"]["rejected_by_reason"] == {"bad_score": 1}
    assert "nothing to wait for" in report["notes"][0]


@pytest.mark.parametrize("until", ["2024-03-14", "14 Mar 2024 00:00", "14.3.2024", "1710374400"])
def test_spellings_of_until(replay, file, until):
    rows = file("score,label,time\n0.9,1,2024-03-14T00:00:00Z\n0.1,0,2024-03-14T00:00:01Z\n")
    assert replay(rows, "--until", until)["counts"]["pairs"] == 1


@pytest.fixture
def pairs():
    rng = random.Random(1)
    return [(n % 2, rng.gauss(n % 2, 1)) for n in range(6000)]


def test_the_baseline_is_from_before_a_drop_and_fits_the_config(cli, file, pairs):
    broken = [(label, -score) for label, score in pairs[:1500]]
    rows = file("model,label,score\n" + "".join(f"a: b,{y},{s}\n" for y, s in pairs + broken))
    advice = cli("replay", rows).stdout.split("Baseline for the config:")[1]
    baseline = load_config(file(advice, "config.yaml")).models["a: b"].alerts.baseline
    assert baseline == pytest.approx(roc_auc_score(*zip(*pairs, strict=True)), abs=0.02)


def test_the_baseline_of_several_classes_is_a_list(cli, file):
    rows = file("label,x,y,z\nx,0.8,0.1,0.1\ny,0.1,0.2,0.7\nz,0.1,0.4,0.5\n")
    output = cli("replay", rows, "--classes", "z,x,y").stdout
    assert "alerts: {baseline: [0.5, 1.0, 0.5]}  # rough" in output


def test_no_scratch_file_is_left(replay, complaint, file, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    replay(file("score,label\n0.5,1\n"))
    complaint(file("score,label\n0.5,maybe\n"))
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_progress_shows_on_a_terminal_only(cli, file):
    rows, (screen, terminal) = file("score,label\n0.5,1\n"), pty.openpty()
    command = [sys.executable, "-m", "monitor", "replay", rows]
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env={"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:  # ends as an error
            while text := stream.read(4096):
                shown += text
    assert b"Replaying" in shown
    assert cli("replay", rows).stderr == ""


def test_a_dump_of_a_mixed_topic_is_read_by_the_configs_filters_and_constants(replay, file):
    config = file(
        """
        predictions:
          topic: events
          where: {type: shown}
          fields: {id: {path: id, row_suffix: "-"}, score: "ads[*].p", model: {constant: ads}}
        labels: {topic: events, where: {type: click}, fields: {label: {constant: 1}}}
        missing_label: negative
        """,
        "config.yaml",
    )
    shown = '{"type": "shown", "id": "a", "ads": [{"p": 0.2}, {"p": 0.4}, {"p": 0.9}]}\n'
    dump = file(shown + '{"type": "click", "id": "a-1"}\n{"type": "hover", "id": "a-2"}', "d.jsonl")
    for labels in (dump, file("id,Type\na-1,click\na-2,hover\n")):
        report = replay(dump, "--labels", labels, "--config", config)
        [window] = report["windows"]
        assert (window["model"], window["positives"], window["auc"]) == ("ads", 1, 0.5)
        assert report["counts"]["rejected"] == 0


@pytest.mark.parametrize("joined_first", [True, False])
def test_score_drift_ends_though_it_spans_joined_rows_and_waiting_ones(replay, file, joined_first):
    rng, lines = random.Random(2), ["id,time,score,label"]
    for n in range(20_000):
        score, time = rng.gauss(3 * (12_000 <= n < 15_000), 1), 1_700_000_000 + n
        if (n < 14_000) == joined_first:
            lines.append(f"{n},{time},{score},{n % 2}")
        else:
            lines += [f"{n},{time},{score},", f"{n},{time},,{n % 2}"]
    rows = file("\n".join(lines))
    # The page has the rows fed in small batches, so the alert fires before the other kind comes.
    alerts = replay(rows, "--wait", "1m", "--html", rows.with_suffix(".html"))["alerts"]
    [alert] = [alert for alert in alerts if alert["kind"] == "score_drift"]
    assert 12_000 < alert["fired_at_pair"] < 14_000 < (alert["resolved_at_pair"] or 0)
