"""What a replay is asked to do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from monitor.config.schema import Config, ModelSection
from monitor.decode.fields import Fields
from monitor.net.urls import Location
from monitor.sources.files.table import Spelling

DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Request:
    """The files and options of a replay or an import, from the command line or from Python."""

    predictions: Sequence[Location]
    labels: Sequence[Location] = ()
    config: Config = field(default_factory=lambda: Config(windows="all"))
    columns: Fields = field(default_factory=Fields)
    overrides: ModelSection = field(default_factory=ModelSection)
    until: int | None = None
    by: str | None = None  # the periods of the table
    charts: bool = False  # draw the lines, and choose the periods if none are named
    pairs: Location | None = None  # the file to write the counted pairs to
    label_columns: Fields = field(default_factory=Fields)  # where they differ from `columns`
    spelling: Spelling = field(default_factory=Spelling)
    frames: Mapping[Location, object] = field(
        default_factory=dict
    )  # tables that stand in for files
    on_progress: Callable[[str, float], None] = lambda step, share: None
