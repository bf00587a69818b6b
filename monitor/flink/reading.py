"""The first half of the job: from messages to the views `predictions` and `labels`."""

import re
import sys
from collections.abc import Iterator, Mapping

from monitor.config.schema import listed
from monitor.decode.admission import abbreviations
from monitor.decode.fields import Fields, FieldSource, Where, paths_of
from monitor.decode.scores import ROUNDING
from monitor.decode.values import ID_SEPARATOR, LONGEST_ID, LONGEST_NAME, UUID, plain_text
from monitor.engine.batch import DEFAULT_MODEL
from monitor.flink import sql
from monitor.flink.plan import Plan
from monitor.timespan import MILLISECOND

_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_SCORE = sql.text(rf"^\s*(?:\[(?:({_NUMBER}),)?)?({_NUMBER})\]?\s*$")  # or a row of two
_WEIGHT = sql.text(rf"^\s*({_NUMBER})\s*$")
_WHOLE = r"-?\d+(?=(?:\.0*)?\s*$)"
_UNPADDED = sql.text(rf"(?sU)^\s*(?:\+(?={_WHOLE}))?({_WHOLE}|.*\S)")
_SPELLING = f"LOWER(UPPER(REGEXP_EXTRACT(label, {_UNPADDED}, 1)))"  # the nearest to casefold


def reading(plan: Plan, source_options: Mapping[str, str]) -> Iterator[str]:
    prediction_fields, label_fields = plan.predictions.fields, plan.labels.fields
    assert not isinstance(prediction_fields.score, tuple)
    prediction: dict[str, str | FieldSource] = {
        **_id_parts(prediction_fields),
        "score": prediction_fields.score or "score",
        "model_name": prediction_fields.model or "model",
        "version": prediction_fields.version or "version",
        **dict(zip(segment_columns(plan), plan.segments, strict=True)),
        **{f"row_{name}": getattr(prediction_fields, name) for name in plan.carried},
    }
    label: dict[str, str | FieldSource] = {
        **_id_parts(label_fields),
        "label": label_fields.label or "label",
        "model_name": label_fields.model or "model",
    }
    feeds = {"predictions": prediction, "labels": label}
    conditions = _routing(plan, _value(prediction["score"]))
    paths = [path for field in (*prediction.values(), *label.values()) for path in paths_of(field)]
    paths += ["label", *plan.predictions.where, *plan.labels.where]
    for feed, fields in feeds.items():
        yield _messages(plan, feed, paths, source_options)
        values = {column: _value(field) for column, field in fields.items()}
        yield _rows(feed, values, [*_id_parts(prediction_fields)], conditions[feed])
    yield _predictions(plan)
    yield _labels(plan)


def segment_columns(plan: Plan) -> list[str]:
    return [f"segment_{number}" for number in range(len(plan.segments))]


def _id_parts(fields: Fields) -> dict[str, str | FieldSource]:
    return {f"id_{number}": part for number, part in enumerate(fields.id_parts)}


def _messages(plan: Plan, feed: str, paths: list[str], options: Mapping[str, str]) -> str:
    keys = dict.fromkeys(key for path in paths for key in (path, _steps(path)[0]))
    delay = f" + {sql.interval(plan.wait.micros)}" if feed == "predictions" else ""
    clock = f"LEAST(`@time`, CURRENT_TIMESTAMP) - {sql.interval(plan.lateness + MILLISECOND)}"
    columns = [
        *(f"{sql.name(key)} STRING" for key in keys),
        "`@time` TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL",
        f"`@due` AS CAST(`@time`{delay} AS TIMESTAMP(3))",
        # A watermark from the deadline would leap a whole wait while the labels are idle.
        f"WATERMARK FOR `@due` AS\n    CAST({clock} AS TIMESTAMP(3))",
    ]
    topics = {"topic": ";".join(sorted(plan.topics[feed]))}
    return sql.table(f"messages_of_{feed}", columns, {**options, **topics})


