"""One table, saved in the ways that people save it."""

import csv
import gzip
import itertools
import json
import re
from datetime import UTC, datetime, timedelta, timezone

import duckdb
import pytest

from monitor.decode.values import parse_time
from monitor.sources.files.times import parse_moment

CLEAN = """\
id,score,label,time,country
042,0.9,1,2024-03-13 18:00:00,Côte
42,0.2,0,2024-03-13 06:30:00,Côte
7,0.3,1,2024-03-12 12:00:00,España
8,0.6,0,2024-03-02 00:00:00,España
9,0.1,1,2024-02-03 00:00:00,Côte
"""
FLAGS = ["--window", "all", "--window", "2d", "--segment", "country"]
# Counted by hand, as (positives, negatives, AUC).
EXPECTED = {
    ("", "all"): (3, 2, 0.5),
    ("", "2d"): (2, 1, 1),
    ("country=Côte", "all"): (2, 1, 0.5),
    ("country=Côte", "2d"): (1, 1, 1),
    ("country=España", "all"): (1, 1, 0),
    ("country=España", "2d"): (1, 0, None),
}
ZONES = [timezone(timedelta(hours=hours)) for hours in (-12, 0, 14, 0)]
HEADER, BODY = CLEAN.split("\n", 1)


def dated(spell):
    return re.sub(r"2024[^,]+", lambda m: spell(datetime.fromisoformat(m[0])), CLEAN)


def formatted(format):
    return dated(lambda time: f'"{time:{format}}"')


def serial(time):
    return f"{(time - datetime(1899, 12, 30)).total_seconds() / 86400:.10f}"


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "a hint for Excel": "sep=|\n" + CLEAN.replace(",", "|"),
    "a BOM": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "accents after much ASCII": HEADER + "\n" * 210_000 + BODY,
    "mixed line ends": CLEAN.replace("\n", "\r", 2).replace("\n", "\r\n", 2).rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "a title": "Score, by country\nscore\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "padding and capitals": f"{HEADER.upper()}\n{BODY}".replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "an index without a name": f",{HEADER}\n" + re.sub(r"(?m)^(?=.)", "0,", BODY),
    "a separator at each end": CLEAN.replace("\n", ",\n"),
    "a separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "TRUE and FALSE": CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",FALSE,"),
    "percentages": re.sub(r"0\.(\d)", r"\g<1>0%", CLEAN),
    "day first": formatted("%d.%m.%Y %H:%M"),
    "month first": formatted("%m/%d/%y %I:%M:%S %p"),
    "month names": formatted("%a, %d %b %Y %H:%M:%S GMT"),
    "offsets": dated(
        lambda time: time.replace(tzinfo=UTC).astimezone(ZONES[time.hour % 4]).isoformat()
    ),
    "a 12-hour clock": formatted("%Y-%m-%d %I:%M %p"),
    "compact ISO": formatted("%Y%m%dT%H%M%SZ"),
    "compact ISO without seconds": formatted("%Y%m%d %H%M"),
    "epoch seconds with an exponent": dated(
        lambda time: f"{time.replace(tzinfo=UTC).timestamp():.9E}"
    ),
    "epoch nanoseconds": dated(lambda time: f"{time.replace(tzinfo=UTC).timestamp():.0f}{0:09}"),
    "a cell of two lines": re.sub(r"\n(?=.)", '\n"a\nb",', f"note,{CLEAN}"),
    "a zone by name": formatted("%Y/%m/%d %H:%M:%S.%f UTC"),
}


