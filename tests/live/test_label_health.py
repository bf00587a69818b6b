"""A label job that dies and backfills, and a second of labels that Kafka loses."""

import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor import backtest
from tests.support.payments import Payments
from tests.support.sending import HOUR, MINUTE, now_ms
from tests.support.traffic import scored

DAY = 24 * HOUR
both_modes = pytest.mark.parametrize("missing", ["ignore", "negative"])


class Feed:
    """A model's predictions of the last days, each labelled a minute later. Times are in ms."""

    def __init__(self, kafka, topic, model, missing, days):
        self.topic, self.labels, self.now = topic, kafka.topic(f"{model}-labels"), now_ms()
        self._model, self._missing, rng = model, missing, random.Random(model)
        times = range(self.now - days * DAY, self.now - 2 * MINUTE, 4 * MINUTE)
        self.rows = [(time, *scored(rng, 0.85)) for time in times]

    def predictions(self):
        return [
            (self.topic, 0, at, {"id": f"{self._model}{at}", "model": self._model, "score": score})
            for at, _, score in self.rows
        ]

    def told(self, start, end, sent=lambda time: time):
        return [
            (
                self.labels,
                0,
                sent(at + MINUTE),
                {"id": f"{self._model}{at}", "label": label, "t": at + MINUTE},
            )
            for at, label, _ in self.rows
            if start <= at < end and (label or self._missing == "ignore")
        ]

    def auc(self, count):
        _, labels, scores = zip(*self.rows[:count], strict=True)
        return pytest.approx(roc_auc_score(labels, scores), abs=1e-12)


def blind(scrape):
    return [sample.labels["reason"] for sample in scrape.select("blind") if sample.value]


@both_modes
@pytest.mark.parametrize("fields", [{}, {"time": "t"}], ids=["dated when sent", "true times"])
def test_predictions_are_held_until_the_backfill(kafka, monitors, missing, fields):
    feed = Feed(kafka, kafka.topic("predictions"), "fraud", missing, days=8)
    died = feed.now - 2 * DAY
    kafka.send(feed.predictions() + feed.told(0, died))
    labels = {"topic": feed.labels, "fields": fields}
    monitor = monitors(kafka, feed.topic, labels, wait="1d", missing_label=missing, lateness="auto")
    scrape = monitor.start().scrape_after(feed.now - MINUTE)
    assert (blind(scrape), scrape.total("band", band="unknown")) == (["labels_overdue"], 1)
    assert scrape.total("pairs_total") <= 6 * 360
    assert scrape.value("labels_silent") == 1
    monitor.wait_for_log(f"Its labels from '{feed.labels}' are overdue since")

    kafka.send(feed.told(died, feed.now, sent=lambda _: None))
    monitor.scrape_when(lambda s: not s.value("labels_silent"), "the labels to come")
    monitor.stop()
    scrape = monitor.set_clock(3 * HOUR).start().scrape_after(feed.now + 3 * HOUR - MINUTE)
    assert (blind(scrape), scrape.total("band", band="good")) == ([], 1)
    pairs = int(scrape.total("pairs_total"))
    assert pairs == pytest.approx(7 * 360 + 45, abs=1)
    assert scrape.total("auc") == feed.auc(pairs)
    assert scrape.sum("alert_transitions_total", state="firing") == 0
    assert scrape.value("lateness_seconds", topic=feed.labels) == 5


