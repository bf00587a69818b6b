"""What the engine gives back. Nothing in a snapshot changes after it is taken."""

from msgspec import Struct

from monitor.alerts.drop import AlertState
from monitor.engine.counts import Counts, ModelCounts, Settled

AUC_DROP = "auc_drop"


class StreamName(Struct, frozen=True, order=True):
    model: str
    version: str
    segment: str
    wait: str

    @property
    def is_total(self) -> bool:
        return not self.version and not self.segment


class Figures(Struct, frozen=True):
    positives: int
    negatives: int
    auc: float | None
    stderr: float | None
    lower: float | None
    upper: float | None

    @property
    def pairs(self) -> int:
        return self.positives + self.negatives


class WindowView(Struct, frozen=True):
    name: str
    figures: Figures
    band: str | None  # None for an early look


class AlertView(Struct, frozen=True):
    kind: str
    state: AlertState
    held: bool
    transitions: dict[str, int]  # by the state entered
    baseline: float | None
    detectable_drop: float | None
    drop_began: int | None
    dropped_auc: float | None


class StreamView(Struct, frozen=True):
    name: StreamName
    pairs: int
    windows: list[WindowView]
    alerts: list[AlertView]


class WaitView(Struct, frozen=True):
    name: str
    length: int
    waiting: int
    next_deadline: int | None
    settled: Settled
    coverage: float | None


class ModelView(Struct, frozen=True):
    name: str
    streams: list[StreamView]
    waits: list[WaitView]
    counts: ModelCounts
    first_prediction: int
    last_prediction: int
    usual_prediction_gap: int
    last_label: int | None
    labels_silent: bool
    late_share: float | None
    longest_delay: int  # of the recent late labels
    biased: bool
    times_biased: int


class Snapshot(Struct, frozen=True):
    clock: int | None
    models: list[ModelView]
    counts: Counts
    last_label: int | None
    gap_ends: int | None  # while predictions are left out for a gap in the labels

    @property
    def streams(self) -> list[StreamView]:
        return [stream for model in self.models for stream in model.streams]


class AlertChange(Struct, frozen=True):
    stream: StreamName
    kind: str
    before: AlertState
    after: AlertState | None  # None when the stream itself is gone
    pair: int  # how many pairs the stream had counted
    time: int  # of that pair's prediction
    baseline: float | None = None
    drop_began: int | None = None
    dropped_auc: float | None = None
