# Written by `make deploy-files` from deploy/prometheus/rules.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: auc-monitor
spec:
  # Alert rules for auc-monitor, for Prometheus 2.42 or later. Each has a section in docs/runbook.md.
  # The replicas of one deployment share a job, whose name starts with auc-monitor, and in Kubernetes
  # a namespace. Elsewhere that label is absent, which does no harm.
  #
  # The monitor decides what is wrong, and exports it as findings. These rules add what it cannot
  # know: that it is down, and which replica to believe.
  #
  # It is one group because each rule reads what those above it recorded in the same round.
  groups:
    - name: auc-monitor
      interval: 30s
      rules:
        # ---- Which replica to believe ----

        # A replica that is stuck may go on serving its last figures.
        - record: instance:auc_monitor_current:bool
          expr: |
            group by (namespace, job, instance) (
              auc_monitor_current == 1 unless time() - auc_monitor_snapshot_timestamp_seconds > 300
            )
            or 0 * group by (namespace, job, instance) (up{job=~"auc-monitor.*"})

        # A refused config matters even in a replica that is behind.
        - record: job:auc_monitor_finding_info:believed
          expr: |
            topk by (namespace, job, name, model, version, segment, source, reason, limit) (1,
              group without (instance) (
                auc_monitor_finding_info and on (namespace, job, instance) instance:auc_monitor_current:bool == 1
                or auc_monitor_finding_info{name="AUCMonitorReloadFailed"}
              )
            )

        # While no replica is current, what fires stands, so that an outage does not resolve it.
        - record: job:auc_monitor_finding:standing
          expr: |
            group by (namespace, job, name, model, version, segment, source, reason, limit) (
              job:auc_monitor_finding_info:believed
              or label_replace(
                ALERTS{alertstate="firing", alertname!="AUCMonitorReloadFailed", job=~"auc-monitor.*"},
                "name", "$1", "alertname", "(.*)"
              )
                and on (namespace, job) last_over_time(up{job=~"auc-monitor.*"}[1h])
                unless on (namespace, job) instance:auc_monitor_current:bool == 1
            )

        # ---- The monitor, from outside ----

        # A monitor that gains on its backlog needs nobody.
        - alert: AUCMonitorLagging
          expr: |
            (
              min by (namespace, job) (auc_monitor_clock_lag_seconds)
              or 0 * max by (namespace, job) (max_over_time(up{job=~"auc-monitor.*"}[5m]) == 1)
            )
            unless on (namespace, job) instance:auc_monitor_current:bool == 1
            unless on (namespace, job) deriv(auc_monitor_clock_lag_seconds[10m]) < -0.1
          for: 15m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.job }} is not keeping up with Kafka
              {{- if gt $value 0.0 }}: it is {{ humanizeDuration $value }} behind{{ end }}.
            description: No model is being judged, and standing alerts are held.
            runbook: docs/runbook.md#aucmonitorlagging

        - alert: AUCMonitorDown
          expr: |
            group by (namespace, job) (last_over_time(up{job=~"auc-monitor.*"}[1h])) unless on (namespace, job) up == 1
            or label_replace(absent(up{job=~"auc-monitor.*"}), "job", "auc-monitor", "", "")
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica of {{ $labels.job }} can be scraped.
            description: No model is being judged, and standing alerts are held.
            runbook: docs/runbook.md#aucmonitordown

        - alert: AUCMonitorReplicaOut
          expr: |
            instance:auc_monitor_current:bool == 0
            and on (namespace, job) instance:auc_monitor_current:bool == 1
            unless on (namespace, job, instance) deriv(auc_monitor_clock_lag_seconds[10m]) < -0.1
          for: 15m
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: Replica {{ $labels.instance }} of {{ $labels.job }} is down or behind.
            description: Another replica is judging the models.
            runbook: docs/runbook.md#aucmonitorreplicaout

        # ---- The findings. `make deploy-files` writes all that follows. ----

        - alert: ModelAUCDropped
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelAUCDropped"})
          for: 2m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelAUCDropped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelAUCDropped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: The model ranks worse than its baseline, by more than its tolerance.
            runbook: docs/runbook.md#modelaucdropped

        - alert: ModelGAUCDropped
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelGAUCDropped"})
          for: 3m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelGAUCDropped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelGAUCDropped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: It ranks each user's or request's own rows worse than it used to.
            runbook: docs/runbook.md#modelgaucdropped

        - alert: ModelInverted
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelInverted"})
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelInverted', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelInverted', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: Negatives score higher than positives.
            runbook: docs/runbook.md#modelinverted

        - alert: ModelNoBetterThanRandom
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelNoBetterThanRandom"})
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelNoBetterThanRandom', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelNoBetterThanRandom', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: The scores say next to nothing about the labels.
            runbook: docs/runbook.md#modelnobetterthanrandom

        - alert: ModelPredictionsStopped
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelPredictionsStopped"})
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelPredictionsStopped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelPredictionsStopped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: The model has been quiet for far longer than usual.
            runbook: docs/runbook.md#modelpredictionsstopped

        - alert: ModelBlindForHours
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelBlindForHours"})
          for: 1m
          keep_firing_for: 15m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelBlindForHours', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelBlindForHours', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: For hours a drop could not have been seen, so the model may have failed meanwhile.
            runbook: docs/runbook.md#modelblindforhours

        - alert: ModelLabelsStopped
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelLabelsStopped"})
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelLabelsStopped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelLabelsStopped', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: Its label feed is dead, and predictions are being held for a backfill.
            runbook: docs/runbook.md#modellabelsstopped

        - alert: ModelAUCSuspicious
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelAUCSuspicious"})
          for: 15m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelAUCSuspicious', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelAUCSuspicious', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: The label may leak into the features, or follow from the score.
            runbook: docs/runbook.md#modelaucsuspicious

        - alert: ModelSliceAUCDropped
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelSliceAUCDropped"})
          for: 10m
          keep_firing_for: 1m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelSliceAUCDropped', namespace=%q, job=%q, model=%q, version=%q, segment=%q}" $labels.namespace $labels.job $labels.model $labels.version $labels.segment | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelSliceAUCDropped', namespace=%q, job=%q, model=%q, version=%q, segment=%q}" $labels.namespace $labels.job $labels.model $labels.version $labels.segment | query }}{{ .Labels.advice }}{{ end }}
            description: One version or segment ranks worse than its baseline.
            runbook: docs/runbook.md#modelsliceaucdropped

        - alert: ModelSliceNoBetterThanRandom
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelSliceNoBetterThanRandom"})
          for: 10m
          keep_firing_for: 1m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelSliceNoBetterThanRandom', namespace=%q, job=%q, model=%q, version=%q, segment=%q}" $labels.namespace $labels.job $labels.model $labels.version $labels.segment | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelSliceNoBetterThanRandom', namespace=%q, job=%q, model=%q, version=%q, segment=%q}" $labels.namespace $labels.job $labels.model $labels.version $labels.segment | query }}{{ .Labels.advice }}{{ end }}
            description: One version or segment ranks by chance, or the wrong way.
            runbook: docs/runbook.md#modelslicenobetterthanrandom

        - alert: ModelLabelsLate
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelLabelsLate"})
          for: 15m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelLabelsLate', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelLabelsLate', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: The pairs that are counted may be a biased sample.
            runbook: docs/runbook.md#modellabelslate

        - alert: ModelLabelSourceSilent
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelLabelSourceSilent"})
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelLabelSourceSilent', namespace=%q, job=%q, model=%q, source=%q}" $labels.namespace $labels.job $labels.model $labels.source | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelLabelSourceSilent', namespace=%q, job=%q, model=%q, source=%q}" $labels.namespace $labels.job $labels.model $labels.source | query }}{{ .Labels.advice }}{{ end }}
            description: The pause is far longer than usual. Predictions that come to need its labels wait.
            runbook: docs/runbook.md#modellabelsourcesilent

        - alert: ModelLabelDrift
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelLabelDrift"})
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelLabelDrift', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelLabelDrift', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: A job that sends labels may have failed, and that can move the AUC by itself.
            runbook: docs/runbook.md#modellabeldrift

        - alert: ModelBlind
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelBlind"})
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelBlind', namespace=%q, job=%q, model=%q, reason=%q}" $labels.namespace $labels.job $labels.model $labels.reason | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelBlind', namespace=%q, job=%q, model=%q, reason=%q}" $labels.namespace $labels.job $labels.model $labels.reason | query }}{{ .Labels.advice }}{{ end }}
            description: It has no band. If a drop could not be seen for 6 hours, it pages.
            runbook: docs/runbook.md#modelblind

        - alert: ModelAUCUndefined
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelAUCUndefined"})
          for: 30m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelAUCUndefined', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelAUCUndefined', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: Its predictions fall due, but with labels of one class or with none.
            runbook: docs/runbook.md#modelaucundefined

        - alert: ModelCalibrationDrift
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelCalibrationDrift"})
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelCalibrationDrift', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelCalibrationDrift', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: Its probabilities are off, so whatever is priced by them is too. It may rank well.
            runbook: docs/runbook.md#modelcalibrationdrift

        - alert: ModelScoreDrift
          expr: group without (name) (job:auc_monitor_finding:standing{name="ModelScoreDrift"})
          for: 10m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='ModelScoreDrift', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.model }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='ModelScoreDrift', namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}{{ .Labels.advice }}{{ end }}
            description: Its inputs may have changed. Only labels can tell whether it ranks worse.
            runbook: docs/runbook.md#modelscoredrift

        - alert: AUCMonitorLabelsUnmatched
          expr: group without (name) (job:auc_monitor_finding:standing{name="AUCMonitorLabelsUnmatched"})
          for: 15m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='AUCMonitorLabelsUnmatched', namespace=%q, job=%q}" $labels.namespace $labels.job | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.job }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='AUCMonitorLabelsUnmatched', namespace=%q, job=%q}" $labels.namespace $labels.job | query }}{{ .Labels.advice }}{{ end }}
            description: Many labels have ids that no prediction had.
            runbook: docs/runbook.md#aucmonitorlabelsunmatched

        - alert: AUCMonitorRejects
          expr: group without (name) (job:auc_monitor_finding:standing{name="AUCMonitorRejects"})
          for: 10m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='AUCMonitorRejects', namespace=%q, job=%q}" $labels.namespace $labels.job | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.job }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='AUCMonitorRejects', namespace=%q, job=%q}" $labels.namespace $labels.job | query }}{{ .Labels.advice }}{{ end }}
            description: A producer may have changed its format.
            runbook: docs/runbook.md#aucmonitorrejects

        - alert: AUCMonitorAtLimit
          expr: group without (name) (job:auc_monitor_finding:standing{name="AUCMonitorAtLimit"})
          for: 5m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='AUCMonitorAtLimit', namespace=%q, job=%q, limit=%q}" $labels.namespace $labels.job $labels.limit | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.job }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='AUCMonitorAtLimit', namespace=%q, job=%q, limit=%q}" $labels.namespace $labels.job $labels.limit | query }}{{ .Labels.advice }}{{ end }}
            description: Some models, versions, segments or pairs are not being watched.
            runbook: docs/runbook.md#aucmonitoratlimit

        - alert: AUCMonitorReloadFailed
          expr: group without (name) (job:auc_monitor_finding:standing{name="AUCMonitorReloadFailed"})
          for: 10m
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ with printf "job:auc_monitor_finding_info:believed{name='AUCMonitorReloadFailed', namespace=%q, job=%q}" $labels.namespace $labels.job | query -}}
              {{ (first .).Labels.summary }}
              {{- else }}No replica can say more of {{ $labels.job }} now.{{ end }}
            advice: >-
              {{ range printf "job:auc_monitor_finding_info:believed{name='AUCMonitorReloadFailed', namespace=%q, job=%q}" $labels.namespace $labels.job | query }}{{ .Labels.advice }}{{ end }}
            description: The old config is still in force, and the next restart may fail.
            runbook: docs/runbook.md#aucmonitorreloadfailed
