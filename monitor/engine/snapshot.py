"""What the engine gives back. Nothing in a snapshot changes after it is taken."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.drift.detector import AlertState
from monitor.drift.labels.change import LabelChange
from monitor.engine.blindness import Blindness
from monitor.engine.counts import Counts, ModelCounts, Settled
from monitor.stats.arrays import Floats
from monitor.stats.attributes.comparison import Evidence
from monitor.stats.calibration import Bin
from monitor.stats.curves import Curves
from monitor.timespan import DAY, MINUTE

AUC_DROP = "auc_drop"
SCORE_DRIFT = "score_drift"
CALIBRATION_DRIFT = "calibration_drift"
LABEL_DRIFT = "label_drift"
AUC, GAUC = "auc", "gauc"  # what an auc_drop is measured by
_URGENCY = AlertState.WARMING_UP, AlertState.HEALTHY, AlertState.FIRING
STALLED_AFTER = 10 * MINUTE  # beyond the pause that a model may take


def overall(states: Iterable[AlertState]) -> AlertState:
    """The state of an alert that stands for several."""
    return max(states, key=_URGENCY.index, default=AlertState.WARMING_UP)


class StreamName(Struct, frozen=True, order=True):
    model: str
    version: str
    segment: str
    wait: str

    @property
    def is_total(self) -> bool:
        return not self.version and not self.segment


class ClassMetrics(Struct, frozen=True):
    pairs: int
    auc: float | None  # against the rest


class WindowMetrics(Struct, frozen=True):
    """docs/statistics.md says what each means. None stands for undefined."""

    positives: int
    negatives: int
    auc: float | None = None
    stderr: float | None = None
    lower: float | None = None
    upper: float | None = None
    widened: float | None = None  # by how many times the interval is, for rows that are alike
    gini: float | None = None
    ks: float | None = None
    average_precision: float | None = None
    positive_rate: float | None = None
    threshold: float | None = None
    precision: float | None = None
    recall: float | None = None
    accuracy: float | None = None
    majority_accuracy: float | None = None
    brier: float | None = None
    log_loss: float | None = None
    calibration_error: float | None = None
    reliability: list[Bin] | None = None
    reliability_by_quantile: list[Bin] | None = None
    normalized_entropy: float | None = None
    mean_score: float | None = None
    positive_rate_lower: float | None = None
    positive_rate_upper: float | None = None
    calibration_ratio: float | None = None
    calibration_ratio_lower: float | None = None
    calibration_ratio_upper: float | None = None
    ovo_auc: float | None = None
    gauc: float | None = None
    gauc_coverage: float | None = None
    classes: dict[str, ClassMetrics] = field(default_factory=dict)

    @property
    def pairs(self) -> int:
        return self.positives + self.negatives


class Comparison(Struct, frozen=True):
    """A version's AUC minus the champion's."""

    champion: str
    paired: bool
    pairs: int
    champion_pairs: int
    difference: float
    stderr: float
    lower: float
    upper: float
    z: float | None


class WindowView(Struct, frozen=True):
    name: str
    figures: WindowMetrics
    band: str | None  # None for an early look
    curves: dict[str, Curves]  # of totals only, by class
    comparison: Comparison | None
    biased: bool = False  # by trouble with the labels or the times
    usual: tuple[float, float] | None = None  # the range of AUCs that is ordinary for its size
    cut_short: bool = False
    began: int = 0  # the time of its first pair


class Cause(Struct, frozen=True):
    """Of a drop, or of a change in the calibration or the scores. Shares are of that."""

    segments: list[tuple[str, float]] = field(default_factory=list)  # and versions; largest first
    mix: dict[str, float] = field(default_factory=dict)  # by field
    release: str = ""  # a version that began with it
    score_drift: bool = False
    labels: LabelChange | None = None
    compared: bool = False  # there were versions or segments to compare
    attributes: Evidence | None = None  # None if the model keeps none


class Ratios(Struct, frozen=True):
    """Of predicted over observed."""

    usual: float
    since: float | None = None  # the change began

    @property
    def factor(self) -> float:
        """By which they differ, whichever way."""
        return max(self.since / self.usual, self.usual / self.since) if self.since else 1


class NewNorm(Struct, frozen=True):
    """A shift of the scores that lasted, and that later scores are now compared with."""

    time: int
    psi: float  # against the norm before it


class AlertView(Struct, frozen=True):
    kind: str
    state: AlertState
    held: bool = False  # The model is blind in a way that could hide a drop.
    transitions: dict[str, int] = field(default_factory=dict)  # by the state entered
    baseline: float | None = None
    detectable_drop: float | None = None
    drop_began: int | None = None
    dropped_auc: float | None = None
    classes: dict[str, "AlertView"] = field(default_factory=dict)
    change: LabelChange | None = None  # while label_drift fires
    cause: Cause | None = None  # while a total's auc_drop or calibration_drift does
    ratios: Ratios | None = None  # of calibration_drift
    gauc: "AlertView | None" = None  # the same test within groups; the other figures are pooled


class ScoresView(Struct, frozen=True):
    """What the predictions alone show, of a model or one of its versions."""

    name: StreamName
    alert: AlertView
    psi: float | None
    estimated_auc: float | None
    new_norm: NewNorm | None = None  # the latest


class StreamView(Struct, frozen=True):
    name: StreamName
    pairs: int
    windows: list[WindowView]
    alerts: list[AlertView]  # auc_drop, and for a total, label_drift and calibration_drift
    retired: int | None = None  # since when it has had no prediction, if a backtest still shows it
    shadow_pairs: int = 0  # of a version, that are not in the total

    @property
    def drop(self) -> AlertView:
        return next(alert for alert in self.alerts if alert.kind == AUC_DROP)

    @property
    def calibration(self) -> AlertView | None:
        return next((alert for alert in self.alerts if alert.kind == CALIBRATION_DRIFT), None)

    @property
    def label_change(self) -> LabelChange | None:
        """While a total's `label_drift` fires."""
        return next((alert.change for alert in self.alerts if alert.kind == LABEL_DRIFT), None)


