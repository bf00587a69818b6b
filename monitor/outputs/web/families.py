"""The catalogue of metrics. docs/metrics.md says how to read them."""

from collections import defaultdict
from collections.abc import Mapping

from prometheus_client.metrics_core import Metric

PREFIX = "auc_monitor_"

HELP = {
    "finding": "1 while this is wrong with the model, or with the monitor.",
    "finding_info": "Each thing that is wrong, with its summary and advice.",
    # Of a window
    "auc": "Exact Mann-Whitney AUC of the window.",
    "auc_lower": "Lower end of the AUC's 95% interval.",
    "auc_upper": "Upper end of the AUC's 95% interval.",
    "usual_auc_lower": "AUC below which a window of this size is unusual for the stream.",
    "usual_auc_upper": "AUC above which a window of this size is unusual for the stream.",
    "positives": "Positive pairs in the window.",
    "negatives": "Negative pairs in the window.",
    "band": "1 for the band that the AUC is in, 0 for the others.",
    "window_biased": "1 while the window is biased or stale, and so has no band.",
    "window_cut_short": "1 while the window holds less than its span, at limits.window_pairs.",
    "gini": "Twice the AUC minus 1.",
    "ks": "Kolmogorov-Smirnov distance between the two classes' scores.",
    "average_precision": "Stepwise area under the precision-recall curve.",
    "positive_ratio": "Share of positives, which is the average precision of guessing.",
    "threshold": "The score from which precision, recall and accuracy take a pair as flagged.",
    "precision": "Share of the flagged pairs that are positive.",
    "recall": "Share of the positives that are flagged.",
    "accuracy": "Share of the pairs that the threshold, or the top score, gets right.",
    "majority_accuracy": "Accuracy of always answering the most common class.",
    "brier_score": "Mean squared error of the probabilities.",
    "log_loss": "Mean negative log of the probability given to the truth.",
    "calibration_error": "Expected calibration error over ten bins of equal width.",
    "calibration_ratio": "Sum of the probabilities over the number of positives.",
    "normalized_entropy": "Log loss over that of always giving the positive rate.",
    "reliability_pairs": "Pairs whose score is in the bin.",
    "reliability_mean_score": "Mean score in the bin.",
    "reliability_positive_ratio": "Share of positives in the bin.",
    "ovo_auc": "One-vs-one AUC of several classes (Hand and Till).",
    "gauc": "Mean of the groups' own AUCs, weighted by their rows.",
    "gauc_coverage_ratio": "Share of the window that is in groups with both classes.",
    "class_auc": "AUC of the class against the rest.",
    "class_pairs": "Pairs of the class in the window; 0 when it is missing.",
    "canary_auc_difference": "The version's AUC minus the champion's, on comparable pairs.",
    "canary_auc_difference_lower": "Lower end of the difference's 95% interval.",
    "canary_auc_difference_upper": "Upper end of the difference's 95% interval.",
    "canary_paired": "1 if the difference is taken on ids that both versions scored.",
    # Of a stream
    "score_psi": "Population stability index of the recent scores against the baseline period.",
    "score_accepted_psi": "PSI of the last shift of the scores that lasted and became the norm.",
    "usual_calibration_ratio": "The ratio that calibration_drift measures from.",
    "estimated_auc": "An estimate of the AUC from the scores alone. Never page on it.",
    "class_drift": "1 while auc_drop fires for the class.",
    "class_baseline_auc": "The AUC that a drop of the class is measured from.",
    "pairs_total": "Pairs counted.",
    "shadow_pairs_total": "Pairs of a version that it did not serve, which are not in the total.",
    "drift": "1 while an alert of this kind fires.",
    "alert_state": "1 for the state that the alert is in, 0 for the others.",
    "alert_held": "1 while trouble with the labels could keep the alert from seeing a drop.",
    "alert_transitions_total": "Times that the alert has entered this state.",
    "baseline_auc": "The AUC that a drop is measured from.",
    "dropped_auc": "Pooled AUC since the drop began, while auc_drop fires.",
    "drop_start_timestamp_seconds": "Estimated prediction time at which the drop began.",
    "label_drift_start_timestamp_seconds": "Since when the labels have changed, and how.",
    "drop_cause_info": "Why a model's AUC fell, in one sentence, while auc_drop fires.",
    "baseline_gauc": "The GAUC, block by block, that a drop is measured from.",
    "dropped_gauc": "The GAUC since its drop began, while that makes auc_drop fire.",
    "detectable_drop": "Smallest drop in AUC that would fire within a day at the recent traffic.",
    # Of a model at one wait
    "wait_seconds": "Length of the wait.",
    "predictions_waiting": "Predictions whose wait is not over.",
    "predictions_settled_total": "Predictions whose wait is over, by what became of them.",
    "label_coverage_ratio": "Share of the recently settled predictions that had a label.",
    "blind": "1 for the reason, if any, for which the AUC is in doubt and there is no band.",
    # Of a model
    "source_silent_since_timestamp_seconds": "Since when a source of labels is far overdue.",
    "predictions_overdue_seconds": "How much longer than usual the model has made no prediction.",
    "hidden_slices": "Versions and segments that are watched, but past limits.shown_windows.",
    "predictions_total": "Predictions accepted.",
    "duplicates_total": "Repeated predictions, by whether the score was the same.",
    "labels_total": "Labels that found a prediction, by what they meant to it.",
    "label_delay_seconds": "Time from a prediction to its label.",
    "late_label_ratio": "Share of recently due predictions' labels that missed the longest wait.",
    "labels_late": "1 while too many of the recent labels miss the longest wait.",
    "sufficient_wait_seconds": "A wait that would do, while too many labels miss the longest.",
    "band_edge": "The AUC at which the band begins for this model.",
    "biased": "1 while late labels or events, or guessed times, make the windows a biased sample.",
    "biased_periods_total": "Times that late labels have made the windows a biased sample.",
    "labels_silent": "1 while all labels have stopped, and predictions are held for them.",
    "first_prediction_timestamp_seconds": "Time of the model's first prediction.",
    "last_prediction_timestamp_seconds": "Time of the model's last prediction.",
    "last_label_timestamp_seconds": "Time of the last label that found one of its predictions.",
    "usual_prediction_gap_seconds": "Longest pause between predictions on a typical day.",
    "overflow_total": "Events whose model, version, segment, attributes or id went past a limit.",
    # Of the monitor
    "ready": "1 when caught up with Kafka.",
    "current": "1 when caught up, or only a little behind, so that its findings can be believed.",
    "notices_unsent": "Notices that a webhook of `notify` has yet to take.",
    "pairs_unwritten": "Counted pairs that `export` has yet to write.",
    "kafka_up": "1 if the last round of reading reached Kafka.",
    "kafka_throttled": "1 while a quota of the brokers holds back the reading.",
    "schema_unavailable": "1 while a schema that the registry does not give holds the clock.",
    "lag_messages": "Offsets from the engine to the partition's end, with the last lateness.",
    "open_transaction": "1 while an open transaction on the partition holds the clock.",
    "clock_timestamp_seconds": "The engine's clock.",
    "clock_lag_seconds": "How far the clock is behind wall time, beyond the allowed lateness.",
    "lateness_seconds": "How long after their own time the topic's events are waited for.",
    "snapshot_timestamp_seconds": "When these figures were taken.",
    "config_last_reload_successful": "0 if the last attempt to reload the config was refused.",
    "config_last_reload_success_timestamp_seconds": "When the config in force was loaded.",
    "rejects_total": "Messages and rows that could not be used, by reason.",
    "behind_watermark_total": "Events that arrived after the watermark had passed their time.",
    "restamped_total": "Events that took the clock's time because their own was unusable.",
    "unmatched_labels_total": "Labels that no prediction took within the longest wait.",
    "models_retired_total": "Idle models that were deleted to make room for new ones.",
    "ignored_total": "Events of models that the config leaves out.",
    "gaps_total": "Times that records of a feed were found missing.",
    "gap_end_timestamp_seconds": "End of the gap in the labels for which predictions are left out.",
}


