"""The remarks, on samples whose answers are known. Times are in seconds."""

import json
import random

import msgspec
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.commands.check.clocks import Clocks
from monitor.commands.check.decoding import Decoding
from monitor.commands.check.labels import Reach, join_remarks, model_remarks
from monitor.commands.check.matching import Matching
from monitor.commands.check.ranking import ranking_remarks
from monitor.config.rules import build_settings
from monitor.config.run_config import RunConfig
from monitor.config.schema import Config
from monitor.decode.decoder import Decoder, Message
from monitor.decode.fields import Fields
from monitor.engine.batch import Kind
from monitor.sources.kafka.poll import Partition
from monitor.sources.watermark import arrivals
from monitor.timespan import SECOND
from tests.support.messages import ROWS, SCORES, TRUTH
from tests.support.rig import Rig, micros

HOUR, DAY = 3600, 86_400


def text_of(remarks):
    return "\n".join(f"{level}: {' '.join(text.split())}" for level, text in remarks)


def match(messages, id=None, **config):
    settings = build_settings(msgspec.convert(config, Config))
    decoder = Decoder(settings, Fields(id=id), Fields(id=id))
    sent = [Message(0, micros(m["time"]) // 1000, json.dumps(m).encode()) for m in messages]
    batch, ids = decoder.decode(sent).batch, decoder.ids(sent)
    matching = Matching(settings, batch[batch.kind <= Kind.JOINED], ids)
    labels = batch[batch.kind == Kind.LABEL]
    matching.add_labels(labels[1::2], lambda: ids)
    matching.add_labels(labels[::2], lambda: ids)
    return matching


def said(messages, until, **config):
    """Of a sample that is read at `until`."""
    matching = match([m for m in messages if m["time"] <= until], **config)
    reach = Reach(True, True, micros(until))
    remarks = [*join_remarks(matching, reach), *model_remarks(matching.models["default"], reach)]
    return text_of(remarks)


def fraud(cleared=True):
    """Of 100 payments, 3 are reviewed in an hour, 7 charged back at day 10, the rest cleared."""
    outcomes = [(1, HOUR)] * 3 + [(1, 10 * DAY)] * 7 + [(0, 30 * DAY)] * 90 * cleared
    labels = [{"id": n, "label": label, "time": delay} for n, (label, delay) in enumerate(outcomes)]
    return [{"id": n, "score": n, "time": 0} for n in range(100)] + labels


def test_delays_by_class_and_the_wait_they_suggest():
    text = said(fraud(), 70 * DAY, wait="7d")
    assert "100 of 100 labels (100.0%) find a prediction" in text
    assert "negative 90 30d 30d 30d 30d 100.0%" in text
    assert "positive 10 10d 10d 10d 10d 70.0%" in text
    assert "warning: 97 of 100 labels (97.0%) miss the wait of 7d" in text
    assert "suggested wait: 32d (the config has 7d)" in text
    assert "warning" not in said(fraud(), 70 * DAY, wait="32d")


def test_a_sample_that_ranks_no_better_than_chance_is_a_warning():
    def said_of(shift=0, until=DAY, **config):
        events = [{"id": n, "score": score, "time": 0} for n, (score, _) in ROWS]
        events += [{"id": n + shift, "label": label, "time": 9} for n, (_, label) in ROWS]
        model = match(events, wait="1h", **config).models["default"]
        return text_of(ranking_remarks(model, micros(until)))

    auc = roc_auc_score(TRUTH, SCORES)
    assert said_of().endswith(f"240 pairs whose wait is over is about {auc:.2f}")
    assert f"{1 - auc:.2f}, so no better than chance" in said_of(higher_is="negative")
    assert said_of(shift=1).startswith("warning")
    assert said_of(until=60) == ""


def test_a_young_topic_gives_only_a_lower_bound():
    text = said(fraud(), 5 * DAY + HOUR, wait="2h")
    assert "delays over 5d cannot be seen" in text
    assert "at least 63m (the config has 2h); 97% of the older predictions have no label" in text


def test_where_only_positives_are_sent_the_samples_length_decides():
    config = {"wait": "32d", "missing_label": "negative"}
    assert "at least 63m" in said(fraud(cleared=False), 5 * DAY, **config)
    assert "suggested wait: 11d" in said(fraud(cleared=False), 70 * DAY, **config)
    assert "warning" not in said(fraud(cleared=False), 70 * DAY, **config)
    assert "set `missing_label: negative`" in said(fraud(cleared=False), 70 * DAY, wait="32d")


def test_ids_that_do_not_meet_are_shown_side_by_side():
    messages = [{"id": "042", "score": 1, "time": 0}, {"id": 42, "label": 1, "time": 1}]
    text = said(messages, 9, wait="1s")
    assert "warning: no label finds a prediction" in text
    assert "'42' on a label and '042' on a prediction" in text
    assert "suggested" not in text


def test_repeats_are_told_apart_and_a_label_goes_to_the_latest_scoring():
    scorings = [(0, 1, ""), (1, 1, ""), (2, 9, ""), (3, 5, "2"), (100, 2, "")]
    messages = [{"id": "a", "time": t, "score": s, "version": v} for t, s, v in scorings[::-1]]
    text = said([*messages, {"id": "a", "label": 0, "time": 104}], 999, wait="10s")
    assert "1 repeat with the same score" in text
    assert "warning: 1 repeat with a different score" in text
    assert "1 repeat after the wait" in text
    assert "negative 2 4s 101s" in text


def test_an_id_that_is_scored_over_and_over_has_a_label_for_each_time():
    messages = [{"id": "a", "score": 1, "time": 10 * n} for n in range(1500)]
    messages += [{"id": "a", "label": 1, "time": 10 * n + 2} for n in range(1500)]
    awaiting = match(messages, wait="5s").models["default"].awaiting
    assert [prediction.delays for prediction in awaiting] == [{1: 2 * SECOND}] * 1500


def monthly():
    """Each account is scored every 30 days, and labelled 40 days later."""
    messages = []
    for account in range(20):
        for month in range(6):
            about, time = {"id": account, "month": month}, month * 30 * DAY
            messages.append(about | {"score": account + month / 10, "time": time})
            messages.append(about | {"label": (account + month) % 2, "time": time + 40 * DAY})
    return messages


@pytest.mark.parametrize("wait", ["45d", "200d"])
def test_ids_that_are_rescored_within_the_wait_get_the_fix_and_no_longer_wait(wait):
    text = said(monthly(), 400 * DAY, wait=wait)
    assert "the first stands, so the model would have no band" in text
    assert "`repeats: each`" in text
    assert "`fields: {id: [account, month]}`" in text
    assert text.count("warning") == 1
    assert "suggested" not in text


def test_a_composite_id_settles_the_doubt_and_is_shown_by_its_parts():
    text = said(monthly(), 400 * DAY, id=("id", "month"), wait="45d")
    assert "suggested wait: 42d" in text
    assert "warning" not in text
    twice = said(monthly() * 2, 400 * DAY, id=("id", "month"), wait="45d")
    assert "such as ['0', '0']" in twice
    assert "warning" not in twice


def test_one_label_for_two_versions_and_their_retries_is_no_doubt():
    scorings = [{"version": version, "score": 1} for version in "1122"]
    messages = [each | {"id": n, "time": 0} for n in range(20) for each in scorings]
    messages += [{"id": n, "label": n % 2, "time": 5} for n in range(20)]
    text = said(messages, 99, wait="10s")
    assert "warning" not in text
    assert "suggested wait: 6s" in text


@pytest.mark.parametrize("rows", [4, 400])
def test_packed_joined_rows_are_counted_one_by_one(rows):
    packed = {"id": [*range(rows - 1), 0], "score": [*range(rows)], "label": [0, 1] * (rows // 2)}
    text = said([packed | {"time": 0}], 9)
    assert f"{rows} already joined: {rows // 2} negative, {rows // 2} positive" in text
    assert "1 repeat with a different score; each is counted" in text


def test_it_agrees_with_the_engine_on_what_the_engine_can_see():
    draw, messages = random.Random(7), []
    for n in range(300):
        model, time = draw.choice("ab"), draw.uniform(0, 1000)
        messages += [{"id": n, "model": model, "score": 1, "time": time}] * draw.choice([1, 1, 2])
        label = {"id": draw.choice([n, n, -n - 1]), "model": draw.choice(["a", None]), "label": 1}
        messages.append(label | {"time": time + draw.uniform(-150, 200)})
    rig = Rig(wait="100s").feed(sorted(messages, key=lambda m: m["time"]), until=5000)
    matching = match(messages, wait="100s")
    for view in rig.engine.snapshot().models:
        model, labels = matching.models[view.name], view.counts.labels
        delays = [delay for prediction in model.awaiting for delay in prediction.delays.values()]
        assert model.duplicates == view.counts.duplicates > 0
        assert sum(delay < 0 for delay in delays) == labels.early > 0
        assert sum(delay > 100 * SECOND for delay in delays) == labels.late > 0
        assert len(delays) == labels.early + labels.timely + labels.late


def decoded(values, **sections):
    config = {"kafka": {"bootstrap_servers": "kafka"}, "predictions": {"topic": "t"}} | sections
    topic = RunConfig.of(msgspec.convert(config, Config)).topics["t"]
    decoding = Decoding(topic)
    data = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in values]
    messages = [Message(offset, micros(0) // 1000, value) for offset, value in enumerate(data)]
    decoding.note(Partition("t", 0), messages, *topic.decoder.decode(messages)[:2])
    return text_of(decoding.remarks())


def test_rejects_show_the_fields_that_are_there_but_not_their_values():
    text = decoded([{"out": [{"p": 0.5}], "card": "4111", "label": 1}, b"\0\0\0\0\7avro"])
    assert "offset 0, which has out[0].p (number), card (text), label (number)" in text
    assert r"offset 1, whose first byte is b'\x00'" in text
    assert "4111" not in text
    assert "error: nothing decodes" in text


def test_an_unused_weight_and_a_missing_group_are_pointed_out():
    pairs = [{"score": 0.5, "label": 1, "weight": 20, "user": user} for user in ("u", None)]
    assert "warning: the field `weight` is not used" in decoded(pairs)
    assert "warning" not in decoded(pairs, segments="weight")
    text = decoded(
        pairs, predictions={"topic": "t", "fields": {"weight": "weight", "group": "user"}}
    )
    assert "weight=20" in text
    assert "not used" not in text
    assert "warning: no group: 1 of 2 predictions" in text


def test_a_field_that_is_not_found_is_named():
    section = {"topic": "t", "fields": {"score": "proba", "version": "meta.release"}}
    text = decoded([{"score": 0.5, "label": 1}], predictions=section, segments="country")
    assert "label (number), but no `proba`" in text
    for key, path in {"fields.version": "meta.release", "segments": "country"}.items():
        assert f"warning: `{key}` names `{path}`, which none" in text


@pytest.mark.parametrize(
    ("record", "doubt"),
    [
        (lambda n: {"score": [0.2, 0.8], "label": [n % 2, 1 - n % 2]}, "look one-hot"),
        (lambda n: {"score": 0.5 + n / 100, "label": n % 2}, "Every score is 0.5 or more"),
        (lambda n: {"score": n, "label": n % 3 - 1}, "both 0 and -1"),
    ],
)
def test_what_decodes_and_may_mean_something_else(record, doubt):
    assert doubt in decoded(map(record, range(10)))


def test_examples_are_one_of_each_message_with_ids_as_they_were_sent():
    values = [{"id": ["x", 42], "score": [0.5, 1], "country": "DE"}, {"id": 42, "label": "Yes"}]
    text = decoded(values, wait="1m", segments=["country"])
    assert "decoded: 2 predictions, 1 label" in text
    assert "prediction id='x' score=0.5 model='default' segments=('DE',) time=" in text
    assert text.count("(one of 2 rows)") == 1
    assert "offset 1: label id='42' label='yes' time=" in text


def test_some_rejects_are_a_warning_and_an_unknown_label_is_shown():
    text = decoded([{"score": 1, "label": label} for label in (1, 0, 1, "FRAUD")])
    assert "warning: rejected as unknown_label: 1 of 4 rows (25.0%)" in text
    assert "with the label 'FRAUD'" in text
    assert "offset 0: joined pair score=1.0 label='1' model='default' time=2023-11-14T22:13" in text
    assert "error" not in text


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([{"id": 1, "p": 1}, {"id": 1, "label": 1}], "error: labels decode, but no prediction"),
        ([{"id": 1, "score": 1}, {"id": 1, "label": "x"}], "error: predictions decode, but no"),
    ],
)
def test_on_a_shared_topic_both_feeds_must_decode(values, verdict):
    assert verdict in decoded(values, wait="1m")


def test_a_filter_that_passes_nothing_is_fatal_for_predictions_alone():
    picky = {"topic": "t", "where": {"type": "click"}}
    text = decoded([{"type": "view"}], predictions=picky)
    assert "skipped by `where`, or for an empty label or list: 1 of 1 message" in text
    assert "error: every sampled message is skipped" in text
    text = decoded([{"type": "view"}], predictions={"topic": "p"}, labels=picky, wait="1m")
    assert "warning: every sampled message is skipped" in text


@pytest.mark.parametrize(
    ("time", "stamp", "just_arrived", "learns", "words"),
    [
        (0, 0, True, False, None),
        (-DAY, -DAY, False, False, None),  # a backlog is not skew
        (-90, -90, True, False, "up to 90s after their time"),
        (-90, -90, True, True, None),
        (-DAY - 90, -DAY, False, False, "up to 90s after their time"),
        (-5 * DAY, 0, False, True, "`lateness` is learned up to 4d"),
        (2 * HOUR, 0, False, True, "by up to 120m more than"),
        (HOUR - DAY, -DAY, False, True, "by up to 59m more than"),
        (-1_700_000_000, 0, False, True, "dated before 2000"),
    ],
)
def test_clock_skew(time, stamp, just_arrived, learns, words):
    clocks = Clocks(5 * SECOND, learns)
    time, stamp, now = (np.array([micros(seconds)]) for seconds in (time, stamp, 0))
    latest = arrivals(stamp, now * 0, now, 0).latest
    clocks.note(time, stamp, latest, micros(0) if just_arrived else None)
    warnings = [text for level, text in clocks.remarks() if level == "warning"]
    assert [words in text for text in warnings] == ([True] if words else [])
