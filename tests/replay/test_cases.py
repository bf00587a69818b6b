"""Small inputs, each standing for a kind of fault that is easy to ship."""

import csv
import json

import pytest

T0 = 1_700_000_000
SCORES = {"a": 0.9, "b": 0.3, "c": 0.5, "d": 0.1}
WAIT = ["--wait", "60s", "--until", T0 + 500]
CLICKS = ["--missing-label", "negative"]


def pairs(scores, labels):
    return [{"score": s, "label": y} for s, y in zip(scores, labels, strict=True)]


def made(id, score, second, **fields):
    return {"id": id, "score": score, "time": T0 + second, **fields}


def told(id, label, second, **fields):
    return {"id": id, "label": label, "time": T0 + second, **fields}


def four(scores=SCORES, **fields):
    return [made(id, score, n, **fields) for n, (id, score) in enumerate(scores.items())]


def truth(labels=(1, 1, 0, 0), **fields):
    return [told("abcd"[n], label, 10 + n, **fields) for n, label in enumerate(labels)]


# name: (flags, predictions, labels, {(model, version): (positives, negatives, AUC)} or the total's)
CASES = {
    "a perfect ranking is 1": (
        [],
        pairs([0.9, 0.1, 0.8, 0.4, 0.6], [1, 0, 1, 0, 1]),
        [],
        (3, 2, 1),
    ),
    "a tie earns half": ([], pairs([0.5, 0.5], [0, 1]), [], (1, 1, 0.5)),
    "ties far apart": (
        [],
        pairs([0.4, 0.7, 0.4, 0.7, 0.1, 0.9], [0, 0, 1, 1, 0, 1]),
        [],
        (3, 3, 7 / 9),
    ),
    "scores that float32 would merge": (
        [],
        pairs([0.699999991, 0.699999997, 0.699999993, 0.699999999], [0, 1, 0, 1]),
        [],
        (2, 2, 1),
    ),
    "large logits": ([], pairs([41.0, 44.0, 43.0, 42.0, 50.0], [0, 1, 0, 1, 1]), [], (3, 2, 5 / 6)),
    "one class has no AUC": (
        ["--window", 3],
        pairs([0.2, 0.6, 0.8, 0.4], [0, 1, 1, 1]),
        [],
        (3, 0, None),
    ),
    "minus one is negative": (
        [],
        pairs([0.9, 0.2, 0.5, 0.6, 0.1], [1, -1, 1, -1, -1]),
        [],
        (2, 3, 5 / 6),
    ),
    "the named class is positive": (
        ["--positive", "fraud"],
        pairs([0.9, 0.2, 0.5, 0.6, 0.1], ["fraud", "ok", " Fraud", "ok", "OK"]),
        [],
        (2, 3, 5 / 6),
    ),
    "repeats count once": (
        WAIT,
        [*four(), made("b", 0.3, 4)],
        [*truth(), told("b", 1, 14)],
        (2, 2, 0.75),
    ),
    "a label may come first": (WAIT, four(), [told("d", 0, -20), *truth((1, 1, 0))], (2, 2, 0.75)),
    "the latest label by the deadline stands": (
        WAIT,
        four(),
        [*truth(), told("b", 0, 61), told("a", 0, 61)],
        (1, 3, 1),
    ),
    "a label after the deadline is left out": (
        WAIT,
        four(),
        [told("b", 1, 62), told("a", 1, 10), *truth()[2:]],
        (1, 2, 1),
    ),
    "only positives are sent": ([*WAIT, *CLICKS], four(), truth((1, 1)), (2, 2, 0.75)),
    "an early positive waits with its cohort": (
        ["--wait", "60s", "--until", T0 + 70, *CLICKS],
        [*four(), made("e", 0.05, 50)],
        [*truth((1, 1)), told("e", 1, 51)],
        (2, 2, 0.75),
    ),
    "an id scored again does not take its old label": (
        [*WAIT, *CLICKS],
        [*four(), made("a", 0.2, 62)],
        truth((1, 1)),
        (2, 3, 5 / 6),
    ),
    "ids are text": (
        WAIT,
        four({"042": 0.9, "42": 0.2, 2**54 + 1: 0.6, 2**54 + 2: 0.7}),
        [told("042", 1, 5), told(42, 0, 6), told(str(2**54 + 1), 1, 7), told(2**54 + 2, 0, 8)],
        (2, 2, 0.75),
    ),
    "one label serves every version": (
        WAIT,
        four(version="1") + four({id: 1 - s for id, s in SCORES.items()}, version="2"),
        truth(),
        {("default", "1"): (2, 2, 0.75), ("default", "2"): (2, 2, 0.25)},
    ),
    "a label that names a model serves it alone": (
        WAIT,
        four(model="churn") + four(model="fraud"),
        truth(model="fraud") + truth((0, 0, 1, 1), model="churn"),
        {("churn", ""): (2, 2, 0.25), ("fraud", ""): (2, 2, 0.75)},
    ),
}


def write(path, rows):
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("name", CASES)
def test_case(replay, tmp_path, name, suffix):
    flags, predictions, labels, expected = CASES[name]
    files = [write(tmp_path / f"predictions{suffix}", predictions)]
    if labels:
        files += ["--labels", write(tmp_path / f"labels{suffix}", labels)]
    found = {
        (w["model"], w["version"]): (w["positives"], w["negatives"], w["auc"])
        for w in replay(*files, *flags)["windows"]
    }
    expected = expected if isinstance(expected, dict) else {("default", ""): expected}
    assert {key: found[key] for key in expected} == expected
