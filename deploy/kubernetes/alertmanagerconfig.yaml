# Written by `make deploy-files` from deploy/prometheus/alertmanager.yml.
# The operator confines it to alerts whose `namespace` label is this resource's namespace.
# Give the receivers somewhere to send with the patch in kustomization.yaml.
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata: {name: auc-monitor}
spec:
  route:
    matchers:
      - {name: job, matchType: =~, value: auc-monitor.*}
    receiver: warnings
    groupBy: [namespace, job, model]
    groupWait: 30s
    groupInterval: 5m
    repeatInterval: 12h
    routes:
      - matchers:
          - {name: alertname, matchType: =~, value: ModelPredictionsStopped|ModelLabelsStopped|ModelBlindForHours}
        receiver: pages
        groupBy: [namespace, job, alertname]
      - matchers:
          - {name: severity, matchType: '=', value: critical}
        receiver: pages
  inhibitRules:
    - sourceMatch:
        - {name: alertname, matchType: =~, value: ModelAUCDropped|ModelInverted|ModelNoBetterThanRandom}
      targetMatch:
        - {name: alertname, matchType: =~, value: ModelSlice.*|ModelScoreDrift|ModelCalibrationDrift}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: '=', value: ModelCalibrationDrift}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelScoreDrift}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: =~, value: ModelLabelsStopped|ModelLabelsLate|ModelLabelDrift}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelCalibrationDrift}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: '=', value: ModelAUCDropped}
      targetMatch:
        - {name: alertname, matchType: =~, value: ModelInverted|ModelNoBetterThanRandom|ModelGAUCDropped}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: '=', value: ModelInverted}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelNoBetterThanRandom}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: =~, value: ModelAUCDropped|ModelPredictionsStopped}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelBlindForHours}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: '=', value: ModelBlindForHours}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelLabelsStopped}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: =~, value: ModelLabelsStopped|ModelBlindForHours}
      targetMatch:
        - {name: alertname, matchType: =~, value: ModelBlind|ModelAUCUndefined}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: '=', value: ModelLabelsStopped}
      targetMatch:
        - {name: alertname, matchType: =~, value: ModelLabelsLate|ModelLabelDrift|ModelLabelSourceSilent}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: =~, value: ModelLabelsLate|ModelLabelDrift}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelBlind}
      equal: [namespace, job, model]
    - sourceMatch:
        - {name: alertname, matchType: '=', value: ModelBlind}
      targetMatch:
        - {name: alertname, matchType: '=', value: ModelAUCUndefined}
      equal: [namespace, job, model]
  receivers:
    - {name: pages}
    - {name: warnings}
