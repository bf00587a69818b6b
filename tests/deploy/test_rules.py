"""The rules against scrapes of findings. A scene is a function from the minute to a scrape."""

import re
from itertools import product

import pytest
from msgspec.structs import replace

from monitor.engine.blindness import BlindReason
from monitor.engine.counts import Counts
from monitor.engine.findings import kinds
from monitor.engine.findings.kinds import KINDS
from monitor.engine.snapshot import Snapshot
from monitor.outputs.web.families import HELP, PREFIX
from monitor.outputs.web.metrics import metric_families
from monitor.status import SourceStatus, Status
from monitor.timespan import MINUTE, SECOND
from tests.deploy.timeline import ALERTS, RULES, Timeline
from tests.servers.process import ROOT
from tests.support.stack import DEPLOY, read_yaml

# A name is text, also inside the queries of a summary.
MODEL = 'fr"aud\\ {{ 1 }}'
SUMMARY, ADVICE = f"Something of {MODEL} is <wrong>.", "Mend it."
PARTS = {
    "ModelSliceAUCDropped": {"version": "8"},
    "ModelSliceNoBetterThanRandom": {"segment": "country=DE"},
    "ModelLabelSourceSilent": {"source": "reviews"},
    "ModelBlind": {"reason": "overtaken"},
    "AUCMonitorAtLimit": {"limit": "versions"},
}
NAMES = [name for name in KINDS if name != "AUCMonitorLagging"]


def labels_of(name):
    return ({"model": MODEL} if KINDS[name].is_of_models else {}) | PARTS.get(name, {})


def finding(name):
    labels = labels_of(name)
    return KINDS[name].found(labels.pop("model", ""), 0, SUMMARY, ADVICE, **labels)


DROP = finding("ModelAUCDropped")


def scrape(minute, *findings, lag=0, **source):
    own = [each for each in findings if each.name == kinds.RELOAD_FAILED.name]
    snapshot = Snapshot(0, [], Counts(), None, None, findings=[*{*findings} - {*own}])
    source = SourceStatus(ready=not lag, clock_lag=lag * SECOND, **source)
    families = metric_families(Status(snapshot, source, minute * MINUTE, own_findings=own))
    return [sample[:3] for family in families.collect() for sample in family.samples]


def play(scene, minutes=45, replica=None):
    timeline = Timeline()
    for minute in range(minutes + 1):
        timeline.add(minute, scene(minute))
        timeline.add(minute, (replica or scene)(minute), instance="b")
    return timeline


@pytest.mark.parametrize("name", NAMES)
def test_it_fires_once_for_two_replicas_and_in_its_own_namespace(name, tmp_path):
    timeline = Timeline()
    for minute, instance in product(range(46), "ab"):
        timeline.add(minute, scrape(minute, finding(name)), instance, namespace="prod")
        timeline.add(minute, scrape(minute), instance, namespace="staging")
    timeline.fires(name, 45, SUMMARY, ADVICE, namespace="prod", **labels_of(name))
    timeline.only(name).check(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_it_waits(name, tmp_path):
    minutes = range(5, 5 + KINDS[name].wait // MINUTE)
    play(lambda m: scrape(m, *[finding(name)] * (m in minutes))).only().check(tmp_path)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "AUCMonitorReloadFailed"])
def test_a_standing_alert_outlasts_a_restart_from_nothing(name, tmp_path):
    def scene(minute):
        if 35 <= minute < 55:
            return None
        if 55 <= minute < 65:
            return scrape(minute, lag=(65 - minute) * 3600)
        return scrape(minute, finding(name))

    play(scene, 95).stands(name, since=34).only(name, "AUCMonitorDown").check(tmp_path)


def test_a_summary_that_changes_is_the_same_alert_and_others_keep_their_own(tmp_path):
    other = replace(DROP, model="other", summary="Another.")
    timeline = play(lambda m: scrape(m, replace(DROP, summary=f"At {m}."), *[other] * (m > 44)))
    timeline.fires(DROP.name, 45, "At 45.", ADVICE, model=MODEL)
    timeline.stands(DROP.name, since=3).check(tmp_path)


