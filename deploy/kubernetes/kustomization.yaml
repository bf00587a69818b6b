apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:  # add your own here; they stay out of the selectors, which cannot change once applied
  - pairs: {app.kubernetes.io/name: auc-monitor}
resources:
  - statefulset.yaml
  - service.yaml
  - servicemonitor.yaml
  - prometheusrule.yaml
  - alertmanagerconfig.yaml
configMapGenerator:  # its name follows its content, so a new config restarts the pods
  - name: auc-monitor
    files: [config.yaml]
images:
  - name: auc-monitor
    newName: auc-monitor  # where you pushed the image
    newTag: 0.3.0
# Until a receiver is given somewhere to send, its alerts show only on Alertmanager's own page.
# patches:
#   - target: {kind: AlertmanagerConfig}
#     patch: |
#       - op: replace
#         path: /spec/receivers
#         value:
#           - {name: pages, pagerdutyConfigs: [{routingKey: {name: paging, key: pagerduty}}]}
#           - {name: warnings, slackConfigs: [{apiURL: {name: paging, key: slack}}]}
