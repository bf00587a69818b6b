apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: auc-monitor
spec:
  serviceName: auc-monitor
  replicas: 2  # each reads everything into its own volume
  # Under OrderedReady, a pod that is not ready would block the very rollout that mends it.
  # Updates still go one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 60  # A release that crashes soon after catching up stops at one replica too.
  selector:
    matchLabels: {app.kubernetes.io/name: auc-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: auc-monitor}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: auc-monitor}
      containers:
        - name: monitor
          image: auc-monitor
          envFrom:  # for ${NAME} in the config, such as a password
            - secretRef: {name: auc-monitor, optional: true}
          ports:
            - {name: http, containerPort: 9630}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          # A rollout takes the other replica only once this one has caught up with Kafka.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
            periodSeconds: 5
            # Transactions make /readyz come and go, which must not keep resetting minReadySeconds.
            failureThreshold: 15
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/auc-monitor, readOnly: true}
            - {name: state, mountPath: /var/lib/auc-monitor}
      volumes:
        - name: config
          configMap: {name: auc-monitor}
  volumeClaimTemplates:
    - metadata:
        name: state
        labels: {app.kubernetes.io/name: auc-monitor}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
