"""Everything that `run` needs from a config, checked."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from monitor.config.formats import build_format
from monitor.config.rules import blaming, build_settings
from monitor.config.schema import Config, ConfigError, KafkaSection, TopicSection, listed
from monitor.decode.decoder import Decoder, Selection
from monitor.engine.batch import Feed
from monitor.engine.settings import Settings
from monitor.timespan import SECOND, Span

LEAST_LATENESS = 5 * SECOND

_WAIT_NEEDED = (
    "a labels topic needs `wait`: how long after a prediction its label may take, such as 5m or"
    " 32d. Each prediction is counted once that time is up, because counting labels as they arrive"
    " favours the quick ones and gives a wrong AUC. Only you know how long yours take; leave slack."
)


@dataclass(frozen=True)
class Topic:
    """A topic that `run` reads: the feeds that it carries, and the decoder of its messages."""

    feeds: frozenset[Feed]
    decoder: Decoder


@dataclass(frozen=True)
class RunConfig:
    """A config that has been checked for `run`, with its settings and decoders built."""

    settings: Settings
    kafka: KafkaSection
    topics: dict[str, Topic]
    lateness: int  # This is the least lateness, if more may be learned.
    learns_lateness: bool
    state_dir: Path
    listen: tuple[str, int]
    config: Config  # A reader process builds its own RunConfig from this.

    @classmethod
    def of(cls, config: Config) -> "RunConfig":
        if config.kafka is None or not config.predictions:
            raise ConfigError("the config needs a `kafka` and a `predictions` section")
        settings = build_settings(config)
        if config.labels and not settings.longest_wait:
            raise ConfigError(_WAIT_NEEDED)
        for rules in settings.all_rules:
            if not all(window.size or window.span for window in rules.windows):
                raise ConfigError("windows: `all` would grow without end, so it is for replay only")
        topics = _topics(config, settings)
        learns = config.lateness == "auto"
        with blaming("lateness"):
            lateness = LEAST_LATENESS if learns else Span.parse(str(config.lateness)).micros
        with blaming("listen"):
            listen = parse_address(config.listen)
        state_dir = Path(config.state_dir)
        return cls(settings, config.kafka, topics, lateness, learns, state_dir, listen, config)

    def check_successor(self, new: "RunConfig") -> None:
        for key in ("state_dir", "listen"):
            if getattr(new, key) != getattr(self, key):
                raise ConfigError(f"{key}: it can be changed only by a restart")


def _topics(config: Config, settings: Settings) -> dict[str, Topic]:
    predictions, labels = listed(config.predictions), listed(config.labels)
    if settings.longest_wait and not labels:  # Labels then share the predictions' topics.
        if any(section.where for section in predictions):
            raise ConfigError("with `wait` and `predictions.where`, add a `labels` section")
        labels = predictions
    check_ids(predictions, labels)
    sections: dict[str, list[tuple[Feed, TopicSection]]] = defaultdict(list)
    for feed, of_feed in ((Feed.PREDICTIONS, predictions), (Feed.LABELS, labels)):
        for section in of_feed:
            for name in dict.fromkeys(listed(section.topic)):
                sections[name].append((feed, section))
    return {name: _topic(name, sections[name], config, settings) for name in sorted(sections)}


def check_ids(predictions: list[TopicSection], labels: list[TopicSection]) -> None:
    sizes = sorted({len(section.fields.id_parts) for section in predictions})
    for section in labels:
        size = len(section.fields.id_parts)
        if size not in sizes:
            raise ConfigError(
                f"fields.id has {size} {'parts' if size > 1 else 'part'} under `labels` and"
                f" {' or '.join(map(str, sizes))} under `predictions`, so no label could find its"
                " prediction; give both the same parts, in the same order"
            )


def _topic(
    name: str, sections: list[tuple[Feed, TopicSection]], config: Config, settings: Settings
) -> Topic:
    unfiltered = [feed for feed, section in sections if not section.where]
    if len(unfiltered) > len(set(unfiltered)):
        raise ConfigError(
            f"topic {name} is in two sections of one feed; tell them apart with `where`"
        )
    selections = [Selection(feed, section.fields, section.where) for feed, section in sections]
    format = build_format(name, {section.format for _, section in sections}, config.schema_registry)
    decoder = Decoder(settings, selections=selections, format=format, source=name)
    return Topic(frozenset(feed for feed, _ in sections), decoder)


def parse_address(text: str) -> tuple[str, int]:
    """
    >>> parse_address("[::1]:9630"), parse_address(":9630")
    (('::1', 9630), ('127.0.0.1', 9630))
    """
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:9630")
    return host.strip("[]") or "127.0.0.1", int(port)
