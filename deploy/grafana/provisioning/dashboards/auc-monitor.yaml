apiVersion: 1
providers:
  - name: auc-monitor
    type: file
    options: {path: /etc/grafana/dashboards}
