"""What is said of a model at a glance, where its trouble shows, and which models come first."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property, partial

from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.engine.blindness import BlindReason
from monitor.engine.model.view import STALLED_AFTER
from monitor.engine.snapshot import (
    SCORE_DRIFT,
    AlertView,
    Episode,
    ModelView,
    StreamView,
    WindowView,
)
from monitor.outputs.explain import auc_in_words, drop_in_words, slice_name, why_no_auc
from monitor.outputs.explain_cause import cause_in_words
from monitor.outputs.explain_labels import change_in_words, late_labels_note, why_blind
from monitor.outputs.page.hindsight import in_hindsight
from monitor.outputs.page.timescale import Timescale
from monitor.timespan import rounded_up

HELD = "held"
_MOST_NAMED = 3
_ALARMING_BANDS = {
    "inverted": "It ranks the wrong way ({}): look for flipped labels or the wrong score column.",
    "random": "It ranks no better than guessing ({}).",
    "suspicious": "This is too good ({}): look for label leakage.",
}


class State(StrEnum):
    """A model in a word: the first of these that is true."""

    FIRING = "firing"
    SILENT = "silent"
    BLIND = "blind"
    HELD = HELD
    WARNING = "warning"
    WARMING_UP = "warming_up"
    HEALTHY = "healthy"


class Assessment:
    """Sums up one model for the page: its state, its headline window, and its warnings."""

    def __init__(
        self,
        model: ModelView,
        episodes: Sequence[Episode],
        clock: int,
        timescale: Timescale,
        is_live: bool,
    ) -> None:
        self.model, self.episodes = model, episodes
        self.full_wait = model.waits[-1].name
        self._clock, self._is_live = clock, is_live
        self._when = partial(timescale.in_words, now=clock if is_live else None)
        streams = model.streams[::-1]  # the longest wait first
        self._totals = [stream for stream in streams if stream.name.is_total]
        self._firing = sorted(filter(_fires, streams), key=lambda stream: not stream.name.is_total)
        self._firing_total = next(filter(_fires, self._totals), None)
        # This total and this window stand for the model.
        self.stream, self.window = _first_with_auc(self._totals)

    @property
    def alert(self) -> str:
        """Give the state of the total's drop test alone."""
        return state_of((self._firing_total or self.stream).drop)

    @cached_property
    def state(self) -> State:
        conditions = {
            State.FIRING: self._firing_total,
            State.SILENT: self._is_silent,
            State.BLIND: self.model.blind,
            State.HELD: self.alert == HELD,
            State.WARNING: self.warnings,
        }
        return next((state for state, is_so in conditions.items() if is_so), State(self.alert))

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Give a key that sorts the worst model first."""
        auc = self.window.figures.auc
        return self.state is not State.FIRING, not self.warnings, 2 if auc is None else auc

    @property
    def cause(self) -> str | None:
        cause = self._firing_total and self._firing_total.drop.cause
        return cause_in_words(cause) if cause else None

    @property
    def opens_on(self) -> dict[str, str | None]:
        """Name the view in which the model's gravest drop shows."""
        stream, window, fallen = self.stream, self.window, {}
        if self._firing:
            worst = self._firing[0]
            stream, window = _first_with_auc(
                [total for total in self._totals if total.name.wait == worst.name.wait]
            )
            fallen = {n: _drop(a) for n, a in worst.drop.classes.items() if a.drop_began}
        of_class = max(fallen, key=fallen.__getitem__, default=None)
        return {"wait": stream.name.wait, "window": window.name, "class": of_class}

    def summary(self, stream: StreamView, window: WindowView) -> str:
        """Describe one window of a total, and any drop, whichever wait has found it."""
        if window.figures.auc is None:
            # Say what this window waits for, though others may have an AUC.
            waits = [wait for wait in self.model.waits if wait.name == stream.name.wait]
            if self.window.figures.auc is None:
                waits = self.model.waits
            alone = replace(self.model, streams=[replace(stream, windows=[window])], waits=waits)
            when = "now" if stream.pairs > window.figures.pairs else "yet"
            text = f"No AUC {when}: {why_no_auc(alone, self._clock) or 'nothing has been counted'}"
        else:
            text = auc_in_words(window.figures) + _if_early(stream)
        firing = stream if _fires(stream) else self._firing_total
        if firing:
            text += f"; {drop_in_words(firing.drop, self._when)}"
            if firing is not stream:
                text += _if_early(firing) or " after the full wait"
            if change := firing.label_change:
                text += f". The labels have changed too: {change_in_words(change, self._when)}"
        return f"{text}."

    @cached_property
    def warnings(self) -> list[str]:
        past = [] if self._is_live else in_hindsight(self.episodes, self.full_wait, self._when)
        return [*past, *self._of_feeds(), *self._of_level(), *self._of_parts(), *self._of_scores()]

    @property
    def _is_silent(self) -> bool:
        """A silent model's windows keep their AUC, which would pass for good news."""
        return self._is_live and self.model.predictions_overdue > STALLED_AFTER

    def _of_feeds(self) -> Iterator[str]:
        model, blind, when = self.model, self.model.blind, self._when
        if blind:
            yield why_blind(model, when)
        if late := late_labels_note(model):
            yield late
        for early in model.waits[:-1]:
            if early.blind and early.blind.reason is not BlindReason.RECOVERING and not blind:
                why = why_blind(replace(model, waits=[early]), when)
                yield f"Its early look after {early.name} is blind. {why}"
        if self._is_silent and not (blind and blind.reason is BlindReason.STALLED):
            silence = rounded_up(self._clock - model.last_prediction)
            yield f"It has made no prediction for {silence}, far longer than usual."
        change = self._totals[0].label_change
        if change and not (blind and blind.change):
            yield f"Its labels have changed: {change_in_words(change, when)}."
        for source, since in model.silent_sources.items():
            if not (blind and blind.since == since):
                of = f" from {source!r}" if source else ""
                yield f"Labels{of} have stopped since {when(since)}, far longer than usual."

    def _of_level(self) -> Iterator[str]:
        """Warn of an alarming AUC in any window of the headline's wait, even an early look."""
        windows = [w for w in self.stream.windows if w.figures.auc is not None and not w.biased]
        if alarming := next((w for w in windows if w.band in _ALARMING_BANDS), None):
            yield _ALARMING_BANDS[str(alarming.band)].format(_size(alarming))
        elif self.window.band is None and (self.window.figures.upper or 1) < 0.5:
            yield _ALARMING_BANDS["inverted"].format(_size(self.window))
        for window in windows:
            if window.cut_short:
                pairs = window.figures.pairs
                yield f"The window of {window.name} holds only its last {pairs:,} pairs."
        # The window of all pairs never lets go of a drop.
        sliding = [window for window in windows if window.name != "all"]
        if sliding and not self._firing_total:
            window = sliding[0]
            if window.usual and (window.figures.auc or 0) < window.usual[0]:
                yield (
                    f"The AUC is below its usual range ({_size(window)}, against"
                    f" {window.usual[0]:.3f} to {window.usual[1]:.3f}), though its alert is not"
                    " firing."
                )

    def _of_parts(self) -> Iterator[str]:
        parts: dict[str, StreamView] = {}
        for stream in self._firing:
            if not stream.name.is_total:
                parts.setdefault(slice_name(stream.name), stream)
        drops = [
            f"{name}{_if_early(part)}: down {_drop(part.drop):.2f} since"
            f" {self._when(_began(part.drop))}"
            for name, part in sorted(parts.items(), key=lambda each: -_drop(each[1].drop))
        ]
        if drops:
            more = f"; and for {len(drops) - _MOST_NAMED} more" if len(drops) > _MOST_NAMED else ""
            yield f"The AUC has dropped for {'; for '.join(drops[:_MOST_NAMED])}{more}."

    def _of_scores(self) -> Iterator[str]:
        drifting = [s for s in self.model.score_views if s.alert.state is AlertState.FIRING]
        if drifting:
            fired = [e.fired for e in self.episodes if e.kind == SCORE_DRIFT and not e.ended]
            since = min((change.time for change in fired if change), default=None)
            psi = max(scores.psi or 0 for scores in drifting)
            when, size = f", since {self._when(since)}" if since else "", f" (PSI {psi:.2f})"
            yield f"Its scores are no longer spread as they were{when}{size if psi else ''}."


def state_of(alert: AlertView) -> str:
    """An alert that is held is not watching, so it must not pass for healthy."""
    return HELD if alert.held and alert.state is not AlertState.FIRING else alert.state


def _first_with_auc(totals: list[StreamView]) -> tuple[StreamView, WindowView]:
    return min(
        ((stream, window) for stream in totals for window in stream.windows),
        key=lambda pair: pair[1].figures.auc is None,
    )


def _fires(stream: StreamView) -> bool:
    return stream.retired is None and stream.drop.state is AlertState.FIRING


def _drop(alert: AlertView) -> float:
    own = (alert.baseline or 0) - alert.dropped_auc if alert.dropped_auc is not None else 0
    return max([own, *map(_drop, [*alert.classes.values(), *filter(None, [alert.gauc])])])


def _began(alert: AlertView) -> int:
    return min(filter(None, (a.drop_began for a in (alert, *alert.classes.values()))), default=0)


def _size(window: WindowView) -> str:
    return f"AUC {window.figures.auc:.3f} on {window.figures.pairs:,} pairs"


def _if_early(stream: StreamView) -> str:
    is_early = stream.windows[0].band is None
    return f" in the early look after {stream.name.wait}" if is_early else ""
