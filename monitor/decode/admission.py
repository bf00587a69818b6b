"""What each row counts as under its model's rules. Every source's rows come through here."""

from collections.abc import Callable, Container

import numpy as np
from msgspec.structs import replace

from monitor.engine.batch import DEFAULT_MODEL, Batch, Kind, Names, Reason
from monitor.engine.settings import ModelRules, Settings
from monitor.stats.arrays import Mask

_INITIALS = {"t": "true", "f": "false"}


def abbreviations(settings: Settings) -> dict[str, str]:
    """PostgreSQL writes booleans as t and f. A config that names either means something else."""
    named = settings.known_labels | settings.pending_labels
    return _INITIALS if named.isdisjoint(_INITIALS) else {}


def admitted(batch: Batch, settings: Settings) -> Batch:
    """The same rows, as what the engine should take them for.

    A row comes as JOINED if it has a label field at all, and with NaN for a bad score or weight.
    """
    batch = replace(batch, label=batch.label.respelled(abbreviations(settings)))
    kind, is_label = batch.kind.copy(), batch.kind == Kind.LABEL
    scored, has_id = kind <= Kind.JOINED, batch.id[:, 0] != 0
    nameless = batch.model.map(lambda name: not name, bool)
    model = renamed(batch.model, nameless & (scored | (kind == Kind.LATE)), DEFAULT_MODEL)
    if any(rules.pending for rules in settings.all_rules):
        pending = _spelled_as(batch, model, settings, lambda r: r.pending, settings.pending_labels)
        batch = replace(batch, label=renamed(batch.label, pending & (kind != Kind.REJECT), ""))
    empty = batch.label.map(lambda label: not label, bool)
    waits = model.map(lambda name: bool(settings.rules(name).waits), bool)
    kind[(kind == Kind.JOINED) & empty & waits] = Kind.PREDICTION
    waiting = kind == Kind.PREDICTION
    batch = replace(batch, kind=kind, model=model)
    batch = rejected(batch, is_label & ~has_id, Reason.BAD_ID)
    batch = rejected(batch, scored & ~_has_scores(batch, settings), Reason.BAD_SCORE)
    if batch.weight is not None:
        fine = np.isfinite(batch.weight) & (batch.weight >= 0)
        batch.weight = np.where(fine, batch.weight, 1)
        batch = rejected(batch, scored & ~fine, Reason.BAD_WEIGHT)
    batch = rejected(batch, waiting & ~waits, Reason.NO_LABEL)
    batch = rejected(batch, waiting & ~has_id, Reason.BAD_ID)
    batch.kind[(batch.kind == Kind.LABEL) & empty] = Kind.NOTHING
    unknown = ~waiting & ~empty & ~_knows_label(batch, settings)
    return rejected(batch, unknown, Reason.UNKNOWN_LABEL)


def rejected(batch: Batch, rows: Mask, reason: Reason) -> Batch:
    """A row keeps the first reason that it was given."""
    if not rows.any():
        return batch
    rows = rows & (batch.kind < Kind.REJECT)
    kind = np.where(rows, np.int8(Kind.REJECT), batch.kind)
    return replace(batch, kind=kind, label=renamed(batch.label, rows, reason.value))


def renamed(names: Names, rows: Mask, text: str) -> Names:
    if not rows.any():
        return names
    values = names.values if text in names.values else [*names.values, text]
    return Names(np.where(rows, np.int32(values.index(text)), names.codes), values)


def _has_scores(batch: Batch, settings: Settings) -> Mask:
    needed = batch.model.map(lambda name: len(settings.rules(name).targets), np.int16)
    fine: Mask = needed <= batch.score.shape[1]
    for column, scores in enumerate(batch.score.T):
        fine &= np.isfinite(scores) | (needed <= column)
    return fine


def _knows_label(batch: Batch, settings: Settings) -> Mask:
    """A label for every model need only be known to one of them."""
    return _spelled_as(batch, batch.model, settings, lambda r: r.labels, settings.known_labels)


def _spelled_as(
    batch: Batch,
    model: Names,
    settings: Settings,
    of_model: Callable[[ModelRules], Container[str]],
    of_every_model: Container[str],
) -> Mask:
    spellings = [of_every_model, *map(of_model, settings.all_rules)]
    place = {"": 0} | {name: place for place, name in enumerate(settings.models, 2)}
    known = np.array([[value in each for value in batch.label.values] for each in spellings], bool)
    rows: Mask = known[model.map(lambda name: place.get(name, 1), np.int32), batch.label.codes]
    return rows
