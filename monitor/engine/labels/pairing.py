"""Notices when an id does not name one prediction, so that the wrong pairs would be counted.

Either an account is scored again and again, or two sources of labels number different things with
the same ids. `check` applies the same rules to its sample.

Sources clash if they share most ids and agree only by chance, which corrections, audits and appeals
do not.
"""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field

from monitor.engine.join.label_matches import Opinions
from monitor.engine.rows import NO_LABEL
from monitor.engine.tally import FEWEST
from monitor.stats.arrays import Ints, grouped
from monitor.timespan import HOUR

_MANY = 0.2  # of the scorings
_SHARED = 0.5  # of a source's labels. Audits and disputes take fewer.
_FEWEST_PERIODS, _MOST_PERIODS = 3, 200  # each a wait long
_ENOUGH_LABELS = 50_000  # for the rarer class to show a clash
_FEWEST_DISAGREEMENTS = 10  # each way
_NO_CORRELATION = 0.1

# A label's source and class, then those of the prediction's label before it, or NO_LABEL twice.
Opinion = tuple[int, int, int, int]


class PairingState(Struct):
    """Recent counts, by period."""

    scorings: dict[int, tuple[int, int]] = field(default_factory=dict)  # standing, and rescored
    opinions: dict[int, dict[Opinion, int]] = field(default_factory=dict)

    def note_scorings(self, wait: int, seen: Ints, rescored: bool) -> None:
        """Take predictions that stand, or ones that repeat an id with another score."""
        for period, own in grouped(seen // max(wait, HOUR)):
            standing, again = self.scorings.get(period, (0, 0))
            counts = (standing, again + len(own)) if rescored else (standing + len(own), again)
            self.scorings[period] = counts
        for period in sorted(self.scorings)[:-_FEWEST_PERIODS]:
            del self.scorings[period]

    def note_opinions(self, wait: int, labels: Opinions) -> None:
        is_second = (labels.earlier_sources != NO_LABEL) & (
            labels.earlier_sources != labels.sources
        )
        own_codes = 2 * labels.sources + labels.positive
        earlier_codes = np.where(is_second, 2 * labels.earlier_sources + labels.was_positive, -1)
        for period, own in grouped(labels.seen // max(wait, HOUR)):
            counts = self.opinions.setdefault(period, {})
            for earlier, same in grouped(earlier_codes[own]):
                before = divmod(earlier, 2) if earlier >= 0 else (NO_LABEL, NO_LABEL)
                for code, alike in grouped(own_codes[own[same]]):
                    opinion = (*divmod(code, 2), *before)
                    counts[opinion] = counts.get(opinion, 0) + len(alike)
        later = 0
        for age, period in enumerate(sorted(self.opinions, reverse=True)):
            if age >= _MOST_PERIODS or (age >= _FEWEST_PERIODS and later >= _ENOUGH_LABELS):
                del self.opinions[period]
            else:
                later += sum(self.opinions[period].values())

    @property
    def has_rescored_ids(self) -> bool:
        counts = self.scorings.values()
        return are_many_rescored(sum(rescored for _, rescored in counts), sum(map(sum, counts)))

    @property
    def clashing_sources(self) -> list[int]:
        return clashing(sum(map(Counter, self.opinions.values()), Counter[Opinion]()))


def are_many_rescored(rescored: int, scorings: int) -> bool:
    return rescored > max(_MANY * scorings, FEWEST)


def clashing(counts: Mapping[Opinion, int]) -> list[int]:
    """The sources whose labels for the same ids have nothing to do with each other.

    A second look at a case mostly agrees with the first, and a correction always contradicts it.
    An appeal may go either way, but is made against one class.
    """
    labels, meetings = Counter[tuple[int, int]](), Counter[Opinion]()
    for (source, of_class, other, other_class), count in counts.items():
        labels[source, of_class] += count
        if other != NO_LABEL:  # Which came first may depend on the classes, so it is left out.
            meetings[source, of_class, other, other_class] += count
            meetings[other, other_class, source, of_class] += count

    def table(source: int, other: int) -> list[list[int]]:
        return [[meetings[source, own, other, its] for its in (0, 1)] for own in (0, 1)]

    def is_covered(source: int, other: int) -> bool:
        rows = enumerate(table(source, other))
        return all(sum(row) > _SHARED * labels[source, of_class] for of_class, row in rows)

    pairs = {(source, other) for source, _, other, _ in meetings}
    suspects = (pair for pair in pairs if is_covered(*pair) and is_covered(*reversed(pair)))
    return sorted({source for source, other in suspects if _is_chance(table(source, other))})


def _is_chance(table: list[list[int]]) -> bool:
    """Whether two labels of each id often disagree, and show no correlation."""
    (both_negative, raised), (lowered, both_positive) = table
    if min(raised, lowered) < _FEWEST_DISAGREEMENTS:
        return False
    margins = [*map(sum, table), both_negative + lowered, raised + both_positive]
    correlation = (both_negative * both_positive - raised * lowered) / math.sqrt(math.prod(margins))
    return abs(correlation) < _NO_CORRELATION + 2 / math.sqrt(margins[0] + margins[1])
