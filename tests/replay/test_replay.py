import pytest


@pytest.fixture
def file(tmp_path):
    def write(text, name="rows.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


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
    assert (alert["fired_at_pair"], alert["resolved_at_pair"]) == (88_060, None)


def test_rows_are_sorted_by_time(replay, file):
    rows = file("Timestamp,score,label\n2024-01-03,0.9,1\n2024-01-02,0.1,0\n2024-01-01,0.0,1\n")
    windows = replay(rows, "--window", 2, "--window", "2d", "--window", "all")["windows"]
    assert [window["auc"] for window in windows] == [1, 1, 0.5]


def test_without_a_wait_the_latest_label_counts_whenever_it_came(replay, file):
    predictions = file("id,score,time\n1,0.9,100\n2,0.1,101\n3,0.5,102\n")
    labels = file("id,label,time\n1.0,1,9000000\n2,0,1\n1,0,200\n", "labels.csv")
    report = replay(predictions, "--labels", labels)
    assert (report["windows"][0]["auc"], report["counts"]["unlabelled"]) == (1, 1)


def test_bad_rows_are_counted_and_named(replay, cli, file):
    rows = file("score,label\n0.9,1\nhigh,1\n0.1,0\n0.5,maybe\n0.4,\n")
    counts = replay(rows)["counts"]
    assert (counts["pairs"], counts["rejected"], counts["unlabelled"]) == (2, 2, 1)
    assert "line 3: its score" in cli("replay", rows).stdout


@pytest.mark.parametrize(
    ("text", "flags", "complaint"),
    [
        (
            "p,label\n0.5,1\n",
            [],
            "no column 'score' (it has 'p', 'label'); name the right one with --score",
        ),
        ("id,score,label\na,0.5,1\n", ["--wait", "1m"], "--time"),
        ("score,label\n0.5,1\n", ["--window", "1h"], "--time"),
        ("score,label\n0.5,1\n", ["--segment", "country"], "--segment"),
        ("score,label\n0.5,a\n0.4,b\n0.3,c\n", ["--positive", "a"], "--negative"),
        ("score,label\n0.5,a\n0.4,b\n", [], "no usable row"),
    ],
)
def test_errors_name_the_cause(cli, file, text, flags, complaint):
    result = cli("replay", file(text), *flags)
    assert result.exit_code == 1
    assert complaint in result.output
