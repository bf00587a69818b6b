"""Each rule against series written by hand. A scene is a function from the minute to a scrape."""

import re

import pytest

from monitor.engine.blindness import BlindReason
from monitor.engine.labels.late import MOST_LATE
from monitor.outputs.web.families import HELP, PREFIX
from monitor.stats.bands import BANDS, DEFAULT_EDGES, UNKNOWN
from tests.deploy.timeline import ALERTS, RULES, Timeline
from tests.servers.process import ROOT

DAY = 86_400
MODEL = 'fr"aud\\'  # a name is text, also inside the queries of a summary
CHANGE = "the share of 'positive' labels went from 4% to 0.8%"


def samples(labels, **values):
    return [(PREFIX + name, labels, value) for name, value in values.items() if value is not None]


def stream(minute, interval=(0.84, 0.86), band="good", dropped=None, held=0, **name):
    name = {"model": MODEL, "wait": "5m", **name}
    window, kind = name | {"window": name.pop("window", "10000")}, name | {"kind": "auc_drop"}
    lower, upper = interval or (None, None)
    positives, band = 2000 if interval else 0, UNKNOWN if held else band
    return [
        *samples(name, pairs_total=20_000 + 1000 * minute, baseline_auc=0.85, dropped_auc=dropped),
        *samples(kind, drift=int(bool(dropped)), alert_held=held),
        *samples(window, auc=interval and (lower + upper) / 2, auc_lower=lower, auc_upper=upper),
        *samples(window, positives=positives, negatives=10_000 - positives, window_biased=held),
        *[(PREFIX + "band", window | {"band": b}, b == band) for b in (*BANDS, UNKNOWN) if band],
    ]


def scrape(minute, total=(), more=(), pause=0, silence=0, age=9 * DAY, lag=0, **changes):
    """A healthy model of 1,000 predictions a minute, but for what is given."""
    clock, model, count = minute * 60 - lag, {"model": MODEL}, 20_000 + 1000 * minute
    value = changes.get
    labelled = 0 if silence is None else value("labelled", count)
    wait, left_out = model | {"wait": "5m"}, value("left_out", "unlabelled")
    early = model | {"wait": "1m"}
    return [
        *stream(minute, **dict(total)),
        *samples(wait, score_psi=value("psi", 0.01), estimated_auc=value("estimate", 0.85)),
        *samples(model | {"limit": "versions"}, overflow_total=value("overflow", 0)),
        *samples(wait, dropped_gauc=value("dropped_gauc")),
        *samples(wait | {"kind": "score_drift"}, drift=value("shifted", 0)),
        *[(PREFIX + "class_drift", wait | {"class": c}, on) for c, on in value("classes", ())],
        *[sample for other in more for sample in stream(minute, **other)],
        *samples({}, ready=value("ready", int(not lag)), kafka_up=value("kafka_up", 1)),
        *samples({}, clock_lag_seconds=lag, clock_timestamp_seconds=clock),
        *samples({}, config_last_reload_successful=value("reloaded", 1)),
        *samples({}, snapshot_timestamp_seconds=minute * 60),
        *samples({"reason": value("reason", "not_json")}, rejects_total=value("rejects", 0)),
        *samples({"cause": value("cause", "unknown_id")}, unmatched_labels_total=value("lost", 0)),
        *samples(model | {"outcome": "timely"}, labels_total=labelled),
        *samples(wait, wait_seconds=300, label_coverage_ratio=labelled / count),
        *samples(wait | {"outcome": "labelled"}, predictions_settled_total=labelled),
        *samples(wait | {"outcome": left_out}, predictions_settled_total=count - labelled),
        *samples(
            model,
            predictions_total=count,
            first_prediction_timestamp_seconds=-age,
            last_prediction_timestamp_seconds=clock - pause,
            predictions_overdue_seconds=pause - value("patience", 20),
            sufficient_wait_seconds=value("would_do"),
            last_label_timestamp_seconds=None if silence is None else clock - silence,
            labels_silent=value("silent", 0),
            late_label_ratio=value("late", 0),
            labels_late=value("late", 0) > MOST_LATE,
        ),
        *[(PREFIX + "blind", wait | {"reason": why}, why == value("blind")) for why in BlindReason],
        *[
            (PREFIX + "drop_cause_info", at | {"cause": why}, 1)
            for at, why in zip((wait, early), value("why", ()), strict=False)
        ],
        *samples(early, wait_seconds=60, label_coverage_ratio=0.1),
        *samples(early | {"reason": "labels_missing"}, blind=value("early_blind", 0)),
        *samples(wait | {"change": CHANGE}, label_drift_start_timestamp_seconds=value("changed")),
        *samples(
            model | {"source": "reviews"}, source_silent_since_timestamp_seconds=value("no_reviews")
        ),
        *[
            (PREFIX + "band_edge", model | {"band": band}, edge)
            for band, edge in zip(BANDS[1:], value("edges", DEFAULT_EDGES), strict=True)
        ],
    ]


