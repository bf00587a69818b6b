"""The generated job on a real Flink and Kafka: `make test-flink`."""

import json
import os
import random
from collections import Counter, defaultdict

import pytest

from tests.servers.flink import FlinkJob
from tests.support.oracle import count_by_the_rule, pair_count_auc
from tests.support.sending import HOUR, now_ms
from tests.support.traffic import in_time_order, scored

pytestmark = pytest.mark.skipif("FLINK_HOME" not in os.environ, reason="run `make test-flink`")

WAIT = 10_000
HALFWAY, LULL, END = 60_000, 3000, 200_000
AWKWARD = "it's;\n-- \\ `Größe`"
SPELLINGS = {
    1: [1, 1.0, True, " YES ", "+1.00", AWKWARD, AWKWARD.upper()],
    0: [0, -1, False, "no", "0.0"],
    None: [None, "", " ", "maybe"],
}
BAD_MESSAGES = [
    b"{",
    b'{"id": "x", "out": {"p": 0.5}',
    b'[{"id": 1},',
    b"\xff\xfe",
    b"7",
    b"",
    None,
]
BAD_MESSAGES += [
    {"id": "x", "out": {"p": score}, "label": "maybe"}
    for score in ("NaN", "1e999", "1d", True, None, [1, 2, 3], {"a": 1})
]
BAD_MESSAGES += [
    {"out": {"p": 1}},
    {"id": "x", "out": [1]},
    {"id": "x" * 1025, "out": {"p": 1}},
    {"id": "x", "out": {"p": 1}, "model": ["a"]},
    {"id": ["x", "y"], "out": {"p": [1, 2, 3]}},
]


def story(rng, id):
    """The events of one id. Times are in ms, and many lie on either side of an edge."""
    start = rng.randrange(WAIT + 1, 2 * HALFWAY)
    truth, score = scored(rng, 0.8)
    first = {"id": id, "time": start, "score": score, "country": rng.choice(["DE", "[1, 2)", ""])}
    first |= {"model": rng.choice(["fraud", "clicks"]), "version": rng.choice(["1.0", "2"])}
    events = [first]
    if rng.random() < 0.3:
        again = rng.choice([1, WAIT, WAIT + 1, 2 * WAIT, 2 * WAIT + 1, 3 * WAIT])
        events.append(first | {"time": start + again, "score": score + 1})
    elif rng.random() < 0.2:
        events.append(first)
    if rng.random() < 0.3:
        other = rng.choice([{"model": "fraud", "version": "3"}, {"model": "test-a"}])
        events.append(first | other | {"time": start + 5, "score": rng.random()})
    delays = [-WAIT - 1, -WAIT, -7, 9, 4000, WAIT - 1, WAIT, WAIT + 2, 15_000, 25_000]
    delays += [3 * WAIT, 3 * WAIT + 1]
    for delay in rng.sample(delays, rng.randrange(5)):
        label = rng.choice([truth, truth, truth, 1 - truth, None])
        named = rng.choice([{}, {}, {"model": "fraud"}, {"model": "clicks"}])
        events.append({"id": id, "time": start + delay, "label": label, **named})
    return events


def message(rng, event):
    """An event in one of the ways that a producer may spell it."""
    id = rng.choice([event["id"], int(event["id"]), float(event["id"])])
    fields = {key: event[key] for key in ("model", "version", "country") if event.get(key)}
    if "score" in event:
        own = event["score"]
        score = rng.choice([own, str(own), [1 - own, own]])
        alone, packed = {"out": {"p": score}}, {"out": {"p": [None, score]}}
    else:
        label = rng.choice(SPELLINGS[event["label"]])
        alone, packed = {"label": label}, {"label": [None, label]}
    alone |= {"id": id, **fields}
    return rng.choice([alone, alone, [alone], {"id": ["nobody", id], **packed, **fields}])


@pytest.fixture
def job_of(cli, tmp_path):
    def make(config, output, *options):
        path = tmp_path / "join.yaml"
        path.write_text(json.dumps(config, ensure_ascii=False))
        result = cli("flink-sql", "--config", path, "--output-topic", output, *options)
        assert result.exit_code == 0, result.output
        return FlinkJob(tmp_path, result.stdout)

    return make


def rows(messages, *fields, late=False):
    """The id, score, label and delay of each pair; or of each late label, which has no score."""
    arrays = ["id", "label", "label_delay"] if late else ["id", "score", "label", "label_delay"]
    return Counter(
        (*row, *(message[field] for field in fields))
        for message in messages
        if message["missed_wait"] == late
        for row in zip(*(message[array] for array in arrays), strict=True)
    )


