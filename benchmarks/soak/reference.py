"""What the monitor must show, by the counting rule. Nothing here comes from `monitor`."""

import numpy as np
import pyarrow.parquet as pq

from benchmarks.soak.flights import DAY, WAIT

LAST = (1000, 10_000)
SPAN_DAYS = 14
WINDOWS = [*LAST, f"{SPAN_DAYS}d"]


def differences(flights, scrape, clock):
    """A line for each figure of a scrape that is wrong. Counts and AUCs must be equal."""
    return [
        f"{name} {labels} is {shown}, and should be {right}"
        for name, labels, right in _figures(flights, clock)
        if (shown := scrape.value(name, **labels)) != right
    ]


def export_differences(flights, folder):
    """Once all is counted, each pair must be in the files once, with all its columns right."""
    counted, table = np.flatnonzero(flights.is_told & ~flights.is_late), pq.read_table(folder)
    table = table.sort_by("time")
    if table["id"].to_pylist() != [f"flight-{n}" for n in counted]:
        return [f"the export has {len(table):,} rows, which are not the {len(counted):,} pairs"]
    found = {name: table[name].to_numpy() for name in ("score", "label", "origin", "carrier")}
    found["time"] = table["time"].cast("int64").to_numpy()
    wrong = (name for name in found if (found[name] != getattr(flights, name)[counted]).any())
    return [f"the export's {name} is wrong" for name in wrong]


def _figures(flights, clock):
    is_due = flights.time + WAIT <= clock
    is_counted = is_due & flights.is_told & ~flights.is_late
    yield "predictions_total", {}, np.sum(flights.time <= clock)
    yield "predictions_settled_total", {"outcome": "labelled"}, is_counted.sum()
    yield "predictions_settled_total", {"outcome": "unlabelled"}, (is_due & ~is_counted).sum()
    yield "behind_watermark_total", {}, 0
    # An event that is read twice would leave the windows as they are.
    yield "duplicates_total", {"score": "same"}, 0
    yield "labels_total", {"outcome": "repeated"}, 0

    segments = {f"origin={name}": flights.origin == name for name in ("EWR", "JFK", "LGA")}
    for segment, belongs in {"": True, **segments}.items():
        stream = {"version": "", "segment": segment}
        pairs = np.flatnonzero(is_counted & belongs)
        yield "pairs_total", stream, len(pairs)
        recent = pairs[flights.time[pairs] > clock - WAIT - SPAN_DAYS * DAY]
        for window, rows in zip(WINDOWS, [*(pairs[-n:] for n in LAST), recent], strict=True):
            labels = stream | {"window": str(window)}
            positives, negatives = (flights.score[rows[flights.label[rows] == c]] for c in (1, 0))
            yield "positives", labels, len(positives)
            yield "negatives", labels, len(negatives)
            yield "auc", labels, _auc(positives, np.sort(negatives))


def _auc(positives, sorted_negatives):
    """Each positive earns two for a negative below it, and one for a tie."""
    earned = sum(sorted_negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    possible = 2 * len(positives) * len(sorted_negatives)
    return int(earned) / possible if possible else None
