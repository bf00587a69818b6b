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
  `id` AS id_0,
  `score` AS score,
  `model` AS model_name,
  `version` AS version,
  `country` AS segment_0
FROM messages_of_predictions
WHERE TRUE;

CREATE TEMPORARY VIEW arrays_of_predictions AS SELECT *,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(id_0, '$' RETURNING ARRAY<STRING>) END AS id_0_array,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(score, '$' RETURNING ARRAY<STRING>) END AS score_array,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(model_name, '$' RETURNING ARRAY<STRING>) END AS model_name_array,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(version, '$' RETURNING ARRAY<STRING>) END AS version_array,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(segment_0, '$' RETURNING ARRAY<STRING>) END AS segment_0_array
FROM fields_of_predictions;

CREATE TEMPORARY VIEW cells_of_predictions AS SELECT due, sent,
  CASE WHEN id_0_array IS NULL THEN id_0 ELSE id_0_array[n] END AS id_0,
  CASE WHEN score_array IS NULL THEN score ELSE score_array[n] END AS score,
  CASE WHEN model_name_array IS NULL THEN model_name ELSE model_name_array[n] END AS model_name,
  CASE WHEN version_array IS NULL THEN version ELSE version_array[n] END AS version,
  CASE WHEN segment_0_array IS NULL THEN segment_0 ELSE segment_0_array[n] END AS segment_0
