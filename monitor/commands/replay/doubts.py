"""Signs that the figures are not those of the model. No baseline is offered beside one."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from monitor.commands.replay.columns import sample_of
from monitor.commands.replay.reading import Files
from monitor.decode.shapes import label_doubts, score_doubts
from monitor.engine.batch import DEFAULT_MODEL
from monitor.engine.settings import Settings
from monitor.stats.arrays import Floats

_FEW_REJECTS, _SMALL_SHARE = 10, 0.05


def doubts(settings: Settings, files: Files) -> list[str]:
    spellings = sum((file.spellings for file in files.labels), Counter[str]())
    found = [*files.doubts, *_of_scores(settings, files), *_of_rejects(files)]
    return [*dict.fromkeys(found), *label_doubts(spellings, settings.default)]


def _of_scores(settings: Settings, files: Files) -> Iterator[str]:
    scores: dict[str, list[Floats]] = {}
    for file in files.predictions:
        sample = sample_of(file.table, file.columns) if file.holds_messages else None
        if sample:
            yield from sample.doubts(settings.default)
        if len(file.columns.scores) == 1:
            for model, own in file.scores():
                scores.setdefault(model or DEFAULT_MODEL, []).append(own)
    for model, parts in sorted(scores.items()):
        if not (settings.rules(model).classes or settings.ignores(model)):
            for doubt in score_doubts(np.concatenate(parts)):
                yield f"Model {model!r}: {doubt}" if len(scores) > 1 else doubt


def _of_rejects(files: Files) -> Iterator[str]:
    for name, (rows, bad) in files.sizes.items():
        if bad >= _FEW_REJECTS and bad > _SMALL_SHARE * rows:
            yield (
                f"{bad / rows:.0%} of the rows of {name} were rejected, so the rest may be a skewed"
                " part of it."
            )
