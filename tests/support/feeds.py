"""A year of labels as organisations send them. Times are in days, and day 0 is a Monday.

A feed turns a world of payments into the jobs that label them. In the healthy ones the labels are
untidy but tell the truth about the model. In the broken ones a job fails on the day `BREAKS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tests.support.batches import rows
from tests.support.payments import Job, Payments, day_of, micros_of, run
from tests.support.rig import Rig

DAYS, BREAKS, FAULT_BEGINS = 365, 150, 200
FAULTS = "collapse", "weak", "attack"
_CLOSED = {45, 46, *range(98, 112), 179, 262, 263, 357, 358, 359, 360}  # with a summer shutdown
_OPEN = np.array([day for day in range(2 * DAYS) if day % 7 < 5 and day not in _CLOSED])


@dataclass(frozen=True)
class Feed:
    jobs: Callable[[Payments], dict[str, Job]]
    wait: int
    missing: str = "ignore"
    a_day: int = 400
    fraud: float = 0.1
    season: Callable = lambda days: 1  # a factor on the share of frauds
    change: Callable[[Payments], None] = lambda world: None  # to the predictions
    one_topic: bool = False

    def world(self, fault="", seed=0):
        world = Payments(DAYS, self.a_day, seed=seed)
        rng, count = world.rng, len(world.ids)
        world.truth = rng.random(count) < self.fraud * self.season(world.times)
        is_faulty = (world.times >= FAULT_BEGINS) & bool(fault)
        shift = {"collapse": 0, "weak": 0.8}.get(fault, 1.44)
        world.scores = rng.normal(world.truth * np.where(is_faulty, shift, 1.44))
        if fault == "attack":  # The new frauds score as honest payments do.
            world.truth |= is_faulty & (rng.random(count) < self.fraud)
        self.change(world)
        return world

    def rig(self):
        return Rig(wait=f"{self.wait}d", missing_label=self.missing)

    def events(self, world):
        return world.events(self.jobs(world), self.one_topic)


@dataclass
class Outcome:
    rig: Rig
    lost: int  # pairs that the counting rule has, and the monitor has not
    blind_days: list[float]
    drops: list[tuple[str, float]]  # each change of `auc_drop`, with its day
    joined_drops: list[tuple[str, float]]  # the same, of the rule's pairs as joined rows


def watch(feed, fault="", seed=0, step=5):
    world = feed.world(fault, seed)
    jobs = feed.jobs(world)
    events, rig, blind_days = world.events(jobs, feed.one_topic), feed.rig(), []
    for day in range(0, DAYS, step):
        if run(rig, events, day, min(day + step, DAYS)).engine.snapshot().models[0].blind:
            blind_days.append(day + step)

    labels = np.full(len(world.ids), 0 if feed.missing == "negative" else -1)
    for job in jobs.values():  # A later job's labels are the later ones.
        job = job.where(job.sent <= world.times[job.ids] + feed.wait)
        labels[job.ids] = job.labels
    due = (labels >= 0) & (world.times + feed.wait < DAYS)
    joined = Rig().add(rows(micros_of(world.times[due]), world.scores[due], labels[due]))
    lost = int(due.sum()) - rig.stream().pairs
    return Outcome(rig, lost, blind_days, _drops(rig), _drops(joined))


def _drops(rig):
    return [(c.after, day_of(c.time)) for c in rig.alerts if "firing" in (c.before, c.after)]


def _sent_on(days, job, hour=2):
    """Loaded in ten minutes, at that hour of the next of these days."""
    loads = np.asarray(days) + hour / 24
    return replace(job, sent=loads[loads.searchsorted(job.known)] + job.known * 997 % 1 / 144)


def _chance(world, share):
    return world.rng.random(len(world.ids)) < share


def _quick(world, chosen=None):
    return world.job(world.ids if chosen is None else chosen, 0, 0.2)


def _fraud_desk(world, threshold=1.4, sampled=True, clears_all=False):
    """Reviews in hours, chargebacks in weeks, and a job that clears the rest after 24 days."""
    reviewed = world.scores > threshold
    cleared = ~reviewed & sampled & (clears_all | ~world.truth)
    return {
        "reviews": _quick(world, reviewed & sampled),
        "clearing": world.job(cleared, 24, 24, nightly=True, labels=0),
        "chargebacks": world.job(world.truth & ~reviewed & sampled, 2, 20, nightly=True),
    }


def _frauds_only(world):
    reviewed = world.scores > 1.4
    return {
        "reviews": _quick(world, world.truth & reviewed),
        "chargebacks": _sent_on(_OPEN, world.job(world.truth & ~reviewed, 2, 20)),
    }


def _cleared_unless_charged_back(world, share=1.0):
    jobs = _fraud_desk(world, clears_all=True)
    chargebacks = jobs["chargebacks"].losing(BREAKS, share=1 - share)
    clearing = jobs["clearing"].where(~np.isin(jobs["clearing"].ids, chargebacks.ids))
    return jobs | {"chargebacks": chargebacks, "clearing": clearing}


def _corrected(world):
    """Every payment is called honest at first, and a fraud is put right within two weeks."""
    return {
        "first": world.job(world.ids, 0, 0.2, labels=0),
        "corrections": world.job(world.truth, 1, 14, nightly=True),
    }


def _long_tail(world):
    job = _quick(world)
    known = job.known + world.rng.exponential(5, len(job.ids))
    return {"labels": _sent_on(np.flatnonzero(np.arange(900) % 7 < 5), replace(job, known=known))}


def _slowing_down(world):
    """Reviewers take an hour at first, and in the autumn five days."""
    job = _quick(world)
    late = 5 * (job.known > 120) * (world.scores > 1) * world.rng.random(len(job.ids))
    return {"labels": replace(job, sent=job.sent + late)}


def _new_topic(world):
    job = _quick(world)
    return {"old": job.where(job.sent < 170), "new": job.where(job.sent >= 170)}


def _audited(world, reviews=True, audits=True):
    """Top scores are all reviewed, and a tenth of the rest, by the same people."""
    chosen = (world.scores > 1) & reviews | _chance(world, 0.1) & audits
    return {"labels": _quick(world, chosen)}


def _in_nightly_runs(world):
    world.times = np.sort(world.times // 1 + world.rng.uniform(0, 0.003, len(world.ids)))


def _rescaled(world):
    world.scores = np.where(world.times < 120, world.scores, 40 + 9 * world.scores)


def _swings(days):
    return np.exp(0.5 * np.sin(days / 17) + 0.3 * np.sin(days / 3))


def _before_it_breaks(world):
    return world.times < BREAKS


HEALTHY = {
    "reviewers with a summer shutdown": Feed(
        lambda w: {"labels": _sent_on(_OPEN, _quick(w), 9)}, 21
    ),
    "the same, at 50 a day": Feed(
        lambda w: {"labels": _sent_on(_OPEN, _quick(w), 9)}, 21, a_day=50
    ),
    "quarterly loads": Feed(lambda w: {"labels": _sent_on(range(0, 900, 91), _quick(w))}, 100),
    "a long tail of delays, loaded on workdays": Feed(_long_tail, 30),
    "reviewers who slow down": Feed(_slowing_down, 7),
    "a topic that is replaced": Feed(_new_topic, 2),
    "nightly scoring": Feed(lambda w: {"labels": _quick(w)}, 1, change=_in_nightly_runs),
    "labels that are corrected": Feed(_corrected, 16),
    "a sample that comes and goes": Feed(
        lambda w: {"labels": _quick(w, _chance(w, 0.5 + 0.3 * np.sign(np.sin(w.times / 9))))}, 1
    ),
    "three jobs, and a sample that halves": Feed(
        lambda w: _fraud_desk(w, sampled=_chance(w, np.where(w.times < 120, 1, 0.5))), 28
    ),
    "three jobs, and a new review threshold": Feed(
        lambda w: _fraud_desk(w, np.where(w.times < 120, 1.0, 2.0)), 28, one_topic=True
    ),
    "three jobs, and a swinging fraud rate": Feed(_cleared_unless_charged_back, 28, season=_swings),
    "all frauds and a tenth of the rest": Feed(
        lambda w: {"labels": _quick(w, w.truth | _chance(w, 0.1))}, 1, a_day=1000, season=_swings
    ),
    "frauds only, with a swinging rate": Feed(_frauds_only, 40, "negative", season=_swings),
    "clicks, with a swinging rate": Feed(
        lambda w: {"clicks": _quick(w, w.truth)}, 1, "negative", fraud=0.2, season=_swings
    ),
    "clicks, and a release on another scale": Feed(
        lambda w: {"clicks": _quick(w, w.truth)}, 1, "negative", fraud=0.2, change=_rescaled
    ),
}
BROKEN = {
    "reviews stop": Feed(
        lambda w: (jobs := _fraud_desk(w)) | {"reviews": jobs["reviews"].losing(BREAKS)}, 28
    ),
    "clearing stops": Feed(
        lambda w: (jobs := _fraud_desk(w)) | {"clearing": jobs["clearing"].losing(BREAKS)},
        28,
        one_topic=True,
    ),
    "chargebacks stop, and are cleared": Feed(
        lambda w: _cleared_unless_charged_back(w, share=0), 28, one_topic=True
    ),
    "reviews stop, where only frauds are sent": Feed(
        lambda w: (jobs := _frauds_only(w)) | {"reviews": jobs["reviews"].losing(BREAKS)},
        40,
        "negative",
        one_topic=True,
    ),
    "60% of clicks are lost": Feed(
        lambda w: {"clicks": _quick(w, w.truth).losing(BREAKS, share=0.6)}, 1, "negative", fraud=0.2
    ),
    "audits stop": Feed(lambda w: _audited(w, audits=_before_it_breaks(w)), 1, a_day=1500),
    "top scores go unreviewed": Feed(
        lambda w: _audited(w, reviews=_before_it_breaks(w)), 1, a_day=1500
    ),
}
