"""What the job is to do, from a config. Whatever it cannot honour is refused by name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec import NODEFAULT, Struct, structs

from monitor.config.rules import segment_fields
from monitor.config.run_config import RunConfig
from monitor.config.schema import Config, ConfigError, KafkaSection, TopicSection, listed
from monitor.decode.fields import ONLY_WHEN_NAMED, FieldSource, paths_of
from monitor.engine.settings import Settings
from monitor.timespan import DAY, MILLISECOND, Span

# Keys are allowed by name, so that a new one is refused until the job knows what it means.
_JOIN_KEYS = {"wait", "repeats", "missing_label", "positive", "negative", "segments"}
# The monitor of the job's output uses the other keys, which change nothing in the join.
_MODEL_KEYS = _JOIN_KEYS | {"windows", "bands", "alerts", "threshold", "higher_is", "shadow"}
_TOP_KEYS = _MODEL_KEYS | {"limits", "state_dir", "listen", "kafka", "predictions", "labels"}
_TOP_KEYS |= {"lateness", "models", "ignore_models", "only_models", "notify", "export"}
_KAFKA_KEYS = {"bootstrap_servers", "start", "group", "readers"}
_SECTION_KEYS = {"topic", "fields", "where"}
_FIELD_KEYS = {
    "predictions": {"id", "score", "model", "version", *ONLY_WHEN_NAMED},
    "labels": {"id", "label", "model"},
}
_ADVICE = {"kafka.options": "these are kafka-python's; give Java's with --kafka-property"}

_KEY = r"[^\W\d][\w -]*"
_PATH = re.compile(rf"{_KEY}(\.{_KEY}|\[[0-9]+\])*")
_OUTPUT_FIELDS = {"id", "score", "label", "model", "version", "label_delay", "missed_wait"}
_LONGEST_WAIT = 499 * DAY  # counting looks back two waits, and Flink's intervals end at 999 days


@dataclass(frozen=True)
class Plan:
    """The parts of a config that the job is written from, checked to be within its means."""

    settings: Settings
    kafka: KafkaSection
    predictions: TopicSection
    labels: TopicSection
    lateness: int

    @classmethod
    def of(cls, config: Config) -> "Plan":
        _refuse([f"{key}: {_ADVICE.get(key, 'not supported')}" for key in _unknown_keys(config)])
        run_config = RunConfig.of(config)
        if not run_config.settings.default.waits:
            raise ConfigError("the config has no top-level `wait`, so there is nothing to join")
        predictions = listed(config.predictions)
        labels = listed(config.labels) or predictions
        plan = cls(
            run_config.settings,
            run_config.kafka,
            predictions[0],
            labels[0],
            run_config.lateness,
        )
        _refuse([*_rule_problems(plan), *_section_problems(config, plan), *_path_problems(plan)])
        return plan

    @property
    def wait(self) -> Span:
        return self.settings.default.waits[0]

    @property
    def segments(self) -> list[str]:
        return segment_fields(self.settings)

    @property
    def carried(self) -> list[str]:
        """The fields that each row takes along, where they are named."""
        return [name for name in ONLY_WHEN_NAMED if getattr(self.predictions.fields, name)]

    @property
    def topics(self) -> Mapping[str, set[str]]:
        return {feed: set(listed(section.topic)) for feed, section in self.sections.items()}

    @property
    def sections(self) -> Mapping[str, TopicSection]:
        return {"predictions": self.predictions, "labels": self.labels}


def _refuse(problems: list[str]) -> None:
    if problems:
        raise ConfigError("\n  ".join(["the Flink job cannot honour this config:", *problems]))


def _unknown_keys(config: Config) -> Iterator[str]:
    yield from _set_beyond(_TOP_KEYS, "", config)
    yield from _set_beyond(_KAFKA_KEYS, "kafka.", config.kafka)
    for model, section in config.models.items():
        yield from _set_beyond(_MODEL_KEYS, f"models.{model}.", section)
    for feed, field_keys in _FIELD_KEYS.items():
        for section in listed(getattr(config, feed)):
            yield from _set_beyond(_SECTION_KEYS, f"{feed}.", section)
            yield from _set_beyond(field_keys, f"{feed}.fields.", section.fields)
            for key in field_keys:
                source = getattr(section.fields, key)
                if isinstance(source, FieldSource):
                    yield from _set_beyond({"path", "constant"}, f"{feed}.fields.{key}.", source)


def _set_beyond(allowed: set[str], prefix: str, section: Struct | None) -> Iterator[str]:
    if section is None:
        return
    for key in structs.fields(section):
        default = key.default if key.default_factory is NODEFAULT else key.default_factory()
        if key.name not in allowed and getattr(section, key.name) not in (default, []):
            yield prefix + key.encode_name


def _rule_problems(plan: Plan) -> Iterator[str]:
    default = plan.settings.default
    if len(default.waits) > 1:
        yield "wait: a job has one wait; run a job for each"
    if plan.wait.micros % MILLISECOND or plan.wait.micros > _LONGEST_WAIT:
        yield "wait: it must be whole milliseconds, and 499d at most"
    if plan.settings.counts_each:
        yield "repeats: the job keeps only the first scoring of an id"
    if plan.lateness > _LONGEST_WAIT:
        yield "lateness: it must be 499d at most"
    for model, rules in plan.settings.models.items():
        if rules.waits != default.waits:
            yield f"models.{model}.wait: a job has one wait; give this model a job of its own"
        if rules.labels != default.labels:
            yield f"models.{model}.positive and negative: a job has one set of spellings"
    filters = {
        "ignore_models": plan.settings.ignore_models,
        "only_models": plan.settings.only_models,
    }
    for key, patterns in filters.items():
        if any("[" in pattern for pattern in patterns):
            yield f"{key}: patterns may use * and ?, but not [...]"
    for segment in {*_OUTPUT_FIELDS, *plan.carried}.intersection(plan.segments):
        yield f"segments: `{segment}` is a field of the job's output"


def _section_problems(config: Config, plan: Plan) -> Iterator[str]:
    for feed in plan.sections:
        if len(listed(getattr(config, feed))) > 1:
            yield f"{feed}: give one section, with a list of topics if they share a shape"
    predictions, labels = plan.topics.values()
    if predictions & labels and predictions != labels:
        yield "labels.topic: share all of the predictions' topics, or none"


def _path_problems(plan: Plan) -> Iterator[str]:
    if isinstance(plan.predictions.fields.score, tuple):
        yield "predictions.fields.score: give one path"
    paths = [("segments", path) for path in plan.segments]
    for feed, section in plan.sections.items():
        paths += [(f"{feed}.where", path) for path in section.where]
        for key, field in structs.asdict(section.fields).items():
            paths += [(f"{feed}.fields.{key}", path) for path in paths_of(field)]
    for key, path in paths:
        if not _PATH.fullmatch(path):
            yield f"{key}: {path!r} is not a path of names and positions, such as outputs[0].p"
