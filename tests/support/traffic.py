"""Seeded traffic with a known AUC."""

import math
from operator import itemgetter
from statistics import NormalDist


def scored(rng, auc, positive_rate=0.3):
    """One (label, score) of a binormal model."""
    label = int(rng.random() < positive_rate)
    return label, rng.gauss(label * math.sqrt(2) * NormalDist().inv_cdf(auc))


def joined(rng, count, auc, start=0, step=1, positive_rate=0.3, **fields):
    pairs = (scored(rng, auc, positive_rate) for _ in range(count))
    return [
        {"time": start + n * step, "label": label, "score": score, **fields}
        for n, (label, score) in enumerate(pairs)
    ]


def apart(pairs, delay):
    """Joined events as predictions and labels in time order. A `delay(pair)` of None: no label."""
    events = []
    for pair in pairs:
        id = f"{pair.get('version', '')}@{pair['time']}"
        events.append({key: pair[key] for key in pair if key != "label"} | {"id": id})
        if (seconds := delay(pair)) is not None:
            events.append({"time": pair["time"] + seconds, "id": id, "label": pair["label"]})
    return in_time_order(events)


def in_time_order(events):
    return sorted(events, key=itemgetter("time"))