Sample = tuple[str, Mapping[str, str], float]  # a suffix to its metric's name, labels and a value


class Families:
    """Collects one scrape's samples, by metric. An undefined value is left out."""

    def __init__(self) -> None:
        self.samples: dict[str, list[Sample]] = defaultdict(list)

    def add(self, name: str, labels: Mapping[str, str], value: float | None) -> None:
        if value is not None:
            self.samples[name].append(("", labels, float(value)))

    def add_histogram(
        self, name: str, labels: Mapping[str, str], buckets: Mapping[str, int], total: float
    ) -> None:
        """`buckets` has the count in each bucket alone, by its upper edge."""
        samples, count = self.samples[name], 0.0
        for edge, within in buckets.items():
            count += within
            samples.append(("_bucket", {**labels, "le": edge}, count))
        samples += ("_count", labels, count), ("_sum", labels, total)

    def kind(self, name: str) -> str:
        has_suffixes = any(suffix for suffix, _, _ in self.samples[name][:1])
        return "histogram" if has_suffixes else "counter" if name.endswith("_total") else "gauge"

    def collect(self) -> list[Metric]:
        """As prometheus-client's objects."""
        metrics = []
        for name, samples in self.samples.items():
            metric = Metric(PREFIX + name.removesuffix("_total"), HELP[name], self.kind(name))
            for suffix, labels, value in samples:
                metric.add_sample(PREFIX + name + suffix, dict(labels), value)
            metrics.append(metric)
        return metrics
