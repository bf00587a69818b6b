import math
import random

import pytest
from sklearn.metrics import roc_auc_score

from monitor import SlidingAUC
from tests.support.rig import Rig
from tests.support.traffic import apart, in_time_order, joined


def comparison(rig):
    return rig.stream(version="new").windows[0].comparison


@pytest.mark.parametrize(
    ("file", "label", "positive", "new", "old", "z"),
    [
        ("asah.csv", "outcome", "Poor", "wfns", "s100b", 2.20898359144091),
        ("rocr_hiv.csv", "label", "1", "svm", "nn", 7.078515659674535),
    ],
)
def test_shadow_traffic_gives_procs_paired_z(public_rows, file, label, positive, new, old, z):
    rows = public_rows(file)
    events = [{"time": 0, "id": r["id"], "score": r[old], "version": "old"} for r in rows]
    events += [{"time": 1, "id": r["id"], "score": r[new], "version": "new"} for r in rows[::-1]]
    events += [{"time": 2, "id": r["id"], "label": r[label] == positive} for r in rows]
    found = comparison(Rig(wait="1m").feed(events, until=100))
    assert (found.champion, found.paired, found.pairs) == ("old", True, len(rows))
    assert found.z == pytest.approx(z, rel=1e-12)


def test_split_traffic_is_compared_over_the_span_that_both_windows_cover():
    rng = random.Random(0)
    old = joined(rng, 3000, 0.85, version="old")
    new = joined(rng, 200, 0.6, 0.5, 10, version="new") + joined(
        rng, 90, 0.85, 2000.5, 10, version="new"
    )
    rig = Rig(wait="1m", windows=[1000]).feed(apart(in_time_order(old + new), lambda _: 1), 4000)
    sides = [[p for p in pairs if 2000 <= p["time"] <= 2890.5] for pairs in (new, old)]
    areas, errors = [], []
    for side in sides:
        labels, scores, window = (
            [p["label"] for p in side],
            [p["score"] for p in side],
            SlidingAUC(),
        )
        window.update_many(labels, scores)
        areas.append(roc_auc_score(labels, scores))
        errors.append(window.stderr())
    found = comparison(rig)
    assert (found.paired, found.pairs, found.champion_pairs) == (False, 90, 891)
    assert found.difference == pytest.approx(areas[0] - areas[1], abs=1e-12)
    assert found.stderr == pytest.approx(math.hypot(*errors))
    scrape = rig.scrape()
    assert scrape.value("canary_auc_difference_lower", version="new", champion="old") == found.lower
    assert found.lower < 0 < found.upper


def test_a_shadow_on_a_tenth_of_the_traffic_is_still_paired():
    old = [p | {"id": p["time"]} for p in joined(random.Random(0), 5000, 0.85, version="old")]
    new = [p | {"version": "new", "score": 2 * p["score"]} for p in old[::10]]
    found = comparison(Rig(windows=[1000]).feed(in_time_order(old + new)))
    assert (found.paired, found.pairs, found.difference, found.z) == (True, 100, 0, None)


def test_too_few_pairs_give_no_comparison():
    rng = random.Random(0)
    pairs = joined(rng, 500, 0.8, version="old") + joined(rng, 15, 0.8, 100, version="new")
    assert comparison(Rig().feed(in_time_order(pairs))) is None
