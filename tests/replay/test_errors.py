"""Bad rows are named by their line, and a file that cannot be used says why."""

import gzip
import re

import pytest


def test_bad_rows_are_named_by_their_true_lines(replay, cli, file):
    lines = ["A title", "", "score,label,time,note", '0.9,1,50,"two', "", 'lines"', ""]
    lines += ["high,1,40,", "0.1,0,30,", "0,5,1,20,", "0.5,1", "0.5,maybe,10,", "0.5,1,soon,"]
    rows = file("\r\n".join(lines + ["0.4,,60,"] * 20 + ["nan,1,1,"]))
    report = replay(rows, "--time-format", "epoch")
    assert [report["counts"][key] for key in ("pairs", "rejected", "unlabelled")] == [2, 6, 20]
    named = re.findall(
        r"line (\d+): (\w+ \w+)", cli("replay", rows, "--time-format", "epoch").stdout
    )
    reasons = ["its score", "it has", "it has", "its label", "its time"]
    assert named == list(zip(["8", "10", "11", "12", "13"], reasons, strict=True))


def test_a_footer_raises_no_doubt_about_the_rows(replay, file):
    report = replay(file("time,score,label\n2024-03-01,0.5,1\nPrinted 01/02/2024\n"))
    assert report["counts"]["rejected_by_reason"] == {"ragged": 1}


