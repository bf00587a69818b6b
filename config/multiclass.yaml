# A model that sorts support tickets into three classes, and the priority that each is closed with.
#   ticket-triage   {"ticket": 1041, "probabilities": {"low": 0.7, "medium": 0.2, "high": 0.1}}
#   tickets-closed  key 1041, value {"priority": "Low"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:19092}

predictions:
  topic: ticket-triage
  fields:
    id: ticket
    score: probabilities  # a map by class, or a list in the order of `classes`
    model: {constant: triage}

labels:
  topic: tickets-closed
  fields: {id: "@key", label: priority}

classes: [low, medium, high]
wait: 7d
windows: [5000]
