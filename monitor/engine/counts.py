"""The counts that tell a sick pipeline from a sick model. They are saved with the state."""

import numpy as np
from msgspec import Struct, field

from monitor.stats.arrays import Ints, Mask, bins_of
from monitor.timespan import DAY, HOUR, MILLISECOND, MINUTE, SECOND

DELAY_EDGES = (
    *(n * SECOND for n in (1, 10)),
    *(n * MINUTE for n in (1, 5, 15)),
    *(n * HOUR for n in (1, 6)),
    *(n * DAY for n in (1, 3, 7, 14, 30, 60, 120)),
)
_EDGES = np.array(DELAY_EDGES)
_COHORT = 1000
_COHORTS_KEPT = 10


class Delays(Struct):
    buckets: list[int] = field(default_factory=lambda: [0] * (len(DELAY_EDGES) + 1))
    milliseconds: int = 0

    def note(self, delays: Ints) -> None:
        counts = np.bincount(bins_of(delays, _EDGES), minlength=len(self.buckets))
        self.buckets = (counts + self.buckets).tolist()
        self.milliseconds += int((delays // MILLISECOND).sum())


class LabelCounts(Struct):
    """What each label meant to a prediction that it served."""

    early: int = 0
    timely: int = 0
    corrected: int = 0
    repeated: int = 0
    late: int = 0


class Settled(Struct):
    """What became of the predictions whose wait is over."""

    labelled: int = 0
    assumed_negative: int = 0
    unlabelled: int = 0
    in_gap: int = 0


class Coverage(Struct):
    """The share of the last ten thousand or so settled predictions that had a label."""

    cohorts: list[list[int]] = field(default_factory=list)  # [settled, labelled]

    @property
    def share(self) -> float | None:
        settled = sum(cohort[0] for cohort in self.cohorts)
        return sum(cohort[1] for cohort in self.cohorts) / settled if settled else None

    def note(self, labelled: Mask) -> None:
        # Whole cohorts that later ones would push out are skipped.
        done = max(len(labelled) // _COHORT - _COHORTS_KEPT - 1, 0) * _COHORT
        while done < len(labelled):
            if not self.cohorts or self.cohorts[-1][0] == _COHORT:
                self.cohorts = [*self.cohorts, [0, 0]][-_COHORTS_KEPT:]
            cohort = self.cohorts[-1]
            part = labelled[done : done + _COHORT - cohort[0]]
            cohort[0] += len(part)
            cohort[1] += int(part.sum())
            done += len(part)


class ModelCounts(Struct):
    predictions: int = 0
    duplicates: int = 0
    conflicting_duplicates: int = 0  # with another score
    labels: LabelCounts = field(default_factory=LabelCounts)
    delays: dict[str, Delays] = field(default_factory=dict)  # by class
    version_overflow: int = 0
    segment_overflow: int = 0
    attribute_overflow: int = 0


class Counts(Struct):
    rejected: dict[str, int] = field(default_factory=dict)
    last_rejected: dict[str, int] = field(default_factory=dict)  # when, by reason
    behind_watermark: int = 0
    restamped_past: int = 0
    restamped_future: int = 0
    unmatched_labels: int = 0
    labels_before_history: int = 0  # unmatched, but their predictions may never have been read
    labels_too_late: int = 0  # for predictions that had been forgotten
    old_labels_repeated: int = 0  # likewise, but they told nothing new
    model_overflow: int = 0
    models_retired: int = 0
    id_overflow: int = 0
    ignored: int = 0
    gaps: dict[str, int] = field(default_factory=dict)