def outage(minute, start, end, *findings):
    is_out = start <= minute < end
    lag = 60 * (minute - start + 1) * is_out
    return scrape(minute, *findings, lag=lag, reachable=not is_out, was_ready=True)


def test_a_standing_page_outlasts_a_broker_outage(tmp_path):
    timeline = play(lambda m: outage(m, 10, 35, DROP)).stands(DROP.name, since=3)
    timeline.only(DROP.name, "AUCMonitorLagging").check(tmp_path)


def test_a_dip_that_is_cut_off_by_a_broker_outage_is_quiet(tmp_path):
    play(lambda m: outage(m, 21, 30, *[DROP] * (20 <= m < 30))).only().check(tmp_path)


def test_an_old_backlog_full_of_trouble_is_quiet(tmp_path):
    timeline = play(lambda m: scrape(m, *[DROP] * (m < 25), lag=max(0, 25 - m) * 3600))
    timeline.only().check(tmp_path)


def test_a_page_resolves_once_the_monitor_is_back_and_sees_a_recovery(tmp_path):
    timeline = play(lambda m: scrape(m, DROP) if m < 10 else None if m < 14 else scrape(m))
    timeline.fires(DROP.name, 13, f"No replica can say more of {MODEL} now.", "", model=MODEL)
    timeline.only(since=18).check(tmp_path)


def test_a_drop_pages_although_transactions_keep_the_monitor_a_little_behind(tmp_path):
    timeline = play(lambda m: scrape(m, DROP, lag=60 * (m % 2), was_ready=True))
    timeline.only(DROP.name).check(tmp_path)


def test_a_monitor_that_cannot_read_is_lagging(tmp_path):
    summary = "auc-monitor is not keeping up with Kafka: it is 46m 0s behind."
    timeline = play(lambda m: outage(m, 0, 99, DROP)).fires("AUCMonitorLagging", 45, summary)
    timeline.only("AUCMonitorLagging").check(tmp_path)


def test_a_stuck_monitor_that_still_says_ready_is_lagging(tmp_path):
    play(lambda m: scrape(min(m, 5))).only("AUCMonitorLagging").check(tmp_path)


def test_a_replica_that_is_behind_is_out_and_is_not_believed(tmp_path):
    summary = "Replica b of auc-monitor is down or behind."
    timeline = play(scrape, replica=lambda m: scrape(m, DROP, lag=3600))
    timeline.fires("AUCMonitorReplicaOut", 45, summary, instance="b")
    timeline.only("AUCMonitorReplicaOut").check(tmp_path)


def test_a_monitor_is_down_unless_it_only_restarts(tmp_path):
    summary = "No replica of auc-monitor can be scraped."
    play(lambda m: None).fires("AUCMonitorDown", 45, summary).only("AUCMonitorDown").check(tmp_path)
    Timeline().fires("AUCMonitorDown", 5, summary).check(tmp_path)
    play(lambda m: None if 20 <= m < 23 else scrape(m)).only().check(tmp_path)


def test_alertmanager_mutes_just_what_the_monitor_calls_explained():
    def names(matchers):
        [pattern] = re.findall(r'^alertname=~?"(.*)"$', "".join(matchers))
        return [name for name in KINDS if re.fullmatch(pattern, name)]

    muted = {
        pair
        for rule in read_yaml(DEPLOY / "prometheus" / "alertmanager.yml")["inhibit_rules"]
        for pair in product(names(rule["target_matchers"]), names(rule["source_matchers"]))
    }
    assert muted == {(kind.name, by.name) for kind in KINDS.values() for by in kind.explained_by}


def test_the_rules_read_only_metrics_that_exist():
    assert set(re.findall(rf"(?<![:\w]){PREFIX}(\w+)", RULES.read_text())) <= set(HELP)


def test_each_alert_has_its_section_in_the_runbook():
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    assert sorted(re.findall(r"^## (\w+)$", runbook, re.MULTILINE)) == sorted(ALERTS)
    assert all(f"`{reason}`" in runbook for reason in BlindReason)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
        row = f"[{name}](#{name.lower()}) | {rule['labels']['severity']} | {rule['for']}"
        assert row in runbook
