"""Label jobs that pause, backfill and stop, over months, against the true labels."""

import random
import re
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from monitor.decode.admission import renamed
from monitor.engine.batch import ASSUMED, Batch, GapKind, Kind
from monitor.engine.wording.labels import change_in_words
from monitor.timespan import DAY, iso
from tests.support.batches import rows
from tests.support.payments import SECONDS, Job, Payments, day_of, play, run
from tests.support.rig import Rig, micros

both_modes = pytest.mark.parametrize("missing", ["ignore", "negative"])
both_layouts = pytest.mark.parametrize("one_topic", [False, True])


def fired(changes):
    return [change for change in changes if change.after == "firing"]


def band(rig, **name):
    return rig.stream(**name).windows[0].band


def settled(rig, name="default"):
    return rig.model(name).waits[-1].settled


def quick_job(world, missing, **rhythm):
    return world.job(world.truth | (missing == "ignore"), 0.05, 0.9, **rhythm)


@pytest.mark.parametrize(
    ("missing", "one_topic", "pauses"),
    [
        ("ignore", False, [(59.5, 66)]),
        ("negative", True, [(59.5, 66)]),
        ("ignore", True, [(49.5, 51), (56.5, 58)]),
        ("negative", False, [(49.5, 51), (56.5, 58)]),
    ],
)
def test_a_pause_within_the_slack_changes_nothing(missing, one_topic, pauses):
    world = Payments(95, collapse=55)
    jobs = paused = world.usual_jobs(missing)
    for pause in pauses:
        paused = {name: job.paused(*pause) for name, job in paused.items()}
    rigs = [Rig(wait="32d", missing_label=missing) for _ in range(2)]
    days = [
        play(rig, world.events(each, one_topic), 0, 95, 12)
        for rig, each in zip(rigs, (jobs, paused), strict=True)
    ]
    for _ in zip(*days, strict=True):
        assert rigs[0].stream().windows == rigs[1].stream().windows
    assert rigs[1].figures().auc == pytest.approx(world.latest_auc(63, 10_000), abs=1e-12)
    assert rigs[0].alerts == rigs[1].alerts and not rigs[1].label_alerts
    assert [55 < day_of(change.time) < 60 for change in fired(rigs[1].alerts)] == [True]


@both_modes
@pytest.mark.parametrize(("nightly", "own_times"), [(False, True), (True, False)])
def test_predictions_are_held_for_a_backfill(missing, nightly, own_times):
    world = Payments(50, fraud=0.2)
    job = quick_job(world, missing, nightly=nightly).paused(29.5, 35)
    events = world.events({"labels": job}, own_times=own_times)
    rig = run(Rig(wait="2d", missing_label=missing, windows=[50_000]), events, 0, 34, 11)
    assert (rig.blind(), band(rig), rig.stream().alerts[0].held) == (
        "labels_overdue",
        "unknown",
        True,
    )
    assert "from 'labels' are overdue since 2023-12-1" in rig.said()
    assert rig.scrape().value("blind", reason="labels_overdue") == 1
    run(rig.restart(), events, 34, 35.2, 0.4)
    assert (rig.blind(), band(rig)) == (None, "good")
    run(rig, events, 35.2, 50)
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 48), abs=1e-12)
    assert not fired(rig.alerts) and not rig.label_alerts
    assert (rig.model().counts.labels.late, rig.engine.snapshot().counts.unmatched_labels) == (0, 0)


def flights(public_data):
    table = pq.read_table(public_data / "flights.parquet").sort_by("time")
    times, world = table["time"].cast("int64").to_numpy(), Payments(1, a_day=len(table))
    world.times, world.days = (times - times[0]) / DAY, (times[-1] - times[0]) / DAY
    world.truth, world.scores = table["label"].to_numpy() > 0, table["score"].to_numpy()
    return world


def test_backfills_of_real_flights_lose_no_label_and_are_no_change_in_the_labels(public_data):
    world = flights(public_data)
    job = world.job(world.ids, 0.04, 0.3)  # it rests at night, as the airports do
    for start in (30.3, 61.5, 95.2, 130.4):
        job = job.paused(start, start + 3)
    rig = run(Rig(wait="1d"), world.events({"labels": job}), 0, 180, 20)
    assert settled(rig).labelled > 125_000 and settled(rig).unlabelled == 0
    assert not rig.label_alerts


