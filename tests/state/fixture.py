"""Small states with something of everything. `python -m tests.state.fixture` writes new ones."""

import json
import random
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from monitor.sources.kafka.poll import Partition, Position
from monitor.sources.kafka.positions import position_changes
from monitor.state.rocks import FORMAT, RocksStore
from tests.support.rig import Rig
from tests.support.traffic import apart, in_time_order, joined

FIXTURES = Path(__file__).parent / "fixtures"
CUT, END = 2500, 3500
POSITIONS = {Partition("events", 0): Position("topic-id", 123, 4)}
CONFIG = {
    "wait": ["20s", "1m"],
    "windows": [300, "5m"],
    "segments": ["country"],
    "models": {
        "clicks": {"missing_label": "negative", "wait": "30s"},
        "triage": {"classes": ["a", "b", "c"]},
    },
}
TROUBLED = {"wait": "1m", "windows": [3000], "models": {"clicks": {"missing_label": "negative"}}}


def make_events():
    rng = random.Random(0)
    fraud = joined(rng, 1800, 0.9, positive_rate=0.5, model="fraud", version="1")
    fraud += joined(rng, 900, 0.55, 1800, positive_rate=0.5, model="fraud", version="2")
    clicks = joined(rng, 300, 0.7, 0.5, step=9, model="clicks")
    events = apart(
        [pair | {"country": rng.choice("AB")} for pair in fraud],
        lambda _: rng.choice([-3, 5, 5, 40, 40, None]),
    )
    events += apart(clicks, lambda pair: 2 if pair["label"] else None)
    events += joined(rng, 100, 0.8, step=27, model="joined")
    for event in events:
        if "score" in event:
            event["score"] = round(event["score"], 3)
    triage = [{"time": 30 * n + 0.25, "model": "triage", "label": "abc"[n % 3]} for n in range(90)]
    scores = ({"score": [round(rng.random(), 2) for _ in "abc"]} for _ in triage)
    events += apart([pair | score for pair, score in zip(triage, scores, strict=True)], lambda _: 9)
    return in_time_order(events)


def make_troubled_events():
    """At the cut, three models are in a pause or its backfill, and two have bad labels."""
    rng = random.Random(0)

    def paused(end):
        def delay(pair):
            is_missed = 2200 <= pair["time"] + 5 < end
            return end + (pair["time"] - 2195) / 100 - pair["time"] if is_missed else 5

        return delay

    delays = {
        "paused": paused(2700),
        "clicks": lambda pair: paused(2700)(pair) if pair["label"] else None,
        "backfilling": paused(CUT - 1),
        "thinned": lambda pair: 5 if pair["time"] < 1900 or rng.random() < 0.05 else None,
        "late": lambda pair: rng.choice([5, 5, 80]),
    }
    events = []
    for number, (model, delay) in enumerate(delays.items(), 1):  # Ids follow from the times.
        pairs = joined(rng, 3000, 0.85, number / 8, positive_rate=0.5, model=model)
        events += apart([pair | {"score": round(pair["score"], 2)} for pair in pairs], delay)
    return in_time_order(events)


def write_fixture(name, config, events):
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch) / "state"
        with closing(RocksStore(state)) as store:
            rig = Rig(store, **config).feed([e for e in events if e["time"] < CUT], until=CUT)
            metrics = rig.scrape().text
            store.write(rig.engine.take_changes() | position_changes(POSITIONS))
        story = {"config": config, "events": events, "metrics": metrics}
        (Path(scratch) / "story.json").write_text(json.dumps(story))
        with tarfile.open(FIXTURES / f"format-{FORMAT}{name}.tar.xz", "x:xz") as archive:
            for path in (*sorted(state.rglob("*")), Path(scratch) / "story.json"):
                if not path.name.startswith("LOG"):  # RocksDB's diary names paths and the host
                    archive.add(path, path.relative_to(scratch), recursive=False)


if __name__ == "__main__":
    write_fixture("", CONFIG, make_events())
    write_fixture("-troubled", TROUBLED, make_troubled_events())
