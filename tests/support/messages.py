"""Some rows with a known AUC, and messages to carry them."""

from itertools import groupby
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.commands.init.draft import draft
from monitor.commands.init.text import as_yaml
from monitor.commands.init.topics import parsed
from monitor.config.load import load_config
from monitor.config.run_config import RunConfig
from monitor.decode import decoder
from monitor.engine.batch import Batch
from monitor.engine.engine import Engine
from tests.servers.cluster import encoded
from tests.support.rig import Rig, micros

HOUR, DAY = 3600, 86400
_rng = np.random.default_rng(7)
TRUTH = (_rng.random(240) < 0.3).tolist()
SCORES = (1 / (1 + np.exp(1 - 1.5 * np.array(TRUTH) - _rng.normal(size=240)))).round(3).tolist()
ROWS = list(enumerate(zip(SCORES, TRUTH, strict=True)))


class Message(NamedTuple):
    time: float
    topic: str
    value: object
    key: bytes | None = None
    headers: tuple = ()

    @property
    def as_read(self):
        milliseconds = micros(self.time) // 1000
        return decoder.Message(0, milliseconds, encoded(self.value), self.key, self.headers)


def drafted(messages, topics=None, registry=None):
    """What `init` makes of some messages. The first topic is that of the predictions."""
    in_order = sorted(messages, key=lambda message: message.time)
    samples = [
        parsed(topic, [m.as_read for m in in_order if m.topic == topic], registry)
        for topic in topics or dict.fromkeys(message.topic for message in messages)
    ]
    return as_yaml({"kafka": {"bootstrap_servers": "kafka:9092"}} | draft(samples[0], samples[1:]))


def loaded(text):
    with NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        return load_config(Path(file.name))


def played_with(config, messages):
    run_config = RunConfig.of(config)
    rig = Rig()
    rig.engine = Engine(run_config.settings, rig.store)
    batches = []
    for topic, run in groupby(sorted(messages, key=lambda m: m.time), lambda m: m.topic):
        unread = [message.as_read for message in run]
        while unread:
            batch, rows, _ = run_config.topics[topic].decoder.decode(unread)
            batches.append(batch)
            del unread[: len(rows)]
    end = max(message.time for message in messages) + HOUR + run_config.settings.longest_wait / 1e6
    return rig.add(Batch.concat(batches), until=end)


def assert_auc(figures, truth=TRUTH, scores=SCORES):
    assert (figures.positives, figures.negatives) == (sum(truth), len(truth) - sum(truth))
    assert figures.auc == pytest.approx(roc_auc_score(truth, scores), abs=1e-12)