@both_modes
def test_a_hold_ends_with_its_backfill_though_all_traffic_then_stops(missing):
    world = Payments(35, fraud=0.2)
    world.days += 1 / 144  # The backfill takes ten minutes.
    events = world.events({"labels": quick_job(world, missing).paused(29.5, 35)})
    rig = run(Rig(wait="2d", missing_label=missing, windows=[50_000]), events, 0, world.days)
    assert rig.blind() == "labels_overdue"
    # Where only positives are sent, it is less sure that the last of them has come.
    rig.feed(until=world.days * SECONDS + (60 if missing == "ignore" else 600))
    assert (rig.blind(), band(rig)) == (None, "good")
    assert rig.figures().auc == pytest.approx(world.true_auc(0, world.days - 2), abs=1e-4)


@both_modes
def test_a_backfill_may_follow_the_restart_of_its_job_by_hours(missing):
    world = Payments(50, fraud=0.2)
    job = quick_job(world, missing)
    missed = (job.sent >= 30) & (job.sent < 35)
    job = replace(job, sent=np.where(missed, 35.25 + job.sent / 1e4, job.sent))
    rig = Rig(wait="2d", missing_label=missing, windows=[50_000])
    run(rig, world.events({"labels": job}), 0, 50, 7)
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 48), abs=1e-12)


@both_modes
def test_a_backfill_may_take_longer_than_its_pause(missing):
    world = Payments(50, fraud=0.2)
    job = quick_job(world, missing)
    caught_up = np.maximum(job.sent, 33 + (job.sent - 30) / 1.8)
    job = replace(job, sent=np.where(job.sent > 30, caught_up, job.sent))
    rig = Rig(wait="1d", missing_label=missing, windows=[50_000])
    run(rig, world.events({"labels": job}), 0, 50, 7)
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 49), abs=1e-12)


@both_modes
@pytest.mark.parametrize("other", ["one label by hand", "a week's move to a new topic"])
def test_a_source_that_is_no_longer_needed_is_not_waited_for(missing, other):
    world = Payments(100, fraud=0.2)
    job = quick_job(world, missing)
    is_other = world.rng.random(len(job.ids)) > (job.sent - 48) / 7
    if other == "one label by hand":
        is_other = np.arange(len(job.ids)) == np.argmax((job.sent > 48) & job.labels)
    events = world.events({"main": job.where(~is_other), "other": job.where(is_other)})
    rig = Rig(wait="2d", missing_label=missing, windows=[200_000])
    assert not any(run(rig, events, day, day + 2).blind() for day in range(0, 100, 2))
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 98), abs=1e-12)


def test_a_model_that_falls_while_its_positives_become_scarce_is_not_excused():
    world = Payments(130, 2000, fraud=0.1)
    has_fallen = world.times > 100
    world.truth &= world.rng.random(len(world.ids)) < np.where(has_fallen, 0.4, 1)
    world.scores = world.rng.normal(world.truth * np.where(has_fallen, 1.0, 1.44))
    events = world.events({"labels": quick_job(world, "negative")})
    rig = run(Rig(wait="1d", missing_label="negative"), events, 0, 130)
    [drop] = fired(rig.alerts)
    assert 100 < day_of(drop.time) < 110 and not rig.label_alerts


@both_modes
def test_a_label_that_states_a_time_past_the_wait_is_late_even_in_a_hold(missing):
    world = Payments(50, fraud=0.2)
    job = quick_job(world, missing).paused(30, 35)
    events = world.events({"labels": job})
    events.stated = events.kind == Kind.LABEL
    rig = run(Rig(wait="2d", missing_label=missing), events, 0, 50, 7)
    delays = job.sent - world.times[job.ids]
    assert rig.model().counts.labels.late == (delays > 2).sum() > 500
    assert not fired(rig.alerts)


def test_the_bound_of_a_hold_does_not_depend_on_batches_at_a_high_rate():
    """A burst of 500 a second, and then an outage that outlasts the bound for that rate."""
    rng, events = random.Random(0), []
    times = [n * 0.002 for n in range(5200)] + [11 + 60 * n for n in range(4000)]
    for n, time in enumerate(times):
        label = int(rng.random() < 0.4)
        sent = time + 0.001 if n < 5000 or time > 2 * SECONDS else 2 * SECONDS + n * 1e-4
        events.append({"id": str(n), "score": rng.gauss(1.5 * label, 1), "time": time})
        events.append({"id": str(n), "label": label, "time": sent})
    events.sort(key=lambda event: event["time"])
    snapshots = []
    for size in len(events), 100:
        rig = Rig(wait="10s", windows=[20_000])
        for start in range(0, len(events), size):
            rig.feed(events[start : start + size])
        snapshots.append(rig.feed(until=4 * SECONDS).engine.snapshot())
    assert snapshots[0] == snapshots[1]
    assert 0 < settled(rig).unlabelled < 2880


