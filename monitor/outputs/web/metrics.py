"""A status as Prometheus metrics."""

from msgspec.structs import asdict

from monitor.drift.detector import AlertState
from monitor.engine.batch import Feed, Reason
from monitor.engine.blindness import BlindReason
from monitor.engine.counts import DELAY_EDGES
from monitor.engine.findings.kinds import KINDS
from monitor.engine.snapshot import AUC_DROP, AlertView, ModelView, Snapshot, StreamView, WindowView
from monitor.engine.wording.causes import cause_in_words
from monitor.engine.wording.labels import what_changed
from monitor.outputs.web.families import Families
from monitor.stats.bands import BANDS, UNKNOWN
from monitor.status import SourceStatus, Status
from monitor.timespan import SECOND

_DELAY_BUCKETS = (*(str(edge / SECOND) for edge in DELAY_EDGES), "+Inf")
_FIGURES = {  # metric: figure
    "auc": "auc",
    "auc_lower": "lower",
    "auc_upper": "upper",
    "positives": "positives",
    "negatives": "negatives",
    "gini": "gini",
    "ks": "ks",
    "average_precision": "average_precision",
    "positive_ratio": "positive_rate",
    "threshold": "threshold",
    "precision": "precision",
    "recall": "recall",
    "accuracy": "accuracy",
    "majority_accuracy": "majority_accuracy",
    "brier_score": "brier",
    "log_loss": "log_loss",
    "calibration_error": "calibration_error",
    "calibration_ratio": "calibration_ratio",
    "normalized_entropy": "normalized_entropy",
    "ovo_auc": "ovo_auc",
    "gauc": "gauc",
    "gauc_coverage_ratio": "gauc_coverage",
}


def metric_families(status: Status) -> Families:
    out = Families()
    for model in status.snapshot.models:
        for stream in model.streams:
            _stream(out, stream)
        _model(out, model)
    _findings(out, status)
    _engine(out, status.snapshot)
    _source(out, status.source)
    out.add("snapshot_timestamp_seconds", {}, _seconds(status.taken_at))
    if loading := status.loading:
        out.add("config_last_reload_successful", {}, not loading.refused_at)
        out.add("config_last_reload_success_timestamp_seconds", {}, _seconds(loading.last_success))
    return out


def _seconds(micros: int | None) -> float | None:
    return None if micros is None else micros / SECOND


def _findings(out: Families, status: Status) -> None:
    """The zeros let a rule resolve in systems that take a missing series for a fault."""
    findings = status.alerting
    present = {(finding.name, finding.model) for finding in findings}
    models = [model.name for model in status.snapshot.models]
    for kind in KINDS.values():
        for model in models if kind.is_of_models else [""]:
            labels = {"name": kind.name, "severity": kind.severity, "model": model}
            out.add("finding", labels, (kind.name, model) in present)
    for finding in findings:
        labels = {name: value for name, value in asdict(finding).items() if value}
        labels.pop("since", None)
        labels["summary"] = status.quoted.get(finding.key, finding.summary)
        out.add("finding_info", labels, 1)
    for webhook, count in status.unsent.items():
        out.add("notices_unsent", {"webhook": str(webhook)}, count)
    out.add("pairs_unwritten", {}, status.unwritten)


def _stream(out: Families, stream: StreamView) -> None:
    name = asdict(stream.name)
    for window in stream.windows:
        _window(out, name | {"window": window.name}, window, stream.name.is_total)
    out.add("pairs_total", name, stream.pairs)
    out.add("shadow_pairs_total", name, stream.shadow_pairs or None)
    for alert in stream.alerts:
        _alert(out, name, alert)