def _steps(path: str) -> list[str]:
    return re.split(r"\.|(?=\[)", path)


def _value(field: str | FieldSource) -> str:
    """A field's value as text. An array or an object is its JSON."""
    if isinstance(field, FieldSource):
        choices = [_value(field.path)] if field.path else []
        if field.constant is not None:
            choices.append(sql.text(plain_text(field.constant)))
        return f"COALESCE({', '.join(choices)}, CAST(NULL AS STRING))"
    key, *steps = _steps(field)
    if not steps:
        return sql.name(key)
    path = "$" + "".join(step if step.startswith("[") else f'["{step}"]' for step in steps)
    inside = f"{sql.name(key)}, {sql.text(path)}"
    return f"COALESCE({sql.name(field)}, JSON_VALUE({inside}), JSON_QUERY({inside}))"


def _routing(plan: Plan, score: str) -> dict[str, str]:
    """Which messages are predictions, and which labels, as `Decoder` tells them apart."""
    prediction, label = _filter(plan.predictions.where), _filter(plan.labels.where)
    if plan.topics["predictions"] != plan.topics["labels"]:
        return {"predictions": prediction, "labels": label}
    if not plan.predictions.where:
        prediction = f"({label}) IS NOT TRUE" if plan.labels.where else f"{score} <> ''"
    label = f"{label} AND ({prediction}) IS NOT TRUE"
    if not plan.labels.where:  # A prediction that brings its own label does not wait.
        prediction += " AND COALESCE(label, '') = ''"
    return {"predictions": prediction, "labels": label}


def _filter(where: Where) -> str:
    conditions = []
    for path, given in where.items():
        value, wanted = _value(path), [None] if given is None else listed(given)
        condition = sql.one_of(value, [plain_text(v) for v in wanted if v is not None])
        conditions.append(f"({condition} OR {value} IS NULL)" if None in wanted else condition)
    return " AND ".join(conditions) or "TRUE"


def _rows(feed: str, values: Mapping[str, str], parts: list[str], condition: str) -> str:
    """A row for each id. In a packed message, values that are not arrays apply to every row."""
    others = [column for column in values if column not in parts]
    packed = " OR ".join(f"{part} LIKE '[%'" for part in parts)
    lead = f"COALESCE({', '.join(f'{part}_array' for part in parts)}, ARRAY[{parts[0]}])"
    arrays = (
        f"CASE WHEN {packed} THEN JSON_QUERY({c}, '$' RETURNING ARRAY<STRING>) END AS {c}_array"
        for c in values
    )
    of_row = (f"CASE WHEN {c}_array IS NULL THEN {c} ELSE {c}_array[n] END AS {c}" for c in values)
    even = (f"(CARDINALITY({c}_array) = CARDINALITY({lead})) IS NOT FALSE" for c in values)
    plain = (f"NULLIF({_plain_id(part)}, '')" for part in parts)
    return f"""\
CREATE TEMPORARY VIEW fields_of_{feed} AS SELECT
  `@due` AS due,
  CAST(`@time` AS TIMESTAMP(3)) AS sent,
  {sql.lines(f"{value} AS {column}" for column, value in values.items())}
FROM messages_of_{feed}
WHERE {condition};

CREATE TEMPORARY VIEW arrays_of_{feed} AS SELECT *,
  {sql.lines(arrays)}
FROM fields_of_{feed};

CREATE TEMPORARY VIEW cells_of_{feed} AS SELECT due, sent,
  {sql.lines(of_row)}
FROM arrays_of_{feed}
CROSS JOIN UNNEST({lead}) WITH ORDINALITY AS ids (row_id, n)
WHERE
  {sql.lines(even, " AND")};

CREATE TEMPORARY VIEW rows_of_{feed} AS SELECT due, sent, {", ".join(others)},
  {sql.lines(plain, f" || {sql.text(ID_SEPARATOR)} ||")} AS id
FROM cells_of_{feed};"""


