-- Written by `auc-monitor flink-sql`, for Flink 2.2 with its Kafka SQL connector.
SET 'pipeline.name' = 'auc-monitor-joined';
SET 'pipeline.object-reuse' = 'true';
SET 'table.local-time-zone' = 'UTC';
SET 'state.backend.type' = 'rocksdb';
SET 'execution.checkpointing.interval' = '10s';
SET 'execution.checkpointing.incremental' = 'true';
SET 'execution.checkpointing.externalized-checkpoint-retention' = 'RETAIN_ON_CANCELLATION';

CREATE TEMPORARY TABLE messages_of_predictions (
  `id` STRING,
  `score` STRING,
  `model` STRING,
  `version` STRING,
  `country` STRING,
  `label` STRING,
  `@time` TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  `@due` AS CAST(`@time` + INTERVAL '0 00:10:00.000' DAY(3) TO SECOND AS TIMESTAMP(3)),
  WATERMARK FOR `@due` AS
    CAST(LEAST(`@time`, CURRENT_TIMESTAMP) - INTERVAL '0 00:00:05.001' DAY(3) TO SECOND AS TIMESTAMP(3))
) WITH (
  'connector' = 'kafka',
  'format' = 'json',
  'properties.bootstrap.servers' = 'kafka:9092',
  'properties.transaction.timeout.ms' = '900000',
  'properties.isolation.level' = 'read_committed',
  'json.ignore-parse-errors' = 'true',
  'scan.startup.mode' = 'earliest-offset',
  'scan.watermark.idle-timeout' = '60000ms',
  'topic' = 'predictions'
);

CREATE TEMPORARY VIEW fields_of_predictions AS SELECT
  `@due` AS due,
  CAST(`@time` AS TIMESTAMP(3)) AS sent,
  `id` AS id,
  `score` AS score,
  `model` AS model_name,
  `version` AS version,
  `country` AS segment_0
FROM messages_of_predictions
WHERE TRUE;

CREATE TEMPORARY VIEW arrays_of_predictions AS SELECT *,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(id, '$' RETURNING ARRAY<STRING>) END AS id_array,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(score, '$' RETURNING ARRAY<STRING>) END AS score_array,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(model_name, '$' RETURNING ARRAY<STRING>) END AS model_name_array,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(version, '$' RETURNING ARRAY<STRING>) END AS version_array,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(segment_0, '$' RETURNING ARRAY<STRING>) END AS segment_0_array
FROM fields_of_predictions;

CREATE TEMPORARY VIEW rows_of_predictions AS SELECT due, sent, row_id AS id,
  CASE WHEN score_array IS NULL THEN score ELSE score_array[n] END AS score,
  CASE WHEN model_name_array IS NULL THEN model_name ELSE model_name_array[n] END AS model_name,
  CASE WHEN version_array IS NULL THEN version ELSE version_array[n] END AS version,
  CASE WHEN segment_0_array IS NULL THEN segment_0 ELSE segment_0_array[n] END AS segment_0
FROM arrays_of_predictions
CROSS JOIN UNNEST(COALESCE(id_array, ARRAY[id])) WITH ORDINALITY AS ids (row_id, n)
WHERE
  (CARDINALITY(score_array) = CARDINALITY(id_array)) IS NOT FALSE AND
  (CARDINALITY(model_name_array) = CARDINALITY(id_array)) IS NOT FALSE AND
  (CARDINALITY(version_array) = CARDINALITY(id_array)) IS NOT FALSE AND
  (CARDINALITY(segment_0_array) = CARDINALITY(id_array)) IS NOT FALSE;

CREATE TEMPORARY TABLE messages_of_labels (
  `id` STRING,
  `score` STRING,
  `model` STRING,
  `version` STRING,
  `country` STRING,
  `label` STRING,
  `@time` TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  `@due` AS CAST(`@time` AS TIMESTAMP(3)),
  WATERMARK FOR `@due` AS
    CAST(LEAST(`@time`, CURRENT_TIMESTAMP) - INTERVAL '0 00:00:05.001' DAY(3) TO SECOND AS TIMESTAMP(3))
) WITH (
  'connector' = 'kafka',
  'format' = 'json',
  'properties.bootstrap.servers' = 'kafka:9092',
  'properties.transaction.timeout.ms' = '900000',
  'properties.isolation.level' = 'read_committed',
  'json.ignore-parse-errors' = 'true',
  'scan.startup.mode' = 'earliest-offset',
  'scan.watermark.idle-timeout' = '60000ms',
  'topic' = 'labels'
);

CREATE TEMPORARY VIEW fields_of_labels AS SELECT
  `@due` AS due,
  CAST(`@time` AS TIMESTAMP(3)) AS sent,
  `id` AS id,
  `label` AS label,
  `model` AS model_name
FROM messages_of_labels
WHERE TRUE;

CREATE TEMPORARY VIEW arrays_of_labels AS SELECT *,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(id, '$' RETURNING ARRAY<STRING>) END AS id_array,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(label, '$' RETURNING ARRAY<STRING>) END AS label_array,
  CASE WHEN id LIKE '[%' THEN JSON_QUERY(model_name, '$' RETURNING ARRAY<STRING>) END AS model_name_array
FROM fields_of_labels;

CREATE TEMPORARY VIEW rows_of_labels AS SELECT due, sent, row_id AS id,
  CASE WHEN label_array IS NULL THEN label ELSE label_array[n] END AS label,
  CASE WHEN model_name_array IS NULL THEN model_name ELSE model_name_array[n] END AS model_name