def test_through_a_holiday_a_backfill_and_a_collapse(kafka, monitors):
    """Forty days of reviews in office hours. The job has now been dead for longer than the wait."""
    world, now = Payments(40, a_day=400, fraud=0.2, collapse=31), now_ms()
    job = world.job(world.ids, 0, 0.1)
    days = np.array([day for day in range(50) if day % 7 < 5 and day not in (17, 18)])
    opens = days[(days + 17 / 24).searchsorted(job.known)] + 9 / 24
    sent = np.maximum(job.known, opens + job.known % 0.01)
    predictions, labels = kafka.topic("predictions"), kafka.topic("labels")

    def millis(day):
        return now - int((40 - day) * DAY)

    def told(chosen, when):
        ids = chosen.nonzero()[0][sent[chosen].argsort()].tolist()
        return [(labels, 0, when(n), {"id": n, "label": int(world.truth[n])}) for n in ids]

    scored = enumerate(zip(world.times, world.scores.tolist(), strict=True))
    kafka.send([(predictions, 0, millis(day), {"id": n, "score": s}) for n, (day, s) in scored])
    kafka.send(told(sent < 29.6, lambda n: millis(sent[n])))
    monitor = monitors(kafka, predictions, labels, wait="6d", windows=[20_000]).start()
    scrape = monitor.scrape_after(now - MINUTE)
    assert (blind(scrape), scrape.value("labels_silent")) == (["labels_overdue"], 1)
    assert scrape.sum("predictions_settled_total", outcome="unlabelled") == 0
    assert scrape.sum("drift") == 0

    kafka.send(told(sent >= 29.6, lambda _: None))
    scrape = monitor.scrape_when(lambda s: not blind(s), "the hold to end by itself")
    pairs = int(scrape.total("pairs_total"))
    assert pairs == pytest.approx(world.times.searchsorted(34), abs=1)
    truth, scores = world.truth[:pairs], world.scores[:pairs]
    assert scrape.total("auc") == pytest.approx(roc_auc_score(truth, scores), abs=1e-12)
    joined = {"label": truth, "score": scores, "time": [*map(millis, world.times[:pairs])]}
    [drop] = (a for a in backtest(joined).to_dict()["alerts"] if a["kind"] == "auc_drop")
    [episode] = monitor.detail()["alerts"]
    assert (episode["kind"], episode["outcome"]) == ("auc_drop", "firing")
    assert episode["baseline"] == pytest.approx(drop["baseline_auc"])


@both_modes
@pytest.mark.parametrize("is_large", [False, True], ids=["one label", "two days"])
def test_a_loss_costs_only_what_it_could_bias(kafka, monitors, missing, is_large):
    topic = kafka.topic("predictions")
    lossy, sound = (Feed(kafka, topic, model, missing, days=12) for model in ("lossy", "sound"))
    stopped = lossy.now - 6 * DAY
    predictions = sorted(lossy.predictions() + sound.predictions(), key=lambda m: m[2])
    before = lossy.told(0, stopped)
    kafka.send([m for m in predictions if m[2] < stopped] + before + sound.told(0, stopped))
    labels = {"topic": [lossy.labels, sound.labels]}
    monitor = monitors(kafka, topic, labels, wait="2d", missing_label=missing)
    monitor.set_clock(stopped + MINUTE - now_ms()).start().scrape_after(stopped)
    monitor.stop()

    kafka.send([m for m in predictions if m[2] >= stopped])
    kafka.send(lossy.told(stopped, lossy.now) + sound.told(stopped, sound.now))
    lost = len(lossy.told(stopped, stopped + 2 * DAY)) if is_large else 1
    kafka.trim(lossy.labels, len(before) + lost)
    scrape = monitor.set_clock(0).start().scrape_after(sound.now - MINUTE)
    assert f"The labels that were lost number about {lost}." in monitor.log
    left_out = scrape.value("predictions_settled_total", model="lossy", outcome="in_gap")
    assert left_out == pytest.approx(720, abs=60) if is_large else left_out < 10
    assert scrape.value("predictions_settled_total", model="sound", outcome="in_gap") == 0
    pairs = int(scrape.total("pairs_total", model="sound"))
    assert pairs == pytest.approx(3600, abs=1)
    assert scrape.total("auc", model="sound") == sound.auc(pairs)
    assert scrape.total("auc", model="lossy") == pytest.approx(lossy.auc(pairs).expected, abs=0.015)
    assert (blind(scrape), scrape.sum("alert_transitions_total", state="firing")) == ([], 0)
