"""Gives the files' rows the form in which the topics would have brought them."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from monitor.engine.batch import UNSTATED, Batch, Kind, Names
from monitor.engine.settings import NEGATIVE, Settings
from monitor.sources.handover import ANY_TOPIC


def topic_of(file: str, topics: list[str]) -> str:
    """The topic of labels that a file stands for: the only one, or the one that its path names.

    >>> topic_of("2025/chargebacks-01.csv", ["backs", "chargebacks", "reviews"])
    'chargebacks'
    """
    if len(topics) == 1:
        return topics[0]
    for part in reversed(Path(file).parts):
        if named := [topic for topic in topics if topic in part]:
            return max(named, key=len)
    return ANY_TOPIC


def respelled(batch: Batch, read: Settings, live: Settings) -> Batch:
    """Flags may name spellings of labels that the config does not know."""
    spelling = {label: text for text, label in live.default.labels.items()}
    texts = []
    for text in batch.label.values:
        label = read.default.labels.get(text)
        is_same = label == live.default.labels.get(text)
        texts.append(text if label is None or is_same else spelling[label])
    return replace(batch, label=Names(batch.label.codes, texts))


def taken_apart(batch: Batch, settings: Settings, source: str) -> Batch:
    """Split joined rows into predictions, and labels that come after their delay or at once."""
    joined = (batch.kind == Kind.JOINED) & (batch.id[:, 0] != 0)
    joined &= batch.model.map(lambda name: bool(settings.rules(name).waits), bool)
    has_label = joined.copy()
    for code, name in enumerate(batch.model.values):
        rules = settings.rules(name)
        if rules.missing_is_negative:  # An assumed negative was never sent as a label.
            negative = batch.label.map(rules.labels.get, object) == NEGATIVE
            has_label &= ~(negative & (batch.model.codes == code) & (batch.delay < 0))
    labels = batch[has_label]
    labels = Batch.of(
        np.full(len(labels), Kind.LABEL, np.int8),
        labels.time + labels.delay.clip(0),
        id=labels.id,
        label=labels.label,
        model=labels.model,
        source=Names.all(source, len(labels)),
        stated=np.ones(len(labels), bool),
    )
    kind = np.where(joined, np.int8(Kind.PREDICTION), batch.kind)
    return Batch.concat(
        [replace(batch, kind=kind, delay=np.where(joined, UNSTATED, batch.delay)), labels]
    )
