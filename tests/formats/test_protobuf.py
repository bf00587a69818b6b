import pytest
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import descriptor_pool, struct_pb2, text_format, timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass
from google.type import date_pb2

from monitor.decode.decoder import Unavailable
from tests.support.rows import Joined, Prediction
from tests.support.serializers import NOW, decoded, decoder_of

KNOWN = (meta_pb2, decimal_pb2, struct_pb2, timestamp_pb2, wrappers_pb2, date_pb2)
COMMON = """
name: "shop/common.proto" package: "shop" syntax: "proto3"
message_type { name: "Key" field { name: "order_id" number: 1 type: TYPE_UINT64 } }
enum_type { name: "Verdict" value { name: "NO" number: 0 } value { name: "YES" number: 1 } }
"""
EVENTS = """
name: "shop/events.proto" package: "shop" syntax: "proto3" dependency: "shop/common.proto"
message_type {
  name: "Event"
  field { name: "score" number: 1 type: TYPE_DOUBLE }
  field { name: "label" number: 2 type: TYPE_INT32 }
  field { name: "flag" number: 3 type: TYPE_BOOL }
  field { name: "maybe" number: 4 type: TYPE_INT32 proto3_optional: true oneof_index: 0 }
  field { name: "key" number: 5 type_name: ".shop.Key" }
  field { name: "verdict" number: 6 type: TYPE_ENUM type_name: ".shop.Verdict" }
  field { name: "at" number: 7 type_name: ".google.protobuf.Timestamp" }
  field { name: "wrapped" number: 8 type_name: ".google.protobuf.DoubleValue" }
  field { name: "exact" number: 9 type_name: ".confluent.type.Decimal" }
  field { name: "raw" number: 10 type: TYPE_BYTES }
  field { name: "extra" number: 11 type_name: ".google.protobuf.Struct" }
  field { name: "day" number: 12 type_name: ".google.type.Date" }
  field { name: "p" number: 13 label: LABEL_REPEATED type_name: ".shop.Event.PEntry" }
  field { name: "parts" number: 14 label: LABEL_REPEATED type_name: ".shop.Event" }
  oneof_decl { name: "_maybe" }
  nested_type {
    name: "PEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_FLOAT }
  }
}
message_type {
  name: "Batches"
  nested_type {
    name: "Packed"
    field { name: "score" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT }
    field { name: "label" number: 2 label: LABEL_REPEATED type: TYPE_BOOL }
  }
}
"""
NEWER = """
name: "shop/events.proto" package: "shop" syntax: "proto3"
message_type {
  name: "Event"
  field { name: "score" number: 1 type: TYPE_DOUBLE }
  field { name: "label" number: 2 type: TYPE_INT32 }
  field { name: "model" number: 20 type: TYPE_STRING }
}
"""


def compiled(pool, text, *imports):
    file = text_format.Parse(text, FileDescriptorProto())
    file.dependency.extend(module.DESCRIPTOR.name for module in imports)
    pool.AddSerializedFile(file.SerializeToString())
    return lambda name: GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))


Key = compiled(descriptor_pool.Default(), COMMON)("Key")
Event, Packed = map(
    compiled(descriptor_pool.Default(), EVENTS, *KNOWN), ["Event", "Batches.Packed"]
)
NewerEvent = compiled(descriptor_pool.DescriptorPool(), NEWER)("Event")


@pytest.mark.parametrize(
    ("field", "path", "values", "expected"),
    [
        ("score", "score", {}, 0.0),
        ("label", "label", {}, "0"),
        ("label", "flag", {}, "false"),
        ("label", "maybe", {"maybe": 0}, "0"),
        ("label", "verdict", {}, "no"),
        ("label", "verdict", {"verdict": 1}, "yes"),
        ("id", "key.order_id", {"key": {"order_id": 2**64 - 1}}, "18446744073709551615"),
        ("id", "raw", {"raw": b"a1"}, "a1"),
        ("time", "at", {"at": {"seconds": 1_709_209_815, "nanos": 7000}}, 1_709_209_815_000_007),
        ("time", "day", {"day": {"year": 2024, "month": 2, "day": 29}}, 1_709_164_800_000_000),
        ("score", "wrapped", {"wrapped": {}}, 0.0),
        ("score", "exact", {"exact": {"value": b"\x03\xa3", "precision": 3, "scale": 3}}, 0.931),
        ("score", "extra.out[1]", {"extra": {"out": [None, 0.9]}}, 0.9),
        ("score", "p.yes", {"p": {"no": 0.25, "yes": 0.75}}, 0.75),
        ("score", "parts[1].score", {"parts": [{}, {"score": 0.3}]}, 0.3),
    ],
)
def test_types(registry, producer, field, path, values, expected):
    decoder = decoder_of("protobuf", registry, {field: path})
    (event,) = decoded(decoder, producer.protobuf(Event(**values)))
    assert getattr(event, field) == expected


