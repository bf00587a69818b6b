"""Composite ids, in every format and across them."""

import json
from itertools import product

import pytest

FORMATS = ("csv", "parquet", "jsonl")
# Each account is positive in one month, so a pairing by account alone would be wrong.
ROWS = "(SELECT a, m, (a + m) % 2 AS y FROM range(40, 50) t(a), range(1, 3) u(m))"
SCORES = f"SELECT a AS account, m::VARCHAR AS month, y / 2 AS score FROM {ROWS}"
LABELS = f"SELECT a::DOUBLE AS account, m AS month, y AS label FROM {ROWS}"


@pytest.fixture
def report(cli):
    def run(*words):
        result = cli("replay", *words, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


def pairs_and_auc(report):
    return report["counts"]["pairs"], report["windows"][0]["auc"]


@pytest.mark.parametrize(("first", "second"), [*product(FORMATS, FORMATS)])
def test_parts_agree_across_formats_and_types(table, report, first, second):
    files = table(SCORES, f"scores.{first}"), "--labels", table(LABELS, f"labels.{second}")
    assert pairs_and_auc(report(*files, "--id", "account,month")) == (20, 1)


def test_repeated_flags_and_a_config_name_the_parts_too(table, file, report):
    labels = table(f"SELECT account AS a, month AS m, label FROM ({LABELS})", "labels.csv")
    files = table(SCORES, "scores.csv"), "--labels", labels
    config = """
        predictions: {topic: scores, fields: {id: [account, month]}}
        labels: {topic: labels, fields: {id: [a, m]}}"""
    for words in (
        ("--id", "account", "--id", "month", "--labels-id", "a,m"),
        ("--id", "account,month", "--labels-id", "a", "--labels-id", "m"),
        ("--config", file(config, "config.yaml")),
    ):
        assert pairs_and_auc(report(*files, *words)) == (20, 1)


def test_a_column_may_have_a_comma_in_its_name(file, report):
    scores = file('"a,b",a,b,score\n1,0,0,0.9\n2,0,0,0.1\n', "scores.csv")
    labels = file('"a,b",a,label\n2,0,0\n1,0,1\n', "labels.csv")
    for words in (["--id", "a,b"], ["--id", "a,b", "--id", "a"]):
        assert pairs_and_auc(report(scores, "--labels", labels, *words)) == (2, 1)


@pytest.mark.parametrize("format", FORMATS)
def test_parts_do_not_run_together_and_a_row_that_lacks_one_has_no_id(table, report, format):
    rows = "(VALUES ('1', '23', 1), ('12', '3', 0), ('7', NULL, 0), (NULL, '7', 1)) t(a, b, y)"
    scores = table(f"SELECT a, b, y AS score FROM {rows}", f"scores.{format}")
    labels = table(f"SELECT a, b, y AS label FROM {rows}", f"labels.{format}")
    found = report(scores, "--labels", labels, "--id", "a,b")
    assert pairs_and_auc(found) == (2, 1)
    assert found["counts"]["rejected_by_reason"] == {"bad_id": 4}


def test_a_rounded_part_and_a_row_of_totals_are_bad_rows(file, report):
    rows = "a,b,score,label\n1,1,0.9,1\n2,,0.1,0\n3,1.23457E+17,0.5,1\nTotal,,1.5,1\n"
    found = report(file(rows), "--id", "a,b")
    assert pairs_and_auc(found) == (2, 1)
    assert found["counts"]["rejected_by_reason"] == {"bad_id": 1, "not_an_event": 1}


def test_parts_in_another_order_are_shown(table, report):
    files = table(SCORES, "scores.csv"), "--labels", table(LABELS, "labels.jsonl")
    notes = report(*files, "--id", "account,month", "--labels-id", "month,account")["notes"]
    assert "begin with ('40', '1') and ('1', '40')" in " ".join(notes)


def test_a_missing_part_and_unequal_numbers_of_parts_are_named(table, complaint):
    files = table(SCORES, "scores.csv"), "--labels", table(LABELS, "labels.csv")
    assert "no column 'week'" in complaint(*files, "--id", "account,week")
    assert "same number of parts" in complaint(
        *files, "--id", "account,month", "--labels-id", "account"
    )


@pytest.mark.parametrize("format", FORMATS)
def test_versions_of_joined_rows_are_compared_on_the_ids_that_they_share(table, report, format):
    rows = """
        SELECT n // 10 AS a, n % 10 AS b, n % 2 AS label, sin(n * v) AS score, v AS version
        FROM range(500) t(n), range(1, 3) u(v) ORDER BY n, v"""
    windows = report(table(rows, f"rows.{format}"), "--id", "a,b")["windows"]
    assert windows[-1]["canary"]["paired"]


@pytest.mark.parametrize("order", ["n, v", "v, n", "n, hash(n, v) * (n > 0)::INT, v"])
def test_a_joined_file_counts_each_id_by_the_version_that_served_it(table, report, order):
    rows = f"""
        SELECT n AS id, n % 2 AS label, if(v = 1, n % 2, 0) + sin(n) / 3 AS score, v AS version
        FROM range(500) t(n), range(1, 3) u(v) ORDER BY {order}"""
    path = table(rows, "rows.csv")
    assert pairs_and_auc(found := report(path)) == (500, 1)
    assert "500 of the 500 pairs of model 'default', version '2' are a shadow's" in str(
        found["notes"]
    )
    assert "is named 3" in str(report(path, "--shadow", "3")["notes"])
    assert pairs_and_auc(report(path, "--shadow", "1")) == (500, pytest.approx(0.5, abs=0.02))


@pytest.mark.parametrize("teams", [("fraud", "churn"), ("team1", "team2")])
def test_files_of_labels_that_clash_leave_no_band_and_no_baseline(table, report, teams):
    rows = "SELECT n AS id, hash(n, '{}') % 3 = 0 AS label FROM range(2000) t(n)"
    ours, theirs = (table(rows.format(team), f"{team}.csv") for team in teams)
    scores = table(f"SELECT id, label::INT + sin(id) AS score FROM '{ours}'", "scores.csv")
    found = report(scores, "--labels", ours, "--labels", theirs)
    assert [each["reason"] for each in found["blind"]] == ["clashing_sources"]
    assert (found["windows"][0]["band"], found["baselines"]) == ("unknown", [])