@both_modes
def test_the_hold_ends_after_seven_days(missing):
    world = Payments(70, fraud=0.2)
    events = world.events({"labels": quick_job(world, missing).paused(30, 45)})
    rig = run(Rig(wait="2d", missing_label=missing, windows=[5000]), events, 0, 44, 11)
    assert day_of(rig.model().waits[0].counted_until) == pytest.approx(44 - 2 - 7, abs=0.01)
    assert rig.model().labels_silent
    run(rig, events, 44, 70, 13)
    assert (rig.blind(), band(rig), fired(rig.alerts)) == (None, "good", [])
    assert rig.stream().pairs == pytest.approx(68_000 - 6000 - 600, abs=600)  # and the delays


@both_modes
def test_what_is_never_backfilled_is_no_drop(missing):
    world = Payments(50, fraud=0.2)
    events = world.events({"labels": quick_job(world, missing).losing(30, 34)})
    rig = run(Rig(wait="2d", missing_label=missing, windows=[5000]), events, 0, 30)
    for _ in play(rig, events, 30, 50, 1):
        if band(rig) != "unknown":
            assert rig.figures().auc == pytest.approx(0.845, abs=0.025)
    assert (rig.blind(), fired(rig.alerts)) == (None, [])
    assert rig.stream().pairs == pytest.approx(48_000 - 4000, abs=1000)  # and the delays


@both_modes
@pytest.mark.parametrize(("seconds", "left_out"), [(1, 0), (3 * SECONDS, 1)])
def test_a_loss_from_kafka_costs_only_what_it_could_bias(missing, seconds, left_out):
    world, other = Payments(90, fraud=0.2), Payments(90, fraud=0.2, seed=1)
    job, end = quick_job(world, missing), 50 + seconds / SECONDS
    lost = max(len(job.ids) - len(job.losing(50, end).ids), 1)
    events = Batch.concat(
        [
            world.events({"lossy": job.losing(50, end)}),
            other.events({"sound": quick_job(other, missing)}, model="other"),
        ]
    )
    events = events[events.watermark.argsort(kind="stable")]
    rig = run(Rig(wait="32d", missing_label=missing, windows=[100_000]), events, 0, 50)
    run(rig.gap(end * SECONDS, source="lossy", lost=lost), events, 50, 90, 20)
    assert settled(rig).in_gap == pytest.approx(left_out * 3900, abs=300 * left_out)
    assert settled(rig, "other").in_gap == 0
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 58), abs=0.003)


@both_layouts
@pytest.mark.parametrize(
    ("missing", "stopped", "words"),
    [
        ("ignore", "clearing", "labels that take over 21d have stopped"),
        ("ignore", "reviews", "labels that take 10m to 6h have stopped"),
        ("negative", "reviews", "labels that take 10m to 6h have stopped"),
    ],
)
def test_a_source_that_stops_is_named_and_is_no_drop(missing, stopped, words, one_topic):
    world = Payments(115)
    jobs = world.usual_jobs(missing)
    lacking = 70 if stopped == "reviews" else 45
    events = world.events(jobs | {stopped: jobs[stopped].losing(70)}, one_topic)
    rig = run(Rig(wait="32d", missing_label=missing), events, 0, lacking + 30)
    for day in play(rig, events, lacking + 30, min(115, lacking + 32 + 20), 2):
        if band(rig) != "unknown":
            assert rig.figures().auc == pytest.approx(world.latest_auc(day - 32, 10_000), abs=0.03)
    [alert] = fired(rig.label_alerts)
    said = change_in_words(rig.stream().alerts[1].change)
    assert (words if one_topic else f"labels from '{stopped}' have stopped") in said
    assert day_of(alert.change.since) == pytest.approx(lacking, abs=1.1)
    assert rig.scrape().value("drift", kind="label_drift") == 1
    assert (band(rig), fired(rig.alerts)) == ("unknown", [])


