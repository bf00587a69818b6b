"""The spellings of scores: a number, a row of `predict_proba`, or scores by class name.

A number or an array may be given as text, and a batch of one stands for its row. The names POSITIVE
and LABEL_1 are known to be the positive class's.
"""

from typing import Any

import numpy as np

from monitor.decode.json_text import unwrapped
from monitor.decode.values import Rejected, parse_label, parse_number
from monitor.engine.batch import Reason
from monitor.engine.settings import ModelRules
from monitor.stats.arrays import Floats

_NAME_KEYS = ("label", "class", "name", "class_name", "category")
_SCORE_KEYS = ("score", "probability", "confidence", "prob", "value")
ROUNDING = 0.005  # Two probabilities may miss a sum of 1 by this much.


class InOrder(dict[str, Any]):
    """Scores by name that a path asked for as a list. Their order serves if the names do not."""


def comparable(scores: Floats) -> Floats:
    """Shifts each row of two scores to a sum of 1, so that two logits rank by their difference.

    Probabilities stay as they are, and logits that sum to 1 by chance are on the others' scale.

    >>> comparable(np.array([[0.25, 0.75], [3.0, 2.5], [-1.0, 3.0]])).tolist()
    [[0.25, 0.75], [0.75, 0.25], [-1.5, 2.5]]
    """
    if scores.shape[1] != 2:
        return scores
    with np.errstate(over="ignore", invalid="ignore"):  # What is not finite is rejected later.
        excess = scores[:, :1] + scores[:, 1:] - 1
        return np.where(abs(excess) <= ROUNDING, scores, scores - excess / 2)


def parse_scores(value: Any, rules: ModelRules) -> list[float]:
    """One for each class, or the positive class's alone."""
    value = unwrapped(value)
    if type(value) is list:
        value = by_name(value) or value
    if isinstance(value, dict) and value:
        named = _in_order(value, rules)
        value = named or ([*value.values()] if type(value) is InOrder else value)
    if type(value) is list and len(value) in (len(rules.targets), len(rules.class_names)):
        return [*map(parse_number, value)]
    if rules.classes:
        raise Rejected(Reason.BAD_SCORE)
    if type(value) in (list, dict) and value:
        raise Rejected(Reason.NEEDS_CLASSES)
    return [parse_number(value)]


def by_name(entries: Any, score_key: str | None = None) -> dict[str, Any]:
    """Empty unless each entry names a class of its own.

    >>> by_name([{"label": "spam", "score": 0.9}, {"label": "ham", "score": 0.1}])
    {'spam': 0.9, 'ham': 0.1}
    """
    if type(entries) is not list or not all(type(entry) is dict for entry in entries):
        return {}
    score_keys = (score_key,) if score_key else _SCORE_KEYS
    scores = {str(_first(entry, _NAME_KEYS)): _first(entry, score_keys) for entry in entries}
    return scores if len(scores) == len(entries) and "None" not in scores else {}


def _first(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((entry[key] for key in keys if key in entry), None)


def class_of(name: str, rules: ModelRules) -> int | None:
    """Hugging Face calls the classes of a model that has no names LABEL_0, LABEL_1 and so on."""
    text = parse_label(name)
    if text in rules.class_names:
        return rules.labels.get(text, rules.class_names.index(text))
    return rules.labels.get(text, rules.labels.get(text.removeprefix("label_")))


def _in_order(scores: dict[str, Any], rules: ModelRules) -> list[Any]:
    """A lone score is that of whichever class won, and so of no use."""
    classes = [class_of(name, rules) for name in scores]
    fits = len(scores) == len(rules.class_names)
    if not fits or any(classes.count(target) != 1 for target in rules.targets):
        return []
    by_class = dict(zip(classes, scores.values(), strict=True))
    of_targets = [by_class.pop(target) for target in rules.targets]
    return [*by_class.values(), *of_targets]  # What is left is the negative class's.


def is_one_hot(label: Any) -> bool:
    return type(label) is list and label.count(1) == 1 and label.count(0) == len(label) - 1 > 0
