route:
  receiver: warnings
  group_by: [namespace, job, model]  # whatever is wrong with one model is one incident
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # A dead feed takes all its models with it.
    - matchers: ['alertname=~"ModelPredictionsStopped|ModelLabelsStopped|ModelBlindForHours"']
      receiver: pages
      group_by: [namespace, job, alertname]
    - matchers: [severity="critical"]
      receiver: pages

inhibit_rules:
  - source_matchers: ['alertname=~"ModelAUCDropped|ModelInverted|ModelNoBetterThanRandom"']
    target_matchers: ['alertname=~"ModelSlice.*|ModelScoreDrift|ModelCalibrationDrift"']
    equal: [namespace, job, model]
  - source_matchers: [alertname="ModelCalibrationDrift"]
    target_matchers: [alertname="ModelScoreDrift"]
    equal: [namespace, job, model]
  - source_matchers: ['alertname=~"ModelLabelsStopped|ModelLabelsLate|ModelLabelDrift"']
    target_matchers: [alertname="ModelCalibrationDrift"]
    equal: [namespace, job, model]
  # A collapse shows as a drop first, and in the window's level soon after.
  - source_matchers: [alertname="ModelAUCDropped"]
    target_matchers: ['alertname=~"ModelInverted|ModelNoBetterThanRandom|ModelGAUCDropped"']
    equal: [namespace, job, model]
  - source_matchers: [alertname="ModelInverted"]
    target_matchers: [alertname="ModelNoBetterThanRandom"]
    equal: [namespace, job, model]
  # The page about a model that cannot be watched adds nothing to one that says it has failed.
  - source_matchers: ['alertname=~"ModelAUCDropped|ModelPredictionsStopped"']
    target_matchers: [alertname="ModelBlindForHours"]
    equal: [namespace, job, model]
  # Of these two, the first to fire is the page. The monitor sees to the other order.
  - source_matchers: [alertname="ModelBlindForHours"]
    target_matchers: [alertname="ModelLabelsStopped"]
    equal: [namespace, job, model]
  - source_matchers: ['alertname=~"ModelLabelsStopped|ModelBlindForHours"']
    target_matchers: ['alertname=~"ModelBlind|ModelAUCUndefined"']
    equal: [namespace, job, model]
  - source_matchers: [alertname="ModelLabelsStopped"]
    target_matchers: ['alertname=~"ModelLabelsLate|ModelLabelDrift|ModelLabelSourceSilent"']
    equal: [namespace, job, model]
  - source_matchers: ['alertname=~"ModelLabelsLate|ModelLabelDrift"']
    target_matchers: [alertname="ModelBlind"]
    equal: [namespace, job, model]
  - source_matchers: [alertname="ModelBlind"]
    target_matchers: [alertname="ModelAUCUndefined"]
    equal: [namespace, job, model]

# Until a receiver is given somewhere to send, its alerts show only on Alertmanager's own page.
receivers:
  - name: pages
    # pagerduty_configs: [{routing_key_file: /run/secrets/pagerduty}]
  - name: warnings
    # slack_configs: [{api_url_file: /run/secrets/slack, channel: "#models", send_resolved: true}]
