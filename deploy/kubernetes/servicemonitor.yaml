apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: auc-monitor
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: auc-monitor}
  endpoints:
    - port: http
      interval: 15s
      relabelings:  # a pod's name outlives its address
        - {sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
