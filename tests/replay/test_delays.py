"""Rows that were joined elsewhere say when their labels came, and the figures show it."""

import pytest

from monitor import Monitor

START = 1_700_000_000
FORMATS = ("csv", "parquet", "jsonl")
DUMP = f"""
    SELECT *, {START} + id AS time FROM (VALUES
        (1, 0.9::DOUBLE, 1, 1.5::DOUBLE, false),
        (2, 0.1, 0, NULL, false),
        (2, NULL, 1, 7200, true),
        (3, NULL, NULL, 60, true),
        (4, NULL, 1, NULL, true),
        (5, 0.2, 0, -3, false)
    ) t(id, score, label, label_delay, missed_wait)"""


@pytest.fixture
def imported(cli, file, tmp_path):
    """Imports a file, and gives the metrics of its pairs, late labels and delays by class."""

    def run(rows, fields="{}"):
        state = tmp_path / "state"
        config = file(
            f"kafka: {{bootstrap_servers: unused}}\nstate_dir: {state}\n"
            f"predictions: {{topic: pairs, fields: {fields}}}",
            "config.yaml",
        )
        result = cli("import", rows, "--config", config)
        assert result.exit_code == 0, result.output
        with Monitor(config, state_dir=state) as monitor:
            samples = [sample for family in monitor.collect() for sample in family.samples]

        def by(label, metric):
            return {s.labels[label]: s.value for s in samples if s.name == f"auc_monitor_{metric}"}

        counts = by("class", "label_delay_seconds_count")
        seconds = by("class", "label_delay_seconds_sum")
        return {
            "pairs": by("version", "pairs_total")[""],
            "late": by("outcome", "labels_total")["late"],
            "delays": {name: (count, seconds[name]) for name, count in counts.items()},
        }

    return run


@pytest.mark.parametrize("format", FORMATS)
def test_a_dump_keeps_its_delays_and_its_word_of_late_labels(table, imported, replay, format):
    dump = table(DUMP, f"dump.{format}")
    delays = {"positive": (2, 1.5 + 7200), "negative": (1, 0)}
    assert imported(dump) == {"pairs": 3, "late": 2, "delays": delays}
    counts = replay(dump)["counts"]
    assert (counts["pairs"], counts["late_labels"]) == (3, 2)


@pytest.mark.parametrize("format", FORMATS)
def test_without_the_column_no_delay_is_stated(table, imported, format):
    rows = table(f"SELECT {START} AS time, 0.5 AS score, 1 AS label", f"rows.{format}")
    assert imported(rows) == {"pairs": 1, "late": 0, "delays": {}}


@pytest.mark.parametrize("format", FORMATS)
def test_a_config_names_another_column(table, imported, format):
    rows = table(f"SELECT {START} AS time, 0.5 AS score, 1 AS label, 2 AS lag", f"rows.{format}")
    assert imported(rows, "{label_delay: lag}")["delays"] == {"positive": (1, 2)}


def test_delays_are_read_as_spreadsheets_spell_them(file, imported):
    rows = "".join(f"{START};0.5;1;{cell}\n" for cell in ("2,5", " 3 ", "NA", "", "soon", "inf"))
    shown = imported(file("time;score;label;label_delay\n" + rows))
    assert shown == {"pairs": 6, "late": 0, "delays": {"positive": (2, 2.5 + 3)}}


@pytest.mark.parametrize(
    ("format", "cell", "alerts"),
    [
        *((format, "NULL", ["label_drift"]) for format in FORMATS),
        ("csv", "'NA'", ["label_drift"]),
        ("csv", "'soon'", []),
        ("csv", "'inf'", []),
    ],
)
def test_an_empty_delay_means_that_no_label_came(table, replay, format, cell, alerts):
    """When the positives stop, labels have stopped only if the negatives were assumed."""
    delay = "5" if cell == "NULL" else "'5'"
    rows = f"""
        SELECT {START} + 60 * n AS time, (n % 5 = 0 AND n < 10000)::INT AS label,
            label + n * 37 % 101 / 50 AS score, if(label = 1, {delay}, {cell}) AS label_delay
        FROM range(20000) t(n)"""
    report = replay(table(rows, f"rows.{format}"))
    assert [alert["kind"] for alert in report["alerts"] if alert["label_drift"]] == alerts


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_the_packed_messages_of_the_flink_job_are_read(table, imported, format):
    packed = f"""SELECT *, {START} AS time FROM (VALUES
        (['a', 'b'], [0.9, 0.1]::DOUBLE[], [1, 0], [2, NULL]::DOUBLE[], false, 'm'),
        (['b', 'c'], NULL, [1, 1], [70, 80], true, 'm')
    ) t(id, score, label, label_delay, missed_wait, model)"""
    shown = imported(table(packed, f"dump.{format}"))
    assert shown == {"pairs": 2, "late": 2, "delays": {"positive": (3, 2 + 70 + 80)}}
