"""What the benchmark reads. A backlog's times are a day old, so every deadline has passed."""

import time
from dataclasses import dataclass

import msgspec
import numpy as np
from confluent_kafka import Producer

from benchmarks.speed.forms import PLAIN, Form
from monitor import auc

PARTITIONS = 4
WAIT_MS = 4 * 3600 * 1000
ROWS = 1000  # in a packed message
SEGMENTS = {
    "country": ["DE", "FR", "GB", "JP", "US"],
    "device": ["app", "web"],
    "tier": list("abc"),
}
_encode = msgspec.json.encode


@dataclass(frozen=True)
class Backlog:
    predictions: str
    labels: str | None
    messages: int
    pairs: int
    labels_and_scores: tuple
    partitions: int = PARTITIONS  # of each topic
    form: Form = PLAIN

    @property
    def config(self):
        """What a monitor needs to read it."""
        form = self.form
        predictions = {"topic": self.predictions, "format": form.format}
        config = {"predictions": predictions | {"fields": form.fields or {}}}
        if self.labels:
            config["labels"] = {"topic": self.labels, "format": form.format}
            config["wait"] = f"{WAIT_MS}ms"
        return config | ({"classes": form.classes} if form.classes else {})

    def auc(self, window):
        return auc(*(column[-window:] for column in self.labels_and_scores))


def _sample(rng, count):
    labels = (rng.random(count) < 0.05).astype(int)
    return labels, 1 / (1 + np.exp(-rng.normal(1.5 * labels - 3)))


def _produce(cluster, messages, form=PLAIN):
    producer = Producer(
        {"bootstrap.servers": cluster.address, "linger.ms": 50, "compression.type": form.codec}
    )
    encoders = {}
    for count, (topic, key, at, value) in enumerate(messages, 1):
        if topic not in encoders:
            encoders[topic] = form.encoder(value)
        producer.produce(topic, encoders[topic](value), key, timestamp=at)
        if count % (20_000 if key else 200) == 0:
            producer.flush()
    assert producer.flush(60) == 0


def _yesterday():
    return time.time_ns() // 10**6 - 24 * 3600 * 1000


def to_join(cluster, count, partitions=PARTITIONS, form=PLAIN):
    """All the predictions, then their labels in random order, so that all wait at once."""
    rng, start = np.random.default_rng(0), _yesterday()
    topics = cluster.topic("predictions", partitions), cluster.topic("labels", partitions)
    labels, scores = _sample(rng, count)
    ids, step = rng.integers(2**63, size=count), WAIT_MS / 4 / count

    def messages():
        for n, (id, score) in enumerate(zip(map(int, ids), map(float, scores), strict=True)):
            value = {"id": f"{id:016x}", "score": score, "model": "fraud"}
            value |= {field: names[id % 997 % len(names)] for field, names in SEGMENTS.items()}
            yield topics[0], value["id"], start + int(n * step), value | form.prediction(id, score)
        order = rng.permutation(count)
        for n, (id, label) in enumerate(
            zip(map(int, ids[order]), map(int, labels[order]), strict=True), count
        ):
            value = {"id": f"{id:016x}", "label": label} | form.label(id, label)
            yield topics[1], value["id"], start + int(n * step), value

    _produce(cluster, messages(), form)
    return Backlog(*topics, 2 * count, count, (labels, scores), partitions, form)


def packed(cluster, messages, with_ids):
    rng, start, topic = np.random.default_rng(0), _yesterday(), cluster.topic("packed", PARTITIONS)
    labels, scores = _sample(rng, messages * ROWS)

    def value(n):
        rows = slice(n * ROWS, (n + 1) * ROWS)
        ids = {"id": [f"{id:016x}" for id in range(rows.start, rows.stop)]} if with_ids else {}
        return ids | {
            "score": scores[rows].tolist(),
            "label": labels[rows].tolist(),
            "model": "fraud",
        }

    _produce(cluster, ((topic, None, start + n, value(n)) for n in range(messages)))
    return Backlog(topic, None, messages, messages * ROWS, (labels, scores))


def many_models(cluster, singles, models=100, countries=4):
    """Packed messages that fill every window, then single events for models at random."""
    rng, start, topic = np.random.default_rng(0), _yesterday(), cluster.topic("many", PARTITIONS)
    filling = models * countries * 10

    def messages():
        for n in range(filling):
            labels, scores = _sample(rng, ROWS)
            names = {"model": f"m{n % models}", "country": n // models % countries}
            yield (
                topic,
                None,
                start + n,
                names | {"score": scores.tolist(), "label": labels.tolist()},
            )
        columns = (*_sample(rng, singles), rng.integers(models * countries, size=singles))
        for n, (label, score, k) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
            names = {"model": f"m{k % models}", "country": k // models}
            yield topic, str(n), start + filling + n, names | {"score": score, "label": label}

    _produce(cluster, messages())
    return Backlog(topic, None, filling + singles, filling * ROWS + singles, ())


def trickle(cluster, topics, models, stop):
    """Live, until `stop` is set: for each model a prediction a second, and its label 2 s later."""
    rng, began = np.random.default_rng(0), time.monotonic()
    producer, n = Producer({"bootstrap.servers": cluster.address}), 0
    while not stop.wait(began + n / models - time.monotonic()):
        prediction = {"id": str(n), "score": rng.random(), "model": f"m{n % models}"}
        producer.produce(topics[0], _encode(prediction), prediction["id"])
        if (earlier := n - 2 * models) >= 0:
            label = {"id": str(earlier), "label": int(rng.random() < 0.3)}
            producer.produce(topics[1], _encode(label), label["id"])
        n += 1
    assert producer.flush(60) == 0
