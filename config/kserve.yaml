# KServe's payload log, as binary CloudEvents on Kafka, for models that give two probabilities a
# row. The scikit-learn server needs PREDICT_PROBA=true, or it gives classes and not scores.
#   inference-log  V1 {"predictions": [[0.07, 0.93], [0.98, 0.02]]}
#                  V2 {"outputs": [{"shape": [2, 2], "data": [0.07, 0.93, 0.98, 0.02]}]}
#   outcomes       {"request_id": "r1", "labels": [1, 0]}, or for one row {"id": "r1-0", "label": 1}
# The request's id is the Ce-Id header that its caller sent. Its rows become r1-0, r1-1 and so on.
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:19092}

predictions:
  - topic: inference-log  # V2
    where:
      "@headers.ce_type": org.kubeflow.serving.inference.response  # requests share their ids
      "outputs[0].shape[1]": 2
    fields:
      id: {path: "@headers.ce_id", row_suffix: "-"}
      score: "outputs[0].data[1::2]"
      model: "@headers.ce_inferenceservicename"
      version: model_version
  - topic: inference-log  # V1; a V2 response of another shape is rejected here
    where:
      "@headers.ce_type": org.kubeflow.serving.inference.response
    fields:
      id: {path: "@headers.ce_id", row_suffix: "-"}
      score: predictions
      model: "@headers.ce_inferenceservicename"

labels:
  - topic: outcomes
    where: {request_id: null}
  - topic: outcomes
    fields: {id: {path: request_id, row_suffix: "-"}, label: labels}

wait: 1h
