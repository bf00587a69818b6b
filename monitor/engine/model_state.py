"""What is stored about a model, apart from its streams and its waiting predictions."""

from msgspec import Struct, field

from monitor.engine.cadence import Cadence
from monitor.engine.counts import ModelCounts
from monitor.engine.lateness import Lateness
from monitor.engine.outlook import OutlookState
from monitor.engine.roster import Roster
from monitor.engine.settings import ModelRules
from monitor.engine.silence import LabelFeed
from monitor.engine.storage import Extent
from monitor.engine.track import Group, TrackState


class Meaning(Struct, frozen=True):
    """The settings that the stored numbers were made under."""

    classes: tuple[str, ...]
    labels: dict[str, int]
    missing_is_negative: bool
    windows: list[str]
    baselines: tuple[float, ...]
    tolerance: float

    @classmethod
    def of(cls, rules: ModelRules) -> "Meaning":
        return cls(
            rules.classes,
            dict(rules.labels),
            rules.missing_is_negative,
            [window.name for window in rules.windows],
            rules.baselines,
            rules.tolerance,
        )


class ModelState(Struct):
    serial: int
    meaning: Meaning
    predictions: Cadence
    segments: dict[str, Roster]
    tracks: dict[int, TrackState] = field(default_factory=dict)  # by the length of the wait
    timeline: Extent = field(default_factory=Extent)
    versions: Roster = field(default_factory=Roster)
    groups: dict[int, Group] = field(default_factory=dict)
    last_serial: int = 0  # of its groups and tracks
    feed: LabelFeed = field(default_factory=LabelFeed)
    lateness: Lateness = field(default_factory=Lateness)
    outlook: OutlookState = field(default_factory=OutlookState)
    blind_until: int | None = None  # predictions up to this time may have lost their label
    counts: ModelCounts = field(default_factory=ModelCounts)

    @classmethod
    def new(cls, serial: int, rules: ModelRules, time: int) -> "ModelState":
        segments = {name: Roster() for name in rules.segments}
        state = cls(serial, Meaning.of(rules), Cadence.starting(time), segments)
        for wait in rules.waits:
            state.tracks[wait.micros] = TrackState(state.next_serial())
        return state

    def next_serial(self) -> int:
        self.last_serial += 1
        return self.last_serial

    def live_groups(self) -> set[int]:
        rosters = (self.versions, *self.segments.values())
        return {member.group for roster in rosters for member in roster.members.values()}


def model_key(serial: int) -> bytes:
    return f"model/{serial}".encode()


def timeline_name(serial: int) -> str:
    return f"predictions/{serial}"