def test_bad_json_lines_are_named(replay, file):
    lines = ['{"score": 0.9, "label": 1}', "", "{", '{"score": NaN, "label": 0}', '{"score": 1}']
    report = replay(file("\n".join(lines), "rows.jsonl"))
    assert re.findall(r"line (\d)", " ".join(report["bad_rows"])) == ["3", "4", "5"]
    assert report["counts"]["rejected_by_reason"] == {"not_json": 1, "bad_score": 1, "no_label": 1}


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (
            ",p,label\n0,0.5,1\n",
            [],
            "no column 'score' (it has 'column 1', 'p', 'label'); name the right one with --score",
        ),
        ("A title\np;y\n0,5;1\n", [], "(it has 'p', 'y')"),
        ("score,y\n0.5,1\n", [], "--label"),
        ("score,label,Score \n0.5,1,0.4\n", ["--score", "SCORE"], "2 columns named 'SCORE'"),
        ("score,label,score\n0.5,1,0.4\n", [], "2 columns named 'score'"),
        ("id,score,label\na,0.5,1\n", ["--wait", "1m"], "--time"),
        ("score,label\n0.5,1\n", ["--window", "1h"], "--time"),
        ("score,label\n0.5,1\n", ["--segment", "country"], "--segment"),
        ("score,label\n0.5,a\n0.4,b\n0.3,c\n", ["--positive", "a"], "--negative"),
        ("score,label\n0.5,a\n0.4,b\n", ["--positive", "c"], "no label that --positive names"),
        ("score,label\n0.5,a\n0.4,b\n", [], "no usable row"),
        ("score,label\n", [], "no usable row"),
        ("score,label,time\n0.5,1,1.71035E+12\n", [], "line 2: its time is missing, rounded"),
        ("score,label,time\n0.5,1,2024-03-01\n", ["--until", "2023-01-01"], "row by --until"),
        ("score,label,time\n0.5,1,2024-03-01\n", ["--until", "01/02/2025"], "--until: the date"),
        ("score,label,time\n0.5,1,13/01/2024\n0.4,0,01/13/2024\n", [], "line 3: '01/13/2024'"),
        ('score,label,note\n0.5,1,"oh\n0.4,0,\n', [], "line 2: a quote opens and never closes"),
        ('score,label,note\n0.5,1,5" disk\n0.4,0,"oh', [], "line 3: a quote opens"),
        ("score,label,time\n0.5,1,2024-03-01 10:00:00 IST\n", [], "line 2: its time"),
        ("score,label\n1_0,1\n", [], "line 2: its score"),
        ("score;label\n0,5;1\n1.234;0\n", [], "line 3: the mark in '1.234'"),
        ('{"score": 1, "label": 1, "time": 20240313}', [], "line 1: the time 20240313 may be"),
        (" \n\n", [], "is empty"),
        (b"PK\x03\x04", [], "save the table as CSV"),
        (b"PAR1 and no more", [], "cannot read"),
        (gzip.compress(b"score,label\n0.5,1\n")[:-9], [], "cannot read"),
        (b"score,label\n0.5,\xe9\n", ["--encoding", "utf-8"], "is not utf-8 text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(complaint, file, content, flags, cause):
    assert cause in complaint(file(content), *flags)


def test_a_column_may_have_another_name_in_the_file_of_labels(replay, complaint, file):
    predictions = file("txn,score,made\na,0.9,1\nb,0.1,2\n")
    labels = file("id,ref,label,told\n1,a,1,3\n2,b,0,4\n", "labels.csv")
    words = [predictions, "--labels", labels, "--id", "txn", "--time", "made", "--wait", "1m"]
    words += ["--time-format", "epoch"]
    assert "labels.csv has no column 'txn'" in complaint(*words)
    assert "--labels-time" in complaint(*words, "--labels-id", "ref")
    report = replay(*words, "--labels-id", "ref", "--labels-time", "told", "--until", 100)
    assert report["windows"][0]["auc"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0.9,1\n0.1,0\n", "has no header: it begins with '0.9,1'"),
        ("0.9 a1\n0.1 a2\n", "has no header"),
        ("a1;0,9;1\na2;0,1;0\n", "has no header"),
        ('CreateTime:17\tk\t{"score": 0.9, "label": 1}\n' * 2, "a prefix before the JSON"),
        ('{"score": {"float": 0.9}, "label": 1}', "name the path score.float"),
        ('{"score": 0.9, "label": {"boolean": true}}', "name the path label.boolean"),
        ('{"score": "MC45Cg==", "label": 1}', "score is in base64"),
        ('{"score": "eyJwIjogMC45fQ==", "label": 1}', "score is in base64"),
        ('{"id": "q", "score": [0.9, 0.1, 0.8], "label": [1, 0, 1]}', "one id for several"),
        ('{"id": "q", "score": [0.9, 0.8], "label": [1, 1]}', "one id for several"),
    ],
)
def test_a_refusal_names_the_true_cause_and_no_other(complaint, file, content, cause):
    said = complaint(file(content, "dump.txt"))
    assert cause in said
    assert not re.search("`classes`|--classes|--score|--positive", said)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,0.1,0.9,y\n7,0.2,0.4,1\n", "name the right one with --score"),
        ("score,label\nhigh,1\n", "not a finite number"),
        ("score,label\n0.5,None of\n0.4,Main\n0.3,Name\n", "its label is unknown"),
        ('{"id": "q", "score": [0.1, 0.2, 0.7], "label": [0, 0, 1]}', "name those in `classes`"),
    ],
)
def test_other_faults_are_not_taken_for_those(complaint, file, content, cause):
    said = complaint(file(content))
    assert cause in said
    assert "base64" not in said


def test_a_prefix_in_a_file_that_is_named_as_json(complaint, file):
    assert "such as 'k\\t'" in complaint(file('k\t{"score": 0.9, "label": 1}\n', "dump.jsonl"))


def test_a_comment_of_json_above_a_header_is_no_prefix(replay, file):
    assert replay(file('# {"run": 7}\nscore,label\n0.9,1\n'))["counts"]["pairs"] == 1


def test_the_advice_for_rows_that_share_an_id_reads_them(replay, file):
    config = file("predictions: {topic: t, fields: {id: {path: id, row_suffix: _}}}", "config.yaml")
    rows = file('{"id": "q", "score": [0.9, 0.1, 0.8], "label": [1, 0, 1]}')
    assert replay(rows, "--config", config)["counts"]["pairs"] == 3
