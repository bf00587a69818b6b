import json

import pytest

from monitor.decode.decoder import Decoder, Selection
from monitor.decode.fields import Fields, FieldSource
from monitor.engine.batch import Feed
from monitor.engine.settings import ModelRules, Settings
from monitor.timespan import Span
from tests.support.rows import Joined, Label, Prediction, decode_one

NOW = 7000  # the messages' timestamp
WAITING = Settings(ModelRules(waits=(Span.parse("1m"),)))


def decode(message, predictions=Fields(), labels=Fields(), settings=WAITING):  # noqa: B008
    text = message if isinstance(message, bytes | None) else json.dumps(message).encode()
    return decode_one(Decoder(settings, predictions, labels), text, NOW // 1000)


@pytest.mark.parametrize(
    ("message", "events"),
    [
        (
            {"id": "a", "score": 0.9, "model": "m", "version": 7},
            [Prediction(NOW, "a", 0.9, "m", "7")],
        ),
        ({"id": "a", "label": 1}, [Label(NOW, "a", "1")]),
        ({"score": 0.9, "label": " YES"}, [Joined(NOW, "", 0.9, label="yes")]),
        ({"id": "a", "score": 0.9, "label": None}, [Prediction(NOW, "a", 0.9)]),
        ({"id": "a", "label": ""}, []),
        ({"id": 42.0, "score": " -1e3 "}, [Prediction(NOW, "42", -1000.0)]),
        ({"id": 2**64 - 1, "score": [0.25, 0.75]}, [Prediction(NOW, "18446744073709551615", 0.75)]),
        (
            {"id": ["a", "b"], "score": [0.25, 0.75], "model": "m"},
            [Prediction(NOW, "a", 0.25, "m"), Prediction(NOW, "b", 0.75, "m")],
        ),
        (
            {"label": [1, 0], "score": [[0.1, 0.9], [0.8, 0.2]]},
            [Joined(NOW, "", 0.9, label="1"), Joined(NOW, "", 0.2, label="0")],
        ),
        ({"id": ["a", "b"], "label": True}, [Label(NOW, "a", "true"), Label(NOW, "b", "true")]),
        (
            [{"id": "a", "score": 1}, 5, {"id": "a", "label": -1.0}],
            [Prediction(NOW, "a", 1.0), "not_an_event", Label(NOW, "a", "-1")],
        ),
        (b'\xef\xbb\xbf{"id": "a", "score": 1, "feature": NaN}', [Prediction(NOW, "a", 1.0)]),
        (
            b'{"id": [1, 2, 3, 4], "score": [NaN, 0.5, -Infinity, 1e999]}',
            [
                "bad_score",
                Prediction(NOW, "2", 0.5),
                "bad_score",
                "bad_score",
            ],
        ),
    ],
)
def test_shapes(message, events):
    assert decode(message) == events


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "tombstone"),
        (b"", "not_json"),
        (b'{"id": "\xff", "score": 1}', "not_json"),
        ("text", "not_an_event"),
        ({"id": ["a", "b"], "score": [0.1, 0.2, 0.3]}, "ragged"),
        ({"score": 0.5}, "bad_id"),
        ({"id": True, "score": 0.5}, "bad_id"),
        ({"id": 1e17, "score": 0.5}, "bad_id"),
        ({"id": "\ud800", "score": 0.5}, "bad_id"),
        ({"id": "x" * 1025, "score": 0.5}, "bad_id"),
        ({"id": "a"}, "bad_score"),
        ({"id": "a", "score": True}, "bad_score"),
        ({"id": "a", "score": "1_0"}, "bad_score"),
        ({"id": "a", "score": "nan"}, "bad_score"),
        ({"id": "a", "score": 0.5, "model": {}}, "bad_name"),
        ({"id": "a", "label": 2}, "unknown_label"),
        ({"id": "a", "label": 0.5}, "unknown_label"),
        pytest.param(b"[" * 101 + b"]" * 101, "too_deep", id="deep"),
        pytest.param(b" " * (8 << 20) + b"{}", "too_large", id="large"),
        pytest.param({"id": [1] * 200_001, "score": 0.5}, "too_large", id="long"),
    ],
)
def test_rejects(message, reason):
    assert decode(message) == [reason]


def test_brackets_in_text_are_not_nesting():
    assert decode({"id": '\\"[' * 200, "score": 1}) == [Prediction(NOW, '\\"[' * 200, 1.0)]


