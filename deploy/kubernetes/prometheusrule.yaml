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
  # It is one group because each rule reads what those above it recorded in the same round.
  groups:
    - name: auc-monitor
      interval: 30s
      rules:
        # ---- Whose figures to believe ----

        # 1 for a replica that is caught up, or lately was and is only a little behind, as under a
        # transactional producer. One that is stuck goes on serving its last figures, ready included.
        - record: instance:auc_monitor_current:bool
          expr: |
            group by (namespace, job, instance) (
              (
                auc_monitor_ready == 1
                or auc_monitor_clock_lag_seconds < 300
                  and auc_monitor_kafka_up == 1
                  and max_over_time(auc_monitor_ready[15m]) == 1
              )
              unless time() - auc_monitor_snapshot_timestamp_seconds > 300
            )
            or 0 * group by (namespace, job, instance) (up{job=~"auc-monitor.*"})

        # Counters jump while a backlog is read, so a rate needs its whole range to be current.
        - record: instance:auc_monitor_steady:bool
          expr: min_over_time(instance:auc_monitor_current:bool[6m])

        # ---- Which models are in use ----

        - record: model:auc_monitor_pause_seconds:current
          expr: |
            -auc_monitor_last_prediction_timestamp_seconds
            + on (namespace, job, instance) group_left auc_monitor_clock_timestamp_seconds
            and on (namespace, job, instance) instance:auc_monitor_current:bool == 1

        - record: model:auc_monitor_overdue_seconds:current
          expr: |
            auc_monitor_predictions_overdue_seconds
            and on (namespace, job, instance) instance:auc_monitor_current:bool == 1

        - record: model:auc_monitor_wait_seconds:longest
          expr: max without (wait) (auc_monitor_wait_seconds)

        # A model is retired, and its alerts end, a day after its last predictions were counted.
        - record: model:auc_monitor_in_use:current
          expr: |
            group by (namespace, job, instance, model) (
              model:auc_monitor_overdue_seconds:current - model:auc_monitor_wait_seconds:longest < 86400
            )

        # ---- What the monitor says of their labels ----

        # The wait that has the band: the longest, or none for events that come joined.
        - record: wait:auc_monitor_in_use:banded
          expr: |
            (
              auc_monitor_wait_seconds == ignoring (wait) group_left model:auc_monitor_wait_seconds:longest
              or auc_monitor_wait_seconds{wait=""}
            )
            and on (namespace, job, instance, model) model:auc_monitor_in_use:current

        # `recovering` needs nobody, and ModelPredictionsStopped has told of `stalled`.
        - record: model:auc_monitor_blind:current
          expr: |
            group by (namespace, job, model, reason) (
              auc_monitor_blind{reason!~"recovering|stalled"} == 1
              and ignoring (reason) wait:auc_monitor_in_use:banded
            )

        # With these two reasons there is no band, but the drop alert goes on unless it is held.
        - record: model:auc_monitor_unwatched:current
          expr: |
            model:auc_monitor_blind:current{reason!~"label_drift|late_labels"}
            or model:auc_monitor_blind:current and on (namespace, job, model) (
              auc_monitor_alert_held{kind="auc_drop", version="", segment=""} == 1
              and ignoring (kind, version, segment) wait:auc_monitor_in_use:banded
            )

        - record: model:auc_monitor_label_drift_start:first
          expr: |
            bottomk by (namespace, job, model) (1,
              auc_monitor_label_drift_start_timestamp_seconds
              and on (namespace, job, instance, model) model:auc_monitor_in_use:current
            )

        # ---- Which windows have a level that means something ----

        - record: model:auc_monitor_band_edge:max
          expr: max by (namespace, job, model, band) (auc_monitor_band_edge)

        # Early looks have no band, and a blind model's is `unknown`.
        - record: window:auc_monitor_band:judged
          expr: |
            auc_monitor_band{band=~"inverted|random|suspicious"} == 1
            and on (namespace, job, instance, model) model:auc_monitor_in_use:current

        - record: stream:auc_monitor_auc_upper:min
          expr: |
            min by (namespace, job, model, version, segment) (
              auc_monitor_auc_upper
              and ignoring (band) window:auc_monitor_band:judged{band=~"inverted|random"}
            )

        - record: stream:auc_monitor_dropped_auc:worst
          expr: |
            bottomk by (namespace, job, model, version, segment) (1,
              auc_monitor_dropped_auc
              and ignoring (kind) auc_monitor_drift{kind="auc_drop"} == 1
              and on (namespace, job, instance, model) model:auc_monitor_in_use:current
            )

        # ---- Traffic ----

        - record: job:auc_monitor_rejects:rate5m
          expr: |
            max by (namespace, job) (
              sum by (namespace, job, instance) (rate(auc_monitor_rejects_total{reason!="tombstone"}[5m]))
              and on (namespace, job, instance) instance:auc_monitor_steady:bool == 1
            )

        - record: job:auc_monitor_events:rate5m
          expr: |
            max by (namespace, job) (
              sum by (namespace, job, instance) (
                rate(auc_monitor_predictions_total[5m])
                or rate(auc_monitor_labels_total[5m])
                or rate(auc_monitor_ignored_total[5m])
                or rate(auc_monitor_rejects_total[5m])
              )
              and on (namespace, job, instance) instance:auc_monitor_steady:bool == 1
            )

        - record: job:auc_monitor_unmatched_labels:rate5m
          expr: |
            max by (namespace, job) (
              rate(auc_monitor_unmatched_labels_total{cause="unknown_id"}[5m])
              and on (namespace, job, instance) instance:auc_monitor_steady:bool == 1
            )

        - record: job:auc_monitor_labels:rate5m
          expr: |
            max by (namespace, job) (
              sum by (namespace, job, instance) (
                rate(auc_monitor_labels_total[5m])
                or rate(auc_monitor_unmatched_labels_total{cause="unknown_id"}[5m])
              )
              and on (namespace, job, instance) instance:auc_monitor_steady:bool == 1
            )

        # ---- Alerts that stand because nothing can be said now ----

        # Alerts end in `or alert:auc_monitor_held`, so that a restart or an outage does not resolve
        # them. Only a held alert has $labels.alertname, and its $value is no figure.
        - record: alert:auc_monitor_held
          expr: |
            group without (alertstate) (
              ALERTS{alertstate="firing", job=~"auc-monitor.*"}
                and on (namespace, job) last_over_time(up{job=~"auc-monitor.*"}[1h])
                unless on (namespace, job) instance:auc_monitor_current:bool == 1
              or ALERTS{alertstate="firing", alertname=~"Model.*(Random|Inverted|Suspicious)"}
                and on (namespace, job, model) model:auc_monitor_in_use:current
                and on (namespace, job, model, version, segment) auc_monitor_window_biased == 1
                unless on (namespace, job, model, version, segment) auc_monitor_band{band="unknown"} == 0
            )

        # ---- The model ----

        - alert: ModelAUCDropped
          expr: |
            min by (namespace, job, model) (stream:auc_monitor_dropped_auc:worst{version="", segment=""})
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelAUCDropped"}
          for: 2m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              The AUC of {{ $labels.model }} dropped
              {{- range printf "auc_monitor_baseline_auc and stream:auc_monitor_dropped_auc:worst{namespace=%q, job=%q, model=%q, version='', segment=''}" $labels.namespace $labels.job $labels.model | query }}
              from {{ printf "%.3f" .Value }} to {{ printf "%.3f" $value }}
              {{- with .Labels.wait }} (wait {{ . }}){{ end }}{{ end }}
              {{- range printf "auc_monitor_class_drift == 1 and ignoring (class) stream:auc_monitor_dropped_auc:worst{namespace=%q, job=%q, model=%q, version='', segment=''}" $labels.namespace $labels.job $labels.model | query | sortByLabel "class" -}}
              , in class {{ .Labels.class }}{{ end }}.
              {{- range printf "auc_monitor_drop_cause_info and ignoring (cause) stream:auc_monitor_dropped_auc:worst{namespace=%q, job=%q, model=%q, version='', segment=''}" $labels.namespace $labels.job $labels.model | query }}
              {{ .Labels.cause }}{{ end }}
              {{- range printf "model:auc_monitor_label_drift_start:first{namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query }}
              Its labels have changed too: {{ .Labels.change }}.{{ end }}
            description: The model ranks worse than its baseline, by more than its tolerance.
            runbook: docs/runbook.md#modelaucdropped

        - alert: ModelGAUCDropped
          expr: |
            min by (namespace, job, model) (
              auc_monitor_dropped_gauc and on (namespace, job, instance, model) model:auc_monitor_in_use:current
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelGAUCDropped"}
          for: 3m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              The AUC of {{ $labels.model }} within its groups dropped
              {{- if not $labels.alertname }} to {{ printf "%.3f" $value }}{{ end }}.
            description: It ranks each user's or request's own rows worse than it used to.
            runbook: docs/runbook.md#modelgaucdropped

        - alert: ModelInverted
          expr: |
            stream:auc_monitor_auc_upper:min{version="", segment=""}
              < on (namespace, job, model) group_left model:auc_monitor_band_edge:max{band="random"}
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelInverted"}
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.model }} ranks the wrong way
              {{- if not $labels.alertname }}: its AUC is at most {{ printf "%.3f" $value }}{{ end }}.
            description: The labels or the score column are probably flipped.
            runbook: docs/runbook.md#modelinverted

        - alert: ModelNoBetterThanRandom
          expr: |
            stream:auc_monitor_auc_upper:min{version="", segment=""}
              < on (namespace, job, model) group_left model:auc_monitor_band_edge:max{band="poor"}
              unless on (namespace, job, model) ALERTS{alertname="ModelInverted", alertstate="firing"}
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelNoBetterThanRandom"}
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.model }} is no better than random
              {{- if not $labels.alertname }}: its AUC is at most {{ printf "%.3f" $value }}{{ end }}.
            description: The scores say next to nothing about the labels.
            runbook: docs/runbook.md#modelnobetterthanrandom

        - alert: ModelAUCSuspicious
          expr: |
            max by (namespace, job, model) (
              auc_monitor_auc_lower{version="", segment=""}
                >= on (namespace, job, model) group_left model:auc_monitor_band_edge:max{band="suspicious"}
              and ignoring (band) window:auc_monitor_band:judged{band="suspicious"}
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelAUCSuspicious"}
          for: 15m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.model }} looks too good
              {{- if not $labels.alertname }}: its AUC is at least {{ printf "%.3f" $value }}{{ end }}.
            description: The label may leak into the features, or follow from the score.
            runbook: docs/runbook.md#modelaucsuspicious

        # A slice is a version or a segment. These wait longer, so that the total's page mutes them.
        - alert: ModelSliceAUCDropped
          expr: |
            min by (namespace, job, model, version, segment) (
              stream:auc_monitor_dropped_auc:worst{version!=""}
              or stream:auc_monitor_dropped_auc:worst{segment!=""}
            )
            or on (namespace, job, model, version, segment) alert:auc_monitor_held{alertname="ModelSliceAUCDropped"}
          for: 10m
          keep_firing_for: 1m
          labels: {severity: warning}
          annotations:
            summary: >-
              The AUC of {{ $labels.model }} for
              {{ with $labels.version }}version {{ . }}{{ end }}{{ $labels.segment }} dropped
              {{- range printf "auc_monitor_baseline_auc and stream:auc_monitor_dropped_auc:worst{namespace=%q, job=%q, model=%q, version=%q, segment=%q}" $labels.namespace $labels.job $labels.model $labels.version $labels.segment | query }}
              from {{ printf "%.3f" .Value }} to {{ printf "%.3f" $value }}
              {{- with .Labels.wait }} (wait {{ . }}){{ end }}{{ end }}
              {{- range printf "auc_monitor_class_drift == 1 and ignoring (class) stream:auc_monitor_dropped_auc:worst{namespace=%q, job=%q, model=%q, version=%q, segment=%q}" $labels.namespace $labels.job $labels.model $labels.version $labels.segment | query | sortByLabel "class" -}}
              , in class {{ .Labels.class }}{{ end }}.
            description: One version or segment ranks worse than its baseline.
            runbook: docs/runbook.md#modelsliceaucdropped

        - alert: ModelSliceNoBetterThanRandom
          expr: |
            (
              stream:auc_monitor_auc_upper:min{version!=""}
              or stream:auc_monitor_auc_upper:min{segment!=""}
            ) < on (namespace, job, model) group_left model:auc_monitor_band_edge:max{band="poor"}
            or on (namespace, job, model, version, segment)
              alert:auc_monitor_held{alertname="ModelSliceNoBetterThanRandom"}
          for: 10m
          keep_firing_for: 1m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.model }} is no better than random for
              {{ with $labels.version }}version {{ . }}{{ end }}{{ $labels.segment }}
              {{- if not $labels.alertname }}: its AUC is at most {{ printf "%.3f" $value }}{{ end }}.
            description: One version or segment ranks by chance, or the wrong way.
            runbook: docs/runbook.md#modelslicenobetterthanrandom

        # Moved scores need not be worse ones, so this never pages. No rule reads the estimated AUC.
        # A constant score fires before there is a PSI, or before it has risen.
        - alert: ModelScoreDrift
          expr: |
            max by (namespace, job, model) (
              (auc_monitor_score_psi{version=""} or ignoring (kind) 0 * auc_monitor_drift{version=""})
              and ignoring (kind) auc_monitor_drift{kind="score_drift"} == 1
              and on (namespace, job, instance, model) model:auc_monitor_in_use:current
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelScoreDrift"}
          for: 10m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              The scores of {{ $labels.model }} have shifted
              {{- if not $labels.alertname }}
              {{- if lt $value 0.1 }} to a constant{{ else }}: their PSI is {{ printf "%.2f" $value }}{{ end }}
              {{- end }}.
            description: Its inputs may have changed. Only labels can tell whether it ranks worse.
            runbook: docs/runbook.md#modelscoredrift

        # ---- Its feeds ----

        # Predictions that still wait, or that fell into a gap, cannot be expected to give an AUC.
        - record: model:auc_monitor_settled:sum
          expr: |
            sum by (namespace, job, instance, model) (
              auc_monitor_predictions_settled_total{outcome!="in_gap"}
              and on (namespace, job, instance, model, wait) auc_monitor_band{version="", segment="", band="unknown"}
            )

        # An empty window alone is no fault: a span window empties between batches.
        - alert: ModelAUCUndefined
          expr: |
            max by (namespace, job, model) (
              model:auc_monitor_settled:sum >= 1000
              and on (namespace, job, instance, model) model:auc_monitor_in_use:current
              and on (namespace, job, instance, model) (
                (
                  auc_monitor_positives{version="", segment=""} + auc_monitor_negatives >= 100
                  or auc_monitor_label_coverage_ratio == 0
                )
                and on (namespace, job, instance, model, wait) auc_monitor_band{version="", segment="", band="unknown"}
              )
              unless on (namespace, job, instance, model)
                (auc_monitor_auc{version="", segment=""} and ignoring (band) auc_monitor_band{band="unknown"})
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelAUCUndefined"}
          for: 30m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.model }} has no AUC
              {{- if not $labels.alertname }} after {{ printf "%.0f" $value }} predictions{{ end }}.
            description: Its predictions fall due, but with labels of one class or with none.
            runbook: docs/runbook.md#modelaucundefined

        # It takes a day of predictions to know a model's rhythm. After a day's page it is retired.
        - alert: ModelPredictionsStopped
          expr: |
            min by (namespace, job, model) (
              model:auc_monitor_pause_seconds:current
              and model:auc_monitor_overdue_seconds:current > 600 < 86400
              and auc_monitor_last_prediction_timestamp_seconds
                - auc_monitor_first_prediction_timestamp_seconds >= 86400
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelPredictionsStopped"}
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.model }} has made no prediction
              {{- if not $labels.alertname }} for {{ humanizeDuration $value }}{{ end }}.
            description: The pause is far longer than its usual one.
            runbook: docs/runbook.md#modelpredictionsstopped

        # The monitor calls labels silent once predictions are held for them.
        # The second case is a feed that was dead from the start: no model has ever had a label.
        - alert: ModelLabelsStopped
          expr: |
            min by (namespace, job, model) (
              (
                -auc_monitor_last_label_timestamp_seconds
                  + on (namespace, job, instance) group_left auc_monitor_clock_timestamp_seconds
                  > clamp_max(model:auc_monitor_wait_seconds:longest / 10, 3600)
                  and auc_monitor_labels_silent == 1
                or -auc_monitor_first_prediction_timestamp_seconds
                  + on (namespace, job, instance) group_left auc_monitor_clock_timestamp_seconds
                  and model:auc_monitor_wait_seconds:longest > 0
                  and on (namespace, job, instance, model) model:auc_monitor_settled:sum >= 1000
                  and on (namespace, job, model) model:auc_monitor_blind:current{reason="no_labels"}
                  unless on (namespace, job, instance) auc_monitor_last_label_timestamp_seconds
              )
              and model:auc_monitor_overdue_seconds:current < 86400
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelLabelsStopped"}
          for: 5m
          keep_firing_for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.model }} has had no label
              {{- if not $labels.alertname }} for {{ humanizeDuration $value }}{{ end }}.
            description: Its label feed is dead, and predictions are being held for a backfill.
            runbook: docs/runbook.md#modellabelsstopped

        - alert: ModelLabelsLate
          expr: |
            max by (namespace, job, model) (
              auc_monitor_late_label_ratio
              and auc_monitor_labels_late == 1
              and on (namespace, job, instance, model) model:auc_monitor_in_use:current
            )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelLabelsLate"}
          for: 15m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ if $labels.alertname }}Many{{ else }}{{ humanizePercentage $value }}{{ end }}
              of the labels of {{ $labels.model }} miss its wait.
              {{- range printf "max(auc_monitor_sufficient_wait_seconds{namespace=%q, job=%q, model=%q})" $labels.namespace $labels.job $labels.model | query }}
              A wait of {{ humanizeDuration .Value | reReplaceAll " 0[hms]" "" }} would do.{{ end }}
            description: The pairs that are counted are a biased sample. Lengthen `wait`.
            runbook: docs/runbook.md#modellabelslate

        - alert: ModelLabelSourceSilent
          expr: |
            min by (namespace, job, model, source) (
              auc_monitor_source_silent_since_timestamp_seconds
              and on (namespace, job, instance, model) model:auc_monitor_in_use:current
              unless ignoring (source) auc_monitor_labels_silent == 1
            )
            or on (namespace, job, model, source) alert:auc_monitor_held{alertname="ModelLabelSourceSilent"}
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.model }} has had no label from {{ $labels.source }}
              {{- if not $labels.alertname }} since {{ (toTime $value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            description: The pause is far longer than usual. Predictions that come to need its labels are held.
            runbook: docs/runbook.md#modellabelsourcesilent

        - alert: ModelLabelDrift
          expr: |
            min by (namespace, job, model) (model:auc_monitor_label_drift_start:first)
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelLabelDrift"}
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              The labels of {{ $labels.model }} have changed
              {{- range printf "model:auc_monitor_label_drift_start:first{namespace=%q, job=%q, model=%q}" $labels.namespace $labels.job $labels.model | query -}}
              : {{ .Labels.change }} since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            description: A job that sends labels may have failed, and that can move the AUC by itself.
            runbook: docs/runbook.md#modellabeldrift

        - alert: ModelBlind
          expr: |
            model:auc_monitor_blind:current
            or on (namespace, job, model, reason) alert:auc_monitor_held{alertname="ModelBlind"}
          for: 15m
          keep_firing_for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The AUC of {{ $labels.model }} cannot be trusted now: {{ $labels.reason }}."
            description: It has no band. If a drop could not be seen for 6 hours, it pages.
            runbook: docs/runbook.md#modelblind

        # Neither a change of reason nor a restart sets the hours back. A dead feed that has paged
        # does, or this would page as the feed catches up.
        - alert: ModelBlindForHours
          expr: |
            group by (namespace, job, model) (max_over_time(model:auc_monitor_unwatched:current[15m]))
              unless on (namespace, job, model) (
                ALERTS{alertname="ModelLabelsStopped", alertstate="firing"}
                unless on (namespace, job, model) ALERTS{alertname="ModelBlindForHours", alertstate="firing"}
              )
            or on (namespace, job, model) alert:auc_monitor_held{alertname="ModelBlindForHours"}
          for: 6h
          labels: {severity: critical}
          annotations:
            summary: >-
              For over 6 hours a drop of {{ $labels.model }} could not have been seen
              {{- range printf "topk(1, model:auc_monitor_unwatched:current{namespace=%q, job=%q, model=%q})" $labels.namespace $labels.job $labels.model | query -}}
              : {{ .Labels.reason }}{{ end }}.
            description: The model may have failed meanwhile. Mend its labels.
            runbook: docs/runbook.md#modelblindforhours

        # ---- The monitor ----

        # Over a day, since a label is known as unmatched a wait after the load that brought it.
        # Spare labels do no harm while nearly every prediction has its own.
        - alert: AUCMonitorLabelsUnmatched
          expr: |
            sum_over_time(job:auc_monitor_unmatched_labels:rate5m[1d])
              / sum_over_time(job:auc_monitor_labels:rate5m[1d]) > 0.1
              and on (namespace, job) increase(auc_monitor_unmatched_labels_total{cause="unknown_id"}[1d]) >= 100
              unless on (namespace, job)
                min by (namespace, job) (auc_monitor_label_coverage_ratio and wait:auc_monitor_in_use:banded) >= 0.95
            or on (namespace, job) alert:auc_monitor_held{alertname="AUCMonitorLabelsUnmatched"}
          for: 15m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ if $labels.alertname }}Many{{ else }}{{ humanizePercentage $value }}{{ end }}
              of the last day's labels in {{ $labels.job }} match no prediction.
            description: >-
              The two feeds may spell their ids differently, predictions may be missing, or a job
              may be sending the labels of old rows again.
            runbook: docs/runbook.md#aucmonitorlabelsunmatched

        - alert: AUCMonitorRejects
          expr: |
            sum_over_time(job:auc_monitor_rejects:rate5m[15m])
              / sum_over_time(job:auc_monitor_events:rate5m[15m]) > 0.05
              and on (namespace, job) increase(auc_monitor_rejects_total{reason!="tombstone"}[15m]) >= 10
            or on (namespace, job) alert:auc_monitor_held{alertname="AUCMonitorRejects"}
          for: 10m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.job }} rejects
              {{ if $labels.alertname }}many{{ else }}{{ humanizePercentage $value }}{{ end }}
              of its events.
            description: A producer may have changed its format. The log names the field.
            runbook: docs/runbook.md#aucmonitorrejects

        - alert: AUCMonitorAtLimit
          expr: |
            group by (namespace, job, limit) (
              (
                increase(auc_monitor_overflow_total[1h]) > 0
                or label_replace(auc_monitor_window_cut_short, "limit", "window_pairs", "", "")
              )
              and on (namespace, job, instance) instance:auc_monitor_current:bool == 1
            )
            or on (namespace, job, limit) alert:auc_monitor_held{alertname="AUCMonitorAtLimit"}
          for: 5m
          keep_firing_for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.job }} is past its limit on {{ $labels.limit }}."
            description: Some models, versions, segments or pairs are not being watched.
            runbook: docs/runbook.md#aucmonitoratlimit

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

        - alert: AUCMonitorReloadFailed
          expr: group by (namespace, job) (auc_monitor_config_last_reload_successful == 0)
          for: 10m
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.job }} refused its new config."
            description: The old config is still in force, and the next restart may fail.
            runbook: docs/runbook.md#aucmonitorreloadfailed
