"""What a report says of where its figures came from, with no word of the sender's directories."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import file_digest
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.reading import stem
from monitor.commands.replay.report import counts_of
from monitor.commands.replay.request import DECIMAL_MARKS, Request
from monitor.config.schema import Config, ModelSection, listed
from monitor.engine.wording.timescale import Timescale
from monitor.net.urls import Location, Url
from monitor.sources.files.table import STDIN
from monitor.timespan import iso

_FLAGS = {"windows": "window", "segments": "segment", "attributes": "attribute"}
_MARK_NAMES = {mark: name for name, mark in DECIMAL_MARKS.items()}
_WITH_COMMAS = ("classes", "baseline", "score", "id", "labels_id")
_NO_WAIT = "none: every label counts, however late, and alerts are dated as if labels came at once"
_UNCOUNTED = {
    "unlabelled": "had no label",
    "waiting": "have not reached the end of their wait",
    "in_gap": "were left out because their labels were lost",
    "duplicates": "are repeats",
    "conflicting_duplicates": "repeat an id with another score",
}
_MANY_UNCOUNTED = 0.05
_RULES = (*ModelSection.__struct_fields__, "models", "only_models", "ignore_models", "limits")


def about(request: Request, outcome: Outcome, now: int) -> dict[str, str]:
    when, models = Timescale().in_words, outcome.snapshot.models
    files = [
        f"{name_of(path, request)}: {outcome.rows[path][0]:,} rows{_checksum(path)}"
        for path in (*request.predictions, *request.labels)
    ]
    waits = {wait.name: None for model in models for wait in model.waits if wait.name}
    facts = {
        "predictions": "\n".join(files[: len(request.predictions)]),
        "labels": "\n".join(files[len(request.predictions) :]) or "with the predictions",
        "period": "not known: the rows have no times, and are taken in their order",
        "counted": counted_in_words(outcome),
        "cut": "none",
        "wait": ", ".join(waits) or _NO_WAIT,
        "flags": shlex.join(_flags(request)) or "none",
        "rules from the config": _rules(request.config),
        "made": f"{when(now)} by auc-monitor {version('auc-monitor')}",
    }
    if outcome.timed and models:
        first = min(model.first_prediction for model in models)
        last = max(model.last_prediction for model in models)
        facts["period"] = f"predictions from {when(first)} to {when(last)}"
    if request.until is not None:
        facts["cut"] = f"--until {when(request.until)}: later rows, labels too, are left out"
    return facts


def counted_in_words(outcome: Outcome) -> str:
    counts = counts_of(outcome)
    total = _predictions(counts)
    if counts["pairs"] == total:
        return f"All {total:,} predictions are counted."
    reasons = [f"{counts[key]:,} {why}" for key, why in _UNCOUNTED.items() if counts[key]]
    if unmatched := counts["unmatched_labels"]:
        reasons[-1] += f". {unmatched:,} labels found no prediction"
    share = counts["pairs"] / total
    counted = f"{counts['pairs']:,} of {total:,} predictions are counted ({share:.1%})"
    return f"{counted}: {', '.join(reasons)}."


def has_many_uncounted(outcome: Outcome) -> bool:
    counts = counts_of(outcome)
    return bool(counts["pairs"] < (1 - _MANY_UNCOUNTED) * _predictions(counts))


def _predictions(counts: Mapping[str, int]) -> int:
    return sum(counts[key] for key in ("pairs", *_UNCOUNTED))


def rejects_in_words(request: Request, outcome: Outcome) -> str:
    """Go by file, since a share of all the rows would hide how much of one file is lost."""
    return "; ".join(
        f"{bad:,} of the {rows:,} rows of {name_of(path, request)} ({bad / rows:.1%})"
        for path, (rows, bad) in outcome.rows.items()
        if bad
    )


def name_of(path: Location, request: Request) -> str:
    return "standard input" if path == STDIN else without_directories(request)(str(path))


def without_directories(request: Request) -> Callable[[str], str]:
    """Files from several directories keep the last one's name, which may be all that differs."""
    given = (*request.predictions, *request.labels)
    folders = {path.parent for path in given if isinstance(path, Path) and path != STDIN}
    hidden = {folder.parent for folder in folders} if len(folders) > 1 else folders
    # A source of labels is named by the stem of its path.
    forms = {form(str(folder / "x"))[:-1] for folder in hidden for form in (str, stem)}
    prefixes = sorted(forms, key=len, reverse=True)
    pattern = re.compile(rf"(?<![^\s'\"(])(?:{'|'.join(map(re.escape, prefixes))})")
    return lambda text: pattern.sub("", text)


def _checksum(path: Location) -> str:
    if isinstance(path, Url) or path == STDIN or not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"\nSHA-256 {file_digest(file, 'sha256').hexdigest()[:16]}…"


def _flags(request: Request) -> Iterator[str]:
    """Give the flags as they would be typed, since a caller in Python has typed none."""
    overrides = msgspec.to_builtins(request.overrides)
    given: Mapping[str, Any] = {
        **msgspec.to_builtins(request.columns),
        **{f"labels_{k}": v for k, v in msgspec.to_builtins(request.label_columns).items()},
        **overrides.pop("alerts", {}),
        **overrides,
        **request.spelling._asdict(),
        "decimal": _MARK_NAMES.get(request.spelling.decimal or ""),
        "by": request.by,
        "until": None if request.until is None else iso(request.until),
    }
    for key, value in given.items():
        values: Sequence[Any] = value if isinstance(value, tuple) else listed(value)
        words = [*map(str, values)]
        if words and key in _WITH_COMMAS:
            words = [",".join(words)]
        for word in words:
            yield from (f"--{_FLAGS.get(key, key).replace('_', '-')}", word)


def _rules(config: Config) -> str:
    """Give only the keys that bear on the figures, since the rest have addresses and secrets."""
    given, usual = msgspec.to_builtins(config), msgspec.to_builtins(Config(windows="all"))
    return "\n".join(
        f"{key}: {msgspec.json.format(msgspec.json.encode(given[key]), indent=0).decode()}"
        for key in _RULES
        if key in given and given[key] != usual.get(key)
    )
