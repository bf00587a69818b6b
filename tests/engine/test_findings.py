"""What the engine finds wrong in real traffic, and what it lets pass."""

import re
from random import Random

import pytest

from tests.support.rig import Rig, micros
from tests.support.traffic import apart, in_time_order, joined

HOUR, DAY = 3600, 86_400


def found(rig):
    """The names of the findings, with that of what explains each."""
    return {f.name: f.explained_by for f in rig.engine.snapshot().findings}


def fed(rig, events, step=500):
    for start in range(0, len(events), step):
        rig.feed(events[start : start + step]).engine.snapshot()
    return rig


@pytest.mark.parametrize(
    ("auc", "pairs", "config", "names"),
    [
        (0.85, 3000, {}, []),
        (0.15, 3000, {}, ["ModelInverted"]),
        (0.5, 3000, {}, ["ModelNoBetterThanRandom"]),
        (0.998, 3000, {}, ["ModelAUCSuspicious"]),
        (0.52, 60, {}, []),  # The interval is wide.
        (0.15, 20, {}, []),  # There is no band yet.
        (0.56, 3000, {"bands": {"poor": 0.52}}, []),
        (0.64, 3000, {"bands": {"poor": 0.7, "fair": 0.75}}, ["ModelNoBetterThanRandom"]),
    ],
)
def test_a_level_is_found_by_its_whole_interval_and_the_model_s_bands(auc, pairs, config, names):
    assert [*found(Rig(**config).feed(joined(Random(1), pairs, auc)))] == names


def test_an_early_look_has_no_level():
    events = apart(joined(Random(1), 3000, 0.15), lambda _: 5)
    assert found(Rig(wait=["1m", "1d"]).feed(events)) == {}


def test_a_collapse_is_one_finding_that_explains_the_others():
    rng = Random(2)
    events = joined(rng, 6000, 0.85, version="7") + joined(rng, 3000, 0.5, 6000, version="7")
    rig = fed(Rig(windows=[2000]), events)
    drop, *others = rig.engine.snapshot().findings
    assert (drop.name, drop.severity, drop.explained_by) == ("ModelAUCDropped", "critical", None)
    assert re.match(r"The AUC of default dropped from 0\.8\d\d to 0\.[45]\d\d\. ", drop.summary)
    assert drop.since == pytest.approx(micros(6000), abs=300e6)
    assert {f.name for f in others} >= {"ModelNoBetterThanRandom", "ModelSliceAUCDropped"}
    assert {f.explained_by for f in others} == {"ModelAUCDropped"}
    assert rig.restart().engine.snapshot().findings == [drop, *others]
    scrape = rig.scrape()
    assert scrape.value("finding", name="ModelAUCDropped", severity="critical", model="default")
    assert scrape.value("finding", name="ModelInverted") == 0
    assert found(fed(rig, joined(rng, 9000, 0.86, 9000, version="7"))) == {}


def test_the_advice_follows_the_cause():
    def advice(**broken):
        rng, usual = Random(3), {"country": "DE", "version": "1"}
        events = joined(rng, 9000, 0.9, **usual)
        if "country" in broken:
            events += joined(rng, 6000, 0.9, 0.5, **usual | broken)
        events += joined(rng, 3000, 0.5, 6000.5, **usual | broken)
        rig = Rig(segments=["country"]).feed(in_time_order(events))
        return rig.engine.snapshot().findings[0].advice

    assert advice(country="BR") == "Check the features of the rows with country=BR."
    assert advice(version="2") == "Roll back version 2."


def test_a_small_segment_that_is_random_is_a_warning_of_its_own():
    rng = Random(4)
    events = joined(rng, 9000, 0.9, country="DE") + joined(rng, 900, 0.5, 0.5, 10, country="LI")
    [finding] = Rig(segments=["country"]).feed(in_time_order(events)).engine.snapshot().findings
    assert (finding.name, finding.segment) == ("ModelSliceNoBetterThanRandom", "country=LI")
    assert (finding.severity, finding.explained_by) == ("warning", None)


def test_a_level_stands_through_a_label_outage():
    pairs = joined(Random(5), 9000, 0.5)
    events = apart(pairs, lambda pair: 5 if pair["time"] < 5000 else None)
    rig = fed(Rig(wait="1m"), events)
    assert rig.stream().windows[0].band == "unknown"
    assert found(rig.restart()) == {
        "ModelNoBetterThanRandom": None,
        "ModelLabelsStopped": None,
        "ModelBlind": "ModelLabelsStopped",
    }


