"""Which labels some predictions lack, and what that would do to the AUC of a healthy model.

The usual table is thinned by as much as each kind of label is short, and its AUC is taken again.
The change is the effect. A random sample has none, and nor has a change in the classes' shares. A
dead review job has one, since its labels were those of the top scores.

The model's own faults must never pass for missing labels, so the reading is a cautious one:

- Only a shortage counts. An excess would let an attack explain itself away.
- A kind is short only as far as its class is. Otherwise its labels have moved to another kind.
- If both classes are equally short, the labels are a sample, however the kinds have shifted.
- It must be short both of its usual share and of what the present scores promise. These are the
  two readings, and the smaller effect stands.
- It must be short among its high scores and its low ones alike. A worse model moves labels from
  one half to the other, and a calm day takes them from the low half.

Predictions that are left without a label are plain to see. Two jobs may share a topic and their
delays, one for the top scores and one for the rest. So the table is then also thinned on each side
of the threshold that best sets those predictions apart.

Positives that pass for negatives are not plain to see. That happens where only positives are sent,
or a job clears whatever nobody has reported. There may just have been fewer, so only two shortages
count: one kind that has all but stopped while others go on, and many missing evenly.
"""

import numpy as np

from monitor.drift.labels.table import COLUMNS, NEGATIVES, POSITIVES
from monitor.drift.labels.thinning import SPREAD, TINY, Shortage, Thinning, auc
from monitor.stats.arrays import Floats

_STOPPED = 0.75  # of a kind's labels, that are missing
_MOST_KEPT = 2 / 3  # of the positives, since real rates wander
_Z_OF_CLASS, _Z, _Z_OF_THRESHOLD = 2.0, 3.0, 5.0
_SLACK = 1.25  # A class's shortage is known only roughly, and must not cut a stopped kind's down.
_MOST_KINDS = 0.8  # of the positives. If more are short, the kinds set nothing apart.
_CLEARLY_WORSE = 0.02


def ranks_worse(usual: Floats, found: Floats, missing_is_negative: bool) -> bool:
    fall = auc(usual, missing_is_negative) - auc(found, missing_is_negative)
    return bool(fall > _CLEARLY_WORSE + _Z * SPREAD / max(found[POSITIVES].sum(), 1) ** 0.5)


def weigh(usual: Floats, found: Floats, missing_is_negative: bool) -> Shortage | None:
    """None if no label is missing."""
    by_score = usual * (found.sum(axis=0) / (usual.sum(axis=0) + TINY))
    by_count = usual.sum(axis=1) * (found.sum() / usual.sum())
    # This and `lacking` have a row for each reading, and a column for each kind.
    counts, expected = found.sum(axis=1), np.array([by_count, by_score.sum(axis=1)]) + TINY
    classes = [
        kinds
        for kinds in ([POSITIVES] if missing_is_negative else [NEGATIVES, POSITIVES])
        if _are_short(counts[kinds].sum(), expected[:, kinds].sum(axis=1), _Z_OF_CLASS)
    ]
    if not classes:
        return None
    lacking = np.zeros_like(expected)
    for kinds in classes:
        lacking[:, kinds] = _lacking(counts[kinds], expected[:, kinds])
    are_unlabelled = (2 * (counts[0] - expected[:, 0]) > (lacking * expected).sum(axis=1)).all()

    is_high = 2 * usual.cumsum(axis=1) > usual.sum(axis=1, keepdims=True)
    halves = np.array([is_high, ~is_high])
    in_halves, due = (found * halves).sum(axis=2), (by_score * halves).sum(axis=2)
    lacking[1] = np.minimum(lacking[1], 1 - (in_halves / (due + 1)).max(axis=0)).clip(0)

    if are_unlabelled and not missing_is_negative:
        thinning = Thinning(usual, found, False, False)
        if _is_a_sample(counts, by_count):
            lacking[:] = 1 - counts[1:].sum() / by_count[1:].sum()
        shortage, other = _by_kind(thinning, lacking), _by_threshold(thinning, by_score, classes)
        return other if other and abs(other.effect) > abs(shortage.effect) else shortage

    thinning = Thinning(usual, found, missing_is_negative, True)
    has_stopped = (lacking >= _STOPPED).all(axis=0)
    has_stopped[NEGATIVES] = False
    others_go_on = by_count @ has_stopped < _MOST_KINDS * by_count[POSITIVES].sum()
    if others_go_on and _are_short(in_halves @ has_stopped, due @ has_stopped, _Z):
        shortage = _by_kind(thinning, lacking * has_stopped)
        # Labels that were really sent are believed whenever they say that the model is worse.
        return shortage if missing_is_negative or shortage.effect > 0 else None

    in_halves, due = in_halves[:, POSITIVES].sum(axis=1), due[:, POSITIVES].sum(axis=1)
    kept = max(counts[POSITIVES].sum() / by_count[POSITIVES].sum(), (in_halves / (due + 1)).max())
    if not (missing_is_negative and kept <= _MOST_KEPT and _are_short(in_halves, due, _Z)):
        return None
    positives = np.zeros((1, len(usual), 1))
    positives[0, POSITIVES] = 1
    return thinning.of(positives, np.array([1 - kept]))._replace(sign=thinning.sign())


