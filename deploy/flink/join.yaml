# The config that job.sql is made from. One monitor could run it as it is.
kafka: {bootstrap_servers: "kafka:9092"}
predictions: {topic: predictions}
labels: {topic: labels}
wait: 10m
segments: [country]
models:
  clicks: {missing_label: negative}
