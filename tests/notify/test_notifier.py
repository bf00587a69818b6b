"""Findings to a real HTTP server, on a clock of the test's own."""

import logging
from itertools import count

import pytest
from msgspec.structs import replace

from monitor.commands.run.own_findings import OwnFindings
from monitor.config.schema import NotifySection
from monitor.engine.findings import kinds
from monitor.outputs.notify import webhook as webhooks
from monitor.outputs.notify.notifier import Notifier
from monitor.status import Loading, SourceStatus, Status
from monitor.timespan import HOUR, MINUTE
from tests.servers.alertmanager import webhook
from tests.support.rig import MemoryStore, Rig, micros

DROP = kinds.DROPPED.found("default", micros(0), "It dropped.")
RANDOM = kinds.RANDOM.found("default", micros(0), "It is random.")
SUSPICIOUS = kinds.SUSPICIOUS.found("default", micros(0), "It is too good.")


class Monitor:
    """Goes on in steps of half a minute."""

    def __init__(self, url, **section):
        self.sections = [NotifySection(url=url, **{"format": "json"} | section)]
        self.snapshot = Rig().feed([{"time": 0, "score": 1, "label": 1}]).engine.snapshot()
        self.store, self.now = MemoryStore(), micros(0)
        self.restart()

    def restart(self):
        self.notifier = Notifier(self.store)
        self.notifier.configure(self.sections)
        return self

    def run(self, minutes, *findings, ready=True):
        for _ in range(int(2 * minutes)):
            self.now += MINUTE // 2
            snapshot = replace(self.snapshot, findings=kinds.worst_first(findings))
            self.notifier.follow(Status(snapshot, SourceStatus(ready), self.now))
            self.store.write(self.notifier.take_changes())
            self.notifier.send()
            self.notifier.collect(10)
        self.store.write(self.notifier.take_changes())
        return self


@pytest.fixture
def hook(monkeypatch):
    """No pause between two posts lasts longer than a step."""
    monkeypatch.setattr(webhooks, "monotonic", count(step=100).__next__)
    answers = []
    with webhook(answers) as (url, received):
        yield f"{url}/secret", received, answers


def told(received):
    return [(post["status"], post["name"]) for post in received]


ONE_INCIDENT = [("firing", DROP.name), ("resolved", DROP.name)]


def test_one_incident_is_one_message_through_flickers_restarts_and_what_it_explains(hook):
    url, received, _ = hook
    monitor = Monitor(url, severity="warning").run(1.5, DROP).run(1).run(2, DROP)
    assert not received
    monitor.run(20, DROP, RANDOM).run(1, RANDOM).run(1, DROP, RANDOM)
    monitor.restart().run(30, ready=False).run(5, DROP, RANDOM)
    assert told(received) == ONE_INCIDENT[:1]
    monitor.run(4, RANDOM).restart().run(30)
    assert told(received) == ONE_INCIDENT
    assert received[0]["key"] == received[1]["key"]
    assert received[0].items() >= {"since": "2023-11-14T22:13:20Z", "advice": DROP.advice}.items()


def test_an_incident_that_ended_while_the_monitor_was_down_is_resolved(hook):
    url, received, _ = hook
    Monitor(url).run(3, DROP).restart().run(1, ready=False).run(3)
    assert told(received) == ONE_INCIDENT


def test_nothing_is_told_of_a_backlog(hook):
    url, received, _ = hook
    Monitor(url).run(30, DROP, ready=False).run(30)
    assert not received


def test_replicas_agree_on_the_key_and_models_differ(hook):
    url, received, _ = hook
    for finding in (DROP, replace(DROP, since=1, summary="Other."), replace(DROP, model="other")):
        Monitor(url).run(3, finding)
    assert received[0]["key"] == received[1]["key"] != received[2]["key"]


@pytest.mark.parametrize(("severity", "posts"), [("critical", 0), ("warning", 1)])
def test_warnings_are_told_only_if_asked_for(severity, posts, hook):
    url, received, _ = hook
    Monitor(url, severity=severity).run(20, SUSPICIOUS)
    assert len(received) == posts


def test_a_failing_webhook_gets_everything_in_order_in_the_end(hook, caplog):
    url, received, answers = hook
    answers += [500, 429, 404, 302] * 5
    with caplog.at_level(logging.DEBUG, "monitor"):
        monitor = Monitor(url).run(3, DROP).run(3)
        assert (received, monitor.notifier.unsent) == ([], {1: 2})
        monitor.restart().run(10)
    assert (told(received), monitor.notifier.unsent) == (ONE_INCIDENT, {1: 0})
    assert "Webhook 1 answered HTTP 500" in caplog.text
    assert "secret" not in caplog.text + str(monitor.store.values)


def test_a_message_that_is_refused_keeps_no_other_back(hook):
    url, received, answers = hook
    answers.append(400)
    Monitor(url).run(3, DROP).run(3)
    assert told(received) == ONE_INCIDENT[1:]


def test_a_new_webhook_is_told_what_stands_and_an_old_one_is_not_told_again(hook):
    url, received, _ = hook
    monitor = Monitor(url).run(3, DROP)
    monitor.notifier.configure([NotifySection(url=f"{url}2"), *monitor.sections])
    monitor.run(1, DROP)
    assert [post.get("status") or post["text"][:7] for post in received] == ["firing", "Firing:"]


def test_slack_gets_one_message_for_many_models_whose_names_stay_text(hook):
    url, received, _ = hook
    names = ["<!channel>", "a\nResolved: <http://x|y> &amp;", *map(str, range(198))]
    Monitor(url, format="slack").run(3, *(kinds.DROPPED.found(n, 0, f"{n} fell.") for n in names))
    [post] = received
    lines = post["text"].splitlines()
    assert "&lt;!channel&gt; fell." in lines[0]
    assert "a\\nResolved: &lt;http://x|y&gt; &amp;amp;" in lines[1]
    assert lines[20:] == ["180 more have started and 0 have ended."]


def test_a_model_that_is_gone_is_not_called_resolved(hook):
    url, received, _ = hook
    Monitor(url, format="slack").run(3, replace(DROP, model="gone")).run(3)
    assert received[1]["text"].startswith("Ended, as the model is no longer in use")


@pytest.mark.parametrize(
    ("lag", "found_from"),
    [(lambda m: m * MINUTE, 5), (lambda m: HOUR, 5), (lambda m: (60 - m) * HOUR, None)],
    ids=["falling behind", "standing still", "gaining"],
)
def test_the_monitor_lags_unless_it_gains(lag, found_from):
    own = OwnFindings(0)
    sources = (SourceStatus(False, clock_lag=lag(minute)) for minute in range(60))
    found = [m for m, source in enumerate(sources) if [*own.at(m * MINUTE, source, Loading(0))]]
    assert found == ([*range(found_from, 60)] if found_from else [])