def play(scene, minutes=45, replica=None):
    timeline = Timeline()
    for minute in range(minutes + 1):
        timeline.add(minute, scene(minute))
        timeline.add(minute, (replica or scene)(minute), instance="b")
    return timeline


def always(**changes):
    return lambda m: scrape(m, **{k: v(m) if callable(v) else v for k, v in changes.items()})


def level(lower, upper, band, **more):
    return {"interval": (lower, upper), "band": band, **more}


DROPPED, RANDOM = {"dropped": 0.78}, level(0.49, 0.53, "random")
EARLY = {"wait": "1m", "band": None}
OF_MODEL = {"model": MODEL}

# For each alert: a scene in which it alone fires, its labels, and its summary at minute 45.
FIRING = {
    "ModelAUCDropped": (
        always(total=DROPPED, more=[EARLY | {"dropped": 0.8}]),
        OF_MODEL,
        f"The AUC of {MODEL} dropped from 0.850 to 0.780 (wait 5m).",
    ),
    "ModelGAUCDropped": (
        always(dropped_gauc=0.52),
        OF_MODEL,
        f"The AUC of {MODEL} within its groups dropped to 0.520.",
    ),
    "ModelInverted": (
        always(total=level(0.13, 0.17, "inverted")),
        OF_MODEL,
        f"{MODEL} ranks the wrong way: its AUC is at most 0.170.",
    ),
    "ModelNoBetterThanRandom": (
        always(total=RANDOM, more=[level(0.45, 0.57, "random", window="1h")]),
        OF_MODEL,
        f"{MODEL} is no better than random: its AUC is at most 0.530.",
    ),
    "ModelAUCSuspicious": (
        always(total=level(0.991, 0.999, "suspicious")),
        OF_MODEL,
        f"{MODEL} looks too good: its AUC is at least 0.991.",
    ),
    "ModelSliceAUCDropped": (
        always(more=[DROPPED | {"version": "8"}]),
        OF_MODEL | {"version": "8"},
        f"The AUC of {MODEL} for version 8 dropped from 0.850 to 0.780 (wait 5m).",
    ),
    "ModelSliceNoBetterThanRandom": (
        always(more=[RANDOM | {"segment": "country=DE"}]),
        OF_MODEL | {"segment": "country=DE"},
        f"{MODEL} is no better than random for country=DE: its AUC is at most 0.530.",
    ),
    "ModelScoreDrift": (
        always(shifted=1, psi=0.6, estimate=0.5),
        OF_MODEL,
        f"The scores of {MODEL} have shifted: their PSI is 0.60.",
    ),
    "ModelLabelSourceSilent": (
        always(no_reviews=600),
        OF_MODEL | {"source": "reviews"},
        f"{MODEL} has had no label from reviews since 1970-01-01 00:10 UTC.",
    ),
    "ModelLabelDrift": (
        always(changed=600),
        OF_MODEL,
        f"The labels of {MODEL} have changed: {CHANGE} since 1970-01-01 00:10 UTC.",
    ),
    "ModelBlind": (
        always(blind="overtaken", total=RANDOM | {"held": 1}),
        OF_MODEL | {"reason": "overtaken"},
        f"The AUC of {MODEL} cannot be trusted now: overtaken.",
    ),
    "ModelAUCUndefined": (
        always(total={"interval": None, "band": UNKNOWN}),
        OF_MODEL,
        f"{MODEL} has no AUC after 65000 predictions.",
    ),
    "ModelPredictionsStopped": (
        always(pause=lambda m: 60 * m),
        OF_MODEL,
        f"{MODEL} has made no prediction for 45m 0s.",
    ),
    "ModelLabelsStopped": (
        always(silent=1, silence=lambda m: 60 * m, no_reviews=0),
        OF_MODEL,
        f"{MODEL} has had no label for 45m 0s.",
    ),
    "ModelLabelsLate": (
        always(late=0.3, would_do=11 * DAY, total=level(0.1, 0.2, UNKNOWN, held=1)),
        OF_MODEL,
        f"30% of the labels of {MODEL} miss its wait. A wait of 11d would do.",
    ),
    "AUCMonitorLabelsUnmatched": (
        always(lost=lambda m: 10_000 + 500 * m, labelled=lambda m: 10_000 + 500 * m),
        {},
        "50% of the last day's labels in auc-monitor match no prediction.",
    ),
    "AUCMonitorRejects": (
        always(rejects=lambda m: 10_000 + 500 * m),
        {},
        "auc-monitor rejects 20% of its events.",
    ),
    "AUCMonitorAtLimit": (
        always(overflow=lambda m: m),
        {"limit": "versions"},
        "auc-monitor is past its limit on versions.",
    ),
    "AUCMonitorLagging": (
        always(lag=lambda m: 60 + 60 * m, kafka_up=0, total=RANDOM | DROPPED),
        {},
        "auc-monitor is not keeping up with Kafka: it is 46m 0s behind.",
    ),
    "AUCMonitorDown": (lambda m: None, {}, "No replica of auc-monitor can be scraped."),
    "AUCMonitorReplicaOut": (
        always(),
        {"instance": "b"},
        "Replica b of auc-monitor is down or behind.",
    ),
    "AUCMonitorReloadFailed": (always(reloaded=0), {}, "auc-monitor refused its new config."),
}

