"""Drafted configs, unedited, against scikit-learn. test_examples.py drafts those of config/."""

import numpy as np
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


def test_two_scorers_of_the_same_ids_are_two_models():
    rivals = [(n, by, s) for n, (score, _) in ROWS for by, s in (("a", score), ("b", score / 2))]
    scores = [Message(n, "a", {"txn": f"t{n}", "by": by, "score": s}) for n, by, s in rivals]
    labels = [Message(n, "b", {"txn": f"t{n}", "label": label}) for n, (_, label) in ROWS]
    rig = played_with(loaded(drafted(scores + labels)), scores + labels)
    assert_auc(rig.figures(model="b"))


def test_a_flag_that_describes_a_click_is_only_offered_as_the_label():
    scores = [Message(n, "a", {"view_id": f"v{n}", "p": score}) for n, (score, _) in ROWS]
    clicks = [
        Message(n + 1, "b", {"click_id": f"c{n}", "view_id": f"v{n}", "is_mobile": n % 2 == 0})
        for n, (_, label) in ROWS
        if label
    ]
    text = drafted(scores + clicks)
    assert "# label: is_mobile" in text
    assert_auc(played_with(loaded(text), scores + clicks).figures())


def test_the_tables_own_keys_are_not_the_id():
    scores = [Message(n, "a", {"id": n, "loan_id": n, "pd": score}) for n, (score, _) in ROWS]
    labels = [Message(n, "b", {"id": 239 - n, "loan_id": n, "label": y}) for n, (_, y) in ROWS]
    assert loaded(drafted(scores + labels)).labels.fields.id == "loan_id"


def test_the_predicted_class_shows_the_order_of_the_scores():
    names, rows = ["sport", "art", "money"], np.random.default_rng(0).dirichlet([1] * 3, 90)
    scores = [
        Message(n, "a", {"id": f"d{n}", "probs": row.tolist(), "top": names[row.argmax()]})
        for n, row in enumerate(rows)
    ]
    labels = [Message(n, "b", {"id": f"d{n}", "label": names[n % 3]}) for n in range(90)]
    assert [*loaded(drafted(scores + labels)).classes] == names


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