class WaitView(Struct, frozen=True):
    name: str
    length: int
    waiting: int
    next_deadline: int | None  # or the end of its hold
    counted_until: int
    blind: Blindness | None
    settled: Settled
    coverage: float | None
    in_burst: int = 0  # pairs of a burst that may not be over


class ModelView(Struct, frozen=True):
    name: str
    streams: list[StreamView]
    hidden_slices: int  # versions and segments that there was no room to show
    score_views: list[ScoresView]  # the model's first
    waits: list[WaitView]
    counts: ModelCounts
    first_prediction: int
    last_prediction: int
    usual_prediction_gap: int
    predictions_overdue: int  # by how much their pause is longer than it may be
    last_label: int | None
    labels_silent: bool
    silent_sources: dict[str, int]  # since when, of those that are still waited for
    band_edges: tuple[float, ...]
    late_share: float | None
    late_labels: Blindness | None  # while too many are, whether or not that blinds it
    times_biased: int
    has_only_positives: bool = False  # among the labels that are sent
    is_live: bool = True  # In a backtest there is no present for a model to be silent in.

    @property
    def full_waits(self) -> list[WaitView]:
        """All but the early looks: the longest, and that of events which come joined."""
        return [wait for wait in self.waits if wait.length in (0, self.waits[-1].length)]

    @property
    def is_silent(self) -> bool:
        return self.is_live and self.predictions_overdue > STALLED_AFTER

    @property
    def has_stopped(self) -> bool:
        """It takes a day of predictions to know a model's rhythm."""
        has_rhythm = self.last_prediction - self.first_prediction >= DAY
        return self.is_silent and has_rhythm and not self.is_abandoned

    @property
    def is_abandoned(self) -> bool:
        """After a day without predictions, whoever stopped it has meant to."""
        return self.is_live and self.predictions_overdue >= DAY

    @property
    def is_retired(self) -> bool:
        """It is abandoned, and its last predictions have been counted."""
        return self.is_live and self.predictions_overdue - self.waits[-1].length >= DAY

    @property
    def blind(self) -> Blindness | None:
        """Why a drop could not be seen at its longest wait."""
        return self.waits[-1].blind

    @property
    def biased(self) -> bool:
        return self.blind is not None and self.blind.is_bias


