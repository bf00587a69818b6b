# Every setting. Values are the defaults, except where a comment says "example".
# A span of time is written like 500ms, 30s, 5m, 1h30m, 32d, 2w, 6mo or 1y. A year is 365 days.
# A month is a twelfth of that, and months are rounded up to whole days: 1mo is 31d, and 3mo is 92d.
# ${NAME} reads the environment, as text. ${NAME:-text} has a fallback for an unset or empty one.
# ${file:PATH} reads a file, without its final line break.
# Quote those inside {} or []. $${ is a literal ${.
# Passwords, names, constants and the values of `where` stay as written: 1.10 is not 1.1.

kafka:
  bootstrap_servers: 127.0.0.1:9092  # example; required; one address or a list
  options: {}         # kafka-python's own settings; for TLS and SASL see docs/security.md
  start: earliest     # or latest; only used when there is no state yet
  group: auc-monitor  # where read offsets are published for lag tools; null for nowhere
  readers: auto       # processes that fetch and decode; auto is the usable cores less one, 1 to 3

schema_registry:      # example; only for the formats avro and protobuf
  url: https://127.0.0.1:8081  # required; one URL, or a list that is tried in order
  username: null      # with `password`, for basic authentication
  password: null
  token: null         # or a bearer token,
  token_file: null    # or a file that holds one, read for each request
  headers: {}         # more for each request. A token for Confluent Cloud needs
                      # target-sr-cluster and Confluent-Identity-Pool-Id.
  ssl_cafile: null    # the system's certificates
  ssl_certfile: null  # a client certificate, its key, and the key's password
  ssl_keyfile: null
  ssl_password: null
  patience: 1m        # how long the registry must deny an id before its messages are rejected
  skip_ids: []        # schema ids or GUIDs whose messages are rejected at once

predictions:          # one section, or a list of them
  topic: predictions  # example; required; one topic or a list
  format: json        # or connect_json, avro, protobuf, json_schema
  fields:             # paths, such as output.p; see docs/config.md
    id: id            # or the parts of one, such as [account, month], here and under `labels`
    score: score      # or, with `classes`, a list of one path for each
    model: model
    version: version
    label: null       # `label`; with a separate labels topic, read only if named here
    time: null        # the Kafka timestamp
    label_delay: label_delay  # of already joined events: the seconds that their label took
    weight: null      # a sample weight, such as 20 for a negative that stands for twenty
    group: null       # what rows belong together by, such as user_id
  where: {}           # only messages with these values, such as {type: [click, tap]}

labels:               # leave the section out for already joined events
  topic: labels       # example; may be the predictions' topic
  fields: {id: id, label: label, model: model, time: null}

lateness: auto          # how long after its own time an event may reach Kafka: learned, or a span
state_dir: ./state      # from the working directory
listen: 127.0.0.1:9630

notify:                 # example; none by default. See docs/notify.md.
  - url: https://127.0.0.1/hook  # required; a secret, so give it as a variable or a file
    format: slack       # or json
    severity: critical  # or warning, for all findings

export:                 # example; off by default. See docs/causes.md.
  path: ./pairs         # where the counted pairs go, as Parquet; or a URL such as s3://bucket/pairs

only_models: []         # names or patterns such as fraud-*; empty for all. Labels of the other
                        # models count as unmatched, unless they name their model.
ignore_models: []       # likewise. The stored state of a model that is left out is deleted.
limits:                 # docs/config.md says what happens past each
  models: 200           # those listed under `models` are always let in, and never deleted
  versions: 20          # that predict at once in one model
  segment_values: 100   # of one field in one model
  attributes: 100       # of one model
  window_pairs: 20000000  # in a window that is a span of time
  shown_windows: 1000   # of versions and segments, shared evenly among the models. Each further
                        # 1,000 adds about half a second to a scrape.

# A model may override each key from here to `models`, also within `alerts` and `bands`.

wait: 5m                # example; required with labels; a list such as [1d, 32d] adds early looks
missing_label: ignore   # or negative, where only positives are ever sent
repeats: null           # first or each: which scorings of an id count. null is first, with no band
                        # if many ids are scored again. See docs/pairs.md.
higher_is: positive     # or negative, as with scorecard points
shadow: []              # versions, or patterns of them, that serve no traffic
positive: []            # spellings beside 1, true and yes
negative: []            # spellings beside 0, -1, false and no
pending: []             # spellings that mean "no label yet", such as [PENDING]
classes: []             # for a model of several classes, in the order of its scores
threshold: null         # for precision and recall; null is 0.5 where scores are probabilities
windows: [10000]        # numbers of pairs, or spans such as 1h
segments: []            # fields to split by, such as [country]
attributes: []          # fields that may explain a change, such as [device.os, "features.*"]
alerts:
  baseline: auto        # or the AUC to measure drops from; with `classes`, a list of one for each
  tolerance: 0.01       # the drop that is not worth a page
  calibration_tolerance: 0.1  # the relative change in predicted over observed that is not worth telling
  learn_from: null      # a time, such as 2026-06-01, from which to learn afresh what is usual
bands:                  # where each begins; below the first is `inverted`
  random: 0.45
  poor: 0.6
  fair: 0.7
  good: 0.8
  excellent: 0.9
  suspicious: 0.98

models:                 # example
  clicks: {wait: [1m, 1h], missing_label: negative}
  triage: {classes: [low, medium, high]}
