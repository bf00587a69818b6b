# A fraud model whose labels are analysts' reviews, within hours, and chargebacks, within weeks.
#   payment-scores  {"payment_id": "p1", "risk": {"score": 0.93, "model_version": "7"},
#                    "card": {"country": "DE"}, "decision": "allow"}
#   reviews         {"payment_id": "p1", "verdict": "fraud"}
#   chargebacks     {"payment": {"id": "p1"}, "reason": "fraudulent"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:19092}

predictions:
  topic: payment-scores
  # A blocked payment can never get a chargeback. Under `missing_label: negative` it would count as
  # legitimate, and the model would lose AUC for each fraud that it stopped. So read only payments
  # that can get a label (null: no decision is given). The AUC is then that of those payments, and
  # says nothing of the blocked ones: see docs/statistics.md.
  where: {decision: [allow, review, null]}
  fields:
    id: payment_id
    score: risk.score
    model: {constant: fraud}
    version: risk.model_version

labels:  # the latest stands, so a chargeback overrules a review that cleared the payment
  - topic: reviews
    fields: {id: payment_id, label: verdict}
  - topic: chargebacks
    where: {reason: fraudulent}  # a parcel that never came says nothing about the model
    fields: {id: payment.id, label: {constant: fraud}}

positive: fraud
negative: legitimate
missing_label: negative  # nobody reports a good payment
wait: [1d, 32d]          # an early look, and the figure to trust; cover your slowest chargebacks
windows: [100000, 7d]    # fraud is rare, and the interval depends on the number of positives
segments: [card.country]
