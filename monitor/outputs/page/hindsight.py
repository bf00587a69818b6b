"""A model's drops in hindsight. In a replay, those that are over matter as much as the rest."""

from collections.abc import Iterable, Iterator, Sequence

from monitor.engine.snapshot import AUC_DROP, CALIBRATION_DRIFT, GAUC, Episode
from monitor.engine.wording.causes import cause_in_words
from monitor.engine.wording.figures import depth, ratios_in_words, slice_name
from monitor.engine.wording.labels import When
from monitor.timespan import NEVER, rounded_down

_MOST_NAMED = 3


def began(episode: Episode) -> int:
    return episode.fired.time if episode.began is None and episode.fired else episode.began or 0


def incidents(episodes: Iterable[Episode]) -> list[list[Episode]]:
    """The total's drops. Those that overlap are one, seen at several waits or in classes."""
    found: list[list[Episode]] = []
    for drop in sorted(
        (e for e in episodes if e.kind == AUC_DROP and e.stream.is_total), key=began
    ):
        if not found or began(drop) > max(map(_ended, found[-1])):
            found.append([])
        found[-1].append(drop)
    return [sorted(drops, key=lambda drop: drop.alerted_at or 0) for drops in found]


def gain(early: Episode, episodes: Iterable[Episode], full_wait: str) -> int | None:
    """How much sooner an early look told of a drop than the full wait did."""
    alerted = [
        other.alerted_at or 0
        for other in episodes
        if other.stream.wait == full_wait != early.stream.wait
        and _subject(other) == _subject(early)
        and began(other) <= _ended(early)
        and began(early) <= _ended(other)
    ]
    if alerted and early.alerted_at and early.alerted_at < min(alerted):
        return min(alerted) - early.alerted_at
    return None


def in_hindsight(episodes: Sequence[Episode], full_wait: str, when: When) -> Iterator[str]:
    if found := incidents(episodes):
        yield f"Its alert would have fired {'once' if len(found) == 1 else f'{len(found)} times'}."
    deepest = sorted(found, key=lambda drops: -max(map(depth, drops)))[:_MOST_NAMED]
    for drops in found:
        if drops not in deepest:
            continue
        first, worst = drops[0], max(drops, key=lambda e: (e.stream.wait == full_wait, depth(e)))
        within = " within groups" if worst.measure == GAUC else ""
        within += f" in class {worst.of_class!r}" if worst.of_class else ""
        text = f"Down {depth(worst):.2f}{within} from {when(began(worst))}"
        text += f" to {when(worst.ended.time)}." if worst.ended else " to the end."
        text += f" Someone would have been told at {when(first.alerted_at or 0)}"
        if first.stream.wait != full_wait:
            text += f", by the early look after {first.stream.wait}"
            if gained := gain(first, drops, full_wait):
                text += f", {rounded_down(gained)} sooner than by the full wait"
        cause = f" {cause_in_words(worst.cause)}" if worst.cause and worst.ended else ""
        yield f"{text}.{cause}"
    for episode in [e for e in episodes if e.kind == CALIBRATION_DRIFT and e.ended][-_MOST_NAMED:]:
        span = f"from {when(began(episode))} to {when(_ended(episode))}"
        yield f"Its calibration drifted {span}: {ratios_in_words(episode.ratios)}."
    parts = {
        slice_name(episode.stream): None
        for episode in episodes
        if episode.kind == AUC_DROP and episode.ended and not episode.stream.is_total
    }
    if parts and not found:
        more = f" and {len(parts) - _MOST_NAMED} more" if len(parts) > _MOST_NAMED else ""
        first_began = min(began(episode) for episode in episodes if episode.kind == AUC_DROP)
        names = ", ".join([*parts][:_MOST_NAMED])
        yield f"The AUC dropped for a time for {names}{more}, first at {when(first_began)}."


def _subject(episode: Episode) -> tuple[str, str, str, str | None]:
    return episode.stream.version, episode.stream.segment, episode.kind, episode.of_class


def _ended(episode: Episode) -> int:
    return episode.ended.time if episode.ended else NEVER
