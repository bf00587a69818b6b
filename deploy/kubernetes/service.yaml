apiVersion: v1
kind: Service
metadata:
  name: auc-monitor  # also the name of Prometheus's job
spec:
  selector: {app.kubernetes.io/name: auc-monitor}
  clusterIP: None
  publishNotReadyAddresses: true  # A replica that is behind, or locked out, must still be scraped.
  ports:
    - {name: http, port: 9630, targetPort: http}
