"""The labels that serve nobody. Each is counted as unmatched if that is still so a wait later."""

from collections.abc import Callable
from typing import Any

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
from monitor.engine.join.records import LABEL, OLD
from monitor.engine.log import Queue
from monitor.engine.periods import Period, merged
from monitor.engine.storage import Document, Extent
from monitor.engine.tally import Tally
from monitor.stats.arrays import Ints, Mask, Rows, how_many
from monitor.timespan import NEVER

UNMATCHED = np.dtype([("seen", "<i8"), ("id", "<u8", 2)])
_MOST_LOST = 100  # periods
_SHOWN_FOR = 50  # A sampled label speaks for this fraction of the history.


class UnmatchedState(Struct):
    queue: Extent = field(default_factory=Extent)
    history_began: int = NEVER  # since when every prediction has been read
    lost: list[Period] = field(default_factory=list)  # the times of labels that went unmatched
    overtaken: Tally = field(default_factory=Tally)  # labels too far behind to find a prediction
    cause_on_arrival: int = WhyUnmatched.NOT_SAMPLED  # of the last sampled label
    cause_on_expiry: int = WhyUnmatched.UNKNOWN_ID
    cause_seen: int = 0  # when the label behind `cause_on_expiry` came
    first_late: int = NEVER  # when a label first missed a wait


class UnmatchedLabels:
    """Lets labels wait for their predictions, and then counts those that found none, by cause.

    The join forgets ids, so only the sample of ids can tell a wrong id from a very late label.
    """

    def __init__(
        self, owner: Document[Any], state: UnmatchedState, wait: int, counts: Counts
    ) -> None:
        self._queue = Queue(owner, "unmatched", UNMATCHED, state.queue)
        self._state = state
        self._wait = wait
        self._counts = counts
        self._sample = IdSample(owner.storage)

    @property
    def in_memory(self) -> int:
        return self._queue.in_memory

    def explain(
        self, batch: Batch, entries: Rows, places: Ints, matches: Matches, events_before: int
    ) -> list[SampledLabel]:
        """Set the cause in the entries of new labels that found no earlier prediction.

        Gives what the sample of ids shows of the labels' delays.
        """
        is_new, is_label = places != OLD, entries["model"] == LABEL
        is_unmatched = is_new & is_label
        is_unmatched[matches.labels[matches.labels > matches.predictions]] = False
        unmatched, scored = np.flatnonzero(is_unmatched), np.flatnonzero(is_new & ~is_label)
        at = places[scored]
        is_kept = is_sampled(batch.id.take(at, axis=0), entries["row"][scored], events_before + at)
        entries["unmatched"][scored[~is_kept]] = WhyUnmatched.NOT_SAMPLED
        scored, last = scored[is_kept], places[np.maximum(matches.predictions, matches.labels)]
        is_in_sample = entries["unmatched"][matches.predictions] != WhyUnmatched.NOT_SAMPLED
        matched = np.flatnonzero((last != OLD) & is_in_sample)
        rows = entries["row"][matches.predictions[matched]]  # A released format marks none.
        matched = matched[is_sampled(batch.id[last[matched]], rows)]
        if not (len(unmatched) or len(scored) or len(matched)):
            return []

        chosen = entries.take(np.concatenate([scored, matches.labels[matched], unmatched]))
        at = np.concatenate([places[scored], last[matched], places[unmatched]])
        events = np.zeros(len(chosen), EVENT)
        events["step"] = np.repeat([*Step], [len(scored), len(matched), len(unmatched)])
        events["place"], events["id"] = at, batch.id[at]
        events["time"], events["spelling"] = chosen["time"], chosen["value"]
        events["model"] = chosen["model"]
        events["model"][events["step"] == Step.MATCH] = matches.models[matched]
        events["is_sure"] = is_sampled(batch.id[at], events_before + at)

        causes = np.full(len(batch), WhyUnmatched.NOT_SAMPLED, np.uint8)
        has_cause = self._state.cause_on_arrival > WhyUnmatched.NOT_SAMPLED
        sampled = self._sample.follow(events, causes, has_cause)
        entries["unmatched"][unmatched] = causes[places[unmatched]]
        if len(unmatched):
            in_order = np.sort(places[unmatched])
            self._note_overtaken(batch.time[in_order], batch.watermark[in_order], causes[in_order])
        return sampled

    def note_late(self, seen: Ints) -> None:
        """Take the times of labels that found their predictions after the wait."""
        self._state.first_late = int(seen.min(initial=self._state.first_late))

    def await_predictions(self, labels: Batch) -> None:
        rows = np.empty(len(labels), UNMATCHED)
        rows["seen"], rows["id"] = labels.watermark, labels.id
        self._queue.extend(rows)

    def expire(self, watermark: int, most: int, find: Callable[[Keys], tuple[Rows, Mask]]) -> int:
        """Say how many were looked at. `find` gives some ids' entries, and which have served."""
        queue, before = self._queue, watermark - self._wait
        if queue.seen_at(queue.start) >= before:
            return 0
        labels = queue.seen_before(before, queue.start, most)
        queue.drop_before(queue.start + len(labels))
        entries, served = find(labels["id"])
        is_due = (entries["seen"] >= labels["seen"][0]) & (entries["seen"] <= labels["seen"][-1])
        was_unmatched = (entries["model"] == LABEL) & (entries["unmatched"] != WhyUnmatched.NONE)
        unmatched = entries[is_due & was_unmatched & ~served]
        if len(unmatched):
            self._count(unmatched[unmatched["seen"].argsort(kind="stable")])
        return len(labels)

    def rewind(self, watermark: int) -> Keys:
        """Gives the ids of the labels whose times may have changed."""
        return self._queue.rewind(watermark)["id"]

    def _note_overtaken(self, times: Ints, seen: Ints, causes: Rows) -> None:
        likely = filled(causes, self._state.cause_on_arrival)
        self._state.cause_on_arrival = int(likely[-1])
        is_behind = seen - times > self._wait
        self._state.overtaken.note(times[is_behind & (likely != WhyUnmatched.REPEATED)])

    def _count(self, labels: Rows) -> None:
        state, counts = self._state, self._counts
        times, causes = labels["time"], self._causes(labels)
        is_unknown = causes == WhyUnmatched.UNKNOWN_ID
        is_old = times - self._wait < state.history_began
        counts.labels_before_history += how_many(is_unknown & is_old)
        counts.unmatched_labels += how_many(is_unknown & ~is_old)
        counts.labels_too_late += how_many(causes == WhyUnmatched.TOO_LATE)
        counts.old_labels_repeated += how_many(causes == WhyUnmatched.REPEATED)
        state.lost = merged(state.lost, times[is_unknown], self._wait)[-_MOST_LOST:]

    def _causes(self, labels: Rows) -> Rows:
        """Wrong ids are blamed only while the sample goes on showing them, if lateness would do."""
        state, seen = self._state, labels["seen"]
        causes = filled(labels["unmatched"], state.cause_on_expiry)
        is_sampled = labels["unmatched"] != WhyUnmatched.NOT_SAMPLED
        shown = np.maximum.accumulate(np.where(is_sampled, seen, 0).clip(state.cause_seen))
        state.cause_on_expiry, state.cause_seen = int(causes[-1]), shown.item(-1)
        # The sample thins as history grows, and so each of its labels speaks for longer.
        is_stale = seen - shown > (seen - state.history_began).clip(0) // _SHOWN_FOR
        may_be_late = is_stale & (seen > state.first_late)
        causes[(causes == WhyUnmatched.UNKNOWN_ID) & may_be_late] = WhyUnmatched.TOO_LATE
        return causes
