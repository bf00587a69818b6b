"""The whole job: read, apply the counting rule, pack and write.

The rule is one window over each id's events, and no join. Flink clears a window's state by event
time. A temporal join keeps each id's last label until a time to live ends by the wall clock, and
that would also drop the waiting predictions of a job that has been down.
"""

from collections.abc import Iterable, Mapping

from monitor.config.schema import ConfigError, listed
from monitor.flink import sql
from monitor.flink.plan import Plan
from monitor.flink.reading import reading, segment_columns
from monitor.timespan import MILLISECOND, Span

OUTPUT_TOPIC = "joined"
IDLE_AFTER = Span.parse("1m")

_HEAD = """\
-- Written by `auc-monitor flink-sql`, for Flink 2.2 with its Kafka SQL connector.
SET 'pipeline.name' = {name};
SET 'pipeline.object-reuse' = 'true';
SET 'table.local-time-zone' = 'UTC';
SET 'state.backend.type' = 'rocksdb';
SET 'execution.checkpointing.interval' = '10s';
SET 'execution.checkpointing.incremental' = 'true';
SET 'execution.checkpointing.externalized-checkpoint-retention' = 'RETAIN_ON_CANCELLATION';"""

_SHARDS = 16  # that one model, version and segment are packed in, side by side
_MESSAGE_BYTES = 900_000  # Kafka's default limit is 1 MiB
_BYTES_A_CHARACTER = 12  # at worst, in JSON
_BYTES_A_ROW = 40  # beside its id's characters


def flink_sql(
    plan: Plan,
    output_topic: str = OUTPUT_TOPIC,
    idle_after: Span = IDLE_AFTER,
    kafka_properties: Iterable[tuple[str, str]] = (),
) -> str:
    if any(output_topic in topics for topics in plan.topics.values()):
        raise ConfigError(f"--output-topic: the job reads {output_topic}")
    name = f"auc-monitor-{output_topic}"
    properties = {"bootstrap.servers": ",".join(listed(plan.kafka.bootstrap_servers))}
    properties |= {"transaction.timeout.ms": "900000"}  # the most that a broker allows by default
    kafka = {"connector": "kafka", "format": "json"}
    kafka |= {f"properties.{k}": v for k, v in (*properties.items(), *kafka_properties)}
    source = kafka | {
        "properties.isolation.level": "read_committed",
        "json.ignore-parse-errors": "true",
        "scan.startup.mode": f"{plan.kafka.start}-offset",
        "scan.watermark.idle-timeout": f"{idle_after.micros // MILLISECOND}ms",
    }
    sink = kafka | {
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": name,
        "topic": output_topic,
    }
    parts = [_HEAD.format(name=sql.text(name)), *reading(plan, source), _counting(plan)]
    return "\n\n".join([*parts, _output(plan, sink), _packing(plan)]) + "\n"


def _stream(plan: Plan) -> str:
    """The columns that the rows of one output message share."""
    return ", ".join(["model_name", "version", *segment_columns(plan)])


def _counting(plan: Plan) -> str:
    wait, stream = sql.interval(plan.wait.micros), _stream(plan)
    blanks = ", ".join(["''"] * (1 + len(plan.segments)))
    usual = plan.settings.default.missing_is_negative
    unusual = [m for m, rules in plan.settings.models.items() if rules.missing_is_negative != usual]
    missing_is_negative = f"{'NOT ' * usual}{sql.one_of('model_name', unusual)}"
    return f"""\
-- A prediction stands at its deadline, and a label at its own time. A prediction's detail only
-- tells it from its repeats.
CREATE TEMPORARY VIEW events AS
SELECT due, sent, id, score, {stream},
  CONCAT(CAST(CHAR_LENGTH(model_name) AS STRING), ' ', model_name, version) AS subject,
  UUID() AS detail
FROM predictions
UNION ALL
SELECT due, sent, id, CAST(NULL AS DOUBLE), model_name, {blanks}, 'label ' || model_name, label
FROM labels;

-- So two waits back from a deadline are the labels within one wait of the prediction, and the
-- earlier predictions that are still remembered. The newest comes first.
CREATE TEMPORARY VIEW histories AS SELECT *,
  ARRAY_REVERSE(ARRAY_AGG(subject) OVER recent) AS subjects,
  ARRAY_REVERSE(ARRAY_AGG(detail) OVER recent) AS details,
  ARRAY_REVERSE(ARRAY_AGG(sent) OVER recent) AS times
FROM events
WINDOW recent AS (
  PARTITION BY id ORDER BY due
  RANGE BETWEEN {sql.interval(2 * plan.wait.micros)} PRECEDING AND CURRENT ROW
);

CREATE TEMPORARY VIEW places AS SELECT *,
  ARRAY_POSITION(details, detail) AS own,
  NULLIF(ARRAY_POSITION(subjects, 'label ' || model_name), 0) AS for_model,
  NULLIF(ARRAY_POSITION(subjects, 'label '), 0) AS for_all
FROM histories
WHERE score IS NOT NULL;

CREATE TEMPORARY VIEW found AS SELECT *,
  COALESCE(LEAST(for_model, for_all), for_model, for_all) AS latest,
  times[own + NULLIF(ARRAY_POSITION(ARRAY_SLICE(subjects, own + 1), subject), 0)] AS last_scored
FROM places;

CREATE TEMPORARY VIEW counted AS SELECT due, id, score, {stream},
  ABS(MOD(HASH_CODE(id), {_SHARDS})) AS shard,
  CASE
    WHEN latest IS NOT NULL AND (last_scored IS NULL OR times[latest] >= sent)
      THEN CAST(details[latest] AS INT)
    WHEN {missing_is_negative} THEN 0  -- missing_label: negative
  END AS label
FROM found
WHERE last_scored IS NULL OR last_scored < sent - {wait};"""


def _output(plan: Plan, options: Mapping[str, str]) -> str:
    columns = ["id ARRAY<STRING>", "score ARRAY<DOUBLE>", "label ARRAY<INT>"]
    columns += [f"{sql.name(name)} STRING" for name in ("model", "version", *plan.segments)]
    return sql.table("joined", columns, options)


def _packing(plan: Plan) -> str:
    stream = _stream(plan)
    row_bytes = f"{_BYTES_A_CHARACTER} * MAX(CHAR_LENGTH(id)) + {_BYTES_A_ROW}"
    slices = (
        f"ARRAY_SLICE({a}, (n - 1) * most + 1, n * most)" for a in ("ids", "scores", "labels")
    )
    return f"""\
CREATE TEMPORARY VIEW packs AS SELECT {stream},
  ARRAY_AGG(id) AS ids, ARRAY_AGG(score) AS scores, ARRAY_AGG(label) AS labels,
  {_MESSAGE_BYTES} / ({row_bytes}) AS most
FROM TUMBLE(TABLE counted, DESCRIPTOR(due), INTERVAL '1' SECOND)
GROUP BY window_start, window_end, shard, {stream};

-- A pack is cut into as many messages as it takes to fit Kafka. SPLIT only numbers them.
INSERT INTO joined SELECT
  {sql.lines([*slices, stream])}
FROM packs
CROSS JOIN UNNEST(SPLIT('-' || REPEAT(',-', (CARDINALITY(ids) - 1) / most), ','))
  WITH ORDINALITY AS pieces (piece, n);"""