FROM arrays_of_predictions
CROSS JOIN UNNEST(COALESCE(id_0_array, ARRAY[id_0])) WITH ORDINALITY AS ids (row_id, n)
WHERE
  (CARDINALITY(id_0_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE AND
  (CARDINALITY(score_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE AND
  (CARDINALITY(model_name_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE AND
  (CARDINALITY(version_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE AND
  (CARDINALITY(segment_0_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE;

CREATE TEMPORARY VIEW rows_of_predictions AS SELECT due, sent, score, model_name, version, segment_0,
  NULLIF(CASE
    WHEN REGEXP(id_0, '^-?\d+\.0+$') THEN SPLIT_INDEX(id_0, '.', 0)
    WHEN REGEXP(id_0, '^[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$') THEN LOWER(id_0)
    ELSE id_0
  END, '') AS id
FROM cells_of_predictions;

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
  `id` AS id_0,
  `label` AS label,
  `model` AS model_name
FROM messages_of_labels
WHERE TRUE;

CREATE TEMPORARY VIEW arrays_of_labels AS SELECT *,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(id_0, '$' RETURNING ARRAY<STRING>) END AS id_0_array,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(label, '$' RETURNING ARRAY<STRING>) END AS label_array,
  CASE WHEN id_0 LIKE '[%' THEN JSON_QUERY(model_name, '$' RETURNING ARRAY<STRING>) END AS model_name_array
FROM fields_of_labels;

CREATE TEMPORARY VIEW cells_of_labels AS SELECT due, sent,
  CASE WHEN id_0_array IS NULL THEN id_0 ELSE id_0_array[n] END AS id_0,
  CASE WHEN label_array IS NULL THEN label ELSE label_array[n] END AS label,
  CASE WHEN model_name_array IS NULL THEN model_name ELSE model_name_array[n] END AS model_name
FROM arrays_of_labels
CROSS JOIN UNNEST(COALESCE(id_0_array, ARRAY[id_0])) WITH ORDINALITY AS ids (row_id, n)
WHERE
  (CARDINALITY(id_0_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE AND
  (CARDINALITY(label_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE AND
  (CARDINALITY(model_name_array) = CARDINALITY(COALESCE(id_0_array, ARRAY[id_0]))) IS NOT FALSE;

CREATE TEMPORARY VIEW rows_of_labels AS SELECT due, sent, label, model_name,
  NULLIF(CASE
    WHEN REGEXP(id_0, '^-?\d+\.0+$') THEN SPLIT_INDEX(id_0, '.', 0)
    WHEN REGEXP(id_0, '^[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$') THEN LOWER(id_0)
    ELSE id_0
  END, '') AS id
FROM cells_of_labels;

CREATE TEMPORARY VIEW predictions AS SELECT * FROM (SELECT due, sent,
  id,
  TRY_CAST(REGEXP_EXTRACT(score, '^\s*(?:\[(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?),)?)?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\]?\s*$', 2) AS DOUBLE) - CASE
    WHEN ABS(TRY_CAST(REGEXP_EXTRACT(score, '^\s*(?:\[(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?),)?)?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\]?\s*$', 1) AS DOUBLE)
      + TRY_CAST(REGEXP_EXTRACT(score, '^\s*(?:\[(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?),)?)?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\]?\s*$', 2) AS DOUBLE) - 1) > 0.005
    THEN (TRY_CAST(REGEXP_EXTRACT(score, '^\s*(?:\[(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?),)?)?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\]?\s*$', 1) AS DOUBLE)
      + TRY_CAST(REGEXP_EXTRACT(score, '^\s*(?:\[(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?),)?)?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\]?\s*$', 2) AS DOUBLE) - 1) / 2
    ELSE 0
  END AS score,
  COALESCE(NULLIF(model_name, ''), 'default') AS model_name,
  COALESCE(version, '') AS version,
  CASE WHEN CHAR_LENGTH(segment_0) <= 256 AND (LEFT(segment_0, 1) NOT IN ('[', '{') OR segment_0 IS NOT JSON) THEN segment_0 ELSE '' END AS segment_0
FROM rows_of_predictions
WHERE
  CHAR_LENGTH(id) <= 1024 AND
  (CHAR_LENGTH(model_name) <= 256 AND (LEFT(model_name, 1) NOT IN ('[', '{') OR model_name IS NOT JSON)) IS NOT FALSE AND
  (CHAR_LENGTH(version) <= 256 AND (LEFT(version, 1) NOT IN ('[', '{') OR version IS NOT JSON)) IS NOT FALSE
) WHERE ABS(score) <= 1.7976931348623157e+308;

CREATE TEMPORARY VIEW labels AS SELECT * FROM (SELECT due, sent,
  id,
  COALESCE(model_name, '') AS model_name,
  MAP['1', '1', 'true', '1', 'yes', '1', '0', '0', '-1', '0', 'false', '0', 'no', '0', 't', '1', 'f', '0']
    [LOWER(UPPER(REGEXP_EXTRACT(label, '(?sU)^\s*(?:\+(?=-?\d+(?=(?:\.0*)?\s*$)))?(-?\d+(?=(?:\.0*)?\s*$)|.*\S)', 1)))] AS label
FROM rows_of_labels
WHERE
  CHAR_LENGTH(id) <= 1024 AND
  (CHAR_LENGTH(model_name) <= 256 AND (LEFT(model_name, 1) NOT IN ('[', '{') OR model_name IS NOT JSON)) IS NOT FALSE AND
  CHAR_LENGTH(label) <= 256
) WHERE label IN ('0', '1');

-- A prediction stands at its deadline, and a label at its own time. A detail tells an event from
-- its repeats, and a label's begins with its class.
CREATE TEMPORARY VIEW events AS
SELECT due, sent, id, score, model_name, version, segment_0,
  CONCAT(CAST(CHAR_LENGTH(model_name) AS STRING), ' ', model_name, version) AS subject,
  UUID() AS detail
FROM predictions
UNION ALL
SELECT due, sent, id, CAST(NULL AS DOUBLE), model_name, '', '', 'label ' || model_name,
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
  RANGE BETWEEN INTERVAL '0 00:30:00.000' DAY(3) TO SECOND PRECEDING AND CURRENT ROW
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
  CASE
    WHEN missed_wait THEN own + NULLIF(ARRAY_POSITION(ARRAY_SLICE(subjects, own + 1), 'label ' || scored_by), 0)
    ELSE NULLIF(ARRAY_POSITION(subjects, 'label ' || scored_by), 0)
  END AS for_model,
  CASE
    WHEN missed_wait THEN own + NULLIF(ARRAY_POSITION(ARRAY_SLICE(subjects, own + 1), 'label '), 0)
    ELSE NULLIF(ARRAY_POSITION(subjects, 'label '), 0)
  END AS for_all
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
      WHEN last_scored >= sent - INTERVAL '0 00:20:00.000' DAY(3) TO SECOND THEN sent
      ELSE sent - INTERVAL '0 00:10:00.000' DAY(3) TO SECOND
    END THEN latest
  END AS told
FROM found
WHERE CASE
  WHEN missed_wait THEN model_name IN ('', scored_by)
    AND scored < sent - INTERVAL '0 00:10:00.000' DAY(3) TO SECOND
    AND scored >= sent - INTERVAL '0 00:30:00.000' DAY(3) TO SECOND
    AND (LEFT(details[latest], 1) = LEFT(detail, 1)  -- a repeat
      AND times[latest] >= scored - INTERVAL '0 00:10:00.000' DAY(3) TO SECOND) IS NOT TRUE
  ELSE last_scored IS NULL OR last_scored < sent - INTERVAL '0 00:10:00.000' DAY(3) TO SECOND
END;

CREATE TEMPORARY VIEW counted AS SELECT due, id, score, missed_wait,
  scored_by AS model_name, version, segment_0,
  ABS(MOD(HASH_CODE(id), 16)) AS shard,
  COALESCE(
    CAST(LEFT(details[told], 1) AS INT),
    CASE WHEN scored_by IN ('clicks') THEN 0 END  -- missing_label: negative
  ) AS label,
  GREATEST(times[told], scored) AS labelled, scored
FROM judged;

CREATE TEMPORARY TABLE joined (
  id ARRAY<STRING>,
  score ARRAY<DOUBLE>,
  label ARRAY<INT>,
  label_delay ARRAY<DOUBLE>,
  missed_wait BOOLEAN,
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

CREATE TEMPORARY VIEW packs AS SELECT missed_wait, model_name, version, segment_0,
  ARRAY_AGG(id) AS ids, ARRAY_AGG(score) AS scores, ARRAY_AGG(label) AS labels,
  ARRAY_AGG((1e3 * TIMESTAMPDIFF(SECOND, scored, labelled)
    + MOD(EXTRACT(MILLISECOND FROM labelled) - EXTRACT(MILLISECOND FROM scored) + 60000, 1000)) / 1e3) AS delays,
  900000 / (12 * MAX(CHAR_LENGTH(id)) + 56) AS most
FROM TUMBLE(TABLE counted, DESCRIPTOR(due), INTERVAL '1' SECOND)
GROUP BY window_start, window_end, shard, missed_wait, model_name, version, segment_0;

-- A pack is cut into as many messages as it takes to fit Kafka. SPLIT only numbers them.
INSERT INTO joined SELECT
  ARRAY_SLICE(ids, (n - 1) * most + 1, n * most),
  ARRAY_SLICE(CASE WHEN NOT missed_wait THEN scores END, (n - 1) * most + 1, n * most),
  ARRAY_SLICE(labels, (n - 1) * most + 1, n * most),
  ARRAY_SLICE(delays, (n - 1) * most + 1, n * most),
  missed_wait, model_name, version, segment_0
FROM packs
CROSS JOIN UNNEST(SPLIT('-' || REPEAT(',-', (CARDINALITY(ids) - 1) / most), ','))
  WITH ORDINALITY AS pieces (piece, n);
