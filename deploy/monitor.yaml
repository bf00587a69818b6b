# The monitor's config in the Compose stack, for the demo's events.
kafka:
  bootstrap_servers: kafka:9092
predictions:
  topic: predictions
labels:
  topic: labels
wait: 10s  # the demo's labels take up to 5 seconds
windows: [10000, 5m]
segments: [country]
listen: 0.0.0.0:9630  # inside the container; the port is published on 127.0.0.1 only
