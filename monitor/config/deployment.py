"""Everything that `run` needs from a config, checked."""

from dataclasses import dataclass
from pathlib import Path

from monitor.config.rules import blaming, build_settings
from monitor.config.schema import Config, ConfigError, KafkaSection, listed
from monitor.decode.decoder import Decoder
from monitor.engine.events import Feed
from monitor.engine.settings import Settings
from monitor.timespan import Span

_WAIT_NEEDED = (
    "a labels topic needs `wait`: how long after a prediction its label may take, such as 5m or"
    " 32d. Each prediction is counted once that time is up, because counting labels as they arrive"
    " favours the quick ones and gives a wrong AUC. Only you know how long yours take; leave slack."
)


@dataclass(frozen=True)
class Topic:
    feeds: frozenset[Feed]
    decoder: Decoder


@dataclass(frozen=True)
class Deployment:
    settings: Settings
    kafka: KafkaSection
    topics: dict[str, Topic]
    lateness: int
    state_dir: Path
    listen: tuple[str, int]

    @classmethod
    def of(cls, config: Config) -> "Deployment":
        if config.kafka is None or config.predictions is None:
            raise ConfigError("the config needs a `kafka` and a `predictions` section")
        settings = build_settings(config)
        if config.labels and not settings.longest_wait:
            raise ConfigError(_WAIT_NEEDED)
        for rules in (settings.default, *settings.models.values()):
            if not all(window.size or window.span for window in rules.windows):
                raise ConfigError("windows: `all` would grow without end, so it is for replay only")
        # With a wait and no labels section, labels can only come on the predictions' topics.
        labels = config.labels or (config.predictions if settings.longest_wait else None)
        sections = {Feed.PREDICTIONS: config.predictions, Feed.LABELS: labels}
        names = {feed: listed(s.topic) if s else [] for feed, s in sections.items()}
        topics = {}
        for name in sorted({name for listing in names.values() for name in listing}):
            fields = {feed: s.fields for feed, s in sections.items() if s and name in names[feed]}
            decoder = Decoder(settings, fields.get(Feed.PREDICTIONS), fields.get(Feed.LABELS))
            topics[name] = Topic(frozenset(fields), decoder)
        with blaming("lateness"):
            lateness = Span.parse(str(config.lateness)).micros
        with blaming("listen"):
            listen = parse_address(config.listen)
        return cls(settings, config.kafka, topics, lateness, Path(config.state_dir), listen)


def parse_address(text: str) -> tuple[str, int]:
    """
    >>> parse_address("[::1]:9630"), parse_address(":9630")
    (('::1', 9630), ('127.0.0.1', 9630))
    """
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:9630")
    return host.strip("[]") or "127.0.0.1", int(port)
