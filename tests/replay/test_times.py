"""A time is read as its writer meant it, or the replay says why it cannot be."""

import json
from datetime import datetime

import pytest

import monitor
from monitor.decode.values import parse_time
from monitor.sources.files.times import parse_moment

FORMATS = ["copy.csv", "copy.jsonl", "copy.parquet"]


def rows(*times):
    return "time,score,label\n" + "".join(f"{t},0.{n},{n % 2}\n" for n, t in enumerate(times))


def months(report):
    return [period["start"][:7] for period in report["periods"]]


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("05NOV2023:18:20:00", "2023-11-05T18:20"),
        ("05NOV23:18:20:00.250", "2023-11-05T18:20:00.25"),
        ("05nov2023", "2023-11-05"),
        ("05-NOV-23 06.20.00.000000 PM", "2023-11-05T18:20"),
        ("05-NOV-2023 12.20.00.000000000 AM +01:00", "2023-11-04T23:20"),
        ("Sat 25.11.23", "2023-11-25"),
        ("2023-11", "2023-11-01"),
        ("2023-11-05 6:20:00\N{NARROW NO-BREAK SPACE}PM", "2023-11-05T18:20"),
        ("2023-11-05 06:20\N{NO-BREAK SPACE}PM", "2023-11-05T18:20"),
        ("Nov 5, 2023, 6:20\N{NARROW NO-BREAK SPACE}PM", "2023-11-05T18:20"),
        ("2023:11:05 18:20:00", "2023-11-05T18:20"),
    ],
)
def test_spellings(text, utc):
    assert parse_moment(text, "day-first") == parse_time(utc)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("times", "said"),
    [
        ((202311, 202312), "falls in 1970. For a date, give --time-format %Y%m."),
        ((1999110518, 1999120518), "give --time-format %Y%m%d%H."),
        ((20231105182000, 20231205182000), "give --time-format %Y%m%d%H%M%S."),
        ((45235.5, 45265.5), "give --time-format excel"),
        ((23319, 23349), "count of days or months"),
        ((646, 647), "Write such times as dates"),
    ],
)
def test_a_number_that_is_no_plausible_time(complaint, file, table, name, times, said):
    assert said in complaint(table(f"FROM '{file(rows(*times))}'", name))


@pytest.mark.parametrize(
    ("times", "format"), [((202311, 202312), "%Y%m"), ((2023110518, 2023120518), "%Y%m%d%H")]
)
def test_the_pattern_that_is_named_reads_it(replay, file, times, format):
    report = replay(file(rows(*times)), "--time-format", format, "--by", "month")
    assert months(report) == ["2023-11", "2023-12"]


def test_seconds_from_a_start_of_their_own(replay, complaint, file):
    path = file(rows(0, 30, 100, 120))
    assert "--time-format epoch" in complaint(path)
    [window] = replay(path, "--time-format", "epoch", "--window", "1m")["windows"]
    assert window["positives"] + window["negatives"] == 2


@pytest.mark.parametrize(
    "times",
    [
        (850_000_000, 850_000_001),
        ("1700000000,5", "1700000001,5"),
        (1_700_000_000_000, 1_700_000_000_001),
        ("1975-01-01", "1975-01-02"),
        ("2090-01-01", "2090-01-02"),
    ],
)
def test_plausible_numbers_and_any_dates_pass(replay, file, times):
    assert replay(file(rows(*(f'"{time}"' for time in times))))["counts"]["pairs"] == 2


def test_a_column_named_time_may_be_a_duration(replay, complaint, file):
    path = file(rows(72, 411, 10))
    assert "--time ''" in complaint(path)
    report = replay(path, "--time", "")
    assert "row order is time order" in report["notes"][0]
    assert report["counts"]["pairs"] == 3


def test_zero_may_stand_for_the_time_of_a_label_that_has_not_come(replay, file):
    predictions = file("id,score\na,0.9\nb,0.1\nc,0.5\n")
    labels = file("id,label,time\na,1,1700000000\nb,,0\nc,,0\n", "labels.csv")
    assert replay(predictions, "--labels", labels)["counts"]["pairs"] == 1


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("midnight", ["", " 00:00:00"])
def test_a_date_and_a_time_of_day(replay, complaint, file, table, name, midnight):
    lines = ["2023-12-01{0},00:10:11,0.9,1", "2023-11-30{0},23:50:12,0.1,0"]
    lines += ["2023-11-30{0},09:14:13,0.95,0", "2023-11-30{0},,0.5,0"]
    text = "\n".join(["day,time,score,label", *lines]).format(midnight)
    path = table(f"FROM '{file(text)}'", name)
    assert "'00:10:11' is a time of day" in complaint(path)
    report = replay(path, "--time", "day,time", "--window", "1h")
    assert (report["windows"][0]["auc"], report["counts"]["rejected"]) == (1, 1)


def test_a_time_of_day_among_dates_is_rejected(replay, file):
    report = replay(file(rows("12/25/23", "12/26/23", "12:27:23")))
    assert report["counts"]["rejected_by_reason"] == {"bad_time": 1}


def test_labels_may_have_their_time_in_two_columns(replay, file):
    predictions = file("id,score,time\na,0.9,2023-11-30 09:00\nb,0.1,2023-11-30 09:00\n")
    told = [("a", "9:30 AM"), ("b", "9:30 PM")]
    lines = (json.dumps({"id": id, "label": 1, "on": "30.11.2023", "at": at}) for id, at in told)
    labels = file("\n".join(lines), "labels.jsonl")
    report = replay(predictions, "--labels", labels, "--labels-time", "on,at", "--wait", "1h")
    assert (report["counts"]["pairs"], report["counts"]["unlabelled"]) == (1, 1)


def test_from_python():
    table = {"score": [0.1, 0.9], "label": [0, 1], "time": ["09:14:30", "10:15:30"]}
    table["day"] = [datetime(2023, 11, 5), datetime(2023, 12, 5)]
    with pytest.raises(ValueError, match="as in time='date,time'"):
        monitor.backtest(table)
    report = monitor.backtest(table, time="day,time", by="month")
    assert months(report.to_dict()) == ["2023-11", "2023-12"]