# For each alert: scenes that come close, in which nothing fires.
QUIET = {
    "ModelAUCDropped": {
        "a dip": always(total=lambda m: DROPPED if m == 20 else {}),
        "a dip cut off by a broker outage": always(
            total=lambda m: DROPPED if 20 <= m < 30 else {},
            lag=lambda m: 60 * (m - 20) * (20 < m < 30),
            kafka_up=lambda m: not 20 < m < 30,
        ),
        "a retired model": always(total=DROPPED | RANDOM, pause=2 * DAY, silent=1, silence=3 * DAY),
    },
    "ModelGAUCDropped": {"a dip": always(dropped_gauc=lambda m: 0.52 if m == 20 else None)},
    "ModelInverted": {
        "a wide interval": always(total=level(0.2, 0.65, "inverted")),
        "an early look": always(more=[level(0.1, 0.2, None, wait="1m")]),
        "too few pairs": always(total=level(0.1, 0.2, UNKNOWN)),
    },
    "ModelNoBetterThanRandom": {
        "a wide interval": always(total=level(0.4, 0.7, "random")),
        "lower bands of its own": always(total=level(0.55, 0.58, "fair")),
        "what a label outage left in the window": always(
            total=lambda m: RANDOM | {"held": 1} if m < 19 else {}
        ),
    },
    "ModelAUCSuspicious": {
        "a wide interval": always(total=level(0.95, 0.999, "suspicious")),
        "an early look": always(more=[level(0.99, 0.999, None, wait="1m")]),
    },
    "ModelSliceAUCDropped": {
        "a short drop": always(more=lambda m: [{"version": "8"} | (DROPPED if m < 8 else {})])
    },
    "ModelSliceNoBetterThanRandom": {
        "a small segment": always(more=[level(0.35, 0.7, "random", segment="country=LI")])
    },
    "ModelLabelSourceSilent": {"a short pause": always(no_reviews=lambda m: 0 if m < 9 else None)},
    "ModelLabelDrift": {"a retired model": always(changed=0, pause=2 * DAY)},
    "ModelBlind": {
        "recovering": always(blind="recovering", total={"held": 1}),
        "an early look": always(early_blind=1),
        "a retired model": always(blind="labels_missing", pause=2 * DAY),
    },
    "ModelScoreDrift": {"a low estimate and a noisy PSI": always(psi=0.3, estimate=0.5)},
    "ModelAUCUndefined": {
        "all in a gap": always(
            total={"interval": None, "band": UNKNOWN}, silence=None, left_out="in_gap"
        ),
        "one window of two": always(more=[{"interval": None, "band": UNKNOWN, "window": "1m"}]),
    },
    "ModelPredictionsStopped": {
        "between batches": always(pause=3 * DAY, patience=4 * DAY),
        "after the first batch": always(pause=lambda m: 60 * m, age=600),
    },
    "ModelLabelsStopped": {
        "between loads": always(silence=DAY),
        "a short pause": always(silent=lambda m: m < 4, silence=lambda m: 60 * m * (m < 4)),
    },
    "ModelLabelsLate": {"a few": always(late=0.04)},
    "AUCMonitorLabelsUnmatched": {
        "a few": always(lost=lambda m: 25 * m, labelled=lambda m: 500 * m),
        "every prediction has its label": always(lost=lambda m: 1000 * m),
        **{
            cause: always(lost=lambda m: 1000 * m, labelled=lambda m: 500 * m, cause=cause)
            for cause in ("before_history", "repeated", "too_late")
        },
    },
    "AUCMonitorRejects": {
        "a few": always(rejects=lambda m: 20 * m),
        "tombstones": always(rejects=lambda m: 500 * m, reason="tombstone"),
    },
    "AUCMonitorAtLimit": {"long ago": always(overflow=500)},
    "AUCMonitorLagging": {
        "an old backlog full of trouble": lambda m: scrape(
            m,
            total=RANDOM | DROPPED if m < 25 else {},
            lag=max(0, 25 - m) * 3600,
            rejects=min(m, 25) * 9000,
            lost=min(m, 25) * 9000,
            silent=m < 10,
            silence=DAY * (m < 10),
        ),
    },
    "AUCMonitorDown": {"a restart": lambda m: None if 20 <= m < 23 else scrape(m)},
    "AUCMonitorReplicaOut": {"both well": always()},
    "AUCMonitorReloadFailed": {"soon mended": always(reloaded=lambda m: not 20 <= m < 25)},
}
HELD = [name for name in FIRING if "alert:auc_monitor_held" in ALERTS[name]["expr"]]