@both_layouts
def test_a_lasting_change_becomes_the_new_normal(one_topic):
    world = Payments(190, collapse=140)
    jobs = world.usual_jobs("negative")
    events = world.events(jobs | {"reviews": jobs["reviews"].losing(50)}, one_topic)
    rig = run(Rig(wait="32d", missing_label="negative"), events, 0, 105)
    assert rig.blind() in ("label_drift", "labels_overdue")
    run(rig, events, 105, 170)
    assert (rig.blind(), rig.stream().alerts[1].state, fired(rig.alerts)) == (None, "healthy", [])
    assert len(fired(run(rig, events, 170, 190).alerts)) == 1


@both_layouts
def test_learn_from_accepts_a_change_at_once(one_topic):
    world = Payments(115)
    jobs = world.usual_jobs("negative")
    events = world.events(jobs | {"reviews": jobs["reviews"].losing(60)}, one_topic)
    rig = run(Rig(wait="32d", missing_label="negative"), events, 0, 97)
    assert rig.blind()
    run(rig.restart(alerts={"learn_from": iso(micros(61 * SECONDS))}), events, 97, 115, 6)
    assert (rig.blind(), rig.stream().alerts[1].change, fired(rig.alerts)) == (None, None, [])


@both_modes
def test_when_most_chargebacks_stop_it_warns_and_a_collapse_still_fires(missing):
    world = Payments(150, fraud=0.08, collapse=105)
    jobs = world.usual_jobs("negative")
    jobs["chargebacks"] = jobs["chargebacks"].losing(90, share=0.8)
    if missing == "ignore":
        told = np.concatenate([job.ids for job in jobs.values()])
        jobs["clearing"] = world.job(~np.isin(world.ids, told), 24, 24, True, labels=0)
    rig = run(Rig(wait="32d", missing_label=missing), world.events(jobs), 0, 135)
    assert re.search("'positive' labels from 'chargebacks' .*have thinned", rig.said())
    assert not fired(rig.alerts)
    [drop] = fired(run(rig, world.events(jobs), 135, 150).alerts)
    assert day_of(drop.time) > 105


def test_a_drop_on_top_of_missing_labels_fires_and_mentions_them():
    world = Payments(100, fraud=0.1, collapse=60)
    jobs = world.usual_jobs("ignore")
    events = world.events(jobs | {"clearing": jobs["clearing"].losing(70)}, one_topic=True)
    [drop] = fired(run(Rig(wait="32d"), events, 0, 100).alerts)
    assert (drop.change.of_class, 60 < day_of(drop.time) < 65) == ("negative", True)


def test_labels_that_hide_the_models_mistakes_never_become_normal():
    world = Payments(160, fraud=0.1)
    jobs = world.usual_jobs("ignore")
    events = world.events(jobs | {"chargebacks": jobs["chargebacks"].losing(60)}, one_topic=True)
    rig = run(Rig(wait="32d"), events, 0, 160)
    assert (rig.blind(), band(rig), rig.stream().alerts[0].held) == ("label_drift", "unknown", True)
    assert "may not show a drop" in rig.said()


@pytest.mark.parametrize("collapse", [np.inf, 55])
def test_a_new_normal_lowers_the_baseline_by_what_the_labels_explain_and_no_more(collapse):
    def reviews_lost(world):
        jobs = world.usual_jobs("ignore")
        return world.events(jobs | {"reviews": jobs["reviews"].losing(40)}, one_topic=True)

    healthy = Payments(400, fraud=0.1, seed=1)
    left = healthy.scores <= 1.4
    explained = roc_auc_score(healthy.truth[left], healthy.scores[left])
    rig = run(Rig(wait="32d"), reviews_lost(Payments(130, fraud=0.1, collapse=collapse)), 0, 130)
    alert = rig.stream().alerts[0]
    assert explained - 0.012 < alert.baseline < (explained + 0.012 if collapse > 130 else 0.86)
    assert alert.state == ("healthy" if collapse > 130 else "firing")


@pytest.mark.parametrize("alerts", [{}, {"baseline": 0.845}])
def test_a_new_normal_is_undone_when_the_labels_return(alerts):
    world = Payments(150, fraud=0.1)
    jobs = world.usual_jobs("ignore")
    events = world.events(jobs | {"reviews": jobs["reviews"].losing(40, 90)}, one_topic=True)
    rig = run(Rig(wait="32d", alerts=alerts), events, 0, 115)
    assert rig.blind() is None and rig.stream().alerts[0].baseline < 0.8
    assert run(rig, events, 115, 150).blind() is None
    assert rig.stream().alerts[0].baseline == pytest.approx(0.845, abs=0.01)
    assert not fired(rig.alerts)


