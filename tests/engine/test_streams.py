import random

from tests.support.rig import Rig, feed_in_pieces
from tests.support.traffic import apart, joined


def test_a_version_retires_after_an_hour_of_others_and_returns_afresh():
    rng, rig = random.Random(0), Rig(wait="10m")
    pairs = joined(rng, 10, 0.8, version="1") + joined(rng, 80, 0.8, 60, 60, version="2")
    events = apart(pairs, lambda _: 1)
    rig.feed([e for e in events if e["time"] < 4260], until=4260)
    assert rig.figures(version="1").pairs == 10
    rig.feed([e for e in events if e["time"] >= 4260])
    assert rig.stream(version="1") is None
    assert not rig.scrape().select("positives", version="1")
    rig.feed(apart(joined(rng, 3, 0.8, 5000, version="1"), lambda _: 1), until=6000)
    assert (rig.figures(version="1").pairs, rig.figures().pairs) == (3, 93)


def test_the_only_version_stays_through_any_silence():
    rig = Rig().feed(joined(random.Random(0), 10, 0.8, version="1"), until=10**7)
    assert rig.figures(version="1").pairs == 10


def test_only_the_longest_wait_has_a_band():
    events = apart(joined(random.Random(0), 2000, 0.85), lambda _: 1)
    scrape = Rig(wait=["5s", "1m"]).feed(events, until=3000).scrape()
    assert scrape.total("band", wait="1m", band="good") == scrape.sum("band") == 1
    assert not scrape.select("band", wait="5s")
    assert scrape.total("auc", wait="5s") == scrape.total("auc", wait="1m")


def test_an_undefined_auc_is_left_out_and_the_counts_say_why():
    rig = Rig(windows=["1m"]).feed([{"time": 0, "score": 0.1, "label": n} for n in (0, 1)])
    assert rig.scrape().total("auc") == 0.5
    scrape = rig.feed(until=61).scrape()
    assert not scrape.select("auc") + scrape.select("auc_lower") + scrape.select("baseline_auc")
    assert scrape.total("positives") == scrape.total("negatives") == 0
    assert scrape.total("band", band="unknown") == 1


def test_late_labels_make_the_band_unknown_and_raise_no_alert():
    """Once the wait is too short for the easy negatives, the window looks far worse than it is."""
    rng = random.Random(0)
    pairs = joined(rng, 30_000, 0.86)

    def delay(pair):
        slow = 5000 < pair["time"] < 20_000 and not pair["label"] and pair["score"] < 0.7
        return 130 if slow else 10

    events, rig = apart(pairs, delay), Rig(wait="2m", windows=[2000])
    rig.feed([e for e in events if e["time"] < 19_000])
    stream = rig.stream()
    assert stream.windows[0].figures.auc < 0.65
    assert (stream.windows[0].band, rig.blind()) == ("unknown", "late_labels")
    assert rig.model().blind.delay == 130_000_000
    rig.feed([e for e in events if 19_000 <= e["time"] < 21_000]).restart()
    assert (rig.model().biased, rig.stream().windows[0].band) == (False, "unknown")
    rig.feed([e for e in events if e["time"] >= 21_000])
    assert (rig.stream().windows[0].band, rig.stream().alerts[0].held) == ("good", False)
    assert [change.after for change in rig.alerts] == ["healthy"]


def test_a_model_of_joined_events_shows_nothing_under_the_waits():
    scrape = Rig(wait="1h").feed(joined(random.Random(0), 10, 0.8)).scrape()
    assert [sample.labels["wait"] for sample in scrape.select("positives")] == [""]


def test_a_night_without_traffic_retires_no_version():
    rng, rig = random.Random(0), Rig()
    for version, time in (("1", 0), ("2", 70), ("2", 30_000), ("1", 30_001)):
        rig.feed(joined(rng, 1, 0.8, time, version=version))
    assert rig.figures(version="1").pairs == 2


def test_joined_events_get_an_estimate_although_other_models_wait():
    scrape = Rig(wait="1h").feed(joined(random.Random(0), 3000, 0.8)).scrape()
    assert abs(scrape.total("estimated_auc", wait="") - scrape.total("auc", wait="")) < 0.02


def test_a_busy_newcomer_takes_the_room_of_a_tiny_value_however_it_is_batched():
    rng = random.Random(0)
    pairs = [p | {"country": rng.choice("ABC")} for p in joined(rng, 9000, 0.8)]
    pairs[1]["country"] = pairs[5000]["country"] = "tiny"
    for pair in pairs[4000::4]:
        pair["country"] = "new"
    config = {"segments": ["country"], "limits": {"segment_values": 4}}
    rig = Rig(**config).feed(pairs)
    assert rig.stream(segment="country=tiny") is None
    assert rig.figures(segment="country=new").pairs == 1000
    pieces = feed_in_pieces(Rig(**config), pairs, pairs[-1]["time"], rng, longest=900)
    assert pieces.engine.snapshot() == rig.engine.snapshot()


def test_a_job_that_is_sorted_by_segment_displaces_no_value():
    pairs = joined(random.Random(0), 36_000, 0.8)
    pairs = [pair | {"country": n // 2000 % 6} for n, pair in enumerate(pairs)]
    rig = Rig(segments=["country"], limits={"segment_values": 4}).feed(pairs)
    assert [rig.figures(segment=f"country={n}").pairs for n in range(4)] == [6000] * 4
