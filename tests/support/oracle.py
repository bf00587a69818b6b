"""Answers worked out the slow, plain way, with none of the monitor's code."""

import math
from collections import defaultdict


def pair_count_auc(pairs):
    """The AUC of (label, score) pairs, by looking at every positive and negative."""
    positives = [score for label, score in pairs if label == 1]
    negatives = [score for label, score in pairs if label != 1]
    if not positives or not negatives:
        return math.nan
    doubled = sum(2 * (p > n) + (p == n) for p in positives for n in negatives)
    return doubled / (2 * len(positives) * len(negatives))


def count_by_the_rule(events, end, wait, longest=None, missing=None):
    """The (prediction, label) pairs counted before `end`, straight from docs/counting.md.

    Events are dicts in time order: predictions have a score, and labels a label of 0, 1 or None.
    `missing` is the label of a prediction that has none by its deadline.
    """
    longest = longest or wait
    labels = defaultdict(list)
    for place, event in enumerate(events):
        if "score" not in event and event["label"] is not None:
            labels[event["id"]].append((place, event))
    last_scored, counted = {}, []
    for place, prediction in enumerate(events):
        if "score" not in prediction:
            continue
        time, model = prediction["time"], prediction.get("model", "default")
        key = model, prediction.get("version", ""), prediction["id"]
        since_earlier = time - last_scored.get(key, -math.inf)
        if since_earlier <= longest:
            continue
        last_scored[key] = time
        label = missing
        for label_place, event in labels[prediction["id"]]:
            may_come_first = since_earlier > 2 * longest
            if (
                event.get("model", model) == model
                and abs(event["time"] - time) <= wait
                and (label_place > place or may_come_first)
            ):
                label = event["label"]
        if label is not None and time + wait < end:
            counted.append((prediction, label))
    return counted


def count_each_scoring(events, end, wait, missing=None):
    """The same under `repeats: each`. Only an exact copy of a prediction is a repeat."""
    labels, scorings = defaultdict(list), {}
    for event in events:
        if "score" in event:
            keys = "model", "version", "id", "time", "score"
            scorings.setdefault(tuple(map(event.get, keys)), event)
        elif event["label"] is not None:
            labels[event["id"]].append(event)
    counted = []
    for prediction in scorings.values():
        label, model = missing, prediction.get("model", "default")
        for event in labels[prediction["id"]]:
            if (
                event.get("model", model) == model
                and 0 <= event["time"] - prediction["time"] <= wait
            ):
                label = event["label"]
        if label is not None and prediction["time"] + wait < end:
            counted.append((prediction, label))
    return counted


def is_served(prediction, standing, wait, longest):
    """No older version has scored its id within the longest wait before it, or by its deadline.

    `standing` has the predictions of its model that are no repeats, in time order.
    """
    ages = [*dict.fromkeys(["", *(other.get("version", "") for other in standing)])]
    older = ages[: ages.index(prediction.get("version", ""))]
    return not any(
        other["id"] == prediction["id"]
        and other.get("version", "") in older
        and -longest <= other["time"] - prediction["time"] <= wait
        for other in standing
    )
