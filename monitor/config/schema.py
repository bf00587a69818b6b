"""The keys of the config file. config/reference.yaml explains each."""

import re
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from monitor.decode.fields import Fields, Scalar
from monitor.decode.formats.registry import RegistrySection
from monitor.engine.settings import Limits

DEFAULT_LISTEN = "127.0.0.1:9630"

Share = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
FieldPath = Annotated[str, Meta(pattern=r"^\S", max_length=256)]
FormatName = Literal["json", "connect_json", "avro", "protobuf", "json_schema"]


class ConfigError(Exception):
    """A config cannot be used. The message names the key and never quotes a secret."""


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A part of the config file, in which an unknown key is an error."""


class KafkaSection(Section):
    bootstrap_servers: str | list[str]
    options: dict[str, Any] = field(default_factory=dict)
    start: Literal["earliest", "latest"] = "earliest"
    group: str | None = "auc-monitor"
    readers: Annotated[int, Meta(ge=1, le=64)] | Literal["auto"] = "auto"


class TopicSection(Section):
    topic: TopicName | Annotated[list[TopicName], Meta(min_length=1)]
    format: FormatName = "json"
    fields: Fields = Fields()
    where: dict[str, Scalar | list[Scalar | None] | None] = field(default_factory=dict)


class AlertsSection(Section):
    baseline: Share | Literal["auto"] | list[Share] | UnsetType = UNSET
    tolerance: Annotated[float, Meta(gt=0, le=0.2)] | UnsetType = UNSET
    calibration_tolerance: Annotated[float, Meta(gt=0, le=1000)] | UnsetType = UNSET
    learn_from: str | int | UnsetType | None = UNSET


class LimitsSection(Section):
    models: Count = Limits.models
    versions: Count = Limits.versions
    segment_values: Count = Limits.segment_values
    attributes: Count = Limits.attributes
    window_pairs: Count = Limits.window_pairs
    shown_windows: Count = Limits.shown_windows


class NotifySection(Section):
    url: Annotated[str, Meta(pattern=r"^https?://[^/\s]+\S*$")]
    format: Literal["slack", "json"] = "slack"
    severity: Literal["critical", "warning"] = "critical"  # the least that is told


class ExportSection(Section):
    path: Annotated[str, Meta(min_length=1)]


class ModelSection(Section):
    """The keys that a model may override."""

    wait: str | int | list[str | int] | UnsetType = UNSET
    repeats: Literal["first", "each"] | UnsetType | None = UNSET
    higher_is: Literal["positive", "negative"] | UnsetType = UNSET
    shadow: str | list[str] | UnsetType = UNSET
    missing_label: Literal["ignore", "negative"] | UnsetType = UNSET
    positive: Scalar | list[Scalar] | UnsetType = UNSET
    negative: Scalar | list[Scalar] | UnsetType = UNSET
    pending: Scalar | list[Scalar] | UnsetType = UNSET
    classes: list[Scalar] | UnsetType = UNSET
    threshold: float | UnsetType | None = UNSET
    windows: str | int | Annotated[list[str | int], Meta(min_length=1)] | UnsetType = UNSET
    segments: str | list[str] | UnsetType = UNSET
    attributes: FieldPath | list[FieldPath] | UnsetType = UNSET
    bands: dict[str, Share] | UnsetType = UNSET
    alerts: AlertsSection | UnsetType = UNSET


class Config(ModelSection):
    """The whole file. The model's keys at its top level are the defaults of every model."""

    kafka: KafkaSection | None = None
    schema_registry: RegistrySection | None = None
    predictions: TopicSection | list[TopicSection] | None = None
    labels: TopicSection | list[TopicSection] | None = None
    lateness: str | int = "auto"
    models: dict[str, ModelSection | None] = field(default_factory=dict)
    only_models: list[str] = field(default_factory=list)
    ignore_models: list[str] = field(default_factory=list)
    limits: LimitsSection = field(default_factory=LimitsSection)
    notify: NotifySection | list[NotifySection] | None = None
    export: ExportSection | None = None
    state_dir: str = "./state"
    listen: str = DEFAULT_LISTEN


def key_name(key: str) -> str:
    """A key for a message. With a colon mistyped, its value has run into it, and may be a secret.

    >>> key_name("sasl_plain_password=secret")
    'sasl_plain_password=...'
    """
    return re.sub(r"(?s)([^\w.-]).+", r"\1...", key)


def listed(value: Any) -> list[Any]:
    """The values of a key that takes one or a list."""
    if value is UNSET or value is None:
        return []
    return value if isinstance(value, list) else [value]
