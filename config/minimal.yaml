# Reads the events of `auc-monitor demo --bootstrap-servers 127.0.0.1:19092`.
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:19092}
predictions:
  topic: predictions
labels:
  topic: labels
wait: 10s  # the demo's labels take up to 5 seconds
