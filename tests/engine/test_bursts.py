"""A monthly job writes 20,000 rows at once, in whatever order its query gave."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.engine.admission.bursts import starts_with_burst
from monitor.engine.batch import Batch
from monitor.state.scratch import scratch_engine
from monitor.timespan import DAY, MINUTE
from tests.support.batches import rows
from tests.support.rig import Rig, micros

ROWS = 20_000
ORDERS = {
    "score": lambda score, age: score.argsort(),
    "falling score": lambda score, age: (-score).argsort(),
    "age": lambda score, age: age.argsort(),
    "chance": lambda score, age: np.arange(ROWS),
}


def month(number, order, lasts, signal=1.0, waits=False):
    """The model is far better on old accounts than on young ones."""
    rng = np.random.default_rng(number)
    age, labels = rng.random(ROWS), rng.random(ROWS) < 0.1
    scores = rng.normal(labels * signal * (0.5 + 3 * age))
    places = ORDERS[order](scores, age)
    labels, scores, ids = labels[places], scores[places], places + number * ROWS
    times = micros(0) + number * 30 * DAY + np.arange(ROWS) * lasts // ROWS
    batch = rows(times, scores, None if waits else labels, ids)
    if waits:
        batch = Batch.concat([batch, rows(times + DAY, labels=labels, ids=ids)])
    return batch, roc_auc_score(labels, scores)


def drops(changes):
    firing = (c for c in changes if c.kind == "auc_drop" and c.after == "firing")
    return [(change.time - micros(0)) // (30 * DAY) for change in firing]


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("lasts", [0, 10 * MINUTE])
@pytest.mark.parametrize("order", ["score", "falling score", "age"])
def test_the_window_is_fair_and_the_page_comes_in_the_month_of_the_drop(order, lasts, waits):
    rig = Rig(wait="2d") if waits else Rig()
    for number in range(7):
        batch, auc = month(number, order, lasts, 0.7 if number == 6 else 1, waits)
        for start in range(0, len(batch), 7000):
            rig.add(batch[start : start + 7000]).restart()
        rig.feed(until=(30 * number + 3) * 86_400)
        if number or order != "age":  # nothing shows that the first is no steady stream
            assert rig.figures().auc == pytest.approx(auc, abs=0.015)
        if number == 5:
            assert rig.stream().alerts[0].baseline == pytest.approx(auc, abs=0.012)
            assert rig.stream().pairs == 6 * ROWS
    assert [number for number in drops(rig.alerts) if number] == [6]
    assert not [c for c in rig.score_alerts if c.after == "firing" and c.time > micros(86_400)]


def test_where_the_source_can_look_ahead_no_order_changes_any_figure():
    def replayed(order):
        batch = Batch.concat([month(number, order, 10 * MINUTE)[0] for number in range(3)])
        settings = Rig(alerts={"baseline": 0.88}).settings
        with scratch_engine(
            replace(settings, starts_with_burst=starts_with_burst(batch.time))
        ) as engine:
            engine.add(batch)
            assert not engine.settle()
            engine.flush()
            return engine.snapshot(), engine.take_alert_changes()

    first, *others = map(replayed, ORDERS)
    assert others == [first] * 3
    assert first[0].streams[0].pairs == 3 * ROWS
    assert {change.after for change in first[1]} == {"healthy"}


def test_a_first_burst_that_is_counted_again_ends_the_same_however_it_is_cut():
    batch = Batch.concat([month(number, "score", 10 * MINUTE)[0] for number in range(2)])
    whole, pieces = Rig().add(batch[:25_000]), Rig()
    for start in range(0, 25_000, 5000):
        pieces.add(batch[start : start + 5000])
    assert whole.model().score_views[0].estimated_auc == pytest.approx(0.88, abs=0.03)
    assert pieces.engine.snapshot() == whole.engine.snapshot()


@pytest.mark.parametrize("nightly", [False, True])
def test_steady_traffic_keeps_its_order_and_is_not_held(nightly):
    rng, rig = np.random.default_rng(0), Rig(windows=[500])
    for part in range(9):
        labels = rng.random(2000) < 0.3
        scores, start = rng.normal(labels), part * 2000 + (part // 3) * nightly * 50_000
        rig.add(rows(micros(start) + np.arange(2000) * 10**6, scores[:], labels)[:1200])
        assert rig.figures().auc == pytest.approx(roc_auc_score(labels[700:1200], scores[700:1200]))
        rig.add(rows(micros(start) + np.arange(2000) * 10**6, scores[:], labels)[1200:])


def test_steady_traffic_after_one_batch_is_held_for_half_an_hour_at_most():
    rng = np.random.default_rng(0)
    labels = rng.random(4000) < 0.3
    scores = rng.normal(labels)
    steady = rows(micros(3600) + np.arange(2000) * 10**6, scores[2000:], labels[2000:])
    rig = Rig(windows=[500]).add(rows(micros(0), scores[:2000], labels[:2000])).add(steady[:1700])
    assert (rig.stream().pairs, rig.model().waits[0].in_burst) == (2000, 1700)
    assert rig.add(steady[1700:]).figures().auc == pytest.approx(
        roc_auc_score(labels[-500:], scores[-500:])
    )
