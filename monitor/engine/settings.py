"""How the engine is told to count. The config file and the flags of `replay` both end up here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Literal

from monitor.stats.bands import DEFAULT_EDGES
from monitor.timespan import DAY, Span

NO_WAIT = Span(0, "")  # of events that come already joined
# For a replay in which every label counts: the labels go first, and nothing outlasts the wait.
ENDLESS = Span(10_000 * 366 * DAY, "")
LONGEST_HOLD = 7 * DAY  # of a prediction whose label is overdue
NEGATIVE, POSITIVE = 0, 1
_STAR = re.compile(r"\*(?!\])")  # In `rows[*]` it is part of a path.
ZEROS = dict.fromkeys(("0", "-1"), NEGATIVE)  # data that has both may mean "no label" by one
USUAL_LABELS = {
    **dict.fromkeys(("1", "true", "yes"), POSITIVE),
    **dict.fromkeys(("0", "-1", "false", "no"), NEGATIVE),
}


@dataclass(frozen=True)
class WindowRule:
    """The last `size` pairs, the last `span` of prediction time, or with neither every pair."""

    name: str = field(compare=False)
    size: int | None = None
    span: int | None = None

    @classmethod
    def parse(cls, text: str) -> "WindowRule":
        if text == "all":
            return cls(text)
        try:
            rule = (
                cls(text, int(text))
                if text.isdecimal()
                else cls(text, span=Span.parse(text).micros)
            )
        except ValueError:
            raise ValueError(
                f"{text!r} is neither a number of pairs such as 10000 nor a span such as 1h"
            ) from None
        if not (rule.size or rule.span):
            raise ValueError("a window cannot be empty")
        return rule


@dataclass(frozen=True)
class ModelRules:
    waits: tuple[Span, ...] = ()  # shortest first
    repeats: Literal["first", "each"] | None = None  # None is `first`, unless many ids are rescored
    higher_is_negative: bool = False
    shadows: tuple[str, ...] = ()  # patterns of the versions that serve no traffic
    windows: tuple[WindowRule, ...] = (WindowRule("10000", 10_000),)
    segments: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # paths, and patterns of them
    labels: Mapping[str, int] = field(default_factory=USUAL_LABELS.copy)  # spelling to class
    pending: frozenset[str] = frozenset()  # spellings of no label yet
    missing_is_negative: bool = False
    band_edges: tuple[float, ...] = DEFAULT_EDGES
    baselines: tuple[float, ...] = ()  # one for each target; none when they are learned
    tolerance: float = 0.01
    calibration_tolerance: float = 0.1
    learn_from: int | None = None
    classes: tuple[str, ...] = ()  # none for a binary model
    threshold: float | None = None
    weighted: bool = False  # a field is named for the rows' weights
    grouped: bool = False  # and for their groups

    @cached_property
    def longest_wait(self) -> int:
        return self.waits[-1].micros if self.waits else 0

    @property
    def counts_each(self) -> bool:
        """Every scoring of an id is a prediction of its own."""
        return self.repeats == "each"

    def is_shadow(self, version: str) -> bool:
        return bool(version) and _matches(version, self.shadows)

    @property
    def long_pairs(self) -> bool:
        return self.weighted or self.grouped

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes or ("negative", "positive")

    @cached_property
    def targets(self) -> tuple[int, ...]:
        """For each column of scores, the class that it ranks against the rest."""
        return tuple(range(len(self.classes))) or (POSITIVE,)


@dataclass(frozen=True)
class Limits:
    models: int = 200
    versions: int = 20  # that predict at once in one model
    segment_values: int = 100  # of one field in one model
    attributes: int = 100  # of one model
    window_pairs: int = 20_000_000  # in a window that is a span of time
    shown_windows: int = 1000  # of versions and segments, over all models


@dataclass(frozen=True)
class Settings:
    default: ModelRules = field(default_factory=ModelRules)
    models: Mapping[str, ModelRules] = field(default_factory=dict)
    only_models: tuple[str, ...] = ()  # patterns; with none, every model
    ignore_models: tuple[str, ...] = ()
    limits: Limits = Limits()
    timed: bool = True  # False when the events' times only stand for their order
    live: bool = True  # False in a backtest, which has no present and forgets no stream
    by: str | None = None  # for a backtest's table: day, week, month or quarter
    exports: bool = False  # Counted pairs are handed over, with their real ids.
    starts_with_burst: bool = False  # where a source can look ahead and see so

    def rules(self, model: str) -> ModelRules:
        return self.models.get(model, self.default)

    def ignores(self, model: str) -> bool:
        is_wanted = not self.only_models or _matches(model, self.only_models)
        return _matches(model, self.ignore_models) or not is_wanted

    @cached_property
    def all_rules(self) -> tuple[ModelRules, ...]:
        return self.default, *self.models.values()

    @cached_property
    def longest_wait(self) -> int:
        return max(rules.longest_wait for rules in self.all_rules)

    @cached_property
    def counts_each(self) -> bool:
        """Some model does."""
        return any(rules.counts_each for rules in self.all_rules)

    @cached_property
    def carries(self) -> bool:
        """Some model's predictions take more along than their packed rows hold."""
        return self.exports or any(rules.attributes for rules in self.all_rules)

    @cached_property
    def known_labels(self) -> frozenset[str]:
        return frozenset[str]().union(*(rules.labels for rules in self.all_rules))

    @cached_property
    def pending_labels(self) -> frozenset[str]:
        """The spellings that are pending for some model, and a class for none."""
        pending = frozenset[str]().union(*(rules.pending for rules in self.all_rules))
        return pending - self.known_labels


@lru_cache(maxsize=1 << 14)
def is_named(attribute: str, paths: tuple[str, ...]) -> bool:
    """A path also names all that is below it, and a star in it stands for any text.

    >>> [is_named(name, ("device", "f_*")) for name in ("device.os", "devices", "f_1.x", " id")]
    [True, False, True, False]
    """
    patterns = (".*".join(map(re.escape, _STAR.split(path))) for path in paths)
    return any(re.fullmatch(rf"(?! ){each}(\..*)?", attribute, re.DOTALL) for each in patterns)


def stem_of(path: str) -> str:
    """What comes before a pattern's first star. For a plain path that is all of it."""
    return _STAR.split(path)[0]


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