def test_what_is_unset_is_absent(registry, producer):
    data = producer.protobuf(Event(raw=b"a", score=0.5))
    decoder = decoder_of("protobuf", registry, {"id": "raw", "label": "maybe"}, wait="1m")
    assert decoded(decoder, data) == [Prediction(NOW, "a", 0.5)]
    assert decoded(decoder_of("protobuf", registry, {"score": "wrapped"}), data) == ["bad_score"]


@pytest.mark.parametrize("in_header", [False, True])
def test_nested_types_and_versions_share_a_topic(registry, producer, in_header):
    decoder, rows = decoder_of("protobuf", registry), []
    for message in (
        Event(score=0.5),
        Packed(score=[0.0, 0.75], label=[False, True]),
        NewerEvent(score=0.25, label=1, model="new"),
    ):
        headers = [] if in_header else None
        data = producer.protobuf(message, headers=headers)
        rows += [(e.model, e.score, e.label) for e in decoded(decoder, data, None, headers or ())]
    assert rows == [
        ("default", 0.5, "0"),
        ("default", 0.0, "false"),
        ("default", 0.75, "true"),
        ("new", 0.25, "1"),
    ]


def test_a_key(registry, producer):
    decoder = decoder_of("protobuf", registry, {"id": "@key.order_id"})
    key = producer.protobuf(Key(order_id=7), part="key")
    assert decoded(decoder, producer.protobuf(Event()), key) == [Joined(NOW, "7", 0.0, label="0")]


def test_bad_bytes(registry, producer):
    decoder, good = decoder_of("protobuf", registry), producer.protobuf(Event(score=0.5))
    deep = part = Event()
    for _ in range(150):
        part = part.parts.add()
    no_such_type, endless_index = good[:5] + b"\x02\x12", good[:5] + b"\xff" * 999
    for data in (good[:-1], good[:5], no_such_type, endless_index, producer.protobuf(deep)):
        assert decoded(decoder, data) == ["bad_payload"]


def test_empty_messages_count_by_the_fields_that_they_stand_for(registry, producer, monkeypatch):
    monkeypatch.setattr("monitor.decode.formats.protobuf._MOST_FIELDS", 1000)
    data = producer.protobuf(Event(parts=[{}] * 100))
    assert decoded(decoder_of("protobuf", registry), data) == ["too_large"]


KEY_TEXT = 'syntax = "proto3"; package shop; message Key { uint64 order_id = 1; }'
EVENT_TEXT = """
syntax = "proto3";
package shop;
option go_package = "https://shop.test/*"; import "shop/common.proto";
// import "gone.proto";
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
import public "google/protobuf/timestamp.proto";
message Event {
  optional int32 label = 4 [(confluent.field_meta).tags = "PII"];
  Key key = 5 [(confluent.field_meta).rules = {name: "set" doc: "d" expr: "true" sql: "TRUE"}];
  google.protobuf.Timestamp at = 7;
  confluent.type.Decimal score = 9 [(confluent.field_meta) = {params: [{key: "scale" value: "3"}]}];
} /* the end */
"""


def registered(registry, text):
    """The prefix of a message whose schema the registry has as text."""
    registry.register("common", {"schemaType": "PROTOBUF", "schema": KEY_TEXT, "source": KEY_TEXT})
    references = [{"name": "shop/common.proto", "subject": "common", "version": 1}]
    schema = {"schemaType": "PROTOBUF", "schema": text, "source": text, "references": references}
    return registry.register("events-value", schema).to_bytes(5) + b"\0"


@pytest.mark.parametrize(
    "serialized",
    [
        "ignored",
        (200, {"schemaType": "PROTOBUF", "schema": "\n\x11shop/events.proto"}),
        (200, b'{"schemaType": "PROTOBUF", "schema": "\xc2"}'),
        (501, {"error_code": 501}),
    ],
)
def test_a_registry_that_gives_no_descriptors(registry, serialized):
    registry.serialized = serialized
    exact = {"value": b"\x03\xa3", "scale": 3}
    event = Event(maybe=1, key={"order_id": 7}, at={"seconds": 1_709_209_815}, exact=exact)
    decoder = decoder_of("protobuf", registry, {"id": "key.order_id", "time": "at"})
    data = registered(registry, EVENT_TEXT) + event.SerializeToString()
    assert decoded(decoder, data) == [Joined(1_709_209_815 * 10**6, "7", 0.931, label="1")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('syntax = "proto3"; message A { B b = 1; }', '"B" is not defined'),
        ('syntax = "proto3"; import "../b.proto";', "imports ../b.proto without a reference"),
    ],
)
def test_text_that_does_not_compile_says_why(registry, text, words):
    with pytest.raises(Unavailable, match=words):
        decoded(decoder_of("protobuf", registry), registered(registry, text))
