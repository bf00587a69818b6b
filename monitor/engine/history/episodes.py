"""The periods in which alerts fired, put together from their changes."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.engine.snapshot import (
    GAUC,
    LABEL_DRIFT,
    AlertChange,
    AlertView,
    Episode,
    ModelView,
    StreamName,
)

MOST_ENDED = 200  # of a model's total, and as many again of its versions and segments


def with_change(episodes: list[Episode], change: AlertChange, bounded: bool) -> list[Episode]:
    """Episodes come from changes, since a short one can fall between two snapshots."""
    labels = change.change
    began = labels.since if labels and change.kind == LABEL_DRIFT else change.drop_began
    new = Episode(
        change.stream,
        change.kind,
        change.of_class,
        began,
        change.baseline,
        change.dropped_auc,
        change=labels,
        measure=change.measure,
        ratios=change.ratios,
    )
    if change.after is AlertState.FIRING:
        return [*episodes, replace(new, fired=change, cause=change.cause)]
    if change.before is not AlertState.FIRING:
        return episodes
    old = next((e for e in episodes if not e.ended and e.alert == new.alert), new)
    ended = replace(
        old, dropped_auc=change.dropped_auc, ended=change, cause=change.cause or old.cause
    )
    ended = replace(ended, ratios=change.ratios or old.ratios)
    if change.kind == LABEL_DRIFT:  # What had changed is clearest at the end.
        ended = replace(ended, change=labels)
    alike = [e for e in episodes if e.ended and e.stream.is_total == old.stream.is_total]
    gone = alike[0] if bounded and len(alike) >= MOST_ENDED else None
    return [*(e for e in episodes if e is not old and e is not gone), ended]


def as_told(episode: Episode, time: int) -> Episode:
    """Nobody is told of one that has ended before a monitor could show it."""
    fired, ended = episode.fired, episode.ended
    if fired and not fired.was_told and not ended:
        return replace(episode, fired=replace(fired, told=time, was_told=True))
    if fired and fired.was_told and ended and not ended.was_told:
        return replace(episode, ended=replace(ended, told=time, was_told=True))
    return episode


def up_to_date(episodes: Iterable[Episode], model: ModelView) -> list[Episode]:
    """In order. A drop that goes on has the figures that the metrics show."""
    now, found = {episode.alert: episode for episode in _still_firing(model)}, []
    changes = {s.name: s.label_change for s in model.streams if s.name.is_total}
    for episode in episodes:
        latest = None if episode.ended else now.pop(episode.alert, None)
        if latest:
            episode = replace(
                episode,
                baseline=latest.baseline,
                dropped_auc=latest.dropped_auc,
                cause=latest.cause or episode.cause,
                ratios=latest.ratios,
            )
        elif episode.kind == LABEL_DRIFT and not episode.ended:
            episode = replace(episode, change=changes.get(episode.stream, episode.change))
        found.append(episode)
    known = {episode.alert for episode in found}
    found += [episode for alert, episode in now.items() if alert not in known]
    return sorted(
        found,
        key=lambda e: (e.fired.time if e.fired else e.began or 0, e.stream, e.kind, e.measure),
    )


def _still_firing(model: ModelView) -> Iterator[Episode]:
    """A state from before history was kept has alerts that no change has announced."""
    for stream in (stream for stream in model.streams if stream.retired is None):
        for alert in stream.alerts:
            for of_class, part in alert.classes.items() or [("", alert)]:
                if part.drop_began is not None:
                    episode = _drop(stream.name, part)
                    yield replace(episode, of_class=of_class or None, cause=alert.cause)
            if alert.gauc and alert.gauc.drop_began is not None:
                yield replace(_drop(stream.name, alert.gauc), measure=GAUC)
    drifting = [scores for scores in model.score_views if scores.alert.state is AlertState.FIRING]
    # The first is the model's, which has changes of its own only if no version is behind it.
    for scores in drifting[1:] or drifting:
        yield Episode(scores.name, scores.alert.kind, None, model.last_prediction)


def _drop(stream: StreamName, alert: AlertView) -> Episode:
    episode = Episode(stream, alert.kind, None, alert.drop_began, alert.baseline, alert.dropped_auc)
    return replace(episode, ratios=alert.ratios)
