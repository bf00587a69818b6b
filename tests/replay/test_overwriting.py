"""A report is never written over a file that it was made from."""

import pytest

from monitor import backtest

ROWS = "score,label\n0.9,1\n0.1,0\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scored").mkdir()
    (tmp_path / "scored" / "part.csv").write_text(ROWS)
    (tmp_path / "config.yaml").write_text("windows: [10]")
    (tmp_path / "link.html").symlink_to(tmp_path / "scored" / "part.csv")
    (tmp_path / "hard.html").hardlink_to(tmp_path / "scored" / "part.csv")
    return tmp_path


@pytest.mark.parametrize("given", ["scored", "scored/*.csv"])
@pytest.mark.parametrize("target", ["config.yaml", "scored/part.csv", "link.html", "hard.html"])
def test_an_input_is_spared(complaint, folder, given, target):
    config, page = folder / "config.yaml", folder / target
    before = page.read_text()
    assert "would overwrite" in complaint(folder / given, "--config", config, "--html", page)
    with pytest.raises(ValueError, match="would overwrite"):
        backtest(folder / "scored", config=config).save_html(page)
    assert page.read_text() == before


def test_an_input_is_spared_after_a_change_of_directory(folder, monkeypatch):
    monkeypatch.chdir(folder)
    report = backtest("scored/part.csv")
    monkeypatch.chdir(folder / "scored")
    with pytest.raises(ValueError, match="would overwrite"):
        report.save_html("part.csv")


def test_an_earlier_report_is_replaced(replay, folder):
    (page := folder / "report.html").write_text("old")
    replay(folder / "scored", "--html", page)
    assert "<html" in page.read_text()