def _are_short(counts: Floats, expected: Floats, z: float) -> bool:
    """Where scores are tied, a half may have no labels to lack."""
    is_short = expected - counts > z * np.sqrt(expected)
    return bool(is_short.any() and (is_short | (expected == 0)).all())


def _is_a_sample(counts: Floats, expected: Floats) -> bool:
    """Both classes have kept the same share of their labels."""
    kept = counts[1:].sum() / expected[1:].sum()
    due = kept * expected[POSITIVES].sum()
    return bool(abs(counts[POSITIVES].sum() - due) <= _Z * due**0.5)


def _lacking(counts: Floats, expected: Floats) -> Floats:
    """The share that is missing of each part of one class."""
    of_parts, of_class = (expected - counts).clip(0), (expected - counts).sum(axis=-1)
    scale = np.minimum(_SLACK * of_class / of_parts.sum(axis=-1), 1)
    shares: Floats = of_parts / expected * scale[..., None]
    return shares


def _by_kind(thinning: Thinning, readings: Floats) -> Shortage:
    usual = thinning.usual
    effects = thinning.aucs(readings[:, :, None]) - auc(usual, thinning.missing_is_negative)
    do_agree = effects.prod() > 0
    lacking = readings[np.abs(effects).argmin()] if do_agree else np.zeros(len(usual))
    kinds = 1 + np.flatnonzero(usual[1:].any(axis=1))
    return thinning.of(np.eye(len(usual))[kinds, :, None], lacking[kinds])


def _by_threshold(thinning: Thinning, expected: Floats, classes: list[slice]) -> Shortage | None:
    """None if the labels are missing evenly."""
    found = thinning.found
    due = np.sum([expected[kinds].sum(axis=0) for kinds in classes], axis=0).cumsum()
    missing = (found[0] - expected[0]).cumsum()
    labels = expected[1:].sum(axis=0).cumsum()
    chance = np.sqrt(labels * (1 - labels / labels[-1]) + 1)
    uneven = np.abs(missing - missing[-1] * due / due[-1]) / chance
    if uneven.max() < _Z_OF_THRESHOLD:
        return None
    is_low = np.arange(COLUMNS) <= uneven.argmax()
    parts = np.zeros((len(classes), 2, *found.shape))
    for sides, kinds in zip(parts, classes, strict=True):
        sides[0, kinds], sides[1, kinds] = is_low, ~is_low
    counts, due = ((parts * table).sum(axis=(2, 3)) for table in (found, expected))
    return thinning.of(parts.reshape(-1, *found.shape), _lacking(counts, due + TINY).ravel())
