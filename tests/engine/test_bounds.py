"""Memory, series, the size of the store and the cost of a save stay bounded."""

import random

from tests.servers.prometheus import promtool
from tests.support.batches import rows
from tests.support.oracle import pair_count_auc
from tests.support.rig import Rig, micros
from tests.support.traffic import apart, in_time_order, joined


def stored_bytes(rig):
    """Without the sample of rows, which fills up slowly."""
    rig.save()
    values = rig.store.values.items()
    return sum(len(key) + len(value) for key, value in values if b"/sample/" not in key)


def test_a_million_names_stay_under_the_caps():
    limits = {"models": 3, "versions": 2, "segment_values": 2}
    rig = Rig(limits=limits, segments=["country"], models={"listed": {}})
    rig.feed(joined(random.Random(0), 100, 0.8, step=36, model="known", version="1", country="DE"))
    now, sizes = micros(3600), []
    for start in range(0, 1_000_000, 50_000):
        names = [f"name {n}" for n in range(start, start + 50_000)]
        few, ones = names[::4], [1] * len(names)
        rig.add(rows(now, ones, ones, model=names))
        rig.add(rows(now, ones[::4], ones[::4], model="known", version=few, country=few))
        sizes.append(stored_bytes(rig))
    rig.feed(joined(random.Random(0), 100, 0.8, 3602, model="known", version="1", country="DE"))
    rig.feed(joined(random.Random(0), 100, 0.8, 3800, model="listed"))
    scrape = rig.scrape()
    assert len(scrape.select("positives")) == 5 + 2 * 3  # The others have a segment of no value.
    assert max(sizes) < sizes[0] + 60_000  # the pairs that an alert has yet to pool
    assert scrape.value("overflow_total", limit="models") == 1_000_000 - 2
    for limit in ("versions", "segment_values"):
        assert scrape.value("overflow_total", model="known", limit=limit) == 250_000 - 1
    assert rig.stream("known").pairs == 250_200
    assert rig.stream("known", version="1").pairs == 200
    assert rig.stream("listed").pairs == 100


def test_awkward_names_stay_text_in_the_metrics():
    names = ['say "hi"', "two\nlines", "back\\slash", "} 1\n# HELP x", "naïve 模型", "a\r\t\x00"]
    rig = Rig(segments=["country"])
    for name in names:
        rig.feed(joined(random.Random(0), 20, 0.8, model=name, version=name, country=name))
    scrape = rig.scrape()
    for name in names:
        assert scrape.value("pairs_total", model=name, version=name) == 20
        assert scrape.value("pairs_total", model=name, segment=f"country={name}") == 20
    promtool("check", "metrics", input=scrape.text)


def test_one_id_cannot_grow_without_end():
    rig = Rig(wait="1h")
    rig.feed([{"time": 0, "id": "same", "score": 0.5, "version": n} for n in range(1200)])
    rig.feed([{"time": 1, "id": "other", "label": 1, "model": n} for n in range(3000)])
    assert rig.scrape().value("overflow_total", limit="predictions_per_id") == 200
    rig.save()
    assert max(len(value) for key, value in rig.store.values.items() if b"ids/" in key) <= 40 * 1000


def test_a_stream_of_one_class_does_not_grow():
    rig, sizes = Rig(windows=[100]), []
    for start in range(0, 100_000, 20_000):
        rig.feed(joined(random.Random(start), 20_000, 0.8, start, positive_rate=0))
        sizes.append(stored_bytes(rig))
    assert max(sizes) < 1.2 * sizes[0]


def test_settled_data_is_deleted():
    rng = random.Random(0)
    events = apart(joined(rng, 30_000, 0.8), lambda _: rng.choice([None, -50, 5, 150, 300]))
    rig, sizes = Rig(wait=["10s", "100s"], windows=[500, "10m"]), []
    for start in range(0, len(events), 5000):
        rig.feed(events[start : start + 5000]).engine.snapshot()
        sizes.append(stored_bytes(rig))
    assert max(sizes[5:]) < 1.2 * max(sizes[:3])
    rig.feed(until=40_000).feed(until=41_000).save()
    assert not [key for key in rig.store.values if key.startswith(b"ids/")]


