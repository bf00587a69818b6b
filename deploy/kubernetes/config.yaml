# Put your own brokers, topics and wait here. config/reference.yaml has every setting.
kafka:
  bootstrap_servers: kafka:9092
predictions:
  topic: predictions
labels:
  topic: labels
wait: ${WAIT}  # how long a label may take, such as 2h or 32d; there is no safe default
listen: 0.0.0.0:9630
