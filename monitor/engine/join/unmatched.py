"""The labels that serve nobody. Each is counted as unmatched if that is still so a wait later."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct, field

from monitor.engine.batch import Batch, Keys
from monitor.engine.counts import Counts
from monitor.engine.join.id_sample import (
    EVENT,
    IdSample,
    SampledLabel,
    Step,
    WhyUnmatched,
    filled,
    is_sampled,
)
from monitor.engine.join.matching import Matches
from monitor.engine.join.records import LABEL
from monitor.engine.log import Queue
from monitor.engine.periods import Period, merged
from monitor.engine.storage import Changes, Extent, Store
from monitor.engine.tally import Tally
from monitor.stats.arrays import Ints, Mask, Rows, how_many
from monitor.timespan import NEVER

UNMATCHED = np.dtype([("seen", "<i8"), ("id", "<u8", 2)])
_MOST_LOST = 100  # periods
_SHOWN_FOR = 50  # A sampled stray speaks for this fraction of the history.


class UnmatchedState(Struct):
    queue: Extent = field(default_factory=Extent)
    history_began: int = NEVER  # since when every prediction has been read
    lost: list[Period] = field(default_factory=list)  # the times of labels that went unmatched
    overtaken: Tally = field(default_factory=Tally)  # labels too far behind to find a prediction
    cause_on_arrival: int = WhyUnmatched.NOT_SAMPLED  # of the last one that was in the sample
    cause_on_expiry: int = WhyUnmatched.UNKNOWN_ID
    cause_seen: int = 0  # when that one came
    first_late: int = NEVER  # when a label first missed a wait


class UnmatchedLabels:
    def __init__(self, store: Store, state: UnmatchedState, patience: int, counts: Counts) -> None:
        self.queue = Queue(store, "unmatched", UNMATCHED, state.queue)
        self._state = state
        self._patience = patience
        self._counts = counts
        self._recall = IdSample(store)

    def explain(
        self, batch: Batch, entries: Rows, places: Ints, matches: Matches, events_before: int
    ) -> list[SampledLabel]:
        """Set `unserved` for the new labels that found no earlier prediction.

        Gives what the sample of ids shows of the labels' delays.
        """
        is_new, is_label = places >= 0, entries["model"] == LABEL
        is_stray = is_new & is_label
        is_stray[matches.labels[matches.labels > matches.predictions]] = False
        strays, scored = np.flatnonzero(is_stray), np.flatnonzero(is_new & ~is_label)
        scored = scored[is_sampled(batch.id.take(places[scored], axis=0), entries["row"][scored])]
        last = places[np.maximum(matches.predictions, matches.labels)]
        rows = entries["row"][matches.predictions]
        matched = np.flatnonzero((last >= 0) & is_sampled(batch.id.take(last, axis=0), rows))
        if not (len(strays) or len(scored) or len(matched)):
            return []

        told = entries.take(np.concatenate([scored, matches.labels[matched], strays]))
        events = np.zeros(len(told), EVENT)
        events["step"] = np.repeat([*Step], [len(scored), len(matched), len(strays)])
        events["place"] = at = np.concatenate([places[scored], last[matched], places[strays]])
        events["id"], events["time"], events["spelling"] = batch.id[at], told["time"], told["value"]
        events["model"] = told["model"]
        events["model"][events["step"] == Step.MATCH] = matches.models[matched]
        events["is_sure"] = is_sampled(batch.id[at], events_before + at)
        state, causes = self._state, np.full(len(batch), WhyUnmatched.NOT_SAMPLED, np.uint8)
        recalled = [
            *self._recall.follow(events, causes, state.cause_on_arrival > WhyUnmatched.NOT_SAMPLED)
        ]
        entries["unserved"][strays] = causes[places[strays]]
        if len(at := np.sort(places[strays])):
            likely = filled(causes[at], state.cause_on_arrival)
            state.cause_on_arrival = int(likely[-1])
            is_behind = batch.watermark[at] - batch.time[at] > self._patience
            state.overtaken.note(batch.time[at[is_behind & (likely != WhyUnmatched.REPEATED)]])
        return recalled

    def note_late(self, seen: Ints) -> None:
        """Take the times of labels that found their predictions after the wait."""
        self._state.first_late = int(seen.min(initial=self._state.first_late))

    def await_predictions(self, labels: Batch) -> None:
        rows = np.empty(len(labels), UNMATCHED)
        rows["seen"], rows["id"] = labels.watermark, labels.id
        self.queue.extend(rows)

    def expire(self, watermark: int, most: int, find: Callable[[Keys], tuple[Rows, Mask]]) -> int:
        """Say how many were looked at. `find` gives some ids' entries, and which have served."""
        queue, state, counts = self.queue, self._state, self._counts
        if queue.seen_at(queue.extent.start) >= (before := watermark - self._patience):
            return 0
        labels = queue.seen_before(before, queue.extent.start, most)
        queue.drop_before(queue.extent.start + len(labels))
        entries, served = find(labels["id"])
        is_due = (entries["seen"] >= labels["seen"][0]) & (entries["seen"] <= labels["seen"][-1])
        strays = entries[is_due & (entries["unserved"] > 0) & ~served]
        strays = strays[strays["seen"].argsort(kind="stable")]
        if len(strays):
            times, causes = strays["time"], self._causes(strays)
            unknown, of_old = (
                causes == WhyUnmatched.UNKNOWN_ID,
                times - self._patience < state.history_began,
            )
            counts.labels_before_history += how_many(unknown & of_old)
            counts.unmatched_labels += how_many(unknown & ~of_old)
            counts.labels_too_late += how_many(causes == WhyUnmatched.TOO_LATE)
            counts.old_labels_repeated += how_many(causes == WhyUnmatched.REPEATED)
            state.lost = merged(state.lost, times[unknown], self._patience)[-_MOST_LOST:]
        return len(labels)

    def save(self, changes: Changes) -> None:
        self.queue.save(changes)
        self._recall.save(changes)

    def _causes(self, strays: Rows) -> Rows:
        """Wrong ids are blamed only while the sample goes on showing them, if lateness would do."""
        state, seen = self._state, strays["seen"]
        causes = filled(strays["unserved"], state.cause_on_expiry)
        is_sampled = strays["unserved"] != WhyUnmatched.NOT_SAMPLED
        shown = np.maximum.accumulate(np.where(is_sampled, seen, 0).clip(state.cause_seen))
        state.cause_on_expiry, state.cause_seen = int(causes[-1]), shown.item(-1)
        # The sample thins as history grows, and so each of its strays speaks for longer.
        is_stale = seen - shown > (seen - state.history_began).clip(0) // _SHOWN_FOR
        causes[(causes == WhyUnmatched.UNKNOWN_ID) & is_stale & (seen > state.first_late)] = (
            WhyUnmatched.TOO_LATE
        )
        return causes
