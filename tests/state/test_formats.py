"""State stored by any release opens whole."""

import json
import tarfile
from contextlib import closing, suppress
from random import Random

import pytest

from monitor.sources.kafka.positions import load_positions
from monitor.state.rocks import RocksStore
from tests.state.fixture import CUT, END, FIXTURES, POSITIONS
from tests.support.oracle import pair_count_auc
from tests.support.rig import Rig
from tests.support.scrape import Scrape
from tests.support.traffic import apart, joined

RELEASED = [1, 2]
# What an alert makes of its pairs may differ between releases; its state and its level may not.
ESTIMATES = ("detectable_drop", "usual_auc_lower", "usual_auc_upper")
STATES = ("_drift", "alert_state", "alert_transitions_total", "finding", "finding_info")


def unpacked(format, directory, name=""):
    with tarfile.open(FIXTURES / f"format-{format}{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return json.loads((directory / "story.json").read_text())


def values(scrape, but=()):
    found = (sample for sample in scrape.samples if not sample.name.endswith(but))
    found = (sample for sample in found if not sample.name.endswith("snapshot_timestamp_seconds"))
    # Those releases had no segment for rows without a value, so it starts at the upgrade.
    found = (sample for sample in found if not sample.labels.get("segment", "").endswith("(none)"))
    return {(sample.name, frozenset(sample.labels.items())): sample.value for sample in found}


@pytest.mark.parametrize("format", RELEASED)
def test_a_stored_state_shows_what_it_showed_and_counts_on(format, tmp_path):
    story = unpacked(format, tmp_path)
    then = Scrape(story["metrics"])
    assert then.total("drift", model="fraud", wait="1m", kind="auc_drop") == 1
    assert then.value("predictions_waiting", model="fraud", wait="1m") > 0

    with closing(RocksStore(tmp_path / "state")) as store:
        rig = Rig(store, **story["config"])
        assert (rig.engine.notes, load_positions(store)) == ([], POSITIONS)
        now, then = values(rig.scrape()), values(then, but=ESTIMATES)
        assert {key: now.get(key) for key in then} == pytest.approx(then)

        rig.feed([event for event in story["events"] if event["time"] >= CUT], until=END)
        unbroken = Rig(**story["config"]).feed(story["events"], until=END)
        learned = (*ESTIMATES, "baseline_auc", "dropped_auc", "drop_start_timestamp_seconds")
        learned += ("drop_cause_info", "score_psi")
        now, expected = (values(r.scrape(), (*learned, *STATES)) for r in (rig, unbroken))
        assert now == pytest.approx(expected)
        assert rig.scrape().total("drift", model="fraud", wait="1m", kind="auc_drop") == 1


@pytest.mark.parametrize("format", RELEASED)
def test_a_state_from_the_middle_of_a_hold_takes_its_backfill(format, tmp_path):
    story = unpacked(format, tmp_path, "-troubled")
    then = Scrape(story["metrics"])
    assert then.value("labels_silent", model="paused") == 1
    with closing(RocksStore(tmp_path / "state")) as store:
        rig = Rig(store, **story["config"])
        now = values(rig.scrape())
        # Format 1 held no predictions, and had another interval.
        changed = ("labels_silent", "auc_lower", "auc_upper") if format == 1 else ()
        shown = values(then, but=(*ESTIMATES, "alert_held", *changed))
        assert {key: now.get(key) for key in shown} == pytest.approx(shown)
        if format == 2:
            reasons = [rig.blind(model) for model in ("paused", "thinned", "late")]
            assert reasons == ["labels_overdue", "label_drift", "late_labels"]

        rig.feed([event for event in story["events"] if event["time"] >= CUT], until=END)
        for model in ("paused", "clicks", "backfilling"):
            waiting = then.value("predictions_waiting", model=model)
            pairs = then.total("pairs_total", model=model) + waiting + 3000 - CUT
            assert (rig.stream(model).pairs, rig.blind(model)) == (pairs, None)
            if format == 2:
                pairs = [e for e in story["events"] if e.get("model") == model and "score" in e]
                told = {e["id"]: e["label"] for e in story["events"] if "label" in e}
                expected = pair_count_auc([(told.get(e["id"], 0), e["score"]) for e in pairs])
                assert rig.figures(model=model).auc == expected
        assert not [change for change in rig.alerts if change.after == "firing"]


@pytest.mark.parametrize("pages", [1, 100])
def test_ids_that_are_now_one_keep_all_their_predictions(tmp_path, monkeypatch, pages):
    """As a UUID does that came in both cases."""
    monkeypatch.setattr("monitor.state.format_1.join._PAGES_A_STEP", pages)
    monkeypatch.setattr("monitor.state.format_1.join.folded_id", lambda id: id[-2:])
    story = unpacked(1, tmp_path)
    with closing(RocksStore(tmp_path / "state")) as store:
        scrape = Rig(store, **story["config"]).feed(until=END).scrape()
    assert scrape.value("predictions_waiting", model="fraud", wait="1m") == 0


def test_a_migration_that_is_killed_after_any_write_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.state.format_1.join._PAGES_A_STEP", 1)
    write, outcomes = RocksStore.write, []
    for allowed in range(100):
        story, written = unpacked(1, tmp_path / str(allowed)), []

        def dying(store, changes, allowed=allowed, written=written):
            if len(written) == allowed:
                raise KeyboardInterrupt
            written.append(write(store, changes))

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(RocksStore, "write", dying)
            RocksStore(tmp_path / str(allowed) / "state").close()
        with closing(RocksStore(tmp_path / str(allowed) / "state")) as store:
            rig = Rig(store, **story["config"])
            rig.feed([event for event in story["events"] if event["time"] >= CUT], until=END)
            outcomes.append(rig.engine.snapshot())
        if len(written) < allowed:
            break
    assert len(outcomes) > 5
    assert outcomes[1:] == outcomes[:-1]


def test_an_alert_that_fired_before_an_upgrade_resolves_at_the_level_it_had_learned(tmp_path):
    story = unpacked(1, tmp_path)
    learned = Scrape(story["metrics"]).total("baseline_auc", model="fraud", wait="1m")
    with closing(RocksStore(tmp_path / "state")) as store:
        rig, rng = Rig(store, **story["config"]), Random(0)
        for start, auc, state in ((END, 0.8, "firing"), (20_000, 0.9, "healthy")):
            pairs = joined(rng, 12_000, auc, start, model="fraud", version="3", country="A")
            alert = rig.feed(apart(pairs, lambda _: 5)).stream("fraud").alerts[0]
            assert (alert.state, alert.baseline) == (state, pytest.approx(learned, abs=0.015))
