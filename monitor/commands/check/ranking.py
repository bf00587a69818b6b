"""A rough AUC of the sample. One that is no better than chance mostly shows a wrong config."""

from collections.abc import Iterator

import numpy as np

from monitor.commands.check.matching import Awaiting, ModelSample
from monitor.commands.check.remarks import Remark, counted, fact, warning
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import NEGATIVE, ModelRules
from monitor.stats import delong
from monitor.stats.arrays import how_many
from monitor.stats.ranking import Ranking, Side

_FEWEST_OF_A_CLASS = 30


def ranking_remarks(model: ModelSample, labels_until: int) -> Iterator[Remark]:
    """Only predictions whose wait is over count, since the first labels are no fair sample."""
    rules = model.rules
    due = [each for each in model.awaiting if each.time + rules.longest_wait <= labels_until]
    labels = np.array([_label(each, rules) for each in due], int)
    scores = np.array([each.scores for each in due])[labels != NO_LABEL]
    labels = labels[labels != NO_LABEL]
    figures = []
    for column, of_class in enumerate(rules.targets):
        sides = labels == of_class, labels != of_class
        counts = [how_many(side) for side in sides]
        if min(counts) >= _FEWEST_OF_A_CLASS:
            own = scores[:, column] * (-1 if rules.higher_is_negative else 1)
            ranking = Ranking.between(*(Side.of(own[side], None) for side in sides))
            lower, _ = delong.interval(ranking.auc, delong.variance(ranking), *counts)
            figures.append((ranking.auc, lower))
    if not figures:
        return
    auc, lower = np.mean(figures, axis=0)
    said = f"the AUC of {counted(len(labels), 'pair')} whose wait is over is about {auc:.2f}"
    if lower > 0.5:
        yield fact(said)
    else:
        fields = "the order of `classes`" if rules.classes else "`higher_is`"
        yield warning(f"{said}, so no better than chance. Check the id, score, label and {fields}")


def _label(prediction: Awaiting, rules: ModelRules) -> int:
    timely = {c: delay for c, delay in prediction.delays.items() if delay <= rules.longest_wait}
    assumed = NEGATIVE if rules.missing_is_negative else NO_LABEL
    return max(timely, key=timely.__getitem__, default=assumed)
