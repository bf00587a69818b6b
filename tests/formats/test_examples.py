"""Each example config, fed the messages that it describes, against scikit-learn's AUC."""

import json
from base64 import b64encode

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.config.load import load_config
from monitor.config.schema import listed
from monitor.timespan import iso
from tests.servers.cluster import encoded
from tests.servers.process import ROOT
from tests.support.messages import (
    DAY,
    HOUR,
    ROWS,
    SCORES,
    TRUTH,
    Message,
    assert_auc,
    drafted,
    loaded,
    played_with,
)
from tests.support.rig import micros


def example(name):
    return load_config(ROOT / "config" / f"{name}.yaml")


def played(name, messages, rejects=None, config=None):
    """The config that `init` drafts from the messages must give the example's AUC too."""
    rig = played_with(config or example(name), messages)
    assert rig.engine.snapshot().counts.rejected == (rejects or {})
    if config is None:
        feeds = example(name).predictions, example(name).labels
        topics = dict.fromkeys(section.topic for feed in feeds for section in listed(feed))
        own = played_with(loaded(drafted(messages, topics)), messages)
        assert totals(own) == totals(rig), drafted(messages, topics)
    return rig


def totals(rig):
    [model] = rig.engine.snapshot().models
    figures = rig.figures(model=model.name)
    return figures.positives, figures.negatives, figures.auc


def test_fraud():
    messages, early = [], []
    for n, (score, fraud) in ROWS:
        id, risk = f"p{n}", {"score": score, "model_version": "7"}
        scored = {"payment_id": id, "risk": risk, "card": {"country": ["DE", "FR"][n % 2]}}
        messages.append(Message(n, "payment-scores", scored))
        early.append(caught := fraud and score > 0.6 and n % 3 > 0)
        if score > 0.6:
            review = {"payment_id": id, "verdict": "fraud" if caught else "legitimate"}
            messages.append(Message(n + HOUR, "reviews", review))
        if not caught and (fraud or n % 5 == 0):
            dispute = {"payment": {"id": id}, "reason": "fraudulent" if fraud else "not_received"}
            messages.append(Message(n + (2 + n % 29) * DAY, "chargebacks", dispute))
    rig = played("fraud", messages)
    assert_auc(rig.figures(model="fraud", version="7"))
    assert_auc(rig.figures(model="fraud", wait="1d"), early)
    assert_auc(rig.figures(model="fraud", segment="card.country=DE"), TRUTH[::2], SCORES[::2])


def test_fraud_does_not_take_blocked_payments_for_legitimate():
    """The top 1% of scores are blocked and the next 2% reviewed. Other fraud is charged back."""
    rng = np.random.default_rng(3)
    truth = rng.random(10_000) < 0.03
    scores = 1.8 * truth + rng.normal(size=len(truth))
    decisions = np.array(["allow", "review", "block"])[
        np.quantile(scores, [0.97, 0.99]).searchsorted(scores)
    ]
    messages = []
    for n, (fraud, score, decision) in enumerate(zip(truth, scores, decisions, strict=True)):
        scored = {"payment_id": n, "risk": {"score": float(score)}, "decision": str(decision)}
        messages.append(Message(n / 10, "payment-scores", scored))
        if decision == "review":
            review = {"payment_id": n, "verdict": "fraud" if fraud else "legitimate"}
            messages.append(Message(n / 10 + HOUR, "reviews", review))
        elif decision == "allow" and fraud:
            dispute = {"payment": {"id": n}, "reason": "fraudulent"}
            messages.append(Message((2 + n % 29) * DAY, "chargebacks", dispute))
    passed = decisions != "block"
    figures = played("fraud", messages).figures(model="fraud")
    assert_auc(figures, truth[passed], scores[passed])

    unfiltered = example("fraud")
    unfiltered.predictions.where = {}
    wrong = played("fraud", messages, config=unfiltered).figures(model="fraud")
    assert_auc(wrong, truth & passed, scores)
    aucs = [round(auc, 3) for auc in (roc_auc_score(truth, scores), figures.auc, wrong.auc)]
    assert aucs == [0.907, 0.885, 0.876]  # as docs/statistics.md quotes them


def test_clicks():
    messages = []
    for first in range(0, len(ROWS), 8):
        items = [{"impression_id": f"i{n}", "p_click": SCORES[n]} for n in range(first, first + 8)]
        ranking = {"ranker": "feed", "build": 41, "device": "phone", "items": items}
        messages.append(Message(first, "rankings", ranking))
    for n, (_, clicked) in ROWS:
        for type in ["view", *(["click", "tap"][n % 2 :] if clicked else ["scroll"])]:
            messages.append(Message(n * 5, "page-events", {"type": type, "impression_id": f"i{n}"}))
    rig = played("clicks", messages)
    assert_auc(rig.figures(model="feed", version="41"))
    assert_auc(rig.figures(model="feed", segment="device=phone"))


