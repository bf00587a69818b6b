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
    texts = [
        text
        if (label := read.default.labels.get(text)) in (None, live.default.labels.get(text))
        else spelling[label]
        for text in batch.label.values
    ]
    return replace(batch, label=Names(batch.label.codes, texts))


def taken_apart(batch: Batch, settings: Settings, source: str) -> Batch:
    """Joined rows as predictions, and labels that come after their delay, or else at once."""
    joined = (batch.kind == Kind.JOINED) & (batch.id[:, 0] != 0)
    joined &= batch.model.map(lambda name: bool(settings.rules(name).waits), bool)
    told = joined.copy()
    for code, name in enumerate(batch.model.values):
        if (rules := settings.rules(name)).missing_is_negative:  # such a label was never sent
            negative = batch.label.map(rules.labels.get, object) == NEGATIVE
            told &= ~(negative & (batch.model.codes == code) & (batch.delay < 0))
    labels = batch[told]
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
