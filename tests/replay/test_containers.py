"""Folders, compressions, workbooks and nested values: each holds the same four rows."""

import bz2
import json
import lzma
import sys
import uuid
import zipfile

import pytest
import zstandard

ROWS = [(0.9, 1), (0.6, 0), (0.4, 1), (0.2, 0)]
CSV = "score,label\n" + "".join(f"{score},{label}\n" for score, label in ROWS)
RECORDS = [{"score": score, "label": label} for score, label in ROWS]
QUERY = f"(VALUES {str([(n, *row) for n, row in enumerate(ROWS)])[1:-1]}) t(n, p, label)"
FORMATS = ["csv", "jsonl", "parquet"]


@pytest.fixture
def reads(replay):
    def check(*words):
        report = replay(*words)
        assert report["counts"]["rejected"] == 0, report["bad_rows"]
        assert (report["windows"][0]["auc"], report["counts"]["pairs"]) == (0.75, 4)
        return report

    return check


def r_table(separator, quote='"'):
    rows = [f"{quote}{n}{quote} {s} {y}" for n, (s, y) in enumerate(ROWS, 1)]
    return "\n".join(['"score" "label"'.replace('"', quote), *rows]).replace(" ", separator)


FORMS = {
    "zstd in two frames": b"".join(zstandard.compress(p.encode()) for p in (CSV[:20], CSV[20:])),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "a JSON array": json.dumps(RECORDS),
    "an indented JSON array": json.dumps(RECORDS, indent=2),
    "a JSON array that opens on its first line": json.dumps(RECORDS).replace("},", "},\n"),
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "indented JSON with a BOM": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "indented columns": json.dumps({k: [r[k] for r in RECORDS] for k in RECORDS[0]}, indent=2),
    "write.table": r_table(" "),
    "write.table with tabs": r_table("\t"),
    "write.table with commas": r_table(","),
    "write.table without quotes": r_table(" ", ""),
    "write.table without row names": CSV.replace(",", " "),
    "a title with the columns' names": "score by label and time\n" + CSV,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form(reads, file, form):
    reads(file(FORMS[form], "rows.txt"))


def test_a_decimal_comma_is_no_row_name(complaint, file):
    assert "more or fewer cells" in complaint(file("score,label\n1,5,1\n2,5,0\n"))


def test_a_json_array_keeps_every_digit(reads, file):
    records = [record | {"id": 2**70 + n} for n, record in enumerate(RECORDS)]
    labels = "id,label\n" + "".join(f"{r['id']},{r['label']}\n" for r in records)
    reads(file(json.dumps(records, indent=1), "rows.json"), "--labels", file(labels))


def test_a_json_array_may_be_larger_than_a_message(reads, file):
    reads(file(json.dumps([record | {"pad": "x" * 2_200_000} for record in RECORDS]), "rows.json"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x04\x22\x4d\x18....", "LZ4"),
        (b"Obj\x01....", "Avro"),
        (FORMS["xz"][:-20], "cannot read"),
        (zstandard.compress(CSV.encode() * 50_000, 1)[:-5], "cannot read"),
    ],
    ids=["lz4", "avro", "half of xz", "half of zstd"],
)
def test_what_cannot_be_unpacked(complaint, file, content, cause):
    assert cause in complaint(file(content))


@pytest.fixture
def workbook(tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def write(**sheets):
        kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

        def links(kind, targets):
            each = (
                f'<Relationship Id="{t}" Type="{kinds}/{kind}" Target="{t}.xml"/>' for t in targets
            )
            return f"<Relationships>{''.join(each)}</Relationships>"

        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        with zipfile.ZipFile(path := tmp_path / "book.xlsx", "w") as book:
            book.writestr("_rels/.rels", links("officeDocument", ["xl/workbook"]))
            book.writestr("xl/_rels/workbook.xml.rels", links("worksheet", sheets))
            book.writestr(
                "xl/workbook.xml",
                f'<workbook xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>',
            )
            for name, rows in sheets.items():
                data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
                book.writestr(
                    f"xl/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
                )
        return path

    return write


def test_a_workbook(reads, replay, complaint, workbook, monkeypatch):
    book = workbook(about=[["Made in March"]], data=[["Scores"], ["Score", "Label"], *ROWS])
    assert "only 'data' was read" in reads(book)["notes"][0]
    report = replay(
        workbook(ids=[["id", "score", "label"], [7, 0.5, 1], [1.23456789012345e17, 0.5, 1]])
    )
    assert "line 3: its id" in report["bad_rows"][0]
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "auc-monitor[xlsx]" in complaint(book)


@pytest.fixture
def hive(table, tmp_path):
    def write(format):
        for folder, rows in {"city=S%C3%A3o": "n < 2", "city=Rio": "n >= 2"}.items():
            (tmp_path / "out/model=m" / folder).mkdir(parents=True)
            query = f"SELECT n AS id, p AS score, label FROM {QUERY} WHERE {rows}"
            part = table(query, f"out/model=m/{folder}/part-{uuid.uuid4()}.{format}")
            part.with_name(f".{part.name}.crc").write_text("crc")
            part.with_name(f"part-empty.{format}").touch()
        (tmp_path / "out/_SUCCESS").write_text("{}")
        return tmp_path / "out"

    return write


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("pattern", ["", "*", "**/*.{}", "*/city=*/*"])
def test_a_folder_with_partitions(reads, hive, format, pattern):
    report = reads(hive(format) / pattern.format(format), "--segment", "city")
    found = {(window["model"], window["segment"]) for window in report["windows"]}
    assert found == {("m", ""), ("m", "city=São"), ("m", "city=Rio")}


def test_a_folder_of_labels_and_its_report(reads, hive, tmp_path):
    folder = hive("parquet")
    reads(folder, "--labels", folder, "--html", tmp_path / "report.html")
    assert "out: 4 rows" in (tmp_path / "report.html").read_text()


def test_a_lone_file_takes_nothing_from_its_folders(replay, hive):
    part = max(hive("csv").glob("*/*/part-*.csv"), key=lambda part: part.stat().st_size)
    assert replay(part)["windows"][0]["model"] == "default"


def test_folders_that_cannot_be_read(complaint, hive, tmp_path):
    assert "holds no data" in complaint(tmp_path)
    assert "there is no file" in complaint(tmp_path / "*.csv")
    (hive("parquet") / "_delta_log").mkdir()
    assert "Delta" in complaint(tmp_path / "out")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("column", "path"),
    [
        ("[p, 1 - p] AS score", "score[0]"),
        ("[1 - p, p] AS score", "score"),
        ("[[1 - p, p]] AS score", "score"),
        ("[[p]] AS score", "score"),
        ("json_array(1 - p, p)::VARCHAR AS score", "score"),
        ("json_object('predictions', [{score: p}])::VARCHAR AS out", "out.predictions[0].score"),
        ("json_object('data', json_object('p', [p])::VARCHAR) AS \"out.body\"", "out.body.data.p"),
        ("to_json([{label: 'yes', score: p}, {label: 'no', score: 1 - p}]) AS out", "out"),
    ],
)
def test_paths_in_every_format(reads, table, format, column, path):
    query = f"SELECT {column}, label FROM (SELECT p::DOUBLE AS p, label FROM {QUERY})"
    reads(table(query, f"rows.{format}"), "--score", path)


def test_a_struct_of_arrays_and_a_label_in_a_batch_of_one(reads, table):
    query = f"SELECT n AS id, {{values: [1 - p, p]}} AS probability, [label] AS label FROM {QUERY}"
    reads(table(query, "rows.parquet"), "--score", "Probability.values[1]")


def test_csv_with_arrays_is_still_read_as_csv(replay, file):
    rows = ["id,score", '1.0,"[0.1, 0.9]"', "", '2,"[0.8, 0.2]"', "3", "4,tensor(0.5)"]
    report = replay(file("\n".join(rows)), "--labels", file("id,label\n1,1\n2,0", "labels.csv"))
    assert (report["windows"][0]["auc"], report["counts"]["pairs"]) == (1, 2)
    assert "line 5: it has more or fewer cells" in report["bad_rows"][0]
    assert report["bad_rows"][1].endswith("(it has 'tensor(0.5)')")


@pytest.mark.parametrize("score", ["p", "[p]"])
@pytest.mark.parametrize(
    ("stored", "written"),
    [
        ("(n * 10)::DECIMAL(38, 9)", "n * 10"),
        ("(n / 2)::DECIMAL(9, 3)", "n / 2"),
        ("unhex(md5(n::VARCHAR))", "md5(n::VARCHAR)::UUID"),
        ("encode('order-000000000' || n)", "'order-000000000' || n"),
    ],
)
def test_typed_ids_join_with_text(reads, table, score, stored, written):
    scores = table(f"SELECT {stored} AS id, {score} AS score FROM {QUERY}", "scores.parquet")
    reads(scores, "--labels", table(f"SELECT {written} AS id, label FROM {QUERY}", "labels.csv"))


@pytest.mark.parametrize("format", FORMATS)
def test_a_bad_cell_is_shown(replay, table, format):
    rows = "('0.5', '1', '1e9'), ('high', '1', '1e9'), ('0.5', 'maybe', '1e9'), ('1', '0', 'soon')"
    report = replay(table(f"FROM (VALUES {rows}) t(score, label, time)", f"rows.{format}"))
    shown = [row.rpartition(" (")[2] for row in report["bad_rows"]]
    assert shown == ["it has 'high')", "it has 'maybe')", "it has 'soon')"]