def test_a_save_costs_what_changed_and_not_the_window():
    def cost(window):
        rng, rig = random.Random(0), Rig(windows=[window])
        rig.feed(joined(rng, 102_400, 0.8)).engine.snapshot()
        rig.save()
        before = rig.store.written
        rig.feed(joined(rng, 50, 0.8, 102_400)).engine.snapshot()
        rig.save()
        return rig.store.written - before

    assert cost(100_000) < 1.05 * cost(1000) < 60_000


DAY = 86_400


def test_weekly_names_make_room_by_themselves():
    rng, pairs = random.Random(0), []
    for week in range(12):
        for number in range(2):
            pairs += joined(rng, 168, 0.8, week * 7 * DAY + number, 3600, model=f"{number}-{week}")
    pairs += joined(rng, 12 * 168, 0.8, 2, 3600, model="steady")
    events, config = apart(pairs, lambda pair: 60), {"wait": "2d", "limits": {"models": 6}}
    whole, cut = Rig(**config).feed(events), Rig(**config)
    for start in range(0, len(events), 500):
        cut.feed(events[start : start + 500]).restart()
    snapshot = whole.engine.snapshot()
    assert (snapshot.counts.model_overflow, snapshot.counts.models_retired) == (0, 19)
    assert {"steady", "0-11", "1-11", "0-10", "1-10"} < {model.name for model in snapshot.models}
    assert cut.engine.snapshot() == snapshot
    assert len([key for key in cut.store.values if key.startswith(b"model/")]) == 6


def test_models_in_use_never_make_room():
    rng = random.Random(0)
    pairs = [p for n in range(3) for p in joined(rng, 40, 0.8, n, DAY, model=str(n))]
    snapshot = Rig(limits={"models": 2}).feed(in_time_order(pairs)).engine.snapshot()
    assert [model.counts.predictions for model in snapshot.models] == [40, 40]
    assert snapshot.counts.model_overflow == 40


def test_daily_releases_fit_under_a_long_wait():
    rng = random.Random(0)
    pairs = [p for day in range(50) for p in joined(rng, 48, 0.8, day * DAY, 1800, version=day)]
    rig = Rig(wait="32d").feed(apart(pairs, lambda pair: 60))
    assert rig.model().counts.version_overflow == 0
    assert rig.stream(version="17").pairs > 40


def test_a_span_holds_only_so_many_pairs_and_says_so():
    pairs = joined(random.Random(0), 3000, 0.8)
    rig = Rig(windows=["1d"], limits={"window_pairs": 1000}).feed(pairs[:900])
    assert rig.scrape().value("window_cut_short") is None
    assert rig.feed(pairs[900:]).scrape().value("window_cut_short") == 1
    assert rig.figures().auc == pair_count_auc([(p["label"], p["score"]) for p in pairs[2000:]])


def test_models_share_the_shown_windows_and_a_hidden_segment_still_pages():
    rng, small = random.Random(0), joined(random.Random(1), 90, 0.85, model="small", country="DE")
    pairs = joined(rng, 90_000, 0.85, 100) + joined(rng, 30_000, 0.85, 90_100)
    for pair in pairs:
        pair["country"] = rng.choices(["DE", "FR", "BR", "NZ"], [4, 3, 2, 1])[0]
    for pair in (pair for pair in pairs[90_000:] if pair["country"] == "NZ"):
        pair["score"] = rng.random()
    rig = Rig(segments=["country"], windows=[1000], limits={"shown_windows": 3})

    def shown():
        return {(s.labels["model"], s.labels["segment"][8:]) for s in rig.scrape().select("auc")}

    rig.feed(small + pairs[:90_000])
    assert shown() == {("small", ""), ("small", "DE")} | {("default", c) for c in ("", "DE", "FR")}
    assert rig.scrape().value("hidden_slices", model="default") == 2
    rig.feed(pairs[90_000:])
    assert {country for model, country in shown() if model == "default"} == {"", "DE", "NZ"}
    assert rig.scrape().value("drift", segment="country=NZ") == 1
    last = [(p["label"], p["score"]) for p in pairs if p["country"] == "NZ"][-1000:]
    assert rig.figures(segment="country=NZ").auc == pair_count_auc(last)
