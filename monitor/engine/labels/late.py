"""Notices when so many labels miss the wait that the counted pairs are a biased sample.

A late label is set against the labels of the predictions that were made with its own. Measured by
their arrival, labels would all seem late once the predictions had ended.
"""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.engine.periods import Period
from monitor.stats.arrays import Ints, Mask, grouped, how_many
from monitor.timespan import DAY, HOUR, NEVER

MOST_LATE = 0.05
_FEWEST_LABELS = 200
_COHORTS_A_WAIT = 8
_MOST_COHORTS = _FEWEST_LABELS + 3 * _COHORTS_A_WAIT  # that can be recent or not yet due
_MOST_SPELLS = 100


class Cohort(Struct, array_like=True):
    """The labels of the predictions of an eighth of a wait."""

    labels: int = 0
    late: int = 0
    longest_delay: int = 0


class Lateness(NamedTuple):
    share: float
    longest_delay: int
    since: int  # the time of the first of the predictions
    lasts: bool  # The older half of them has too many late labels, and so has the newer.


class LateLabels(Struct):
    """Counts labels by the cohort of their predictions, and notes when too many are late."""

    cohorts: dict[int, Cohort] = field(default_factory=dict)
    review_at: int = NEVER
    spells: list[Period] = field(default_factory=list)  # the predictions for which lateness lasted
    times_biased: int = 0

    def note(self, seen: Ints, predicted: Ints, delays: Ints, is_late: Mask, wait: int) -> None:
        """Spells are reviewed at fixed times, so that they do not depend on the batches."""
        every = min(max(wait, HOUR), DAY)
        is_quiet = not (how_many(is_late) or any(cohort.late for cohort in self.cohorts.values()))
        cuts = [] if is_quiet else (np.flatnonzero(np.diff(seen // every)) + 1).tolist()
        for start, end in pairwise([0, *cuts, len(seen)]):
            own, now = slice(start, end), seen.item(end - 1)
            self.review(seen.item(start), wait)
            self._add(predicted[own] // _step(wait), delays[own], is_late[own], wait, now)
            self.review_at = (now // every + 1) * every

    def review(self, now: int, wait: int) -> bool:
        if now < self.review_at:
            return False
        spells = self.spells_at(self.review_at, wait)
        self.times_biased += len(spells) - len(self.spells)
        self.spells, self.review_at = spells[-_MOST_SPELLS:], NEVER
        return True

    def spells_at(self, now: int, wait: int) -> list[Period]:
        lateness, spells = self.at(now, wait), self.spells
        is_open = bool(spells) and spells[-1][1] == NEVER
        if lateness and lateness.lasts:
            start = max(lateness.since, spells[-1][1] if spells else -NEVER)
            return spells if is_open else [*spells, (start, NEVER)]
        return [*spells[:-1], (spells[-1][0], now - wait)] if is_open else spells

    def at(self, now: int, wait: int) -> Lateness | None:
        halves = self._recent(now, wait)
        if not halves:
            return None
        counts = [[self.cohorts[number] for number in half] for half in halves]
        labels = [sum(cohort.labels for cohort in half) for half in counts]
        late = [sum(cohort.late for cohort in half) for half in counts]
        longest = max(cohort.longest_delay for half in counts for cohort in half)
        lasts = all(n > MOST_LATE * of for n, of in zip(late, labels, strict=True))
        return Lateness(sum(late) / sum(labels), longest, halves[-1][-1] * _step(wait), lasts)

    def _recent(self, now: int, wait: int) -> list[list[int]]:
        """The latest cohorts that have fallen due, newest first, in halves of a wait each."""
        halves: list[list[int]] = []
        labels, step = 0, _step(wait)
        for number in sorted(self.cohorts, reverse=True):
            if number * step + wait >= now:
                continue
            is_full = labels >= _FEWEST_LABELS / 2 and halves[-1][0] - number >= _COHORTS_A_WAIT
            if is_full and len(halves) == 2:
                break
            if is_full or not halves:
                halves.append([])
                labels = 0
            halves[-1].append(number)
            labels += self.cohorts[number].labels
        return halves

    def _add(self, numbers: Ints, delays: Ints, is_late: Mask, wait: int, now: int) -> None:
        for number, own in deque(grouped(numbers), _MOST_COHORTS):
            cohort = self.cohorts.setdefault(number, Cohort())
            cohort.labels += len(own)
            late = delays[own[is_late[own]]]
            cohort.late += len(late)
            cohort.longest_delay = int(late.max(initial=cohort.longest_delay))
        halves = self._recent(now, wait) if len(self.cohorts) > 4 * _COHORTS_A_WAIT else []
        if halves:
            self.cohorts = {n: cohort for n, cohort in self.cohorts.items() if n >= halves[-1][-1]}


class ExpiredLabels(Struct):
    """What the sample of ids shows of labels so late that their predictions were forgotten."""

    latest: list[tuple[int, int]] = field(default_factory=list)  # when seen; the delay if too late
    labels: int = 0
    late: int = 0

    def note(self, seen: int, delay: int) -> None:
        self.latest.append((seen, delay))
        del self.latest[:-_FEWEST_LABELS]
        self.labels, self.late = self.labels + 1, self.late + (delay > 0)

    def longest(self, since: int) -> int:
        return max((delay for seen, delay in self.latest if seen >= since), default=0)

    def share(self, since: int, wait: int, is_predicting: bool) -> float:
        """Of the labels since a time, or 0 unless so few show it to be too many.

        Once predictions have ended, only the stragglers are left, and all of the sample must agree.
        """
        late = [delay > wait for seen, delay in self.latest if seen >= since]
        if sum(late) < 2 * MOST_LATE * _FEWEST_LABELS:
            return 0.0
        share = sum(late) / len(late) if is_predicting else self.late / max(self.labels, 1)
        return share if share > MOST_LATE else 0.0


def _step(wait: int) -> int:
    return max(wait // _COHORTS_A_WAIT, 1)
