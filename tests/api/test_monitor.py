import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from prometheus_client import CollectorRegistry, generate_latest

from monitor import Monitor, backtest
from tests.servers.process import ROOT

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
END = np.datetime64("2026-03-04")
SETTINGS = {"wait": "1h", "predictions": {"fields": {"weight": "w", "group": "user"}}}
FORMS = {
    "pandas": lambda frame: frame.set_index("time"),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "arrays": lambda frame: {name: frame[name].to_numpy() for name in frame},
    "series": lambda frame: dict(frame.items()),
    "records": lambda frame: frame.to_dict("records"),
}


def pieces(log, hours):
    step = np.timedelta64(hours, "h")
    for end in np.arange(np.datetime64("2026-03-01") + step, END + step, step):
        yield [frame[(end - step <= frame.time) & (frame.time < end)] for frame in log], end


def figures(window):
    return [window[key] for key in ("auc", "gauc", "positives", "negatives")]


def total(monitor):
    return monitor.status()["models"][0]["detail"]["windows"][0]


@pytest.fixture(scope="module")
def expected(log):
    report = backtest(*log, wait="1h", weight="w", group="user", until=END)
    return figures(report.to_dict()["windows"][0])


@pytest.mark.parametrize(("form", "hours"), [*((form, 24) for form in FORMS), ("pandas", 1)])
def test_it_counts_as_a_backtest_does(log, expected, form, hours):
    with Monitor(**SETTINGS) as monitor:
        for frames, end in pieces(log, hours):
            monitor.add(*map(FORMS[form], frames), time=end)
    assert figures(total(monitor)) == pytest.approx(expected, abs=1e-12)


def test_without_a_time_the_clock_follows_the_rows(log, expected):
    with Monitor(SETTINGS) as monitor:
        for frames, _ in pieces(log, 6):
            monitor.add(*frames)
        monitor.add()
    assert figures(total(monitor)) == pytest.approx(expected, abs=1e-12)


def test_a_state_dir_outlasts_the_monitor(log, expected, tmp_path):
    for frames, end in pieces(log, 24):
        with Monitor(SETTINGS, state_dir=tmp_path / "state") as monitor:
            monitor.add(*frames, time=end)
    assert figures(total(monitor)) == pytest.approx(expected, abs=1e-12)
    with pytest.raises(ValueError, match="closed"):
        monitor.add()


def test_joined_rows_count_at_once_and_are_scraped():
    registry = CollectorRegistry(auto_describe=True)
    with Monitor(predictions={"fields": {"score": "out.p"}}) as monitor:
        registry.register(monitor)
        monitor.add({"out": {"p": np.float64(0.9)}, "label": np.True_, "version": pd.NA})
        monitor.add([{"out": {"p": np.float32(0.1)}, "label": np.int64(0)}])
        lines = generate_latest(registry).decode().splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("auc_monitor_auc{")] == ["1.0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_a_frame_may_be_empty_or_have_zones_and_missing_cells(backend):
    times = pd.date_range("2026-03-01 13:00:00.000000001", periods=3, tz="Europe/Paris", freq="s")
    frame = pd.DataFrame({"id": [1, 2, 3], "time": times, "score": [0.9, 0.2, 0.5]})
    frame["version"], frame["paid"] = [7, 7, None], [times[0], pd.NaT, pd.NaT]
    with Monitor(wait="5m") as monitor:
        monitor.add(pd.DataFrame())
        monitor.add(frame.convert_dtypes(dtype_backend=backend))
        labels = {"id": [1, 2, 3], "label": [1, 0, 1]}
        monitor.add(labels=labels, time=NOON + timedelta(minutes=1))
        monitor.add(time=NOON + timedelta(minutes=6))
    [model] = monitor.status()["models"]
    assert (model["auc"], monitor.status()["pipeline"]["rejected"]) == (1.0, [])


def test_long_ids_stay_whole_in_a_category_with_a_missing_one():
    ids = [2**60 + 1, 2**60 + 2]
    frame = pd.DataFrame({"id": pd.Categorical([*ids, None]), "score": [0.9, 0.2, 0.5]})
    with Monitor(wait="5m") as monitor, pytest.warns(UserWarning, match="left out"):
        monitor.add(frame, {"id": ids, "label": [1, 0]}, time=NOON)
        monitor.add(time=NOON + timedelta(minutes=6))
    assert monitor.status()["models"][0]["auc"] == 1.0


def test_it_can_be_scraped_while_it_counts(log, expected):
    with Monitor(SETTINGS) as monitor, ThreadPoolExecutor(1) as scraper:
        scrapes = []
        for frames, end in pieces(log, 6):
            scrapes.append(scraper.submit(monitor.collect))
            monitor.add(*frames, time=end)
        assert all(scrape.result() for scrape in scrapes)
    assert figures(total(monitor)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("lateness", "positives"), [("auto", 0), (timedelta(minutes=2), 1)])
def test_lateness_keeps_a_prediction_open(lateness, positives):
    with Monitor(wait="5m", lateness=lateness) as monitor:
        monitor.add({"id": 1, "score": 0.9}, time=NOON)
        monitor.add(time=NOON + timedelta(minutes=6))
        label = {"id": 1, "label": 1, "time": NOON + timedelta(minutes=4)}
        monitor.add(labels=label, time=NOON + timedelta(minutes=9))
    assert total(monitor)["positives"] == positives


def test_a_row_from_the_future_does_not_move_the_clock():
    with Monitor(wait="5m") as monitor:
        monitor.add({"id": [1, 2], "score": 0.5, "time": [NOON, NOON.replace(year=2999)]})
    pipeline = monitor.status()["pipeline"]
    assert (pipeline["clock"], pipeline["restamped_future"]) == (NOON.timestamp(), 1)


def test_a_drop_fires_and_is_logged(caplog):
    rng = np.random.default_rng(0)
    with Monitor(alerts={"baseline": 0.9}) as monitor, caplog.at_level(logging.WARNING):
        for hour in range(20):
            rows = {"score": rng.random(500), "label": rng.integers(0, 2, 500)}
            times = [NOON + timedelta(hours=hour, seconds=7 * n) for n in range(500)]
            monitor.add(rows | {"time": times})
    assert monitor.status()["models"][0]["alert"] == "firing"
    assert "Firing: auc_drop" in caplog.text


def test_a_bad_row_is_counted_with_a_warning():
    with Monitor() as monitor, pytest.warns(UserWarning, match="its score is missing"):
        monitor.add({"score": [0.5, None], "label": [1, 0]})
    [rejected] = monitor.status()["pipeline"]["rejected"]
    assert (rejected["reason"], rejected["count"]) == ("bad_score", 1)


@pytest.mark.parametrize("name", ["clicks", "debezium", "fraud", "minimal", "multiclass"])
def test_the_configs_of_run_are_taken(name, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "unused")
    with Monitor(ROOT / "config" / f"{name}.yaml") as monitor:
        assert monitor.status()["models"] == []


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Monitor(wiat="1h"), ValueError, "unknown key `wiat`"),
        (lambda: Monitor(wait=5), ValueError, "wait: '5' is not a span"),
        (lambda: Monitor().add(labels=[]), ValueError, "need a wait"),
        (lambda: Monitor().add(time="noon"), ValueError, "time must be"),
        (lambda: Monitor().add("rows.csv"), TypeError, "predictions must be a list of dicts"),
        (lambda: Monitor().add({"id": [1], "score": []}), ValueError, "differ in length"),
    ],
)
def test_errors_name_the_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