def test_multiclass():
    rng, names = np.random.default_rng(1), ["low", "medium", "high"]
    scores = rng.dirichlet([1, 1, 1], 240)
    truth = [rng.choice(3, p=row) for row in scores]
    messages = []
    for n, (row, actual) in enumerate(zip(scores.tolist(), truth, strict=True)):
        by_name = dict(sorted(zip(names, row, strict=True)))
        closed = {"priority": names[actual].title()}
        messages.append(Message(n, "ticket-triage", {"ticket": n, "probabilities": by_name}))
        messages.append(Message(n + DAY, "tickets-closed", closed, key=str(n).encode()))
    figures = played("multiclass", messages).figures(model="triage")
    assert figures.auc == pytest.approx(roc_auc_score(truth, scores, multi_class="ovr"))
    assert figures.ovo_auc == pytest.approx(roc_auc_score(truth, scores, multi_class="ovo"))


@pytest.mark.parametrize("with_schemas", [False, True])
def test_debezium(with_schemas):
    numeric = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    columns = [
        numeric | {"field": "id", "parameters": {"scale": "0"}},
        {"field": "outcome", "type": "string", "optional": True},
    ]
    images = [{"field": name, "type": "struct", "fields": columns} for name in ("before", "after")]
    schema = {"type": "struct", "fields": [*images, {"field": "op", "type": "string"}]}

    def change(n, day, op, outcome=None):
        id = b64encode(n.to_bytes(2)).decode() if with_schemas else n
        row = {"id": id, "outcome": outcome}
        before, after = {"d": (row, None), "t": (None, None)}.get(op, (None, row))
        value = {"before": before, "after": after, "op": op, "source": {"table": "orders"}}
        value = {"schema": schema, "payload": value} if with_schemas else value
        return Message(n + day * DAY, "shop.public.orders", value, json.dumps({"id": id}).encode())

    messages = [change(0, 31, "t")]
    for n, (score, returned) in ROWS:
        messages.append(Message(n, "order-scores", {"order_id": n, "score": score}))
        messages += [change(n, 0, "c"), change(n, 14, "u" if n % 2 else "r", "kept")]
        if returned:
            messages.append(change(n, 20, "u", "returned"))
        if n % 4 == 0:
            messages += [delete := change(n, 25, "d", "kept"), delete._replace(value=None)]
    assert_auc(played("debezium", messages).figures(model="returns"))


@pytest.mark.parametrize("mode", ["binary", "data", "data_base64"])
@pytest.mark.parametrize(
    "tensor",
    [
        lambda rows: (rows.shape, rows.ravel()),
        lambda rows: (rows.shape, rows),
        lambda rows: ([len(rows), 1], rows[:, 1:]),
        lambda rows: ([len(rows), 1], rows[:, 1]),
        lambda rows: ([len(rows)], rows[:, 1]),
    ],
)
def test_kserve(mode, tensor):
    def logged(time, kind, value):
        headers = {
            "ce_id": f"r{time}",
            "ce_type": f"org.kubeflow.serving.inference.{kind}",
            "ce_inferenceservicename": "churn",
        }
        if mode != "binary":
            data = value if mode == "data" else b64encode(encoded(value)).decode()
            value = {name.removeprefix("ce_"): v for name, v in headers.items()} | {mode: data}
            headers = {"content-type": "application/cloudevents+json; charset=UTF-8"}
        return Message(
            time, "inference-log", value, None, tuple((k, v.encode()) for k, v in headers.items())
        )

    def v2(shape, data, datatype="FP64"):
        output = {"name": "output-0", "datatype": datatype, "shape": shape, "data": data.tolist()}
        return {"model_name": "churn", "model_version": None, "outputs": [output]}

    messages, first = [logged(999, "response", v2([4], np.array([1, 0, 0, 1]), "INT64"))], 0
    messages += [logged(998, "response", v) for v in ({"live": True}, {"name": "churn"})]
    for n, size in enumerate([1, 1, 2, 2, 9, 9] * 10):
        rows = [[1 - score, score] for score in SCORES[first : first + size]]
        labels, first = TRUTH[first : first + size], first + size
        response = v2(*tensor(np.array(rows))) if n % 2 else {"predictions": rows}
        messages += [logged(n, "request", {"instances": rows}), logged(n, "response", response)]
        outcomes = [{"id": f"r{n}-{row}", "label": label} for row, label in enumerate(labels)]
        if n % 4 < 2:
            outcomes = [{"request_id": f"r{n}", "labels": labels}]
        messages += [Message(n + 60, "outcomes", outcome) for outcome in outcomes]
    assert_auc(played("kserve", messages, rejects={"bad_score": 1}).figures(model="churn"))


@pytest.mark.parametrize(
    "output", ["{score}\n", "{other},{score}", "fraud, {score}", "[0, {score}]"]
)
def test_sagemaker(output, replay, tmp_path):
    messages = []
    for n, (score, label) in ROWS:
        data = {"endpointOutput": {"data": output.format(score=score, other=1 - score)}}
        about = {"inferenceId": f"r{n}", "inferenceTime": iso(micros(n))}
        messages.append(Message(n, "capture", {"captureData": data, "eventMetadata": about}))
        messages.append(Message(n + 60, "outcomes", {"id": f"r{n}", "label": label}))
    assert_auc(played("sagemaker", messages).figures())

    lines = [json.dumps(m.value | {"label": y}) for m, y in zip(messages[::2], TRUTH, strict=True)]
    (tmp_path / "capture.jsonl").write_text("\n".join(lines))
    path = example("sagemaker").predictions.fields.score
    [window] = replay(tmp_path / "capture.jsonl", "--score", path)["windows"]
    assert window["auc"] == pytest.approx(roc_auc_score(TRUTH, SCORES))
