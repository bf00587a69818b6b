"""Notices when so many labels miss the wait that the counted pairs are a biased sample.

A late label is set against the labels of the predictions that were made with its own. Measured by
their arrival, labels would all seem late once the predictions had ended.
"""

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


class Lateness(NamedTuple):
    share: float
    longest_delay: int
    since: int  # the time of the first of the predictions
    lasts: bool  # The older half of them has too many late labels, and so has the newer.


class LateLabels(Struct):
    cohorts: dict[int, list[int]] = field(default_factory=dict)  # labels, late ones, longest delay
    review_at: int = NEVER
    spells: list[Period] = field(default_factory=list)  # the predictions for which lateness lasted
    times_biased: int = 0

    def note(self, seen: Ints, predicted: Ints, delays: Ints, is_late: Mask, wait: int) -> None:
        """Spells are reviewed at fixed times, so that they do not depend on the batches."""
        every = min(max(wait, HOUR), DAY)
        is_quiet = not (how_many(is_late) or any(late for _, late, _ in self.cohorts.values()))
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
        if not (halves := self._recent(now, wait)):
            return None
        counts = [[self.cohorts[number] for number in half] for half in halves]
        labels, late = ([sum(cohort[n] for cohort in half) for half in counts] for n in (0, 1))
        longest = max(cohort[2] for half in counts for cohort in half)
        lasts = all(n > MOST_LATE * of for n, of in zip(late, labels, strict=True))
        return Lateness(sum(late) / sum(labels), longest, halves[-1][-1] * _step(wait), lasts)

    def _recent(self, now: int, wait: int) -> list[list[int]]:
        """The latest cohorts that have fallen due, newest first, in halves of a wait each."""
        halves: list[list[int]] = []
        labels = 0
        for number in sorted(self.cohorts, reverse=True):
            if number * _step(wait) + wait >= now:
                continue
            is_full = labels >= _FEWEST_LABELS / 2 and halves[-1][0] - number >= _COHORTS_A_WAIT
            if is_full and len(halves) == 2:
                break
            if is_full or not halves:
                halves.append([])
                labels = 0
            halves[-1].append(number)
            labels += self.cohorts[number][0]
        return halves

    def _add(self, numbers: Ints, delays: Ints, is_late: Mask, wait: int, now: int) -> None:
        places = np.flatnonzero(numbers >= np.unique(numbers)[-_MOST_COHORTS:][0])
        for number, own in grouped(numbers[places]):
            cohort, own = self.cohorts.setdefault(number, [0, 0, 0]), places[own]
            cohort[0] += len(own)
            if len(late := delays[own[is_late[own]]]):
                cohort[1:] = cohort[1] + len(late), max(cohort[2], int(late.max()))
        if len(self.cohorts) > 4 * _COHORTS_A_WAIT and (halves := self._recent(now, wait)):
            self.cohorts = {n: cohort for n, cohort in self.cohorts.items() if n >= halves[-1][-1]}


class FarLabels(Struct):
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