def test_a_window_is_recovering_only_while_it_could_be_off_by_the_tolerance():
    world = Payments(110, fraud=0.1)
    jobs = world.usual_jobs("ignore")
    events = world.events(jobs | {"reviews": jobs["reviews"].losing(40, 46)}, one_topic=True)
    rig = run(Rig(wait="32d", windows=[10_000, 60_000]), events, 0, 83)
    short, long = rig.stream().windows
    assert (rig.blind(), short.band, long.band) == ("recovering", "unknown", "good")
    assert long.figures.auc == pytest.approx(world.true_auc(0, 50), abs=0.01)
    assert short.figures.auc < world.true_auc(40, 50) - 0.01
    assert run(rig, events, 83, 88).blind() is None


@both_modes
def test_a_topic_of_history_beside_a_live_one_is_counted_whole(missing):
    world = Payments(90, fraud=0.2)
    job = quick_job(world, missing)
    events = world.events({"history": job.where(job.sent < 50), "live": job.where(job.sent > 49)})
    rig = run(Rig(wait="32d", missing_label=missing, windows=[100_000]), events, 0, 90, 9)
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 58), abs=1e-12)
    assert (rig.blind(), rig.model().silent_sources, rig.label_alerts) == (None, {}, [])


@both_modes
def test_a_monthly_feed_is_counted_from_its_first_labelled_prediction(missing):
    world = Payments(160, fraud=0.2)
    job = quick_job(world, missing)
    job = job.where(world.times[job.ids] > 30)
    for month in range(30, 160, 30):
        job = job.paused(month, month + 29.99)
    rig = Rig(wait="35d", missing_label=missing, windows=[200_000]).feed(until=0)
    run(rig.gap(60 * SECONDS, kind=GapKind.LATE_START), world.events({"monthly": job}), 0, 160, 20)
    first = world.times[job.ids[0]]
    assert rig.figures().auc == pytest.approx(world.true_auc(first, 125), abs=1e-12)
    assert rig.blind() is None


@both_modes
def test_labels_later_than_twice_the_wait_are_told_from_wrong_ids(missing):
    world = Payments(40, fraud=0.2)
    events = world.events({"labels": world.job(world.truth | (missing == "ignore"), 9, 10)})
    rig = run(Rig(wait="2d", missing_label=missing), events, 0, 40, 10)
    assert rig.blind() == "late_labels"
    assert "A wait of 11d would do." in rig.said()
    assert rig.scrape().value("unmatched_labels_total", cause="unknown_id") == 0
    assert rig.scrape().value("unmatched_labels_total", cause="too_late") > 5000

    events.id[events.score[:, 0] != events.score[:, 0], 1] ^= np.uint64(1 << 20)
    assert run(Rig(wait="2d", missing_label=missing), events, 0, 40, 10).blind() == "unmatched_ids"
    assert (
        run(Rig(wait="2d", missing_label=missing), world.events({}), 0, 40).blind() == "no_labels"
    )


@both_modes
@pytest.mark.parametrize("own_times", [False, True])
def test_a_database_that_repeats_old_labels_raises_no_doubt(missing, own_times):
    world = Payments(60, fraud=0.2)
    job = quick_job(world, missing)
    again = Job(job.ids, job.labels, job.known, job.sent + world.rng.uniform(5, 20, len(job.ids)))
    events = world.events({"labels": job, "updates": again}, one_topic=True, own_times=own_times)
    rig = run(Rig(wait="2d", missing_label=missing, windows=[30_000]), events, 0, 60, 10)
    assert rig.scrape().value("unmatched_labels_total", cause="unknown_id") == 0
    assert rig.scrape().value("unmatched_labels_total", cause="repeated") > 5000
    assert (rig.blind(), band(rig)) == (None, "good")