def _window(out: Families, labels: dict[str, str], window: WindowView, is_total: bool) -> None:
    figures = window.figures
    for metric, figure in _FIGURES.items():
        out.add(metric, labels, getattr(figures, figure))
    if window.usual:
        out.add("usual_auc_lower", labels, window.usual[0])
        out.add("usual_auc_upper", labels, window.usual[1])
    out.add("window_biased", labels, window.biased)
    out.add("window_cut_short", labels, window.cut_short or None)
    if window.band:
        for band in (*BANDS, UNKNOWN):
            out.add("band", labels | {"band": band}, band == window.band)
    for name, of_class in figures.classes.items():
        out.add("class_pairs", labels | {"class": name}, of_class.pairs)
        out.add("class_auc", labels | {"class": name}, of_class.auc)
    if is_total:  # Thirty more series for every version and segment would outnumber the rest.
        for bin in figures.reliability or ():
            of_bin = labels | {"bin": f"{bin.lower}-{bin.upper}"}
            out.add("reliability_pairs", of_bin, bin.pairs)
            out.add("reliability_mean_score", of_bin, bin.mean_score)
            out.add("reliability_positive_ratio", of_bin, bin.positive_rate)
    if comparison := window.comparison:
        against = labels | {"champion": comparison.champion}
        out.add("canary_auc_difference", against, comparison.difference)
        out.add("canary_auc_difference_lower", against, comparison.lower)
        out.add("canary_auc_difference_upper", against, comparison.upper)
        out.add("canary_paired", against, comparison.paired)


def _alert(out: Families, name: dict[str, str], alert: AlertView) -> None:
    labels = name | {"kind": alert.kind}
    out.add("drift", labels, alert.state is AlertState.FIRING)
    out.add("alert_held", labels, alert.held)
    for state in AlertState:
        out.add("alert_state", labels | {"state": state}, state is alert.state)
        out.add(
            "alert_transitions_total", labels | {"state": state}, alert.transitions.get(state, 0)
        )
    if alert.ratios:
        out.add("usual_calibration_ratio", name, alert.ratios.usual)
    if change := alert.change:
        what = name | {"change": what_changed(change)}
        out.add("label_drift_start_timestamp_seconds", what, _seconds(change.since))
    if alert.kind == AUC_DROP:
        _drop(out, name, alert)


def _drop(out: Families, name: dict[str, str], alert: AlertView) -> None:
    out.add("baseline_auc", name, alert.baseline)
    out.add("dropped_auc", name, alert.dropped_auc)
    out.add("drop_start_timestamp_seconds", name, _seconds(alert.drop_began))
    out.add("detectable_drop", name, alert.detectable_drop)
    if alert.gauc:
        out.add("baseline_gauc", name, alert.gauc.baseline)
        out.add("dropped_gauc", name, alert.gauc.dropped_auc)
    if alert.cause:
        out.add("drop_cause_info", name | {"cause": cause_in_words(alert.cause)}, 1)
    for class_name, of_class in alert.classes.items():
        labels = name | {"class": class_name}
        out.add("class_drift", labels, of_class.state is AlertState.FIRING)
        out.add("class_baseline_auc", labels, of_class.baseline)