def figures(report):
    assert report["counts"]["rejected"] == 0
    return {
        (w["segment"], w["window"]): (w["positives"], w["negatives"], w["auc"])
        for w in report["windows"]
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_like_the_clean_file(replay, file, form):
    assert figures(replay(file(FORMS[form], "rows [1].csv"), *FLAGS)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "flags", "doubt"),
    [
        (dated(serial), ["--time-format", "excel"], "line 2: the time 45364.75"),
        (formatted("%Y%m%d%H%M%S"), ["--time-format", "%Y%m%d%H%M%S"], "may be a date"),
        (formatted("%d/%m/%y %H:%M"), ["--time-format", "day-first"], "day-first or year-first"),
        (re.sub(r"0\.(\d)", r'"1,\g<1>00"', CLEAN), ["--decimal", "point"], "'1,900' may be"),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(replay, complaint, file, text, flags, doubt):
    message = complaint(file(text))
    assert doubt in message
    assert flags[0] in message
    assert figures(replay(file(text), *FLAGS, *flags)) == EXPECTED


def test_day_or_month_first_decides_the_order_of_rows(replay, complaint, file):
    rows = file("time,score,label\n01/02/2024,0.9,1\n02/01/2024,0.1,0\n")
    assert "line 2: the date '01/02/2024' may be day-first or month-first" in complaint(rows)
    last = [replay(rows, "--window", 1, "--time-format", f"{o}-first") for o in ("day", "month")]
    assert [report["windows"][0]["positives"] for report in last] == [1, 0]


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2024-03-13T10:00Z[UTC]", "2024-03-13T10:00"),
        ("2024-03-13T10:00:00.250+01:00[Europe/Paris]", "2024-03-13T09:00:00.25"),
        ("2024-07-13 10:00:00 America/New_York", "2024-07-13T14:00"),
        ("2024-10-27 02:30:00 Europe/Berlin", "2024-10-27T01:30"),
        ("2024-03-13 10:00:00 UTC", "2024-03-13T10:00"),
        ("2024-07-13 10:00:00 CEST", "2024-07-13T08:00"),
        ("2024-03-13 10:00:00 +0530 IST", "2024-03-13T04:30"),
    ],
)
def test_a_zone_by_name_in_a_file_and_on_a_topic(text, utc):
    assert parse_moment(text, None) == parse_time(text) == parse_time(utc)


def test_a_zone_holds_for_its_own_row_alone(replay, file):
    rows = "".join(f"13 Mar 2024 10:00 {zone},1,1\n" for zone in ("Asia/Tokyo", "", "Mars/Gale"))
    counts = replay(file("time,score,label\n" + rows), "--until", "2024-03-13T09:00")["counts"]
    assert (counts["pairs"], counts["rejected"]) == (1, 1)


@pytest.mark.parametrize(
    ("wanted", "name", "versions", "picked"),
    [
        ("1.10", "rows.csv", "['1.10', '1.1', '1.1']", 1),
        ("1.10", "rows.jsonl", "['1.10', '1.1', '1.1']", 1),
        ("[0.50, 3]", "rows.jsonl", "[0.5, 3, 4]::DOUBLE[]", 2),
        ("0.50", "rows.parquet", "[0.5, 3]::DOUBLE[]", 1),
        ("2.0", "rows.jsonl", "['2.0', '2', '2.1']", 2),
    ],
)
def test_a_filter_keeps_its_spelling(replay, file, table, wanted, name, versions, picked):
    config = file(f"predictions: {{topic: t, where: {{v: {wanted}}}}}", "config.yaml")
    rows = table(f"SELECT 0.5 AS score, 1 AS label, unnest({versions}) AS v", name)
    assert replay(rows, "--config", config)["counts"]["pairs"] == picked


def test_other_encodings_are_named_by_a_flag(replay, file):
    rows = file("score,label,city\n0.9,1,Омск\n".encode("cp1251"))
    assert "--encoding" in replay(rows)["notes"][0]
    report = replay(rows, "--segment", "city", "--encoding", "cp1251")
    assert report["windows"][1]["segment"] == "city=Омск"


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_each_format_from_a_file_and_gzipped_on_standard_input(replay, file, tmp_path, format):
    path = tmp_path / f"saved.{format}"
    table = f"read_csv('{file(CLEAN)}', types = {{id: VARCHAR, time: TIMESTAMPTZ}})"
    duckdb.execute(f"SET TimeZone = 'Asia/Tokyo'; COPY (FROM {table}) TO '{path}'")
    assert figures(replay(path, *FLAGS)) == EXPECTED
    assert figures(replay("-", *FLAGS, input=gzip.compress(path.read_bytes()))) == EXPECTED


