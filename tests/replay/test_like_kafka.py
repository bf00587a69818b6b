"""A dump of a topic counts as the topic itself does."""

import json
import random

from monitor.commands.replay.backtest import Request, replay
from monitor.config.load import load_config
from monitor.config.rules import build_settings
from monitor.decode.decoder import Decoder, Message
from monitor.decode.fields import Fields
from monitor.state.scratch import scratch_engine
from monitor.timespan import SECOND

T0 = 1_700_000_000


def messages():
    rng = random.Random(1)
    for n in range(300):
        ids, scores = [f"{n}-a", f"{n}-b"], [rng.random(), rng.random()]
        yield from rng.choice(
            [
                [{"id": n, "score": scores[0], "country": "BR"}, {"id": str(n), "label": n % 2}],
                [{"id": n, "score": [0.5, scores[0]], "version": 2}, {"id": n, "label": "Yes"}],
                [
                    {"id": ids, "score": scores, "country": ["BR", "DE"]},
                    {"id": ids, "label": [0, 1]},
                ],
                [{"id": ids, "score": scores, "country": ["short"]}, {"id": ids, "label": [1, 0]}],
                [{"id": n, "score": scores[0], "label": False, "model": "joined"}],
                [{"id": ids, "score": scores[:1]}, {"id": n, "score": "high"}, {"score": 0.5}],
                [{"id": n, "label": "maybe"}, {"id": n, "label": None}, {"id": n, "label": 1}],
            ]
        )


def test_one_set_of_messages_gives_one_result(file):
    lines = [json.dumps(m | {"time": T0 + n}).encode() for n, m in enumerate(messages())]
    lines[5:5] = [b"{", b"7"]
    config = load_config(file("wait: 5s\nsegments: [country]\nwindows: [10000]", "config.yaml"))
    until = (T0 + 1000) * SECOND
    outcome = replay(Request([file(b"\n".join(lines), "dump.jsonl")], config=config, until=until))

    settings, fields = build_settings(config), Fields(time="time")
    decoded = Decoder(settings, fields, fields).decode([Message(0, 0, line) for line in lines])
    with scratch_engine(settings) as engine:
        engine.add(decoded.batch, until + 1)
        while engine.settle():
            pass
        engine.flush()
        live = engine.snapshot()

    def figures(snapshot):
        return {stream.name: stream.windows[0].figures for stream in snapshot.streams}

    assert figures(outcome.snapshot) == figures(live)
    assert outcome.rejected == live.counts.rejected
    assert outcome.snapshot.counts.unmatched_labels == live.counts.unmatched_labels > 0
    assert {*outcome.rejected} == {
        *("not_json", "not_an_event", "ragged", "bad_score", "bad_id", "unknown_label")
    }


def test_a_short_segment_array_costs_only_the_segment(file):
    message = {"id": ["a", "b"], "score": [0.9, 0.1], "label": [1, 0], "country": ["BR"]}
    config = load_config(file("segments: [country]", "config.yaml"))
    outcome = replay(Request([file(json.dumps(message), "dump.jsonl")], config=config))
    streams = {stream.name.segment: stream.pairs for stream in outcome.snapshot.streams}
    assert streams == {"": 2, "country=(none)": 2}