@pytest.mark.parametrize("name", FIRING)
def test_it_fires_once_for_two_replicas(name, tmp_path):
    scene, labels, summary = FIRING[name]
    replica = always(lag=3600, total=DROPPED) if "instance" in labels else None
    play(scene, replica=replica).fires(name, 45, summary, **labels).only(name).check(tmp_path)


@pytest.mark.parametrize(("name", "case"), [(n, case) for n in FIRING for case in QUIET[n]])
def test_it_stays_quiet(name, case, tmp_path):
    play(QUIET[name][case]).only().check(tmp_path)


@pytest.mark.parametrize("name", HELD)
def test_a_standing_alert_outlasts_a_restart_from_nothing(name, tmp_path):
    def scene(minute):
        if 35 <= minute < 55:
            return None
        if 55 <= minute < 65:
            return scrape(minute, lag=(65 - minute) * 3600)
        return FIRING[name][0](minute)

    play(scene, 95).stands(name, since=34).only(name, "AUCMonitorDown").check(tmp_path)


def test_a_standing_page_outlasts_a_broker_outage(tmp_path):
    scene = always(
        total=DROPPED,
        lag=lambda m: 60 * (m - 9) * (10 <= m < 35),
        kafka_up=lambda m: not 10 <= m < 35,
    )
    timeline = play(scene).stands("ModelAUCDropped", since=3)
    timeline.only("ModelAUCDropped", "AUCMonitorLagging").check(tmp_path)


def test_the_page_names_the_classes_that_dropped(tmp_path):
    scene = always(total=DROPPED, classes=[("low", 1), ("medium", 0), ("high", 1)])
    summary = FIRING["ModelAUCDropped"][2].removesuffix(".") + ", in class high, in class low."
    play(scene, 5).fires("ModelAUCDropped", 5, summary, **OF_MODEL).check(tmp_path)


def test_the_page_gives_the_cause_at_its_own_wait(tmp_path):
    why = "country=BR carries 93% of the drop, and no release or drift began with it."
    scene = always(total=DROPPED, more=[EARLY | {"dropped": 0.8}], why=[why, "Another."])
    summary = f"{FIRING['ModelAUCDropped'][2]} {why}"
    play(scene, 5).fires("ModelAUCDropped", 5, summary, **OF_MODEL).check(tmp_path)


def test_a_page_resolves_once_the_monitor_is_back_and_sees_a_recovery(tmp_path):
    timeline = play(lambda m: scrape(m, DROPPED) if m < 10 else None if m < 14 else scrape(m))
    timeline.fires("ModelAUCDropped", 13, f"The AUC of {MODEL} dropped.", **OF_MODEL)
    timeline.only(since=18).check(tmp_path)


def test_a_standing_page_outlasts_a_label_outage(tmp_path):
    scene = always(
        total=lambda m: RANDOM | {"held": 15 <= m < 30},
        silent=lambda m: 10 <= m < 25,
        silence=lambda m: 60 * (m - 9) * (10 <= m < 25),
    )
    play(scene).stands("ModelNoBetterThanRandom", since=6).check(tmp_path)


def test_a_drop_pages_while_labels_are_silent_and_mentions_their_drift(tmp_path):
    scene = always(total=DROPPED, silent=1, silence=DAY, changed=0)
    summary = f"{FIRING['ModelAUCDropped'][2]} Its labels have changed too: {CHANGE}."
    play(scene, 5).fires("ModelAUCDropped", 5, summary, **OF_MODEL).check(tmp_path)


