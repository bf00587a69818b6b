# A click model. Its labels are the clicks among all page events, which have no label field.
#   rankings     {"ranker": "feed", "build": 41, "device": "phone",
#                 "items": [{"impression_id": "i1", "p_click": 0.08}, ...]}
#   page-events  {"type": "click", "impression_id": "i1"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:19092}

predictions:
  topic: rankings  # only items that were shown: an unseen one would count as not clicked
  fields:
    id: items[*].impression_id
    score: items[*].p_click
    model: ranker
    version: build

labels:
  topic: page-events
  where: {type: [click, tap]}
  fields: {id: impression_id, label: {constant: 1}}

missing_label: negative
wait: [1m, 1h]
windows: [100000, 1h]
segments: [device]