FROM arrays_of_labels
CROSS JOIN UNNEST(COALESCE(id_array, ARRAY[id])) WITH ORDINALITY AS ids (row_id, n)
WHERE
  (CARDINALITY(label_array) = CARDINALITY(id_array)) IS NOT FALSE AND
  (CARDINALITY(model_name_array) = CARDINALITY(id_array)) IS NOT FALSE;

CREATE TEMPORARY VIEW predictions AS SELECT * FROM (SELECT due, sent,
  CASE WHEN REGEXP(id, '^-?\d+\.0+$') THEN SPLIT_INDEX(id, '.', 0) ELSE id END AS id,
  TRY_CAST(REGEXP_EXTRACT(score, '^\s*(?:\[(?:[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?,)?)?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\]?\s*$', 1) AS DOUBLE) AS score,
  COALESCE(NULLIF(model_name, ''), 'default') AS model_name,
  COALESCE(version, '') AS version,
  CASE WHEN CHAR_LENGTH(segment_0) <= 256 AND (LEFT(segment_0, 1) NOT IN ('[', '{') OR segment_0 IS NOT JSON) THEN segment_0 ELSE '' END AS segment_0
FROM rows_of_predictions
WHERE
  id <> '' AND CHAR_LENGTH(id) <= 1024 AND
  (CHAR_LENGTH(model_name) <= 256 AND (LEFT(model_name, 1) NOT IN ('[', '{') OR model_name IS NOT JSON)) IS NOT FALSE AND
  (CHAR_LENGTH(version) <= 256 AND (LEFT(version, 1) NOT IN ('[', '{') OR version IS NOT JSON)) IS NOT FALSE
) WHERE ABS(score) <= 1.7976931348623157e+308;

CREATE TEMPORARY VIEW labels AS SELECT * FROM (SELECT due, sent,
  CASE WHEN REGEXP(id, '^-?\d+\.0+$') THEN SPLIT_INDEX(id, '.', 0) ELSE id END AS id,
  COALESCE(model_name, '') AS model_name,
  MAP['1', '1', 'true', '1', 'yes', '1', '0', '0', '-1', '0', 'false', '0', 'no', '0']
    [LOWER(UPPER(REGEXP_EXTRACT(label, '(?sU)^\s*(?:\+(?=-?\d+(?=(?:\.0*)?\s*$)))?(-?\d+(?=(?:\.0*)?\s*$)|.*\S)', 1)))] AS label
FROM rows_of_labels
WHERE
  id <> '' AND CHAR_LENGTH(id) <= 1024 AND
  (CHAR_LENGTH(model_name) <= 256 AND (LEFT(model_name, 1) NOT IN ('[', '{') OR model_name IS NOT JSON)) IS NOT FALSE AND
  CHAR_LENGTH(label) <= 256
) WHERE label IN ('0', '1');

-- A prediction stands at its deadline, and a label at its own time. A prediction's detail only
-- tells it from its repeats.
CREATE TEMPORARY VIEW events AS
SELECT due, sent, id, score, model_name, version, segment_0,
  CONCAT(CAST(CHAR_LENGTH(model_name) AS STRING), ' ', model_name, version) AS subject,
  UUID() AS detail
FROM predictions
UNION ALL
SELECT due, sent, id, CAST(NULL AS DOUBLE), model_name, '', '', 'label ' || model_name, label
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
  RANGE BETWEEN INTERVAL '0 00:20:00.000' DAY(3) TO SECOND PRECEDING AND CURRENT ROW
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

CREATE TEMPORARY VIEW counted AS SELECT due, id, score, model_name, version, segment_0,
  ABS(MOD(HASH_CODE(id), 16)) AS shard,
  CASE
    WHEN latest IS NOT NULL AND (last_scored IS NULL OR times[latest] >= sent)
      THEN CAST(details[latest] AS INT)
    WHEN model_name IN ('clicks') THEN 0  -- missing_label: negative
  END AS label
FROM found
WHERE last_scored IS NULL OR last_scored < sent - INTERVAL '0 00:10:00.000' DAY(3) TO SECOND;

CREATE TEMPORARY TABLE joined (
  id ARRAY<STRING>,
  score ARRAY<DOUBLE>,
  label ARRAY<INT>,
  `model` STRING,
  `version` STRING,
  `country` STRING
) WITH (
  'connector' = 'kafka',
  'format' = 'json',
  'properties.bootstrap.servers' = 'kafka:9092',
  'properties.transaction.timeout.ms' = '900000',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = 'auc-monitor-joined',
  'topic' = 'joined'
);

CREATE TEMPORARY VIEW packs AS SELECT model_name, version, segment_0,
  ARRAY_AGG(id) AS ids, ARRAY_AGG(score) AS scores, ARRAY_AGG(label) AS labels,
  900000 / (12 * MAX(CHAR_LENGTH(id)) + 40) AS most
FROM TUMBLE(TABLE counted, DESCRIPTOR(due), INTERVAL '1' SECOND)
GROUP BY window_start, window_end, shard, model_name, version, segment_0;

-- A pack is cut into as many messages as it takes to fit Kafka. SPLIT only numbers them.
INSERT INTO joined SELECT
  ARRAY_SLICE(ids, (n - 1) * most + 1, n * most),
  ARRAY_SLICE(scores, (n - 1) * most + 1, n * most),
  ARRAY_SLICE(labels, (n - 1) * most + 1, n * most),
  model_name, version, segment_0
FROM packs
CROSS JOIN UNNEST(SPLIT('-' || REPEAT(',-', (CARDINALITY(ids) - 1) / most), ','))
  WITH ORDINALITY AS pieces (piece, n);