@both_modes
@pytest.mark.parametrize("wait", ["32d", "100d"])
def test_accounts_that_are_scored_monthly_under_one_id_are_in_doubt(missing, wait):
    world = Payments(360, a_day=100, fraud=0.3, auc=0.905)
    world.times = (world.ids // 3000 * 30 + world.ids % 3000 / 3000).astype(float)
    jobs = {"labels": world.job(world.truth | (missing == "ignore"), 31, 31)}
    assert (
        run(Rig(wait=wait, missing_label=missing), world.events(jobs), 0, 360, 90).blind() is None
    )
    world.keys = world.keys[world.ids % 3000]
    rig = run(Rig(wait=wait, missing_label=missing), world.events(jobs), 0, 360, 90)
    assert (rig.blind(), band(rig)) == ("recurring_ids", "unknown")
    assert "id: [account, month]" in rig.said()


def test_a_model_that_has_stopped_has_no_band():
    world = Payments(20, fraud=0.2)
    world.days = 21  # for the last labels
    rig = run(Rig(wait="2d"), world.events({"labels": quick_job(world, "ignore")}), 0, 21)
    assert (rig.blind(), band(rig)) == (None, "good")
    assert (rig.feed(until=23 * SECONDS).blind(), band(rig)) == ("stalled", "unknown")


def office_hours(times):
    """From nine to five on weekdays. A night's backlog takes two hours, and a weekend's six."""
    day, hour, turn = times // 1, times % 1 * 24, times * 977 % 1
    day, hour = day + (hour > 17), np.where((hour < 9) | (hour > 17), 9 + 2 * turn, hour)
    return np.where(day % 7 >= 5, day + 7 - day % 7 + (9 + 6 * turn) / 24, day + hour / 24)


@both_modes
def test_weekends_and_a_holiday_cost_nothing(missing):
    world = Payments(45, fraud=0.06)
    job = world.job(world.truth | (missing == "ignore"), 0, 0.2)
    job = Job(job.ids, job.labels, job.known, office_hours(job.known)).paused(28, 29.4)
    events = world.events({"reviews": job})
    rig = run(Rig(wait="5d", missing_label=missing, windows=[50_000]), events, 0, 33)
    assert {rig.blind() for _ in play(rig, events, 33, 45, 0.5)} == {None}
    assert rig.figures().auc == pytest.approx(world.true_auc(0, 40), abs=1e-12)
    assert not rig.label_alerts


@pytest.mark.parametrize("seed", [1, 9])
def test_reviews_that_stop_on_a_shared_topic_are_seen_before_the_drop_that_they_cause(seed):
    world = Payments(60, a_day=600, fraud=0.08, seed=seed)
    reviewed = world.scores > 1.4
    jobs = {
        "reviews": world.job(world.truth & reviewed, 0, 0.1).losing(35),
        "chargebacks": world.job(world.truth & ~reviewed, 3, 6),
    }
    rig = run(Rig(wait="14d", missing_label="negative"), world.events(jobs, True), 0, 60)
    assert (rig.blind(), fired(rig.alerts)) == ("label_drift", [])


def joined_elsewhere(world, job, wait, missing):
    """As the Flink job sends them: each prediction after the wait, and word of late labels."""
    delays = np.full(len(world.ids), np.inf)
    delays[job.ids] = job.sent - world.times[job.ids]
    timely, late = delays <= wait, (wait < delays) & (delays < np.inf)
    pairs = rows(micros(0) + (world.times + wait) * DAY, world.scores, world.truth & timely)
    pairs.delay = np.where(timely, delays * DAY, ASSUMED).astype(np.int64)
    words = rows(
        micros(0) + (world.times + delays)[late] * DAY, world.scores[late], world.truth[late]
    )
    words.kind[:], words.delay = Kind.LATE, (delays[late] * DAY).astype(np.int64)
    events = Batch.concat([pairs[timely | (missing == "negative")], words])
    events.watermark = events.time
    return events[events.time.argsort(kind="stable")]


def test_an_outage_behind_another_join_is_no_drop():
    world = Payments(50, fraud=0.2)
    events = joined_elsewhere(world, quick_job(world, "negative").losing(30, 36), 2, "negative")
    rig = run(Rig(windows=[5000]), events, 0, 36)
    assert (rig.blind(), band(rig)) == ("label_drift", "unknown")
    run(rig, events, 36, 50)
    assert (band(rig), fired(rig.alerts)) == ("good", [])
    assert settled(rig).in_gap == pytest.approx(6000, abs=1500)


@both_modes
def test_a_wait_that_is_too_short_shows_behind_another_join(missing):
    world = Payments(20, fraud=0.2)
    rig = run(Rig(), joined_elsewhere(world, quick_job(world, missing), 0.5, missing), 0, 20)
    assert (rig.blind(), band(rig)) == ("late_labels", "unknown")
    assert rig.scrape().value("biased_periods_total") >= 1
    assert "A wait of 23h would do." in rig.said()


def test_late_positives_leave_a_band_but_name_the_wait_that_would_do():
    world = Payments(20, fraud=0.2)
    events = world.events({"labels": quick_job(world, "negative")})
    rig = run(Rig(wait="18h", missing_label="negative"), events, 0, 20)
    assert rig.blind() is None
    assert "A wait of 23h would do." in rig.said("ModelLabelsLate")
    assert rig.scrape().value("sufficient_wait_seconds") == 23 * 3600


def test_the_swings_of_real_flights_are_no_change_in_the_labels(public_data):
    world = flights(public_data)
    events = world.events({"delays": world.job(world.truth, 0.04, 0.3)})
    rig = run(Rig(wait="1d", missing_label="negative"), events, 0, world.days, 50)
    assert (rig.label_alerts, settled(rig).in_gap) == ([], 0)


def random_schedule(seed):
    rng = np.random.default_rng(seed)
    missing, slow = ("ignore", "negative")[seed % 2], seed % 4 < 2
    world = Payments(150, fraud=0.1, collapse=rng.uniform(60, 100), seed=seed)
    nightly = seed % 8 < 4
    jobs = (
        world.usual_jobs(missing) if slow else {"all": quick_job(world, missing, nightly=nightly)}
    )
    for _ in range(rng.integers(1, 5)):
        start, length = rng.uniform(45, 130), rng.choice([0.01, 0.3, 1, 3, 6, 12])
        names = [*jobs] if rng.random() < 0.5 else [rng.choice([*jobs])]
        fault = rng.choice(["paused", "losing"])
        jobs |= {name: getattr(jobs[name], fault)(start, start + length) for name in names}
    config = {"wait": "32d" if slow else "2d", "missing_label": missing, "windows": [5000]}
    return world, world.events(jobs, one_topic=rng.random() < 0.5), config


@pytest.mark.parametrize("seed", range(8))
def test_a_band_is_never_wrong_and_a_collapse_is_never_missed(seed):
    world, events, config = random_schedule(seed)
    rig = run(Rig(**config), events, 0, 45)
    for day in play(rig, events, 45, 150, 3):
        model = rig.model()
        if (window := model.streams[0].windows[0]).band != "unknown":
            end, auc = day_of(model.waits[0].counted_until), window.figures.auc
            # A window that skips some days reaches further back, perhaps to before the collapse.
            truths = [world.latest_auc(end, count) for count in (5000, 10_000, 20_000)]
            truths += [0.845] * (end < world.collapse + 25)
            margin = 3.5 * window.figures.stderr
            assert min(truths) - margin < auc < max(truths) + margin, day
    drops = [day_of(change.time) for change in fired(rig.alerts)]
    assert all(day > world.collapse for day in drops)
    assert drops or rig.blind() not in (None, "recovering")


@pytest.mark.parametrize("seed", [0, 3, 6])
def test_cuts_and_restarts_change_nothing_in_trouble(seed):
    _, events, config = random_schedule(seed)
    whole, cut = run(Rig(**config), events, 0, 150), Rig(**config)
    for day in play(cut, events, 0, 150, 2.25):
        if day % 18 == 0:
            cut.restart()
    assert (cut.alerts, cut.label_alerts) == (whole.alerts, whole.label_alerts)
    assert cut.engine.snapshot() == whole.engine.snapshot()


@pytest.mark.parametrize("stopped", ["reviews", "clearing"])
def test_on_a_busy_stream_too_a_stopped_source_shows_before_its_drop(stopped):
    """Joined rows, a hundred a second, whose blocks have had time to grow."""
    rng, count = np.random.default_rng(0), 400_000
    labels = rng.random(count) < 0.1
    scores = rng.normal(labels * 1.44)
    jobs = np.where(scores > 1.4, "reviews", np.where(labels, "chargebacks", "clearing"))
    batch = rows(micros(0) + np.arange(count) * 10_000, scores, labels)
    batch.delay = np.select([jobs == "reviews", labels], [10**8, 10**11], 2 * 10**12)
    batch.label = renamed(batch.label, (jobs == stopped) & (np.arange(count) > 350_000), "")
    whole, cut = Rig().add(batch), Rig()
    assert (whole.blind(), fired(whole.alerts)) == ("label_drift", [])
    for start in range(0, count, 9001):
        cut.add(batch[start : start + 9001])
    assert cut.label_alerts == whole.label_alerts