def histories(events):
    """By id, without the empty labels."""
    by_id = defaultdict(list)
    for event in events:
        if "score" in event or event["label"] is not None:
            by_id[event["id"]].append(event)
    return by_id


def labels_of(made, history, until):
    return [
        event
        for event in history
        if "label" in event
        and event.get("model", made["model"]) == made["model"]
        and made["time"] - WAIT <= event["time"] <= until
    ]


def late_labels(history):
    """Those that change what is known of a version's last prediction whose wait is over."""
    for label in (event for event in history if "label" in event):
        time = label["time"]
        due = [event for event in history if "score" in event and event["time"] + WAIT <= time]
        for made in {(each["model"], each["version"]): each for each in due}.values():
            delay, known = time - made["time"], labels_of(made, history, time)
            known = [each for each in known if each["time"] >= time - 3 * WAIT]
            is_news = label in known and label["label"] not in [e["label"] for e in known[-2:-1]]
            if is_news and WAIT < delay <= 3 * WAIT and made["model"] != "test-a":
                yield label["id"], label["label"], delay / 1000, made["model"]


def figures(scrape):
    return {
        (name, *(sample.labels[key] for key in ("model", "version", "segment"))): sample.value
        for name in ("positives", "negatives", "auc")
        for sample in scrape.select(name)
    }


def test_it_counts_as_the_monitor_does_through_a_restart(kafka, monitors, job_of):
    rng, began = random.Random(0), now_ms() - HOUR
    events = in_time_order(event for id in range(3000) for event in story(rng, str(id)))
    # In the lull only the clock moves, so it does not matter which partition wakes first.
    events = [event for event in events if not HALFWAY <= event["time"] < HALFWAY + LULL]
    predictions, labels = kafka.topic("predictions", 3), kafka.topic("labels", 3)
    output = kafka.topic("joined")

    def send(start, end, partitions):
        kafka.send(
            (predictions if "score" in e else labels, n % 2, began + e["time"], message(rng, e))
            for n, e in enumerate(events)
            if start <= e["time"] < end
        )
        kafka.send(
            (topic, partition, began + end - 1, value)
            for topic in (predictions, labels)
            for partition in range(partitions)
            for value in (*BAD_MESSAGES, {})
        )

    shared = {"windows": [100_000], "segments": ["country"], "shadow": ["3"]}
    rules = {"wait": "10s", "positive": AWKWARD, "ignore_models": ["test-*"], **shared}
    rules["models"] = {
        "clicks": {"missing_label": "negative"},
        AWKWARD: {"missing_label": "negative"},
    }
    section = {"topic": predictions, "fields": {"score": "out.p"}}
    own_join, after_flink = (
        monitors(kafka, section, labels, **rules),
        monitors(kafka, output, models={"clicks": rules["models"]["clicks"]}, **shared),
    )

    expected, by_id = Counter(), histories(events)
    late = Counter(row for history in by_id.values() for row in late_labels(history))
    for model, missing in (("fraud", None), ("clicks", 0)):
        # -1 keeps the predictions that have no label, which the job writes with a null.
        for made, label in count_by_the_rule(events, END, WAIT, missing=-1):
            if made["model"] == model:
                row = made["id"], made["score"], missing, None
                if label >= 0:
                    standing = labels_of(made, by_id[made["id"]], made["time"] + WAIT)[-1]
                    row = *row[:2], label, max(0, standing["time"] - made["time"]) / 1000
                expected[*row, model, made["version"], made["country"]] += 1

    def found(isolation="read_committed"):
        return rows(kafka.read(output, isolation), "model", "version", "country")

    def found_late():
        return rows(kafka.read(output), "model", late=True)

    send(0, HALFWAY, partitions=3)
    with job_of(own_join.config, output, "--idle-after", "15s") as job:
        saved = job.start().wait(found, "a checkpoint with pairs in it")
        send(HALFWAY, HALFWAY + LULL, partitions=3)
        job.wait(lambda: found("read_uncommitted") != saved, "pairs beyond the checkpoint")
        job.process.kill()
        assert found().total() < expected.total() / 2
        send(HALFWAY + LULL, END, partitions=2)  # the third partitions fall idle
        job.start(job.latest_checkpoint())
        job.wait(lambda: found().total() >= expected.total(), "every pair")
        job.wait(lambda: found_late().total() >= late.total(), "every late label", timeout=60)
    assert found() == expected
    assert found_late() == late
    assert late.total() > 500

    scrapes = [monitor.start().caught_up() for monitor in (own_join, after_flink)]
    ours, theirs = map(figures, scrapes)
    assert ours == theirs
    told_late = sum(sample.value for sample in scrapes[1].select("labels_total", outcome="late"))
    assert told_late == late.total()
    for model in ("fraud", "clicks"):
        served = [r for r in expected.elements() if r[4] == model and r[5] != "3"]
        pairs = [(r[2], r[1]) for r in served if r[2] is not None]
        assert theirs["auc", model, "", ""] == pytest.approx(pair_count_auc(pairs), abs=1e-12)


