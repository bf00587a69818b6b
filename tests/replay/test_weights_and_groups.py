"""Weights and groups reach the engine alike from a topic and from every kind of file."""

import json
import math

import msgspec
import pytest

from monitor.commands.replay.reading import Files
from monitor.commands.replay.request import Request
from monitor.commands.replay.rules import final_settings, provisional_settings
from monitor.config.rules import build_settings
from monitor.config.schema import Config, ConfigError
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields, FieldSource
from monitor.engine.batch import Batch, Kind
from monitor.sources.files.workspace import workspace

NAMED = Fields(weight="w", group="user")
PAIR = {"score": 0.5, "label": 1}


def from_topic(*messages, fields=NAMED, **config):
    decoder = Decoder(build_settings(Config(**config)), fields, fields if config else None)
    return decoder.from_values(messages, [0] * len(messages))


def from_file(path, **given):
    request = Request([path], **given or {"columns": NAMED})
    with workspace() as space:
        files = Files(request, provisional_settings(request), space)
        settings = final_settings(request, files)
        assert settings.default.weighted
        return Batch.concat([*files.scored(settings).batches]), files.rejected


def test_they_are_read_only_when_named():
    batch = from_topic(PAIR | {"weight": -1, "group": 7}, fields=Fields())
    assert (batch.kind.tolist(), batch.weight, batch.group) == ([Kind.JOINED], None, None)


def test_naming_them_tells_every_model():
    config = {"predictions": {"topic": "p", "fields": {"group": "user"}}, "models": {"a": None}}
    settings = build_settings(msgspec.convert(config, Config))
    assert [(r.weighted, r.grouped) for r in map(settings.rules, "ab")] == [(False, True)] * 2


@pytest.mark.parametrize("name", ["weight", "group"])
def test_labels_have_neither(name):
    config = msgspec.convert({"labels": {"topic": "l", "fields": {name: "x"}}}, Config)
    with pytest.raises(ConfigError, match=f"labels.fields.{name}: .* `predictions.fields`"):
        build_settings(config)


@pytest.mark.parametrize("bad", [None, -1, math.nan, math.inf, 10**400, "heavy", "", True, {}])
def test_a_bad_weight_costs_its_row(bad):
    batch = from_topic(PAIR | {"w": 0}, PAIR | {"w": bad}, PAIR | {"w": 2.5})
    assert batch.label.tolist() == ["1", "bad_weight", "1"]
    assert batch.weight[::2].tolist() == [0, 2.5]


def test_packed_rows_and_labels_beside_them():
    packed = {"id": ["a", "b"], "score": [0.1, 0.2]}
    batch = from_topic(
        packed | {"w": [2, "3"], "user": "u"},
        packed | {"w": 4, "user": ["u", None]},
        {"id": "a", "label": 1},
        packed | {"w": [1]},
        wait="1m",
    )
    assert batch.kind.tolist() == [Kind.PREDICTION] * 4 + [Kind.LABEL, Kind.REJECT]
    assert batch.weight[:4].tolist() == [2, 3, 4, 4]
    assert batch.group[:4].tolist() == [batch.group[0]] * 3 + [0]


def test_a_group_is_its_plain_text():
    users = [42, 42.0, "42", "042", None, "", [1], "x" * 1025]
    groups = from_topic(*(PAIR | {"w": 1, "user": user} for user in users)).group.tolist()
    assert groups[:3] == [groups[0]] * 3
    assert len({groups[0], groups[3], 0}) == 3
    assert groups[4:] == [0] * 4


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.jsonl"])
@pytest.mark.parametrize(
    ("type", "users"),
    [
        ("VARCHAR", ["42", "Größe", None]),
        ("BIGINT", [42, 2**62 + 1, None]),
        ("DOUBLE", [42.0, 0.5, None]),
        ("BOOLEAN", [True, False, None]),
    ],
)
def test_files_agree_with_a_topic(table, name, type, users):
    cells = [json.dumps(user, ensure_ascii=False).replace('"', "'") for user in users]
    rows = [f"({weight}, {cell}::{type})" for weight, cell in zip((0, 1.5, 20), cells, strict=True)]
    values = ", ".join([*rows, "(-1, NULL)", "(NULL, NULL)"])
    query = f"SELECT 0.5 AS score, 1 AS label, * FROM (VALUES {values}) AS t(w, user)"
    batch, rejected = from_file(table(query, name))
    sent = from_topic(*(PAIR | {"w": 1, "user": user} for user in users))
    assert batch.group.tolist() == sent.group.tolist()
    assert batch.weight.tolist() == [0, 1.5, 20]
    assert rejected == {"bad_weight": 2}


def test_a_spreadsheets_weights_and_groups(file):
    batch, _ = from_file(file("score;label;w;user\n0,5;1;2,5; 42,0\n0,4;0;1 000;NA\n"))
    assert batch.weight.tolist() == [2.5, 1000]
    assert batch.group.tolist() == [from_topic(PAIR | {"w": 1, "user": 42}).group[0], 0]


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.jsonl"])
@pytest.mark.parametrize(("path", "weights"), [("w", [3, 7]), (None, [7, 7])])
def test_a_constant_stands_in(table, name, path, weights):
    rows = table("SELECT 0.5 AS score, 1 AS label, unnest([3, NULL]) AS w", name)
    section = {"topic": "p", "fields": {"weight": msgspec.to_builtins(FieldSource(path, 7))}}
    batch, _ = from_file(rows, config=msgspec.convert({"predictions": section}, Config))
    assert batch.weight.tolist() == weights


@pytest.mark.parametrize("flag", ["--weight", "--group"])
def test_a_named_column_must_be_there(file, complaint, flag):
    said = complaint(file("score,label,weight,group\n0.5,1,1,1"), flag, "w")
    assert "has no column 'w'" in said
    assert flag in said


def test_an_unused_weight_is_pointed_out(file, cli):
    rows = file("score,label,Sample_Weight\n0.5,1,1\n0.4,0,9")
    assert "'Sample_Weight' is not used" in cli("replay", rows).output
    for flag in ("--weight", "--segment"):
        result = cli("replay", rows, flag, "sample_weight")
        assert result.exit_code == 0
        assert "is not used" not in result.output


def test_import_takes_the_flag_only_where_the_topic_has_weights_too(file, cli, tmp_path):
    rows = file("time,score,label,w\n2024-03-01,0.5,1,1\n2024-03-02,0.4,0,9")
    config = {"kafka": {"bootstrap_servers": "127.0.0.1:1"}, "state_dir": str(tmp_path / "state")}

    def imported(**fields):
        text = json.dumps(config | {"predictions": {"topic": "p", "fields": fields}})
        return cli("import", rows, "--weight", "w", "--config", file(text, "config.yaml"))

    assert "--weight needs `predictions.fields.weight`" in imported().output
    assert imported(weight="sample_weight").exit_code == 0
