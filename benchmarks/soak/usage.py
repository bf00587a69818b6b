"""Whether memory and disk level off."""

from statistics import median
from typing import NamedTuple

MIB = 2**20
GROWTH = {"memory": 1.1, "disk": 1.5}  # steady growth from nothing would give 2.3
WRITE_BUFFERS = 96  # MiB, which RocksDB fills between restarts, in memory and in its log
QUARTERS = ("first quarter", "second quarter", "third quarter", "last quarter")
CALM = tuple(f"no kills, {third} third" for third in ("first", "second", "last"))


class Usage(NamedTuple):
    """In MiB. Memory is the resident size of the monitor and its readers."""

    memory: float
    disk: float


def measure(monitor):
    return Usage(monitor.process.usage("VmRSS") / 1024, monitor.disk / MIB)


def growth(samples):
    """A line for each resource that has not levelled off. Windows fill in the first quarter."""
    for name, allowed in GROWTH.items():
        early, late = (_of(samples[part], name) for part in QUARTERS[1::2])
        calm = [value for part in CALM for value in _of(samples[part], name)]
        if not (early and late and calm):
            yield f"too few samples of {name}: use more kills"
        elif median(late) > allowed * median(early):
            yield f"{name} grew from {median(early):.1f} to {median(late):.1f} MiB"
        elif max(calm) > max(late) + WRITE_BUFFERS:
            yield f"{name} grew from {max(late):.1f} to {max(calm):.1f} MiB without kills"


def table(samples):
    yield "part", "samples", *(f"{name}, median and peak" for name in Usage._fields)
    for part, taken in samples.items():
        columns = zip(*taken, strict=True)
        yield part, len(taken), *(f"{median(c):.1f}, {max(c):.1f} MiB" for c in columns)


def _of(samples, name):
    return [getattr(sample, name) for sample in samples]