def _plain_id(id: str) -> str:
    return rf"""CASE
    WHEN REGEXP({id}, '^-?\d+\.0+$') THEN SPLIT_INDEX({id}, '.', 0)
    WHEN REGEXP({id}, '^{UUID}$') THEN LOWER({id})
    ELSE {id}
  END"""


def _is_name(column: str, longest: int = LONGEST_NAME) -> str:
    scalar = f"LEFT({column}, 1) NOT IN ('[', '{{') OR {column} IS NOT JSON"
    return f"CHAR_LENGTH({column}) <= {longest} AND ({scalar})"


def _usable(*names: str) -> list[str]:
    named = [f"({_is_name(column)}) IS NOT FALSE" for column in names]
    return [f"CHAR_LENGTH(id) <= {LONGEST_ID}", *named]


def _score() -> str:
    """A lone score, or the second of two once they are shifted as by `comparable`."""
    first, last = (f"TRY_CAST(REGEXP_EXTRACT(score, {_SCORE}, {n}) AS DOUBLE)" for n in (1, 2))
    excess = f"({first}\n      + {last} - 1)"
    return f"""{last} - CASE
    WHEN ABS{excess} > {ROUNDING}
    THEN {excess} / 2
    ELSE 0
  END"""


def _predictions(plan: Plan) -> str:
    model = f"COALESCE(NULLIF(model_name, ''), {sql.text(DEFAULT_MODEL)})"
    columns = [
        "id",
        f"{_score()} AS score",
        f"{model} AS model_name",
        "COALESCE(version, '') AS version",
        *(
            f"CASE WHEN {_is_name(column)} THEN {column} ELSE '' END AS {column}"
            for column in segment_columns(plan)
        ),
    ]
    conditions = _usable("model_name", "version")
    numbers = [f"ABS(score) <= {sys.float_info.max}"]
    if "weight" in plan.carried:
        columns.append(
            f"TRY_CAST(REGEXP_EXTRACT(row_weight, {_WEIGHT}, 1) AS DOUBLE) AS row_weight"
        )
        numbers.append(f"row_weight BETWEEN 0 AND {sys.float_info.max}")
    if "group" in plan.carried:
        fits, plain = _is_name("row_group", LONGEST_ID), _plain_id("row_group")
        columns.append(f"CASE WHEN {fits} THEN {plain} ELSE '' END AS row_group")
    if plan.settings.only_models:
        conditions.append(sql.matches_any(model, plan.settings.only_models))
    if plan.settings.ignore_models:
        conditions.append(f"NOT {sql.matches_any(model, plan.settings.ignore_models)}")
    return f"""\
CREATE TEMPORARY VIEW predictions AS SELECT * FROM (SELECT due, sent,
  {sql.lines(columns)}
FROM rows_of_predictions
WHERE
  {sql.lines(conditions, " AND")}
) WHERE {" AND ".join(numbers)};"""


def _labels(plan: Plan) -> str:
    labels = dict(plan.settings.default.labels)
    for short, full in abbreviations(plan.settings).items():
        if full in labels:
            labels[short] = labels[full]
    # `label IS NOT NULL` would not do: the planner assumes that a lookup in a map cannot miss.
    classes = (f"{sql.text(spelling)}, '{label}'" for spelling, label in labels.items())
    return f"""\
CREATE TEMPORARY VIEW labels AS SELECT * FROM (SELECT due, sent,
  id,
  COALESCE(model_name, '') AS model_name,
  MAP[{", ".join(classes)}]
    [{_SPELLING}] AS label
FROM rows_of_labels
WHERE
  {sql.lines([*_usable("model_name"), f"CHAR_LENGTH(label) <= {LONGEST_NAME}"], " AND")}
) WHERE label IN ('0', '1');"""
