"""From Kafka to a webhook with the monitor alone, whose waits are a second to the minute."""

import json
import random
import socket
import time

from tests.servers.alertmanager import webhook
from tests.support.sending import now_ms
from tests.support.traffic import scored


def sender(kafka, topic):
    rng = random.Random(0)

    def send(count, auc, at=None):
        labels, scores = zip(*(scored(rng, auc) for _ in range(count)), strict=True)
        kafka.send([(topic, 0, at, {"model": "<!channel>", "label": labels, "score": scores})])

    return send


def drops(monitor):
    return [a for a in monitor.detail("<!channel>")["alerts"] if a["kind"] == "auc_drop"]


def test_a_collapse_is_told_once_through_a_kill_and_an_old_one_never(kafka, monitors):
    topic = kafka.topic("scored")
    send, start = sender(kafka, topic), now_ms() - 26 * 60_000
    for minute, auc in enumerate([0.85] * 10 + [0.5] * 4 + [0.86] * 12):
        send(1000, auc, start + 60_000 * minute)
    with webhook() as (url, received), socket.create_server(("127.0.0.1", 0)) as deaf:
        notify = [
            {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}/hunter2"},
            {"url": f"{url}/hunter2", "format": "json"},
        ]
        monitor = monitors(kafka, topic, windows=[2000], notify=notify).hurry().start()
        monitor.caught_up()
        monitor.stop()
        send(4000, 0.5)
        time.sleep(2)
        started = time.time()
        monitor.start().wait(lambda: received, "the page")
        old, new = drops(monitor)
        assert (old["told"], new["told"], new["alerted_at"] > started) == (False, True, True)
        monitor.scrape_when(lambda s: s.value("notices_unsent", webhook="2") == 0, "the save")

        monitor.process.kill()
        monitor.start().caught_up()
        assert drops(monitor)[1]["alerted_at"] == new["alerted_at"]
        send(12_000, 0.86)
        monitor.wait(lambda: received[1:], "the resolution")
        shown = monitor.get("/metrics")[1] + monitor.get("/api/status")[1]
        monitor.stop()
    assert [(post["status"], post["name"], post["model"]) for post in received] == [
        (status, "ModelAUCDropped", "<!channel>") for status in ("firing", "resolved")
    ]
    assert "ModelAUCDropped (critical): The AUC of <!channel> dropped" in monitor.log
    assert "hunter2" not in monitor.log + shown


def test_a_monitor_that_cannot_reach_kafka_says_so(kafka, monitors):
    with webhook() as (url, received):
        monitor = monitors(kafka, "no-such-topic", notify={"url": url}).hurry().start()
        [post] = monitor.wait(lambda: received, "the page")
    assert post["text"].startswith("Firing: AUCMonitorLagging (critical). The monitor cannot read")


def test_check_sends_a_test_message_only_when_asked(cli, tmp_path):
    def check(url, *flags):
        config = {"kafka": {"bootstrap_servers": "127.0.0.1:1"}, "predictions": {"topic": "a"}}
        (tmp_path / "c.yaml").write_text(json.dumps(config | {"notify": [{"url": url}]}))
        result = cli("check", "--config", tmp_path / "c.yaml", "--offline", *flags)
        assert "hunter2" not in result.output
        return result.exit_code != 0, result.output

    with webhook([403]) as (url, received):
        assert "was not tried" in check(f"{url}/hunter2")[1]
        failed, said = check(f"{url}/hunter2", "--notify")
        assert failed and "error: webhook 1 (slack, critical findings) answered HTTP 403" in said
        assert not check(f"{url}/hunter2", "--notify")[0]
    assert [post["text"][:5] for post in received] == ["Test:"]
    failed, said = check("hooks.example/hunter2")
    assert failed and "https://" in said
