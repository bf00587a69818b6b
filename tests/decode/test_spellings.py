"""Spellings that a topic and a file must read alike."""

import json

import pytest

from monitor.config.rules import build_settings
from monitor.config.schema import Config
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields


def decoded(messages, **config):
    decoder = Decoder(build_settings(Config(**config)), Fields())
    return decoder.from_values(messages, [0] * len(messages))


@pytest.mark.parametrize(
    "spell", [list, json.dumps, lambda pair: {"LABEL_1": pair[1], "LABEL_0": pair[0]}]
)
@pytest.mark.parametrize(
    ("pair", "score"),
    [
        ([4.0, 3.5], 0.25),
        ([-0.5, 1.5], 1.5),
        ([0.5, 2.5], 1.5),
        ([-900, -100], 400.5),
        ([0.25, 0.75], 0.75),
        ([0.996, 1e-9], 1e-9),
        ([1, 0], 0),
    ],
)
def test_two_logits_rank_by_their_difference_and_probabilities_stay(spell, pair, score):
    assert decoded([{"score": spell(pair), "label": 1}]).score.tolist() == [[score]]


def test_a_lone_score_beside_two_logits():
    batch = decoded([{"score": score, "label": 1} for score in (-3, [1, 3], [0.5])])
    assert batch.score.tolist() == [[-3], [1.5], [0.5]]


def test_two_named_classes_each_lead_the_other():
    batch = decoded([{"score": [1, 3], "label": "a"}], classes=["a", "b"])
    assert batch.score.tolist() == [[-0.5, 1.5]]


@pytest.mark.parametrize(
    ("config", "labels"),
    [
        ({}, ["true", "false"]),
        ({"positive": "f", "negative": "l"}, ["unknown_label", "f"]),
        ({"positive": "f", "negative": "t"}, ["t", "f"]),
    ],
)
def test_t_and_f_are_booleans_unless_the_config_names_one(config, labels):
    batch = decoded([{"score": 0.5, "label": label} for label in "tF"], **config)
    assert batch.label.tolist() == labels


def test_a_no_break_space_in_a_segment_is_a_plain_one():
    spaces = [" ", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}"]
    messages = [{"score": 0.5, "label": 1, "city": f"La{space}Paz"} for space in spaces]
    assert decoded(messages, segments=["city"]).segment("city").tolist() == ["La Paz"] * 3
