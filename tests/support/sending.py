"""Messages in the form that `Cluster.send` takes. Every third id is a positive."""

import time

MINUTE, HOUR = 60_000, 3_600_000


def now_ms():
    return time.time_ns() // 10**6


def pairs(topic, count, time=None, partition=0):
    return [(topic, partition, time, {"score": n, "label": n % 3 == 0}) for n in range(count)]


def predicted(topic, name, time=None, count=30):
    return [(topic, 0, time, {"id": f"{name}{n}", "score": n}) for n in range(count)]


def positives(topic, name, time=None, count=30, partition=0):
    return [(topic, partition, time, {"id": f"{name}{n}", "label": 1}) for n in range(0, count, 3)]


def outcomes(scrape):
    """What became of the predictions, as (labelled, assumed negative, left out for a gap)."""
    names = "labelled", "assumed_negative", "in_gap"
    return tuple(scrape.sum("predictions_settled_total", outcome=name) for name in names)
