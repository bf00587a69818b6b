"""From the config's keys to the engine's settings."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import msgspec

from monitor.config.schema import Config, ConfigError, ModelSection, listed
from monitor.decode.fields import ONLY_WHEN_NAMED, Fields
from monitor.decode.values import Rejected, parse_label, parse_time
from monitor.engine.settings import (
    NEGATIVE,
    POSITIVE,
    USUAL_LABELS,
    ZEROS,
    Limits,
    ModelRules,
    Settings,
    WindowRule,
)
from monitor.stats.bands import BANDS, DEFAULT_EDGES
from monitor.timespan import Span

_MOST_CLASSES = 100


def build_settings(
    config: Config, overrides: ModelSection | None = None, columns: Fields | None = None
) -> Settings:
    """`overrides` and `columns` come from the command line, and win over the whole file."""
    for section, name in product(listed(config.labels), ONLY_WHEN_NAMED):
        if getattr(section.fields, name):
            raise ConfigError(
                f"labels.fields.{name}: a pair has the {name} of its prediction, so name the"
                " field under `predictions.fields`"
            )
    named = [columns or Fields(), *(section.fields for section in listed(config.predictions))]
    default = ModelRules(
        weighted=any(fields.weight for fields in named),
        grouped=any(fields.group for fields in named),
    )
    return Settings(
        default=_rules("", default, config, overrides),
        models={
            name: _rules(f"models.{name}.", default, config, section, overrides)
            for name, section in config.models.items()
        },
        only_models=tuple(config.only_models),
        ignore_models=tuple(config.ignore_models),
        limits=Limits(**msgspec.structs.asdict(config.limits)),
        exports=config.export is not None,
    )


def segment_fields(settings: Settings) -> list[str]:
    return sorted({segment for rules in settings.all_rules for segment in rules.segments})


@contextmanager
def blaming(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None


def _rules(prefix: str, default: ModelRules, *levels: ModelSection | None) -> ModelRules:
    keys: dict[str, Any] = {"alerts": {}, "bands": {}}
    for level in levels:
        for key, value in msgspec.to_builtins(level or {}).items():
            keys[key] = keys[key] | value if key in ("alerts", "bands") else value

    def values(key: str) -> list[Any]:
        return listed(keys.get(key, []))

    with blaming(f"{prefix}wait"):
        waits = sorted({Span.parse(str(wait)) for wait in values("wait")})
        if waits and not waits[0].micros:
            raise ValueError("a wait must be longer than 0s")
    with blaming(f"{prefix}windows"):
        windows = dict.fromkeys(WindowRule.parse(str(window)) for window in values("windows"))
    classes = tuple(str(name).strip() for name in values("classes"))
    missing_is_negative = keys.get("missing_label") == "negative"
    with blaming(f"{prefix}classes" if classes else f"{prefix}positive and negative"):
        labels = (
            _classes(classes) if classes else _spellings(values("positive"), values("negative"))
        )
        if classes and missing_is_negative:
            raise ValueError("several classes have no negative one; set `missing_label: ignore`")
    with blaming(f"{prefix}pending"):
        pending = frozenset(map(spelling, values("pending")))
        for named in (*values("positive"), *values("negative"), *classes):
            if spelling(named) in pending:
                raise ValueError(f"{named!r} is also named as a class")
    with blaming(f"{prefix}alerts.baseline"):
        baselines = _baselines(keys["alerts"].get("baseline", "auto"), classes)
    with blaming(f"{prefix}alerts.learn_from"):
        learn_from = _moment(keys["alerts"].get("learn_from"))
    with blaming(f"{prefix}threshold"):
        if not math.isfinite(keys.get("threshold") or 0):
            raise ValueError("it must be a finite number")
    with blaming(f"{prefix}bands"):
        band_edges = _band_edges(keys["bands"])
    return replace(
        default,
        waits=tuple(waits),
        repeats=keys.get("repeats"),
        higher_is_negative=keys.get("higher_is") == "negative",
        shadows=tuple(values("shadow")),
        windows=tuple(windows) or default.windows,
        segments=tuple(dict.fromkeys(values("segments"))),
        attributes=tuple(dict.fromkeys(values("attributes"))),
        labels={text: label for text, label in labels.items() if text not in pending},
        pending=pending,
        missing_is_negative=missing_is_negative,
        band_edges=band_edges,
        baselines=baselines,
        classes=classes,
        threshold=keys.get("threshold"),
        tolerance=keys["alerts"].get("tolerance", default.tolerance),
        calibration_tolerance=keys["alerts"].get(
            "calibration_tolerance", default.calibration_tolerance
        ),
        learn_from=learn_from,
    )


def _moment(given: str | int | None) -> int | None:
    try:
        return None if given is None else parse_time(str(given))
    except Rejected:
        raise ValueError("give a time such as 2026-06-01 or 2026-06-01T12:00Z") from None


def _classes(names: tuple[str, ...]) -> dict[str, int]:
    labels = {spelling(name): place for place, name in enumerate(names)}
    if not 2 <= len(labels) == len(names) <= _MOST_CLASSES:
        raise ValueError(f"name from 2 to {_MOST_CLASSES} classes, each once")
    return labels


def _baselines(given: Any, classes: tuple[str, ...]) -> tuple[float, ...]:
    baselines = () if given == "auto" else tuple(listed(given))
    if baselines and len(baselines) != (len(classes) or 1):
        each = f"an AUC for each class, in the order {', '.join(classes)}"
        raise ValueError(f"give `auto` or {each if classes else 'one AUC'}")
    return baselines


def _spellings(positive: list[Any], negative: list[Any]) -> dict[str, int]:
    named: dict[str, int] = {}
    for label, values in ((POSITIVE, positive), (NEGATIVE, negative)):
        for value in values:
            if named.setdefault(spelling(value), label) != label:
                raise ValueError(f"{value!r} cannot be both")
    if all(USUAL_LABELS.get(text, label) == label for text, label in named.items()):
        usual = dict(USUAL_LABELS)
        if positive and named.keys() & ZEROS:  # beside 1 and 0, a -1 often means "no label"
            usual = {text: label for text, label in usual.items() if text not in ZEROS}
        return usual | named
    # With `positive: 0` or `negative: 1`, the usual spellings no longer mean what they usually do.
    if not (positive and negative):
        raise ValueError("this reverses a usual spelling, so name both classes")
    return named


def spelling(value: Any) -> str:
    try:
        if text := parse_label(value):
            return text
    except Rejected:
        pass
    raise ValueError(f"{value!r} cannot be a label")


def _band_edges(given: dict[str, float]) -> tuple[float, ...]:
    edges = dict(zip(BANDS[1:], DEFAULT_EDGES, strict=True))
    if unknown := given.keys() - edges.keys():
        name = min(unknown)
        raise ValueError(f"unknown key `{name}`; the bands with a lower end are {', '.join(edges)}")
    edges |= given
    for (low, begins), (high, ends) in pairwise(edges.items()):
        if begins >= ends:
            raise ValueError(f"{low} ({begins}) must begin below {high} ({ends})")
    return tuple(edges.values())