class AlertChange(Struct, frozen=True):
    stream: StreamName
    kind: str
    before: AlertState
    after: AlertState | None  # None when the stream itself is gone
    pair: int  # how many pairs the stream had counted; for score_drift, predictions
    time: int  # of the last of those predictions
    of_class: str | None = None
    baseline: float | None = None
    drop_began: int | None = None
    dropped_auc: float | None = None
    change: LabelChange | None = None  # of the labels, when this or a drop fired
    cause: Cause | None = None
    measure: str = AUC
    told: int = 0  # when someone would have been: after the wait, and any hold
    ratios: Ratios | None = None
    new_norm: NewNorm | None = None  # if that is how score drift ended
    was_told: bool = False  # `told` is when a monitor that was caught up really showed it.

    @property
    def outcome(self) -> str:
        """How it ends an episode."""
        if self.new_norm:
            return "accepted"
        return "resolved" if self.after else "retired"


class Episode(Struct, frozen=True):
    """A period in which an alert fired."""

    stream: StreamName
    kind: str
    of_class: str | None
    began: int | None  # as estimated
    baseline: float | None = None
    dropped_auc: float | None = None
    fired: AlertChange | None = None  # None if that was before history was kept
    ended: AlertChange | None = None
    change: LabelChange | None = None  # of the labels
    cause: Cause | None = None
    measure: str = AUC
    ratios: Ratios | None = None

    @property
    def alert(self) -> tuple[StreamName, str, str | None, str]:
        """Score drift belongs to no wait. It is only shown under one, and which may change."""
        stream = replace(self.stream, wait="") if self.kind == SCORE_DRIFT else self.stream
        return stream, self.kind, self.of_class, self.measure

    @property
    def alerted_at(self) -> int | None:
        return self.fired.told if self.fired else None

    @property
    def cleared_at(self) -> int | None:
        return self.ended.told if self.ended else None

    @property
    def resolved_at(self) -> int | None:
        return self.ended.time if self.ended and self.outcome == "resolved" else None

    @property
    def outcome(self) -> str:
        return self.ended.outcome if self.ended else "firing"


class History(Struct, frozen=True):
    """Of a model. `history/lines.py` has the columns of a line."""

    lines: dict[tuple[str, str], Floats]  # by wait and window
    episodes: list[Episode]


class PeriodView(Struct, frozen=True):
    name: StreamName
    start: int
    end: int
    figures: WindowMetrics
    biased: bool
    partial: bool = False  # Only a part of the period has predictions that are counted.
    psi: float | None = None
    reference: tuple[int, int] | None = None  # the span that the PSI is against


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"


class Finding(Struct, frozen=True):
    """One thing that is wrong with a model, or with the monitor if `model` is empty.

    The summary is a label of a metric too, so it holds no running count or duration.
    """

    name: str  # of its alert
    severity: Severity
    model: str
    since: int
    summary: str
    advice: str
    explained_by: str | None = None
    version: str = ""
    segment: str = ""
    source: str = ""
    reason: str = ""
    limit: str = ""

    @property
    def key(self) -> str:
        """The same for one incident in every snapshot, and on every replica."""
        parts = self.version, self.segment, self.source, str(self.reason), self.limit
        return repr((self.name, self.model, *parts))


class Snapshot(Struct, frozen=True):
    clock: int | None
    models: list[ModelView]
    counts: Counts
    last_label: int | None
    gap_ends: int | None  # while predictions are left out for a gap in the labels
    history: dict[str, History] = field(default_factory=dict)  # by model
    periods: list[PeriodView] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # worst first

    @property
    def streams(self) -> list[StreamView]:
        return [stream for model in self.models for stream in model.streams]
