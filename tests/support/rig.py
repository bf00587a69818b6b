"""The engine on a store in memory, configured and fed as users would. Times are in seconds."""

import msgspec
import numpy as np

from monitor.config.rules import build_settings
from monitor.config.schema import Config
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields
from monitor.engine.batch import Feed, Gap
from monitor.engine.engine import Engine
from monitor.outputs.web.exposition import exposition
from monitor.outputs.web.metrics import metric_families
from monitor.status import SourceStatus, Status
from tests.support.scrape import Scrape

START = 1_700_000_000


class MemoryStore:
    def __init__(self):
        self.values = {}
        self.written = 0

    def read(self, keys):
        return [self.values.get(key) for key in keys]

    def write(self, changes):
        if folders := tuple(k for k, v in changes.items() if v is None and k.endswith(b"/")):
            self.values = {k: v for k, v in self.values.items() if not k.startswith(folders)}
        for key, value in changes.items():
            self.written += len(key) + len(value or b"")
            if value is None:
                self.values.pop(key, None)
            else:
                self.values[key] = value


def micros(seconds):
    return round((START + seconds) * 1_000_000)


class Rig:
    def __init__(self, store=None, topic="", **config):
        self.store = store or MemoryStore()
        self.config, self.topic = config, topic
        self.alerts, self.score_alerts, self.label_alerts = [], [], []
        self.calibration_alerts, self.pairs = [], []
        self._open()

    def feed(self, messages=(), until=None):
        """Each message has its `time`, in seconds from the start, and may have its `watermark`."""
        batch = self._decoder.from_values(messages, [micros(m["time"]) for m in messages])
        if any("watermark" in message for message in messages):
            batch.watermark = np.array([micros(message["watermark"]) for message in messages])
            until = messages[-1]["watermark"] if until is None else until
        return self.add(batch, until)

    def gap(self, until, **details):
        self.engine.note_gap(Gap(Feed.LABELS, micros(until), **details))
        return self

    def add(self, batch, until=None):
        self.engine.add(batch, None if until is None else micros(until))
        while self.engine.settle():
            self.save()
        self.pairs += self.engine.take_pairs()
        for change in self.engine.take_alert_changes():
            lists = {"score_drift": self.score_alerts, "label_drift": self.label_alerts}
            lists["calibration_drift"] = self.calibration_alerts
            lists.get(change.kind, self.alerts).append(change)
        return self

    def save(self):
        self.store.write(self.engine.take_changes())

    def restart(self, **changes):
        self.save()
        self.config = {k: v for k, v in (self.config | changes).items() if v is not None}
        self._open()
        return self.feed()

    def stream(self, model="default", version="", segment="", wait=None):
        """The view of a stream, at the longest wait unless one is named; None if there is none."""
        views = [
            view
            for view in self.engine.snapshot().streams
            if (view.name.model, view.name.version, view.name.segment) == (model, version, segment)
            and wait in (None, view.name.wait)
        ]
        return views[-1] if views else None

    def figures(self, window=0, **name):
        return self.stream(**name).windows[window].figures

    def model(self, name="default"):
        return next(model for model in self.engine.snapshot().models if model.name == name)

    def blind(self, name="default"):
        """The reason, or None."""
        return (verdict := self.model(name).blind) and verdict.reason

    def said(self, name="ModelBlind", model="default"):
        """The summary and the advice of a finding."""
        [finding] = [f for f in self.status().findings if (f.name, f.model) == (name, model)]
        return f"{finding.summary} {finding.advice}"

    def status(self):
        snapshot = self.engine.snapshot()
        return Status(snapshot, SourceStatus(ready=True), snapshot.clock or micros(0))

    def scrape(self):
        return Scrape(exposition(metric_families(self.status()), False).decode())

    def _open(self):
        self.settings = settings = build_settings(msgspec.convert(self.config, Config))
        self._decoder = Decoder(settings, Fields(), Fields(), source=self.topic)
        self.engine = Engine(settings, self.store)


def feed_in_pieces(rig, events, end, rng, longest=60):
    start = 0
    while start < len(events):
        stop = start + rng.randint(1, longest)
        upcoming = events[stop]["time"] if stop < len(events) else None
        rig.feed(events[start:stop], until=rng.choice([None, upcoming]))
        rng.choice([rig.save, rig.restart, rig.engine.snapshot, lambda: None])()
        start = stop
    return rig.feed(until=end)