def test_parquet_keeps_every_digit_and_has_paths(replay, file, tmp_path):
    path, large = tmp_path / "saved.parquet", 2**63 + 1
    rows = f"({large}, '0.7000000000000001'), ({large + 1}, '0.7')"
    duckdb.execute(
        f"COPY (SELECT id::UBIGINT AS id, {{P: p::DOUBLE}} AS output FROM (VALUES {rows}) t(id, p))"
        f" TO '{path}'"
    )
    labels = file(f"id,label\n{large},1\n{large + 1},0\n")
    assert replay(path, "--labels", labels, "--score", "output.p")["windows"][0]["auc"] == 1


def test_packed_and_nested_messages_are_sorted_row_by_row(replay, file):
    messages = [
        {"id": ["a", "b"], "Out": {"p": [[0.1, 0.9], [0.2, 0.8]]}, "label": [1, 0], "time": [4, 1]},
        [{"id": "c", "Out": {"p": 0.85}, "label": 0, "time": 3}],
        {"id": "d", "Out": {"p": 0.5}, "label": 1, "time": 2},
    ]
    rows = file("\n".join(map(json.dumps, messages)), "rows.jsonl")
    flags = ["--score", "out.p", "--time-format", "epoch"]
    windows = replay(rows, *flags, "--window", 2, "--window", 3)["windows"]
    assert [window["auc"] for window in windows] == [1, 0.5]


def test_negative_numbers_as_ledgers_write_them(replay, file):
    rows = file("score;label\n(2,5);0\n1,5-;1\n\N{MINUS SIGN}0,5;0\n1 200,5;1\n999;0\n")
    assert figures(replay(rows)) == {("", "all"): (2, 3, 4 / 6)}


def test_ids_as_data_frames_and_spreadsheets_write_them(replay, file):
    predictions = file("id,score\n042,0.9\n42,0.1\n100000,0.5\n1.23457E+17,0.4\nTotal,1.9\n")
    labels = file("ID;Label\r\n042;1,0\r\n42.0;0\r\n1e+05;0\r\n0007;1\r\n", "labels.csv")
    report = replay(predictions, "--labels", labels)
    assert (report["windows"][0]["auc"], report["counts"]["pairs"]) == (1, 3)
    assert ["lost digits" in row or "totals" in row for row in report["bad_rows"]] == [True, True]
    assert "Some labels (1) match no prediction" in report["notes"][-1]


def test_unmatched_labels_may_be_blamed_on_rejected_predictions(replay, file):
    labels = file("id,label\n1,1\n2,0\n3,0\n", "labels.csv")
    rejected = replay(file("id,score\n1,0.9\n2,0.1\n3,\n"), "--labels", labels)
    assert "for those that were rejected (1)" in str(rejected["notes"])
    padded = replay(file("id,score\n1,0.9\n2,0.1\n03,0.2\n"), "--labels", labels)
    assert "match no prediction. Ids are text" in str(padded["notes"])


def test_a_data_frames_empty_label_is_none_unless_it_names_a_class(replay, file):
    rows = file("score,label\n0.9,fraud\n0.1,ok\n0.5,NA\n0.6,nan\n0.7,None\n")
    report = replay(rows, "--positive", "fraud")
    assert [report["counts"][key] for key in ("pairs", "unlabelled", "rejected")] == [2, 3, 0]
    assert "'None' (1 of them) was read as no label" in report["notes"][-1]
    named = replay(rows, "--positive", "fraud", "--negative", "ok", "--negative", "None")
    assert named["counts"]["pairs"] == 3


def test_names_in_the_config_keep_their_spelling(replay, file):
    config = "models:\r\n  1.10: {positive: 007, negative: 008}\r\n".encode("utf-16")
    rows = file("model,score,label\n1.10,0.9,007\n1.10,0.1,008\n")
    assert replay(rows, "--config", file(config, "config.yaml"))["windows"][0]["auc"] == 1


def test_json_lines_may_spell_times_as_csv_does(replay, file):
    rows = csv.DictReader(FORMS["day first"].splitlines())
    assert figures(replay(file("\n".join(map(json.dumps, rows)), "a.jsonl"), *FLAGS)) == EXPECTED


def test_a_field_may_first_appear_far_into_json_lines(replay, file):
    lines = [json.dumps({"id": n, "score": n, "pad": "x" * 10_000}) for n in range(200)]
    lines += [json.dumps({"id": n, "Label": n >= 100}) for n in range(200)]
    [window] = replay(file("\n".join(lines), "rows.jsonl"))["windows"]
    assert (window["positives"], window["negatives"], window["auc"]) == (100, 100, 1)