def _model(out: Families, model: ModelView) -> None:
    name, counts = {"model": model.name}, model.counts
    for scores in model.score_views:
        labels = asdict(scores.name)
        _alert(out, labels, scores.alert)
        out.add("score_psi", labels, scores.psi)
        out.add("score_accepted_psi", labels, scores.new_norm.psi if scores.new_norm else None)
        out.add("estimated_auc", labels, scores.estimated_auc)
    for wait in model.waits:
        labels = name | {"wait": wait.name}
        out.add("wait_seconds", labels, _seconds(wait.length))
        out.add("predictions_waiting", labels, wait.waiting)
        out.add("label_coverage_ratio", labels, wait.coverage)
        for reason in BlindReason:
            is_so = wait.blind is not None and wait.blind.reason is reason
            out.add("blind", labels | {"reason": reason}, is_so)
        for outcome, count in asdict(wait.settled).items():
            out.add("predictions_settled_total", labels | {"outcome": outcome}, count)
    out.add("hidden_slices", name, model.hidden_slices)
    out.add("predictions_total", name, counts.predictions)
    out.add("duplicates_total", name | {"score": "same"}, counts.duplicates)
    out.add("duplicates_total", name | {"score": "different"}, counts.conflicting_duplicates)
    for outcome, count in asdict(counts.labels).items():
        out.add("labels_total", name | {"outcome": outcome}, count)
    for label, delays in sorted(counts.delays.items()):
        buckets = dict(zip(_DELAY_BUCKETS, delays.buckets, strict=True))
        out.add_histogram(
            "label_delay_seconds", name | {"class": label}, buckets, delays.milliseconds / 1000
        )
    out.add("late_label_ratio", name, model.late_share)
    out.add("labels_late", name, model.late_labels is not None)
    if late := model.late_labels:
        out.add("sufficient_wait_seconds", name, _seconds(late.sufficient_wait.micros))
    for band, edge in zip(BANDS[1:], model.band_edges, strict=True):
        out.add("band_edge", name | {"band": band}, edge)
    out.add("biased", name, model.biased)
    out.add("biased_periods_total", name, model.times_biased)
    out.add("labels_silent", name, model.labels_silent)
    for source, since in model.silent_sources.items():
        out.add("source_silent_since_timestamp_seconds", name | {"source": source}, _seconds(since))
    out.add("predictions_overdue_seconds", name, _seconds(model.predictions_overdue))
    out.add("first_prediction_timestamp_seconds", name, _seconds(model.first_prediction))
    out.add("last_prediction_timestamp_seconds", name, _seconds(model.last_prediction))
    out.add("last_label_timestamp_seconds", name, _seconds(model.last_label))
    out.add("usual_prediction_gap_seconds", name, _seconds(model.usual_prediction_gap))
    out.add("overflow_total", name | {"limit": "versions"}, counts.version_overflow)
    out.add("overflow_total", name | {"limit": "segment_values"}, counts.segment_overflow)
    out.add("overflow_total", name | {"limit": "attributes"}, counts.attribute_overflow)


def _engine(out: Families, snapshot: Snapshot) -> None:
    counts = snapshot.counts
    out.add("clock_timestamp_seconds", {}, _seconds(snapshot.clock))
    for reason in Reason:
        out.add("rejects_total", {"reason": reason}, counts.rejected.get(reason, 0))
    out.add("behind_watermark_total", {}, counts.behind_watermark)
    out.add("restamped_total", {"time": "past"}, counts.restamped_past)
    out.add("restamped_total", {"time": "future"}, counts.restamped_future)
    out.add("unmatched_labels_total", {"cause": "unknown_id"}, counts.unmatched_labels)
    out.add("unmatched_labels_total", {"cause": "before_history"}, counts.labels_before_history)
    out.add("unmatched_labels_total", {"cause": "too_late"}, counts.labels_too_late)
    out.add("unmatched_labels_total", {"cause": "repeated"}, counts.old_labels_repeated)
    out.add("overflow_total", {"model": "", "limit": "models"}, counts.model_overflow)
    out.add("overflow_total", {"model": "", "limit": "predictions_per_id"}, counts.id_overflow)
    out.add("models_retired_total", {}, counts.models_retired)
    out.add("ignored_total", {}, counts.ignored)
    for feed in Feed:
        out.add("gaps_total", {"feed": feed}, counts.gaps.get(feed, 0))
    out.add("gap_end_timestamp_seconds", {}, _seconds(snapshot.gap_ends))


def _source(out: Families, source: SourceStatus) -> None:
    out.add("ready", {}, source.ready)
    out.add("current", {}, source.is_current)
    out.add("kafka_up", {}, source.reachable)
    out.add("kafka_throttled", {}, source.throttled)
    out.add("schema_unavailable", {}, source.lacks_schema)
    out.add("clock_lag_seconds", {}, _seconds(source.clock_lag))
    for topic, lateness in source.lateness.items():
        out.add("lateness_seconds", {"topic": topic}, _seconds(lateness))
    for partition in source.partitions:
        labels = {"topic": partition.topic, "partition": str(partition.number)}
        out.add("lag_messages", labels, partition.lag)
        out.add("open_transaction", labels, partition.open_transaction)
