"""The whole job: read, apply the counting rule, pack and write.

The rule is one window over each id's events, and no join. Flink clears a window's state by event
time. A temporal join keeps each id's last label until a time to live ends by the wall clock, and
that would also drop the waiting predictions of a job that has been down.

docs/scaling.md says how the job differs from the monitor's own join. The rarer cases are these:

- It skips labels that are over three waits late, values that are wrapped in a further array, and
  messages with a bare NaN.
- Each repeat of an id starts the wait for duplicates anew. Of two repeats in the same millisecond
  on different partitions, either may stand.
- An event from the future waits for its time.
- The id "42.0" is 42, but in a version, segment or filter 7.0 is not 7.
"""

from collections.abc import Iterable, Mapping

from monitor.config.schema import ConfigError, listed
from monitor.flink import sql
from monitor.flink.plan import Plan
from monitor.flink.reading import reading, segment_columns
from monitor.timespan import DAY, MILLISECOND, Span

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

_WAITS_REMEMBERED = 3  # A label that is later than this goes unnoticed.
_LONGEST_INTERVAL = 999 * DAY
_SHARDS = 16  # The rows of one model, version and segment are packed in parallel.
_MESSAGE_BYTES = 900_000  # Kafka's default limit is 1 MiB
_BYTES_A_CHARACTER = 12  # at worst, in JSON
_BYTES_A_ROW = 56  # The characters of the row's id come on top.
_CARRIED_TYPES = {"weight": "DOUBLE", "group": "STRING"}
_CARRIED_BYTES = {
    "weight": "26",
    "group": f"{_BYTES_A_CHARACTER} * COALESCE(MAX(CHAR_LENGTH(row_group)), 0) + 3",
}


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
    two_waits = sql.interval(2 * plan.wait.micros)
    memory = sql.interval(min(_WAITS_REMEMBERED * plan.wait.micros, _LONGEST_INTERVAL))
    blanks = ", ".join(["''"] * (1 + len(plan.segments)))
    carried = "".join(f", row_{name}" for name in plan.carried)
    nulls = "".join(f", CAST(NULL AS {_CARRIED_TYPES[name]})" for name in plan.carried)
    usual = plan.settings.default.missing_is_negative
    unusual = [m for m, rules in plan.settings.models.items() if rules.missing_is_negative != usual]
    is_unusual = sql.one_of("scored_by", unusual)
    missing_is_negative = f"NOT {is_unusual}" if usual else is_unusual
    return f"""\
-- A prediction stands at its deadline, and a label at its own time. A detail tells an event from
-- its repeats, and a label's begins with its class.
CREATE TEMPORARY VIEW events AS
SELECT due, sent, id, score{carried}, {stream},
  CONCAT(CAST(CHAR_LENGTH(model_name) AS STRING), ' ', model_name, version) AS subject,
  UUID() AS detail
FROM predictions
UNION ALL
SELECT due, sent, id, CAST(NULL AS DOUBLE){nulls}, model_name, {blanks}, 'label ' || model_name,
  label || UUID()
FROM labels;

-- So back from a deadline are the prediction's labels and the earlier predictions. Back from a
-- label are the predictions that it came too late for, and their labels. The newest comes first.
CREATE TEMPORARY VIEW histories AS SELECT *,
  ARRAY_REVERSE(ARRAY_AGG(subject) OVER recent) AS subjects,
  ARRAY_REVERSE(ARRAY_AGG(detail) OVER recent) AS details,
  ARRAY_REVERSE(ARRAY_AGG(sent) OVER recent) AS times
FROM events
WINDOW recent AS (
  PARTITION BY id ORDER BY due
  RANGE BETWEEN {memory} PRECEDING AND CURRENT ROW
);

-- A prediction is a case of its own. A label is one for each model and version in its history.
CREATE TEMPORARY VIEW cases AS SELECT *,
  score IS NULL AS missed_wait,
  ARRAY_POSITION(details, detail) AS own,
  CASE WHEN score IS NOT NULL THEN sent ELSE times[ARRAY_POSITION(subjects, about)] END AS scored,
  CASE WHEN score IS NOT NULL THEN model_name
    ELSE SUBSTRING(about, POSITION(' ' IN about) + 1, TRY_CAST(SPLIT_INDEX(about, ' ', 0) AS INT))
  END AS scored_by
FROM histories
CROSS JOIN UNNEST(CASE WHEN score IS NULL THEN ARRAY_DISTINCT(subjects) ELSE ARRAY[subject] END)
  AS abouts (about)
WHERE about NOT LIKE 'label %';

CREATE TEMPORARY VIEW places AS SELECT *,
  {_place("'label ' || scored_by")} AS for_model,
  {_place("'label '")} AS for_all
FROM cases;

CREATE TEMPORARY VIEW found AS SELECT *,
  COALESCE(LEAST(for_model, for_all), for_model, for_all) AS latest,
  times[own + NULLIF(ARRAY_POSITION(ARRAY_SLICE(subjects, own + 1), subject), 0)] AS last_scored
FROM places;

-- The latest label stands. It may come first, unless an earlier prediction is still remembered.
CREATE TEMPORARY VIEW judged AS SELECT *,
  CASE
    WHEN missed_wait THEN own
    WHEN times[latest] >= CASE
      WHEN last_scored >= sent - {two_waits} THEN sent
      ELSE sent - {wait}
    END THEN latest
  END AS told
FROM found
WHERE CASE
  WHEN missed_wait THEN model_name IN ('', scored_by)
    AND scored < sent - {wait}
    AND scored >= sent - {memory}
    AND (LEFT(details[latest], 1) = LEFT(detail, 1)  -- a repeat
      AND times[latest] >= scored - {wait}) IS NOT TRUE
  ELSE last_scored IS NULL OR last_scored < sent - {wait}
END;

CREATE TEMPORARY VIEW counted AS SELECT due, id, score{carried}, missed_wait,
  {", ".join(["scored_by AS model_name", "version", *segment_columns(plan)])},
  ABS(MOD(HASH_CODE(id), {_SHARDS})) AS shard,
  COALESCE(
    CAST(LEFT(details[told], 1) AS INT),
    CASE WHEN {missing_is_negative} THEN 0 END  -- missing_label: negative
  ) AS label,
  GREATEST(times[told], scored) AS labelled, scored
FROM judged;"""


