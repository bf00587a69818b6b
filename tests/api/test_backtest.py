import inspect
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from monitor import auc, backtest
from monitor.commands.cli.replay import replay_command
from tests.servers.process import ROOT

FORMS = {
    "pandas": lambda frame: frame,
    "pandas with an index": lambda frame: frame.set_index("time"),
    "pandas on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow stream": lambda frame: pa.Table.from_pandas(frame).to_reader(500),
    "arrays": lambda frame: {name: frame[name].to_numpy() for name in frame},
    "lists": lambda frame: frame.to_dict("list"),
    "series": lambda frame: dict(frame.items()),
    "several": lambda frame: [frame[::2], pl.from_pandas(frame[1::2])],
}
PAIRS = {"score": [0.1, 0.4, 0.35, 0.8], "label": [0, 0, 1, 1]}


def area(report):
    return report.to_dict()["windows"][0]["auc"]


@pytest.fixture(scope="module")
def files(log, tmp_path_factory):
    paths = [tmp_path_factory.mktemp("log") / name for name in ("p.parquet", "l.parquet")]
    for frame, path in zip(log, paths, strict=True):
        frame.to_parquet(path)
    return paths


@pytest.mark.parametrize("form", ["paths", *FORMS])
def test_every_form_gives_what_replay_prints(form, log, files, replay):
    tables = files if form == "paths" else map(FORMS[form], log)
    report = backtest(
        *tables, wait=timedelta(hours=1), segment=["country"], weight="w", group="user", by="day"
    )
    flags = "--wait 1h --segment country --weight w --group user --by day"
    expected = replay(files[0], "--labels", files[1], *flags.split())
    assert expected["windows"][0]["positives"] > 800
    assert report.to_dict() == expected


def test_the_other_keywords_are_the_flags(log, files, replay):
    report = backtest(
        *log,
        config={"alerts": {"tolerance": 0.05}},
        window=[500, timedelta(hours=12)],
        until=datetime(2026, 3, 2, 12),
        wait=["30m", "1h"],
        missing_label="negative",
        baseline=0.9,
        threshold=np.float32(0.75),
    )
    config = files[0].with_name("config.yaml")
    config.write_text("alerts: {tolerance: 0.05}")
    flags = """--window 500 --window 12h --until 2026-03-02T12:00 --wait 30m --wait 1h
        --missing-label negative --baseline 0.9 --threshold 0.75"""
    expected = replay(files[0], "--labels", files[1], "--config", config, *flags.split())
    assert report.to_dict() == expected


def test_every_flag_has_its_keyword():
    flags = {option.opts[0].lstrip("-").replace("-", "_") for option in replay_command.params}
    assert flags - {"files", "json", "html"} == {*inspect.signature(backtest).parameters} - {
        "predictions",
        "charts",
    }


def test_a_matrix_of_scores_is_one_for_each_class():
    rng = np.random.default_rng(0)
    scores, labels = rng.dirichlet([1, 1, 1], 200), rng.integers(0, 3, 200)
    by_name = dict(zip("abc", scores.T, strict=True))
    for report in (
        backtest({"score": scores, "label": labels[:, None]}, classes=np.arange(3)),
        backtest(by_name | {"label": labels}, classes=[0, 1, 2], score=[*"abc"]),
    ):
        assert report.to_dict()["windows"][0]["class_auc"]["2"] == auc(labels == 2, scores[:, 2])


def test_the_odd_columns_of_pandas():
    frame = pd.DataFrame(PAIRS | {"Score": 0.5, 7: "seven"})
    frame["month"] = pd.period_range("2026-01", periods=4, freq="M")
    frame["band"] = pd.cut([1, 1, 1, 9], [0, 5, 10])
    before = frame.copy()
    report = backtest(frame[["Score", *frame.columns.drop("Score")]], segment="band")
    assert area(report) == 0.75
    assert report.to_dict()["windows"][1]["segment"] == "band=(0, 5]"
    assert area(backtest(frame)) == 0.75
    pd.testing.assert_frame_equal(frame, before)


def test_long_ids_with_gaps_keep_their_digits():
    ids = pd.Series([2**60, 2**60 + 1, None], dtype="Int64")
    predictions = {"id": ids, "score": [0.2, 0.9, 0.5]}
    assert area(backtest(predictions, {"id": [2**60 + 1, 2**60], "label": [True, False]})) == 1


def test_a_late_fraction_in_a_list_is_not_rounded():
    scores = [0] * 5001 + [0.25] + [0] * 4998
    assert area(backtest({"score": scores, "label": [int(s > 0) for s in scores]})) == 1


def test_bad_rows_are_named_by_their_positions():
    report = backtest({"score": [0.1, None, 0.9, 0.5], "label": [0, 1, 1, 7]})
    assert "the table of predictions, position 1: its score is missing" in repr(report)
    assert "see positive=, negative= and classes=" in repr(report)


@pytest.mark.parametrize(
    ("rows", "keywords", "error", "words"),
    [
        (PAIRS, {"score": "--id"}, ValueError, "no column '--id'.* right one with score=$"),
        (PAIRS, {"by": "day"}, ValueError, "^by= needs times; name their column with time="),
        (PAIRS, {"by": "year"}, ValueError, "by must be one of day"),
        (PAIRS, {"wait": "soon"}, ValueError, "wait: 'soon' is not a span"),
        (PAIRS, {"baseline": 2}, ValueError, "baseline: Expected `float` <= 1"),
        (PAIRS, {"until": "never"}, ValueError, "until must be"),
        (PAIRS, {"config": {"wiat": "1h"}}, ValueError, "^unknown key `wiat`"),
        (PAIRS | {"label": [0]}, {}, ValueError, "'score' has 4, 'label' has 1"),
        (PAIRS | {"label": 1}, {}, ValueError, "'label' of the table of predictions must be an"),
        ({"score": [], "label": []}, {}, ValueError, "no usable row"),
        (np.ones(3), {}, TypeError, "predictions must be a path, .* not ndarray"),
        ("nowhere.csv", {}, FileNotFoundError, "nowhere.csv"),
    ],
)
def test_errors_are_in_the_terms_of_python(rows, keywords, error, words):
    with pytest.raises(error, match=words):
        backtest(rows, **keywords)


def test_the_page_is_saved_but_never_over_its_input(files, tmp_path):
    report = backtest(*files)
    report.save_html(tmp_path / "report.html")
    assert "p.parquet" in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="would overwrite"):
        report.save_html(files[1])


def test_without_charts_the_figures_are_the_same_and_there_is_no_page(files, tmp_path):
    report = backtest(*files, wait="1h", charts=False)
    assert report.to_dict() == backtest(*files, wait="1h").to_dict()
    assert report._repr_html_() is None
    with pytest.raises(ValueError, match="charts=False"):
        report.save_html(tmp_path / "report.html")


def test_nothing_is_imported_that_is_not_needed():
    program = """if True:
        import sys

        class Absent:
            def find_spec(self, name, *rest):
                if name in ("pandas", "pyarrow", "river"):
                    raise ModuleNotFoundError(name, name=name)

        sys.meta_path.insert(0, Absent())
        from monitor import SlidingAUC
        assert not {"duckdb", "msgspec", "monitor.engine"} & {*sys.modules}

        from monitor import backtest
        pairs = {"score": [0.1, 0.9], "label": ["0", "1"]}
        assert backtest(pairs).to_dict()["windows"][0]["auc"] == 1
        assert "polars" not in sys.modules
        import polars
        assert backtest(polars.DataFrame(pairs)).to_dict()["windows"][0]["auc"] == 1
    """
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
