"""The rules against weeks of the real engine's metrics."""

import random
from bisect import bisect_left

import pytest
from prometheus_client import generate_latest

from monitor.engine.findings.kinds import LABELS_LATE
from monitor.outputs.web.metrics import metric_families
from monitor.status import SourceStatus, Status
from tests.deploy.timeline import Timeline
from tests.support.feeds import DAYS, HEALTHY
from tests.support.payments import Payments, play
from tests.support.rig import Rig, micros
from tests.support.scrape import Scrape
from tests.support.traffic import apart, joined

HOUR, DAY = 3600, 86_400


def watch(rig, events, first_day, last_day, hours=1):
    """Catch up on what precedes the first day, then run live."""
    timeline = Timeline(step=60 * hours, scrape_every=4)
    times, fed = [event["time"] for event in events], 0
    for now in range(first_day * DAY, last_day * DAY + 1, hours * HOUR):
        due = bisect_left(times, now)
        rig.feed(events[fed:due], until=now)
        fed = due
        timeline.add((now - first_day * DAY) // 60, scraped(rig, now))
    return timeline


def scraped(rig, now):
    status = Status(rig.engine.snapshot(), SourceStatus(ready=True, clock_lag=0), micros(now))
    scrape = Scrape(generate_latest(metric_families(status)).decode())
    return [sample[:3] for sample in scrape.samples]


def watch_payments(rig, events, first_day, last_day):
    timeline = Timeline(step=180, scrape_every=4)
    list(play(rig, events, 0, first_day))
    for day in play(rig, events, first_day, last_day, 1 / 8):
        timeline.add(round((day - first_day) * 1440), scraped(rig, day * DAY))
    return timeline


def first_start(missing, labels_end=float("inf")):
    """Topics with a week of a model that has run for long. Day 0 is their oldest record."""
    rng = random.Random(0)

    def delay(pair):
        if missing == "negative" and not pair["label"]:
            return None
        known = pair["time"] + DAY * (rng.uniform(1, 20) if pair["label"] else 28)
        loaded = (known // DAY + 1) * DAY + rng.uniform(HOUR, 2 * HOUR)
        return loaded - pair["time"] if loaded < labels_end * DAY else None

    events = apart(joined(rng, 72 * 288, 0.85, -30 * DAY, step=300), delay)
    events = [event for event in events if event["time"] >= 0]
    oldest_label = next(event["time"] for event in events if "label" in event)
    rig = Rig(wait="30d", missing_label=missing).feed(until=0)
    rig.gap(until=oldest_label)
    return rig, events


@pytest.mark.parametrize("missing", ["ignore", "negative"])
def test_a_30_day_wait_with_nightly_loads_is_quiet_from_its_first_start(missing, tmp_path):
    rig, events = first_start(missing)
    timeline = watch(rig, events, 7, 42, hours=2)
    assert rig.scrape().value("unmatched_labels_total", cause="before_history") > 100
    assert rig.scrape().total("band", band="good") == 1
    timeline.only(state="firing|pending").check(tmp_path)


def test_the_same_model_warns_and_then_pages_as_a_dead_feed_when_its_loads_stop(tmp_path):
    rig, events = first_start("negative", labels_end=28)
    timeline = watch(rig, events, 7, 42, hours=6)
    timeline.only("ModelLabelSourceSilent", "ModelLabelsStopped", "ModelBlind").check(tmp_path)


def test_a_collapse_pages_on_time_during_a_pause_that_only_warns(tmp_path):
    world = Payments(62, fraud=0.2, collapse=26)
    jobs = {name: job.paused(52.5, 70) for name, job in world.usual_jobs("negative").items()}
    rig = Rig(wait="32d", missing_label="negative", windows=[30_000])
    timeline = watch_payments(rig, world.events(jobs, one_topic=True), 52, 61)
    timeline.only("ModelLabelSourceSilent", "ModelAUCDropped").check(tmp_path)


def test_a_source_that_stops_warns_and_then_pages_as_blind(tmp_path):
    world = Payments(84, collapse=50)
    jobs = world.usual_jobs("ignore")
    events = world.events(jobs | {"clearing": jobs["clearing"].losing(70)})
    timeline = watch_payments(Rig(wait="32d"), events, 72, 82)
    warnings = "ModelLabelSourceSilent", "ModelBlind"
    timeline.only(*warnings, "ModelBlindForHours").check(tmp_path)


@pytest.mark.parametrize("missing", ["ignore", "negative"])
def test_labels_that_are_all_too_late_name_the_wait_that_would_do(missing, tmp_path):
    world = Payments(22, fraud=0.2)
    events = world.events({"labels": world.job(world.truth | (missing == "ignore"), 9, 10)})
    timeline = watch_payments(Rig(wait="2d", missing_label=missing), events, 20, 22)
    summary = "100% of the labels of default missed the wait of 2d. A wait of 11d would do."
    timeline.fires("ModelLabelsLate", 1440, summary, LABELS_LATE.advice, model="default")
    timeline.only("ModelLabelsLate", "ModelBlind", "ModelBlindForHours", "ModelAUCUndefined")
    timeline.check(tmp_path)


@pytest.mark.parametrize(
    "name", ["reviewers with a summer shutdown", "a long tail of delays, loaded on workdays"]
)
def test_a_year_of_untidy_labels_pages_nobody(name, tmp_path):
    feed, timeline = HEALTHY[name], Timeline(step=720, scrape_every=4)
    rig = feed.rig()
    for day in play(rig, feed.events(feed.world()), 0, DAYS, 0.5):
        timeline.add(round(day * 1440), scraped(rig, day * DAY))
    timeline.never_pages().check(tmp_path)


def batches(days):
    rng = random.Random(0)
    pairs = [pair for day in days for pair in joined(rng, 300, 0.85, day * DAY + 600)]
    return apart(pairs, lambda pair: HOUR)


@pytest.mark.parametrize(
    "days",
    [range(4), [0, 1, 2, 3, 4, 7], [0, 7, 14]],
    ids=["nightly", "weekdays", "weekly"],
)
def test_a_model_scored_in_batches_is_quiet_from_its_first(days, tmp_path):
    timeline = watch(Rig(wait="2h", windows=[10_000, "1h"]), batches(days), 0, days[-1] + 1)
    timeline.only(state="firing|pending").check(tmp_path)


def test_a_nightly_model_that_stops_pages_and_then_counts_as_retired(tmp_path):
    timeline = watch(Rig(wait="2h"), batches(range(4)), 0, 12, hours=3)
    timeline.only("ModelPredictionsStopped").only(since=9 * 24 * 60).check(tmp_path)
