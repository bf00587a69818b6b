"""Reads the ledger of a model's labels, and says what puts its AUC in doubt."""

from functools import cached_property

from monitor.drift.labels.label_drift import NEW_NORMAL_AFTER
from monitor.engine.blindness import Blindness, BlindReason
from monitor.engine.join.handoff import JoinFacts
from monitor.engine.labels.late import MOST_LATE
from monitor.engine.labels.ledger import HealthState, late_after
from monitor.engine.periods import Period
from monitor.engine.settings import ModelRules
from monitor.engine.tally import FEWEST
from monitor.timespan import DAY, NEVER


class Diagnosis:
    """The trouble with one model's ids, delays and times at one moment. It changes nothing."""

    def __init__(
        self,
        state: HealthState,
        rules: ModelRules,
        join: JoinFacts,
        watermark: int,
        last_prediction: int,
    ) -> None:
        self._state = state
        self._rules = rules
        self._join = join
        self._watermark = watermark
        self._last_prediction = last_prediction
        self._lately = watermark - max(2 * rules.longest_wait, DAY)
        self._lateness = state.late.at(watermark, late_after(rules))

    @property
    def wrong_pairs(self) -> Blindness | None:
        pairing = self._state.pairing
        if numbers := pairing.clashing_sources:
            names = sorted(self._join.sources[number] for number in numbers)
            return Blindness(BlindReason.CLASHING_SOURCES, sources=tuple(names))
        if self._rules.repeats is None and pairing.has_rescored_ids:
            return Blindness(BlindReason.RECURRING_IDS)
        return None

    def why_no_labels(self, unmatched: int) -> Blindness:
        """For a model that has never had a label in time, beside so many that served no model."""
        if delay := self._longest_delay(-NEVER):
            return Blindness(BlindReason.LATE_LABELS, delay=delay, share=1.0)
        if unmatched >= FEWEST:
            return Blindness(BlindReason.UNMATCHED_IDS)
        return Blindness(BlindReason.NO_LABELS)

    @property
    def late_share(self) -> float | None:
        """Of the recent labels, those that missed the wait."""
        return self._expired_share or (self._lateness.share if self._lateness else None)

    @property
    def late_labels(self) -> Blindness | None:
        """While too many labels are late, whether or not that biases the AUC."""
        share = self.late_share
        if share is None or share <= MOST_LATE:
            return None
        delay = self._longest_delay(self._lately)
        return Blindness(BlindReason.LATE_LABELS, delay=delay, share=share, sees_drops=share < 0.5)

    @property
    def late_bias(self) -> Blindness | None:
        """While late labels bias the pairs that now fall due."""
        if self._rules.missing_is_negative:
            return None
        due = min(self._watermark - self._rules.longest_wait, self._last_prediction)
        lasts = any(due < end for _, end in self.late_spells)
        return self.late_labels if lasts or self._expired_share else None

    @cached_property
    def late_spells(self) -> list[Period]:
        """The predictions that late labels have biased, until that became the new normal."""
        if self._rules.missing_is_negative:
            return []
        accepted, spells = self._rules.learn_from or 0, []
        for start, end in self._state.late.spells_at(self._watermark, late_after(self._rules)):
            end = min(end, accepted) if accepted > start else end
            spells.append((start, min(end, start + NEW_NORMAL_AFTER)))
        return spells

    def wrong_times(self, since: int, labelled: int, pairs: int) -> Blindness | None:
        """For a window that holds the pairs from a time on, of which so many had a label."""
        state, join = self._state, self._join
        if state.guessed.spoils(since, pairs):
            return Blindness(BlindReason.GUESSED_TIMES)
        overtaken = (tally.spoils(since, labelled) for tally in (state.overtaken, join.overtaken))
        if any(overtaken) or state.stall.lasts(self._watermark, join.unmatched_times):
            return Blindness(BlindReason.OVERTAKEN)
        return None

    @cached_property
    def _expired_share(self) -> float:
        if self._rules.counts_each:  # The wait defines the outcome, so none comes too late.
            return 0.0
        wait = self._rules.longest_wait
        is_predicting = self._watermark - self._last_prediction < wait
        return self._state.expired.share(self._lately, wait, is_predicting)

    def _longest_delay(self, since: int) -> int:
        of_late = self._lateness.longest_delay if self._lateness else 0
        return max(of_late, self._state.expired.longest(since))
