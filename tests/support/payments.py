"""Months of payments whose true labels are known, and the jobs that report them. Times in days."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from monitor.engine.batch import Batch, Names
from monitor.timespan import DAY
from tests.support.batches import rows
from tests.support.rig import micros

SECONDS = 86_400


@dataclass(frozen=True)
class Job:
    """The labels that one job sends: of which payments, saying what, and when."""

    ids: np.ndarray
    labels: np.ndarray
    known: np.ndarray
    sent: np.ndarray

    def where(self, kept):
        return Job(self.ids[kept], self.labels[kept], self.known[kept], self.sent[kept])

    def paused(self, start, end):
        """What was due meanwhile comes in the ten minutes after the end."""
        due = (start <= self.sent) & (self.sent < end)
        backfill = end + (self.sent - start) / (end - start) / 144
        return replace(self, sent=np.where(due, backfill, self.sent))

    def losing(self, start, end=math.inf, share=1.0):
        chance = np.random.default_rng(1).random(len(self.ids))
        return self.where(~((start <= self.sent) & (self.sent < end) & (chance < share)))


class Payments:
    def __init__(self, days, a_day=1000, fraud=0.04, auc=0.845, collapse=math.inf, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        count = int(days * a_day)
        self.days, self.ids, self.collapse = days, np.arange(count), collapse
        self.times = np.sort(rng.uniform(0, days, count))
        self.truth = rng.random(count) < fraud
        shift = math.sqrt(2) * NormalDist().inv_cdf(auc) * (self.times < collapse)
        self.scores = rng.normal(self.truth * shift)
        self.keys = rng.integers(1, 2**64, (count, 2), np.uint64)

    def job(self, chosen, least, most, nightly=False, labels=None):
        ids = self.ids[chosen]
        known = self.times[ids] + self.rng.uniform(least, most, len(ids))
        sent = np.ceil(known) + self.rng.uniform(0, 0.005, len(ids)) if nightly else known
        return Job(
            ids, self.truth[ids] if labels is None else np.full(len(ids), labels), known, sent
        )

    def usual_jobs(self, missing):
        """Analysts review the top scores, banks report frauds, and a job clears all the rest."""
        reviewed = self.scores > 1.4
        jobs = {
            "reviews": self.job(reviewed, 0.02, 0.2),
            "chargebacks": self.job(self.truth & ~reviewed, 2, 20, nightly=True),
        }
        if missing == "ignore":
            jobs["clearing"] = self.job(~self.truth & ~reviewed, 24, 24, nightly=True)
        return jobs

    def events(self, jobs, one_topic=False, own_times=False, model="default"):
        """In the order of their arrival, which is also their time unless labels have their own."""
        predictions = rows(micros_of(self.times), self.scores, model=model)
        predictions.id, predictions.watermark = self.keys, predictions.time
        parts = [predictions]
        for name, job in jobs.items():
            parts.append(
                told := rows(micros_of(job.known if own_times else job.sent), None, job.labels)
            )
            told.id, told.watermark = self.keys[job.ids], micros_of(job.sent)
            told.source = Names.all("labels" if one_topic else name, len(told))
        events = Batch.concat(parts)
        events = events[events.watermark.argsort(kind="stable")]
        return events[events.watermark < micros_of(self.days)]

    def true_auc(self, start, end):
        """Of the payments of those days."""
        chosen = (start <= self.times) & (self.times < end)
        return _auc(self.truth[chosen], self.scores[chosen])

    def latest_auc(self, end, count):
        last = self.times.searchsorted(end)
        chosen = slice(max(last - count, 0), last)
        return _auc(self.truth[chosen], self.scores[chosen])


def play(rig, events, start, end, step=None):
    """Feeds the events of those days, and yields the day after each step."""
    for day in np.arange(start, end, step or end - start).tolist():
        until = min(day + (step or end - start), end)
        first, last = events.watermark.searchsorted(micros_of(np.array([day, until])))
        rig.add(events[first:last], until * SECONDS)
        yield until


def run(rig, events, start, end, step=None):
    for _ in play(rig, events, start, end, step):
        pass
    return rig


def day_of(time):
    return (time - micros(0)) / DAY


def _auc(truth, scores):
    """For scores without ties. Scikit-learn's checks would take most of a test's time."""
    negatives = np.sort(scores[~truth])
    return negatives.searchsorted(scores[truth]).mean() / len(negatives)


def micros_of(days):
    return (micros(0) + np.asarray(days) * DAY).astype(np.int64)