def test_a_constant_score_is_named_before_there_is_a_psi():
    rig = Rig(wait="1d").feed([{"time": n, "id": n, "score": 0.5} for n in range(1500)])
    [finding] = rig.engine.snapshot().findings
    assert finding.summary == "The scores of default have shifted to a constant."


def test_one_class_is_no_auc_but_an_emptied_window_is_no_fault():
    positives = joined(Random(6), 1500, 0.8, positive_rate=1)
    assert found(Rig().feed(positives)) == {"ModelAUCUndefined": None}
    assert found(Rig(windows=["1h"]).feed(joined(Random(6), 1500, 0.8), until=3 * HOUR)) == {}


def test_a_feed_that_was_never_alive_is_a_dead_feed():
    rig = Rig(wait="1m").feed(apart(joined(Random(7), 1500, 0.8), lambda _: None))
    assert [name for name, by in found(rig).items() if not by] == ["ModelLabelsStopped"]
    assert "ModelBlindForHours" not in found(rig.feed(until=9 * HOUR))


def test_a_model_that_stops_is_found_for_a_day_and_then_has_no_findings():
    rig = fed(Rig(), joined(Random(8), 3000, 0.15, step=60))
    assert found(rig.feed(until=3000 * 60 + HOUR)).keys() == {
        "ModelInverted",
        "ModelPredictionsStopped",
    }
    assert found(rig.feed(until=3000 * 60 + 2 * DAY)) == {}


def test_blindness_pages_after_six_hours_whatever_the_restarts():
    events = apart(joined(Random(9), 900, 0.8, step=40, model="a"), lambda _: None)
    events += apart(joined(Random(9), 900, 0.8, 1, step=40, model="b"), lambda _: 5)
    rig, first = Rig(wait="1m"), {}
    for hour in range(10):
        rig.feed([e for e in in_time_order(events) if e["time"] // HOUR == hour]).restart()
        for name in found(rig):
            first.setdefault(name, hour)
    assert first == {"ModelBlind": 1, "ModelBlindForHours": 7}


def with_rejects(rng, count, start, share, reject=None):
    reject = reject or {"score": "oops"}
    return [
        row | reject if rng.random() < share else row for row in joined(rng, count, 0.85, start)
    ]


def test_rejects_are_found_only_while_they_are_many_and_recent():
    rng = Random(10)
    rig = fed(Rig(), with_rejects(rng, 2000, 0, 0.02), 100)
    assert found(rig) == {}
    [finding] = fed(rig, with_rejects(rng, 1000, 2000, 0.3), 100).engine.snapshot().findings
    assert re.fullmatch(r"[23]\d% of recent events are rejected, .* bad_score.", finding.summary)
    assert found(rig.restart()) == {"AUCMonitorRejects": None}
    assert found(fed(rig, with_rejects(rng, 1000, 3000, 0), 100)) == {}


def test_the_rejects_of_an_old_backlog_are_not_recent():
    rng = Random(11)
    assert (
        found(Rig().feed(with_rejects(rng, 3000, 0, 0.5) + with_rejects(rng, 2000, 3000, 0))) == {}
    )


@pytest.mark.parametrize(("labelled", "names"), [(0.5, ["AUCMonitorLabelsUnmatched"]), (1, [])])
def test_unmatched_labels_matter_only_if_predictions_lack_theirs(labelled, names):
    rng = Random(12)
    events = apart(joined(rng, 4000, 0.85), lambda _: 5 if rng.random() < labelled else None)
    events += [{"time": n + 0.5, "id": f"other-{n}", "label": 0} for n in range(4000)]
    assert [*found(fed(Rig(wait="1m"), in_time_order(events)))] == names


def test_a_limit_is_found_for_an_hour():
    rng = Random(13)
    events = [row | {"version": str(n % 5)} for n, row in enumerate(joined(rng, 500, 0.85))]
    rig = fed(Rig(limits={"versions": 3}), events)
    [finding] = rig.engine.snapshot().findings
    assert (finding.name, finding.limit, finding.model) == ("AUCMonitorAtLimit", "versions", "")
    assert finding.summary.startswith("default went past limits.versions")
    assert found(fed(rig, joined(rng, 4000, 0.85, 500, version="0"))) == {}
