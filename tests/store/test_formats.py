"""State stored by any release opens whole."""

import json
import tarfile
from contextlib import closing

import pytest

from monitor.store.positions import load_positions
from monitor.store.rocks import FORMAT, RocksStore
from tests.store.fixture import CUT, END, FIXTURES, POSITIONS
from tests.support.rig import Rig
from tests.support.scrape import Scrape


def values(scrape):
    return {(s.name, frozenset(s.labels.items())): s.value for s in scrape.samples}


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_stored_state_shows_what_it_showed_and_counts_on(format, tmp_path):
    with tarfile.open(FIXTURES / f"format-{format}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    story = json.loads((tmp_path / "story.json").read_text())
    then = Scrape(story["metrics"])
    assert then.total("drift", model="fraud", wait="1m", kind="auc_drop") == 1
    assert then.value("predictions_waiting", model="fraud", wait="1m") > 0

    with closing(RocksStore(tmp_path / "state")) as store:
        rig = Rig(store, **story["config"])
        assert (rig.engine.notes, load_positions(store)) == ([], POSITIONS)
        now = values(rig.scrape())
        assert {key: now.get(key) for key in values(then)} == pytest.approx(values(then))

        rig.feed([event for event in story["events"] if event["time"] >= CUT], until=END)
        unbroken = Rig(**story["config"]).feed(story["events"], until=END)
        assert values(rig.scrape()) == pytest.approx(values(unbroken.scrape()))
