"""What is said of a model at a glance, where its trouble shows, and which models come first."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property, partial

from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.engine.blindness import BlindReason
from monitor.engine.findings import kinds
from monitor.engine.snapshot import (
    AlertView,
    Episode,
    Finding,
    ModelView,
    Severity,
    StreamView,
    WindowView,
)
from monitor.engine.wording.causes import carriers, cause_in_words
from monitor.engine.wording.figures import (
    auc_in_words,
    comparison_in_words,
    depth,
    drop_in_words,
    why_no_auc,
)
from monitor.engine.wording.labels import why_blind
from monitor.engine.wording.timescale import Timescale
from monitor.outputs.page.hindsight import in_hindsight
from monitor.timespan import rounded_up

HELD = "held"
_ALARMING_BANDS = "inverted", "random", "suspicious"
_OF_FEEDS = kinds.PREDICTIONS_STOPPED.name, kinds.LABELS_STOPPED.name, kinds.BLIND_FOR_HOURS.name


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
    """Sums up one model for the page. Its findings, worst first, say what is wrong with it."""

    def __init__(
        self,
        model: ModelView,
        findings: Sequence[Finding],
        episodes: Sequence[Episode],
        clock: int,
        timescale: Timescale,
    ) -> None:
        self.model, self.findings, self.episodes = model, findings, episodes
        self.full_wait = model.waits[-1].name
        self.severity = findings[0].severity if findings else None
        self._clock = clock
        self._when = partial(timescale.in_words, now=clock if model.is_live else None)
        streams = model.streams[::-1]  # the longest wait first
        self._totals = [stream for stream in streams if stream.name.is_total]
        self._firing = sorted(filter(_fires, streams), key=lambda stream: not stream.name.is_total)
        self._firing_total = next(filter(_fires, self._totals), None)
        self._cause = self._firing_total.drop.cause if self._firing_total else None
        # This total and this window stand for the model.
        self.stream, self.window = _first_with_auc(self._totals)

    @property
    def alert(self) -> str:
        """Give the state of the total's drop test alone."""
        return state_of((self._firing_total or self.stream).drop)

    @cached_property
    def state(self) -> State:
        is_critical = self.severity is Severity.CRITICAL
        conditions = {
            State.FIRING: is_critical and self.findings[0].name not in _OF_FEEDS,
            State.SILENT: self.model.is_silent,
            State.BLIND: self.model.blind or is_critical,
            State.HELD: self.alert == HELD,
            State.WARNING: self.findings or self.remarks,
        }
        first = next((state for state, is_so in conditions.items() if is_so), None)
        return first or State(self.alert)

    @property
    def rank(self) -> tuple[bool, tuple[int, ...], bool, float]:
        """Give a key that sorts the worst model first."""
        auc = self.window.figures.auc
        gravity = kinds.gravity(self.findings[0]) if self.findings else ()
        return not self.findings, gravity, not self.remarks, 2 if auc is None else auc

    @property
    def cause(self) -> str | None:
        return cause_in_words(self._cause) if self._cause else None

    @property
    def opens_on(self) -> dict[str, str | None]:
        """Name the view in which the model's gravest drop shows."""
        stream, window, fallen = self.stream, self.window, {}
        if self._firing:
            worst = self._firing[0]
            stream, window = _first_with_auc(
                [total for total in self._totals if total.name.wait == worst.name.wait]
            )
            fallen = {n: depth(a) for n, a in worst.drop.classes.items() if a.drop_began}
        of_class = max(fallen, key=fallen.__getitem__, default=None)
        return {"wait": stream.name.wait, "window": window.name, "class": of_class}

    def falls_with_total(self, stream: StreamView) -> bool:
        """The largest slice's alert is the first to fire, which does not make it the cause."""
        name = stream.name.segment or f"version={stream.name.version}"
        is_named = self._cause and name in carriers(self._cause)
        return bool(self._cause and not stream.name.is_total and _fires(stream) and not is_named)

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
        return f"{text}."

    @cached_property
    def remarks(self) -> list[str]:
        """What a reader should know, although it raises no alert."""
        past = [] if self.model.is_live else in_hindsight(self.episodes, self.full_wait, self._when)
        found = [*past, *self._of_feeds(), *self._of_versions()]
        return found if self.severity is Severity.CRITICAL else [*found, *self._of_level()]

    def _of_feeds(self) -> Iterator[str]:
        model, blind = self.model, self.model.blind
        if blind and blind.reason is BlindReason.RECOVERING:
            yield why_blind(model.waits[-1], self._when)
        for early in [] if blind else model.waits[:-1]:
            if early.blind and early.blind.reason is not BlindReason.RECOVERING and early.length:
                yield f"Its early look after {early.name} is blind. {why_blind(early, self._when)}"
        if model.is_silent and not model.has_stopped:
            silence = rounded_up(self._clock - model.last_prediction)
            yield f"It has made no prediction for {silence}, far longer than usual."

    def _of_versions(self) -> Iterator[str]:
        for stream in self.model.streams:
            comparison = stream.windows[0].comparison
            if comparison and comparison.upper < 0 and stream.name.wait == self.stream.name.wait:
                yield f"Version {stream.name.version} is worse: {comparison_in_words(comparison)}."
                return

    def _of_level(self) -> Iterator[str]:
        windows = [w for w in self.stream.windows if w.figures.auc is not None and not w.biased]
        alarming = next((w for w in windows if w.band in _ALARMING_BANDS), None)
        if alarming and not any(f.name == kinds.SUSPICIOUS.name for f in self.findings):
            yield f"Its band is {alarming.band} ({_size(alarming)}), but that may be by chance."
        elif self.window.band is None and (self.window.figures.upper or 1) < 0.5:
            yield f"Its early look ranks the wrong way ({_size(self.window)})."
        # The window of all pairs never lets go of a drop.
        window = next((window for window in windows if window.name != "all"), None)
        if window and window.usual and (window.figures.auc or 0) < window.usual[0]:
            yield (
                f"The AUC is below its usual range ({_size(window)}, against"
                f" {window.usual[0]:.3f} to {window.usual[1]:.3f}), though its alert is not firing."
            )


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


def _size(window: WindowView) -> str:
    return f"AUC {window.figures.auc:.3f} on {window.figures.pairs:,} pairs"


def _if_early(stream: StreamView) -> str:
    is_early = stream.windows[0].band is None
    return f" in the early look after {stream.name.wait}" if is_early else ""
