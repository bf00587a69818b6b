"""Streams measured in days. Those with versions go through the whole engine."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.streams import AUC, RATE, plain
from benchmarks.alerts.watching import TIMED, alarms, blocks_of
from benchmarks.tables import Table, count, spread
from monitor.drift import drop
from monitor.drift.blocks import OpenBlock
from monitor.drift.detector import AlertState
from monitor.engine.batch import Batch
from monitor.timespan import DAY, HOUR, SECOND
from tests.support.batches import rows
from tests.support.rig import Rig

DAILY = 20_000


class Release(NamedTuple):
    version: str
    auc: float = AUC
    offset: float = 0.0  # added to its scores


Story = Sequence[Sequence[Release]]  # for each day, the releases that share its traffic

RETRAINED: Story = [[Release(str(day))] for day in range(14)]
DECAYING: Story = [[Release(str(day), AUC - 0.005 * max(day - 4, 0))] for day in range(20)]
ROLLED_BACK: Story = [[Release("1")]] * 5 + [[Release("2", 0.78)]] * 3 + [[Release("1")]] * 4
CANARY: Story = [[Release("1")]] * 4 + [[Release("1"), Release("2", offset=5)]] * 4
LEAKED: Story = [[Release("1")]] * 4 + [[Release("2", 0.9)]] * 9 + [[Release("3")]] * 6
IMPROVED: Story = [[Release("1")]] * 4 + [[Release("2", 0.9)]] * 30 + [[Release("3")]] * 2
_HOLIDAYS = 35, 49, 50, 51, 60


class Life:
    """A model's days, one after another, with the total's baseline at the end of each."""

    def __init__(self, rng: Generator, story: Story) -> None:
        self.rig = Rig()
        self.baselines = []
        for day, releases in enumerate(story):
            self.rig.add(_traffic(rng, day, releases)).save()
            self.baselines.append(self.rig.stream().alerts[0].baseline)

    def days(self, before: AlertState, version: str = "") -> list[float]:
        """When the alert left a state: `HEALTHY` to fire, or `FIRING` to resolve."""
        return [
            change.time / DAY
            for change in self.rig.alerts
            if change.stream.version == version and change.before is before and change.after
        ]

    @property
    def pages(self) -> list[float]:
        return self.days(AlertState.HEALTHY)


def cycle_pages(rng: Generator, hour: int, swing: float, each_second: int = 20) -> bool:
    """Whether three days of a daily cycle page, on a model that is best at hour 0."""
    step = SECOND // each_second
    times = hour * HOUR + np.arange(3 * DAY // step) * step
    pairs = plain(rng, AUC + swing * np.cos(2 * np.pi * times / DAY), 0.2, len(times))
    return next(alarms(blocks_of(pairs, step), TIMED), None) is not None


def holidays_page(rng: Generator) -> bool:
    """Whether any of them does, once the weekends are known."""
    day = np.arange(65 * DAILY) // DAILY
    pairs = plain(rng, AUC - 0.03 * ((day % 7 >= 5) | np.isin(day, _HOLIDAYS)), RATE, len(day))
    return any(day[pair] >= _HOLIDAYS[0] for pair in alarms(blocks_of(pairs, DAY // DAILY), TIMED))


def weeks_to_see_a_relapse(rng: Generator, dated_alike: bool, a_week: int = 490) -> float:
    """The AUC rises from 0.715 to 0.785 over eleven years, stays for four, and falls to 0.73."""
    weeks, relapse = np.arange(52 * 17), 52 * 15
    levels = np.interp(weeks, [0, 52 * 11, relapse - 1, relapse], [0.715, 0.785, 0.785, 0.73])
    levels += np.convolve(rng.normal(0, 0.0035, len(weeks)), 0.9**weeks)[: len(weeks)]
    pairs = plain(rng, levels.repeat(a_week), 0.5, len(weeks) * a_week)
    times = np.arange(len(pairs.scores)) * (7 * DAY // a_week)
    times = weeks.repeat(a_week) * 7 * DAY if dated_alike else times
    fired = alarms(drop.blocks_of(OpenBlock(), *pairs, 0 * times, times), TIMED)
    return next(fired, math.inf) / a_week - relapse


def stories(rng: Generator, runs: int) -> Table:
    def lives(story: Story) -> list[Life]:
        return [Life(rng, story) for _ in range(runs)]

    yield "stream", "paged", "detail"
    yield "retrained daily for 14 days", count([life.pages for life in lives(RETRAINED)]), ""

    pages = [life.pages for life in lives(DECAYING)]
    lost = spread([0.005 * (int(days[0]) - 4) for days in pages if days], digits=3)
    yield "retrained daily, losing 0.005 a day", count(pages), f"once it had lost {lost}"

    bad = lives(ROLLED_BACK)
    fired = [life.pages[0] - 5 for life in bad if life.pages]
    resolved = [days[-1] - 8 for life in bad if (days := life.days(AlertState.FIRING))]
    yield (
        "a release at 0.78, rolled back after 3 days",
        count([life.pages for life in bad]),
        f"after {spread(fired, 1 / 24)} hours; {len(resolved)} resolved,"
        f" {spread(resolved, 1 / 24)} hours after the rollback",
    )
    yield "a canary on another score scale", count([life.pages for life in lives(CANARY)]), ""

    yield "9 days at 0.90, then 0.85 again", count([life.pages for life in lives(LEAKED)]), ""
    better = lives(IMPROVED)
    yield (
        "30 days at 0.90, then 0.85 again",
        count([life.pages for life in better]),
        f"the baseline had risen to {spread([life.baselines[32] for life in better], digits=3)}",
    )
    for dated_alike in (True, False):
        weeks = [weeks_to_see_a_relapse(rng, dated_alike) for _ in range(4 * runs)]
        name = f"a relapse after 15 years, weeks dated {'alike' if dated_alike else 'apart'}"
        yield name, count([0 < each < math.inf for each in weeks]), f"after {spread(weeks)} weeks"
    paged = [holidays_page(rng) for _ in range(8 * runs)]
    yield "weekends 0.03 lower, and five such holidays", count(paged), ""
    for swing in (0.01, 0.02, 0.04):
        paged = [cycle_pages(rng, hour, swing) for hour in range(24)]
        yield f"a daily cycle of ±{swing} on a busy model", count(paged), ""


def _traffic(rng: Generator, day: int, releases: Sequence[Release]) -> Batch:
    served = rng.integers(len(releases), size=DAILY)
    versions, aucs, offsets = (np.array(column)[served] for column in zip(*releases, strict=True))
    positive, scores = plain(rng, aucs, RATE, DAILY)
    times = day * DAY + np.arange(DAILY) * (DAY // DAILY)
    return rows(times, scores + offsets, positive, version=versions)
