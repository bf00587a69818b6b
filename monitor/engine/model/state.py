"""What is stored about a model, apart from its slices and its waiting predictions."""

from msgspec import Struct, field

from monitor.engine.admission.bursts import BurstState
from monitor.engine.admission.carried import CarriedState
from monitor.engine.admission.joined import JoinedQueueState
from monitor.engine.admission.slice_registry import SliceRegistryState
from monitor.engine.cadence import Cadence
from monitor.engine.counts import ModelCounts
from monitor.engine.labels.ledger import HealthState
from monitor.engine.model.horizon import HorizonState
from monitor.engine.model.score_monitor import ScoreMonitorState
from monitor.engine.settings import ModelRules, Settings
from monitor.engine.storage import Extent


class Fingerprint(Struct, frozen=True):
    """The settings that the stored numbers were made under."""

    classes: tuple[str, ...]
    labels: dict[str, int]
    missing_is_negative: bool
    windows: list[str]
    baselines: tuple[float, ...]
    longest_wait: int
    learn_from: int | None = None
    weighted: bool = False
    counts_each: bool = False
    higher_is_negative: bool = False

    @classmethod
    def of(cls, rules: ModelRules) -> "Fingerprint":
        return cls(
            rules.classes,
            dict(rules.labels),
            rules.missing_is_negative,
            [window.name for window in rules.windows],
            rules.baselines,
            rules.longest_wait,
            rules.learn_from,
            rules.weighted,
            rules.counts_each,
            rules.higher_is_negative,
        )


class ModelState(Struct):
    serial: int
    fingerprint: Fingerprint
    predictions: Cadence
    slices: SliceRegistryState
    scores: ScoreMonitorState
    last_admitted: int = 0  # the time of its latest prediction, even if that is a shadow's
    segment_columns: int = 0  # the most that its rows have ever needed
    horizons: dict[int, HorizonState] = field(default_factory=dict)  # by the length of the wait
    last_serial: int = 0  # of its horizons
    waiting: Extent = field(default_factory=Extent)
    joined: JoinedQueueState = field(default_factory=JoinedQueueState)
    carried: CarriedState = field(default_factory=CarriedState)
    health: HealthState = field(default_factory=HealthState)
    counts: ModelCounts = field(default_factory=ModelCounts)

    @classmethod
    def new(cls, serial: int, rules: ModelRules, settings: Settings, time: int) -> "ModelState":
        slices = SliceRegistryState({name: {} for name in rules.segments})
        scores = ScoreMonitorState(BurstState.new(settings))
        state = cls(serial, Fingerprint.of(rules), Cadence.starting(time), slices, scores)
        for wait in rules.waits:
            state.add_horizon(wait.micros, settings)
        return state

    def add_horizon(self, wait: int, settings: Settings, cursor: int = 0) -> HorizonState:
        self.last_serial += 1
        self.horizons[wait] = HorizonState(self.last_serial, cursor, BurstState.new(settings))
        return self.horizons[wait]


def model_name(serial: int) -> str:
    return f"model/{serial}"


def waiting_name(serial: int) -> str:
    return f"waiting/{serial}"