def hours(scene, count):
    timeline = Timeline(step=5)
    for minute in range(0, 60 * count + 1, 5):
        timeline.add(minute, scene(minute))
    return timeline


def test_hours_of_blindness_page_whatever_the_reasons_and_restarts(tmp_path):
    scene = always(blind=lambda m: "labels_overdue" if m < 200 else "labels_missing")
    timeline = hours(lambda m: None if m == 100 or 400 <= m < 440 else scene(m), 8)
    summary = f"For over 6 hours a drop of {MODEL} could not have been seen: labels_missing."
    timeline.fires("ModelBlindForHours", 365, summary, **OF_MODEL)
    timeline.stands("ModelBlindForHours", since=365).check(tmp_path)


@pytest.mark.parametrize("reason", ["label_drift", "late_labels"])
def test_labels_in_doubt_page_only_if_they_could_hide_a_drop(reason, tmp_path):
    hours(always(blind=reason), 7).only("ModelBlind").check(tmp_path)
    hidden = always(blind=reason, total={"held": 1})
    hours(hidden, 7).only("ModelBlind", "ModelBlindForHours").check(tmp_path)


def test_a_dead_feed_does_not_page_again_as_it_catches_up(tmp_path):
    scene = always(
        blind=lambda m: "labels_overdue" if m < 540 else None,
        silent=lambda m: m < 420,
        silence=lambda m: 60 * m * (m < 420),
    )
    hours(scene, 10).only("ModelLabelsStopped", "ModelBlind").check(tmp_path)


def test_a_score_that_was_constant_from_the_start_warns_without_a_psi(tmp_path):
    summary = f"The scores of {MODEL} have shifted to a constant."
    timeline = play(always(shifted=1, psi=None), minutes=15)
    timeline.fires("ModelScoreDrift", 12, summary, **OF_MODEL).check(tmp_path)


def test_a_feed_that_was_never_alive_pages_as_a_dead_feed(tmp_path):
    scene = always(
        silence=None, blind="no_labels", age=900, total={"interval": None, "band": UNKNOWN}
    )
    summary = f"{MODEL} has had no label for 25m 0s."
    play(scene).fires("ModelLabelsStopped", 10, summary, **OF_MODEL).check(tmp_path)


def test_a_drop_pages_although_transactions_keep_the_monitor_a_little_behind(tmp_path):
    play(always(total=DROPPED, lag=lambda m: 60 * (m % 2))).only("ModelAUCDropped").check(tmp_path)


def test_a_stuck_monitor_that_still_says_ready_is_lagging(tmp_path):
    play(lambda m: scrape(min(m, 5))).only("AUCMonitorLagging").check(tmp_path)


def test_a_target_that_was_never_found_is_down(tmp_path):
    Timeline().fires("AUCMonitorDown", 5, FIRING["AUCMonitorDown"][2]).check(tmp_path)


@pytest.mark.parametrize("name", FIRING)
def test_namespaces_with_the_same_job_and_pods_are_apart(name, tmp_path):
    scene, labels, summary = FIRING[name]
    other, timeline = always(lag=3600) if "instance" in labels else scene, Timeline()
    for minute in range(46):
        for instance, own in {"a": scene, "b": other}.items():
            timeline.add(minute, own(minute), instance, namespace="prod")
            timeline.add(minute, scrape(minute), instance, namespace="staging")
    timeline.fires(name, 45, summary, namespace="prod", **labels).only(name).check(tmp_path)


def test_each_alert_has_a_case():
    assert {*FIRING, "ModelBlindForHours"} == {*ALERTS}


def test_the_rules_read_only_metrics_that_exist():
    assert set(re.findall(rf"(?<![:\w]){PREFIX}(\w+)", RULES.read_text())) <= set(HELP)


def test_each_alert_has_its_section_in_the_runbook():
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    assert re.findall(r"^## (\w+)$", runbook, re.MULTILINE) == list(ALERTS)
    assert all(f"`{reason}`" in runbook for reason in BlindReason)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
        assert f"[{name}](#{name.lower()}) | {rule['labels']['severity']} |" in runbook


def test_a_model_with_higher_bands_of_its_own_pages_by_them(tmp_path):
    scene = always(total=level(0.63, 0.67, "random"), edges=(0.45, 0.7, 0.75, 0.8, 0.9, 0.98))
    play(scene).only("ModelNoBetterThanRandom").check(tmp_path)