def test_one_topic_with_filters_composite_ids_weights_groups_and_huge_packs(kafka, job_of):
    topic, output, began = kafka.topic("events", 2), kafka.topic("joined"), now_ms() - HOUR
    ids = [f"{n:04}" + "😀" * 1000 for n in range(2000)]
    users = {7: "7", 7.5: "7.5", "7": "7", None: "", AWKWARD: AWKWARD, "😀" * 1000: "😀" * 1000}
    users["1C8C1B18-CED9-5BA1-A86C-3B47325C6EDC"] = "1c8c1b18-ced9-5ba1-a86c-3b47325c6edc"
    spelled = [*users]
    views = [
        {"id": id, "day": 7, "p": [{"a b": n}], "user.tier": 1, "w": n / 4, "by": spelled[n % 7]}
        for n, id in enumerate(ids)
    ]
    views[0]["by"], views[2]["w"] = 7.0, "0.5"
    views[4:6] = [views[4] | {key: [views[4][key], views[5][key]] for key in ("id", "w", "by")}]
    views[4]["p"] = [{"a b": [4, 5]}]
    others = [
        {"id": "robot", "day": 7, "p": [{"a b": 1}], "w": 1, "bot": True},
        {"id": "undated", "p": [{"a b": 1}], "w": 1},
        *(
            {"id": "x", "day": 7, "p": [{"a b": 1}], "w": w}
            for w in (None, -1, "NaN", "1e999", [1])
        ),
        {"on": ids[1], "of": {"day": 7}, "type": "scroll"},
        {"on": ids[1], "of": {"day": 8}, "type": "tap"},
        {"on": ids[1:3], "of": {"day": [7]}, "type": "tap"},
    ]
    clicks = [{"on": id, "of": {"day": 7.0}, "type": AWKWARD} for id in ids[9::3]]
    clicks += [{"on": ids[0], "of": {"day": [None, "7"]}, "type": "tap"}]
    clicks += [{"on": [ids[3], ids[6]], "of": {"day": 7}, "type": "tap"}]
    kafka.send((topic, None, began, value) for value in (*views, *others, *clicks))
    slow = {"on": ids[1], "of": {"day": 7}, "type": "tap"}
    kafka.send([(topic, 0, began + WAIT + 250, slow)])
    kafka.send((topic, partition, began + 2 * WAIT, {}) for partition in range(2))
    model = AWKWARD + "😀"
    fields = {
        "id": ["id", "day"],
        "score": "p[0].a b",
        "model": {"path": "name", "constant": model},
        "weight": "w",
        "group": "by",
    }
    config = {
        "kafka": {"bootstrap_servers": kafka.address},
        "predictions": {
            "topic": topic,
            "fields": fields,
            "where": {"type": None, "bot": [None, False]},
        },
        "labels": {
            "topic": topic,
            "fields": {"id": ["on", "of.day"], "label": {"constant": 1}},
            "where": {"type": ["tap", AWKWARD]},
        },
        "wait": "10s",
        "missing_label": "negative",
        "segments": "user.tier",
    }
    with job_of(config, output) as job:
        job.start().wait(lambda: rows(kafka.read(output)).total() >= len(ids), "every pair")
        late = job.wait(lambda: rows(kafka.read(output), "model", late=True), "the late label", 60)
    assert late == {(f"{ids[1]}\x1f7", 1, 10.25, model): 1}
    assert rows(kafka.read(output), "model", "user.tier") == Counter(
        (f"{id}\x1f7", n, *((0, None) if n % 3 else (1, 0)), model, "1") for n, id in enumerate(ids)
    )
    assert {
        score: (weight, group)
        for message in kafka.read(output)
        if not message["missed_wait"]
        for score, weight, group in zip(
            *map(message.get, ("score", "weight", "group")), strict=True
        )
    } == {n: (n / 4, users[spelled[n % 7]]) for n in range(len(ids))}