def _place(subject: str) -> str:
    """Find the newest event of a subject. A label looks only among those before itself."""
    return f"""CASE
    WHEN missed_wait THEN own + NULLIF(ARRAY_POSITION(ARRAY_SLICE(subjects, own + 1), {subject}), 0)
    ELSE NULLIF(ARRAY_POSITION(subjects, {subject}), 0)
  END"""


def _output(plan: Plan, options: Mapping[str, str]) -> str:
    columns = ["id ARRAY<STRING>", "score ARRAY<DOUBLE>", "label ARRAY<INT>"]
    columns += ["label_delay ARRAY<DOUBLE>"]
    columns += [f"{sql.name(name)} ARRAY<{_CARRIED_TYPES[name]}>" for name in plan.carried]
    columns += ["missed_wait BOOLEAN"]
    columns += [f"{sql.name(name)} STRING" for name in ("model", "version", *plan.segments)]
    return sql.table("joined", columns, options)


def _packing(plan: Plan) -> str:
    stream = f"missed_wait, {_stream(plan)}"
    row_bytes = f"{_BYTES_A_CHARACTER} * MAX(CHAR_LENGTH(id)) + {_BYTES_A_ROW}"
    row_bytes += "".join(f" + {_CARRIED_BYTES[name]}" for name in plan.carried)
    carried = "".join(f" ARRAY_AGG(row_{name}) AS row_{name}s," for name in plan.carried)
    arrays = ["ids", "CASE WHEN NOT missed_wait THEN scores END", "labels", "delays"]
    arrays += [f"CASE WHEN NOT missed_wait THEN row_{name}s END" for name in plan.carried]
    slices = (f"ARRAY_SLICE({array}, (n - 1) * most + 1, n * most)" for array in arrays)
    return f"""\
CREATE TEMPORARY VIEW packs AS SELECT {stream},
  ARRAY_AGG(id) AS ids, ARRAY_AGG(score) AS scores, ARRAY_AGG(label) AS labels,
  ARRAY_AGG({sql.seconds_between("scored", "labelled")}) AS delays,{carried}
  {_MESSAGE_BYTES} / ({row_bytes}) AS most
FROM TUMBLE(TABLE counted, DESCRIPTOR(due), INTERVAL '1' SECOND)
GROUP BY window_start, window_end, shard, {stream};

-- A pack is cut into as many messages as it takes to fit Kafka. SPLIT only numbers them.
INSERT INTO joined SELECT
  {sql.lines([*slices, stream])}
FROM packs
CROSS JOIN UNNEST(SPLIT('-' || REPEAT(',-', (CARDINALITY(ids) - 1) / most), ','))
  WITH ORDINALITY AS pieces (piece, n);"""