@pytest.mark.parametrize(
    "time",
    [
        "2023-11-14T22:13:20.5Z",
        "2023-11-14 22:13:20.500",
        "2023-11-15T00:13:20.5+02:00",
        1_700_000_000.5,
        "1700000000500",
        1_700_000_000_500_000,
        1_700_000_000_500_000_999,
    ],
)
def test_times_and_dotted_paths(time):
    fields = Fields(score="output.p", time="at")
    [event] = decode({"id": "a", "output": {"p": 0.5}, "at": time}, fields)
    assert event == Prediction(1_700_000_000_500_000, "a", 0.5)


def test_a_predicted_class_is_not_taken_for_the_truth():
    message = {"id": "a", "score": 0.9, "label": 1}
    assert decode(message, labels=None) == [Prediction(NOW, "a", 0.9)]
    assert decode(message, Fields(label="label"), None) == [Joined(NOW, "a", 0.9, label="1")]
    only_another_waits = Settings(models={"other": WAITING.default})
    assert decode(message, labels=None, settings=only_another_waits) == ["no_label"]


def test_a_list_in_a_segment_field_costs_a_packed_message_only_that_segment():
    settings = Settings(ModelRules(segments=("tags",)))
    events = decode({"label": [0, 1], "score": [0.1, 0.9], "tags": ["a"]}, settings=settings)
    assert [(event.score, event.segments) for event in events] == [
        (0.1, {"tags": ""}),
        (0.9, {"tags": ""}),
    ]


def test_a_missing_label_field_is_visible():
    assert decode({"id": "a", "outcome": 1}, predictions=None) == ["no_label"]
    assert decode({"id": "a", "score": 1}, labels=None, settings=Settings()) == ["no_label"]


def selecting(*selections, settings=WAITING):
    decoder = Decoder(settings, selections=[Selection(*selection) for selection in selections])

    def decode(value, key=None, headers=()):
        data = value if isinstance(value, bytes | None) else json.dumps(value).encode()
        return decode_one(decoder, data, NOW // 1000, key, headers)

    return decode


@pytest.mark.parametrize(
    ("path", "key", "id"),
    [
        ("@key", b"042", "042"),
        ("@key", b'"a"', "a"),
        ("@key", b"\xff\x01", "\\xff\x01"),
        ("@key.order", b'{"order": 42}', "42"),
        ("@headers.trace.id", None, "h"),
        ("ids[-1]", None, "y"),
    ],
)
def test_an_id_from_the_key_a_header_or_an_array(path, key, id):
    decode = selecting((Feed.LABELS, Fields(id=path), {}))
    assert decode({"label": 1, "ids": ["x", "y"]}, key, [("trace.id", b"h")]) == [
        Label(NOW, id, "1")
    ]


def test_a_mixed_topic_with_filters_and_constants():
    model = FieldSource("ranker", constant="ads")
    decode = selecting(
        (Feed.PREDICTIONS, Fields(model=model), {"type": "shown", "bot": [None, False]}),
        (Feed.LABELS, Fields(label=FieldSource(constant=1)), {"type": ["click", "tap"]}),
    )
    shown = {"type": "shown", "id": "a", "score": 0.5, "label": 1}
    assert decode(shown) == [Prediction(NOW, "a", 0.5, "ads")]
    assert decode(shown | {"ranker": "new", "bot": False}) == [Prediction(NOW, "a", 0.5, "new")]
    assert decode({"type": "tap", "id": "a", "label": "Buy now"}) == [Label(NOW, "a", "1")]
    assert decode(shown | {"bot": True}) == decode({"type": "scroll"}) == decode(None) == []


def test_many_rows_under_one_id_and_a_filter_on_headers():
    fields = Fields(id=FieldSource("@headers.id", row_suffix="-"), score="outputs[0].data[1::2]")
    decode = selecting((Feed.PREDICTIONS, fields, {"@headers.type": "response"}))
    message = {"outputs": [{"data": [0.75, 0.25, 0.5, 0.5]}]}
    events = decode(message, headers=[("type", b"response"), ("id", b"a")])
    assert events == [Prediction(NOW, "a-0", 0.25), Prediction(NOW, "a-1", 0.5)]
    assert decode(b"\x89PNG", headers=[("type", b"request")]) == []
