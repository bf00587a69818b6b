kafka: {bootstrap_servers: "127.0.0.1:19092"}
predictions: {topic: predictions}
labels: {topic: labels}
wait: 2d
segments: [country]
state_dir: state
notify:
  - url: ${SLACK_URL:-http://127.0.0.1:9631}
