"""Topics as teams have them. Each function gives the messages for the same rows.

The first topic has the predictions. Whatever the shape, the right AUC is that of the rows.
"""

import json

import numpy as np

from tests.support.messages import DAY, HOUR, ROWS, Message

_rng = np.random.default_rng(11)


def nested():
    """A leaked feature ranks better than the score, and users are in both topics."""
    for n, (score, label) in ROWS:
        who = {"user_id": f"u{n % 150}", "device": {"model": f"Pixel {n % 3}", "os": "ab"[n % 2]}}
        features = {
            "refund_rate": 0.2 + 0.6 * label + n / 2000,
            "amount": 3.5 * n,
            "a": n,
            "b": 0.5,
        }
        model = {"name": "risk", "version": f"1.{n // 200}"}
        output = {"latency_s": _rng.random(), "threshold": 0.5, "probability": score}
        request = {"request": {"uuid": f"r{n}", **who}, "features": features}
        yield Message(n, "scores", request | {"model": model, "output": output})
        yield Message(n + HOUR, "truth", {"ref": f"r{n}", **who, "result": {"is_fraud": label}})


def in_keys_and_headers():
    for n, (score, label) in ROWS:
        yield Message(n, "scores", {"p": score}, f"k{n}".encode())
        yield Message(n + 90, "truth", {"y": int(label)}, None, (("x-request-id", b"k%d" % n),))


def one_topic():
    for n, (score, label) in ROWS:
        yield Message(n, "events", {"type": "scored", "txn": 7000 + n, "risk": score})
        yield Message(n + 600, "events", {"type": "settled", "txn": 7000 + n, "outcome": label})


def joined():
    """Its `label` is the predicted class."""
    for n, (score, label) in ROWS:
        yield Message(
            n, "pairs", {"label": int(score > 0.4), "y_prob": score, "y_true": int(label)}
        )


def only_positives():
    for n, (score, label) in ROWS:
        yield Message(n, "bids", {"auctionId": f"a{n}", "bid": _rng.random(), "pCvr": score})
        if label:
            sale = {"auctionId": f"a{n}", "currency": ["EUR", "USD"][n % 2], "value": 9.5 + n}
            yield Message(n + n % 20 * HOUR, "conversions", sale)


def words_and_pending():
    for n, (score, label) in ROWS:
        yield Message(n, "scores", {"customer": f"c{n}", "proba": [round(1 - score, 3), score]})
        yield Message(n + 5, "crm", {"customer": f"c{n}", "status": "PENDING", "plan": "ab"[n % 2]})
        outcome = {"customer": f"c{n}", "status": "Left" if label else "Stayed"}
        yield Message(n + 9 * DAY, "crm", outcome | {"plan": "ab"[n % 2]})


def hugging_face():
    for n, (score, label) in ROWS:
        entries = [{"label": "spam", "score": score}, {"label": "ham", "score": 1 - score}]
        entries.sort(key=lambda entry: -entry["score"])
        yield Message(n, "scores", {"message_id": f"m{n}", "result": entries})
        yield Message(n + 60, "truth", {"message_id": f"m{n}", "label": ["ham", "spam"][label]})


def packed():
    for first in range(0, len(ROWS), 20):
        numbers, rows = zip(*ROWS[first : first + 20], strict=True)
        scores, labels = zip(*rows, strict=True)
        yield Message(first, "scores", {"batch": first, "keys": numbers, "predictions": scores})
        yield Message(first + DAY, "truth", {"keys": numbers[::-1], "actuals": labels[::-1]})


def accounts_by_month():
    """Scorecard points, and a table of outcomes with a key of its own."""
    for n, (score, label) in ROWS:
        key = {"account_no": 1 + n % 60, "month": f"2025-0{1 + n // 60}"}
        time = n // 60 * 30 * DAY
        yield Message(
            time, "scores", key | {"points": round(1300 - 1000 * score), "age": 20 + n % 50}
        )
        yield Message(time + 70 * DAY, "truth", {"id": n + 1, **key, "defaulted": "NY"[label]})


def json_in_text():
    for n, (score, label) in ROWS:
        body = json.dumps({"trace": f"T-{n:05}", "prediction": {"score": str(score)}})
        yield Message(n, "logs", {"ts": 1_700_000_000 + n, "level": "INFO", "message": body})
        told = {"ts": 1_700_000_000 + n, "trace": f"T-{n:05}", "label": ["no", "yes"][label]}
        yield Message(n + 30, "truth", told)


def two_scores():
    """The second ranks better, which is no reason to take it."""
    for n, (score, label) in ROWS:
        yield Message(
            n, "scores", {"id": n, "main_score": score, "next_score": score / 2 + label / 2}
        )
        yield Message(n + 30, "truth", {"id": n, "label": label})


SHAPES = [
    nested,
    in_keys_and_headers,
    one_topic,
    joined,
    only_positives,
    words_and_pending,
    hugging_face,
    packed,
    accounts_by_month,
    json_in_text,
    two_scores,
]
