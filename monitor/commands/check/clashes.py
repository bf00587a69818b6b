"""Sources of labels that use the same ids for different things, and the model that each is for."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from monitor.commands.check.matching import ModelSample
from monitor.commands.check.remarks import Remark, warning
from monitor.engine.labels.pairing import Opinion, clashing
from monitor.engine.rows import NO_LABEL
from monitor.engine.wording.labels import clash_advice, clash_in_words
from monitor.stats.ranking import Ranking, Side


def clash_remarks(models: Mapping[str, ModelSample]) -> Iterator[Remark]:
    sources = sorted({source for model in models.values() for source in _clashing(model)})
    if sources:
        advice = clash_advice({source: _owner(source, models) for source in sources})
        yield warning(f"{clash_in_words(sources)} {advice}")


def _clashing(model: ModelSample) -> list[str]:
    names = sorted({source for prediction in model.awaiting for source in prediction.opinions})
    if len(names) < 2:
        return []
    counts = Counter[Opinion]()
    for prediction in model.awaiting:
        before = NO_LABEL, NO_LABEL
        for source, (_, of_class) in sorted(prediction.opinions.items(), key=lambda each: each[1]):
            opinion = names.index(source), int(of_class > 0)
            counts[*opinion, *before] += 1
            before = opinion
    return [names[number] for number in clashing(counts)]


def _owner(source: str, models: Mapping[str, ModelSample]) -> str | None:
    """The one model whose scores tell the source's classes apart far better than chance."""
    owners = [name for name, model in models.items() if _ranks_well(source, model)]
    return owners[0] if len(owners) == 1 and len(models) > 1 else None


def _ranks_well(source: str, model: ModelSample) -> bool:
    labelled = [prediction for prediction in model.awaiting if source in prediction.opinions]
    scores = np.array([prediction.scores[0] for prediction in labelled])
    positive = np.array([prediction.opinions[source][1] > 0 for prediction in labelled], bool)
    if positive.all() or not positive.any():
        return False
    auc = Ranking.between(Side.of(scores[positive], None), Side.of(scores[~positive], None)).auc
    by_chance = np.sqrt((1 / positive.sum() + 1 / (~positive).sum()) / 12)
    return bool(abs(auc - 0.5) > 4 * by_chance)
