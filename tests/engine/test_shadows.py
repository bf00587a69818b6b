"""A version that scores production's ids and serves nobody. Times are in seconds."""

import random

import pytest
from sklearn.metrics import roc_auc_score

from tests.support.rig import Rig, feed_in_pieces
from tests.support.traffic import in_time_order, joined

END = 100_000


def production(rng, count=6000):
    pairs = joined(rng, count, 0.8, version="prod")
    return [pair | {"id": n, "country": "AB"[n % 2]} for n, pair in enumerate(pairs)]


def shadow(rng, pairs, lead, breaks_at=4000):
    return [
        pair
        | {
            "version": "next",
            "time": pair["time"] + lead(),
            "score": rng.gauss(0, 1) if pair["time"] >= breaks_at else pair["score"] + rng.random(),
        }
        for pair in pairs
    ]


def sent(rows, apart):
    if not apart:
        return in_time_order(rows)
    labels = {
        row["id"]: {"id": row["id"], "label": row["label"], "time": row["time"] + 30}
        for row in rows
    }
    scores = [{key: row[key] for key in row if key != "label"} for row in rows]
    return in_time_order([*scores, *labels.values()])


def assert_is_of(figures, pairs):
    expected = roc_auc_score([p["label"] for p in pairs], [p["score"] for p in pairs])
    assert (figures.pairs, figures.auc) == (len(pairs), pytest.approx(expected, abs=1e-12))


def fired(rig):
    return {(c.stream.version, c.stream.segment) for c in rig.alerts if c.after == "firing"}


both_ways = pytest.mark.parametrize("apart", [True, False])


@both_ways
def test_a_broken_shadow_warns_and_leaves_the_total_and_its_segments_alone(apart):
    rng = random.Random(0)
    served = production(rng)
    copies = shadow(rng, served[500:], lambda: rng.uniform(0, 5))
    rig = Rig(wait="2m", segments=["country"]).feed(sent(served + copies, apart), END)
    assert_is_of(rig.figures(), served)
    assert_is_of(rig.figures(segment="country=A"), served[::2])
    assert_is_of(rig.figures(version="next"), copies)
    assert rig.model().waits[-1].settled.labelled == len(served)
    assert fired(rig) == {("next", "")}
    comparison = rig.stream(version="next").windows[0].comparison
    assert (comparison.champion, comparison.paired, comparison.pairs) == ("prod", True, len(copies))


@both_ways
def test_the_shadow_may_score_first_whatever_the_batches_and_restarts(apart, monkeypatch):
    monkeypatch.setattr("monitor.engine.admission.joined._LIVE_MEMORY", 700)
    rng = random.Random(1)
    served = production(rng, 3000)
    copies = shadow(rng, served[500:], lambda: rng.uniform(-0.4, 0.4))
    events = sent(served + copies, apart)
    whole = Rig(wait="2m").feed(events, END)
    pieces = feed_in_pieces(Rig(wait="2m"), events, END, rng, longest=400)
    assert pieces.engine.snapshot() == whole.engine.snapshot()
    # Joined rows begin to wait only once the first has lost such a race.
    assert whole.figures().pairs == len(served) + (not apart)


@both_ways
def test_the_config_can_name_the_older_version_as_the_shadow(apart):
    rng = random.Random(2)
    pairs = production(rng, 2000)
    served = shadow(rng, pairs[100:], lambda: 1)
    rig = Rig(wait="2m", shadow="pro*").feed(sent(pairs + served, apart), END)
    assert_is_of(rig.figures(), served)
    assert rig.stream(version="prod").windows[0].comparison.champion == "next"


@both_ways
def test_a_shadow_that_is_promoted_counts_from_its_first_id_alone(apart):
    rng = random.Random(3)
    pairs = production(rng, 3000)
    copies = shadow(rng, pairs[500:], lambda: 0.1)
    rig = Rig(wait="2m").feed(sent(pairs[:2000] + copies, apart), END)
    assert_is_of(rig.figures(), pairs[:2000] + copies[1500:])


@both_ways
def test_a_successor_that_scores_the_same_accounts_next_time_is_no_shadow(apart):
    rng, rows = random.Random(4), []
    for hour in range(8):
        for n, pair in enumerate(joined(rng, 100, 0.8, hour * 3600)):
            rows.append(pair | {"id": n, "label": n % 3 == 0, "version": "AB"[hour >= 4]})
    copies = [row | {"version": "C", "time": row["time"] + 600} for row in rows[500:]]
    rig = Rig(wait="1d", repeats="each", missing_label="negative")
    assert rig.feed(sent(rows + copies, apart), 2 * END).figures().pairs == len(rows)


@both_ways
def test_a_release_for_every_round_is_no_shadow(apart):
    rng, day, rows = random.Random(5), 86_400, []
    for month in range(6):
        for n, pair in enumerate(joined(rng, 100, 0.8, month * 30 * day)):
            rows.append(pair | {"id": n, "label": n % 3 == 0, "version": month})
    rig = Rig(wait="365d", repeats="each", missing_label="negative")
    assert rig.feed(sent(rows, apart), 600 * day).figures().pairs == len(rows)


def test_a_named_shadow_that_is_left_alone_is_no_sign_of_life():
    rng = random.Random(6)
    pairs = joined(rng, 2000, 0.8, step=100, version="old")
    pairs += joined(rng, 500, 0.8, 200_000, step=100, version="new")
    assert Rig(shadow="new").feed(pairs).blind() == "stalled"


def test_a_named_shadow_that_scores_first_keeps_no_joined_row_waiting():
    rng = random.Random(7)
    served = production(rng, 300)
    copies = shadow(rng, served[50:], lambda: -0.1)
    assert_is_of(Rig(shadow="next").feed(in_time_order(served + copies)).figures(), served)
