"""The join's backlog in other formats, and with more to count."""

import json
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import fastavro
import msgspec
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

CLASSES = 4
MODELS = 200


class Form(NamedTuple):
    """`prediction` and `label` give what a message has beside, or instead of, the plain fields."""

    prediction: Callable = lambda id, score: {}
    label: Callable = lambda id, label: {}
    encoder: Callable = lambda example: msgspec.json.encode
    format: str = "json"
    fields: dict | None = None
    classes: list | None = None
    codec: str = "lz4"

    @property
    def has_the_plain_auc(self):
        return self.prediction is PLAIN.prediction


PLAIN = Form()
MANY_MODELS = Form(lambda id, _: {"model": f"m{id % MODELS}"})


def _features(id, score):
    """Twelve numbers, and eight texts of a few values each."""
    numbers = {f"n{n}": round(id % (9973 + n) / 7, 3) for n in range(12)}
    return {"features": numbers | {f"t{n}": f"value-{id % (3 + 2 * n)}" for n in range(8)}}


WITH_FEATURES = Form(prediction=_features)


def others(registry):
    yield "Avro", Form(encoder=lambda example: _avro(registry, example), format="avro")
    yield "Protobuf", Form(encoder=lambda example: _protobuf(registry, example), format="protobuf")
    yield "four classes", Form(_class_scores, _class_label, classes=[*range(CLASSES)])
    weighted = Form(
        lambda id, _: {"weight": 1 + id % 20, "user": f"u{id % 50_021}"},
        fields={"weight": "weight", "group": "user"},
    )
    yield "weights and groups", weighted
    yield f"{MODELS} models", MANY_MODELS


def _class_scores(id, score):
    scores = [score / (CLASSES - 1)] * CLASSES
    scores[id % CLASSES] = 1 - score
    return {"score": scores}


def _class_label(id, label):
    return {"label": (id + label) % CLASSES}


def _prefix(registry, schema):
    return b"\0" + registry.register("events-value", schema).to_bytes(4)


def _avro(registry, example):
    types = {str: "string", float: "double", int: "long"}
    fields = [{"name": name, "type": types[type(value)]} for name, value in example.items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    prefix = _prefix(registry, {"schema": json.dumps(schema)})
    parsed = fastavro.parse_schema(schema)

    def encode(value):
        fastavro.schemaless_writer(body := BytesIO(), parsed, value)
        return prefix + body.getvalue()

    return encode


def _protobuf(registry, example):
    field = FieldDescriptorProto
    types = {str: field.TYPE_STRING, float: field.TYPE_DOUBLE, int: field.TYPE_INT64}
    fields = [
        field(name=name, number=number, type=types[type(value)], label=field.LABEL_OPTIONAL)
        for number, (name, value) in enumerate(example.items(), 1)
    ]
    messages = [{"name": "Event", "field": fields}]
    file = FileDescriptorProto(name="event.proto", syntax="proto3", message_type=messages)
    text = b64encode(file.SerializeToString()).decode()
    prefix = _prefix(registry, {"schema": text, "schemaType": "PROTOBUF"}) + b"\0"
    (pool := DescriptorPool()).Add(file)
    event = GetMessageClass(pool.FindMessageTypeByName("Event"))
    return lambda value: prefix + event(**value).SerializeToString()
