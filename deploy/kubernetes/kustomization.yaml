apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:  # add your own here; they stay out of the selectors, which cannot change once applied
  - pairs: {app.kubernetes.io/name: auc-monitor}
resources:
  - statefulset.yaml
  - service.yaml
  - servicemonitor.yaml
  - prometheusrule.yaml
configMapGenerator:  # its name follows its content, so a new config restarts the pods
  - name: auc-monitor
    files: [config.yaml]
images:
  - name: auc-monitor
    newName: auc-monitor  # where you pushed the image
    newTag: 0.3.0
