"""Missing labels must not turn into negatives, or into an alert."""

import random

import pytest

from tests.support.oracle import count_by_the_rule, pair_count_auc
from tests.support.rig import Rig
from tests.support.traffic import apart, joined

HOUR, DAY = 3600, 86_400


def settled(rig):
    return rig.model().waits[-1].settled


@pytest.mark.parametrize("missing", ["ignore", "negative"])
def test_predictions_whose_labels_were_due_in_a_gap_are_left_out(missing):
    pairs = joined(random.Random(0), 1000, 0.8)
    events = apart(pairs, lambda pair: None if 400 <= pair["time"] + 5 < 500 else 5)
    rig = Rig(wait="30s", missing_label=missing).feed([e for e in events if e["time"] < 400], 400)
    rig.gap(until=500).restart()
    assert rig.scrape().value("gaps_total", feed="labels") == 1
    rig.feed([e for e in events if e["time"] >= 400], until=2000)
    # Under `negative`, so are the few that were held until the labels had plainly come back.
    first, last = (395, 495) if missing == "ignore" else (394, 503)
    kept = [(p["label"], p["score"]) for p in pairs if not first <= p["time"] <= last]
    assert (settled(rig).in_gap, settled(rig).labelled) == (1000 - len(kept), len(kept))
    assert rig.figures().auc == pair_count_auc(kept)
    assert rig.scrape().value("gap_end_timestamp_seconds") is None


def test_a_silent_click_feed_does_not_become_negatives():
    pairs = joined(random.Random(0), 20_000, 0.8, positive_rate=0.2)
    events = apart(pairs, lambda p: 10 if p["label"] and not 8000 <= p["time"] < 14_000 else None)
    rig = Rig(wait="10m", missing_label="negative", windows=[20_000])
    rig.feed([e for e in events if e["time"] < 10_000]).restart()
    assert rig.model().labels_silent
    rig.feed([e for e in events if e["time"] >= 10_000], until=30_000)
    assert not rig.model().labels_silent
    assert settled(rig).in_gap == pytest.approx(6000, abs=50)
    outside = [p for p in pairs if not 8000 <= p["time"] < 14_000]
    positive_rate = sum(p["label"] for p in outside) / len(outside)
    assert rig.figures().positives / rig.figures().pairs == pytest.approx(positive_rate, abs=0.002)


def test_a_dead_feed_holds_the_predictions_that_have_only_quick_labels():
    """After the feed dies, the only pairs left are those labelled at once: a skewed sample."""
    pairs, dies = joined(random.Random(0), 40_000, 0.86), 36_000

    def delay(pair):
        seconds = 1 if (pair["score"] > 0.7) != pair["label"] else 3000
        return seconds if pair["time"] + seconds < dies else None

    rig = Rig(wait="1h", windows=[300]).feed(apart(pairs, delay))
    assert rig.figures().auc > 0.8
    assert (rig.stream().alerts[0].held, rig.stream().windows[0].band) == (True, "unknown")
    assert [change.after for change in rig.alerts] == ["healthy"]


@pytest.mark.parametrize("first_hour", [0, 12, 23])
@pytest.mark.parametrize(("wait", "load_days"), [(2, range(7)), (5, range(5)), (32, [0])])
def test_nightly_weekday_and_weekly_loads_are_no_outage(first_hour, wait, load_days):
    rng = random.Random(0)

    def delay(pair):
        day = pair["time"] // DAY + 1
        while day % 7 not in load_days:
            day += 1
        return day * DAY + rng.uniform(0, 600) - pair["time"] if pair["label"] else None

    events = apart(joined(rng, 7000, 0.8, first_hour * HOUR, step=600), delay)
    rig = Rig(wait=f"{wait}d", missing_label="negative")
    for day in range(48):
        rig.feed([e for e in events if e["time"] // DAY == day], until=(day + 1) * DAY)
        assert not rig.model().labels_silent
    expected = count_by_the_rule(events, 48 * DAY, wait * DAY, missing=0)
    assert (settled(rig).in_gap, rig.figures().pairs) == (0, len(expected))


def test_a_nightly_feed_that_stops_is_an_outage():
    pairs = joined(random.Random(0), 4000, 0.8, step=600)
    events = apart(pairs, lambda p: DAY - p["time"] % DAY if p["time"] < 15 * DAY else None)
    rig = Rig(wait="7d", missing_label="negative").feed(events)
    assert rig.model().labels_silent
    assert (rig.blind(), settled(rig).assumed_negative) == ("labels_overdue", 0)
    assert settled(rig.feed(until=40 * DAY)).assumed_negative == 0 < settled(rig).in_gap


def test_batch_scoring_with_quiet_days_is_no_outage():
    rng = random.Random(0)
    pairs = [p for day in range(10) for p in joined(rng, 500, 0.8, day * DAY, step=0.01)]
    events = apart(pairs, lambda p: rng.uniform(60, 3000) if p["label"] else None)
    rig = Rig(wait="1h", missing_label="negative").feed(events, until=20 * DAY)
    assert (settled(rig).in_gap, rig.figures().pairs) == (0, 5000)


def test_a_weekly_batch_has_its_usual_gap_from_its_second_run():
    rng = random.Random(0)
    rig = Rig().feed(joined(rng, 50, 0.8) + joined(rng, 50, 0.8, 7 * DAY))
    assert rig.scrape().value("usual_prediction_gap_seconds") == 7 * DAY - 49


def test_labels_in_office_hours_are_no_outage_at_weekends():
    def delay(pair):
        time = pair["time"] + 60
        while not (time // DAY % 7 < 5 and 8 <= time % DAY // HOUR < 20):
            time += HOUR - time % HOUR
        return time - pair["time"]

    events = apart(joined(random.Random(0), 5000, 0.8, step=600), delay)
    rig = Rig(wait="7d", missing_label="negative").feed(events, until=50 * DAY)
    assert settled(rig).labelled == 5000