def test_parquet_may_hold_arrays_of_scores(replay, tmp_path):
    rows = "([0.1, 0.9], 1), ([0.8, 0.2], 0), ([0.7, 0.3], 1), ([0.5, NULL], 0), ([0.4, 0.6], 0)"
    duckdb.execute(f"COPY (FROM (VALUES {rows}) t(score, label)) TO '{tmp_path}/a.parquet'")
    report = replay(tmp_path / "a.parquet")
    assert (report["windows"][0]["auc"], report["counts"]["pairs"]) == (0.75, 4)
    assert "row 4: its score" in report["bad_rows"][0]


ID_FORMS = {"csv": "VARCHAR", "json": "INT", "parquet": "BIGINT", "float.parquet": "DOUBLE"}


@pytest.mark.parametrize("forms", [*itertools.combinations(ID_FORMS, 2)], ids="+".join)
def test_ids_join_across_formats(replay, tmp_path, forms):
    rows = "(VALUES (42, 0.9, 1), (7, 0.1, 0), (100000, 0.5, 0)) t(id, score, label)"
    for form in forms:
        typed = f"SELECT id::{ID_FORMS[form]} AS id, score, label FROM {rows}"
        duckdb.execute(f"COPY ({typed}) TO '{tmp_path}/rows.{form}'")
    report = replay(tmp_path / f"rows.{forms[0]}", "--labels", tmp_path / f"rows.{forms[1]}")
    assert (report["counts"]["pairs"], report["windows"][0]["auc"]) == (3, 1)


def test_numbered_ids_stay_apart(replay, file):
    """A hash that takes eight bytes at a time and only multiplies confuses hundreds of these."""
    rows = "".join(f"{n // 100:08}{n % 100:08},0.5,{n % 2}\n" for n in range(10_000))
    counts = replay(file("id,score,label\n" + rows))["counts"]
    assert (counts["pairs"], counts["duplicates"]) == (10_000, 0)


def test_names_and_values_are_never_read_as_sql(replay, file, tmp_path):
    name = 'it\'s "time"); --'
    config = {"predictions": {"topic": "t", "where": {name: name}}, "segments": [name]}
    config["predictions"]["fields"] = {"model": {"constant": name}}
    quoted = '"' + name.replace('"', '""') + '"'
    rows = file(f"score,label,{quoted}\n0.9,1,{quoted}\n0.1,0,other\n", "it's.csv")
    duckdb.read_csv(rows).write_parquet(str(tmp_path / "it's.parquet"))
    for path in (rows, tmp_path / "it's.parquet"):
        report = replay(path, "--config", file(json.dumps(config), "config.yaml"))
        found = [
            (w["model"], w["segment"], w["positives"], w["negatives"]) for w in report["windows"]
        ]
        assert found == [(name, "", 1, 0), (name, f"{name}={name}", 1, 0)]


def test_two_columns_of_scores_serve_a_binary_model_with_the_second(replay, file):
    config = file("predictions: {topic: t, fields: {score: [p0, p1]}}", "config.yaml")
    rows = file("p0,p1,label\n0.1,0.9,1\n0.8,0.2,0\n")
    assert replay(rows, "--config", config)["windows"][0]["auc"] == 1


def test_booleans_of_postgresql_and_missing_values_of_sas(replay, file):
    report = replay(file("score,label\n.9,t\n.1,f\n.5,.\n"))
    assert (report["windows"][0]["auc"], report["counts"]["unlabelled"]) == (1, 1)
    assert figures(replay(file("score,label\n.9,B\n.1,G\n.5,.\n"), "--positive", "B")) == {
        ("", "all"): (1, 1, 1)
    }


def test_two_logits_in_two_columns(replay, file):
    rows = file("ok,fraud,label\n-3,-1,1\n5,4,0\n")
    config = file("predictions: {topic: t, fields: {score: [ok, fraud]}}", "config.yaml")
    assert figures(replay(rows, "--config", config)) == {("", "all"): (1, 1, 1)}
