"""Drafted configs, unedited, against scikit-learn. test_examples.py drafts those of config/."""

import pytest

from monitor.config.schema import ConfigError
from tests.init.shapes import SHAPES, nested, two_scores
from tests.support.messages import ROWS, Message, assert_auc, drafted, loaded, played_with


@pytest.mark.parametrize("shape", SHAPES)
def test_the_draft_gives_the_right_auc(shape):
    text = drafted(messages := [*shape()])
    snapshot = (rig := played_with(loaded(text), messages)).engine.snapshot()
    [model] = snapshot.models
    print(text)
    assert_auc(rig.figures(model=model.name))
    assert not snapshot.counts.rejected and len(text.splitlines()) <= 24


def test_it_finds_the_model_and_offers_the_rest():
    text = drafted([*nested()])
    fields = loaded(text).predictions.fields
    assert (fields.model, fields.version) == ("model.name", "model.version")
    assert "# segments: [request.device.model, request.device.os]" in text
    assert "features.amount" in text.partition("# attributes:")[2]


def test_it_lists_both_of_two_plausible_scores():
    assert "    score: main_score\n    # score: next_score" in drafted([*two_scores()])


def test_an_inverted_model_is_not_turned_round():
    scores = [Message(n, "a", {"id": n, "score": 1 - score}) for n, (score, _) in ROWS]
    labels = [Message(n, "b", {"id": n, "label": label}) for n, (_, label) in ROWS]
    assert "\n# higher_is: negative" in drafted(scores + labels)


def test_text_from_a_topic_stays_text():
    odd = 'x"\n${HOME}: #\u2028'
    scores = [Message(n, "a", {odd: f"i{n}", "score": score}) for n, (score, _) in ROWS]
    labels = [Message(n, "b", {"id": f"i{n}", "label": f"{odd}{label}"}) for n, (_, label) in ROWS]
    config = loaded(drafted(scores + labels))
    assert (config.predictions.fields.id, config.positive) == (odd, f"{odd}True")


@pytest.mark.parametrize(
    ("prediction", "label", "said"),
    [
        (lambda n: {"id": n, "score": 1 / n}, lambda n: {"id": -n}, "no field of topic b has"),
        (lambda n: {"id": n, "text": "a"}, lambda n: {"id": n}, "looks like a score; it has"),
        (lambda n: {"id": n, "score": 1 / n}, None, "name their topic with --labels"),
        (lambda n: b"a,b", None, "has no message that is a JSON object"),
        (lambda n: b"\0\0\0\0\1\2a", None, "give --schema-registry"),
    ],
)
def test_what_it_cannot_draft_it_says(prediction, label, said):
    makers = {"a": prediction, "b": label}
    messages = [Message(n, t, make(n)) for t, make in makers.items() if make for n in range(1, 99)]
    with pytest.raises(ConfigError, match=said):
        drafted(messages)
